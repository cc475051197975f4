//! YAML as it was typed. Scalars stay text until a field says what it wants, so `1.10`, `yes` and `007` survive.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value as Json;

use super::Flaw;
use super::syntax::{self, Part, Parts};
use crate::{Reference, ResourceKey};

/// A range of bytes in one of the project's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub file: u32,
    pub start: u32,
    pub end: u32,
}

/// Cheap to clone. Equality and the JSON form look at the value alone.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub value: Value,
    /// For a list, a map or an empty value, its key.
    pub at: Span,
    /// A scalar without quotes, which YAML may take for a null, a number or a boolean.
    pub bare: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Text(Arc<str>),
    /// Text with at least one reference to a live value.
    Live(Arc<[Part]>),
    /// A number, boolean or null in a place where JSON's types matter.
    Typed(Arc<Json>),
    List(Arc<[Node]>),
    Map(Map),
    /// `!reset`: takes away an inherited entry.
    Reset,
    /// What could not be worked out. The flaw is reported only if nothing overrides the value.
    Broken(Option<Arc<Flaw>>),
}

impl Default for Value {
    fn default() -> Self {
        Self::Map(Map::default())
    }
}

#[derive(Clone, Debug)]
pub struct Pair {
    pub key: Arc<str>,
    pub key_at: Span,
    pub node: Node,
}

impl Pair {
    pub fn new(key: &str, node: Node) -> Self {
        Self { key: key.into(), key_at: node.at, node }
    }

    pub fn with(&self, node: Node) -> Self {
        Self { key: self.key.clone(), key_at: self.key_at, node }
    }
}

impl PartialEq for Pair {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key && self.node == other.node
    }
}

/// Sorted by key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Map(Arc<[Pair]>);

/// Of two pairs with one key, the first stays.
impl FromIterator<Pair> for Map {
    fn from_iter<I: IntoIterator<Item = Pair>>(pairs: I) -> Self {
        let mut pairs: Vec<Pair> = pairs.into_iter().collect();
        pairs.sort_by(|a, b| a.key.cmp(&b.key));
        pairs.dedup_by(|later, earlier| later.key == earlier.key);
        Self(pairs.into())
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Node {
    pub fn new(value: Value, at: Span) -> Self {
        Self { value, at, bare: false }
    }

    pub fn unplaced(value: Value) -> Self {
        Self::new(value, Span::default())
    }

    pub fn map(at: Span, pairs: impl IntoIterator<Item = Pair>) -> Self {
        Self::new(Value::Map(pairs.into_iter().collect()), at)
    }

    pub fn broken(flaw: Flaw) -> Self {
        Self { at: flaw.at, value: Value::Broken(Some(Arc::new(flaw))), bare: false }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Nothing follows its key.
    pub fn is_blank(&self) -> bool {
        self.bare && self.text() == Some("")
    }

    pub fn is_null(&self) -> bool {
        self.bare && matches!(self.text(), Some("" | "~" | "null" | "Null" | "NULL"))
            || matches!(self.value, Value::Reset)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.value, Value::Live(_) | Value::Broken(_))
    }

    /// None, unless it is a map.
    pub fn pairs(&self) -> &[Pair] {
        match &self.value {
            Value::Map(Map(pairs)) => pairs,
            _ => &[],
        }
    }

    pub fn pair(&self, key: &str) -> Option<&Pair> {
        let pairs = self.pairs();
        pairs.binary_search_by(|pair| (*pair.key).cmp(key)).ok().map(|index| &pairs[index])
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.pair(key).map(|pair| &pair.node)
    }

    /// A single value counts as a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// Visits it and everything in it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        match &self.value {
            Value::List(items) => items.iter().for_each(|item| item.walk(visit)),
            _ => self.pairs().iter().for_each(|pair| pair.node.walk(visit)),
        }
    }

    /// Those in this scalar.
    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        let parts = if let Value::Live(parts) = &self.value { &parts[..] } else { &[] };
        parts.iter().filter_map(|part| if let Part::Live(reference) = part { Some(reference) } else { None })
    }

    /// A copy with each resource that it refers to under the key that `rename` gives.
    pub fn renaming(&self, rename: &impl Fn(&ResourceKey) -> ResourceKey) -> Self {
        let Value::Live(parts) = &self.value else { return self.map_children(|child| child.renaming(rename)) };
        let renamed = |part: &Part| match part {
            Part::Live(reference) => Part::Live(reference.renaming(rename)),
            text => text.clone(),
        };
        Self { value: Value::Live(parts.iter().map(renamed).collect()), ..*self }
    }

    /// A copy with each item or entry changed.
    pub fn map_children(&self, mut change: impl FnMut(&Node) -> Node) -> Self {
        let value = match &self.value {
            Value::List(items) => Value::List(items.iter().map(change).collect()),
            Value::Map(Map(pairs)) => Value::Map(Map(pairs.iter().map(|pair| pair.with(change(&pair.node))).collect())),
            scalar => scalar.clone(),
        };
        Self { value, ..*self }
    }

    /// A copy with the entry `key` changed, if there is one.
    pub fn update(&self, key: &str, change: impl FnOnce(&Node) -> Node) -> Self {
        self.pair(key).map_or_else(|| self.clone(), |pair| self.with(pair.with(change(&pair.node))))
    }

    pub fn with(&self, pair: Pair) -> Self {
        Self::map(self.at, [pair].into_iter().chain(self.pairs().iter().cloned()))
    }

    /// A map of the entries whose keys pass.
    pub fn select(&self, keep: impl Fn(&str) -> bool) -> Self {
        Self::map(self.at, self.pairs().iter().filter(|pair| keep(&pair.key)).cloned())
    }

    /// Maps merge, an empty value changes nothing, and any other replaces what `base` has.
    pub fn over(&self, base: &Node) -> Self {
        if self.is_blank() {
            return base.clone();
        }
        if !(self.is_map() && base.is_map()) {
            return self.clone();
        }
        let own = self.pairs().iter().map(|pair| match base.get(&pair.key) {
            Some(inherited) => pair.with(pair.node.over(inherited)),
            None => pair.clone(),
        });
        Self::map(self.at, own.chain(base.pairs().iter().cloned()))
    }

    /// Leaves out the entries that are null, at any depth.
    pub fn without_nulls(&self) -> Self {
        if !self.is_map() {
            return self.map_children(Self::without_nulls);
        }
        let set = self.pairs().iter().filter(|pair| !pair.node.is_null());
        Self::map(self.at, set.map(|pair| pair.with(pair.node.without_nulls())))
    }

    /// For a map of texts, in which `null` is a word like any other.
    pub fn as_typed(&self) -> Self {
        self.map_children(|child| Self { bare: false, ..child.clone() })
    }

    /// A list of texts as one text, with commas between them. Anything else stays as it is.
    pub fn joined(&self) -> Self {
        let Value::List(items) = &self.value else { return self.clone() };
        let mut parts = Parts::default();
        for (index, item) in items.iter().enumerate() {
            parts.text(if index == 0 { "" } else { "," });
            match &item.value {
                Value::Text(text) => parts.text(text),
                Value::Live(live) => live.iter().for_each(|part| parts.push(part)),
                _ => return item.clone(),
            }
        }
        Self::new(parts.finish(), self.at)
    }

    /// Gives scalars without quotes the types that they have in JSON.
    pub fn with_json_types(&self) -> Self {
        let typed = match self.text() {
            _ if self.is_null() => Some(Json::Null),
            Some(text) if self.bare => text.parse().ok().filter(|json: &Json| json.is_number() || json.is_boolean()),
            _ => None,
        };
        match typed {
            Some(json) => Self::new(Value::Typed(Arc::new(json)), self.at),
            None => self.map_children(Self::with_json_types),
        }
    }

    /// A text in the syntax of driftless.yaml.
    pub fn written(&self) -> Option<String> {
        match &self.value {
            Value::Text(text) => Some(syntax::escape(text)),
            Value::Live(parts) => Some(syntax::write(parts)),
            _ => None,
        }
    }

    fn from_json(json: Json) -> Result<Self, String> {
        Ok(Self::unplaced(match json {
            Json::String(text) => syntax::read(&text)?,
            Json::Array(items) => Value::List(items.into_iter().map(Self::from_json).collect::<Result<_, _>>()?),
            Json::Object(entries) => {
                let pairs = entries.into_iter().map(|(key, json)| Ok(Pair::new(&key, Self::from_json(json)?)));
                Value::Map(pairs.collect::<Result<_, String>>()?)
            }
            scalar => Value::Typed(Arc::new(scalar)),
        }))
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.value {
            Value::Typed(json) => json.serialize(serializer),
            Value::List(items) => serializer.collect_seq(items.iter()),
            Value::Map(Map(pairs)) => serializer.collect_map(pairs.iter().map(|pair| (&pair.key, &pair.node))),
            Value::Text(_) | Value::Live(_) | Value::Reset | Value::Broken(_) => self.written().serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(Json::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

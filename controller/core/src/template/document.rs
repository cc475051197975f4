//! A template as data. YAML and JSON give the same tree: short tags take their long form, and every scalar is text.

use std::ops::Range;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Span, StrInput, Tag};

#[derive(Clone, Debug, PartialEq, Eq, derive_more::Deref)]
pub struct Document(Value);

/// Why a template cannot be analysed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Unreadable {
    pub reason: String,
    /// A byte offset.
    pub at: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resource<'a> {
    pub id: &'a str,
    /// Its `Type`.
    pub kind: &'a str,
    pub body: &'a Value,
}

impl<'a> Resource<'a> {
    /// Null where it is not set.
    pub fn property(&self, name: &str) -> &'a Value {
        &self.body["Properties"][name]
    }

    /// Whether the physical resource stays when it is removed (`DeletionPolicy`) or replaced (`UpdateReplacePolicy`).
    pub fn is_retained_by(&self, policy: &str) -> bool {
        matches!(self.body[policy].as_str(), Some("Retain" | "RetainExceptOnCreate"))
    }
}

/// A scalar that is a value, and where it stands.
pub(super) struct Leaf<'a> {
    pub path: &'a [String],
    pub text: &'a str,
    pub span: Range<usize>,
    /// Written with `|` or `>`.
    pub is_block: bool,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self, Unreadable> {
        Self::parse_visiting(text, &mut |_| {})
    }

    /// Keeps numbers and booleans as such, for a template that is to be written out again.
    pub fn parse_typed(text: &str) -> Result<Self, Unreadable> {
        Self::read(text, true, &mut |_| {})
    }

    pub(super) fn parse_visiting(text: &str, visit: &mut dyn FnMut(Leaf)) -> Result<Self, Unreadable> {
        Self::read(text, false, visit)
    }

    /// Null where there is nothing.
    pub(crate) fn at(&self, path: &[impl AsRef<str>]) -> &Value {
        path.iter().map(AsRef::as_ref).fold(&self.0, |value, step| match step.parse::<usize>() {
            Ok(index) if value.is_array() => &value[index],
            _ => &value[step],
        })
    }

    fn read(text: &str, is_typed: bool, visit: &mut dyn FnMut(Leaf)) -> Result<Self, Unreadable> {
        let mut reader = Reader { events: Parser::new_from_str(text), path: Vec::new(), is_typed, visit };
        let first = reader.next()?;
        let root = reader.value(first)?;
        match reader.next()? {
            (Event::StreamEnd { .. }, _) if root.is_object() => Ok(Self(root)),
            (Event::StreamEnd { .. }, _) => Err(Unreadable { reason: "it is not a mapping".to_owned(), at: 0 }),
            (_, span) => Err(unreadable("it holds more than one document", span)),
        }
    }

    /// The entries of `Parameters`, `Outputs` and the like.
    pub fn section(&self, name: &str) -> impl Iterator<Item = (&str, &Value)> + use<'_> {
        entries(&self.0[name])
    }

    pub fn resources(&self) -> impl Iterator<Item = Resource<'_>> {
        self.section("Resources").filter_map(|(id, _)| self.resource(id))
    }

    pub fn resource(&self, id: &str) -> Option<Resource<'_>> {
        let (id, body) = self.0["Resources"].as_object()?.get_key_value(id)?;
        Some(Resource { id, kind: body["Type"].as_str()?, body })
    }

    /// The macros that rewrite the whole template. One that is not given by a plain name is `None`.
    pub fn transforms(&self) -> Vec<Option<&str>> {
        match &self.0["Transform"] {
            Value::Null => Vec::new(),
            Value::Array(names) => names.iter().map(Value::as_str).collect(),
            name => vec![name.as_str()],
        }
    }
}

/// Empty for anything but a mapping.
pub fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

/// The name and the argument of an intrinsic function.
pub fn call(value: &Value) -> Option<(&str, &Value)> {
    let (name, argument) = itertools::Itertools::exactly_one(entries(value)).ok()?;
    (name == "Ref" || name.starts_with("Fn::")).then_some((name, argument))
}

/// Deserialising would drop the tags and the places of values, so this reads the parser's events.
struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    path: Vec<String>,
    is_typed: bool,
    visit: &'a mut dyn FnMut(Leaf),
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Unreadable> {
        let is_content = |event: &Event| {
            event.is_node()
                || matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. } | Event::StreamEnd { .. })
        };
        match self.events.find(|event| event.as_ref().map_or(true, |(event, _)| is_content(event))) {
            Some(Ok(event)) => Ok(event),
            Some(Err(error)) => Err(Unreadable { reason: error.info(), at: error.marker().byte_offset().unwrap_or(0) }),
            None => Err(Unreadable { reason: "it ends too soon".to_owned(), at: 0 }),
        }
    }

    fn value(&mut self, event: (Event<'a>, Span)) -> Result<Value, Unreadable> {
        let Some(function) = event.0.tag().filter(|tag| tag.handle() == "!").map(long_form) else {
            return self.untagged(event);
        };
        let argument = self.under(function.clone(), |reader| reader.untagged(event))?;
        Ok(Value::Object(Map::from_iter([(function, argument)])))
    }

    fn under<T>(&mut self, step: String, read: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(step);
        let value = read(self);
        self.path.pop();
        value
    }

    fn untagged(&mut self, (event, span): (Event<'a>, Span)) -> Result<Value, Unreadable> {
        match event {
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } if matches!(&*value, "" | "~" | "null") => {
                Ok(Value::Null)
            }
            Event::Scalar { value, style, .. } => {
                let is_block = matches!(style, ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. });
                let span = span.byte_range().unwrap_or_default();
                (self.visit)(Leaf { path: &self.path, text: &value, span, is_block });
                let may_have_type = self.is_typed && matches!(style, ScalarStyle::Plain { .. });
                let typed = may_have_type.then(|| value.parse::<Value>().ok()).flatten();
                // As a number, 1.10 would lose a digit.
                let spelt = typed.as_ref().map(Value::to_string);
                Ok(typed.filter(|_| spelt.as_deref() == Some(&value)).unwrap_or_else(|| value.into()))
            }
            Event::SequenceStart { .. } => {
                let mut items = Vec::new();
                loop {
                    match self.next()? {
                        (Event::SequenceEnd { .. }, _) => return Ok(items.into()),
                        item => items.push(self.under(items.len().to_string(), |reader| reader.value(item))?),
                    }
                }
            }
            Event::MappingStart { .. } => {
                let mut map = Map::new();
                loop {
                    let key = match self.next()? {
                        (Event::MappingEnd { .. }, _) => return Ok(map.into()),
                        (Event::Scalar { value, .. }, _) => value.into_owned(),
                        (_, span) => return Err(unreadable("a key is not text", span)),
                    };
                    let value = self.next()?;
                    map.insert(key.clone(), self.under(key, |reader| reader.value(value))?);
                }
            }
            Event::Alias { .. } => Err(unreadable("it uses a YAML alias, which CloudFormation does not allow", span)),
            _ => Err(unreadable("it is empty", span)),
        }
    }
}

fn long_form(tag: &Tag) -> String {
    match tag.suffix() {
        name @ ("Ref" | "Condition") => name.to_owned(),
        name => format!("Fn::{name}"),
    }
}

fn unreadable(reason: &str, span: Span) -> Unreadable {
    Unreadable { reason: reason.to_owned(), at: span.start.byte_offset().unwrap_or(0) }
}

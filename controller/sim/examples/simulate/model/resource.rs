//! One resource as a commit defines it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Env, Id, Json};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resource {
    pub key: String,
    pub code: Code,
    /// By path, such as `environment.QUEUE`. Those under `template` and `code` say what is in its files.
    pub fields: BTreeMap<&'static str, Json>,
    /// Whether its [`Id::hand_set_field`] is under `ignore`.
    pub ignores: bool,
}

/// What is in a function's or a layer's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Code {
    pub edition: u32,
    pub flaw: Option<Flaw>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
pub enum Flaw {
    /// It raises an error when it is invoked.
    Raises,
    /// The alarm fires while it has traffic.
    Alarms,
}

impl Code {
    /// `None` for someone else's.
    pub fn parse(source: &str) -> Option<Self> {
        let (edition, flaw) = source.strip_prefix('v').map(|rest| rest.split_once('-').unwrap_or((rest, "")))?;
        Some(Self { edition: edition.parse().ok()?, flaw: flaw.parse().ok() })
    }
}

impl std::fmt::Display for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "v{}", self.edition)?;
        self.flaw.iter().try_for_each(|flaw| write!(f, "-{flaw:?}"))
    }
}

impl Resource {
    /// With the fields that it cannot do without.
    pub fn new(id: Id) -> Self {
        let fields: &[(&str, Json)] = match id {
            Id::Data => &[("parameters.Name", r#""${env}-q0""#), ("parameters.Timeout", "1")],
            Id::Monitor => &[("parameters.Queue", r#""${stack:data.Name}""#), ("template.threshold", "1")],
            Id::Vault | Id::Billing => &[("parameters.Timeout", "1")],
            Id::Note | Id::Receipt | Id::Password => &[("value", r#""n0""#)],
            Id::Pointer => &[("value", r#""${function:api.versionArn}""#)],
            _ => &[],
        };
        let (fields, code) = (fields.iter().copied().collect(), Code::default());
        Self { key: id.to_string(), code, fields, ignores: id.is_legacy() }
    }

    pub fn with(mut self, path: &'static str, value: Json) -> Self {
        self.fields.insert(path, value);
        self
    }

    pub fn field(&self, path: &str) -> Option<Json> {
        self.fields.get(path).copied()
    }

    pub fn text(&self, path: &str) -> Option<&'static str> {
        self.field(path).map(|value| value.trim_matches('"'))
    }

    pub fn alias(&self) -> &'static str {
        self.text("alias").unwrap_or("live")
    }

    /// Each with its path.
    pub fn triggers(&self) -> impl Iterator<Item = (&'static str, Json)> {
        self.fields.iter().filter(|(path, _)| path.starts_with("triggers.")).map(|(path, value)| (*path, *value))
    }

    /// All but the key.
    pub fn definition(&self) -> (Code, &BTreeMap<&'static str, Json>, bool) {
        (self.code, &self.fields, self.ignores)
    }

    pub fn producers(&self) -> impl Iterator<Item = Id> {
        self.fields.values().filter_map(|value| producer(value))
    }

    /// `None` where `only` leaves it out.
    pub fn in_environment(&self, env: Env) -> Option<Self> {
        let mut resource = self.clone();
        if resource.fields.remove("only").is_some() && env != Env::Test {
            return None;
        }
        for (path, value) in &self.fields {
            if let Some(field) = path.strip_prefix("overrides.test.") {
                resource.fields.remove(path);
                resource.fields.extend((env == Env::Test).then_some((field, *value)));
            }
        }
        Some(resource)
    }

    /// The fields as one map, each read by `read`.
    pub fn json(&self, read: impl Fn(Json) -> Value) -> Value {
        let mut map = json!({});
        for (path, value) in &self.fields {
            *path.split('.').fold(&mut map, |map, key| &mut map[key]) = read(value);
        }
        if let Some(Value::Object(triggers)) = map.get_mut("triggers").map(Value::take) {
            map["triggers"] = triggers.into_values().collect();
        }
        map
    }
}

/// The resource that a value refers to.
pub fn producer(value: Json) -> Option<Id> {
    let marks = [("stack:data", Id::Data), ("layer:lib", Id::Lib), ("function:api", Id::Api)];
    marks.into_iter().find(|(mark, _)| value.contains(mark)).map(|(_, id)| id)
}

impl std::fmt::Display for Resource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "key {}, {}{}", self.key, self.code, if self.ignores { ", IGNORES" } else { "" })?;
        self.fields.iter().try_for_each(|(path, value)| write!(f, ", {path}={:.60}", value.replace('"', "")))
    }
}

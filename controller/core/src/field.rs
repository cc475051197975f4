//! Compares and overlays settings field by field, through their serde form, so that a new setting needs no code here.

use std::collections::{BTreeMap, BTreeSet};

use derive_more::Display;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A field of a resource, at most two deep: `memory`, `environment.LOG_LEVEL`, `vpc.subnets`.
#[derive(Clone, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Field(String);

impl Field {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn child(&self, name: &str) -> Self {
        Self(format!("{self}.{name}"))
    }

    /// Whether `other` is this field or a part of it.
    pub fn covers(&self, other: &Field) -> bool {
        self == other || other.steps().0 == self.0
    }

    /// `environment` of `environment.LOG_LEVEL`.
    pub fn outer(&self) -> &str {
        self.steps().0
    }

    fn steps(&self) -> (&str, Option<&str>) {
        self.0.split_once('.').map_or((&self.0, None), |(outer, inner)| (outer, Some(inner)))
    }
}

impl From<&str> for Field {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

/// A field whose value in AWS is not the wanted one. `None` is a field that is not set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub field: Field,
    pub wanted: Option<String>,
    pub found: Option<String>,
}

pub fn differences<T: Serialize + PartialEq>(wanted: &T, found: &T) -> Vec<Difference> {
    if wanted == found { Vec::new() } else { compare(&flatten(wanted), &flatten(found)) }
}

pub fn compare(wanted: &BTreeMap<Field, String>, found: &BTreeMap<Field, String>) -> Vec<Difference> {
    let fields: BTreeSet<&Field> = wanted.keys().chain(found.keys()).collect();
    fields
        .into_iter()
        .map(|field| Difference {
            field: field.clone(),
            wanted: wanted.get(field).cloned(),
            found: found.get(field).cloned(),
        })
        .filter(|difference| difference.wanted != difference.found)
        .collect()
}

/// Every field that is set, as text.
pub fn flatten(value: &impl Serialize) -> BTreeMap<Field, String> {
    let mut fields = BTreeMap::new();
    let Ok(Value::Object(outer)) = serde_json::to_value(value) else { return fields };
    for (name, value) in outer {
        let field = Field(name);
        match value {
            Value::Object(inner) => {
                fields.extend(inner.into_iter().filter_map(|(name, value)| Some((field.child(&name), text(value)?))));
            }
            Value::String(text) if text.is_empty() => {}
            value => fields.extend(text(value).map(|text| (field, text))),
        }
    }
    fields
}

fn text(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::Array(items) if items.is_empty() => None,
        Value::String(text) => Some(text),
        value => Some(value.to_string()),
    }
}

/// `base`, with the given fields as `donor` has them. Fields that `T` lacks are passed over.
pub fn carry<T: Serialize + DeserializeOwned + Clone>(base: &T, donor: &T, fields: &[Field]) -> T {
    let carried = || {
        let (mut result, donor) = (serde_json::to_value(base).ok()?, serde_json::to_value(donor).ok()?);
        for (outer, inner) in fields.iter().map(Field::steps) {
            let (Some(slot), Some(given)) = (result.get_mut(outer), donor.get(outer)) else { continue };
            match (inner, slot) {
                (Some(inner), Value::Object(map)) => match given.get(inner) {
                    Some(value) => drop(map.insert(inner.to_owned(), value.clone())),
                    None => drop(map.remove(inner)),
                },
                (_, slot) => *slot = given.clone(),
            }
        }
        serde_json::from_value(result).ok()
    };
    if fields.is_empty() { base.clone() } else { carried().unwrap_or_else(|| base.clone()) }
}

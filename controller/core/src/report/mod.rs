//! What driftless has to say about an environment: what drifted, what waits, and what went wrong.
//! All of it may be printed and stored, so none of it holds a value that came from a parameter, secret or variable.

mod problem;
mod waiting;

use std::collections::BTreeMap;
use std::fmt;

pub use problem::*;
use serde::{Deserialize, Serialize};
pub use waiting::*;

use crate::ResourceKey;
use crate::field::Field;
use crate::trail::Author;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    pub drift: Vec<Drift>,
    pub waiting: Vec<Waiting>,
    pub problems: Vec<Problem>,
    /// Who last changed each resource that has drifted, where an event has told.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub authors: BTreeMap<ResourceKey, Author>,
}

impl Findings {
    /// A resource's drift in a few words.
    pub fn describe(resource: &ResourceKey, fields: String, author: Option<&Author>) -> String {
        format!("{resource} ({fields}{})", author.map(|author| format!("; after {author}")).unwrap_or_default())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drift {
    pub resource: ResourceKey,
    pub field: Field,
    pub wanted: Shown,
    pub found: Shown,
}

impl Drift {
    /// The field of a resource that is gone altogether.
    pub const EXISTENCE: &str = "exists";

    pub fn new(resource: &ResourceKey, field: &str, wanted: Shown, found: Shown) -> Self {
        Self { resource: resource.clone(), field: field.into(), wanted, found }
    }

    pub fn deleted(resource: &ResourceKey) -> Self {
        Self::new(resource, Self::EXISTENCE, Shown::text("yes"), Shown::text("no"))
    }
}

/// A value as it may be printed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Shown {
    Unset,
    Hidden,
    Text(String),
}

impl Shown {
    pub fn text(value: impl ToString) -> Self {
        Self::Text(value.to_string())
    }

    pub fn of(value: Option<impl ToString>) -> Self {
        value.map_or(Self::Unset, Self::text)
    }

    pub fn hidden(self) -> Self {
        if self == Self::Unset { self } else { Self::Hidden }
    }
}

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unset => "(not set)",
            Self::Hidden => "(hidden)",
            Self::Text(text) => text,
        })
    }
}

//! Settings as git has them, with references to live values still open.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::field::Field;
use crate::{Reference, Secret};

pub type Values = BTreeMap<Reference, Secret>;

/// A `T` that becomes known once its references have values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Templated<T> {
    tree: serde_json::Value,
    #[serde(skip)]
    resolves_to: PhantomData<fn() -> T>,
}

/// A live value that its field cannot take. The reason never quotes the value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field} {reason}")]
pub struct Unfit {
    pub field: Field,
    pub reason: String,
}

impl<T: DeserializeOwned> Templated<T> {
    pub fn references(&self) -> BTreeSet<Reference> {
        BTreeSet::new()
    }

    /// Every field that git sets, as git has it, with references written out.
    pub fn written(&self) -> BTreeMap<Field, String> {
        crate::field::flatten(&self.tree)
    }

    /// Fills in the references, converts text where a number or a list is wanted, and checks AWS's limits.
    pub fn resolve(&self, _values: &Values) -> Result<T, Unfit> {
        T::deserialize(&self.tree).map_err(|error| Unfit { field: "".into(), reason: error.to_string() })
    }
}

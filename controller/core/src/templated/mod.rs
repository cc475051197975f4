//! Settings as git has them, with references to live values still open.

mod coerce;
pub(crate) mod cursor;
mod flaw;
pub(crate) mod syntax;
pub(crate) mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use self::cursor::Cursor;
use self::cursor::Reading;
pub(crate) use self::flaw::Flaw;
use self::tree::{Node, Value};
use crate::field::Field;
use crate::{Reference, ResourceKey, Secret};

pub type Values = BTreeMap<Reference, Secret>;

/// A `T` that becomes known once its references have values.
///
/// Its JSON form is what driftless.yaml says, with sorted keys, scalars as text and each reference's region spelled
/// out: `{"environment": {"DB": "${ssm(eu-west-1):/db}"}, "memory": "512"}`.
#[derive(Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Templated<T> {
    tree: Node,
    #[serde(skip)]
    resolves_to: PhantomData<fn() -> T>,
}

/// What a [`Templated`] can resolve to.
pub trait Limited: DeserializeOwned {
    /// Reports what AWS would refuse. It runs offline too, where the cursor passes over what is not known yet.
    fn check(&self, _at: &Cursor<'_>) {}
}

impl Limited for String {}

/// A live value that its field cannot take. The reason never quotes the value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field} {reason}")]
pub struct Unfit {
    pub field: Field,
    pub reason: String,
}

impl<T> Templated<T> {
    pub(crate) fn new(tree: Node) -> Self {
        Self { tree, resolves_to: PhantomData }
    }

    pub(crate) fn tree(&self) -> &Node {
        &self.tree
    }

    pub fn references(&self) -> BTreeSet<Reference> {
        let mut references = BTreeSet::new();
        self.tree.walk(&mut |node| references.extend(node.references().cloned()));
        references
    }

    pub(crate) fn rename(&mut self, rename: &impl Fn(&ResourceKey) -> ResourceKey) {
        self.tree = self.tree.renaming(rename);
    }

    /// Every field that git sets, as git has it, with references written out.
    pub fn written(&self) -> BTreeMap<Field, String> {
        crate::field::flatten(&self.tree)
    }
}

impl<T: Limited> Templated<T> {
    /// Fills in the references, converts text where a number or a list is wanted, and checks AWS's limits.
    pub fn resolve(&self, values: &Values) -> Result<T, Unfit> {
        let reading = Reading::live(values);
        let resolved = reading.start(&self.tree).checked::<T>();
        match (reading.finish().into_iter().next(), resolved) {
            (None, Some(resolved)) => Ok(resolved),
            (Some(fault), _) => Err(fault.unfit()),
            (None, None) => Err(Unfit { field: "value".into(), reason: "cannot be read".to_owned() }),
        }
    }
}

/// Sets no field.
impl<T> Default for Templated<T> {
    fn default() -> Self {
        Self::new(Node::default())
    }
}

/// Text without references.
impl From<&str> for Templated<String> {
    fn from(text: &str) -> Self {
        Self::new(Node::unplaced(Value::Text(text.into())))
    }
}

/// As git has it, with references written out.
impl fmt::Display for Templated<String> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.tree.written().unwrap_or_default())
    }
}

// Written out, because deriving them would ask the same of `T`.
impl<T> Clone for Templated<T> {
    fn clone(&self) -> Self {
        Self::new(self.tree.clone())
    }
}

impl<T> PartialEq for Templated<T> {
    fn eq(&self, other: &Self) -> bool {
        self.tree == other.tree
    }
}

impl<T> fmt::Debug for Templated<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&crate::to_json(&self.tree)))
    }
}

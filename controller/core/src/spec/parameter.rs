//! Parameters, and which of them are encrypted without being told to.

use std::collections::{BTreeMap, BTreeSet};

use super::resource::part;
use crate::model::Parameter;
use crate::templated::tree::{Node, Pair, Value};
use crate::{Cursor, Place, Reference};

/// The project's parameters that are not encrypted.
#[derive(Debug, Default)]
pub(super) struct Plain(BTreeSet<Place>);

impl Plain {
    /// One that does not give its `type` is plain only if all that it reads from SSM is known to be plain too.
    pub fn among<'a>(parameters: impl Iterator<Item = (&'a Place, &'a Node)>) -> Self {
        let mut pending: BTreeMap<&Place, &Node> = parameters.collect();
        let mut plain = Self::default();
        loop {
            let found: Vec<_> = pending.extract_if(.., |_, fields| plain.admits(fields)).collect();
            if found.is_empty() {
                return plain;
            }
            plain.0.extend(found.into_iter().map(|(place, _)| place.clone()));
        }
    }

    fn admits(&self, fields: &Node) -> bool {
        if let Some(kind) = fields.get("type") {
            return kind.text().is_some_and(|kind| !kind.trim().eq_ignore_ascii_case("SecureString"));
        }
        fields.get("kmsKey").is_none() && !fields.get("value").is_some_and(|value| self.may_be_secret(value))
    }

    fn may_be_secret(&self, value: &Node) -> bool {
        value.references().any(|reference| match reference {
            Reference::Secret { .. } => true,
            Reference::Parameter(place) => !self.0.contains(place),
            _ => false,
        })
    }

    pub fn parameter(&self, at: &Cursor<'_>) -> Option<Parameter> {
        let mut fields = at.node()?.clone();
        at.field("type").fixed();
        if fields.get("type").is_none() && !self.admits(&fields) {
            fields = fields.with(Pair::new("type", Node::new(Value::Text("SecureString".into()), fields.at)));
        }
        if fields.get("type").and_then(Node::text).is_some_and(|kind| kind.eq_ignore_ascii_case("StringList")) {
            fields = fields.update("value", Node::joined);
        }
        Some(Parameter { settings: part(&at.instead(&fields)).0 })
    }
}

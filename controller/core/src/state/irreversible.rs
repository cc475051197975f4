//! The steps of a stack that no rollback can undo.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Record, State};
use crate::field::Field;
use crate::model::{Body, Source, Stack};
use crate::report::{Problem, Reason};
use crate::template::{Document, KEEP};
use crate::{Outline, ResourceKey};

/// A part of a stack that one template can drop, and an earlier one cannot bring back.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Irreplaceable {
    /// A resource that outlives its removal, by its logical id. CloudFormation would make a second one, or fail.
    Resource(String),
    /// A parameter under `ignore` whose value was set outside git.
    Parameter(String),
    /// The path of a value that git has a placeholder for.
    Value(Vec<String>),
}

impl Irreplaceable {
    /// Whether a stack with this template counts on it. `is_given` tells the parameters that come with a value.
    pub fn is_needed_by(&self, template: &Document, is_given: impl Fn(&str) -> bool) -> bool {
        match self {
            Self::Resource(id) => template.resource(id).is_some(),
            Self::Parameter(name) => template.parameters().any(|(it, _)| it == name) && !is_given(name),
            Self::Value(path) => template.at(path) == KEEP,
        }
    }
}

impl fmt::Display for Irreplaceable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resource(id) => write!(f, "the retained resource {id}"),
            Self::Parameter(name) => write!(f, "the value of the parameter {name}"),
            Self::Value(path) => write!(f, "the value at {}", path.join(".")),
        }
    }
}

impl State {
    /// Refuses to go back to `target` past a step that cannot be undone. An empty `only` is the whole environment.
    pub fn require_reversible(&self, target: &Outline, only: &BTreeSet<ResourceKey>) -> Result<(), Problem> {
        for (address, record) in &self.inventory {
            let (resource, key) = (record.resource(address), target.key_of(address));
            let is_concerned = only.is_empty() || only.contains(&resource) || key.is_some_and(|key| only.contains(key));
            let why = match key.and_then(|key| target.definition(key)).map(|definition| &definition.body) {
                _ if !is_concerned => None,
                Some(Body::Stack(stack)) => record.lacks_for(stack),
                Some(_) => None,
                None => record.lacks_for_original(),
            };
            if let Some(why) = why {
                let message = format!("{address} cannot go back that far: {why}, and that cannot be undone");
                let hint = "commit the stack as it should be, or take other resources back with `--only`";
                return Err(Problem::new(Reason::Refused, message).about(&resource).hint(hint));
            }
        }
        Ok(())
    }

    /// Whether [`Self::require_reversible`] can refuse anything.
    pub fn has_irreversible_steps(&self) -> bool {
        let has_lost = |record: &Record| record.original.as_ref().is_some_and(|it| it.stack.lost.is_some());
        self.inventory.values().any(|record| !record.stack.dropped.is_empty() || has_lost(record))
    }
}

impl Record {
    fn lacks_for(&self, stack: &Stack) -> Option<String> {
        let (Source::Template(template), written) = (&stack.template, stack.settings.written()) else { return None };
        self.lacks(template.document()?, |name| written.contains_key(&Field::from("parameters").child(name)))
    }

    /// Why the adoption of a stack cannot be undone.
    pub fn lacks_for_original(&self) -> Option<String> {
        let original = &self.original.as_ref().filter(|_| self.is_to_be_restored())?.stack;
        let lost = original.lost.as_ref().map(|what| format!("its adoption has overwritten {what}"));
        let is_given = |name: &str| original.parameters.contains_key(name);
        lost.or_else(|| self.lacks(&Document::parse(original.template.as_ref()?).ok()?, is_given))
    }

    fn lacks(&self, template: &Document, is_given: impl Fn(&str) -> bool) -> Option<String> {
        let dropped = self.stack.dropped.iter().find(|it| it.is_needed_by(template, &is_given))?;
        Some(format!("it has since dropped {dropped}"))
    }
}

//! One commit, rendered for one environment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Admission, Function, Layer, Parameter, RolloutPolicy, Settings, Source, Stack};
use crate::field::Field;
use crate::triggers::Site;
use crate::{CommitId, Place, Reference, ResourceKey, Templated};

pub type Tags = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Blueprint {
    pub resources: BTreeMap<ResourceKey, Arc<Definition>>,
    pub rollout: RolloutPolicy,
    /// As this commit has it. Once the commit is live, the next one must meet this as well as the branch's.
    pub admission: Admission,
    pub site: Option<Site>,
    /// Where `resources` differ from the commit, because what it takes away is still in use.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub deferred: BTreeMap<ResourceKey, Deferred>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Deferred {
    /// `commit` dropped the resource from a release that had `among` of them, and the deletion waits for an approval.
    Deletion { commit: CommitId, among: usize },
    /// The stack as the commit has it. For now it also has the outputs that its consumers read.
    Update(Arc<Definition>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    pub place: Place,
    pub tags: Templated<Tags>,
    pub depends_on: BTreeSet<ResourceKey>,
    pub adopt: bool,
    pub retain: bool,
    /// What its commit has under `ignore`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<Field>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Body {
    Function(Function),
    Layer(Layer),
    Stack(Stack),
    Parameter(Parameter),
}

impl Definition {
    /// The references of everything but a function's wiring, which is a graph node of its own.
    pub fn references(&self) -> BTreeSet<Reference> {
        let mut references = self.tags.references();
        references.extend(match &self.body {
            Body::Function(function) => &function.settings.references() | &function.concurrency.references(),
            Body::Layer(layer) => layer.settings.references(),
            Body::Stack(stack) => stack.settings.references(),
            Body::Parameter(parameter) => parameter.settings.references(),
        });
        references
    }

    /// The same, with each resource that it refers to under the key that `rename` gives.
    pub(crate) fn renaming(&self, rename: &impl Fn(&ResourceKey) -> ResourceKey) -> Self {
        let mut renamed = self.clone();
        renamed.tags.rename(rename);
        renamed.depends_on = self.depends_on.iter().map(rename).collect();
        match &mut renamed.body {
            Body::Function(function) => {
                function.settings.rename(rename);
                function.concurrency.rename(rename);
                function.wiring.rename(rename);
            }
            Body::Layer(layer) => layer.settings.rename(rename),
            Body::Stack(stack) => stack.settings.rename(rename),
            Body::Parameter(parameter) => parameter.settings.rename(rename),
        }
        renamed
    }

    /// A stack's `parameters` stands for each that its template declares. Any other field stands for itself.
    pub(crate) fn parts_of(&self, field: &Field) -> Vec<Field> {
        match self.source() {
            Some(Source::Template(template)) if field.as_str() == "parameters" => {
                let declared = template.document().into_iter().flat_map(|document| document.parameters());
                declared.map(|(name, _)| field.child(name)).collect()
            }
            _ => vec![field.clone()],
        }
    }

    /// Whether git gives the field a value. Only a function's settings and a stack's parameters can lack one.
    pub fn gives(&self, field: &Field) -> bool {
        let written = match &self.body {
            Body::Function(function) if field.outer() != "code" && Settings::is_versioned(field) => {
                function.settings.written()
            }
            Body::Stack(stack) if field.outer() == "parameters" => stack.settings.written(),
            _ => return true,
        };
        written.keys().any(|given| given.covers(field) || field.covers(given))
    }

    /// What must be packaged for it.
    pub fn source(&self) -> Option<&Source> {
        match &self.body {
            Body::Function(Function { code, .. }) | Body::Layer(Layer { code, .. }) => Some(code),
            Body::Stack(stack) => Some(&stack.template),
            Body::Parameter(_) => None,
        }
    }

    pub fn function(&self) -> Option<&Function> {
        match &self.body {
            Body::Function(function) => Some(function),
            _ => None,
        }
    }
}

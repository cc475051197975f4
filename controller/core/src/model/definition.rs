//! One commit, rendered for one environment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Admission, Function, Layer, Parameter, RolloutPolicy, Source, Stack};
use crate::triggers::Site;
use crate::{Place, Reference, ResourceKey, Templated};

pub type Tags = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Blueprint {
    pub resources: BTreeMap<ResourceKey, Arc<Definition>>,
    pub rollout: RolloutPolicy,
    /// As this commit has it. Once the commit is live, the next one must meet this as well as the branch's.
    pub admission: Admission,
    pub site: Option<Site>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    pub place: Place,
    pub tags: Templated<Tags>,
    pub depends_on: BTreeSet<ResourceKey>,
    pub adopt: bool,
    pub retain: bool,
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

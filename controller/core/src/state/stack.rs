use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Few, Irreplaceable, Sequence, is_default};
use crate::Digest;
use crate::report::Problem;

/// What the stack planner remembers between passes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StackRecord {
    /// What the stack was last known to have.
    pub applied: StackContent,
    /// Its revision then. While that stays, nobody has changed the stack, and its template need not be read.
    pub revision: Option<Digest>,
    /// The names that it exports, from nested stacks too.
    #[serde(skip_serializing_if = "is_default")]
    pub exports: BTreeSet<String>,
    /// For the stack of the HTTP API, its address.
    #[serde(skip_serializing_if = "is_default")]
    pub url: Option<String>,
    /// Git asked for termination protection, so git may lift it.
    #[serde(skip_serializing_if = "is_default")]
    pub protected: bool,
    /// The rollout in which it last replaced a resource without retaining the old one.
    #[serde(skip_serializing_if = "is_default")]
    pub replaced_in: Option<Sequence>,
    /// The values that the stack has and git does not.
    #[serde(skip_serializing_if = "is_default")]
    pub irreplaceable: BTreeSet<Irreplaceable>,
    /// What its updates have dropped for good. It cannot go back to a template that needs one of these.
    #[serde(skip_serializing_if = "is_default")]
    pub dropped: BTreeSet<Irreplaceable>,
    #[serde(skip_serializing_if = "is_default")]
    pub running: Option<Running>,
    #[serde(skip_serializing_if = "is_default")]
    pub held: Option<Held>,
}

/// Fingerprints of what a stack is deployed with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct StackContent {
    /// The template, the parameters and the tags, all of which can be read back.
    pub visible: Option<Digest>,
    /// What cannot: `NoEcho` values, the values behind SSM-typed parameters, and the role.
    #[serde(skip_serializing_if = "is_default")]
    pub hidden: Option<Digest>,
    /// The values behind `{{resolve:ssm:…}}` and `Fn::GetStackOutput`, which a change set may overlook.
    #[serde(skip_serializing_if = "is_default")]
    pub dynamic: Option<Digest>,
}

/// An operation that driftless has started, or was about to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Running {
    pub trial: Trial,
    /// The stack's revision before it.
    pub before: Option<Digest>,
    /// The revision that it gave the stack, once the writer who started it has seen that.
    pub during: Option<Digest>,
    /// Whether it takes up new values behind dynamic references.
    pub refreshes: bool,
}

/// One try at changing a stack. An equal one would end the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub content: StackContent,
    /// Of the resource drift that it is to revert.
    pub drift: Option<Digest>,
    /// Of the rollout, its purpose and the latest `retry`.
    pub occasion: Digest,
}

/// A trial that did not get through, and is not repeated while the stack stays at `revision`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub trial: Trial,
    pub revision: Option<Digest>,
    pub by: Obstacle,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Obstacle {
    /// These changes need an approval.
    Destructive(Few<String>),
    /// A value that the template reads by itself has changed, and the stack cannot be made to take it up.
    Unrefreshed(Problem),
    Failed(Problem),
}

//! An environment's own fields. They come from the branch's newest valid commit, whichever commit it runs.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Window;
use crate::field::Field;
use crate::notify::Receiver;
use crate::trail::Queue;
use crate::{AccountId, EnvName, Key, Kind, ProjectName, Region, ResourceKey};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    pub home: Home,
    /// How many good releases stay ready for a rollback.
    pub keep: usize,
    pub drift: DriftPolicy,
    pub ignore: Vec<IgnoreRule>,
    pub admission: Admission,
    /// A revision, as it was typed.
    pub pin: Option<String>,
    pub paused: bool,
    pub notify: Vec<Receiver>,
    /// Where CloudTrail's events arrive.
    pub events: Option<Queue>,
    /// Whether it may have sandboxes.
    pub sandbox: bool,
    /// For a sandbox, the environment that it is rendered as.
    pub copy_of: Option<EnvName>,
    pub definer: Definer,
}

/// What says which release an environment runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Definer {
    #[default]
    Repository,
    /// A repository and fields from outside it, so that a commit's release can change.
    Overlay,
    /// Workloads with no repository. Only the newest revision can be rendered.
    Inline,
}

/// All that it takes to find an environment's state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Home {
    pub project: ProjectName,
    pub name: EnvName,
    pub region: Region,
    /// Credentials for any other account are refused.
    pub account: Option<AccountId>,
    pub role: Option<String>,
    pub bucket: Option<String>,
}

impl Environment {
    pub(crate) const DEFAULT_KEEP: usize = 20;

    /// The name under `environments` that it is rendered as.
    pub fn original(&self) -> &EnvName {
        self.copy_of.as_ref().unwrap_or(&self.home.name)
    }

    /// An environment with every default.
    pub fn at(home: Home) -> Self {
        Self {
            home,
            keep: Self::DEFAULT_KEEP,
            drift: DriftPolicy::default(),
            ignore: Vec::new(),
            admission: Admission::default(),
            pin: None,
            paused: false,
            notify: Vec::new(),
            events: None,
            sandbox: false,
            copy_of: None,
            definer: Definer::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DriftPolicy {
    #[default]
    Heal,
    Report,
}

/// `functions.api.memory`, or with `*` for the key, `functions.*.environment.TRACE`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IgnoreRule {
    pub kind: Kind,
    /// `None` is every key.
    pub key: Option<Key>,
    pub field: Field,
}

impl IgnoreRule {
    pub(crate) fn applies_to(&self, resource: &ResourceKey) -> bool {
        self.kind == resource.kind && self.key.as_ref().is_none_or(|key| *key == resource.key)
    }
}

/// What a commit must have done before it may enter an environment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Admission {
    pub after: BTreeSet<EnvName>,
    pub soak: Option<SignedDuration>,
    pub approval: bool,
    pub window: Option<Window>,
}

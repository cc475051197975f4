//! What driftless has to say about an environment: what drifted, what waits, and what went wrong.
//! All of it may be printed and stored, so none of it holds a value that came from a parameter, secret or variable.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cloud::{CloudError, ErrorKind};
use crate::field::Field;
use crate::state::Few;
use crate::{CommitId, EnvName, ResourceKey};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    pub drift: Vec<Drift>,
    pub waiting: Vec<Waiting>,
    pub problems: Vec<Problem>,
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub reason: Reason,
    pub resource: Option<ResourceKey>,
    pub message: String,
    pub hint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Reason {
    /// The commit cannot be rendered or packaged.
    InvalidCommit,
    /// Git cannot be read, or its history cannot be followed.
    Git,
    /// The state or a release cannot be read.
    State,
    WrongAccount,
    Credentials,
    Denied,
    /// AWS cannot be reached, or keeps throttling.
    Outage,
    /// AWS refuses the request.
    Refused,
    NotOwned,
    /// A reference has no value, or one that its field cannot take.
    Reference,
    /// It differs from git in a way that driftless cannot, or must not, change.
    CannotConverge,
    CheckFailed,
    AlarmFired,
    AlarmMissing,
    StackRolledBack,
}

impl Reason {
    /// Whether the release itself is at fault, so that trying again is pointless.
    pub fn rejects(self) -> bool {
        matches!(self, Self::CheckFailed | Self::AlarmFired | Self::StackRolledBack)
    }

    /// Whether a rollout waits it out instead of failing.
    pub fn passes(self) -> bool {
        matches!(self, Self::Outage | Self::Credentials)
    }
}

impl Problem {
    pub fn new(reason: Reason, message: impl ToString) -> Self {
        Self { reason, resource: None, message: message.to_string(), hint: None }
    }

    pub fn hint(self, hint: impl ToString) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    /// Names the resource, unless one is named already.
    pub fn about(self, resource: &ResourceKey) -> Self {
        Self { resource: self.resource.or_else(|| Some(resource.clone())), ..self }
    }
}

impl From<CloudError> for Problem {
    fn from(error: CloudError) -> Self {
        let reason = match error.kind {
            ErrorKind::Throttled | ErrorKind::Unavailable => Reason::Outage,
            ErrorKind::Denied => Reason::Denied,
            ErrorKind::Credentials => Reason::Credentials,
            _ => Reason::Refused,
        };
        Self { hint: error.hint(), ..Self::new(reason, error) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.resource {
            Some(resource) => write!(f, "{resource}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Problem {}

/// Why nothing is happening.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::EnumDiscriminants)]
#[serde(tag = "reason", rename_all = "kebab-case")]
#[strum_discriminants(name(WaitReason), derive(strum::IntoStaticStr, strum::VariantArray, Serialize))]
#[strum_discriminants(strum(serialize_all = "kebab-case"), serde(rename_all = "kebab-case"))]
pub enum Waiting {
    /// No commit that is new here has been verified in all of these.
    Upstream {
        environments: BTreeSet<EnvName>,
    },
    UpstreamUnreadable {
        environment: EnvName,
        why: String,
    },
    Soak {
        commit: CommitId,
        until: Timestamp,
    },
    Approval {
        commit: CommitId,
    },
    /// `until` is `None` for a window that never opens again.
    Window {
        commit: CommitId,
        until: Option<Timestamp>,
    },
    Destructive {
        commit: CommitId,
        changes: Few<String>,
    },
    /// CI has not built these yet.
    Artifact {
        commit: CommitId,
        missing: Few<String>,
    },
    Canary {
        commit: CommitId,
        step: usize,
        steps: usize,
        weight: f64,
        until: Timestamp,
    },
    Bake {
        commit: CommitId,
        until: Timestamp,
    },
    /// `by` is `None` where the field in git says so.
    Paused {
        by: Option<String>,
        only: Option<ResourceKey>,
    },
    Pinned {
        commit: CommitId,
        by: Option<String>,
        only: Option<ResourceKey>,
    },
    /// A promoted commit holds until the pipeline has caught up with it.
    Promoted {
        commit: CommitId,
    },
    Rejected {
        commit: CommitId,
    },
    Retry {
        commit: CommitId,
        until: Timestamp,
    },
    Lease {
        holder: String,
    },
}

impl Waiting {
    pub fn reason(&self) -> WaitReason {
        self.into()
    }

    /// When it ends by itself.
    pub fn until(&self) -> Option<Timestamp> {
        match self {
            Self::Soak { until, .. }
            | Self::Canary { until, .. }
            | Self::Bake { until, .. }
            | Self::Retry { until, .. } => Some(*until),
            Self::Window { until, .. } => *until,
            _ => None,
        }
    }

    /// The command that ends it now.
    pub fn remedy(&self, env: &EnvName) -> Option<String> {
        let only = |only: &Option<ResourceKey>| only.as_ref().map(|key| format!(" --only {key}")).unwrap_or_default();
        let command = match self {
            Self::Soak { commit, .. } | Self::Window { commit, .. } => {
                format!("promote {env} {} --reason …", commit.short())
            }
            Self::Canary { commit, .. } | Self::Bake { commit, .. } => {
                format!("promote {env} {} --now --reason …", commit.short())
            }
            Self::Upstream { .. } | Self::UpstreamUnreadable { .. } => format!("promote {env} REV --reason …"),
            Self::Approval { commit } => format!("approve {env} {}", commit.short()),
            Self::Destructive { commit, .. } => format!("approve {env} {} --destructive", commit.short()),
            Self::Paused { by: Some(_), only: key } => format!("resume {env}{}", only(key)),
            Self::Pinned { by: Some(_), only: key, .. } => format!("unpin {env}{}", only(key)),
            Self::Promoted { .. } => format!("unpin {env}"),
            Self::Rejected { .. } | Self::Retry { .. } => format!("retry {env}"),
            Self::Paused { .. } | Self::Pinned { .. } | Self::Artifact { .. } | Self::Lease { .. } => return None,
        };
        Some(format!("driftless {command}"))
    }
}

impl fmt::Display for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = |only: &Option<ResourceKey>| only.as_ref().map(|key| format!("{key} is ")).unwrap_or_default();
        let source = |by: &Option<String>| by.as_ref().map_or("in its definition".to_owned(), |by| format!("by {by}"));
        match self {
            Self::Upstream { environments } => {
                write!(f, "no newer commit has been verified in {}", environments.iter().join(" and "))
            }
            Self::UpstreamUnreadable { environment, why } => {
                write!(f, "the state of {environment} cannot be read: {why}")
            }
            Self::Soak { commit, .. } => write!(f, "{} has not run long enough upstream", commit.short()),
            Self::Approval { commit } => write!(f, "{} needs an approval", commit.short()),
            Self::Window { commit, .. } => write!(f, "{} waits for the window to open", commit.short()),
            Self::Destructive { commit, changes } => write!(f, "{} needs an approval to {changes}", commit.short()),
            Self::Artifact { commit, missing } => write!(f, "{} is not built yet: no {missing}", commit.short()),
            Self::Canary { commit, step, steps, weight, .. } => {
                write!(f, "{} has {weight}% of the traffic, in step {step} of {steps}", commit.short())
            }
            Self::Bake { commit, .. } => write!(f, "{} has all the traffic, and is baking", commit.short()),
            Self::Paused { by, only } => write!(f, "{}paused {}", subject(only), source(by)),
            Self::Pinned { commit, by, only } => {
                write!(f, "{}pinned to {} {}", subject(only), commit.short(), source(by))
            }
            Self::Promoted { commit } => {
                write!(f, "{} was promoted, and holds until the pipeline has it", commit.short())
            }
            Self::Rejected { commit } => write!(f, "{} repeats a change that was rejected", commit.short()),
            Self::Retry { commit, .. } => write!(f, "{} failed, and will be tried again", commit.short()),
            Self::Lease { holder } => write!(f, "{holder} is working on it"),
        }
    }
}

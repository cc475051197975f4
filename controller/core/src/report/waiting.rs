//! Why nothing is happening, when that ends, and what ends it now.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::state::{Address, Few};
use crate::{CommitId, EnvName, ResourceKey};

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
        #[serde(default, skip_serializing_if = "Option::is_none")]
        repeats: Option<Box<Repeat>>,
    },
    /// The alarm ended a rollout that this one repeats a part of, and still fires.
    Alarm {
        commit: CommitId,
        alarm: String,
    },
    Retry {
        commit: CommitId,
        until: Timestamp,
    },
    Lease {
        holder: String,
    },
    Moved(Box<Relocation>),
    /// Nothing holds it back, and neither a controller nor `apply` has begun it yet.
    Undeployed {
        commit: CommitId,
    },
}

/// The part of a rejected or rolled-back commit that another has too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Repeat {
    pub commit: CommitId,
    pub rolled_back: bool,
    pub resources: Few<ResourceKey>,
}

/// An environment's definition names another place than the one that it is in. Each is the URL of a state's folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relocation {
    pub from: String,
    pub to: String,
    /// What the old place owns.
    pub running: Few<Address>,
    /// Why the old place cannot be read, or not all of it.
    pub unreadable: Option<String>,
    /// The command that destroys the old place.
    pub destroy: String,
}

impl fmt::Display for Relocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { from, to, running, unreadable, destroy } = self;
        write!(f, "its definition moves it from {from} to {to}, and ")?;
        match unreadable {
            _ if running.total > 0 => write!(f, "the old place still runs {running}")?,
            Some(why) => write!(f, "what runs in the old place is not known: {why}")?,
            None => write!(f, "the old place is paused or pinned")?,
        }
        write!(f, "; to stay, revert that change; to delete the old place first, run `{destroy}`")
    }
}

impl Waiting {
    pub fn reason(&self) -> WaitReason {
        self.into()
    }

    /// Adds it to the list. All that one commit needs approved is told as one wait.
    pub fn merge_into(self, list: &mut Vec<Waiting>) {
        for other in list.iter_mut() {
            match (other, &self) {
                (Self::Destructive { commit, changes }, Self::Destructive { commit: same, changes: more })
                    if commit == same =>
                {
                    return changes.append(more.clone());
                }
                (other, this) if other == this => return,
                _ => {}
            }
        }
        list.push(self);
    }

    pub(crate) fn is_after_failure(&self) -> bool {
        matches!(self, Self::Rejected { .. } | Self::Retry { .. })
    }

    /// The commit that is held back.
    pub fn commit(&self) -> Option<&CommitId> {
        match self {
            Self::Soak { commit, .. }
            | Self::Approval { commit }
            | Self::Window { commit, .. }
            | Self::Destructive { commit, .. }
            | Self::Artifact { commit, .. }
            | Self::Alarm { commit, .. }
            | Self::Rejected { commit, .. }
            | Self::Retry { commit, .. } => Some(commit),
            _ => None,
        }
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
            Self::Undeployed { .. } => format!("apply --env {env}"),
            Self::Moved(_) => format!("apply --env {env} --move"),
            Self::Promoted { .. } => format!("unpin {env}"),
            Self::Rejected { .. } | Self::Retry { .. } | Self::Alarm { .. } => format!("retry {env}"),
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
            Self::Rejected { commit, repeats: None } => {
                write!(f, "{} repeats a change that was rejected", commit.short())
            }
            Self::Rejected { commit, repeats: Some(repeat) } => {
                let (verb, resources) =
                    (if repeat.rolled_back { "rolled back" } else { "rejected" }, &repeat.resources);
                match repeat.commit == *commit {
                    true => write!(f, "{} was {verb}, and stays out until a commit changes", commit.short())?,
                    false => write!(
                        f,
                        "{} repeats what was {verb} in {}, and stays out until a commit changes",
                        commit.short(),
                        repeat.commit.short()
                    )?,
                }
                write!(f, " {}{resources}", if resources.total > 1 { "one of " } else { "" })
            }
            Self::Alarm { commit, alarm } => {
                write!(
                    f,
                    "{} repeats a part of a rollout that the alarm {alarm} ended, and waits until that is quiet",
                    commit.short()
                )
            }
            Self::Retry { commit, .. } => write!(f, "{} failed, and will be tried again", commit.short()),
            Self::Undeployed { commit } => write!(f, "{} may be deployed, and has not been yet", commit.short()),
            Self::Moved(relocation) => relocation.fmt(f),
            Self::Lease { holder } => write!(f, "{holder} is working on it"),
        }
    }
}

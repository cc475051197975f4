//! What the engine did, for `history` and for notifications.

use std::fmt;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Address, Cause, State, push};
use crate::{Commit, ResourceKey};

const KEPT_EVENTS: usize = 200;
const KEPT_NAMES: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub at: Timestamp,
    /// The IAM ARN that the engine ran as.
    pub by: String,
    pub what: Happening,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Happening {
    Started {
        commit: Commit,
        cause: Cause,
        /// For a rollback of some resources, each with the commit that it goes back to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        only: Option<Few<String>>,
    },
    Deployed {
        commit: Commit,
        cause: Cause,
        changed: Few<ResourceKey>,
    },
    Failed {
        commit: Commit,
        rejected: bool,
        why: String,
    },
    Superseded {
        commit: Commit,
    },
    /// What a rollout that was given up had touched is back at this commit.
    Returned {
        commit: Commit,
    },
    /// Each is a resource and its fields.
    Healed(Few<String>),
    Refreshed(Few<ResourceKey>),
    Deleted(Few<Address>),
    LetGo(Few<Address>),
    /// Their adoption was undone.
    Restored(Few<Address>),
}

/// The first few of a list, so that the state's size does not follow the fleet's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Few<T> {
    pub first: Vec<T>,
    pub total: usize,
}

impl<T> FromIterator<T> for Few<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut items = items.into_iter().fuse();
        let first: Vec<T> = items.by_ref().take(KEPT_NAMES).collect();
        Self { total: first.len() + items.count(), first }
    }
}

impl<T: Ord> Few<T> {
    /// Sorted, so that the order in which parallel work ends does not show.
    pub fn append(&mut self, more: Self) {
        self.total += more.total;
        self.first.extend(more.first);
        self.first.sort();
        self.first.truncate(KEPT_NAMES);
    }
}

impl<T: fmt::Display> fmt::Display for Few<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.first.iter().format(", "))?;
        match self.total.saturating_sub(self.first.len()) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

impl State {
    pub fn log(&mut self, event: Event) {
        push(&mut self.history, event, KEPT_EVENTS);
    }
}

impl fmt::Display for Happening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Started { only: Some(only), .. } => write!(f, "rolling back {only}"),
            Self::Started { commit, cause: Cause::Rollback, .. } => write!(f, "rolling back to {commit}"),
            Self::Started { commit, .. } => write!(f, "rolling out {commit}"),
            Self::Deployed { commit, changed, .. } if changed.total == 0 => {
                write!(f, "{commit} is live, with no change")
            }
            Self::Deployed { commit, changed, .. } => write!(f, "{commit} is live, changing {changed}"),
            Self::Failed { commit, rejected: true, why } => write!(f, "{commit} was rejected: {why}"),
            Self::Failed { commit, why, .. } => write!(f, "{commit} failed: {why}"),
            Self::Superseded { commit } => write!(f, "the rollout of {commit} gave way"),
            Self::Returned { commit } => write!(f, "back at {commit}"),
            Self::Healed(drift) => write!(f, "healed {drift}"),
            Self::Refreshed(resources) => write!(f, "refreshed {resources}"),
            Self::Deleted(resources) => write!(f, "deleted {resources}"),
            Self::LetGo(resources) => write!(f, "let go of {resources}"),
            Self::Restored(resources) => write!(f, "undid the adoption of {resources}"),
        }
    }
}

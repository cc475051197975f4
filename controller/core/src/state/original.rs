//! What an adopted resource had before driftless wrote to it. Each part is recorded before its first write.
//!
//! Values that may be secret are not here. They stay in AWS, in a version of the function or parameter.

use std::collections::{BTreeMap, BTreeSet};

use itertools::{Either, Itertools};
use serde::{Deserialize, Serialize};

use super::{Cause, Deployment, Record, Sequence, State, Wire};
use crate::cloud::Canary;
use crate::field::Field;
use crate::model::{AsyncSettings, Concurrency, Mapping, Permission, Tags, Url};
use crate::{AliasName, Outline, Version};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Original {
    /// The rollout that adopted it.
    pub sequence: Sequence,
    /// The adoption is being undone.
    #[serde(skip_serializing_if = "super::is_default")]
    pub restoring: bool,
    /// `None` is a tag that it lacked.
    #[serde(skip_serializing_if = "super::is_default")]
    pub tags: BTreeMap<String, Option<String>>,
    /// The version that holds what `$LATEST` or the parameter had. For a layer, its newest then, or 0.
    #[serde(skip_serializing_if = "super::is_default")]
    pub version: Option<Version>,
    /// The fields of that version which driftless has overwritten. The others are someone else's to change.
    #[serde(skip_serializing_if = "super::is_default")]
    pub fields: BTreeSet<Field>,
    #[serde(skip_serializing_if = "super::is_default")]
    pub concurrency: Option<Concurrency>,
    /// `None` is one that it lacked.
    #[serde(skip_serializing_if = "super::is_default")]
    pub wiring: Vec<(Wire, Option<Attachment>)>,
    #[serde(skip_serializing_if = "super::is_default")]
    pub stack: OriginalStack,
}

/// An alias, or a part of its wiring, as it was found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Attachment {
    Alias {
        /// `None` is `$LATEST`.
        version: Option<Version>,
        canary: Option<Canary>,
    },
    Mapping {
        /// `None` is the unqualified function.
        target: Option<AliasName>,
        /// Once driftless has changed them. The source may be a live value, and is blank unless the mapping was deleted.
        options: Option<Box<Mapping>>,
    },
    Permission(Permission),
    Url(Url),
    Async(AsyncSettings),
    Provisioned(u32),
    Retention(u32),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OriginalStack {
    /// With a placeholder for each value that `import` would keep out of git.
    pub template: Option<String>,
    pub parameters: BTreeMap<String, String>,
    pub role: Option<String>,
    pub protected: Option<bool>,
    /// What driftless has overwritten and could not record, so that the adoption cannot be undone.
    pub lost: Option<String>,
}

impl Original {
    pub fn new(sequence: Sequence) -> Self {
        Self { sequence, ..Self::default() }
    }

    /// The tags that it had, and the keys of those that it lacked.
    pub fn sorted_tags(&self) -> (Tags, BTreeSet<String>) {
        self.tags.clone().into_iter().partition_map(|(key, value)| match value {
            Some(value) => Either::Left((key, value)),
            None => Either::Right(key),
        })
    }

    /// Notes what these tags are, unless it is known what they were.
    pub fn keep_tags<'a>(&mut self, keys: impl IntoIterator<Item = &'a String>, found: &Tags) {
        for key in keys {
            self.tags.entry(key.clone()).or_insert_with(|| found.get(key).cloned());
        }
    }
}

impl Record {
    pub fn is_restoring(&self) -> bool {
        self.original.as_ref().is_some_and(|original| original.restoring)
    }

    /// Whether it gets back what it had, if the release lacks it. One that simply left git is let go as it is.
    pub fn is_to_be_restored(&self) -> bool {
        self.original.is_some() && (self.departed.is_none() || self.is_restoring())
    }

    pub fn set_restoring(&mut self, restoring: bool) {
        self.original.iter_mut().for_each(|original| original.restoring = restoring);
    }
}

impl State {
    /// Whether going back to before the first release has anything to undo.
    pub fn has_adoption_to_undo(&self) -> bool {
        self.inventory.values().any(|record| record.is_to_be_restored() && !record.is_restoring())
    }

    /// A pin of a kept release undoes the adoptions since, as a rollback to it does.
    pub(super) fn undo_adoptions_since(&mut self, deployment: &Deployment, release: &Outline) {
        let has_run = self.deployments.iter().any(|earlier| earlier.content == deployment.content);
        if deployment.intent.cause != Cause::Pin || !has_run {
            return;
        }
        let leaving =
            self.inventory.iter_mut().filter(|(at, it)| it.departed.is_none() && release.key_of(at).is_none());
        leaving.for_each(|(_, record)| record.set_restoring(true));
    }
}

//! Keeps one environment's grants off the resources of another whose name continues its own, as `prod-eu` does.
//!
//! One role may have the policies of both, so nothing is denied that the other's policy allows.

use std::collections::BTreeSet;

use driftless_core::model::{Blueprint, Environment, Home};
use driftless_core::planner::OWNER_TAG;
use driftless_core::{EnvName, Place};

use super::Grants;

/// The names that an environment's prefix covers, and that are not its own.
#[derive(Clone, Debug, Default)]
pub struct Neighbours {
    /// Of the environments whose names continue its own.
    prefixes: BTreeSet<String>,
    /// Such as that of `eu-api` in `prod`, seen from `prod-eu`.
    names: BTreeSet<String>,
    /// A sandbox may have any name.
    has_sandboxes: bool,
}

impl Neighbours {
    pub fn new(environment: &Environment, all: &[(EnvName, Blueprint)]) -> Self {
        let (home, own) = (&environment.home, prefix(&environment.home));
        let others = || all.iter().filter(|(name, _)| *name != home.name);
        let prefixes = others().map(|(name, _)| prefix(&Home { name: name.clone(), ..home.clone() }));
        let names = others().flat_map(|(_, other)| other.resources.values()).map(|it| it.place.name.clone());
        Self {
            prefixes: prefixes.filter(|prefix| prefix.starts_with(&own)).collect(),
            names: names.filter(|name| name.starts_with(&own)).collect(),
            has_sandboxes: environment.sandbox || environment.copy_of.is_some(),
        }
    }

    fn may_have(&self, start: &str) -> bool {
        self.has_sandboxes
            || self.prefixes.iter().any(|prefix| start.starts_with(prefix))
            || self.prefixes.iter().chain(&self.names).any(|name| name.starts_with(start))
    }
}

fn prefix(home: &Home) -> String {
    format!("{}-{}-", home.project, home.name)
}

impl Grants<'_> {
    /// Default names are granted by their prefix. That keeps the policy within IAM's size limit, and lets a resource
    /// be added or removed without a new one. It is for [`Self::allow_own`].
    pub(super) fn pattern(&self, place: &Place) -> String {
        let prefix = prefix(self.home);
        if place.name.starts_with(&prefix) { format!("{prefix}*") } else { place.name.clone() }
    }

    /// For what has no owner's tag: as short a prefix as no neighbour's name has.
    pub(super) fn narrow_pattern(&self, place: &Place) -> String {
        let (name, prefix) = (&place.name, prefix(self.home));
        let mut starts = (prefix.len()..name.len()).filter_map(|end| name.get(..end));
        let start = starts.find(|start| start.starts_with(&prefix) && !self.neighbours.may_have(start));
        start.map_or_else(|| name.clone(), |start| format!("{start}*"))
    }

    /// Allows nothing on what has another owner's tag. What does not exist yet, or is to be adopted, has none.
    pub(super) fn allow_own(&mut self, sid: &'static str, actions: &str, resources: impl IntoIterator<Item = String>) {
        let (tag, owner) = (format!("aws:ResourceTag/{OWNER_TAG}"), self.owner());
        self.policy.allow(sid, actions, resources).when("StringEqualsIfExists", &tag, [owner]);
    }

    /// Denies making anything for this environment under a neighbour's prefix, unless it has such a name of its own.
    pub(super) fn deny_squatting(&mut self, actions: &str, arn: impl Fn(&Self, &str) -> String) {
        let is_unused = |prefix: &&String| !self.own_names.iter().any(|name| name.starts_with(*prefix));
        let prefixes = self.neighbours.prefixes.iter().filter(|prefix| self.writes && is_unused(prefix));
        let arns: Vec<_> = prefixes.map(|prefix| arn(self, &format!("{prefix}*"))).collect();
        let (tag, owner) = (format!("aws:RequestTag/{OWNER_TAG}"), self.owner());
        self.policy.deny("LeaveOthersNames", actions, arns).when("StringEquals", &tag, [owner]);
    }

    pub(super) fn owner(&self) -> String {
        format!("{}/{}", self.home.project, self.home.name)
    }
}

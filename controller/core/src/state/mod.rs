//! The two documents of an environment: `state.json`, what the engine did, and `controls.json`, what people told it.

mod arrival;
mod controls;
mod deletion;
mod document;
mod failure;
mod history;
mod ignore;
mod inventory;
mod irreversible;
mod let_go;
mod original;
mod rejection;
mod retention;
mod rollout;
mod stack;
mod submission;
mod verified;
mod versions;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

pub use arrival::*;
pub use controls::*;
pub use deletion::*;
pub use document::*;
pub use failure::*;
pub use history::*;
pub use ignore::*;
pub use inventory::*;
pub use irreversible::*;
use jiff::{SignedDuration, Timestamp};
pub use let_go::*;
pub use original::*;
pub use rejection::*;
pub use rollout::*;
use serde::{Deserialize, Serialize};
pub use stack::*;
pub use submission::*;
pub use verified::*;
pub use versions::*;

use crate::graph::Node;
use crate::model::{Artifact, SourceId};
use crate::report::Findings;
use crate::{Commit, CommitId, Kind, Outline, Region, ReleaseId, ResourceKey};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    /// Rises with every write. With `writer`, it tells a write whose reply was lost from someone else's.
    pub serial: u64,
    pub writer: String,
    pub lease: Option<Lease>,
    pub heartbeat: Option<Heartbeat>,
    pub followed: Option<Followed>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub arrival: Option<Arrival>,
    /// The branch's `ignore`, for those who have no repository. `None` until it has been read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignore: Option<BranchIgnore>,
    /// The number of the latest rollout, whatever became of it.
    pub sequence: Sequence,
    /// The good rollouts that are kept, oldest first. The last one is live.
    pub deployments: Vec<Deployment>,
    pub rollout: Option<Rollout>,
    /// A rollout was given up, and what it touched has yet to return to the live release.
    pub returning: bool,
    /// That rollout's release, if it came as far as changing who may call its functions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub abandoned: Option<ReleaseId>,
    pub failure: Option<Failure>,
    /// The failures before it, oldest first. Each holds back only its own commit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier_failures: VecDeque<Failure>,
    /// What was rejected or rolled back, and stays out. Oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rejections: VecDeque<Rejection>,
    pub verified: VerifiedLog,
    /// A copy of the pauses and pins, for when the controls are lost.
    #[serde(default, skip_serializing_if = "is_default")]
    pub holds: Option<Box<Controls>>,
    /// The commands that act once, and have.
    pub spent: BTreeSet<Serial>,
    /// Boxed, since a map has room for eleven entries even when it holds one.
    pub inventory: BTreeMap<Address, Box<Record>>,
    /// What was let go, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub let_go: VecDeque<Tombstone>,
    pub artifacts: BTreeMap<SourceId, Shelved>,
    /// The regions whose buckets have held artifacts.
    pub regions: BTreeSet<Region>,
    /// What the last pass found, for those who only read the state.
    pub findings: Findings,
    pub history: VecDeque<Event>,
}

impl Document for State {
    const FORMAT: u32 = 1;
}

impl State {
    pub fn live(&self) -> Option<&Deployment> {
        self.deployments.last()
    }

    /// The releases that something in AWS is meant to equal: the live one, the one that is rolling out, and those of
    /// the resources that wait to be deleted.
    pub fn running(&self) -> BTreeSet<ReleaseId> {
        let current = self.live().into_iter().chain(self.rollout.as_ref().map(|rollout| &rollout.target));
        current.map(|deployment| deployment.release).chain(self.departing().map(|(_, release)| release)).collect()
    }

    /// What has left git and is kept running until it is deleted, with the last release that had it.
    pub fn departing(&self) -> impl Iterator<Item = (&Address, ReleaseId)> {
        let records =
            self.inventory.iter().filter(|(_, it)| it.deployed.is_some() && !it.outlives_git() && !it.is_withdrawn());
        records.filter_map(|(address, record)| Some((address, record.departed.as_ref()?.release)))
    }

    /// How many resources and pieces of wiring have left git and are not deleted yet.
    pub fn leftovers(&self) -> usize {
        self.inventory
            .values()
            .map(|it| usize::from(it.departed.is_some()) + it.function.loose.values().flatten().count())
            .sum()
    }

    pub fn record(&self, outline: &Outline, key: &ResourceKey) -> Option<&Record> {
        self.inventory.get(&outline.address(key)?).map(Box::as_ref)
    }

    /// The resource that has this key, or else had it.
    pub fn address_of(&self, key: &ResourceKey) -> Option<&Address> {
        let records = || self.inventory.iter().filter(|(address, _)| address.kind == key.kind);
        let current = records().filter(|(_, it)| it.key == key.key).min_by_key(|(_, it)| it.departed.is_some());
        current.or_else(|| records().find(|(_, it)| it.former_keys.contains(&key.key))).map(|(address, _)| address)
    }

    /// The nodes of `outline` that have not been brought to their definition.
    pub fn unsettled(&self, outline: &Outline) -> BTreeSet<Node> {
        outline.graph.nodes().filter(|node| !self.is_settled(outline, node)).cloned().collect()
    }

    pub fn is_settled(&self, outline: &Outline, node: &Node) -> bool {
        self.stamp(outline, node).map(|stamp| stamp.definition) == outline.digest(node)
    }

    pub fn stamp(&self, outline: &Outline, node: &Node) -> Option<Stamp> {
        self.record(outline, &node.resource())?.stamp(node)
    }

    /// The nodes of the live release that may be checked and healed, because no rollout has them in hand. One that waits
    /// for an approval may wait for days, so it keeps only what it has begun on.
    pub fn at_rest(&self, live: &Outline) -> BTreeSet<Node> {
        let returning = if self.returning { live.graph.downstream_of(&self.unsettled(live)) } else { BTreeSet::new() };
        let nodes = live.graph.nodes().filter(|node| !returning.contains(node));
        let Some(rollout) = &self.rollout else { return nodes.cloned().collect() };
        let in_scope = |node: &&Node| live.address(&node.resource()).is_some_and(|it| rollout.scope.contains(&it));
        if !rollout.parked {
            return nodes.filter(|node| !in_scope(node)).cloned().collect();
        }
        let has_new_version = |node: &Node| {
            let record = self.record(live, &node.resource());
            record.is_some_and(|it| it.versions.kept.iter().any(|kept| kept.made == rollout.target.sequence))
        };
        let mut begun = self.unsettled(live);
        begun.extend(live.graph.nodes().filter(|node| has_new_version(node)).cloned());
        let begun = live.graph.downstream_of(&begun);
        let may_be_waiting = |node: &&Node| node.resource().kind == Kind::Stack && in_scope(node);
        nodes.filter(|node| !begun.contains(node) && !may_be_waiting(node)).cloned().collect()
    }

    pub fn has_carried_out(&self, command: Serial) -> bool {
        self.spent.contains(&command) && !self.returning
    }

    /// The controller that follows this environment, unless it has gone silent.
    pub fn controller(&self, now: Timestamp) -> Option<&Heartbeat> {
        self.heartbeat.as_ref().filter(|beat| now.duration_since(beat.at) < Heartbeat::INTERVAL * 2)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    pub holder: String,
    pub renewed: Timestamp,
    pub duration: SignedDuration,
}

impl Lease {
    /// Clocks differ, so a rival trusts its own stopwatch, and the holder's clock only with as much again to spare.
    pub fn has_lapsed(&self, now: Timestamp, seen_unchanged_for: SignedDuration) -> bool {
        seen_unchanged_for >= self.duration || now.duration_since(self.renewed) >= self.duration.saturating_mul(2)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Heartbeat {
    pub controller: String,
    pub at: Timestamp,
    /// When each kind of check last ended.
    pub checked: BTreeMap<Sweep, Timestamp>,
}

/// The kinds of check for drift, cheapest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Sweep {
    /// Code and settings: one call for every 50 functions.
    Listing,
    /// Referenced values: one call each.
    References,
    /// Where each alias leads: one call each, from the large quota.
    Aliases,
    /// Everything, weights and wiring included: one call or more each, from the small quota.
    Whole,
    /// CloudFormation's own drift detection.
    StackResources,
}

impl Heartbeat {
    pub const INTERVAL: SignedDuration = SignedDuration::from_mins(3);
}

/// The branch's head, as it was last followed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Followed {
    pub branch: Option<String>,
    pub commit: Commit,
    /// A few of its ancestors. They tell a force-push from another repository when the commit itself is gone.
    pub ancestors: Vec<CommitId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shelved {
    pub artifact: Artifact,
    /// The latest rollout that needed it.
    pub used: Sequence,
}

/// Drops the oldest items that are over the limit.
fn push<T>(queue: &mut VecDeque<T>, item: T, limit: usize) {
    queue.push_back(item);
    queue.drain(..queue.len().saturating_sub(limit));
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

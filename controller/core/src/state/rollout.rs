//! A rollout's life in the state: it begins, and then it finishes, fails or gives way.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Address, Departure, Serial, Shelved, State, Verified, is_default};
use crate::graph::Node;
use crate::model::{Admission, Deferred};
use crate::{Commit, CommitId, Digest, Outline, Release, ReleaseId, ResourceKey};

/// Counts an environment's rollouts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sequence(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Cause {
    /// The branch, or the upstream environments.
    Pipeline,
    /// `apply --only`.
    Partial,
    Promotion,
    Pin,
    Rollback,
}

/// What is to be deployed, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Intent {
    pub commit: Commit,
    pub cause: Cause,
    /// The resources that are as another commit has them.
    pub held: BTreeMap<ResourceKey, CommitId>,
    /// Without canary and bake.
    pub hurried: bool,
    /// The commands that it carries out.
    pub obeys: BTreeSet<Serial>,
}

impl Intent {
    pub fn new(commit: Commit, cause: Cause) -> Self {
        Self { commit, cause, held: BTreeMap::new(), hurried: false, obeys: BTreeSet::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Deployment {
    pub sequence: Sequence,
    #[serde(flatten)]
    pub intent: Intent,
    pub release: ReleaseId,
    /// [`Outline::content`].
    pub content: Digest,
    pub admission: Admission,
    /// When its rollout began, and once it is good, when that ended.
    pub at: Timestamp,
    /// Someone rolled it back, so it is no longer a good release to return to.
    pub withdrawn: bool,
    /// Its release has deferred a part of its commit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub defers: bool,
    /// The resources whose deletion it has deferred. They stay downstream too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undeleted: BTreeSet<ResourceKey>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    pub target: Deployment,
    /// The nodes whose definitions it changes, and what to.
    pub changed: Vec<(Node, Digest)>,
    /// Everything that it may touch: the changed nodes, their consumers, and what it drops, whose triggers may pass on.
    pub scope: BTreeSet<Address>,
    pub progress: Progress,
    /// It waits for an approval, and gives way to a newer commit.
    pub parked: bool,
    /// The alarms that have been read, by their place in the policy, and whether each has fired since before the start.
    pub excused_alarms: Vec<(usize, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Progress {
    Staging { wave: usize },
    Canary { wave: usize, step: usize, since: Timestamp },
    Baking { since: Timestamp },
}

impl State {
    pub fn next_sequence(&self) -> Sequence {
        Sequence(self.sequence.0.saturating_add(1))
    }

    pub fn begin(&mut self, intent: Intent, release: &Release, now: Timestamp) {
        let sequence = self.next_sequence();
        let unsettled = self.unsettled(release);
        let scope = release.graph.downstream_of(&unsettled);
        for (source, artifact) in &release.artifacts {
            self.artifacts.insert(*source, Shelved { artifact: artifact.clone(), used: sequence });
        }
        self.regions.extend(release.sources().map(|(_, region, _)| region.clone()));
        let dropped =
            self.inventory.iter().filter(|(address, it)| it.departed.is_none() && release.key_of(address).is_none());
        let dropped: Vec<Address> = dropped.map(|(address, _)| address.clone()).collect();
        let deferred = &release.blueprint.deferred;
        let undeleted =
            deferred.iter().filter(|(key, it)| matches!(it, Deferred::Deletion { .. }) && !key.key.is_generated());
        self.sequence = sequence;
        self.returning = false;
        self.rollout = Some(Rollout {
            target: Deployment {
                sequence,
                intent,
                release: release.id,
                content: release.content,
                admission: release.blueprint.admission.clone(),
                at: now,
                withdrawn: false,
                defers: !deferred.is_empty(),
                undeleted: undeleted.map(|(key, _)| key.clone()).collect(),
            },
            changed: unsettled.into_iter().filter_map(|node| release.digest(&node).map(|it| (node, it))).collect(),
            scope: scope.iter().filter_map(|node| release.address(&node.resource())).chain(dropped).collect(),
            progress: Progress::Staging { wave: 0 },
            parked: false,
            excused_alarms: Vec::new(),
        });
    }

    /// Makes the rollout's release the live one, and returns the resources that it changed.
    pub fn finish(&mut self, release: &Release, before: Option<&Release>, now: Timestamp) -> BTreeSet<ResourceKey> {
        let Some(Rollout { target, .. }) = self.rollout.take() else { return BTreeSet::new() };
        let deployment = Deployment { at: self.verified.next_time(now), ..target };
        let commit = &deployment.intent.commit.id;
        let changed = release.changes_since(before.map(|it| it.outline.as_ref()));

        self.undo_adoptions_since(&deployment, release);
        let rolled_back = deployment.intent.cause == Cause::Rollback;
        match before {
            Some(before) => {
                self.depart(before, release, commit, rolled_back);
                self.verified.rename(&release.renames_since(before));
            }
            None => self.depart_from_lost(release, commit, rolled_back),
        }
        for (key, address) in release.addresses() {
            let Some(record) = self.inventory.get_mut(&address) else { continue };
            self.let_go.retain(|it| it.address != address);
            (record.departed, record.untagged) = (None, false);

            if record.key != key.key {
                record.former_keys.insert(std::mem::replace(&mut record.key, key.key.clone()));
            }
            if let Some(definition) = release.definition(key) {
                record.reclaim(&address, definition, self.ignore.as_ref());
            }
            record.versions.mark(deployment.sequence);
            if changed.contains(key) {
                record.commit = deployment.intent.held.get(key).unwrap_or(commit).clone();
            }
        }

        if deployment.intent.cause == Cause::Rollback && deployment.intent.held.is_empty() {
            let passed = self.deployments.iter().rev().position(|earlier| earlier.content == deployment.content);
            let left = self.deployments.iter_mut().rev().take(passed.unwrap_or(1));
            left.for_each(|earlier| earlier.withdrawn = true);
        }
        // A rollback is to undo a commit, however many rollouts that took.
        if let Some(live) = self.deployments.last_mut().filter(|live| live.defers && live.intent.commit.id == *commit) {
            live.withdrawn |= live.intent.held == deployment.intent.held;
        }
        self.acquit(&release.outline);
        self.abandoned = None;
        self.verified.push(Verified::new(&deployment, &changed, release, before));
        self.spent.extend(&deployment.intent.obeys);
        self.earlier_failures.retain(|failure| failure.content != deployment.content);
        self.failure.take_if(|failure| failure.content == deployment.content);
        self.shelve_failure(|failure| !failure.is_rejection() || failure.is_left_behind_by(&deployment.intent));
        self.deployments.push(deployment);
        changed
    }

    /// Notes which resources `commit` has dropped.
    pub fn depart(&mut self, before: &Release, after: &Outline, commit: &CommitId, rolled_back: bool) {
        let among = before.blueprint.resources.keys().filter(|key| !key.key.is_generated()).count();
        let departure = Departure { commit: commit.clone(), release: before.id, among, rolled_back };

        for (key, address) in before.addresses().filter(|(_, address)| after.key_of(address).is_none()) {
            if let Some(record) = self.inventory.get_mut(&address) {
                record.departed = Some(match before.blueprint.deferred.get(key) {
                    Some(Deferred::Deletion { commit, among }) => {
                        Departure { commit: commit.clone(), among: *among, release: before.id, rolled_back: false }
                    }
                    _ => departure.clone(),
                });
            }
        }
    }

    /// The same where the live release is lost, so that only the inventory tells what it had.
    fn depart_from_lost(&mut self, after: &Outline, commit: &CommitId, rolled_back: bool) {
        let Some((release, sequence)) = self.live().map(|live| (live.release, live.sequence)) else { return };
        let among = self.inventory.values().filter(|record| !record.key.is_generated()).count();
        for (_, record) in self.inventory.iter_mut().filter(|(address, _)| after.key_of(address).is_none()) {
            if record.original.as_ref().is_none_or(|original| original.sequence <= sequence) {
                record.departed.get_or_insert_with(|| Departure {
                    commit: commit.clone(),
                    release,
                    among,
                    rolled_back,
                });
            }
        }
    }

    /// A commit that changes nothing here is live at once, and takes no place among the kept releases.
    pub fn relabel(&mut self, intent: Intent, now: Timestamp) {
        let Some(live) = self.deployments.last_mut() else { return };
        self.spent.extend(&intent.obeys);
        let has_moved_on = intent.cause == Cause::Pipeline && intent.commit != live.intent.commit;
        live.intent = intent.clone();
        self.verified.push(Verified::unchanged(&intent, &live.undeleted, self.verified.next_time(now)));
        self.shelve_failure(|failure| has_moved_on && failure.is_left_behind_by(&intent));
    }

    /// Ends the rollout without making it live. All that it may have touched must then be looked at again.
    pub fn give_up(&mut self) -> Option<Rollout> {
        let rollout = self.rollout.take()?;
        for address in &rollout.scope {
            if let Some(record) = self.inventory.get_mut(address) {
                record.unsettle();
            }
        }
        self.returning = self.live().is_some() || self.has_adoption_to_undo();
        if !matches!(rollout.progress, Progress::Staging { wave: 0 } | Progress::Canary { wave: 0, .. }) {
            self.abandoned = Some(rollout.target.release);
        }
        Some(rollout)
    }

    /// For whoever takes a lease that has run out.
    pub fn take_over(&mut self) {
        let in_scope = |address: &Address| self.rollout.as_ref().is_some_and(|rollout| rollout.scope.contains(address));
        for (address, record) in self.inventory.iter_mut().filter(|(_, record)| record.function.alias.is_some()) {
            record.function.unfenced |= record.deployed.is_none() || in_scope(address);
        }
    }

    /// Leaves nothing to heal toward, so what follows a crash of `destroy` is a first deploy, or the rest of it.
    pub fn drop_releases(&mut self) {
        (self.rollout, self.returning) = (None, false);
        self.deployments.clear();
        self.artifacts.clear();
        for record in self.inventory.values_mut() {
            record.unsettle();
            (record.departed, record.original) = (None, None);
        }
    }

    /// The kept release that `commit` ran as. A commit that changed nothing ran as the release before it.
    pub fn kept_release_of(&self, commit: &CommitId) -> Option<ReleaseId> {
        let (_, entry) = self.verified.offer(commit).filter(|(_, entry)| entry.held.is_empty())?;
        self.deployments.iter().rfind(|deployment| deployment.at <= entry.at).map(|deployment| deployment.release)
    }

    /// Where `rollback` goes: out of a rollout to the live release, and otherwise to the good one before it.
    pub fn previous_good(&self) -> Option<&Deployment> {
        let live = self.live()?;
        if self.rollout.as_ref().is_some_and(|rollout| rollout.target.intent.cause != Cause::Rollback) {
            return Some(live);
        }
        let leaving = self.rollout.as_ref().map_or(live.content, |rollout| rollout.target.content);
        let is_good = |earlier: &&Deployment| !earlier.withdrawn && ![live.content, leaving].contains(&earlier.content);
        self.deployments.iter().rev().find(is_good)
    }
}

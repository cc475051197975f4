//! What has run in an environment and for how long: the evidence that its downstream environments go by.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Cause, Deployment, Intent};
use crate::time::end_of;
use crate::{Commit, CommitId, Digest, Release, ResourceKey};

const KEPT_ENTRIES: usize = 300;
const KEPT_CHANGES: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verified {
    pub commit: Commit,
    pub cause: Cause,
    pub at: Timestamp,
    /// The resources that did not run as this commit has them.
    pub held: BTreeSet<ResourceKey>,
    pub changed: BTreeMap<ResourceKey, Change>,
}

/// A resource's digest before and after. `None` where it did not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change(pub Option<Digest>, pub Option<Digest>);

impl Verified {
    pub(super) fn new(
        deployment: &Deployment,
        changed: &BTreeSet<ResourceKey>,
        release: &Release,
        before: Option<&Release>,
    ) -> Self {
        let change = |key| {
            let earlier =
                before.and_then(|before| before.resource_digest(before.counterpart(release, key).unwrap_or(key)));
            Change(earlier, release.resource_digest(key))
        };
        let changed = changed.iter().map(|key| (key.clone(), change(key))).collect();
        Self { changed, ..Self::unchanged(&deployment.intent, &deployment.undeleted, deployment.at) }
    }

    pub(super) fn unchanged(intent: &Intent, undeleted: &BTreeSet<ResourceKey>, at: Timestamp) -> Self {
        let held = intent.held.keys().chain(undeleted).cloned().collect();
        Self { commit: intent.commit.clone(), cause: intent.cause, at, held, changed: BTreeMap::new() }
    }

    /// A pin or a partial deploy is one environment's own affair.
    pub fn flows_downstream(&self) -> bool {
        matches!(self.cause, Cause::Pipeline | Cause::Promotion)
    }
}

/// Oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct VerifiedLog(VecDeque<Verified>);

/// Whether the definitions of one entry have run long enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Soak {
    /// They have, or will have if nothing replaces them, at this time.
    At(Timestamp),
    /// One of them was replaced too early.
    Broken,
}

impl VerifiedLog {
    pub(super) fn push(&mut self, entry: Verified) {
        self.0.push_back(entry);
        let mut changes: usize = self.0.iter().map(|entry| entry.changed.len()).sum();
        while self.0.len() > KEPT_ENTRIES || changes > KEPT_CHANGES && self.0.len() > 1 {
            changes -= self.0.pop_front().map_or(0, |oldest| oldest.changed.len());
        }
    }

    /// Files what is known of each resource under its new key.
    pub(super) fn rename(&mut self, renames: &BTreeMap<ResourceKey, ResourceKey>) {
        for entry in self.0.iter_mut().filter(|_| !renames.is_empty()) {
            let renamed: Vec<_> =
                renames.iter().filter_map(|(old, new)| Some((new.clone(), entry.changed.remove(old)?))).collect();
            entry.changed.extend(renamed);
        }
    }

    /// `now`, unless this clock is behind the last writer's. The order of times ties entries to releases.
    pub(super) fn next_time(&self, now: Timestamp) -> Timestamp {
        let after_last = self.0.back().and_then(|last| last.at.checked_add(SignedDuration::from_nanos(1)).ok());
        after_last.map_or(now, |earliest| earliest.max(now))
    }

    /// The entries that downstream environments may take, newest first, each with its position.
    pub fn offers(&self) -> impl Iterator<Item = (usize, &Verified)> {
        self.0.iter().enumerate().rev().filter(|(_, entry)| entry.flows_downstream())
    }

    pub fn offer(&self, commit: &CommitId) -> Option<(usize, &Verified)> {
        self.offers().find(|(_, entry)| entry.commit.id == *commit)
    }

    /// For each resource, the entry that gave it the definition that it had at `position`.
    fn in_effect(&self, position: usize) -> BTreeMap<&ResourceKey, usize> {
        let entries = self.0.iter().enumerate().take(position + 1);
        entries.flat_map(|(index, entry)| entry.changed.keys().map(move |key| (key, index))).collect()
    }

    fn changes_of(&self, key: &ResourceKey, from: usize) -> impl Iterator<Item = (&Verified, Change)> {
        self.0.iter().skip(from).filter_map(move |entry| Some((entry, *entry.changed.get(key)?)))
    }

    /// Whether a definition that was in effect at `position` has since given way to an earlier one, by a rollback or
    /// a revert.
    pub fn is_withdrawn(&self, position: usize) -> bool {
        self.in_effect(position).into_iter().any(|(key, since)| {
            let earlier: Vec<_> = self.0.iter().take(since + 1).filter_map(|it| Some(it.changed.get(key)?.0)).collect();
            self.changes_of(key, position + 1).any(|(_, Change(_, after))| earlier.contains(&after))
        })
    }

    pub fn soak(&self, position: usize, duration: SignedDuration) -> Soak {
        let done = |since: Timestamp| end_of(since, duration);
        // What no entry changed has run at least since the log begins.
        let mut at = self.0.front().map_or(Timestamp::MIN, |first| done(first.at));
        for (key, since) in self.in_effect(position) {
            let Some(entry) = self.0.get(since) else { continue };
            if self.changes_of(key, position + 1).next().is_some_and(|(next, _)| next.at < done(entry.at)) {
                return Soak::Broken;
            }
            at = at.max(done(entry.at));
        }
        Soak::At(at)
    }

    /// The resources that changed here after the commit `since`, up to `position`.
    pub fn changed_between(&self, since: Option<&CommitId>, position: usize) -> BTreeSet<&ResourceKey> {
        let entries = self.0.iter().take(position + 1).rev().take_while(|entry| Some(&entry.commit.id) != since);
        entries.flat_map(|entry| entry.changed.keys()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_writer_whose_clock_is_behind_does_not_go_back_in_the_log() {
        let (behind, ahead) = (Timestamp::UNIX_EPOCH, end_of(Timestamp::UNIX_EPOCH, SignedDuration::from_secs(10)));
        let commit = Commit { id: "c".into(), subject: String::new(), time: behind };
        let mut log = VerifiedLog::default();
        log.push(Verified::unchanged(&Intent::new(commit, Cause::Pipeline), &BTreeSet::new(), ahead));
        assert!(log.next_time(behind) > ahead);
    }
}

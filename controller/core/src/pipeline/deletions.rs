//! Defers the deletion of a resource that waits for an approval, with all that it reads. A later rollout carries it out.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::facts::unless_lost;
use super::holds::unmixable;
use super::{Known, Situation, Target};
use crate::mix::Mix;
use crate::model::Deferred;
use crate::report::Waiting;
use crate::state::is_mass_deletion;
use crate::{CommitId, Outline, ResourceKey};

impl Situation<'_> {
    /// Adds to `waiting` the approval that the deletions need.
    pub(super) fn deferring_removals(&self, target: Target, waiting: &mut Vec<Waiting>) -> Known<Target> {
        // An environment whose release is lost must still be able to take a new one.
        let Some(live) = self.live_release().or_else(unless_lost)? else { return Ok(target) };
        if live.content == target.outline.content && live.blueprint.deferred.is_empty() {
            return Ok(target);
        }
        let Target { mut intent, outline } = target;
        let committed = outline.as_committed();
        let (deletions, losses) = self.unapproved_deletions(&live, &committed, &intent.commit.id);
        if !losses.is_empty() {
            waiting
                .push(Waiting::Destructive { commit: intent.commit.id.clone(), changes: losses.into_iter().collect() });
        }
        // The traffic of this commit has been watched already.
        let is_live = self.state.live().is_some_and(|live| live.intent.commit == intent.commit);
        intent.hurried |= is_live && live.outline.as_committed().content == committed.content;

        let mut outline = committed.clone();
        if !deletions.is_empty() {
            let mut mix = Mix::new(&committed);
            for (key, deletion) in deletions {
                let key = mix.keep(&live, &key);
                mix.blueprint.deferred.insert(key, deletion);
            }
            outline = Arc::new(mix.finish().map_err(unmixable)?);
        }
        self.with_outputs_in_use(&live, Target { intent, outline })
    }

    /// The resources of `live` that must stay, and what deleting them would lose.
    fn unapproved_deletions(
        &self,
        live: &Outline,
        target: &Outline,
        commit: &CommitId,
    ) -> (BTreeMap<ResourceKey, Deferred>, Vec<String>) {
        let size = live.blueprint.resources.keys().filter(|key| !key.key.is_generated()).count();
        let departure = |key: &ResourceKey| match live.blueprint.deferred.get(key) {
            Some(Deferred::Deletion { commit, among }) => (commit.clone(), *among),
            _ => (commit.clone(), size),
        };
        let is_dropped = |key: &ResourceKey| live.address(key).is_some_and(|address| target.key_of(&address).is_none());
        let dropped = live.addresses().filter(|(key, _)| is_dropped(key));
        let dropped: Vec<_> =
            dropped.filter_map(|(key, address)| Some((key, self.state.inventory.get_key_value(&address)?))).collect();
        let counted = dropped.iter().filter(|(_, (_, record))| record.counts_as_deletion());
        let is_mass_deletion = is_mass_deletion(counted.map(|(key, _)| departure(key).1));

        let (mut staying, mut losses) = (Vec::new(), Vec::new());
        for (key, (address, record)) in dropped {
            let is_approved = || self.controls.approves_destruction(self.state, [commit, &departure(key).0]);
            if let Some(loss) = record.loss(address, true, is_mass_deletion).filter(|_| !is_approved()) {
                staying.push(key.clone());
                losses.push(loss);
            }
        }
        let deletion = |key: ResourceKey| {
            let (commit, among) = departure(&key);
            (key, Deferred::Deletion { commit, among })
        };
        (live.with_all_read(staying, is_dropped).into_iter().map(deletion).collect(), losses)
    }
}

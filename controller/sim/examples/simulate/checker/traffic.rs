//! Traffic only goes to a version that a release describes.

use std::collections::BTreeMap;

use driftless_core::Version;
use driftless_core::cloud::Alias;
use driftless_sim::Snapshot;

use super::{Checker, Property, Verdict};
use crate::model::{Id, Release};
use crate::site::shares;

/// Traffic that a write has given to a version which the release on its way describes, and the live one does not.
pub(super) struct Shift<'a> {
    pub id: Id,
    pub alias: &'a Alias,
    pub percent: u32,
    /// The percentage that it had.
    pub had: u32,
    pub new: &'a Snapshot,
    /// The version that had it, where that was the live release's.
    pub old: Option<Snapshot>,
}

impl Checker<'_> {
    /// After an alias has been written. `before` has the share that each version had.
    pub(super) fn check_traffic(&mut self, id: Id, alias: &Alias, before: &BTreeMap<Version, f64>) -> Verdict {
        let (now, name) = (self.now, self.site.name(id));
        self.watch.used.extend(before.keys().map(|version| ((id, version.0), now)));
        // While it moves provisioned concurrency, Lambda shows weights of its own.
        let alias = &Alias { canary: alias.canary.filter(|canary| canary.weight < 1.0), ..alias.clone() };
        for (version, share) in shares(alias) {
            self.watch.used.insert((id, version.0), now);
            if before.get(&version).is_some_and(|before| share <= *before) {
                continue;
            }
            let new = self.site.version(id, version).unwrap();
            let is_in =
                |release: &Release, it: &Snapshot| release.get(id).is_some_and(|def| self.describes(id, def, it));
            let was_live = self.watch.last_live.get(&id).is_some_and(|it| self.describes(id, it, &new));
            // What an adopted function ran before gets the alias first, and gets it back.
            if was_live || id.outlives_git() && !self.goal().is_some_and(|goal| is_in(&goal, &new)) {
                continue;
            }
            if !self.goal().is_some_and(|goal| is_in(&goal, &new)) {
                let is_in_git = self.world.git.all().iter().any(|it| is_in(&it.model.release(self.env), &new));
                Property::Versions
                    .require(is_in_git, || format!("{name}:{version} gets traffic, and is in no commit"))?;
                return Property::Gates.require(false, || format!("{name}:{version} gets traffic, and was not let in"));
            }
            let others = before.keys().filter(|other| **other != version).filter_map(|it| self.site.version(id, *it));
            let old = others.into_iter().find(|old| self.live().is_some_and(|live| is_in(&live, old)));
            let had = before.get(&version).map_or(0, |had| had.round() as u32);
            let shift = Shift { id, alias, percent: share.round() as u32, had, new: &new, old };
            self.check_doors(&shift)?;
            self.check_canary(&shift)?;
            self.watch.rollout.iter().try_for_each(|rollout| self.check_alarm(id, rollout))?;
        }
        Ok(())
    }
}

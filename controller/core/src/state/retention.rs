//! How far back releases, artifacts and versions are kept.

use super::{Sequence, State};
use crate::Release;

impl State {
    /// The first of the last `keep` good rollouts, or the previous good one if that is older.
    pub fn oldest_kept(&self, keep: usize) -> Sequence {
        let last = self.deployments.iter().rev().take(keep.max(1));
        last.chain(self.previous_good()).map(|deployment| deployment.sequence).min().unwrap_or_default()
    }

    /// Drops the releases before `oldest`, and the artifacts that neither a later one nor `running` needs.
    pub fn trim(&mut self, oldest: Sequence, running: &Release) {
        self.deployments.retain(|deployment| deployment.sequence >= oldest);
        self.artifacts.retain(|source, shelved| shelved.used >= oldest || running.artifacts.contains_key(source));
        for record in self.inventory.values_mut() {
            record.versions.trim(oldest);
            record.original.take_if(|original| original.sequence <= oldest && !original.restoring);
        }
    }
}

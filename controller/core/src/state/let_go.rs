//! What has left the inventory and still stands, so that it is known when a commit has it again.

use serde::{Deserialize, Serialize};

use super::{Address, State, push};
use crate::Kind;

const KEPT_TOMBSTONES: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tombstone {
    pub address: Address,
    pub retained: bool,
}

impl State {
    /// Drops the record. That of a resource which outlives git leaves a tombstone.
    pub fn forget(&mut self, address: &Address) {
        let Some(record) = self.inventory.remove(address).filter(|record| record.outlives_git()) else { return };
        let retained = record.retain && (record.untagged || address.keeps_its_mark()) || self.was_retained(address);
        self.let_go.retain(|it| it.address != *address);
        push(&mut self.let_go, Tombstone { address: address.clone(), retained }, KEPT_TOMBSTONES);
    }

    pub fn was_let_go(&self, address: &Address) -> bool {
        self.let_go.iter().any(|it| it.address == *address)
    }

    /// Whether it was let go with `retain: true`, and has not been deployed since.
    pub fn was_retained(&self, address: &Address) -> bool {
        self.let_go.iter().any(|it| it.address == *address && it.retained)
            || self.inventory.get(address).is_some_and(|record| record.untagged)
    }
}

impl Address {
    /// Whether it still bears its owner's mark once it is let go. A layer's is immutable, and a stack's takes an update.
    pub fn keeps_its_mark(&self) -> bool {
        matches!(self.kind, Kind::Layer | Kind::Stack)
    }
}

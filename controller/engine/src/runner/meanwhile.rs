//! Heals while the environment's own work waits for CloudFormation, which can take hours.

use std::collections::BTreeSet;
use std::sync::Arc;

use driftless_core::Kind;
use driftless_core::graph::Node;
use driftless_core::state::State;

use super::{Runner, Suspect};
use crate::ledger::Abort;
use crate::work::Work;

impl Runner {
    /// A second runner under this one's lease and supervisor, to act only while this one has paused for it.
    pub fn second(&self) -> Self {
        Self {
            session: self.session.clone(),
            pruning: self.pruning.clone(),
            checking: self.checking.clone(),
            examined: self.examined.clone(),
            checked: self.checked.clone(),
            behind: self.behind,
            ..Self::new(self.session.onlooker(), self.catalog.clone(), self.brief.clone(), self.caller.clone())
        }
    }

    /// `in_hand` is what the first runner has yet to finish.
    pub async fn heal_meanwhile(&mut self, suspects: &[Suspect], in_hand: &BTreeSet<Node>) {
        self.sight = Arc::default();
        if !suspects.is_empty()
            && let Err(Abort::Broken(problem)) = self.confirm_and_heal(suspects, Some(in_hand)).await
        {
            self.note_failed_check(problem);
        }
        self.note_findings();
        self.announce();
    }

    /// The first runner may be deleting what has left git, and another stack could hold both up.
    pub(super) fn is_free(&self, work: &Work, node: &Node, in_hand: &BTreeSet<Node>) -> bool {
        let resource = node.resource();
        let stays = |state: &State| state.record(&work.release, &resource).is_some_and(|it| it.departed.is_none());
        resource.kind != Kind::Stack && !in_hand.contains(node) && self.session.ledger.view(stays)
    }
}

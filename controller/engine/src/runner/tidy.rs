//! Prunes, once no rollout is in the way.

use std::collections::BTreeSet;

use driftless_core::CommitId;
use driftless_core::planner::Purpose;

use super::Runner;
use crate::ledger::Abort;
use crate::ports::Priority;
use crate::work::{Halts, Work};

impl Runner {
    /// Gives way when `news` comes.
    pub async fn tidy(&mut self, news: impl Future<Output = ()>) {
        let ledger = &self.session.ledger;
        let is_busy = ledger.view(|state| state.rollout.is_some() || state.returning) || ledger.rival().is_some();
        if is_busy || self.is_paused() || !ledger.is_sound() {
            return;
        }
        match self.supervisor().watch(self.prune(), news).await {
            Ok(halts) => self.pruning = halts,
            Err(Abort::Broken(problem)) => self.pruning = problem.into(),
            Err(Abort::Interrupted) => {}
        }
        self.conclude().await;
    }

    async fn prune(&mut self) -> Result<Halts, Abort> {
        let Some(work) = self.live_work(Purpose::Rollout).await? else { return Ok(Halts::default()) };
        // Another process may have dropped a resource that this one has findings about.
        let state = self.session.ledger.state();
        let is_departing = |key| state.inventory.iter().any(|(at, it)| it.departed.is_some() && it.resource(at) == key);
        self.examined.retain(|node, _| work.release.digest(node).is_some() || is_departing(node.resource()));
        drop(state);
        let work = Work { priority: Priority::Check, ..work };
        let mut halts = work.prune().await.unless_aborted()?;
        if halts.waiting.is_empty() && halts.problems.is_empty() {
            self.spend_approvals();
            if self.is_untidy {
                halts = self.delete_the_old(&work).await.err().unwrap_or_default().unless_aborted()?;
                self.is_untidy = !halts.problems.is_empty();
            }
        }
        Ok(halts)
    }

    /// Nothing waits any more, so the approvals of what has run are used up.
    fn spend_approvals(&self) {
        let (controls, state) = (self.session.controls(), self.session.ledger.state());
        let is_live = |commit: &CommitId| state.live().is_some_and(|live| live.intent.commit.id == *commit);
        let has_run = |commit: &CommitId| is_live(commit) || state.verified.offer(commit).is_some();
        let used = controls.destructive_approvals(&state).filter(|approval| has_run(&approval.what.commit));
        let spent: BTreeSet<_> = used.map(|approval| approval.serial).chain(state.spent.iter().copied()).collect();
        let spent = &spent & &controls.serials();
        if spent != state.spent {
            self.session.ledger.edit(|state| state.spent = spent);
        }
    }

    async fn delete_the_old(&self, work: &Work) -> Result<(), Halts> {
        let (ledger, keep) = (&self.session.ledger, self.brief.environment.keep);
        // What has not returned, or could not be refreshed, may still use a version that no release names.
        let has_stragglers = ledger.view(|state| !state.unsettled(&work.release).is_empty());
        if has_stragglers || self.examined.values().any(|examined| examined.problem.is_some()) {
            return Ok(());
        }
        let (oldest, first) =
            ledger.view(|state| (state.oldest_kept(keep), state.deployments.first().map(|it| it.sequence)));
        if first != Some(oldest) {
            ledger.edit(|state| state.trim(oldest));
            self.session.clear_bucket().await?;
        }
        work.delete_surplus_versions(oldest).await.into_result()
    }
}

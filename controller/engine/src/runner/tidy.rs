//! Prunes, once no rollout is in the way.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use driftless_core::planner::Purpose;
use driftless_core::report::Problem;
use driftless_core::state::{Sequence, State};
use driftless_core::{CommitId, Outline, Release};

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
        let leftovers = ledger.view(State::leftovers);
        match self.supervisor().watch(self.prune(), news).await {
            Ok(halts) => self.pruning = halts,
            Err(Abort::Broken(problem)) => self.pruning = problem.into(),
            Err(Abort::Interrupted) => {}
        }
        self.conclude().await;
        // What the live release has deferred may have waited for just this.
        if self.session.ledger.view(|state| state.live().is_some_and(|it| it.defers) && state.leftovers() < leftovers) {
            Box::pin(self.deploy()).await;
        }
    }

    async fn prune(&mut self) -> Result<Halts, Abort> {
        let Some(work) = self.live_or_empty_work(Purpose::Rollout).await? else { return Ok(Halts::default()) };
        // Another process may have dropped a resource that this one has findings about.
        let state = self.session.ledger.state();
        let is_departing = |key| state.inventory.iter().any(|(at, it)| it.departed.is_some() && it.resource(at) == key);
        self.examined.retain(|node, _| work.release.digest(node).is_some() || is_departing(node.resource()));
        let owned = state.inventory.len();
        drop(state);
        let work = Work { priority: Priority::Check, ..work };
        let mut halts = work.restore().await.unless_aborted()?;
        // A first rollout that fails keeps what it made.
        if self.session.ledger.view(|state| state.live().is_none()) {
            return Ok(halts);
        }
        halts.absorb(work.prune().await.unless_aborted()?);
        halts.waiting.extend(work.admit_latecomers().await.unless_aborted()?.waiting);
        if halts.waiting.is_empty() && halts.problems.is_empty() {
            self.spend_approvals();
        }
        // What was removed just now no longer holds on to old versions.
        self.is_untidy |= self.session.ledger.view(|state| state.inventory.len()) < owned;
        if self.is_untidy && !halts.is_hopeless() {
            let left = self.delete_the_old(&work).await.unless_aborted()?;
            self.is_untidy = !left.problems.is_empty();
            halts.absorb(left);
        }
        Ok(halts)
    }

    /// Work on the live release, or before the first on one that has nothing in it.
    pub(super) async fn live_or_empty_work(&mut self, purpose: Purpose) -> Result<Option<Work>, Problem> {
        let tried = self.session.ledger.view(|state| {
            let tried = state.failure.as_ref().map(|it| &it.commit).or(state.followed.as_ref().map(|it| &it.commit));
            tried.map(|commit| commit.id.clone())
        });
        Ok(self.live_work(purpose).await?.or_else(|| tried.map(|commit| self.empty_work(&commit, purpose))))
    }

    pub(super) fn empty_work(&self, commit: &CommitId, purpose: Purpose) -> Work {
        let nothing = Arc::new(Release::new(Arc::new(Outline::empty()), &BTreeMap::new()));
        self.work(nothing, commit, self.session.ledger.view(|state| state.sequence), purpose)
    }

    /// Nothing waits any more, so the approvals of what has run are used up.
    fn spend_approvals(&self) {
        let (controls, state) = (self.session.controls(), self.session.ledger.state());
        let is_live = |commit: &CommitId| state.live().is_some_and(|live| live.intent.commit.id == *commit);
        let has_run = |commit: &CommitId| is_live(commit) || state.verified.offer(commit).is_some();
        let is_done = state.live().is_some_and(|live| !live.defers) && state.leftovers() == 0;
        let used = controls.destructive_approvals(&state).filter(|approval| is_done && has_run(&approval.what.commit));
        let spent: BTreeSet<_> = used.map(|approval| approval.serial).chain(state.spent.iter().copied()).collect();
        let spent = &spent & &controls.serials();
        if spent != state.spent {
            self.session.ledger.edit(|state| state.spent = spent);
        }
    }

    async fn delete_the_old(&mut self, work: &Work) -> Halts {
        let oldest = self.session.ledger.view(|state| state.oldest_kept(self.brief.environment.keep));
        let mut halts = self.delete_old_releases(oldest).await.err().unwrap_or_default();
        let troubled = self.examined.iter().filter(|(_, examined)| examined.problem.is_some());
        let troubled = troubled.map(|(node, _)| node.resource()).collect();
        halts.absorb(work.delete_surplus_versions(oldest, &troubled).await);
        halts
    }

    async fn delete_old_releases(&mut self, oldest: Sequence) -> Result<(), Halts> {
        if self.session.ledger.view(|state| state.deployments.first().map(|it| it.sequence)) == Some(oldest) {
            return Ok(());
        }
        // What waits to be deleted is healed from its last release, however old that is.
        let Some(healing) = self.healing_work().await? else { return Ok(()) };
        self.session.ledger.edit(|state| state.trim(oldest, &healing.release));
        Ok(self.session.clear_bucket().await?)
    }
}

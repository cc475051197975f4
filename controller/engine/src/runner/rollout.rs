//! Takes a recorded rollout one move further, and brings back what a failed one touched.

use std::collections::BTreeSet;

use driftless_core::graph::Node;
use driftless_core::pipeline::Caller;
use driftless_core::planner::{self, Move, Purpose, Share};
use driftless_core::report::{Problem, Reason};
use driftless_core::restrict::Closing;
use driftless_core::state::{Cause, Happening, Intent, Progress, Rollout, Sequence, State};
use driftless_core::triggers::as_written;
use driftless_core::{ReleaseId, pipeline};

use super::Runner;
use super::begin::purpose_of;
use crate::ledger::Abort;
use crate::rebuild::unless_lost;
use crate::work::{Halts, Work};

/// Which nodes a rollout has yet to deploy.
type Pending<'a> = &'a (dyn Fn(&Node) -> bool + Sync);

impl Runner {
    /// `Ok` when the rollout has moved, also if it has ended in failure.
    pub(super) async fn carry_on(&mut self, intent: Intent) -> Result<(), Halts> {
        let has_new_cause = self.rollout().is_some_and(|rollout| rollout.target.intent.cause != intent.cause);
        self.edit_rollout(|rollout| rollout.target.intent = intent);
        if has_new_cause {
            // A rollback passes a pause and a canary, so the state must tell of it before its first write.
            self.session.ledger.save().await?;
        }
        let Some(rollout) = self.rollout() else { return Ok(()) };
        let target = &rollout.target;
        if self.caller == Caller::Rollback && target.intent.cause != Cause::Rollback {
            return Err(Halts::default());
        }
        let release = match self.release(target.release).await {
            // The pipeline makes it afresh, and a rollback is refused there.
            Err(lost) if lost.reason == Reason::State && self.catalog.is_some() => return self.give_way(true).await,
            release => release?,
        };
        if let Some(live) = self.session.ledger.view(|state| state.live().map(|live| live.release)) {
            // A rejection is told from the difference to it. One that is lost holds nothing up.
            self.release(live).await.ok();
        }
        let work = self.work(release, &target.intent.commit.id, target.sequence, purpose_of(&target.intent));

        let moved = match target.intent.cause {
            Cause::Rollback => self.roll_back(&work, &rollout).await,
            _ => self.roll_on(&work, &rollout).await,
        };
        let Err(halts) = moved else { return Ok(()) };
        if halts.waiting.iter().any(|waiting| waiting.until().is_none()) {
            self.edit_rollout(|rollout| rollout.parked = true);
        }
        self.fail_or_wait(&target.intent, target.content, halts).await
    }

    async fn roll_on(&mut self, work: &Work, rollout: &Rollout) -> Result<(), Halts> {
        let (graph, nodes) = (&work.release.graph, rollout.nodes(&work.release));
        let scope: BTreeSet<&Node> = nodes.iter().collect();
        let from_wave = |wave: usize| {
            let scope = &scope;
            move |node: &Node| scope.contains(node) && graph.wave(node) >= wave
        };
        // While a wave is being staged, what its alarms are named after may not exist yet.
        match rollout.progress {
            Progress::Staging { wave } => self.watch_alarms(work, &from_wave(wave), false).await?,
            Progress::Canary { wave, .. } => self.watch_alarms(work, &from_wave(wave + 1), true).await?,
            Progress::Baking { .. } => self.watch_alarms(work, &|_| false, true).await?,
        }

        let (wave, step) = match rollout.next_move(&work.release.blueprint.rollout, self.session.now()) {
            _ if self.is_paused() => return Err(Halts::default()),
            Move::Hold(waiting) => return Err(waiting.into()),
            Move::Finish => {
                // The next rollout may put off the prune, which also reports what fails here.
                work.revoke_permissions(&nodes).await.unless_aborted()?;
                return self.finish(work).await;
            }
            Move::Advance { wave, step } => (wave, step),
        };
        if rollout.progress == (Progress::Staging { wave: 0 }) {
            self.update_early_stacks(work).await?;
        }
        let (this_wave, later): (Vec<Node>, Vec<Node>) =
            nodes.iter().filter(|node| graph.wave(node) >= wave).cloned().partition(|node| graph.wave(node) == wave);
        let pending = from_wave(wave + 1);

        let staged = work.stage(&this_wave, &BTreeSet::new()).await;
        staged.halts.into_result()?;
        self.edit_rollout(|rollout| rollout.parked = false);
        self.alarms.lock().clear();
        self.watch_alarms(work, &pending, true).await?;

        if rollout.progress == (Progress::Staging { wave: 0 }) {
            let live = self.session.ledger.view(|state| state.live().map(|live| live.release));
            self.restrict(work, live, Closing::All).await?;
        }

        let step = match step {
            Some(step) if work.can_split(&staged.functions).await? => Some(step),
            _ => None,
        };
        let share = work.release.blueprint.rollout.share(step);
        let (versions, halts) = work.shift(&staged.functions, share).await;
        halts.into_result()?;
        if share == Share::All {
            work.settle(staged.functions).await.into_result()?;
        }
        // Wiring that has nothing in it only needs its stamp, and that is not worth a round of checks.
        let is_last = share == Share::All && !later.iter().any(|node| work.release.has_substance(node));
        if is_last {
            work.stage(&later, &BTreeSet::new()).await.halts.into_result()?;
        }
        // Also where nothing has moved just now: before a crash, the wave may have moved and not been checked.
        if rollout.is_verified() && (is_last || this_wave.iter().any(planner::has_alias)) {
            work.run_checks(&versions, &|node| !is_last && pending(node)).await?;
        }

        let since = self.session.now();
        self.edit_rollout(|rollout| {
            rollout.progress = match step {
                Some(step) => Progress::Canary { wave, step, since },
                None if is_last => Progress::Baking { since },
                None => Progress::Staging { wave: wave + 1 },
            }
        });
        self.alarms.lock().clear();
        Ok(())
    }

    /// Stacks that must give up an import before its export can go.
    async fn update_early_stacks(&self, work: &Work) -> Result<(), Halts> {
        for stack in work.run(None, planner::early_stacks).await? {
            work.stage(&[Node::Resource(stack)], &BTreeSet::new()).await.halts.into_result()?;
        }
        Ok(())
    }

    async fn watch_alarms(&self, work: &Work, pending: Pending<'_>, must_exist: bool) -> Result<(), Halts> {
        let is_watched = |rollout: &Rollout| rollout.is_verified() && !work.release.blueprint.rollout.alarms.is_empty();
        let Some(rollout) = self.rollout().filter(is_watched) else { return Ok(()) };
        let mut alarms = self.alarms.lock().clone();
        if alarms.is_empty() {
            alarms = work.run(None, |cx| planner::alarms(cx, pending)).await?;
            self.alarms.lock().clone_from(&alarms);
        }
        let read = self.session.read_alarms(&alarms).await?;
        work.run(None, |cx| planner::require_quiet(cx, &alarms, &read)).await?;
        let excused = rollout.judge(&alarms, &read, must_exist)?;
        if excused != rollout.excused_alarms {
            // Saved before traffic moves, or whoever goes on after a crash would excuse an alarm that it set off.
            self.edit_rollout(|rollout| rollout.excused_alarms = excused);
            self.session.ledger.save().await?;
        }
        Ok(())
    }

    async fn roll_back(&mut self, work: &Work, rollout: &Rollout) -> Result<(), Halts> {
        let was_live = |state: &State| {
            state.deployments.iter().rfind(|it| it.content == rollout.target.content).map(|it| it.sequence)
        };
        self.bring_back(work, self.session.ledger.view(was_live)).await?;
        self.finish(work).await
    }

    pub(super) async fn go_back(&mut self) -> Result<(), Halts> {
        match self.live_or_empty_work(Purpose::Return).await {
            Ok(Some(work)) => self.bring_back(&work, Some(work.terms.sequence)).await?,
            Ok(None) => {}
            Err(lost) if lost.reason == Reason::State => return self.go_back_by_record(lost).await,
            Err(problem) => return Err(problem.into()),
        }
        let live = self.session.ledger.edit(|state| {
            (state.returning, state.abandoned) = (false, None);
            state.live().map(|live| live.intent.commit.clone())
        });
        live.into_iter().for_each(|commit| self.session.log(Happening::Returned { commit }));
        Ok(())
    }

    /// Without the live release only aliases can return. That must not keep the next commit from mending the rest.
    async fn go_back_by_record(&mut self, lost: Problem) -> Result<(), Halts> {
        if let Some(live) = self.session.ledger.view(|state| state.live().cloned()) {
            let mut work = self.empty_work(&live.intent.commit.id, Purpose::Return);
            work.terms.sequence = live.sequence;
            let state = self.session.ledger.state();
            let unsettled = state.inventory.iter().filter(|(_, record)| record.deployed.is_none());
            let unsettled = unsettled.map(|(address, record)| (address.clone(), record.resource(address))).collect();
            let job = async |(address, key)| work.run(Some(&key), |cx| planner::retreat_by_record(cx, &address)).await;
            let halts = work.each("returning", unsettled, job).await.1;
            if halts.is_hopeless() {
                return Err(halts);
            }
            self.note_problems(halts.problems);
        }
        self.note_failed_check(lost);
        self.session.ledger.edit(|state| (state.returning, state.abandoned) = (false, None));
        Ok(self.session.ledger.save().await?)
    }

    /// Aliases first, then the rest. What cannot return is reported, and holds up nothing.
    async fn bring_back(&mut self, work: &Work, was_live: Option<Sequence>) -> Result<(), Halts> {
        let running = self.session.ledger.view(|state| state.abandoned.or(state.live().map(|live| live.release)));
        self.restrict(work, running, Closing::Authorization).await.err().unwrap_or_default().unless_aborted()?;
        let unsettled = self.session.ledger.view(|state| state.unsettled(&work.release));
        let nodes = work.release.graph.downstream_of(&unsettled);
        let (retreated, restored) = tokio::join!(work.retreat(&nodes, was_live), work.restore_service());
        retreated.into_result().and(restored.into_result())?;
        self.disconnect_stranded(work, running).await?;
        self.replenish(work, &nodes).await?;
        // If these cannot be updated, their turn comes again below, and that is when it is reported.
        self.update_early_stacks(work).await.err().unwrap_or_default().unless_aborted()?;
        let (_, mut halts) = work.converge(&nodes, &BTreeSet::new()).await;
        if !halts.is_hopeless() {
            // The prune tries again what fails here, and reports it.
            halts.abort = work.shut_out().await.abort;
        }
        if !halts.is_hopeless() {
            halts.absorb(work.restore().await);
        }
        if halts.is_hopeless() {
            return Err(halts);
        }
        self.examined.retain(|node, _| !nodes.contains(node));
        self.note_problems(halts.problems);
        Ok(())
    }

    /// Most functions that go keep answering until the earlier ones have their triggers back. One whose role goes cannot.
    async fn disconnect_stranded(&mut self, work: &Work, running: Option<ReleaseId>) -> Result<(), Abort> {
        let Some(running) = running.filter(|id| *id != work.release.id) else { return Ok(()) };
        let Ok(running) = self.release(running).await else { return Ok(()) };
        let mut stranded = pipeline::stranded(&running, &work.release);
        self.session
            .ledger
            .view(|state| stranded.retain(|it| state.inventory.get(it).is_some_and(|it| !it.outlives_git())));
        work.disconnect(stranded).await.unless_aborted().map(drop)
    }

    async fn finish(&mut self, work: &Work) -> Result<(), Halts> {
        let before = unless_lost(self.live_work(Purpose::Heal).await)?.flatten().map(|before| before.release);
        let Some(Rollout { target, scope, .. }) = self.rollout() else { return Ok(()) };
        let changed =
            self.session.ledger.edit(|state| state.finish(&work.release, before.as_deref(), self.session.now()));
        let Intent { commit, cause, .. } = target.intent;
        // What was found in the resources that it has deployed, or dropped, no longer holds.
        let still_holds = |address| cause == Cause::Rollback || !scope.contains(&address);
        self.examined.retain(|node, _| work.release.address(&node.resource()).is_some_and(still_holds));
        self.session.log(Happening::Deployed { commit, cause, changed: as_written(changed).into_iter().collect() });
        self.alarms.lock().clear();
        self.is_untidy = true;
        Ok(self.session.ledger.save().await?)
    }

    pub(super) fn rollout(&self) -> Option<Rollout> {
        self.session.ledger.view(|state| state.rollout.clone())
    }

    /// An edit that changes nothing is none, so that it costs no write.
    fn edit_rollout(&self, edit: impl FnOnce(&mut Rollout)) {
        let Some(mut rollout) = self.rollout() else { return };
        edit(&mut rollout);
        if self.session.ledger.view(|state| state.rollout.as_ref() != Some(&rollout)) {
            self.session.ledger.edit(|state| state.rollout = Some(rollout));
        }
    }
}

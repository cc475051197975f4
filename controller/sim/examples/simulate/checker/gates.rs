//! Nothing passes a gate without meeting it.

use driftless_core::state::Cause;
use driftless_engine::Order;

use super::controls::revision;
use super::{Checker, Property, Rollout, Run, Verdict};
use crate::model::{Flaw, Id, SOAK, WINDOW_OPENS};

impl Checker<'_> {
    /// When a rollout has begun.
    pub(super) fn check_gates(&self, rollout: &Rollout) -> Verdict {
        let (env, commit, runs) = (self.env, &rollout.intent.commit.id, &self.watch.runs);
        if runs.last().is_some_and(|live| live.intent.commit.id == *commit) {
            return Ok(());
        }
        let mut orders = self.watch.controls.log.iter().map(|(_, order)| order);
        let has_run = commit.is_null() || runs.iter().any(|run| run.intent.commit.id == *commit);
        let is_named = orders.any(|order| {
            revision(order) == Some(commit.as_str()) || has_run && matches!(order, Order::Rollback { .. })
        });
        let revisions = self.world.git.all();
        match rollout.intent.cause {
            Cause::Pipeline | Cause::Partial => {}
            _ if is_named => return Ok(()),
            // The field in git passes the gates only for a release that has run here.
            Cause::Pin if revisions.iter().any(|it| it.model.environments[&env].pin.as_ref() == Some(commit)) => {
                if runs.iter().any(|run| run.release.changes_since(&rollout.release).is_empty()) {
                    return Ok(());
                }
            }
            _ => return gate(false, self, rollout, "a command that named it"),
        }
        Property::MovingIsNotStarting.require(!self.world.git.get(commit).is_on_a_side_branch || is_named, || {
            format!("{} is on another branch, and takes {env} over", commit.short())
        })?;

        let (terms, skew) = (&rollout.release.environment, self.world.climate.lock().skew);
        gate(!terms.window || self.now + skew >= WINDOW_OPENS, self, rollout, "an open window")?;
        // Which head a controller has fetched by now is not known, so that counts only where all agree.
        let asks = self.live().is_some_and(|live| live.environment.approval)
            || revisions.iter().all(|it| it.model.environments[&env].approval);
        let is_approved = self.watch.controls.approvals().any(|(approved, _)| approved == *commit);
        gate(!asks || is_approved, self, rollout, "an approval")?;

        let model = self.world.git.get(commit).model;
        for upstream in &terms.after {
            let (runs, there) = (&self.world.checker(*upstream).watch.runs, model.release(*upstream));
            gate(runs.iter().any(|run| run.intent.commit.id == *commit), self, rollout, "having been live upstream")?;
            for id in Id::functions().filter(|id| terms.soak && rollout.intent.held.is_empty() && there.has(*id)) {
                let has_it = |run: &Run| run.release.get(id).map(|it| it.code) == there.get(id).map(|it| it.code);
                let mut stretches = runs.split(|run| !has_it(run)).filter_map(|runs| runs.first().zip(runs.last()));
                let has_soaked =
                    stretches.any(|(first, last)| last.until.unwrap_or(self.now) + skew >= first.began + SOAK);
                gate(has_soaked, self, rollout, "its soak")?;
            }
        }
        Ok(())
    }

    /// When a rollout has been declared good.
    pub(super) fn check_verification(&mut self, rollout: &Rollout) -> Verdict {
        let (env, before, release) = (self.env, self.live().unwrap_or_default(), &rollout.release);
        let raises = [&before, release].map(|it| it.get(Id::Api).is_some_and(|it| it.code.flaw == Some(Flaw::Raises)));
        Property::Gates.require(!release.environment.checks || raises != [false, true], || {
            format!("a release that fails its check is live in {env}")
        })?;
        let is_excused = rollout.is_alarm_excused || before.has_flaw(Flaw::Alarms);
        Property::Gates.require(is_excused || !release.has_flaw(Flaw::Alarms) || !self.is_alarming(), || {
            format!("a release that set off the alarm is live in {env}")
        })
    }
}

fn gate(is_met: bool, checker: &Checker, rollout: &Rollout, gate: &str) -> Verdict {
    Property::Gates
        .require(is_met, || format!("{} enters {} without {gate}", rollout.intent.commit.id.short(), checker.env))
}

//! A new version takes each step of the canary, at its weight and for its time, and then bakes.

use std::time::Duration;

use driftless_core::CommitId;
use driftless_core::planner::Plan;
use driftless_engine::Order;

use super::traffic::Shift;
use super::{Checker, Property, Rollout, Verdict};
use crate::model::{BAKE, CANARY, Id, Release, Resource};

impl Checker<'_> {
    pub(super) fn check_canary(&mut self, shift: &Shift) -> Verdict {
        let (id, percent, name) = (shift.id, shift.percent, self.site.name(shift.id));
        let rollout = self.watch.rollout.as_ref().filter(|rollout| !rollout.is_rollback());
        let steps = if rollout.is_some_and(|it| it.release.environment.canary) { &CANARY[..] } else { &[] };
        let position = steps.iter().position(|(weight, _)| *weight == percent);
        Property::Canary.require(percent == 100 || position.is_some(), || {
            format!("a new version of {name} gets {percent}% of the traffic, which is no step")
        })?;

        let previous = position.unwrap_or(steps.len()).checked_sub(1).map(|index| steps[index]);
        if let Some((rollout, (weight, length))) = rollout.zip(previous).filter(|(it, _)| self.can_split(shift, it)) {
            // An earlier rollout that could not go back may have left it at that step.
            let since = rollout.steps.get(&(id, weight)).copied().or((shift.had == weight).then_some(rollout.began));
            let has_lasted = since.is_some_and(|since| self.has_passed(since, length));
            Property::Canary.require(has_lasted, || {
                format!("a new version of {name} gets {percent}%, and has not had {weight}% for {length:?}")
            })?;
        }
        let now = self.now;
        if let Some(rollout) = &mut self.watch.rollout {
            rollout.steps.entry((id, percent)).or_insert(now);
        }
        Ok(())
    }

    /// False in each case where the manual says that a function moves in one step.
    fn can_split(&self, Shift { id, new, old, .. }: &Shift, rollout: &Rollout) -> bool {
        let reads_data = rollout.release.with_producers(*id).contains(&Id::Data);
        let is_replaced = reads_data && rollout.queue != self.site.queue();
        let is_meddled = self.watch.meddled.get(id).is_some_and(|at| *at >= rollout.began);
        let alias = |release: &Release| release.get(*id).map(Resource::alias);
        let has_new_alias = self.live().is_some_and(|live| alias(&live) != alias(&rollout.release));
        let (new, old) = (&new.settings, old.as_ref().map(|old| &old.settings));
        old.is_some_and(|old| (&old.role, &old.dead_letter) == (&new.role, &new.dead_letter))
            && !(is_replaced || is_meddled || has_new_alias || self.is_hurried(rollout))
    }

    fn is_hurried(&self, rollout: &Rollout) -> bool {
        let changes = rollout.release.changes_since(&self.live().unwrap_or_default());
        let is_same = |other: &Release| changes.iter().all(|id| other.agrees_on(&rollout.release, *id));
        let hurries = |order: &Order| match order {
            Order::Promote { now: true, revision } if revision == rollout.intent.commit.id.as_str() => true,
            // Such a command for what is rolling out finishes that rollout.
            Order::Promote { now: true, revision } | Order::Rollback { revision: Some(revision), .. } => {
                is_same(&self.world.git.get(&revision.as_str().into()).model.release(self.env))
            }
            Order::Rollback { revision: None, .. } => {
                self.watch.controls.pinned.is_some() && self.watch.runs.iter().any(|run| is_same(&run.release))
            }
            _ => false,
        };
        self.watch.controls.log.iter().any(|(_, order)| hurries(order))
    }

    /// By any of the clocks.
    fn has_passed(&self, since: Duration, length: Duration) -> bool {
        self.now + self.world.climate.lock().skew >= since + length
    }

    /// `plan` says so where a new alias takes new code past the canary.
    pub fn check_plan(&self, plan: &Plan, commit: &CommitId) -> Verdict {
        let wanted = self.world.git.get(commit).model.release(self.env);
        let live = self.watch.runs.last().filter(|live| Some(&live.intent.commit) == plan.live.as_ref());
        let Some(live) = live.filter(|_| wanted.environment.canary && self.is_at_rest() && plan.problems.is_empty())
        else {
            return Ok(());
        };
        plan.changes.iter().try_for_each(|change| {
            let both = Id::of(&change.name).and_then(|id| live.release.get(id).zip(wanted.get(id)));
            let skips = both.is_some_and(|(old, new)| old.alias() != new.alias() && old.code != new.code);
            Property::Canary.require(!skips || change.notes.iter().any(|note| note.contains("one step")), || {
                format!("the plan does not say that {} skips the canary", change.name)
            })
        })
    }

    /// When a rollout has been declared good.
    pub(super) fn check_bake(&self, rollout: &Rollout) -> Verdict {
        let shifted = rollout.steps.iter().filter(|((_, percent), _)| *percent == 100).map(|(_, at)| *at).max();
        let must_bake = rollout.release.environment.alarm && !self.is_hurried(rollout);
        Property::Canary.require(!must_bake || shifted.is_none_or(|at| self.has_passed(at, BAKE)), || {
            format!("{} is live in {} before the end of its bake", rollout.intent.commit.id.short(), self.env)
        })
    }
}

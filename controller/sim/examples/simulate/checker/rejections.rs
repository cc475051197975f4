//! Bad stays out. What is bad follows from the checks, alarms and rollbacks that the checker itself has seen.

use std::sync::Arc;
use std::time::Duration;

use driftless_core::CommitId;
use driftless_core::state::Cause;
use driftless_engine::Order;

use super::{Checker, Property, Rollout, Run, Verdict};
use crate::model::{Flaw, Id, Release};
use crate::process::Process;

/// What a process was told that speaks against a release.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    CheckFailed,
    AlarmFired,
    StackRolledBack(Id),
}

pub(super) struct Rejection {
    commit: CommitId,
    release: Arc<Release>,
    /// One of these must change, or something that it reads.
    suspects: Vec<Id>,
    /// `None` for a rollback.
    evidence: Option<Evidence>,
    /// A command from then on may overrule it.
    began: Duration,
    ended: Duration,
}

impl Checker<'_> {
    /// The alarm fires while flawed code has traffic, and for a while after.
    pub fn is_alarming(&mut self) -> bool {
        if self.has_cause_for_alarm() {
            self.watch.alarmed = Some(self.now);
        }
        self.watch.alarmed.is_some_and(|at| self.now <= at + self.world.alarm_lingers)
    }

    pub fn has_cause_for_alarm(&self) -> bool {
        let alarms = |id| self.site.served(id).any(|(_, it)| self.world.flaw(&it) == Some(Flaw::Alarms));
        self.site.has_alarm && self.world.git.has_had(Flaw::Alarms) && Id::functions().any(alarms)
    }

    /// When a process has been told of it.
    pub fn told(&mut self, process: &Process, evidence: Evidence) {
        let Some(rollout) = self.watch.rollout.as_mut().filter(|rollout| !rollout.is_rollback()) else { return };
        if evidence != Evidence::AlarmFired || !rollout.is_alarm_excused {
            rollout.evidence = Some((evidence, process.name.clone()));
        }
    }

    /// When a rollout has ended without going live. A process that crashes takes what it was told with it.
    pub(super) fn note_rejection(&mut self, process: &Process, rollout: &Rollout) {
        let Some((evidence, _)) = rollout.evidence.as_ref().filter(|(_, told)| *told == process.name) else { return };
        if self.watch.controls.given_since(rollout.began).any(|order| !matches!(order, Order::Approve { .. })) {
            return;
        }
        let (release, changes) = (&rollout.release, rollout.release.changes_since(&self.live().unwrap_or_default()));
        let culprit = match evidence {
            Evidence::CheckFailed => Some(Id::Api),
            Evidence::StackRolledBack(id) => Some(*id),
            Evidence::AlarmFired => None,
        };
        let suspects = culprit.filter(|id| changes.contains(id)).map_or(changes, |id| vec![id]);
        self.reject(&rollout.intent.commit.id, release.clone(), suspects, Some(*evidence), rollout.began);
    }

    /// Before a release goes live. Only a rollback that names no commit says for sure what was bad.
    pub(super) fn note_rollback(&mut self, run: &Run) {
        let is_rollback = |(_, order): &&(Duration, Order)| matches!(order, Order::Rollback { .. });
        let Some((at, order)) = self.watch.controls.log.iter().rfind(is_rollback) else { return };
        let Some(bad) = self.watch.runs.last().filter(|live| live.from < *at && live.is_rollout) else { return };
        if run.intent.cause == Cause::Rollback && matches!(order, Order::Rollback { revision: None, .. }) {
            let suspects = bad.release.changes_since(&run.release);
            let (bad, at) = (bad.clone(), *at);
            self.reject(&bad.intent.commit.id, bad.release, suspects, None, at);
        }
    }

    fn reject(
        &mut self,
        commit: &CommitId,
        release: Arc<Release>,
        suspects: Vec<Id>,
        evidence: Option<Evidence>,
        began: Duration,
    ) {
        if !suspects.is_empty() {
            self.world.note(|| format!("BAD in {}: {}, in one of {suspects:?}", self.env, commit.short()));
            let (commit, ended) = (commit.clone(), self.now);
            self.watch.rejections.push(Rejection { commit, release, suspects, evidence, began, ended });
        }
    }

    fn is_overruled(&self, since: Duration) -> bool {
        self.watch.controls.given_since(since).any(|order| match order {
            Order::Retry | Order::Promote { .. } | Order::Pin { .. } => true,
            Order::Rollback { revision, .. } => revision.is_some(),
            _ => false,
        })
    }

    fn standing_rejections(&self) -> impl Iterator<Item = &Rejection> {
        let has_run_since = |bad: &Rejection| {
            self.watch.runs.iter().any(|run| run.from > bad.ended && bad.is_repeated_by(&run.release))
        };
        self.watch.rejections.iter().filter(move |bad| !self.is_overruled(bad.began) && !has_run_since(bad))
    }

    /// When a rollout has begun.
    pub(super) fn check_rejections(&self, process: &Process, rollout: &Rollout) -> Verdict {
        let (env, commit, live) = (self.env, &rollout.intent.commit.id, self.live().unwrap_or_default());
        if rollout.intent.cause != Cause::Pipeline {
            return Ok(());
        }
        for bad in self.standing_rejections() {
            Property::BadStaysOut
                .require(!bad.is_repeated_by(&rollout.release) || bad.is_repeated_by(&live), || {
                    format!("{} brings back to {env} what was bad in {}", commit.short(), bad.commit.short())
                })?;
        }
        let is_new = self.watch.runs.last().is_none_or(|live| live.intent.commit.id != *commit);
        let model = self.world.git.get(commit).model;
        for upstream in model.upstreams(env).into_iter().filter(|_| is_new) {
            let checker = self.world.checker(upstream);
            let mut known = checker.standing_rejections().filter(|bad| process.has_heard_of(bad.ended));
            let is_bad = known.any(|bad| {
                let has_run_since =
                    checker.watch.runs.iter().any(|it| it.from > bad.ended && it.intent.commit.id == *commit);
                bad.commit == *commit && bad.evidence.is_none() && !has_run_since && !self.is_overruled(bad.began)
            });
            Property::BadStaysOut.require(!is_bad, || {
                format!("{} was rolled back in {upstream}, and begins in {env}", commit.short())
            })?;
        }
        Ok(())
    }

    /// When a new version of `id` gets traffic: an alarm that ended a rollout is not excused for a part of it.
    pub(super) fn check_alarm(&self, id: Id, rollout: &Rollout) -> Verdict {
        let is_its_echo = |bad: &Rejection| self.now < bad.ended + self.world.alarm_lingers;
        let mut alarmed = self.standing_rejections().filter(|bad| bad.evidence == Some(Evidence::AlarmFired));
        let repeated = alarmed
            .find(|bad| is_its_echo(bad) && bad.suspects.contains(&id) && rollout.release.agrees_on(&bad.release, id));
        // A failed first rollout keeps what it made.
        let has_stayed = self.live().is_none() && !id.is_legacy();
        Property::BadStaysOut
            .require(repeated.is_none() || has_stayed || rollout.intent.cause != Cause::Pipeline, || {
                format!("{id} gets traffic in {} while the alarm that rejected it still fires", self.env)
            })
    }
}

impl Rejection {
    fn is_repeated_by(&self, release: &Release) -> bool {
        let is_routed =
            |id| ["triggers.orders", "triggers.health"].iter().any(|it| release.claimants(it).contains(&id));
        let is_same =
            |id| release.agrees_on(&self.release, id) && (release.http == self.release.http || !is_routed(id));
        self.suspects.iter().flat_map(|id| self.release.with_producers(*id)).all(is_same)
    }
}

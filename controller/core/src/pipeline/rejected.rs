//! Keeps out what has failed, was rejected or was rolled back.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::facts::unless_lost;
use super::{Caller, Known, Situation, Target};
use crate::report::Waiting;
use crate::state::{Cause, Controls, Deployment, Failure, Rejection, Selected, Serial, State};
use crate::{CommitId, Outline};

impl Situation<'_> {
    pub(super) fn blocked_by_failure(&self, target: &Target) -> Option<Waiting> {
        // Whoever saves or applies in a sandbox is there to see it fail again.
        if self.environment.copy_of.is_some()
            || self.state.live().is_some_and(|live| live.content == target.outline.content)
        {
            return None;
        }
        let commit = &target.intent.commit.id;
        let stands =
            |after: Serial| self.controls.retry.iter().chain(&target.intent.obeys).all(|serial| *serial <= after);
        let rejections = self.state.rejections.iter().rev().filter(|rejection| stands(rejection.after));
        repeated(rejections, &target.outline, commit).or_else(|| {
            let failures =
                self.state.failures_against(commit).filter(|it| stands(it.after) && it.is_repeated_by(&target.outline));
            failures.into_iter().find_map(|failure| self.blocked_by(failure, commit.clone()))
        })
    }

    fn blocked_by(&self, failure: &Failure, commit: CommitId) -> Option<Waiting> {
        if failure.is_rejection() {
            return Some(Waiting::Rejected { commit, repeats: None });
        }
        let is_early = *self.caller == Caller::Controller && self.now < failure.retry_at();
        is_early.then(|| Waiting::Retry { commit, until: failure.retry_at() })
    }

    pub(super) fn failure_behind(&self, waiting: &Waiting) -> Option<&Failure> {
        let own = |commit: &CommitId| self.state.failures_against(commit).find(|failure| failure.commit.id == *commit);
        match waiting {
            Waiting::Rejected { repeats: Some(repeat), .. } => own(&repeat.commit).filter(|_| !repeat.rolled_back),
            Waiting::Rejected { commit, .. } | Waiting::Retry { commit, .. } => {
                own(commit).or(self.state.failure.as_ref())
            }
            _ => None,
        }
    }

    /// What a rollback takes back, of the live release and of the rollout in hand.
    pub(super) fn rolled_back_by(&self, rollback: &Target) -> Known<Vec<Rejection>> {
        let Some(&serial) = rollback.intent.obeys.last() else { return Ok(Vec::new()) };
        let rollout = self.state.rollout.as_ref().map(|rollout| &rollout.target);
        if self.state.rejections.iter().any(|it| it.is_rollback() && it.after >= serial)
            || rollout.is_some_and(|it| it.intent.obeys.contains(&serial))
        {
            return Ok(Vec::new());
        }
        let is_whole = self.controls.pin.as_ref().is_some_and(|pin| rollback.intent.obeys.contains(&pin.serial));
        let pins = self
            .controls
            .pinned(self.state)
            .filter(|(_, pin)| !is_whole && rollback.intent.obeys.contains(&pin.serial));
        let named: Vec<Selected> = pins.map(|(held, _)| held).collect();
        let outline = |deployment: Option<&Deployment>| {
            let release = deployment.map(|it| self.facts.release(it.release)).transpose().or_else(unless_lost)?;
            Known::Ok(release.map(|release| release.outline.clone()))
        };

        let (live, rollout) = (self.state.live(), rollout.filter(|it| it.intent.cause != Cause::Rollback));
        let steps = [(live, Some(rollback.outline.clone())), (rollout, outline(live)?)];
        let mut rejections = Vec::new();
        for (deployment, before) in steps {
            let Some(deployment) = deployment else { continue };
            let Some(bad) = outline(Some(deployment))? else {
                let is_left = before.is_none_or(|before| before.content != deployment.content);
                rejections.extend(is_left.then(|| Rejection::of_lost(deployment, self.state, serial)));
                continue;
            };
            let culprits =
                named.iter().filter_map(|held| held.address.as_ref().and_then(|it| bad.key_of(it)).or(Some(&held.key)));
            rejections.extend(Rejection::by_rollback(
                &deployment.intent,
                &bad,
                before.as_ref(),
                &culprits.collect::<BTreeSet<_>>(),
                serial,
            ));
        }
        Ok(rejections)
    }
}

fn repeated<'a>(
    rejections: impl Iterator<Item = &'a Rejection>,
    outline: &Arc<Outline>,
    commit: &CommitId,
) -> Option<Waiting> {
    let mut rejections = rejections.peekable();
    let outline = rejections.peek().map(|_| outline.as_committed())?;
    let repeat = rejections.find_map(|rejection| rejection.repeated_by(&outline))?;
    Some(Waiting::Rejected { commit: commit.clone(), repeats: Some(Box::new(repeat)) })
}

/// The wait that `commit` would meet, if it repeats what was rejected or rolled back.
pub fn rejected(state: &State, controls: &Controls, outline: &Arc<Outline>, commit: &CommitId) -> Option<Waiting> {
    repeated(state.rejections_in_force(controls).rev(), outline, commit)
}

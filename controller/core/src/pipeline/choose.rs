//! Who wins, from the top: `rollback`, `pause`, `pin`, `promote`, the pipeline.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::facts::unless_lost;
use super::{Caller, Choice, Known, Need, Situation, Target, Unsure, holds, pause};
use crate::model::Definer;
use crate::report::Waiting;
use crate::state::{Cause, Deployment, Intent, Pin, Serial, Signed};
use crate::{Outline, Release};

impl Situation<'_> {
    pub fn choose(&self) -> Result<Choice, Need> {
        let mut choice = Choice { waiting: holds(self.environment, self.state, self.controls), ..Choice::default() };
        match self.target(&mut choice) {
            Ok(target) => choice.target = target,
            Err(Unsure::Problem(problem)) => choice.problems.push(problem),
            Err(Unsure::Need(need)) => return Err(need),
        }
        let problems =
            choice.waiting.iter().filter_map(|waiting| self.failure_behind(waiting)).flat_map(|it| &it.problems);
        choice.problems.extend(problems.cloned());
        Ok(choice)
    }

    fn target(&self, choice: &mut Choice) -> Known<Option<Target>> {
        if let Some(rollback) = self.rollback()? {
            choice.rolled_back = self.rolled_back_by(&rollback)?;
            return Ok(Some(rollback));
        }
        if *self.caller == Caller::Rollback || pause(self.environment, self.controls).is_some() {
            return Ok(None);
        }

        let promotion = self.controls.promotion.as_ref().filter(|promotion| self.is_unspent(promotion.serial));
        let commanded = match (&self.controls.pin, &self.environment.pin, promotion) {
            (Some(pin), ..) => Some(self.pinned(pin, Cause::Pin)?),
            (None, Some(revision), _) => match self.pinned_in_git(revision, choice)? {
                None => self.live_target()?,
                target => target,
            },
            (None, None, Some(Signed { serial, what, .. })) => {
                let intent = Intent {
                    hurried: what.now,
                    obeys: [*serial].into(),
                    ..Intent::new(what.commit.clone(), Cause::Promotion)
                };
                Some(Target { intent, outline: self.facts.outline(&what.commit.id)? })
            }
            (None, None, None) => match self.pipeline(choice)? {
                Some(target) => return Ok(Some(target)),
                // A pin of one resource does not wait for the pipeline to have something for the others.
                None if self.controls.pinned_only.values().any(|pin| self.is_unspent(pin.serial)) => {
                    self.live_target()?
                }
                // Nor does what a live commit has deferred, which has passed its gates.
                None if self.state.rollout.is_none() && self.state.live().is_some_and(|live| live.defers) => {
                    self.live_target()?
                }
                None => None,
            },
        };
        let Some(target) = commanded else { return Ok(None) };
        let target = self.with_holds(target, &BTreeSet::new())?;
        let target = self.deferring_removals(target, &mut choice.waiting)?;
        let blocked = self.blocked_by_failure(&target);
        blocked.iter().for_each(|blocked| blocked.clone().merge_into(&mut choice.waiting));
        Ok(blocked.is_none().then_some(target))
    }

    pub(super) fn is_unspent(&self, serial: Serial) -> bool {
        !self.state.spent.contains(&serial)
    }

    /// A rollback that has not been carried out. One of some resources leaves the others as they are live, so that
    /// nothing new goes out unchecked with it.
    fn rollback(&self) -> Known<Option<Target>> {
        let is_due = |pin: &&Signed<Pin>| pin.what.rollback && self.is_unspent(pin.serial);
        let target = match self.controls.pin.as_ref().filter(is_due) {
            Some(pin) => Some(self.pinned(pin, Cause::Rollback)?),
            None if self.controls.pinned_only.values().any(|pin| is_due(&pin)) => self.live_target()?,
            None => None,
        };
        let Some(mut target) = target else { return Ok(None) };
        target.intent.cause = Cause::Rollback;
        let target = self.with_holds(target, &BTreeSet::new())?;
        // What stays as it is may read what a stack that goes back would drop.
        match self.live_release().or_else(unless_lost)?.filter(|_| !target.intent.held.is_empty()) {
            Some(live) => self.with_outputs_in_use(&live, target).map(Some),
            None => Ok(Some(target)),
        }
    }

    pub(super) fn pinned(&self, pin: &Signed<Pin>, cause: Cause) -> Known<Target> {
        let mut intent = Intent::new(pin.what.commit.clone(), cause);
        intent.obeys.extend(self.is_unspent(pin.serial).then_some(pin.serial));
        let kept = self.state.deployments.iter().rfind(|deployment| Some(deployment.release) == pin.what.release);
        intent.held = kept.map(|deployment| deployment.intent.held.clone()).unwrap_or_default();
        Ok(Target { intent, outline: self.outline_of(&pin.what)? })
    }

    fn outline_of(&self, pin: &Pin) -> Known<Arc<Outline>> {
        match pin.release.filter(|id| self.state.deployments.iter().any(|deployment| deployment.release == *id)) {
            Some(id) => Ok(self.facts.release(id)?.outline.clone()),
            None => self.facts.outline(&pin.commit.id),
        }
    }

    /// The field in git is no way round the gates: they apply unless the environment has run that release before.
    fn pinned_in_git(&self, revision: &str, choice: &mut Choice) -> Known<Option<Target>> {
        let is_named = |kept: &&Deployment| kept.intent.commit.id.as_str().starts_with(revision);
        if self.environment.definer == Definer::Inline
            && let Some(Deployment { intent: Intent { commit, .. }, release, .. }) =
                self.state.deployments.iter().rfind(is_named)
        {
            choice.waiting.push(Waiting::Pinned { commit: commit.id.clone(), by: None, only: None });
            let outline = self.facts.release(*release)?.outline.clone();
            return Ok(Some(Target { intent: Intent::new(commit.clone(), Cause::Pin), outline }));
        }
        let commit = self.facts.revision(revision)?;
        choice.waiting.push(Waiting::Pinned { commit: commit.id.clone(), by: None, only: None });
        let outline = self.facts.outline(&commit.id)?;
        let has_run = self.state.deployments.iter().any(|deployment| deployment.content == outline.content);
        let target = match has_run {
            true => Some(Target { intent: Intent::new(commit, Cause::Pin), outline }),
            false => self.gated(commit, choice)?,
        };
        Ok(target.map(|target| Target { intent: Intent { cause: Cause::Pin, ..target.intent }, ..target }))
    }

    pub(super) fn live_release(&self) -> Known<Option<Arc<Release>>> {
        self.state.live().map(|live| self.facts.release(live.release)).transpose()
    }

    pub(super) fn live_target(&self) -> Known<Option<Target>> {
        Ok(self.state.live().zip(self.live_release()?).map(|(live, release)| {
            let intent = Intent { hurried: false, obeys: BTreeSet::new(), ..live.intent.clone() };
            Target { intent, outline: release.outline.clone() }
        }))
    }
}

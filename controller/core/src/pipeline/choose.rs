//! Who wins, from the top: `rollback`, `pause`, `pin`, `promote`, the pipeline.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Caller, Choice, Known, Need, Situation, Target, Unsure, holds, pause};
use crate::model::{Blueprint, Definer};
use crate::report::{Problem, Reason, Waiting};
use crate::state::{Cause, Deployment, Failure, Intent, Pin, Serial, Signed};
use crate::{Outline, Release, ResourceKey};

impl Situation<'_> {
    pub fn choose(&self) -> Result<Choice, Need> {
        let mut choice = Choice { waiting: holds(self.environment, self.controls), ..Choice::default() };
        match self.target(&mut choice) {
            Ok(target) => choice.target = target,
            Err(Unsure::Problem(problem)) => choice.problems.push(problem),
            Err(Unsure::Need(need)) => return Err(need),
        }
        for commit in choice.waiting.iter().filter(|it| it.is_after_failure()).filter_map(Waiting::commit) {
            let own = self.state.failures_against(commit).find(|failure| failure.commit.id == *commit);
            choice.problems.extend(own.or(self.state.failure.as_ref()).into_iter().flat_map(|it| it.problems.clone()));
        }
        Ok(choice)
    }

    fn target(&self, choice: &mut Choice) -> Known<Option<Target>> {
        if let Some(rollback) = self.rollback()? {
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
                None => None,
            },
        };
        let Some(target) = commanded else { return Ok(None) };
        let target = self.with_holds(target, &BTreeSet::new())?;
        let blocked = self.blocked_by_failure(&target);
        choice.waiting.extend(blocked.clone());
        Ok(blocked.is_none().then_some(target))
    }

    fn is_unspent(&self, serial: Serial) -> bool {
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
        self.with_holds(target, &BTreeSet::new()).map(Some)
    }

    fn pinned(&self, pin: &Signed<Pin>, cause: Cause) -> Known<Target> {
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

    fn live_target(&self) -> Known<Option<Target>> {
        Ok(self.state.live().zip(self.live_release()?).map(|(live, release)| {
            let intent = Intent { hurried: false, obeys: BTreeSet::new(), ..live.intent.clone() };
            Target { intent, outline: release.outline.clone() }
        }))
    }

    /// Puts into the target the resources that must not follow it: those that are pinned or paused, those that an
    /// upstream held back, and with `apply --only` all the others.
    pub(super) fn with_holds(&self, mut target: Target, held_upstream: &BTreeSet<ResourceKey>) -> Known<Target> {
        let only = self.caller.apply().map(|apply| &apply.only).filter(|only| !only.is_empty());
        let only = only.filter(|_| target.intent.cause == Cause::Pipeline);
        let staying: BTreeSet<&ResourceKey> = match target.intent.cause {
            Cause::Rollback => BTreeSet::new(),
            _ => held_upstream.iter().chain(self.controls.paused_only.keys()).collect(),
        };
        if only.is_none() && staying.is_empty() && self.controls.pinned_only.is_empty() {
            return Ok(target);
        }

        let live = self.live_target()?;
        let mut base = target.outline.blueprint.clone();
        let mut parts = Vec::new();
        let mut take = |key: &ResourceKey, from: Option<&Target>, intent: &mut Intent| {
            parts.push((key.clone(), from.and_then(|from| from.outline.blueprint.resources.get(key).cloned())));
            let commit =
                from.map_or(&intent.commit.id, |from| from.intent.held.get(key).unwrap_or(&from.intent.commit.id));
            intent.held.insert(key.clone(), commit.clone());
        };

        if let Some(only) = only {
            let chosen = target.clone();
            let resources = live.as_ref().map(|live| live.outline.blueprint.resources.clone()).unwrap_or_default();
            let admission = live.as_ref().map_or(base.admission, |live| live.outline.blueprint.admission.clone());
            base = Blueprint { resources, admission, ..base };
            target.intent = Intent { cause: Cause::Partial, ..live.clone().map_or(target.intent, |live| live.intent) };
            only.iter().for_each(|key| take(key, Some(&chosen), &mut target.intent));
        }
        for key in staying {
            take(key, live.as_ref(), &mut target.intent);
        }
        for (key, pin) in &self.controls.pinned_only {
            let is_due = self.is_unspent(pin.serial);
            let is_rolling_back = target.intent.cause == Cause::Rollback;
            // `pause` outranks a pin and `rollback` outranks both, and a new pin is not for a rollback to carry out.
            let waits = if is_rolling_back {
                is_due && !pin.what.rollback
            } else {
                self.controls.paused_only.contains_key(key)
            };
            if is_rolling_back && !is_due {
                // If it was rejected, it is not what is live, and a rollback would send it out unchecked.
                take(key, live.as_ref(), &mut target.intent);
            } else if !waits {
                take(key, Some(&self.pinned(pin, Cause::Pin)?), &mut target.intent);
                target.intent.obeys.extend(is_due.then_some(pin.serial));
            }
        }

        let unmixable = |why| {
            Problem::new(
                Reason::InvalidCommit,
                format!("the resources of different commits do not fit together: {why}"),
            )
            .hint("name the other resource with `--only` too, or lift the pin or the pause")
        };
        Ok(Target { intent: target.intent, outline: Arc::new(Outline::mix(base, parts).map_err(unmixable)?) })
    }

    pub(super) fn blocked_by_failure(&self, target: &Target) -> Option<Waiting> {
        let failures = self.state.failures_against(&target.intent.commit.id);
        failures.filter(|it| it.is_repeated_by(&target.outline)).find_map(|failure| self.blocked_by(failure, target))
    }

    fn blocked_by(&self, failure: &Failure, target: &Target) -> Option<Waiting> {
        let is_overruled = self.controls.retry.iter().chain(&target.intent.obeys).any(|serial| *serial > failure.after);
        // Whoever saves or applies in a sandbox is there to see it fail again.
        let is_overruled = is_overruled || self.environment.copy_of.is_some();
        if is_overruled || self.state.live().is_some_and(|live| live.content == target.outline.content) {
            return None;
        }
        let commit = target.intent.commit.id.clone();
        if failure.is_rejection() {
            return Some(Waiting::Rejected { commit });
        }
        let is_early = *self.caller == Caller::Controller && self.now < failure.retry_at();
        is_early.then(|| Waiting::Retry { commit, until: failure.retry_at() })
    }
}

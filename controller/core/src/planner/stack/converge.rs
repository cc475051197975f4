//! Brings a stack to git: waits until it is at rest, sees what became of the last attempt, and makes the next.

use itertools::Itertools;

use super::ask::Remote;
use super::change_set::{PREFIX, sweep};
use super::detect::{detect, sort_out};
use super::goal::Goal;
use super::mark;
use super::watch::{cause, watch};
use crate::Digest;
use crate::cloud::{ChangeSetKind, LiveStack, Reply, StackAction, StackQuery, Standing};
use crate::field::Field;
use crate::planner::{Context, Decided, Owned, Purpose, Subject, fail, wait};
use crate::report::{Problem, Reason, Waiting};
use crate::state::{Few, Held, Obstacle, Running, StackContent, Trial};

/// Passes once the stack is at rest and equal to git, with its description fresh in `Seen`.
pub fn converge(cx: &Context, subject: &Subject) -> Decided<()> {
    let live = at_rest(cx, subject)?;
    cx.require_title(subject, mark(cx, subject.place())?)?;
    let goal = Goal::new(cx, subject)?;
    reach(&goal, live)?;
    subject.drop_stale_tags(&goal.tags)
}

/// The same, for a stack that is at rest and may be changed.
pub fn reach(goal: &Goal, live: Option<&LiveStack>) -> Decided<()> {
    let cx = goal.cx;
    let (drifted, tolerated) = goal.resource_drift()?;
    let trial = Trial {
        content: goal.content,
        drift: (!drifted.is_empty()).then(|| Digest::of(&drifted)),
        occasion: Digest::of(&(cx.terms.sequence, cx.terms.purpose as u8, cx.controls.retry)),
    };
    let attempt = Attempt { goal, live, trial, drifted, tolerated };
    attempt.conclude()?;
    attempt.bring_content()?;
    sweep(goal.remote)?;
    attempt.protect()
}

/// The name of the change set for a trial.
pub fn name_of(trial: &Trial, before: Option<Digest>) -> String {
    format!("{PREFIX}{}", Digest::of(&(trial, before)).short())
}

/// Whether this pass has started the operation of this name. `None` if it has not tried, or does not know.
pub fn has_started(remote: Remote, name: &str) -> Option<bool> {
    let mut replies = remote.attempts().filter_map(|(action, reply)| match action {
        StackAction::ExecuteChangeSet { name: it, .. } | StackAction::Update { name: it, .. } if it == name => reply,
        _ => None,
    });
    replies.next().map(|reply| *reply == Reply::Done)
}

pub fn at_rest<'a>(cx: &Context<'a>, subject: &Owned<'a>) -> Decided<Option<&'a LiveStack>> {
    let remote = Remote { seen: cx.seen, place: subject.place() };
    let live = remote.stack()?;
    let revision = live.and_then(LiveStack::revision);
    if let Some(running @ Running { during: None, .. }) = &subject.record.stack.running
        && has_started(remote, &name_of(&running.trial, running.before)) == Some(true)
    {
        // A read just after the start may still show the stack as it was.
        if revision == running.before {
            return watch(remote, None);
        }
        subject.note(|record| record.stack.running = Some(Running { during: revision, ..running.clone() }))?;
    }
    match live {
        Some(live) if live.status.standing() == Standing::Busy => watch(remote, Some(live)),
        _ => Ok(live),
    }
}

impl Goal<'_> {
    /// What detection found, if it ran in this pass: the fields to heal, and those under `ignore`. After an attempt to
    /// heal them it runs again, to tell what cannot be healed from what drifts again later.
    fn resource_drift(&self) -> Decided<(Vec<Field>, Vec<Field>)> {
        let has_reverted = self
            .remote
            .attempts()
            .any(|(action, _)| matches!(action, StackAction::CreateChangeSet { kind: ChangeSetKind::RevertDrift, .. }));
        if self.cx.terms.purpose != Purpose::Heal || !(has_reverted || self.remote.knows(StackQuery::StartDetection)) {
            return Ok(Default::default());
        }
        Ok(sort_out(detect(self.remote)?, &self.ignored))
    }
}

/// One trial on the stack as it is now.
#[derive(derive_more::Deref)]
pub struct Attempt<'a> {
    #[deref]
    pub goal: &'a Goal<'a>,
    pub live: Option<&'a LiveStack>,
    pub trial: Trial,
    pub drifted: Vec<Field>,
    /// Drift that is under `ignore`.
    pub tolerated: Vec<Field>,
}

impl Attempt<'_> {
    pub fn revision(&self) -> Option<Digest> {
        self.live.and_then(LiveStack::revision)
    }

    /// Records how the operation that was running ended.
    fn conclude(&self) -> Decided<()> {
        let revision = self.revision();
        let Some(running) = self.record().running.as_ref().filter(|it| it.before != revision) else { return Ok(()) };
        let mut record = self.record().clone();
        record.running = None;
        let is_in_hand = (running.trial.content, running.trial.occasion) == (self.trial.content, self.trial.occasion);
        let held = |problem| Some(Held { trial: self.trial, revision, by: Obstacle::Failed(problem) });
        let dynamic = if running.refreshes { running.trial.content.dynamic } else { record.applied.dynamic };
        match self.live.map(|live| (live, live.status.standing())) {
            None => {}
            Some((_, Standing::Sound)) if running.during == revision => {
                (record.applied, record.revision) = (StackContent { dynamic, ..running.trial.content }, revision);
                // Drift that a later pass finds may be new.
                let is_fresh = has_started(self.remote, &name_of(&running.trial, running.before)).is_some();
                if is_in_hand && is_fresh && running.trial.drift.is_some() && self.trial.drift.is_some() {
                    record.held = held(self.unhealable("a change set that reverts drift did not bring it back"));
                }
            }
            // After a crash it may have been someone else's operation, so the stack is compared afresh.
            Some((_, Standing::Sound)) => {
                (record.applied, record.revision) = (StackContent { dynamic, ..StackContent::default() }, revision);
            }
            Some((live, standing)) => {
                if standing == Standing::RolledBack && record.revision == running.before {
                    record.revision = revision;
                }
                if is_in_hand {
                    record.held = held(self.failure(live)?);
                }
            }
        }
        self.subject.note(|it| it.stack = record)
    }

    fn bring_content(&self) -> Decided<()> {
        let held = self.record().held.as_ref().filter(|it| (it.trial, it.revision) == (self.trial, self.revision()));
        match held.map(|held| &held.by) {
            Some(Obstacle::Destructive(_)) if self.may_destroy() => {}
            Some(obstacle) => return self.report(obstacle),
            None => {}
        }
        match self.live {
            Some(live) if self.differences(live)?.is_empty() && !self.lags() && self.drifted.is_empty() => {
                self.accept()
            }
            _ => self.update(),
        }
    }

    /// Records that the stack is as git has it.
    pub fn accept(&self) -> Decided<()> {
        self.subject.note(|record| {
            let stack = &mut record.stack;
            (stack.applied, stack.revision) = (self.content, self.revision());
            (stack.running, stack.held) = (None, None);
            stack.exports.clone_from(&self.links.exports);
            stack.irreplaceable = self.live.map(|live| self.irreplaceable_once_deployed(live)).unwrap_or_default();
            stack.dropped.retain(|part| !self.has(part));
        })
    }

    /// Remembers the obstacle, so that the same trial is not made again.
    pub fn hold(&self, by: Obstacle) -> Decided<()> {
        let held = Held { trial: self.trial, revision: self.revision(), by: by.clone() };
        self.subject.note(|record| (record.stack.held, record.stack.running) = (Some(held), None))?;
        self.report(&by)
    }

    fn report(&self, obstacle: &Obstacle) -> Decided<()> {
        sweep(self.remote)?;
        match obstacle {
            Obstacle::Destructive(losses) => self.withhold(losses.clone()),
            // The commit is not at fault. The next check reports it.
            Obstacle::Unrefreshed(_) if self.cx.terms.purpose != Purpose::Heal => Ok(()),
            Obstacle::Unrefreshed(problem) | Obstacle::Failed(problem) => fail(problem.clone()),
        }
    }

    /// Only a commit can be approved.
    pub fn may_destroy(&self) -> bool {
        self.cx.terms.purpose == Purpose::Rollout && self.cx.may_destroy(&self.cx.terms.commit)
    }

    /// Stops short of changes that are not approved.
    pub fn withhold(&self, losses: Few<String>) -> Decided<()> {
        let doing = match self.cx.terms.purpose {
            Purpose::Rollout => {
                return wait(Waiting::Destructive { commit: self.cx.terms.commit.clone(), changes: losses });
            }
            Purpose::Return => "going back",
            Purpose::Heal | Purpose::Observe => "bringing it to git",
        };
        fail(
            Problem::new(Reason::CannotConverge, format!("the stack stays as it is, because {doing} would {losses}"))
                .hint("commit the stack as it should be; if that is destructive, it waits for `approve --destructive`"),
        )
    }

    pub fn unhealable(&self, why: &str) -> Problem {
        Problem::new(Reason::CannotConverge, format!("{} has drifted, and {why}", self.drifted.iter().join(", ")))
            .hint("change it back by hand, put the change in the template, or list it under `ignore`")
    }

    fn failure(&self, live: &LiveStack) -> Decided<Problem> {
        let cause = cause(self.remote, live)?;
        let message = format!("{}{} (the stack is in {})", cause.subject, self.quote(&cause.reason), live.status);
        let home = &self.cx.terms.environment.home.name;
        Ok(Problem::new(Reason::StackRolledBack, message)
            .hint(format!("commit a fix, or mend the cause and run `driftless retry {home}`")))
    }

    fn protect(&self) -> Decided<()> {
        let wanted = self.settings.termination_protection;
        // A read can lag behind the write that set it, and once it is forgotten it counts as someone else's.
        let has_left_git = self.record().protected && !wanted && !self.ignored.has("terminationProtection");
        if self.live.is_some_and(|live| has_left_git || self.protection(live).is_some()) {
            self.subject.claim(|record| record.stack.protected |= wanted)?;
            if !self.remote.did(&StackAction::Protect(wanted)) {
                return self.remote.write(StackAction::Protect(wanted));
            }
        }
        self.subject.note(|record| record.stack.protected = wanted)
    }
}

//! Changes a stack that differs from git.

use itertools::Itertools;
use serde_json::Value;

use super::change_set::{deletion, sweep};
use super::changes::ResourceChange;
use super::converge::{Attempt, has_started, name_of};
use super::delete::delete_stack;
use super::estimate::estimate;
use super::goal::Goal;
use super::watch::watch;
use crate::Secret;
use crate::cloud::{ChangeSet, ChangeSetKind, ChangeSetState, LiveStack, StackAction, StackStatus, Standing};
use crate::field::Field;
use crate::model::{Capability, Source};
use crate::planner::{Decided, OWNER_TAG, Purpose, fail};
use crate::report::{Drift, Problem, Reason};
use crate::state::{Few, Obstacle, Running};
use crate::template::Template;

impl Attempt<'_> {
    pub fn update(&self) -> Decided<()> {
        let name = name_of(&self.trial, self.revision());
        let kind = match self.live {
            None => ChangeSetKind::Create,
            Some(live) => self.prepare(live)?,
        };
        match (has_started(self.remote, &name), self.live) {
            (Some(true), _) => return fail(interference("was deleted as soon as it was made")),
            (Some(false), Some(live)) => return self.found_nothing_to_do(live),
            _ => {}
        }
        let Some(change_set) = self.change_set(&name, kind, self.live)? else {
            return fail(interference("lost its change set"));
        };
        match (&change_set.state, self.live) {
            (ChangeSetState::Ready, _) => self.execute(name, kind, change_set),
            (ChangeSetState::Empty, Some(live)) => self.update_directly(name, live),
            (ChangeSetState::Failed(reason), _) => self.hold(Obstacle::Failed(self.refusal(reason))),
            (ChangeSetState::Empty, None) => self.hold(Obstacle::Failed(self.refusal(&"it makes no resource".into()))),
            // The answer to ExecuteChangeSet was lost, or someone else's update came first.
            (ChangeSetState::Spent | ChangeSetState::Busy, _) => watch(self.remote, None),
        }
    }

    /// Does what the stack's status and its importers call for, before any change set.
    fn prepare(&self, live: &LiveStack) -> Decided<ChangeSetKind> {
        match live.status.standing() {
            Standing::Stillborn => delete_stack(self.cx, self.subject, live)?,
            Standing::HalfDeleted => {
                self.require_approval(vec![format!("finish deleting {}, and make it again", self.subject.address)])?;
                delete_stack(self.cx, self.subject, live)?;
            }
            Standing::Stuck => return fail(stuck(live, &self.remote.place.name)),
            _ => {}
        }
        if self.is_adopting(live) {
            self.require_approval(self.forgotten_parameters(live))?;
        }
        self.require_approval(self.returning(live)?)?;
        self.free_exports(live)?;
        Ok(if self.drifted.is_empty() { ChangeSetKind::Update } else { ChangeSetKind::RevertDrift })
    }

    pub fn require_approval(&self, losses: Vec<String>) -> Decided<()> {
        if losses.is_empty() || self.may_destroy() { Ok(()) } else { self.withhold(losses.into_iter().collect()) }
    }

    /// A parameter that git leaves out falls to its default, not to the value that an adopted stack has.
    fn forgotten_parameters(&self, live: &LiveStack) -> Vec<String> {
        let is_reset = |name: &&String| {
            let is_left_out =
                self.declared.contains_key(name.as_str()) && !self.settings.parameters.contains_key(*name);
            let differs = self.is_no_echo(name) || self.changed_parameters(live).contains(name.as_str());
            is_left_out && differs && !self.ignores_parameter(name)
        };
        let loss = |name| format!("reset the parameter {name} of {} to its default", self.subject.address);
        live.parameters.keys().filter(is_reset).map(loss).collect()
    }

    fn execute(&self, name: String, kind: ChangeSetKind, change_set: &ChangeSet) -> Decided<()> {
        let mut changes = if self.live.is_some() { self.changes(change_set, self.top(self.live))? } else { Vec::new() };
        if let Some(live) = self.live
            && let Some(problem) = self.replaced_exports(live, &changes)?
        {
            sweep(self.remote)?;
            return fail(problem);
        }
        if let Some(problem) = self.skipped_retention(&changes) {
            return self.hold(Obstacle::Failed(problem));
        }
        let is_touched =
            |field: &&Field| changes.iter().any(|change| Field::from(change.logical_id.as_str()).covers(field));
        if let Some(field) = self.tolerated.iter().find(is_touched).filter(|_| !self.drifted.is_empty()) {
            let why = format!("CloudFormation cannot revert that without reverting {field}, which is under `ignore`");
            return self.hold(Obstacle::Failed(self.unhealable(&why)));
        }
        changes.extend(self.unseen_changes());
        if let Some(obstacle) = self.obstacle(&changes)? {
            return self.hold(obstacle);
        }
        if self.remote.did(&deletion(&change_set.id)) {
            // The approval came after this pass had given the change set up.
            return self.create_change_set(&name, kind, self.live);
        }
        let without_rollback = self.live.is_some_and(|live| live.status.standing() == Standing::Halted);
        let action = StackAction::ExecuteChangeSet { name, id: change_set.id.clone(), without_rollback };
        self.start(action, &changes)
    }

    /// An empty change set cannot be executed, though outputs or imports may differ, and it may overlook a new value
    /// behind `Fn::GetStackOutput`. UpdateStack takes those up.
    fn update_directly(&self, name: String, live: &LiveStack) -> Decided<()> {
        let is_visible = |drift: &Drift| !drift.field.as_str().starts_with("parameters");
        let differs = self.differences(live)?.iter().any(is_visible) || self.changed_parameters(live).next().is_some();
        if !differs && (self.resolves_ssm || !self.is_known_to_lag()) {
            return self.found_nothing_to_do(live);
        }
        let at_risk = self.unseen_changes();
        if let Some(obstacle) = self.obstacle(&at_risk)? {
            return self.hold(obstacle);
        }
        let mut request = self.request(Some(live))?;
        // The change set has just run the same macros.
        request.capabilities.insert(Capability::AutoExpand);
        self.start(StackAction::Update { name, request }, &at_risk)
    }

    /// Any update takes up new values behind dynamic references, though its change set may not show them.
    fn unseen_changes(&self) -> Vec<ResourceChange> {
        if self.is_known_to_lag() { refresh_changes("", self.template) } else { Vec::new() }
    }

    /// What keeps these changes from being made, if anything does.
    fn obstacle(&self, changes: &[ResourceChange]) -> Decided<Option<Obstacle>> {
        let unlisted = self.live.map(|live| self.unlisted_losses(live, changes)).transpose()?.unwrap_or_default();
        let listed = changes.iter().filter_map(|it| it.loss(&self.remote.place.name));
        let losses: Few<String> = listed.chain(unlisted).unique().collect();
        let Some(live) = self.live.filter(|_| losses.total > 0 && !self.may_destroy()) else { return Ok(None) };
        let is_refresh = self.cx.terms.purpose == Purpose::Heal && self.is_known_to_lag();
        Ok(Some(if is_refresh && self.drifted.is_empty() && self.differences(live)?.is_empty() {
            unrefreshed(&format!("an update would {losses}"))
        } else {
            Obstacle::Destructive(losses)
        }))
    }

    /// Anyone else's update takes up the current values too.
    fn is_known_to_lag(&self) -> bool {
        let is_untouched = self.live.is_some() && self.record().revision == self.revision();
        is_untouched && self.lags() && self.record().applied.dynamic.is_some()
    }

    fn found_nothing_to_do(&self, live: &LiveStack) -> Decided<()> {
        if live.status.standing() == Standing::Halted {
            self.hold(Obstacle::Failed(stuck(live, &self.remote.place.name)))
        } else if !self.drifted.is_empty() {
            self.hold(Obstacle::Failed(self.unhealable("CloudFormation finds nothing that it can revert")))
        } else if self.is_known_to_lag() {
            self.subject.note(|record| {
                let applied = &mut record.stack.applied;
                (applied.visible, applied.hidden) = (self.content.visible, self.content.hidden);
            })?;
            self.hold(unrefreshed(if self.resolves_ssm {
                "CloudFormation reads {{resolve:ssm:…}} again only when the template or a parameter changes"
            } else {
                "CloudFormation finds nothing to update"
            }))
        } else {
            self.accept()
        }
    }

    fn start(&self, action: StackAction, changes: &[ResourceChange]) -> Decided<()> {
        self.live.map_or(Ok(()), |live| self.record_original(live))?;
        let differences = self.live.map(|live| self.differences(live)).transpose()?.unwrap_or_default();
        let is_input =
            |drift: &Drift| ["template", "parameters"].iter().any(|it| Field::from(*it).covers(&drift.field));
        let refreshes =
            !self.resolves_ssm || differences.is_empty() && self.drifted.is_empty() || differences.iter().any(is_input);
        self.subject.claim(|record| {
            record.tags.extend(self.tags.keys().filter(|key| *key != OWNER_TAG).cloned());
            record.stack.running =
                Some(Running { trial: self.trial, before: self.revision(), during: None, refreshes });
            record.stack.exports.extend(self.links.exports.iter().cloned());
            if let Some(live) = self.live {
                record.stack.irreplaceable = self.irreplaceable(live);
                record.stack.dropped.extend(self.dropping(live, changes));
            }
            if changes.iter().any(|change| change.discards) {
                record.stack.replaced_in = Some(self.cx.terms.sequence);
            }
        })?;
        self.remote.write(action)
    }
}

impl Goal<'_> {
    pub fn refusal(&self, reason: &Secret) -> Problem {
        Problem::new(Reason::Refused, format!("CloudFormation refuses the change: {}", self.quote(reason)))
    }
}

/// What a new value behind a dynamic reference or `Fn::GetStackOutput` may do, in nested templates too.
fn refresh_changes(path: &str, template: &Template) -> Vec<ResourceChange> {
    let Some(document) = template.document() else { return Vec::new() };
    let is_stale =
        |value: &Value| ["{{resolve:ssm:", "Fn::GetStackOutput"].iter().any(|it| value.to_string().contains(it));
    // A nested stack may be handed the value.
    let own = estimate(Some(document), document, &|_| !path.is_empty(), &is_stale);
    let nested = template.assets().filter_map(|source| match source {
        Source::Template(nested) => Some(refresh_changes(&format!("{}: ", nested.path), nested)),
        _ => None,
    });
    own.iter().map(|change| ResourceChange::new(path, change)).chain(nested.flatten()).collect()
}

fn unrefreshed(why: &str) -> Obstacle {
    let message =
        format!("a value that the template reads by itself has changed, and the stack keeps the old one: {why}");
    let hint = "pass the value as a parameter, with `${ssm:…}` or `${stack:…}`, so that change sets see it";
    Obstacle::Unrefreshed(Problem::new(Reason::CannotConverge, message).hint(hint))
}

fn interference(what: &str) -> Problem {
    Problem::new(Reason::Refused, format!("the stack {what}")).hint("find out who else is changing it, and try again")
}

fn stuck(live: &LiveStack, name: &str) -> Problem {
    let command = match live.status {
        StackStatus::UpdateRollbackFailed => "continue-update-rollback",
        StackStatus::CreateFailed | StackStatus::UpdateFailed => "rollback-stack",
        StackStatus::RollbackFailed => "delete-stack",
        _ => "describe-stack-events",
    };
    Problem::new(Reason::CannotConverge, format!("the stack is in {}, which needs a person", live.status))
        .hint(format!("mend what its events name, and run `aws cloudformation {command} --stack-name {name}`"))
}

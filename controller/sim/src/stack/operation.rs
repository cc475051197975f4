//! Creations, updates and deletions: they start, take their time, and end or roll back.

use driftless_core::cloud::StackStatus::*;
use driftless_core::cloud::*;
use driftless_core::model::{ParameterKind, ParameterSettings};
use driftless_core::template::NESTED_STACK;
use tokio::time::Instant;

use super::build::{Built, Made, build};
use super::{Stack, timestamp};
use crate::world::{Outcome, Scope, require, valid};

/// The end of the operation that is under way.
pub struct Pending {
    pub ends: Instant,
    /// `None` once it is deleted.
    status: Option<StackStatus>,
    reason: String,
    built: Built,
}

pub fn updatable<'a>(scope: &'a mut Scope, name: &str) -> Outcome<&'a mut Stack> {
    let stack = scope.here.stacks.top(name)?;
    let refusal = format!("Stack:{name} is in {} state and can not be updated.", stack.status);
    let standing = stack.status.standing();
    require(!matches!(standing, Standing::Busy | Standing::Shell), ErrorKind::Conflict, &refusal)?;
    valid(matches!(standing, Standing::Sound | Standing::RolledBack | Standing::Halted), &refusal)?;
    Ok(stack)
}

pub fn update_directly(scope: &mut Scope, name: &str, request: &StackRequest) -> Outcome<Reply> {
    let before = updatable(scope, name)?.built.clone();
    let after = build(scope, &before, request)?;
    // A new description or a comment is no update.
    if after.as_ref().is_ok_and(|after| Built { text: before.text.clone(), ..after.clone() } == before) {
        return Ok(Reply::Stack(StackReply::Unchanged));
    }
    start(scope, name, after, false).map(|()| Reply::Done)
}

pub fn start(scope: &mut Scope, name: &str, after: Result<Built, String>, without_rollback: bool) -> Outcome {
    let stack = scope.here.stacks.top(name)?;
    let (before, is_new) = (stack.built.clone(), stack.status == ReviewInProgress);
    let (running, done, undone, halted) = match is_new {
        true => (CreateInProgress, CreateComplete, RollbackComplete, CreateFailed),
        false => (UpdateInProgress, UpdateComplete, UpdateRollbackComplete, UpdateFailed),
    };
    if let Some(after) = after.as_ref().ok().filter(|_| is_new) {
        stack.built =
            Built { id: before.id.clone(), tags: after.tags.clone(), text: after.text.clone(), ..Built::default() };
    }
    let unchanged = stack.built.clone();
    own_event(scope, &before.id, &running.to_string(), "User Initiated");
    let outcome = after.and_then(|after| {
        check_exports(scope, &before, Some(&after))?;
        work(scope, &before, &after).map(|()| after)
    });
    match outcome {
        Ok(after) => begin(scope, name, running, Some(done), String::new(), after),
        Err(reason) => {
            own_event(
                scope,
                &before.id,
                if is_new { "ROLLBACK_IN_PROGRESS" } else { "UPDATE_ROLLBACK_IN_PROGRESS" },
                &reason,
            );
            begin(scope, name, running, Some(if without_rollback { halted } else { undone }), String::new(), unchanged)
        }
    }
}

pub fn delete(scope: &mut Scope, id: &str) -> Outcome {
    let name = stack_name(id);
    let Some((stack, _)) = scope.here.stacks.find(id).filter(|it| it.0.status != DeleteInProgress) else {
        return Ok(());
    };
    valid(!stack.protected, "the stack cannot be deleted while TerminationProtection is enabled")?;
    require(stack.pending.is_none(), ErrorKind::Conflict, "the stack is busy")?;
    let (built, status) = (stack.built.clone(), stack.status.clone());
    own_event(scope, &built.id, "DELETE_IN_PROGRESS", "User Initiated");
    let (status, reason) = match check_exports(scope, &built, None) {
        Err(reason) => (Some(status), reason),
        Ok(()) => match work(scope, &built, &Built { id: built.id.clone(), ..Built::default() }) {
            Err(reason) => (Some(DeleteFailed), reason),
            Ok(()) => (None, String::new()),
        },
    };
    begin(scope, name, DeleteInProgress, status, reason, built)
}

fn begin(
    scope: &mut Scope,
    name: &str,
    running: StackStatus,
    status: Option<StackStatus>,
    reason: String,
    built: Built,
) -> Outcome {
    let length = scope.here.stacks.slow.remove(name).unwrap_or(scope.options.stack_time);
    let (changed_at, ends) = (timestamp(scope), scope.now + length);
    let stack = scope.here.stacks.top(name)?;
    stack.change_sets.iter_mut().for_each(|change_set| change_set.outdate());
    (stack.status, stack.changed_at) = (running, changed_at);
    stack.pending = Some(Pending { ends, status, reason, built });
    Ok(())
}

pub fn finish(scope: &mut Scope, name: &str) {
    let Some(mut stack) = scope.here.stacks.by_name.remove(name) else { return };
    let Some(Pending { status, reason, built, .. }) = stack.pending.take() else { return };
    let after = if status.is_some() { built } else { Built::default() };
    materialise(scope, &stack.built, &after);
    own_event(
        scope,
        &stack.built.id,
        &status.as_ref().map_or("DELETE_COMPLETE".to_owned(), ToString::to_string),
        &reason,
    );
    if let Some(status) = status {
        scope.here.stacks.by_name.insert(name.to_owned(), Stack { status, reason, built: after, ..stack });
    }
}

fn check_exports(scope: &Scope, before: &Built, after: Option<&Built>) -> Result<(), String> {
    let stacks = &scope.here.stacks;
    let (old, new) = (before.family(), after.map(Built::family).unwrap_or_default());
    let is_own = |name: &str| old.iter().any(|built| stack_name(&built.id) == name);
    for (export, value) in old.iter().flat_map(|built| &built.exports) {
        let stays = new.iter().any(|built| built.exports.get(export) == Some(value));
        if let Some(importer) = stacks.importers(export).into_iter().find(|name| !stays && !is_own(name)) {
            return Err(format!("Export {export} cannot be changed or deleted as it is in use by {importer}"));
        }
    }
    let others = || stacks.all().filter(|(top, _)| top.built.id != before.id);
    let mut exports = new.iter().flat_map(|built| built.exports.keys());
    match exports.find(|export| others().any(|(_, built)| built.exports.contains_key(*export))) {
        Some(export) => Err(format!("Export with name {export} is already exported by another stack")),
        None => Ok(()),
    }
}

/// Logs the events of each resource that changes. When one fails, those in progress are cancelled.
fn work(scope: &mut Scope, before: &Built, after: &Built) -> Result<(), String> {
    let removed = before.resources.iter().filter(|(id, _)| !after.resources.contains_key(*id));
    let changed = after.resources.iter().filter(|(id, made)| before.resources.get(*id) != Some(made));
    let verb = |id| if before.resources.contains_key(id) { "UPDATE" } else { "CREATE" };
    let steps: Vec<_> =
        changed.map(|(id, it)| (verb(id), id, it)).chain(removed.map(|(id, it)| ("DELETE", id, it))).collect();
    for (verb, id, made) in &steps {
        event(scope, &after.id, id, Some(made), &format!("{verb}_IN_PROGRESS"), "");
    }
    for (index, (verb, id, made)) in steps.iter().enumerate() {
        let mut outcome = scope.here.stacks.doomed.get(*id).cloned().map_or(Ok(()), Err);
        if let Some(nested) = made.nested.as_deref().filter(|_| *verb != "DELETE") {
            own_event(scope, &nested.id, &format!("{verb}_IN_PROGRESS"), "");
            let old = before.resources.get(*id).and_then(|old| old.nested.clone()).unwrap_or_default();
            outcome = work(scope, &old, nested).map_err(|reason| {
                own_event(
                    scope,
                    &nested.id,
                    if *verb == "CREATE" { "DELETE_IN_PROGRESS" } else { "UPDATE_IN_PROGRESS" },
                    "",
                );
                format!("Embedded stack {} was not successful: {reason}", nested.id)
            });
        }
        if let Err(reason) = outcome {
            event(scope, &after.id, id, Some(made), &format!("{verb}_FAILED"), &reason);
            for (verb, id, made) in &steps[index + 1..] {
                event(scope, &after.id, id, Some(made), &format!("{verb}_FAILED"), "Resource creation cancelled");
            }
            return Err(format!("The following resource(s) failed: [{id}]"));
        }
        event(scope, &after.id, id, Some(made), &format!("{verb}_COMPLETE"), "");
    }
    Ok(())
}

fn own_event(scope: &mut Scope, stack: &str, status: &str, reason: &str) {
    event(scope, stack, stack_name(stack), None, status, reason);
}

fn event(scope: &mut Scope, stack: &str, logical_id: &str, made: Option<&Made>, status: &str, reason: &str) {
    let physical_id = made.map_or(stack, Made::physical_id);
    let event = StackEvent {
        at: timestamp(scope),
        logical_id: logical_id.to_owned(),
        physical_id: physical_id.to_owned(),
        resource_type: made.map_or(NESTED_STACK, |made| &made.kind).to_owned(),
        status: status.to_owned(),
        reason: reason.into(),
        is_own: made.is_none(),
    };
    scope.here.stacks.events.entry(stack.to_owned()).or_default().push(event);
}

/// Makes and removes the resources that other parts of the simulator know.
fn materialise(scope: &mut Scope, before: &Built, after: &Built) {
    fn resources(built: &Built) -> Vec<&Made> {
        built.family().into_iter().flat_map(|built| built.resources.values()).collect()
    }
    let (old, new) = (resources(before), resources(after));
    let is_gone = |made: &&&Made| {
        !made.retained_on_delete && !new.iter().any(|it| (&it.kind, &it.name) == (&made.kind, &made.name))
    };
    for made in old.iter().filter(is_gone) {
        match made.kind.as_str() {
            "AWS::SSM::Parameter" => scope.here.parameters.delete(&made.name),
            "AWS::CloudWatch::Alarm" => drop(scope.here.alarms.remove(&made.name)),
            _ => {}
        }
    }
    for made in new.iter().filter(|made| !old.contains(made)) {
        match made.kind.as_str() {
            "AWS::SSM::Parameter" => {
                let value = made.resolved.get("Value").and_then(|value| value.as_str()).unwrap_or_default().into();
                let settings =
                    ParameterSettings { value, kind: ParameterKind::String, description: String::new(), kms_key: None };
                // One whose name or value SSM refuses stays absent.
                scope.here.parameters.put(&made.name, &settings).ok();
            }
            "AWS::S3::Bucket" => drop(crate::s3::create(scope, &made.name)),
            "AWS::CloudWatch::Alarm" => drop(scope.here.alarms.entry(made.name.clone()).or_insert(AlarmState::Ok)),
            _ => {}
        }
    }
}

//! CloudFormation. A template is evaluated, and its resources get names and attributes. Of those, only SSM parameters,
//! buckets and alarms come to exist.

mod build;
mod change_set;
mod console;
mod operation;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use build::Built;
use change_set::Planned;
use driftless_core::cloud::*;
use jiff::Timestamp;
use operation::Pending;
use tokio::time::Instant;

use crate::world::{Outcome, Refusal, Scope, valid};

/// One account's stacks in one region.
#[derive(Default)]
pub(crate) struct Stacks {
    by_name: BTreeMap<String, Stack>,
    /// By stack id, oldest first. They outlive their stack.
    events: BTreeMap<String, Vec<StackEvent>>,
    /// Why any change to a resource with this logical id fails.
    doomed: BTreeMap<String, String>,
    /// How long the next operation on each of these stacks takes, in place of the usual time.
    slow: BTreeMap<String, Duration>,
    epoch: Option<Instant>,
    last_time: Timestamp,
}

struct Stack {
    built: Built,
    status: StackStatus,
    reason: String,
    changed_at: Timestamp,
    protected: bool,
    change_sets: Vec<Planned>,
    pending: Option<Pending>,
    /// When the latest drift detection ends, and what it finds.
    detection: Option<(Instant, Vec<ResourceDrift>)>,
}

impl Stacks {
    /// Every stack, nested ones too, each with its top stack.
    fn all(&self) -> impl Iterator<Item = (&Stack, &Built)> {
        self.by_name.values().flat_map(|top| top.built.family().into_iter().map(move |built| (top, built)))
    }

    fn find(&self, stack: &str) -> Option<(&Stack, &Built)> {
        match self.by_name.get(stack_name(stack)) {
            Some(top) => (!stack.starts_with("arn:") || top.built.id == stack).then_some((top, &top.built)),
            None => self.all().find(|(_, built)| stack_name(&built.id) == stack_name(stack)),
        }
    }

    fn top(&mut self, name: &str) -> Outcome<&mut Stack> {
        self.by_name.get_mut(name).ok_or_else(|| Refusal::new(ErrorKind::Conflict, "the stack does not exist"))
    }

    fn importers(&self, export: &str) -> BTreeSet<String> {
        let importers = self.all().filter(|(_, built)| built.imports.contains(export));
        importers.map(|(_, built)| stack_name(&built.id).to_owned()).collect()
    }

    fn describe(&self, name: &str) -> Option<LiveStack> {
        let (top, built) = self.find(name)?;
        let hide = |(name, (argument, no_echo)): (&String, &(LiveArgument, bool))| {
            (
                name.clone(),
                if *no_echo { LiveArgument { value: "****".into(), resolved: None } } else { argument.clone() },
            )
        };
        Some(LiveStack {
            id: built.id.clone(),
            status: top.status.clone(),
            reason: top.reason.clone(),
            changed_at: Some(top.changed_at),
            root: (built.id != top.built.id).then(|| top.built.id.clone()),
            parameters: built.parameters.iter().map(hide).collect(),
            outputs: built.outputs.clone(),
            exports: built.exports.clone(),
            role: built.role.clone(),
            protected: top.protected,
            tags: built.tags.clone(),
        })
    }
}

/// Never the same twice, so that every operation shows.
fn timestamp(scope: &mut Scope) -> Timestamp {
    let stacks = &mut scope.here.stacks;
    let now = scope.options.start + (scope.now - *stacks.epoch.get_or_insert(scope.now));
    stacks.last_time = now.max(stacks.last_time + Duration::from_millis(1));
    stacks.last_time
}

/// Runs before every call in the region, to finish the operations whose time has come.
pub(crate) fn settle(scope: &mut Scope) {
    scope.here.stacks.epoch.get_or_insert(scope.now);
    let is_due = |stack: &Stack| stack.pending.as_ref().is_some_and(|pending| pending.ends <= scope.now);
    let due: Vec<String> = scope.here.stacks.by_name.iter().filter(|it| is_due(it.1)).map(|it| it.0.clone()).collect();
    due.iter().for_each(|name| operation::finish(scope, name));
}

pub(crate) fn read(scope: &mut Scope, name: &str, query: &StackQuery) -> Outcome<StackAnswer> {
    let (now, stacks) = (scope.now, &scope.here.stacks);
    let built = |stack: &str| stacks.find(stack).map(|(_, built)| built);
    let top = stacks.by_name.get(name);
    let detection = top.and_then(|top| top.detection.as_ref());
    Ok(match query {
        StackQuery::Describe => StackAnswer::Describe(stacks.describe(name).map(Box::new)),
        StackQuery::Template { stack } | StackQuery::Processed { stack } => {
            StackAnswer::Template(built(stack).map(|built| built.text.replace(|c: char| !c.is_ascii(), "?")))
        }
        StackQuery::Resources { stack } => {
            let resources = built(stack).into_iter().flat_map(|built| &built.resources);
            StackAnswer::Resources(resources.map(|(id, it)| (id.clone(), it.physical_id().to_owned())).collect())
        }
        StackQuery::Events { stack, since } => {
            let id = built(stack).map_or(stack, |built| &built.id);
            let mut events: Vec<_> = stacks.events.get(id).into_iter().flatten().rev().cloned().collect();
            events.truncate(StackEvent::select(&events, *since).unwrap_or(usize::MAX));
            events.reverse();
            StackAnswer::Events(events)
        }
        StackQuery::Importers(export) => StackAnswer::Importers(stacks.importers(export)),
        StackQuery::ChangeSets => StackAnswer::ChangeSets(
            top.into_iter().flat_map(|top| &top.change_sets).map(|it| it.summary(now)).collect(),
        ),
        StackQuery::ChangeSet(wanted) => {
            StackAnswer::ChangeSet(top.and_then(|top| top.change_sets.iter().find_map(|it| it.describe(wanted, now))))
        }
        StackQuery::DetectionEnded(_) => StackAnswer::DetectionEnded(detection.is_none_or(|(ends, _)| *ends <= now)),
        StackQuery::Drifts => {
            StackAnswer::Drifts(detection.filter(|(ends, _)| *ends <= now).map(|it| it.1.clone()).unwrap_or_default())
        }
        StackQuery::StartDetection => StackAnswer::StartDetection(start_detection(scope, name)),
    })
}

fn start_detection(scope: &mut Scope, name: &str) -> Option<String> {
    let stack = scope.here.stacks.by_name.get_mut(name)?;
    if !matches!(stack.status.standing(), Standing::Sound | Standing::RolledBack) {
        return None;
    }
    let drifts = stack.built.resources.iter().filter_map(|(id, resource)| {
        Some(ResourceDrift { logical_id: id.clone(), properties: resource.drift.clone()? })
    });
    stack.detection = Some((scope.now + scope.options.stack_time / 2, drifts.collect()));
    Some(scope.ids.next())
}

pub(crate) fn write(scope: &mut Scope, name: &str, action: &StackAction) -> Outcome<Reply> {
    match action {
        StackAction::CreateChangeSet { name: title, kind, nested, request } => {
            change_set::create(scope, name, title, *kind, *nested, request)?;
        }
        StackAction::ExecuteChangeSet { id, without_rollback, .. } => {
            change_set::execute(scope, name, id, *without_rollback)?;
        }
        StackAction::DeleteChangeSet { id } => change_set::delete(scope, name, id)?,
        StackAction::Update { request, .. } => return operation::update_directly(scope, name, request),
        StackAction::Protect(wanted) => {
            let stack = scope.here.stacks.top(name)?;
            valid(stack.status != StackStatus::DeleteInProgress, "the stack is being deleted")?;
            stack.protected = *wanted;
        }
        StackAction::Delete { id } => operation::delete(scope, id)?,
    }
    Ok(Reply::Done)
}

//! Change sets.

use std::collections::{BTreeMap, BTreeSet};

use driftless_core::cloud::*;
use driftless_core::template::replaces;
use jiff::Timestamp;
use tokio::time::Instant;

use super::build::{Built, Made, build, stack_id};
use super::{Stack, operation, timestamp};
use crate::world::{Outcome, Refusal, Scope, require, valid};

const MOST_CHANGE_SETS: usize = 1000;

pub struct Planned {
    id: String,
    name: String,
    kind: ChangeSetKind,
    request: StackRequest,
    created_at: Timestamp,
    ready_at: Instant,
    state: ChangeSetState,
    /// Its own, and those of the nested stacks, by the id of each change set.
    changes: BTreeMap<String, Vec<LiveChange>>,
}

impl Planned {
    fn state(&self, now: Instant) -> ChangeSetState {
        if now < self.ready_at { ChangeSetState::Busy } else { self.state.clone() }
    }

    pub fn summary(&self, now: Instant) -> ChangeSetSummary {
        let (id, name) = (self.id.clone(), self.name.clone());
        ChangeSetSummary { id, name, state: self.state(now), created_at: Some(self.created_at) }
    }

    pub fn describe(&self, wanted: &str, now: Instant) -> Option<ChangeSet> {
        let (id, changes) = self.changes.get_key_value(if wanted == self.name { self.id.as_str() } else { wanted })?;
        Some(ChangeSet { id: id.clone(), state: self.state(now), changes: changes.clone() })
    }

    pub fn outdate(&mut self) {
        self.state = ChangeSetState::Spent;
    }
}

pub fn create(
    scope: &mut Scope,
    name: &str,
    title: &str,
    kind: ChangeSetKind,
    nested: bool,
    request: &StackRequest,
) -> Outcome {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.len() <= 128
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    valid(
        is_name(name) && is_name(title),
        "a name has up to 128 letters, digits and hyphens, and starts with a letter",
    )?;
    let unique: String = scope.ids.next();
    let before = match (scope.here.stacks.by_name.get(name), kind) {
        (None, ChangeSetKind::Create) => Built { id: stack_id(scope, name, &unique), ..Built::default() },
        (Some(shell), ChangeSetKind::Create) if shell.status == StackStatus::ReviewInProgress => shell.built.clone(),
        (_, ChangeSetKind::Create) => return Err(Refusal::new(ErrorKind::Conflict, "the stack already exists")),
        _ => operation::updatable(scope, name)?.built.clone(),
    };
    let after = build(scope, &before, request)?;

    let id = format!("arn:aws:cloudformation:{}:{}:changeSet/{title}/{unique}", scope.region, scope.account);
    let mut changes = BTreeMap::from([(id.clone(), Vec::new())]);
    let state = match after {
        Err(reason) => ChangeSetState::Failed(reason.into()),
        Ok(after) => {
            Comparison { reverts: kind == ChangeSetKind::RevertDrift, nested, all: &mut changes }
                .add(&id, &before, &after);
            let frame = |it: &Built| (it.outputs.clone(), it.exports.clone(), it.imports.clone(), it.tags.clone());
            let is_empty = changes.values().all(Vec::is_empty) && frame(&before) == frame(&after);
            if is_empty { ChangeSetState::Empty } else { ChangeSetState::Ready }
        }
    };

    let (created_at, ready_at) = (timestamp(scope), scope.now + scope.options.stack_time / 10);
    let stack = scope.here.stacks.by_name.entry(name.to_owned()).or_insert_with(|| Stack {
        built: before,
        status: StackStatus::ReviewInProgress,
        reason: String::new(),
        changed_at: created_at,
        protected: false,
        change_sets: Vec::new(),
        pending: None,
        detection: None,
    });
    require(stack.change_sets.iter().all(|it| it.name != title), ErrorKind::Conflict, "the change set already exists")?;
    valid(stack.change_sets.len() < MOST_CHANGE_SETS, "the stack has too many change sets")?;
    let (name, request) = (title.to_owned(), request.clone());
    stack.change_sets.push(Planned { id, name, kind, request, created_at, ready_at, state, changes });
    Ok(())
}

pub fn execute(scope: &mut Scope, name: &str, id: &str, without_rollback: bool) -> Outcome {
    let stack = scope.here.stacks.top(name)?;
    let planned = stack.change_sets.iter().find(|it| it.id == id && it.state(scope.now) == ChangeSetState::Ready);
    let planned = planned.ok_or_else(|| Refusal::new(ErrorKind::Conflict, "the change set cannot be executed"))?;
    valid(
        without_rollback || stack.status.standing() != Standing::Halted,
        "a stack that has failed needs DisableRollback",
    )?;
    let (request, reverts) = (planned.request.clone(), planned.kind == ChangeSetKind::RevertDrift);
    let before = stack.built.clone();
    stack.change_sets.clear();
    let mut after = build(scope, &before, &request).unwrap_or_else(|refusal| Err(refusal.1));
    for resource in after.iter_mut().flat_map(|after| after.resources.values_mut()).filter(|_| reverts) {
        let kind = resource.kind.clone();
        resource.drift.iter_mut().for_each(|drift| drift.retain(|name| replaces(&kind, name) == Some(true)));
        resource.drift.take_if(|drift| drift.is_empty());
    }
    operation::start(scope, name, after, without_rollback)
}

pub fn delete(scope: &mut Scope, name: &str, id: &str) -> Outcome {
    let Some(stack) = scope.here.stacks.by_name.get_mut(name) else { return Ok(()) };
    let is_busy = stack.change_sets.iter().any(|it| it.id == id && it.state(scope.now) == ChangeSetState::Busy);
    require(!is_busy, ErrorKind::Conflict, "the change set is still being made")?;
    stack.change_sets.retain(|it| it.id != id);
    Ok(())
}

struct Comparison<'a> {
    reverts: bool,
    nested: bool,
    all: &'a mut BTreeMap<String, Vec<LiveChange>>,
}

impl Comparison<'_> {
    fn add(&mut self, id: &str, before: &Built, after: &Built) {
        let mut changes = Vec::new();
        for logical_id in before.resources.keys().chain(after.resources.keys()).collect::<BTreeSet<_>>() {
            let (old, new) = (before.resources.get(logical_id), after.resources.get(logical_id));
            let Some(resource) = new.or(old) else { continue };
            let (effect, properties, retains) = match old.zip(new) {
                None if old.is_none() => (Effect::Add, BTreeSet::new(), false),
                None => (Effect::Remove, BTreeSet::new(), resource.retained_on_delete),
                Some((old, new)) => match self.modification(old, new, before.tags != after.tags) {
                    Some((effect, names)) => (effect, names, effect == Effect::Replace && new.retained_on_replace),
                    None => continue,
                },
            };
            let family = old.and_then(|it| it.nested.as_deref()).zip(new.and_then(|it| it.nested.as_deref()));
            let nested = family.filter(|_| self.nested).map(|(before, after)| {
                let id = format!("{id}-{logical_id}");
                self.add(&id, before, after);
                id
            });
            let (logical_id, resource_type) = (logical_id.clone(), resource.kind.clone());
            changes.push(LiveChange { logical_id, resource_type, effect, properties, retains, nested });
        }
        self.all.insert(id.to_owned(), changes);
    }

    fn modification(&self, old: &Made, new: &Made, is_retagged: bool) -> Option<(Effect, BTreeSet<String>)> {
        let names = old.properties.keys().chain(new.properties.keys());
        let mut names: BTreeSet<String> =
            names.filter(|name| old.properties.get(*name) != new.properties.get(*name)).cloned().collect();
        let effect_of = |name: &String| match replaces(&new.kind, name) {
            Some(true) => Effect::Replace,
            Some(false) => Effect::Modify,
            None => Effect::MayReplace,
        };
        let effect = names.iter().map(effect_of).chain((old.kind != new.kind).then_some(Effect::Replace)).max();
        match old.drift.as_ref().filter(|_| self.reverts) {
            Some(drift) if drift.is_empty() => return Some((Effect::Add, BTreeSet::new())),
            drift => names.extend(drift.into_iter().flatten().cloned()),
        }
        names.extend(is_retagged.then(|| "Tags".to_owned()));
        Some((effect.or((!names.is_empty()).then_some(Effect::Modify))?, names))
    }
}

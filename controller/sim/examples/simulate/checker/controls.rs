//! The commands that people have given, and the holds that follow from them.

use std::collections::BTreeMap;
use std::time::Duration;

use driftless_core::CommitId;
use driftless_core::state::Cause;
use driftless_engine::Order;

use super::{Checker, Property, Rollout, Verdict};
use crate::model::{Id, Resource};
use crate::process::Process;

#[derive(Default)]
pub struct Controls {
    /// Since when that can be known.
    pub paused: Option<Duration>,
    pub pinned: Option<Duration>,
    paused_only: BTreeMap<Id, Duration>,
    pinned_only: BTreeMap<Id, (Duration, Option<CommitId>)>,
    /// The latest command, while it is stored and no marker tells of it.
    pub unmarked: Option<Order>,
    /// Every command, oldest first.
    pub log: Vec<(Duration, Order)>,
}

impl Controls {
    /// When a marker has been written, which tells of every command that is stored.
    pub fn marked(&mut self, now: Duration) {
        self.unmarked = None;
        let only = self.paused_only.values_mut().chain(self.pinned_only.values_mut().map(|(since, _)| since));
        only.chain(&mut self.paused).chain(&mut self.pinned).for_each(|since| *since = now.min(*since));
    }

    /// The resources that are held with `--only`.
    pub fn held(&self) -> Vec<Id> {
        self.paused_only.keys().chain(self.pinned_only.keys()).copied().collect()
    }

    pub fn given_since(&self, since: Duration) -> impl Iterator<Item = &Order> {
        self.log.iter().filter(move |(at, _)| *at >= since).map(|(_, order)| order)
    }

    /// Each commit, and whether its destructive changes are approved too.
    pub fn approvals(&self) -> impl Iterator<Item = (CommitId, bool)> {
        self.log.iter().filter_map(|(_, order)| match order {
            Order::Approve { revision, destructive } => Some((revision.as_str().into(), *destructive)),
            _ => None,
        })
    }
}

impl Checker<'_> {
    /// When a command has been stored.
    pub fn ordered(&mut self, order: &Order) {
        // Nobody need know of it before a marker is written.
        let (never, only) = (Duration::MAX, only(order).first().map(|key| self.bearers(key)));
        // A key that has stood for several resources holds none of them for sure, and lifts the hold on any.
        let sure = only.as_deref().and_then(|ids| ids.first().filter(|_| ids.len() == 1).copied());
        let controls = &mut self.watch.controls;
        match (order, only) {
            (Order::Pause { .. }, None) => controls.paused = controls.paused.or(Some(never)),
            (Order::Pause { .. }, _) => controls.paused_only.extend(sure.map(|id| (id, never))),
            (Order::Resume { .. }, None) if controls.paused.take().is_none() => controls.paused_only.clear(),
            (Order::Resume { .. }, Some(ids)) => controls.paused_only.retain(|id, _| !ids.contains(id)),
            (Order::Pin { .. } | Order::Rollback { .. }, None) => controls.pinned = Some(never),
            (Order::Pin { .. } | Order::Rollback { .. }, Some(ids)) => {
                let commit = revision(order).map(CommitId::from);
                controls.pinned_only.retain(|id, _| !ids.contains(id));
                controls.pinned_only.extend(sure.map(|id| (id, (never, commit))));
            }
            (Order::Unpin { .. }, None) if controls.pinned.take().is_none() => controls.pinned_only.clear(),
            (Order::Unpin { .. }, Some(ids)) => controls.pinned_only.retain(|id, _| !ids.contains(id)),
            _ => {}
        }
        controls.unmarked =
            Some(order.clone()).filter(|it| !matches!(it, Order::Approve { .. })).or(controls.unmarked.take());
        controls.log.push((self.now, order.clone()));
    }

    /// The resources that `kind:key` has stood for, in any commit.
    pub(super) fn bearers(&self, key: &str) -> Vec<Id> {
        let (revisions, runs) = (self.world.git.all(), &self.watch.runs);
        let has_had_it = |id: &Id| {
            let committed = revisions.iter().filter_map(|revision| revision.model.resources.get(id));
            let mut resources = committed.chain(runs.iter().filter_map(|run| run.release.get(*id)));
            resources.any(|resource| format!("{}:{}", id.kind(), resource.key) == key)
        };
        Id::all().filter(has_had_it).collect()
    }

    /// Whether someone has approved the destructive changes of a commit that is `meant`.
    pub(super) fn approves_loss(&self, is_meant: impl Fn(&crate::model::Release) -> bool) -> bool {
        let mut approved = self.watch.controls.approvals().filter(|(_, is_destructive)| *is_destructive);
        self.watch.is_doomed
            || approved.any(|(commit, _)| is_meant(&self.world.git.get(&commit).model.release(self.env)))
    }

    /// Before a write to a resource takes effect.
    pub(super) fn check_pause(&self, process: &Process, id: Option<Id>) -> Verdict {
        let is_paused = self.watch.controls.paused.is_some_and(|since| process.has_heard_of(since));
        // Undoing an adoption is part of going back.
        let is_allowed = self.is_going_back() || self.watch.is_doomed || id.is_some_and(Id::outlives_git);
        Property::Gates.require(!is_paused || is_allowed, || format!("{} is written to while paused", self.env))
    }

    /// When a rollout has begun.
    pub(super) fn check_holds(&self, process: &Process, rollout: &Rollout) -> Verdict {
        let (env, controls, target) = (self.env, &self.watch.controls, &rollout.release);
        let Some(live) = self.live().filter(|_| !rollout.is_rollback()) else { return Ok(()) };
        let commit = rollout.intent.commit.id.short();
        let is_known = |since: &Duration| process.has_heard_of(*since);
        Property::Gates.require(!controls.paused.as_ref().is_some_and(is_known), || {
            format!("{commit} begins in {env}, which is paused")
        })?;
        let is_pipeline = rollout.intent.cause == Cause::Pipeline;
        Property::Gates.require(!is_pipeline || !controls.pinned.as_ref().is_some_and(is_known), || {
            format!("{commit} begins in {env}, which is pinned")
        })?;

        let pins = controls.pinned_only.iter().map(|(id, (since, commit))| (id, since, commit.as_ref()));
        let holds = controls.paused_only.iter().map(|(id, since)| (id, since, None)).chain(pins);
        for (id, ..) in holds.filter(|(_, since, _)| is_known(since)) {
            let pinned = controls.pinned_only.get(id).and_then(|(_, commit)| commit.as_ref());
            let pinned = pinned.map(|commit| self.world.git.get(commit).model.release(env));
            let is_as = |other: Option<&Resource>| target.get(*id).map(own_part) == other.map(own_part);
            let is_held = is_as(live.get(*id)) || pinned.is_some_and(|pinned| is_as(pinned.get(*id)));
            Property::OneIdentity.require(is_held, || format!("{commit} changes {id} in {env}, which is held"))?;
        }

        let own = self.world.git.get(&rollout.intent.commit.id).model.release(env);
        let has_pins = controls
            .log
            .iter()
            .any(|(_, order)| matches!(order, Order::Pin { .. } | Order::Rollback { .. }) && !only(order).is_empty());
        let dropped = Id::all().find(|id| live.has(*id) && own.has(*id) && !target.has(*id));
        Property::OneIdentity.require(!is_pipeline || has_pins || dropped.is_none(), || {
            format!("a hold takes {} out of {env}, though {commit} has it", dropped.unwrap())
        })
    }
}

/// Without the triggers, which may pass to another function.
fn own_part(resource: &Resource) -> Resource {
    let mut part = Resource { key: String::new(), ..resource.clone() };
    part.fields.retain(|path, _| !path.starts_with("triggers."));
    part
}

pub fn only(order: &Order) -> &[String] {
    match order {
        Order::Rollback { only, .. } | Order::Pin { only, .. } => only,
        Order::Unpin { only } | Order::Pause { only } | Order::Resume { only } => only,
        _ => &[],
    }
}

/// The commit that the command sends out, where it names one.
pub fn revision(order: &Order) -> Option<&str> {
    match order {
        Order::Promote { revision, .. } | Order::Pin { revision, .. } => Some(revision),
        Order::Rollback { revision, .. } => revision.as_deref(),
        _ => None,
    }
}

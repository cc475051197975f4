//! What waits, waits whole, and no message goes to two consumers.

use driftless_core::cloud::Action;
use driftless_core::report::WaitReason;
use driftless_core::state::Cause;
use driftless_core::status::Status;
use driftless_engine::Order;

use super::{Checker, Property, Run, Verdict};
use crate::model::{Id, Release, STACKED_TRIGGERS};
use crate::site::trigger_of;

impl Checker<'_> {
    /// Before a release goes live. After a rollback, the triggers are as the earlier release has them.
    pub(super) fn note_departures(&mut self, run: &Run) {
        let own = self.world.git.get(&run.intent.commit.id).model.release(self.env);
        let before = self.live().unwrap_or_default().resources.clone();
        for (id, resource) in before {
            self.watch.departed.entry(id).or_insert(resource);
        }
        self.watch.departed.retain(|id, _| !own.has(*id) && run.intent.cause != Cause::Rollback);
        self.pass_on_triggers(&own);
    }

    pub(super) fn pass_on_triggers(&mut self, release: &Release) {
        for (id, function) in &mut self.watch.departed {
            function.fields.retain(|path, _| release.claimants(path).iter().all(|claimant| claimant == id));
        }
    }

    /// A function whose deletion is said to wait has its routes, schedules and subscriptions.
    pub(super) fn check_waits(&self, status: &Status) -> Verdict {
        let Some(live) = self.watch.runs.last().filter(|_| self.is_at_rest()) else { return Ok(()) };
        // A replica may still tell of a wait that an approval has ended.
        let is_approved = self
            .watch
            .controls
            .approvals()
            .any(|(commit, is_destructive)| is_destructive && commit == live.intent.commit.id);
        if is_approved
            || self.watch.controls.given_since(live.began).any(|order| matches!(order, Order::Approve { .. }))
        {
            return Ok(());
        }
        for wait in status.waiting.iter().filter(|wait| wait.reason == WaitReason::Destructive) {
            let is_named = |id: Id| wait.message.contains(&self.site.name(id)) && self.site.exists(id);
            for (id, function) in self.watch.departed.iter().filter(|(id, _)| !id.outlives_git() && is_named(**id)) {
                let found = self.site.stacked_triggers();
                let mut paths = STACKED_TRIGGERS.iter().map(|it| it.path).filter(|path| function.field(path).is_some());
                let lost = paths.find(|path| found.iter().all(|it| it.path != *path));
                Property::WhatWaitsWaitsWhole.require(lost.is_none(), || {
                    format!("the deletion of {} waits, and it has lost {}", self.site.name(*id), lost.unwrap())
                })?;
            }
        }
        Ok(())
    }

    /// Before a write takes effect.
    pub(super) fn check_consumers(&self, id: Id, action: &Action) -> Verdict {
        let Action::CreateMapping { mapping, .. } = action else { return Ok(()) };
        let trigger = trigger_of(&mapping.source);
        if self.goal().is_none_or(|goal| goal.claimants(trigger).len() > 1) {
            return Ok(());
        }
        // One that is busy may be on its way out.
        let consumes = |other: &Id| {
            let mappings = self.site.mappings(*other);
            self.site.exists(*other) && mappings.iter().any(|(_, it)| it.mapping.source == mapping.source && !it.busy)
        };
        let rival = Id::functions().filter(|other| *other != id).find(consumes);
        Property::WhatWaitsWaitsWhole
            .require(rival.is_none(), || format!("both {id} and {} consume {}", rival.unwrap(), mapping.source))
    }
}

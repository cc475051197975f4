//! Holds each write to a resource against the properties.

use std::collections::BTreeMap;

use driftless_core::cloud::{Action, Reply, StackAction, StackStatus, Write};
use driftless_core::{Kind, Version};

use super::{Checker, Property, Verdict};
use crate::model::Id;
use crate::process::Process;
use crate::site::shares;

/// What was so just before a write. It counts only if AWS takes the write.
pub struct Before {
    objection: Verdict,
    shares: BTreeMap<Version, f64>,
}

impl Checker<'_> {
    pub fn before(&mut self, process: &Process, account: &str, write: &Write) -> Before {
        let id = Id::of(&write.place.name);
        let mut before = Before { objection: self.objection(process, account, id, write), shares: BTreeMap::new() };
        let Some(id) = id else { return before };
        self.record_original(id);
        if id == Id::Data && matches!(write.action, Action::Stack(StackAction::Delete { .. })) {
            self.watch.is_remaking_data |=
                self.site.aws(id).stack(&write.place.name).is_some_and(|it| it.status == StackStatus::DeleteFailed);
        }
        if let Action::MoveAlias { alias, .. } = &write.action {
            before.shares = self.site.alias(id, alias.as_str()).iter().flat_map(shares).collect();
        }
        if matches!(write.action, Action::MoveAlias { .. } | Action::DeleteAlias(_) | Action::DeleteFunction) {
            // The cause may end with this write.
            self.is_alarming();
        }
        before
    }

    fn objection(&self, process: &Process, account: &str, id: Option<Id>, Write { place, action }: &Write) -> Verdict {
        let (home, name) = (self.site.location, &place.name);
        let region = id.map_or(home.region, |id| home.region_of(id));
        let is_home = account == home.account
            && (name.starts_with(home.project) || id.is_some_and(Id::is_legacy))
            && (place.region.as_str() == region || name.ends_with(place.region.as_str()));
        Property::MovingIsNotStarting.require(is_home, || {
            format!("{name} is written in {account} and {}, while {} runs elsewhere", place.region, self.env)
        })?;
        if matches!(action, Action::Stack(StackAction::CreateChangeSet { .. } | StackAction::DeleteChangeSet { .. })) {
            return Ok(());
        }
        Property::MovingIsNotStarting.require(!self.watch.claims.is_lost, || {
            format!("{name} is written, though the state of {} is lost", self.env)
        })?;
        self.check_pause(process, id)?;
        id.map_or(Ok(()), |id| self.check_ownership(id, action))
    }

    /// After a write has taken effect.
    pub fn after(&mut self, Write { place, action }: &Write, reply: &Reply, before: Before) -> Verdict {
        self.watch.written = self.now;
        before.objection?;
        let Some(id) = Id::of(&place.name) else { return Ok(()) };
        match (action, reply) {
            (Action::Stack(StackAction::CreateChangeSet { request, .. } | StackAction::Update { request, .. }), _) => {
                let given = request.parameters.iter();
                let given = given.map(|(name, it)| (name.clone(), it.as_ref().map(|it| it.expose().to_owned())));
                self.watch.proposed.insert(id, given.collect());
            }
            (Action::DeleteFunction | Action::DeleteParameter | Action::Stack(StackAction::Delete { .. }), _) => {
                self.watch.last_live.remove(&id);
            }
            (_, Reply::Published(version)) if id.kind() != Kind::Parameter => {
                // One that only keeps a value which a rollout is about to write over is never deleted.
                let value = self.site.version(id, *version).and_then(|it| it.variable("PASSWORD").map(str::to_owned));
                let is_backup = !value.is_some_and(|it| it.ends_with("stored"))
                    && self.goal().is_some_and(|goal| super::values::gives(&goal, id));
                if id.kind() == Kind::Layer || !is_backup {
                    self.watch.used.insert((id, version.0), self.now);
                }
            }
            (_, Reply::Alias(alias)) => self.check_traffic(id, alias, &before.shares)?,
            _ => {}
        }
        self.check_value(id, action)
    }
}

//! Nothing unowned is touched, nothing that a release has is deleted, and no loss goes without its approval.

use driftless_core::cloud::{Action, StackAction, StackStatus};

use super::{Checker, Property, Verdict, Violation};
use crate::model::{Id, Resource};
use crate::site::{OWNER, THEIRS, trigger_of};

impl Checker<'_> {
    pub(super) fn check_ownership(&self, id: Id, action: &Action) -> Verdict {
        self.check_consumers(id, action)?;
        let Some(why) = self.trespass(id, action).or_else(|| self.loss(id, action)) else { return Ok(()) };
        let message = format!("{} on {}, which {why}", <&str>::from(action), self.site.name(id));
        Err(Violation { property: Property::Ownership, message })
    }

    fn trespass(&self, id: Id, action: &Action) -> Option<&'static str> {
        let is_wanted = self.running().iter().any(|release| release.has(id));
        let is_let_go = id.outlives_git() && id != Id::Tools && self.site.exists(id) && !self.site.is_marked(id);
        match action {
            _ if id == Id::Taken => Some("is not driftless's"),
            // Letting go is repeated when its reply is lost and the next read lags. It changes nothing then.
            Action::UntagFunction(keys) | Action::UntagParameter(keys) if keys.iter().eq([OWNER]) => None,
            _ if is_let_go && !is_wanted => Some("was let go"),
            Action::DeleteVersion(version) if self.watch.foreign.contains(&(id, version.0)) => {
                Some("has that version from someone else")
            }
            Action::UntagFunction(keys) if keys.contains(THEIRS) => Some("has a tag of someone else's"),
            Action::DeleteAlias(alias) | Action::MoveAlias { alias, .. } if alias.as_str() == THEIRS => {
                Some("has an alias of someone else's")
            }
            _ => None,
        }
    }

    /// Whether both the live release and the one that is rolling out have something.
    fn is_staying(&self, id: Id, has_it: impl Fn(&Resource) -> bool) -> bool {
        let running = self.running();
        !self.watch.is_doomed && !running.is_empty() && running.iter().all(|it| it.get(id).is_some_and(&has_it))
    }

    fn loss(&self, id: Id, action: &Action) -> Option<&'static str> {
        let is_live = !self.watch.is_doomed && self.live().is_some_and(|live| live.has(id));
        let was_live = |path| self.watch.last_live.get(&id).is_some_and(|it| it.field(path).is_some());
        let (is_wanted, needs_approval) = match action {
            Action::DeleteFunction | Action::DeleteParameter | Action::DeleteLayer(_) if id.outlives_git() => {
                return Some("is to be retained");
            }
            Action::DeleteFunction => (is_live, was_live("url") && self.site.has_url(id)),
            Action::DeleteParameter => (is_live, false),
            Action::DeleteAlias(alias) => (self.is_staying(id, |it| it.alias() == alias.as_str()), false),
            Action::DeleteUrl(alias) => {
                (self.is_staying(id, |it| it.field("url").is_some() && it.alias() == alias.as_str()), was_live("url"))
            }
            Action::DeleteMapping(mapping) => {
                let (alias, found) = self.site.mappings(id).into_iter().find(|(_, it)| it.id == *mapping)?;
                let trigger = trigger_of(&found.mapping.source);
                let is_wanted = self.is_staying(id, |it| it.field(trigger).is_some() && it.alias() == alias);
                (is_wanted, found.mapping.has_position() && was_live(trigger))
            }
            Action::Stack(action) => return self.stack_loss(id, action),
            _ => (false, false),
        };
        match () {
            _ if is_wanted => Some("is part of the live release"),
            _ if needs_approval && !self.approves_loss(|_| true) => Some("loses an address or a position unapproved"),
            _ => None,
        }
    }

    fn stack_loss(&self, id: Id, action: &StackAction) -> Option<&'static str> {
        let stack = self.site.aws(id).stack(&self.site.name(id))?;
        let has_resources = self.site.stack_setting(id).is_some();
        match action {
            // Someone else began that, and the only way to have the stack again is to finish it.
            StackAction::Delete { .. } if stack.status == StackStatus::DeleteFailed && self.approves_loss(|_| true) => {
                None
            }
            StackAction::Delete { .. } if !has_resources => None,
            StackAction::Delete { .. } if id.outlives_git() => Some("is to be retained"),
            // An importer goes before the export that it uses, and so before the release is live.
            StackAction::Delete { .. } if self.is_staying(id, |_| true) => Some("is part of the live release"),
            StackAction::Delete { .. } if !self.approves_loss(|_| true) => Some("is deleted without an approval"),
            StackAction::ExecuteChangeSet { .. } if id == Id::Data => {
                let (queue, proposed) = (self.site.queue()?, self.watch.proposed.get(&id)?.get("Name")?.as_ref()?);
                let is_meant = |release: &crate::model::Release| {
                    let named = release.get(id).and_then(|data| data.text("parameters.Name"));
                    named.is_some_and(|name| self.site.expand(name) == *proposed)
                };
                let has_holds = self.watch.rollout.as_ref().is_some_and(|rollout| !rollout.intent.held.is_empty());
                let is_approved = self.approves_loss(|release| has_holds || is_meant(release));
                (queue != *proposed && !is_approved).then_some("loses its queue without an approval")
            }
            _ => None,
        }
    }
}

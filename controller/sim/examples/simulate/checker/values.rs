//! No value that git does not hold is ever lost, and none gets out.

use std::collections::BTreeMap;

use driftless_core::Kind;
use driftless_core::cloud::{Action, StackAction};
use driftless_core::model::ParameterKind;

use super::{Checker, Property, Verdict};
use crate::model::{Id, Release};
use crate::site::SECRET_MARK;

#[derive(Default)]
pub struct Values(BTreeMap<Id, Value>);

/// What is in a resource's [`Id::hand_set_field`], from the time that someone has set it.
struct Value {
    current: String,
    /// Whether a release has given it, so that it can be had again.
    is_from_git: bool,
    /// The value that a release has replaced, until that release is live.
    replaced: Option<String>,
    /// Whether it is a `SecureString`.
    is_encrypted: bool,
}

impl Values {
    pub fn set_by_hand(&mut self, id: Id, value: &str, is_encrypted: bool) {
        self.0.insert(id, Value { current: value.to_owned(), is_from_git: false, replaced: None, is_encrypted });
    }

    pub fn forget(&mut self, id: Id) {
        self.0.remove(&id);
    }

    pub(super) fn go_live(&mut self, release: &Release) {
        self.0.iter_mut().filter(|(id, _)| gives(release, **id)).for_each(|(_, value)| value.replaced = None);
    }
}

pub(super) fn gives(release: &Release, id: Id) -> bool {
    release.get(id).is_some_and(|it| !it.ignores && id.hand_set_field().is_some_and(|path| it.field(path).is_some()))
}

impl Checker<'_> {
    /// Whether the branch has the field under `ignore`: at its head, and where the engine last saw it.
    pub(super) fn branch_ignores(&self, id: Id) -> [bool; 2] {
        let ignores = |it: crate::git::Revision| it.model.resources.get(&id).is_some_and(|it| it.ignores);
        let followed = self.watch.claims.followed.as_ref().map(|commit| self.world.git.get(commit));
        [ignores(self.world.git.tip()), followed.is_some_and(ignores)]
    }

    /// After a write has taken effect.
    pub(super) fn check_value(&mut self, id: Id, action: &Action) -> Verdict {
        let Some(known) = self.watch.values.0.get(&id) else { return Ok(()) };
        let name = self.site.name(id);
        let found = match action {
            Action::Stack(StackAction::ExecuteChangeSet { .. } | StackAction::Update { .. }) => {
                let proposed = self.watch.proposed[&id].get("Password").cloned();
                proposed.and_then(|given| given.or(Some(known.current.clone())))
            }
            Action::Stack(_) => return Ok(()),
            _ => self.site.hand_set_value(id),
        };
        if found.as_ref() == Some(&known.current) {
            let is_plain = self.site.parameter(id).is_some_and(|it| it.kind != ParameterKind::SecureString);
            let is_exposed = known.is_encrypted && !known.is_from_git && is_plain && !self.approves_loss(|_| true);
            return Property::NoValueLeaks.require(!is_exposed, || format!("{name} is no longer encrypted"));
        }

        let is_given = self.running().iter().any(|it| gives(it, id)) && self.branch_ignores(id) != [true, true];
        let is_ignored = self.goal().is_some_and(|goal| goal.get(id).is_some_and(|it| it.ignores));
        // What an adoption would clear, and a deletion, wait for an approval.
        let is_approved = (id.outlives_git() && !is_ignored || !self.site.exists(id)) && self.approves_loss(|_| true);
        let is_put_back = known.is_from_git && found.as_ref().is_some_and(|it| it.contains("by-hand"));
        let property = if is_ignored { Property::AReleaseIsWhole } else { Property::NoValueIsLost };
        property.require(is_given || is_approved || is_put_back || known.is_from_git && !is_ignored, || {
            format!("{} on {name} replaces {} by {found:?}", <&str>::from(action), known.current)
        })?;

        let known = self.watch.values.0.remove(&id).unwrap();
        let replaced = if known.is_from_git { known.replaced } else { Some(known.current) };
        let is_live = self.live().is_some_and(|live| gives(&live, id));
        let kept = found.filter(|_| is_given || is_put_back).map(|current| Value {
            current,
            is_from_git: !is_put_back,
            replaced: replaced.filter(|_| !is_put_back && !is_live),
            ..known
        });
        self.watch.values.0.extend(kept.map(|value| (id, value)));
        Ok(())
    }

    /// Once the environment has come to rest: a release that never went live has left the function's value as it was.
    pub(super) fn check_put_back(&self, id: Id) -> Verdict {
        let replaced = self.watch.values.0.get(&id).and_then(|value| value.replaced.as_ref());
        Property::NoValueIsLost.require(replaced.is_none() || id.kind() != Kind::Function, || {
            format!("{} has lost {} to a release that never went live", self.site.name(id), replaced.unwrap())
        })
    }

    pub fn require_no_secret(&self, place: &str, text: &str) -> Verdict {
        Property::NoValueLeaks.require(!text.contains(SECRET_MARK), || format!("{place} holds a secret"))
    }
}

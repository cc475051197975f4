//! Everything that a planner may look at.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Decided, Next, Seen, fail, wait, write};
use crate::cloud::Action;
use crate::field::{Difference, Field};
use crate::graph::Node;
use crate::model::{Artifact, Definition, Environment};
use crate::report::{Drift, Problem, Reason, Shown, Waiting};
use crate::state::{Address, Controls, Record, Sequence, State};

use crate::{AccountId, CommitId, Place, Release, ResourceKey};

/// Why resources are being brought to a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A commit asks for it. What is destructive waits for an approval.
    Rollout,
    /// Going back, after a failure or by command. What would touch data stays as it is, and is reported.
    Return,
    /// Drift, or a reference whose value has changed.
    Heal,
    /// It is only compared with what is live, whoever deployed that.
    Observe,
}

/// What stays the same while one release is worked on.
#[derive(Clone, Debug)]
pub struct Terms {
    pub environment: Environment,
    pub account: AccountId,
    pub commit: CommitId,
    pub sequence: Sequence,
    pub purpose: Purpose,
    /// A person has confirmed that resources with this environment's tag may be taken back into the inventory.
    pub recover: bool,
    /// A person has confirmed every deletion, as `destroy` asks them to.
    pub confirmed: bool,
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub terms: &'a Terms,
    pub release: &'a Release,
    pub state: &'a State,
    pub controls: &'a Controls,
    pub seen: &'a Seen,
    pub now: Timestamp,
}

/// A resource in the inventory.
#[derive(Clone, Copy)]
pub struct Owned<'a> {
    pub address: &'a Address,
    pub record: &'a Record,
}

/// A resource of the release that is in the inventory.
#[derive(Clone, Copy, derive_more::Deref)]
pub struct Subject<'a> {
    pub key: &'a ResourceKey,
    pub definition: &'a Definition,
    #[deref]
    pub owned: Owned<'a>,
}

impl<'a> Context<'a> {
    pub fn definition(&self, key: &ResourceKey) -> Decided<(&'a ResourceKey, &'a Definition)> {
        match self.release.blueprint.resources.get_key_value(key) {
            Some((key, definition)) => Ok((key, definition)),
            None => fail(Problem::new(Reason::Reference, format!("{key} is not part of this release"))),
        }
    }

    pub fn owned(&self, address: &Address) -> Option<Owned<'a>> {
        self.state.inventory.get_key_value(address).map(|(address, record)| Owned { address, record })
    }

    pub fn subject(&self, key: &ResourceKey) -> Decided<Subject<'a>> {
        let (key, definition) = self.definition(key)?;
        match self.owned(&Address { kind: key.kind, place: definition.place.clone() }) {
            Some(owned) => Ok(Subject { key, definition, owned }),
            None => fail(Problem::new(Reason::Reference, format!("{key} has not been deployed"))),
        }
    }

    pub fn artifact(&self, definition: &Definition) -> Decided<&'a Artifact> {
        let missing = || Problem::new(Reason::State, "the release has no artifact for it").into();
        self.release.artifact(definition).ok_or_else(missing)
    }

    /// Passes once this write has succeeded. For deletions, which are cheaper to make than to check for.
    pub fn once(&self, place: &Place, action: Action) -> Decided<()> {
        if self.seen.successes(place, |done| *done == action) > 0 { Ok(()) } else { write(place, action) }
    }

    /// Whether the destructive changes of `commit`, or of the commit in hand, are approved.
    pub fn may_destroy(&self, commit: &CommitId) -> bool {
        self.terms.confirmed || self.controls.approves_destruction(self.state, [commit, &self.terms.commit])
    }

    /// Passes when there are no `changes`, or they are approved. Each reads after "needs an approval to".
    pub fn approved(&self, commit: &CommitId, changes: Vec<String>) -> Decided<()> {
        if changes.is_empty() || self.may_destroy(commit) {
            return Ok(());
        }
        wait(Waiting::Destructive { commit: self.terms.commit.clone(), changes: changes.into_iter().collect() })
    }
}

impl<'a> Owned<'a> {
    pub fn place(&self) -> &'a Place {
        &self.address.place
    }

    /// Passes once the record is as `edit` leaves it.
    pub fn note(&self, edit: impl FnOnce(&mut Record)) -> Decided<()> {
        self.edited(edit).map_or(Ok(()), |record| Err(Box::new(Next::Note(self.address.clone(), Some(record)))))
    }

    /// Passes once the saved record is as `edit` leaves it.
    pub fn claim(&self, edit: impl FnOnce(&mut Record)) -> Decided<()> {
        self.edited(edit).map_or(Ok(()), |record| Err(Box::new(Next::Claim(self.address.clone(), record))))
    }

    fn edited(&self, edit: impl FnOnce(&mut Record)) -> Option<Box<Record>> {
        let mut record = self.record.clone();
        edit(&mut record);
        (record != *self.record).then(|| record.into())
    }
}

impl Subject<'_> {
    pub fn node(&self) -> Node {
        Node::Resource(self.key.clone())
    }
}

/// Makes a difference fit to print. `written` is the fields as git has them. Where git has a reference, that is shown
/// and neither value is; and the live value of a variable or a parameter never is.
pub fn drift(resource: &ResourceKey, written: &BTreeMap<Field, String>, difference: Difference) -> Drift {
    let Difference { field, wanted, found } = difference;
    let related = |other: &Field| other.covers(&field) || field.covers(other);
    let reference = written.iter().find(|(other, text)| related(other) && text.contains("${"));
    let is_private = ["environment", "value", "parameters"].into_iter().any(|name| Field::from(name).covers(&field));
    let (wanted, found) = match reference {
        Some((_, text)) => (Shown::text(text), Shown::of(found).hidden()),
        None if is_private => (Shown::of(written.get(&field).filter(|_| wanted.is_some())), Shown::of(found).hidden()),
        None => (Shown::of(wanted), Shown::of(found)),
    };
    Drift { resource: resource.clone(), field, wanted, found }
}

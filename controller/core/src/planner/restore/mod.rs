//! Undoes an adoption: records what each write is about to overwrite, and puts that back.

mod function;
mod mapping;
mod record;
mod wiring;

use std::collections::BTreeSet;
use std::time::Duration;

pub use self::function::code_to_restore;
pub use self::record::record_original;
use super::prune::function_mark;
use super::{Context, Decided, Mark, OWNER_TAG, Owned, Poll, delete_version, parameter, poll, remove, stack};
use crate::Kind;
use crate::cloud::Action;
use crate::field::Field;
use crate::model::{Artifact, Tags};
use crate::report::Problem;
use crate::state::{Address, Original};

pub(super) use self::function::back_up;

/// The adopted resources that the release lacks, and that are to get back what they had.
pub fn to_restore(cx: &Context) -> Vec<Address> {
    let due = cx.state.inventory.iter().filter(|(at, it)| it.is_to_be_restored() && cx.release.key_of(at).is_none());
    due.map(|(address, _)| address.clone()).collect()
}

/// The first step: a function's aliases leave what driftless published.
pub fn restore_traffic(cx: &Context, address: &Address) -> Decided<()> {
    match begin(cx, address)? {
        Some((owned, original)) if address.kind == Kind::Function && function_mark(cx, &owned)? == Mark::Ours => {
            wiring::restore_traffic(cx, &owned, original)
        }
        _ => Ok(()),
    }
}

/// The second step, which also comes before the rest of the release returns: `$LATEST`, or a parameter's value. `code`
/// is what [`code_to_restore`] asked for.
pub fn restore_service(cx: &Context, address: &Address, code: Option<&Artifact>) -> Decided<()> {
    let Some((owned, original)) = begin(cx, address)? else { return Ok(()) };
    match address.kind {
        Kind::Function if function_mark(cx, &owned)? == Mark::Ours => {
            function::restore_service(cx, &owned, original, code)
        }
        Kind::Parameter if parameter::mark(cx, address)? == Mark::Ours => parameter::restore(cx, &owned, original),
        _ => Ok(()),
    }
}

/// Passes once reads show all that a rollout wrote before it was given up.
pub fn await_consistency(cx: &Context) -> Decided<()> {
    if !cx.has_just_given_up() {
        return Ok(());
    }
    let (pause, patience) = (Duration::from_secs(1), Duration::from_mins(5));
    poll(Poll { reads: Vec::new(), pause, patience, what: "AWS to show the latest writes".into(), news: Vec::new() })
}

/// The last step: gives the resource back all that it had, and lets it go. Each part leaves the record once it is back, so that
/// nothing is put back twice over what its owner has done since.
pub fn restore(cx: &Context, address: &Address, code: Option<&Artifact>) -> Decided<()> {
    restore_service(cx, address, code)?;
    let Some((owned, original)) = begin(cx, address)? else { return Ok(()) };
    match address.kind {
        Kind::Function if function_mark(cx, &owned)? == Mark::Ours => {
            function::restore(cx, &owned, original)?;
            restore_tags(cx, &owned, original, Action::TagFunction, Action::UntagFunction)?;
            owned.record.versions.kept.iter().try_for_each(|kept| delete_version(cx, address, kept.version))?;
        }
        Kind::Parameter if parameter::mark(cx, address)? == Mark::Ours => {
            owned.note_original(|original| (original.version, original.fields) = Default::default())?;
            restore_tags(cx, &owned, original, Action::TagParameter, Action::UntagParameter)?;
        }
        Kind::Layer => {
            let mut versions = owned.record.versions.kept.iter().map(|kept| kept.version);
            versions.try_for_each(|version| match original.version {
                Some(newest) if version > newest => delete_version(cx, address, version),
                _ => Ok(()),
            })?;
        }
        Kind::Stack => stack::restore(cx, &owned, original)?,
        Kind::Function | Kind::Parameter => {}
    }
    remove(cx, address)
}

/// For when AWS refuses what the resource had, such as a layer that has been deleted since. It is then let go as it is.
pub fn abandon(cx: &Context, address: &Address, refusal: &Problem) -> Decided<()> {
    let Some(owned) = cx.owned(address) else { return Ok(()) };
    owned.abandon_original(cx, &format!("it cannot get back what it had: {}", refusal.message))?;
    remove(cx, address)
}

/// From here on it is not healed, and a commit that has it again adopts it afresh.
fn begin<'a>(cx: &Context<'a>, address: &Address) -> Decided<Option<(Owned<'a>, &'a Original)>> {
    let Some(owned) = cx.owned(address) else { return Ok(None) };
    owned.claim(|record| {
        record.set_restoring(true);
        record.unsettle();
        (record.versions.serving, record.function.alias) = (None, None);
    })?;
    Ok(owned.record.original.as_deref().map(|original| (owned, original)))
}

fn restore_tags(
    cx: &Context,
    owned: &Owned,
    original: &Original,
    tag: fn(Tags) -> Action,
    untag: fn(BTreeSet<String>) -> Action,
) -> Decided<()> {
    let (had, lacked) = original.sorted_tags();
    let writes = [(!had.is_empty()).then(|| tag(had)), (!lacked.is_empty()).then(|| untag(lacked))];
    writes.into_iter().flatten().try_for_each(|action| cx.once(owned.place(), action))?;
    owned.note_original(|original| original.tags.clear())
}

impl Owned<'_> {
    /// Passes once the saved record of what it had is as `edit` leaves it.
    pub(super) fn claim_original(&self, edit: impl FnOnce(&mut Original)) -> Decided<()> {
        self.claim(|record| record.original.as_deref_mut().map_or((), edit))
    }

    pub(super) fn note_original(&self, edit: impl FnOnce(&mut Original)) -> Decided<()> {
        self.note(|record| record.original.as_deref_mut().map_or((), edit))
    }

    /// Whether a release since the adoption has given the field a parameter's or a secret's value, which must not be
    /// recorded in the state.
    pub(super) fn may_hold_secret(&self, cx: &Context, field: &Field) -> bool {
        self.record.original.as_ref().is_some_and(|original| original.sequence < cx.terms.sequence)
            && self.record.secret_fields.iter().any(|secret| field.covers(secret))
    }

    pub(super) fn recordable_tags<'k>(
        &self,
        cx: &Context,
        keys: impl IntoIterator<Item = &'k String>,
    ) -> Vec<&'k String> {
        keys.into_iter()
            .filter(|key| *key != OWNER_TAG && !self.may_hold_secret(cx, &Field::from("tags").child(key)))
            .collect()
    }

    /// Where what it had is gone, it is let go as it is, once a person has agreed.
    pub(super) fn abandon_original(&self, cx: &Context, why: &str) -> Decided<()> {
        self.approved_restoring(cx, vec![format!("let go of {} as it is, because {why}", self.address)])
    }

    fn approved_restoring(&self, cx: &Context, losses: Vec<String>) -> Decided<()> {
        cx.approved(self.record.departed.as_ref().map_or(&cx.terms.commit, |it| &it.commit), losses)
    }
}

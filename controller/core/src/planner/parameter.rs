//! SSM parameters. Writes and tag reads are scarce, so each is made only when it must be.

use super::{Context, Decided, Mark, Owned, Retagging, Subject, drift, write};
use crate::cloud::{Action, LiveParameter, Reply};
use crate::model::{Parameter, ParameterSettings};
use crate::report::Drift;
use crate::state::Address;
use crate::{Digest, Place, Version, field};

pub(super) fn mark(cx: &Context, address: &Address) -> Decided<Mark> {
    let Some(live) = cx.seen.parameter(&address.place)? else { return Ok(Mark::Absent) };
    let overwriting = cx.owned(address).and_then(|owned| owned.record.overwriting);
    Ok(match cx.mark_in(cx.seen.parameter_tags(&address.place)?) {
        Mark::Unmarked if overwriting == Some(Digest::of(&live.value)) => Mark::Ours,
        mark => mark,
    })
}

/// What git asks for, and what is there, as far as a read shows it.
fn compare(cx: &Context, subject: &Subject, git: &ParameterSettings, live: &LiveParameter) -> [ParameterSettings; 2] {
    let found = ParameterSettings { value: live.value.clone(), kind: live.kind, ..git.clone() };
    [field::carry(git, &found, &cx.ignored(subject.key)), found]
}

pub(super) fn converge(cx: &Context, subject: &Subject, parameter: &Parameter) -> Decided<()> {
    let (place, git, tags) = (subject.place(), cx.resolve(&parameter.settings)?, cx.wanted_tags(subject.definition)?);
    let details = (&git.description, &git.kms_key);
    let unreadable = (details != (&String::new(), &None)).then(|| Digest::of(&details));
    let Some(live) = cx.seen.parameter(place)? else {
        subject.claim_tags(&tags)?;
        return write(place, Action::CreateParameter { settings: git, tags });
    };
    cx.require_title(subject, mark(cx, subject.address)?)?;

    let found_tags = cx.seen.parameter_tags(place)?.cloned().unwrap_or_default();
    subject.retag(cx, &found_tags, Action::TagParameter, Action::UntagParameter)?;

    let [wanted, found] = compare(cx, subject, &git, live);
    let is_put = |action: &Action| matches!(action, Action::CreateParameter { .. } | Action::UpdateParameter(_));
    if wanted != found || subject.record.unreadable != unreadable && cx.seen.successes(place, is_put) == 0 {
        subject.claim(|record| record.overwriting = Some(Digest::of(&wanted.value)))?;
        return write(place, Action::UpdateParameter(wanted));
    }
    if subject.record.overwriting.is_some() && may_have_made_it_again(cx, place) {
        cx.once(place, Action::TagParameter(tags))?;
    }
    subject.note(|record| (record.unreadable, record.overwriting) = (unreadable, None))
}

/// Only the reply to a write tells whether there was a parameter to overwrite.
fn may_have_made_it_again(cx: &Context, place: &Place) -> bool {
    let mut writes = cx.seen.attempts(place).filter(|it| matches!(it.action, Action::UpdateParameter(_))).peekable();
    writes.peek().is_none() || writes.any(|it| matches!(it.reply, None | Some(Reply::Published(Version(1)))))
}

pub(super) fn examine(cx: &Context, subject: &Subject, parameter: &Parameter) -> Decided<Vec<Drift>> {
    let Some(live) = cx.seen.parameter(subject.place())? else { return Ok(vec![Drift::deleted(subject.key)]) };
    let [wanted, found] = compare(cx, subject, &cx.resolve(&parameter.settings)?, live);
    let differences = field::differences(&wanted, &found).into_iter();
    let mut found: Vec<Drift> = differences.map(|it| drift(subject.key, &parameter.settings.written(), it)).collect();
    if !subject.record.tags.is_empty() {
        let (wanted, tags) = (cx.wanted_tags(subject.definition)?, cx.seen.parameter_tags(subject.place())?);
        let tags = tags.cloned().unwrap_or_default();
        found.extend(Retagging::new(subject, &wanted, &tags, &cx.ignored(subject.key)).drift(subject, &tags));
    }
    Ok(found)
}

pub(super) fn remove(cx: &Context, owned: &Owned) -> Decided<()> {
    match mark(cx, owned.address)? {
        Mark::Ours if owned.record.outlives_git() => owned.let_go(cx, Action::UntagParameter),
        Mark::Ours => cx.once(owned.place(), Action::DeleteParameter),
        _ => Ok(()),
    }
}

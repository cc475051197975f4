//! SSM parameters. Writes and tag reads are scarce, so each is made only when it must be.

use super::{Context, Decided, Mark, OWNER_TAG, Owned, Retagging, Subject, drift, write};
use crate::cloud::{Action, LiveParameter};
use crate::model::{Parameter, ParameterSettings};
use crate::report::Drift;
use crate::{Digest, Place, field};

pub(super) fn mark(cx: &Context, place: &Place) -> Decided<Mark> {
    if cx.seen.parameter(place)?.is_none() {
        return Ok(Mark::Absent);
    }
    Ok(cx.mark_in(cx.seen.parameter_tags(place)?))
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
    cx.require_title(subject, mark(cx, place)?)?;

    let found_tags = cx.seen.parameter_tags(place)?.cloned().unwrap_or_default();
    let Retagging { set, remove } = Retagging::new(subject, &tags, &found_tags, &cx.ignored(subject.key));
    subject.claim_tags(&tags)?;
    if !set.is_empty() {
        return write(place, Action::TagParameter(set));
    }
    if !remove.is_empty() {
        return write(place, Action::UntagParameter(remove));
    }
    subject.drop_stale_tags(&tags)?;

    let [wanted, found] = compare(cx, subject, &git, live);
    let is_put = |action: &Action| matches!(action, Action::CreateParameter { .. } | Action::UpdateParameter(_));
    if wanted != found || subject.record.unreadable != unreadable && cx.seen.successes(place, is_put) == 0 {
        return write(place, Action::UpdateParameter(wanted));
    }
    subject.note(|record| record.unreadable = unreadable)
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
    match mark(cx, owned.place())? {
        Mark::Ours if owned.record.outlives_git() => {
            write(owned.place(), Action::UntagParameter([OWNER_TAG.into()].into()))
        }
        Mark::Ours => write(owned.place(), Action::DeleteParameter),
        _ => Ok(()),
    }
}

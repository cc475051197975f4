//! The code and settings of an adopted function. What `$LATEST` had is kept as a version, which is never deleted.

use super::wiring;
use crate::cloud::{Action, Content, LiveFunction, Qualifier, Query, Read, Readiness, Reply};
use crate::field::{self, Field};
use crate::model::{Artifact, Settings};
use crate::planner::function::{MOST_UPDATES, refused_by_lambda};
use crate::planner::{Context, Decided, Owned, Poll, fail, poll, write};
use crate::report::{Problem, Reason};
use crate::state::{Address, Kept, Original};
use crate::{Digest, Version};

/// Passes once a version holds what `action` overwrites in `$LATEST`.
pub(super) fn record(cx: &Context, owned: &Owned, original: &Original, action: &Action) -> Decided<()> {
    let Some(latest) = cx.seen.function(owned.place(), Qualifier::Latest)? else { return Ok(()) };
    let version = match original.version {
        Some(version) => version,
        None => back_up(cx, owned, latest)?,
    };
    let fields = match action {
        Action::UpdateSettings { settings, .. } => {
            let changed = field::differences(settings.as_ref(), &latest.content.settings);
            changed.into_iter().map(|it| whole(it.field)).collect()
        }
        _ => vec!["code".into(), "architecture".into()],
    };
    owned.claim(|record| {
        let Some(original) = &mut record.original else { return };
        original.fields.extend(fields);
        if original.version.replace(version).is_none() {
            let known = record.versions.get(version).cloned();
            let kept = known.unwrap_or_else(|| Kept::new(version, Digest::of(&()), cx.terms.sequence));
            record.versions.keep(Kept { foreign: true, ..kept });
        }
    })
}

/// Only variables make sense one at a time.
fn whole(field: Field) -> Field {
    match field.as_str().split_once('.') {
        Some((outer, _)) if outer != "environment" => outer.into(),
        _ => field,
    }
}

/// A version that equals `$LATEST`.
pub(in crate::planner) fn back_up(cx: &Context, owned: &Owned, latest: &LiveFunction) -> Decided<Version> {
    let (place, serving) = (owned.place(), owned.record.versions.serving);
    // Nothing can be published on top of a failed update.
    if let Some(serving) = serving.filter(|_| latest.readiness != Readiness::Ready) {
        return Ok(serving);
    }
    let published = cx.seen.attempts(place).filter_map(|attempt| match (&attempt.action, &attempt.reply) {
        (Action::PublishVersion { .. }, Some(Reply::Published(version))) => Some(*version),
        _ => None,
    });
    let published: Vec<Version> = published.collect();
    for version in serving.into_iter().chain(published.last().copied()) {
        match cx.seen.function(place, Qualifier::Version(version))? {
            Some(live) if live.content == latest.content => return Ok(version),
            None if published.contains(&version) => return await_update(owned, Qualifier::Version(version)),
            _ => {}
        }
    }
    if published.len() > MOST_UPDATES {
        return fail(changed_meanwhile());
    }
    write(place, Action::PublishVersion { code: latest.content.code.clone(), revision: latest.revision.clone() })
}

/// `$LATEST`, and what it is to have again. `None` where that version is gone.
fn compare<'a>(cx: &Context<'a>, owned: &Owned, original: &Original) -> Decided<Option<(&'a LiveFunction, Content)>> {
    let read = |qualifier| cx.seen.function(owned.place(), qualifier);
    let backup = read(original.version.map_or(Qualifier::Latest, Qualifier::Version))?;
    let Some((latest, backup)) = read(Qualifier::Latest)?.zip(backup) else { return Ok(None) };
    let fields = Vec::from_iter(original.fields.iter().cloned());
    let code = if fields.contains(&"code".into()) { backup } else { latest }.content.code.clone();
    let settings = field::carry(&latest.content.settings, &backup.content.settings, &fields);
    Ok(Some((latest, Content { code, settings })))
}

/// The code that `$LATEST` is to have again, unless it has. Lambda takes none from a version, so the engine copies it.
pub fn code_to_restore(cx: &Context, address: &Address) -> Decided<Option<Read>> {
    let Some(owned) = cx.owned(address).filter(|_| address.kind == crate::Kind::Function) else { return Ok(None) };
    let Some(original) = owned.record.original.as_deref() else { return Ok(None) };
    let differs = compare(cx, &owned, original)?.is_some_and(|(latest, wanted)| {
        (&wanted.code, wanted.settings.architecture) != (&latest.content.code, latest.content.settings.architecture)
    });
    let version = original.version.filter(|_| differs);
    Ok(version.map(|it| Read { place: address.place.clone(), query: Query::Code(Qualifier::Version(it)) }))
}

pub(super) fn restore_service(
    cx: &Context,
    owned: &Owned,
    original: &Original,
    code: Option<&Artifact>,
) -> Decided<()> {
    if original.version.is_none() {
        return Ok(());
    }
    let Some((latest, wanted)) = compare(cx, owned, original)? else {
        return owned.abandon_original(cx, "the version that held its code has been deleted");
    };
    let is_update = |action: &Action| matches!(action, Action::UpdateCode { .. } | Action::UpdateSettings { .. });
    let (found, updates) = (&latest.content, cx.seen.successes(owned.place(), is_update));
    match &latest.readiness {
        Readiness::Busy => return await_update(owned, Qualifier::Latest),
        Readiness::Failed(why) if updates > 0 => return fail(refused_by_lambda(why)),
        _ if wanted == *found => return Ok(()),
        _ if updates > MOST_UPDATES => return fail(changed_meanwhile()),
        _ => {}
    }
    let (architecture, revision) = (wanted.settings.architecture, latest.revision.clone());
    let settings = Settings { architecture: found.settings.architecture, ..wanted.settings };
    let action = match code {
        _ if settings != found.settings => Action::UpdateSettings { settings: Box::new(settings), revision },
        Some(code) => Action::UpdateCode { code: code.clone(), architecture, publish: false, revision },
        None => return fail(changed_meanwhile()),
    };
    write(owned.place(), action)
}

/// All but the tags, once [`restore_service`] has passed.
pub(super) fn restore(cx: &Context, owned: &Owned, original: &Original) -> Decided<()> {
    owned.note_original(|original| (original.version, original.fields) = Default::default())?;
    if let Some(concurrency) = &original.concurrency {
        wiring::provision_within(cx, owned, original, concurrency.reserved_concurrency)?;
        cx.once(owned.place(), Action::SetConcurrency(concurrency.reserved_concurrency))?;
        owned.note_original(|original| original.concurrency = None)?;
    }
    wiring::restore(cx, owned, original)
}

fn await_update<T>(owned: &Owned, qualifier: Qualifier) -> Decided<T> {
    poll(Poll::lambda(owned.place(), Query::Function(qualifier), "Lambda to finish the update"))
}

fn changed_meanwhile() -> Problem {
    Problem::new(Reason::CannotConverge, "something else keeps changing $LATEST")
        .hint("stop the other tool from deploying it; driftless tries again")
}

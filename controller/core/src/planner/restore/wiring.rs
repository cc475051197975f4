//! Gives an adopted function back its aliases and their wiring.

use super::mapping;
use crate::Version;
use crate::cloud::{Action, Alias, Canary, Qualifier, Query, Readiness};
use crate::planner::wiring::cut;
use crate::planner::{Context, Decided, Owned, Poll, poll, write};
use crate::state::{Attachment, Original, Part, Wire};

/// Takes each alias off what driftless published. Weights and `$LATEST` rule out provisioned concurrency, so they come
/// back last, and an alias that is to be deleted may still have callers: until then all serve one old version.
pub(super) fn restore_traffic(cx: &Context, owned: &Owned, original: &Original) -> Decided<()> {
    for (wire, was) in original.wiring.iter().filter(|(wire, _)| wire.part == Part::Alias) {
        let was = was.as_ref().and_then(target);
        let Some(version) = was.and_then(|(version, _)| version).or(original.version) else { continue };
        let Some(live) = cx.seen.alias(owned.place(), &wire.alias)? else { continue };
        let is_back = Some((live.version, live.canary)) == was
            || live.version == Some(version) && (live.canary.is_none() || is_provisioning(cx, owned, wire)?);
        if !is_back && cx.seen.function(owned.place(), Qualifier::Version(version))?.is_some() {
            return move_alias(owned, live, Some(version), None);
        }
    }
    Ok(())
}

fn target(was: &Attachment) -> Option<(Option<Version>, Option<Canary>)> {
    if let Attachment::Alias { version, canary } = was { Some((*version, *canary)) } else { None }
}

fn move_alias(owned: &Owned, live: &Alias, version: Option<Version>, canary: Option<Canary>) -> Decided<()> {
    let (alias, revision) = (live.name.clone(), live.revision.clone());
    let action = match version {
        Some(version) => Action::MoveAlias { alias, version, canary, revision },
        None => Action::MoveAliasToLatest { alias, revision },
    };
    write(owned.place(), action)
}

fn is_provisioning(cx: &Context, owned: &Owned, wire: &Wire) -> Decided<bool> {
    Ok(cx.seen.provisioned(owned.place(), &wire.alias)?.is_some_and(|it| it.readiness == Readiness::Busy))
}

/// Lambda refuses a reservation below what is provisioned, so what driftless has raised comes down first.
pub(super) fn provision_within(cx: &Context, owned: &Owned, original: &Original, reserved: Option<u32>) -> Decided<()> {
    for (wire, was) in original.wiring.iter().filter(|(wire, _)| wire.part == Part::Provisioned) {
        let live = cx.seen.provisioned(owned.place(), &wire.alias)?;
        if live.zip(reserved).is_some_and(|(live, reserved)| live.instances > reserved) {
            restore_one(cx, owned, original, wire, was.as_ref())?;
        }
    }
    Ok(())
}

/// In the order of deletion, with each alias after its wiring. What callers may have come to rely on goes last, after an
/// approval, unless no good release ever had it.
pub(super) fn restore(cx: &Context, owned: &Owned, original: &Original) -> Decided<()> {
    let was_live = !owned.record.versions.timeline.is_empty();
    let loss = |(wire, was): &(Wire, Option<Attachment>)| wire.part.loss().filter(|_| was_live && was.is_none());
    let losses: Vec<String> =
        original.wiring.iter().filter_map(loss).map(|loss| format!("take from {} {loss}", owned.address)).collect();
    // A URL is of no use without its permissions and its alias.
    let must_wait = |it: &(Wire, Option<Attachment>)| {
        loss(it).is_some()
            || !losses.is_empty() && it.1.is_none() && matches!(it.0.part, Part::Permission(_) | Part::Alias)
    };
    let Some(next) = original.wiring.iter().min_by_key(|it| (must_wait(it), &it.0.part)) else { return Ok(()) };
    if must_wait(next) {
        owned.approved_restoring(cx, losses.clone())?;
    }
    restore_one(cx, owned, original, &next.0, next.1.as_ref())
}

fn restore_one(cx: &Context, owned: &Owned, original: &Original, wire: &Wire, was: Option<&Attachment>) -> Decided<()> {
    let (seen, place, alias) = (cx.seen, owned.place(), wire.alias.clone());
    // An alias that driftless deleted comes back before its wiring can.
    let own = original.wiring.iter().find(|(it, _)| it.part == Part::Alias && it.alias == alias);
    if let Some((Some(version), _)) = own.and_then(|(_, was)| target(was.as_ref()?))
        && seen.alias(place, &alias)?.is_none()
    {
        return write(place, Action::CreateAlias { alias, version });
    }
    if matches!(wire.part, Part::Provisioned | Part::Alias) && was.is_some() && is_provisioning(cx, owned, wire)? {
        let mut waiting = Poll::lambda(place, Query::Provisioned(alias.clone()), "Lambda to provision concurrency");
        waiting.reads.extend(Poll::lambda(place, Query::Alias(alias), "").reads);
        return poll(waiting);
    }
    match (&wire.part, was) {
        (Part::Mapping { .. }, _) => mapping::restore(cx, owned, original, wire, was)?,
        (Part::Retention(group), was) => {
            let days = if let Some(Attachment::Retention(days)) = was { Some(*days) } else { None };
            cx.once(place, Action::SetRetention { group: group.clone(), days })?;
        }
        (_, None) => cut(cx, owned, wire)?,
        (_, Some(Attachment::Alias { version, canary })) => {
            if let Some(live) = seen.alias(place, &alias)?.filter(|it| (it.version, it.canary) != (*version, *canary)) {
                move_alias(owned, live, *version, *canary)?;
            }
        }
        (Part::Permission(id), Some(Attachment::Permission(permission))) => {
            if seen.statements(place, Some(&alias))?.iter().all(|it| it.id != *id) {
                cx.once(place, Action::AddPermission { alias, id: id.clone(), permission: permission.clone() })?;
            }
        }
        (_, Some(Attachment::Url(url))) => match seen.url(place, Some(&alias))? {
            Some(_) => cx.once(place, Action::UpdateUrl { alias, url: url.clone() })?,
            None => cx.once(place, Action::CreateUrl { alias, url: url.clone() })?,
        },
        (_, Some(Attachment::Async(settings))) => {
            cx.once(place, Action::SetAsyncSettings { alias, settings: Some(settings.clone()) })?;
        }
        (_, Some(Attachment::Provisioned(instances))) => {
            cx.once(place, Action::SetProvisioned { alias, instances: Some(*instances) })?;
        }
        (_, Some(_)) => {}
    }
    owned.note(|record| {
        record.function.untie(wire);
        record.original.iter_mut().for_each(|original| original.wiring.retain(|(other, _)| other != wire));
    })
}

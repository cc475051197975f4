//! The event source mappings of an adopted function. One that it had is moved back, and so keeps its position.

use std::collections::BTreeSet;

use super::record::is_same;
use crate::AliasName;
use crate::cloud::{Action, LiveMapping, Query};
use crate::model::Mapping;
use crate::planner::wiring::{cut, mapping_part};
use crate::planner::{Context, Decided, Owned, Poll, all, poll, write};
use crate::state::{Attachment, Original, Wire};

type Found<'a> = (Option<AliasName>, &'a LiveMapping);

/// Those of the unqualified function, and of every alias that driftless has had to do with.
fn mappings<'a>(cx: &Context<'a>, owned: &Owned, original: &Original) -> Decided<Vec<Found<'a>>> {
    let function = &owned.record.function;
    let wires = function.all_wires().chain(original.wiring.iter().map(|(wire, _)| wire));
    let aliases = wires.map(|wire| &wire.alias).chain(function.alias.as_ref().map(|alias| &alias.name));
    let targets: BTreeSet<Option<&AliasName>> = aliases.map(Some).chain([None]).collect();
    let on = |target: Option<&AliasName>| {
        Ok(Vec::from_iter(cx.seen.mappings(owned.place(), target)?.iter().map(|live| (target.cloned(), live))))
    };
    Ok(all(targets.into_iter().map(on))?.concat())
}

pub(super) fn record(cx: &Context, owned: &Owned, original: &Original, action: &Action) -> Decided<()> {
    let (id, alias) = match action {
        Action::CreateMapping { alias, mapping } => {
            let wire = Wire { alias: alias.clone(), part: mapping_part(mapping) };
            return owned.claim_original(|original| _ = entry(original, wire, None));
        }
        Action::UpdateMapping { id, alias, .. } => (id, Some(alias)),
        Action::RetargetMapping { id, alias } => (id, alias.as_ref()),
        Action::DeleteMapping(id) => (id, None),
        _ => return Ok(()),
    };
    // One that comes from another function goes back with that one.
    let found = mappings(cx, owned, original)?.into_iter().find(|(_, live)| live.id == *id);
    let Some((target, live)) = found else { return Ok(()) };
    let Some(alias) = alias.or(target.as_ref()).cloned() else { return Ok(()) };
    let wire = Wire { alias, part: mapping_part(&live.mapping) };
    owned.claim_original(|original| {
        let was = entry(original, wire, Some(Attachment::Mapping { target, options: None }));
        let Some(Attachment::Mapping { options, .. }) = was else { return };
        if !matches!(action, Action::RetargetMapping { .. }) && !owned.may_hold_secret(cx, &"triggers".into()) {
            let options =
                options.get_or_insert_with(|| Mapping { source: String::new(), ..live.mapping.clone() }.into());
            if matches!(action, Action::DeleteMapping(_)) {
                options.source.clone_from(&live.mapping.source);
            }
        }
    })
}

/// What is recorded of the wire, which is `was` if nothing has been.
fn entry(original: &mut Original, wire: Wire, was: Option<Attachment>) -> Option<&mut Attachment> {
    if !original.wiring.iter().any(|(known, _)| is_same(known, &wire)) {
        original.wiring.push((wire.clone(), was));
    }
    original.wiring.iter_mut().find(|(known, _)| is_same(known, &wire))?.1.as_mut()
}

pub(super) fn restore(
    cx: &Context,
    owned: &Owned,
    original: &Original,
    wire: &Wire,
    was: Option<&Attachment>,
) -> Decided<()> {
    let mut found = mappings(cx, owned, original)?;
    found.retain(|(_, live)| mapping_part(&live.mapping) == wire.part);
    let Some(Attachment::Mapping { target, options }) = was else {
        let mut aliases = found.into_iter().filter_map(|(alias, _)| alias);
        return aliases.try_for_each(|alias| cut(cx, owned, &Wire { alias, part: wire.part.clone() }));
    };
    let place = owned.place();
    let Some((on, live)) = found.into_iter().min_by_key(|(on, _)| on != target) else {
        let Some(deleted) = options.clone().filter(|it| !it.source.is_empty()) else { return Ok(()) };
        let alias = target.clone().unwrap_or_else(|| wire.alias.clone());
        cx.once(place, Action::CreateMapping { alias: alias.clone(), mapping: deleted })?;
        return await_mappings(owned, Some(alias));
    };
    if live.busy {
        return await_mappings(owned, on);
    }
    let Mapping { source, starting_position, consumer_group, .. } = live.mapping.clone();
    let wanted = options.as_deref().map(|it| Mapping { source, starting_position, consumer_group, ..it.clone() });
    match (wanted.filter(|wanted| *wanted != live.mapping), on) {
        (Some(mapping), Some(alias)) => {
            write(place, Action::UpdateMapping { id: live.id.clone(), alias, mapping: mapping.into() })
        }
        (_, on) if on != *target => {
            write(place, Action::RetargetMapping { id: live.id.clone(), alias: target.clone() })
        }
        _ => Ok(()),
    }
}

fn await_mappings(owned: &Owned, target: Option<AliasName>) -> Decided<()> {
    poll(Poll::lambda(owned.place(), Query::Mappings(target), "a trigger to come to rest"))
}

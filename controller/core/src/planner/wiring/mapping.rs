//! Event source mappings.

use super::{Piece, Repair, Wires};
use crate::cloud::{Action, LiveMapping, Query, Write};
use crate::model::{Mapping, Trigger};
use crate::planner::{Context, Decided, Next, Owned, Poll, Purpose, all, fail, poll};
use crate::report::{Problem, Reason};
use crate::state::{Part, Wire};
use crate::{AliasName, Digest, Place, field};

impl<'a> Wires<'a> {
    pub(super) fn repair_mapping(&self, wanted: &Mapping) -> Decided<Option<Repair>> {
        let (place, alias, part) = (self.place(), self.alias.clone(), mapping_part(wanted));
        // One on a former alias is moved, not doubled, so that it keeps its position.
        let wires = self.subject.record.function.all_wires().filter(|wire| wire.part == part);
        let former: Vec<&AliasName> = wires.map(|wire| &wire.alias).filter(|it| *it != self.alias).collect();
        let aliases = || [self.alias].into_iter().chain(former.iter().copied());
        let found = all(aliases().map(|on| Ok(find_mapping(&self.cx, place, on, &part)?.map(|live| (on, live)))))?;
        let found = found.into_iter().flatten().next();
        if !former.is_empty() && found.is_none_or(|(on, _)| on == self.alias) && may_lag(&self.cx, place) {
            let reads = aliases().flat_map(|on| await_mappings(place, on).reads).collect();
            return poll(Poll { reads, ..await_mappings(place, self.alias) });
        }
        if let Some((on, live)) = found {
            // Lambda fixes these two when it creates the mapping, and picks a consumer group if none is given.
            let mapping = Box::new(Mapping {
                starting_position: live.mapping.starting_position,
                consumer_group: live.mapping.consumer_group.clone(),
                ..wanted.clone()
            });
            if wanted.consumer_group.is_some() && wanted.consumer_group != mapping.consumer_group {
                let problem = Problem::new(Reason::CannotConverge, "Lambda cannot change a trigger's consumerGroup");
                return fail(problem.hint("remove the trigger in one commit, and add it again in the next"));
            }
            if on == self.alias && *mapping == live.mapping {
                return Ok(None);
            }
            let fields = field::differences(mapping.as_ref(), &live.mapping);
            let next = if live.busy {
                Next::Poll(await_mappings(place, on))
            } else {
                let action = Action::UpdateMapping { id: live.id.clone(), alias, mapping };
                Next::Write(Write { place: place.clone(), action })
            };
            return Ok(Some(Repair { fields, next }));
        }
        let previous_consumers = self.previous_consumers(wanted)?;
        for (previous, wire) in &previous_consumers {
            let found = find_mapping(&self.cx, previous.place(), &wire.alias, &part)?;

            let is_same_group = |live: &&LiveMapping| {
                wanted.consumer_group.is_none() || wanted.consumer_group == live.mapping.consumer_group
            };
            let Some(live) = found.filter(is_same_group) else { continue };
            let next = if live.busy {
                Next::Poll(await_mappings(previous.place(), &wire.alias))
            } else if self
                .cx
                .seen
                .successes(place, |it| matches!(it, Action::RetargetMapping { id, .. } if *id == live.id))
                > 0
            {
                Next::Poll(await_mappings(place, self.alias))
            } else {
                Next::Write(Write {
                    place: place.clone(),
                    action: Action::RetargetMapping { id: live.id.clone(), alias: Some(alias) },
                })
            };
            return Ok(Some(Repair { fields: Vec::new(), next }));
        }
        if !previous_consumers.is_empty() && may_lag(&self.cx, place) {
            let mut waiting = await_mappings(place, self.alias);
            waiting
                .reads
                .extend(previous_consumers.iter().flat_map(|(it, wire)| await_mappings(it.place(), &wire.alias).reads));
            return poll(waiting);
        }
        let action = Action::CreateMapping { alias, mapping: Box::new(wanted.clone()) };
        Ok(Some(Repair { fields: Vec::new(), next: Next::Write(Write { place: place.clone(), action }) }))
    }

    /// The functions that driftless gave this source to, and that the release does not. Their mapping is moved here,
    /// so that it keeps its position, and no record goes to two consumers or to none.
    fn previous_consumers(&self, wanted: &Mapping) -> Decided<Vec<(Owned<'a>, &'a Wire)>> {
        let (cx, part) = (&self.cx, mapping_part(wanted));
        let mut found = Vec::new();
        for (address, record) in cx.state.inventory.iter().filter(|(it, _)| it.place.region == self.place().region) {
            let wires = Vec::from_iter(record.function.all_wires().filter(|wire| wire.part == part));
            if wires.is_empty() {
                continue;
            }
            let function = cx.release.key_of(address).and_then(|key| cx.release.definition(key)?.function());
            let triggers =
                function.map(|function| cx.resolve(&function.wiring)).transpose()?.unwrap_or_default().triggers;
            let has_it = |it: Trigger| matches!(it, Trigger::Source(mapping) if mapping_part(&mapping.clone().normalised()) == part);
            // What a rollout in hand has made is not in the live release, and is not for healing to take.
            let is_rolling_out = cx.terms.purpose == Purpose::Heal && cx.state.rollout.is_some();
            if !triggers.into_iter().any(has_it) && !is_rolling_out {
                found.extend(wires.into_iter().map(|wire| (Owned { address, record }, wire)));
            }
        }
        Ok(found)
    }

    /// Takes the mappings that were moved here out of the records of their previous functions.
    pub(super) fn release_claimed_mappings(&self) -> Decided<()> {
        for piece in &self.pieces {
            let Piece::Mapping(mapping) = piece else { continue };
            let was_moved = |it: &Action| matches!(it, Action::RetargetMapping { .. });
            if self.cx.seen.successes(self.place(), was_moved) == 0 {
                continue;
            }
            for (previous, wire) in self.previous_consumers(mapping)? {
                let own = find_mapping(&self.cx, self.place(), self.alias, &wire.part)?.map(|live| &live.id);
                if find_mapping(&self.cx, previous.place(), &wire.alias, &wire.part)?
                    .is_none_or(|live| Some(&live.id) == own)
                {
                    let is_dropped = self.cx.release.key_of(previous.address).is_none();
                    previous.note(|record| {
                        record.function.untie(wire);
                        record.function.wired.take_if(|_| is_dropped);
                    })?;
                }
            }
        }
        Ok(())
    }
}

pub(in crate::planner) fn mapping_part(mapping: &Mapping) -> Part {
    Part::Mapping { source: Digest::of(&(&mapping.source, &mapping.topic)), has_position: mapping.has_position() }
}

fn find_mapping<'a>(
    cx: &Context<'a>,
    place: &Place,
    alias: &AliasName,
    part: &Part,
) -> Decided<Option<&'a LiveMapping>> {
    Ok(cx.seen.mappings(place, Some(alias))?.iter().find(|live| mapping_part(&live.mapping) == *part))
}

/// A mapping that a rollout made or moved just before it was given up can read as it was before.
fn may_lag(cx: &Context, place: &Place) -> bool {
    let has_found_it = |action: &Action| matches!(action, Action::UpdateMapping { .. } | Action::DeleteMapping(_));
    cx.has_just_given_up() && cx.seen.successes(place, has_found_it) == 0
}

fn await_mappings(place: &Place, alias: &AliasName) -> Poll {
    Poll::lambda(place, Query::Mappings(Some(alias.clone())), "a trigger to come to rest")
}

/// The write that deletes the mapping, if it is still there.
pub(super) fn removal(cx: &Context, place: &Place, alias: &AliasName, part: &Part) -> Decided<Option<Action>> {
    match find_mapping(cx, place, alias, part)? {
        None if may_lag(cx, place) => poll(await_mappings(place, alias)),
        None => Ok(None),
        // Its deletion takes a while, and needs no watching.
        Some(live) if cx.seen.successes(place, |it| *it == Action::DeleteMapping(live.id.clone())) > 0 => Ok(None),
        Some(live) if live.busy => poll(await_mappings(place, alias)),
        Some(live) => Ok(Some(Action::DeleteMapping(live.id.clone()))),
    }
}

/// Passes once the mapping reads no more records.
pub(super) fn disable(cx: &Context, place: &Place, Wire { alias, part }: &Wire) -> Decided<()> {
    match find_mapping(cx, place, alias, part)?.filter(|live| live.mapping.enabled != Some(false)) {
        None => Ok(()),
        Some(live) if live.busy => poll(await_mappings(place, alias)),
        Some(live) => {
            let mapping = Box::new(Mapping { enabled: Some(false), ..live.mapping.clone() });
            cx.once(place, Action::UpdateMapping { id: live.id.clone(), alias: alias.clone(), mapping })
        }
    }
}

//! Takes the traffic off a function that was rejected or rolled back, ahead of its deletion.

use super::{cut, mapping};
use crate::Kind;
use crate::planner::{Context, Decided, Mark, function_mark, remove};
use crate::state::{Address, Part, Record};

/// The functions and the stacks of triggers that a release which is being taken back has added.
pub fn withdrawn(cx: &Context) -> Vec<Address> {
    let is_added = |address, record: &Record| {
        record.is_withdrawn() && !record.outlives_git() && cx.release.key_of(address).is_none()
    };
    let added = cx.state.inventory.iter().filter(|(address, record)| is_added(*address, record));
    added
        .filter(|(at, it)| at.kind == Kind::Function || it.key.holds_triggers())
        .map(|(address, _)| address.clone())
        .collect()
}

/// Nothing is lost by it: the URL keeps its address, and a stream's mapping its position.
pub fn disconnect(cx: &Context, address: &Address) -> Decided<()> {
    let Some(owned) = cx.owned(address) else { return Ok(()) };
    if owned.record.key.holds_triggers() {
        return remove(cx, address);
    }
    if function_mark(cx, &owned)? != Mark::Ours {
        return Ok(());
    }
    owned.claim(|record| record.function.wired = None)?;
    let mut wires = Vec::from_iter(owned.record.function.all_wires());
    wires.sort();
    wires.into_iter().try_for_each(|wire| match wire.part {
        Part::Mapping { has_position: true, .. } => mapping::disable(cx, owned.place(), wire),
        Part::Mapping { .. } | Part::Bucket(_) | Part::Permission(_) => cut(cx, &owned, wire),
        Part::Url | Part::Async | Part::Provisioned | Part::Retention(_) | Part::Alias => Ok(()),
    })
}

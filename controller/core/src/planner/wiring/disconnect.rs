//! Takes the traffic off a function that was rejected or rolled back, and whose deletion waits for an approval.

use super::{cut, mapping};
use crate::planner::{Context, Decided, Mark, function_mark};
use crate::state::{Address, Part};

/// Nothing is lost by it: the URL keeps its address, and a stream's mapping its position.
pub fn disconnect(cx: &Context, address: &Address) -> Decided<()> {
    let Some(owned) = cx.owned(address) else { return Ok(()) };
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

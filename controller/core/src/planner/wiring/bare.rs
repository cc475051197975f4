//! Other tools often wire the unqualified function. Until it is adopted, that counts as its alias's wiring.

use super::mapping::mapping_part;
use super::{Piece, Repair, Wires};
use crate::cloud::LATEST;
use crate::field;
use crate::planner::Decided;

impl Wires<'_> {
    /// How the piece differs where the alias lacks it, given the `missing` repair for that.
    pub(super) fn on_bare_function(&self, piece: &Piece, missing: Repair) -> Decided<Option<Repair>> {
        let (seen, place) = (self.cx.seen, self.place());
        let fields = match piece {
            Piece::Permission(wanted) | Piece::Grant(wanted) => {
                seen.statements(place, None)?.iter().any(|it| it.permission.as_ref() == Some(wanted)).then(Vec::new)
            }
            Piece::Mapping(wanted) => {
                let mut mappings = seen.mappings(place, None)?.iter().map(|live| &live.mapping);
                let live = mappings.find(|live| mapping_part(live) == mapping_part(wanted));
                live.map(|live| field::differences(wanted.as_ref(), live))
            }
            Piece::Url(wanted) => seen.url(place, None)?.map(|live| field::differences(wanted, &live.url)),
            Piece::Async(wanted) => {
                seen.async_settings(place, &LATEST.into())?.map(|live| field::differences(wanted, live))
            }
            _ => None,
        };
        Ok(match fields {
            None => Some(missing),
            Some(fields) => (!fields.is_empty()).then_some(Repair { fields, ..missing }),
        })
    }
}

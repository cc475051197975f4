//! How long a function's logs are kept. The group is never deleted, so logs outlive their function.

use super::{Repair, Wires, number};
use crate::cloud::Action;
use crate::planner::{Context, Decided, Owned};
use crate::state::{Part, Record};

impl Wires<'_> {
    pub(super) fn repair_retention(&self, group: &str, days: u32) -> Decided<Option<Repair>> {
        let live = self.cx.seen.log_group(self.place(), group)?;
        let action = match live {
            Some(live) if live.retention == Some(days) => return Ok(None),
            Some(_) => Action::SetRetention { group: group.to_owned(), days: Some(days) },
            // Lambda would make it at the first invocation, to keep its logs for ever.
            None => Action::CreateLogGroup(group.to_owned()),
        };
        Ok(Some(self.by(number(days, live.and_then(|live| live.retention)), action)))
    }
}

/// The write that has the logs kept for ever again, unless git still sets the group's retention.
pub(super) fn removal(cx: &Context, owned: &Owned, group: &str) -> Option<Action> {
    let part = Part::Retention(group.to_owned());
    let sets_it = |record: &Record| record.function.wires.iter().any(|wire| wire.part == part);
    let mut neighbours = cx.state.inventory.iter().filter(|(it, _)| it.place.region == owned.place().region);
    (!neighbours.any(|(_, record)| sets_it(record)))
        .then(|| Action::SetRetention { group: group.to_owned(), days: None })
}

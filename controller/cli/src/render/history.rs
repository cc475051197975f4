//! Who did what, when and why: the engine's events and people's commands, as one list.

use driftless_core::state::{Cause, Command, Controls, Event, Happening, Signed, State};
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::{notice, time, who};
use crate::ui::{Line, Page};

#[derive(Serialize)]
pub struct History<'a> {
    /// Oldest first.
    history: Vec<Entry<'a>>,
}

#[derive(Serialize)]
pub struct Entry<'a> {
    at: Timestamp,
    by: &'a str,
    #[serde(rename = "userId", skip_serializing_if = "Option::is_none")]
    user_id: Option<&'a str>,
    message: String,
    reason: Option<&'a str>,
    #[serde(flatten)]
    what: What<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum What<'a> {
    Event(&'a Happening),
    Command(&'a Command),
}

impl<'a> From<&'a Event> for Entry<'a> {
    fn from(Event { at, by, what }: &'a Event) -> Self {
        let reason = match what {
            Happening::Started { cause: Cause::Partial, .. } => Some("apply --only"),
            Happening::Started { cause: Cause::Promotion, .. } => Some("it was promoted"),
            Happening::Started { cause: Cause::Pin, .. } => Some("it was pinned"),
            _ => None,
        };
        Self { at: *at, by, user_id: None, message: what.to_string(), reason, what: What::Event(what) }
    }
}

impl<'a> From<&'a Signed<Command>> for Entry<'a> {
    fn from(Signed { at, by, user_id, reason, what, .. }: &'a Signed<Command>) -> Self {
        Self {
            at: *at,
            by,
            user_id: user_id.as_deref(),
            message: what.to_string(),
            reason: reason.as_deref(),
            what: What::Command(what),
        }
    }
}

impl<'a> History<'a> {
    pub fn new(state: &'a State, controls: &'a Controls) -> Self {
        let (commands, events) = (controls.log.iter().map(Entry::from), state.history.iter().map(Entry::from));
        Self { history: commands.merge_by(events, |command, event| command.at <= event.at).collect() }
    }

    pub fn page(&self) -> Page {
        if self.history.is_empty() {
            return Line::new().dim("Nothing has happened yet.").into();
        }
        Page::table(self.history.iter().map(Entry::row))
    }
}

impl Entry<'_> {
    fn row(&self) -> [Line; 3] {
        let what = match self.what {
            What::Event(happening) => notice::happening(happening),
            What::Command(command) => Line::new().accent("» ").bold(command),
        };
        let why = self.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        [Line::new().dim(time::moment(self.at)), Line::new().plain(who(self.by)), what.plain(why)]
    }
}

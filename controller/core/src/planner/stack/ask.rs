//! Typed reads and writes of one stack.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use crate::Place;
use crate::cloud::*;
use crate::planner::{Decided, Poll, Seen, poll, write};

/// A database or a CloudFront distribution can take an hour, and as long again to roll back.
const PATIENCE: Duration = Duration::from_hours(3);

#[derive(Clone, Copy)]
pub struct Remote<'a> {
    pub seen: &'a Seen,
    pub place: &'a Place,
}

macro_rules! getters {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $query:expr, $answer:pat => $value:expr;)*) => {$(
        pub fn $name(&self, $($argument: $type),*) -> Decided<$result> {
            self.seen.get(self.place, Query::Stack($query), |answer| match answer {
                Answer::Stack($answer) => Some($value),
                _ => None,
            })
        }
    )*};
}

impl<'a> Remote<'a> {
    getters! {
        template(stack: &str) -> Option<&'a str> = StackQuery::Template { stack: stack.into() }, StackAnswer::Template(it) => it.as_deref();
        processed(stack: &str) -> Option<&'a str> = StackQuery::Processed { stack: stack.into() }, StackAnswer::Template(it) => it.as_deref();
        resources(stack: &str) -> &'a BTreeMap<String, String> = StackQuery::Resources { stack: stack.into() }, StackAnswer::Resources(it) => it;
        events(stack: &str, since: Option<Timestamp>) -> &'a [StackEvent] = StackQuery::Events { stack: stack.into(), since }, StackAnswer::Events(it) => it.as_slice();
        importers(export: &str) -> &'a BTreeSet<String> = StackQuery::Importers(export.into()), StackAnswer::Importers(it) => it;
        change_sets() -> &'a [ChangeSetSummary] = StackQuery::ChangeSets, StackAnswer::ChangeSets(it) => it.as_slice();
        change_set(name: &str) -> Option<&'a ChangeSet> = StackQuery::ChangeSet(name.into()), StackAnswer::ChangeSet(it) => it.as_ref();
        start_detection() -> Option<&'a str> = StackQuery::StartDetection, StackAnswer::StartDetection(it) => it.as_deref();
        detection_ended(id: &str) -> bool = StackQuery::DetectionEnded(id.into()), StackAnswer::DetectionEnded(it) => *it;
        drifts() -> &'a [ResourceDrift] = StackQuery::Drifts, StackAnswer::Drifts(it) => it.as_slice();
    }

    /// The stack, unless it is absent or an empty shell.
    pub fn stack(&self) -> Decided<Option<&'a LiveStack>> {
        Ok(self.seen.stack(self.place)?.filter(|stack| stack.status.standing() != Standing::Shell))
    }

    pub fn knows(&self, query: StackQuery) -> bool {
        self.seen.knows(&self.read(query))
    }

    pub fn write<T>(&self, action: StackAction) -> Decided<T> {
        write(self.place, Action::Stack(action))
    }

    /// The writes of this pass, each with its reply if it had one.
    pub fn attempts(&self) -> impl Iterator<Item = (&'a StackAction, Option<&'a Reply>)> + use<'a> {
        self.seen.attempts(self.place).filter_map(|attempt| match &attempt.action {
            Action::Stack(action) => Some((action, attempt.reply.as_ref())),
            _ => None,
        })
    }

    /// Whether this write has succeeded in this pass.
    pub fn did(&self, action: &StackAction) -> bool {
        self.attempts().any(|(other, reply)| other == action && reply.is_some())
    }

    pub fn poll<T>(&self, queries: Vec<StackQuery>, pause: Duration, what: &str, news: Vec<String>) -> Decided<T> {
        let reads = queries.into_iter().map(|query| self.read(query)).collect();
        poll(Poll { reads, pause, patience: PATIENCE, what: format!("{what} {}", self.place.name), news })
    }

    fn read(&self, query: StackQuery) -> Read {
        Read { place: self.place.clone(), query: Query::Stack(query) }
    }
}

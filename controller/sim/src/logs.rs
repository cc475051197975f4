//! Log groups.

use std::collections::BTreeMap;

use driftless_core::cloud::{LogEvent, LogGroup};
use driftless_engine::ports::{Clock, LogPage};
use jiff::Timestamp;

use crate::Console;
use crate::world::{Outcome, Refusal};

const EVENTS_PER_PAGE: usize = 100;

#[derive(Default)]
pub(crate) struct Logs(BTreeMap<String, (LogGroup, Vec<LogEvent>)>);

impl Logs {
    pub fn group(&self, name: &str) -> Option<LogGroup> {
        self.0.get(name).map(|(group, _)| *group)
    }

    pub fn create(&mut self, name: &str) {
        self.0.entry(name.to_owned()).or_default();
    }

    pub fn retain(&mut self, name: &str, days: Option<u32>) -> Outcome {
        match self.0.get_mut(name) {
            Some((group, _)) => group.retention = days,
            None if days.is_some() => return Err(Refusal::missing("log group")),
            None => {}
        }
        Ok(())
    }

    pub fn events(&self, name: &str, since: Timestamp, page: Option<&str>) -> LogPage {
        let start = page.and_then(|page| page.parse().ok()).unwrap_or(0);
        let all = self.0.get(name).into_iter().flat_map(|(_, events)| events);
        let mut rest = all.filter(|event| event.at >= since).skip(start).cloned();
        let events = rest.by_ref().take(EVENTS_PER_PAGE).collect();
        LogPage { events, next: rest.next().map(|_| (start + EVENTS_PER_PAGE).to_string()) }
    }
}

impl Console {
    pub fn log_group(&self, name: &str) -> Option<LogGroup> {
        self.enter(|scope| scope.here.logs.group(name))
    }

    /// Adds a line that was written `ago`, as Lambda does when it gets round to it.
    pub fn log(&self, group: &str, stream: &str, ago: std::time::Duration, message: &str) {
        let at = self.sim.now().saturating_sub(ago).unwrap_or_default();
        self.enter(|scope| {
            let event = LogEvent { at, stream: stream.to_owned(), message: message.to_owned() };
            let (_, events) = scope.here.logs.0.entry(group.to_owned()).or_default();
            events.insert(events.partition_point(|other| other.at <= at), event);
        });
    }
}

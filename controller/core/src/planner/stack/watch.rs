//! Follows an operation to its end, and finds out why it failed.

use std::time::Duration;

use jiff::Timestamp;

use super::ask::Remote;
use crate::Secret;
use crate::cloud::{LiveStack, StackEvent, StackQuery};
use crate::planner::Decided;
use crate::template::is_stack;

const PAUSE: Duration = Duration::from_secs(1);
const DEEPEST_NESTING: usize = 10;

/// Looks again soon, and meanwhile shows the events of an operation that is under way.
pub fn watch<T>(remote: Remote, under_way: Option<&LiveStack>) -> Decided<T> {
    let (mut queries, mut news) = (vec![StackQuery::Describe], Vec::new());
    if let Some(live) = under_way {
        // Reasons may quote parameters, so only the one that matters is shown, in the end, and blanked.
        let line = |event: &StackEvent| format!("{} {} ({})", event.status, event.logical_id, event.resource_type);
        news.extend(remote.events(&live.id, None)?.iter().filter(|event| !event.is_own).map(line));
        queries.push(StackQuery::Events { stack: live.id.clone(), since: None });
    }
    remote.poll(queries, PAUSE, "the stack", news)
}

/// The event that made the latest operation fail, not the cancellations that followed.
pub struct Cause {
    /// The resource, through the nested stacks that lead to it, and a colon. Empty for a fault of the whole stack.
    pub subject: String,
    pub reason: Secret,
}

pub fn cause(remote: Remote, live: &LiveStack) -> Decided<Cause> {
    let events = remote.events(&live.id, None)?;
    let found = cause_among(remote, events, events.first().map(|event| event.at), "")?;
    Ok(found.unwrap_or_else(|| Cause { subject: String::new(), reason: live.reason.as_str().into() }))
}

fn cause_among(remote: Remote, events: &[StackEvent], since: Option<Timestamp>, path: &str) -> Decided<Option<Cause>> {
    let has_failed = |event: &&StackEvent| event.status.ends_with("_FAILED");
    let is_cancellation = |event: &StackEvent| {
        let reason = event.reason.expose();
        reason.starts_with("Resource ") && reason.trim_end_matches('.').ends_with("cancelled")
    };
    let Some(first) = events.iter().filter(has_failed).find(|event| !event.is_own && !is_cancellation(event)) else {
        let explains = |event: &&StackEvent| {
            event.is_own
                && (has_failed(event) || event.status.contains("ROLLBACK"))
                && !event.reason.expose().is_empty()
        };
        let subject = path.strip_suffix('/').map(|nested| format!("{nested}: ")).unwrap_or_default();
        return Ok(events.iter().find(explains).map(|event| Cause { subject, reason: event.reason.clone() }));
    };

    let path = format!("{path}{}", first.logical_id);
    let is_nested = is_stack(&first.resource_type) && first.physical_id.starts_with("arn:");
    if is_nested && path.matches('/').count() < DEEPEST_NESTING {
        // By now the nested stack's latest operation is the one that undid it.
        let events = remote.events(&first.physical_id, since)?;
        if let Some(cause) = cause_among(remote, events, since, &format!("{path}/"))? {
            return Ok(Some(cause));
        }
    }
    let subject = format!("{path} ({}) {}: ", first.resource_type, first.status);
    Ok(Some(Cause { subject, reason: first.reason.clone() }))
}

//! One line for each thing that the engine does.

use driftless_core::state::Happening;
use driftless_core::status::WaitStatus;
use driftless_engine::ports::Notice;
use jiff::Timestamp;

use super::time;
use crate::ui::{Line, Tone};

pub fn line(notice: Notice<'_>) -> Option<Line> {
    match notice {
        Notice::Happened(event) => Some(happening(&event.what)),
        Notice::Step { resource, text } => Some(Line::new().plain(format!("  {resource} ")).dim(text)),
        Notice::DriftDetected(resource) => Some(Line::new().toned(Tone::Drift, format!("≠ {resource} has drifted"))),
        _ => None,
    }
}

pub fn happening(what: &Happening) -> Line {
    let (tone, mark) = match what {
        Happening::Started { .. } => (Tone::Accent, '▶'),
        Happening::Failed { .. } => (Tone::Bad, '✗'),
        Happening::Superseded { .. } | Happening::Returned { .. } => (Tone::Warn, '↩'),
        _ => (Tone::Good, '✓'),
    };
    Line::new().toned(tone, mark).plain(format!(" {what}"))
}

pub fn wait(wait: &WaitStatus, now: Timestamp) -> Line {
    Line::new().warn("◌ ").then(&wait_message(wait, now))
}

pub fn wait_message(wait: &WaitStatus, now: Timestamp) -> Line {
    let end = wait.until.map(|end| format!(" ({})", time::until(end, now)));
    Line::new().plain(&wait.message).dim(end.unwrap_or_default())
}

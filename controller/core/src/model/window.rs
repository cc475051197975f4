//! When rollouts may start.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Self-contained: calendars were read when the commit was rendered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {}

impl Window {
    /// The first moment from `now` on at which it is open. `None` if it never opens again.
    pub fn next_open(&self, _now: Timestamp) -> Option<Timestamp> {
        None
    }
}

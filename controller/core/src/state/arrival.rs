//! What a state says of the place that it is in: whether the environment runs there, and since when.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Controls, State};
use crate::model::Admission;
use crate::report::{Problem, Reason, WaitReason};

/// Someone moved the environment here on purpose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    pub at: Timestamp,
    /// The gates that were live in the old place.
    pub admission: Admission,
}

impl State {
    pub fn has_started(&self) -> bool {
        self.followed.is_some() || self.arrival.is_some()
    }

    /// The live release's gates. After a move, those of the old place hold until a release has gone live in the new.
    pub fn admission(&self) -> Option<&Admission> {
        let arrival = self.arrival.as_ref().filter(|arrival| self.live().is_none_or(|live| live.at < arrival.at));
        arrival.map(|arrival| &arrival.admission).or(self.live().map(|live| &live.admission))
    }

    /// Whether going on from `other` would leave a resource or a hold behind here. Of two places that have both been
    /// used, the one that was deployed or moved to last is the environment's.
    pub fn outranks(&self, controls: &Controls, other: &State) -> bool {
        let since = |it: &State| it.live().map(|live| live.at).max(it.arrival.as_ref().map(|arrival| arrival.at));
        let is_in_use = !self.inventory.is_empty() || self.has_started() && controls.holds().is_some();
        is_in_use && (!other.has_started() || since(self) > since(other))
    }

    /// Refuses to give this place up under a controller that still takes it for the environment's.
    pub fn require_unattended(&self, now: Timestamp) -> Result<(), Problem> {
        let has_moved = self.findings.waiting.iter().any(|waiting| waiting.reason() == WaitReason::Moved);
        let Some(beat) = self.controller(now).filter(|_| !has_moved) else { return Ok(()) };
        let problem =
            Problem::new(Reason::Refused, format!("the controller {} would deploy it again", beat.controller));
        Err(problem.hint("remove or move the environment in git, or stop the controller, first"))
    }
}

//! What is remembered of a rollout that failed, so that it is not repeated too soon, or at all.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Cause, Intent, Serial, State, push};
use crate::graph::Node;
use crate::report::Problem;
use crate::time::end_of;
use crate::{Commit, CommitId, Digest, Outline};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub commit: Commit,
    pub content: Digest,
    /// What a rejected rollout changed, as format 1 stores it. Empty where there is a [`super::Rejection`].
    pub changed: Vec<(Node, Digest)>,
    pub problems: Vec<Problem>,
    pub attempts: u32,
    pub at: Timestamp,
    /// The latest command at the time. A later `retry`, `pin` or `promote` overrules the failure.
    pub after: Serial,
}

/// How many failures are remembered, and so how many failing commits the pipeline tries.
pub const KEPT_FAILURES: usize = 20;

impl Failure {
    pub fn is_rejection(&self) -> bool {
        self.problems.iter().any(|problem| problem.reason.rejects())
    }

    /// Whether `outline` would make the same change again.
    pub fn is_repeated_by(&self, outline: &Outline) -> bool {
        let same_changes = || self.changed.iter().all(|(node, digest)| outline.digest(node) == Some(*digest));
        outline.content == self.content || self.is_rejection() && !self.changed.is_empty() && same_changes()
    }

    /// An older commit going live, by the pipeline or a command, does not mend what a newer one broke.
    pub(super) fn is_left_behind_by(&self, live: &Intent) -> bool {
        live.cause != Cause::Rollback && live.commit.time >= self.commit.time
    }

    /// When the controller tries again: after 30 seconds, and then twice as long each time, up to 32 minutes.
    pub fn retry_at(&self) -> Timestamp {
        let delay = SignedDuration::from_secs(30 << self.attempts.saturating_sub(1).min(6));
        end_of(self.at, delay)
    }
}

impl State {
    pub fn fail(&mut self, intent: &Intent, content: Digest, problems: Vec<Problem>, after: Serial, now: Timestamp) {
        self.give_up();
        self.shelve_failure(|_| true);
        let earlier = self.earlier_failures.iter().rfind(|failure| failure.content == content);
        let attempts = earlier.map_or(0, |failure| failure.attempts).saturating_add(1);
        self.earlier_failures.retain(|failure| (failure.content, &failure.commit) != (content, &intent.commit));
        let failure =
            Failure { commit: intent.commit.clone(), content, changed: Vec::new(), problems, attempts, at: now, after };
        if failure.is_rejection() {
            self.spent.extend(&intent.obeys);
        }
        self.failure = Some(failure);
    }

    pub(super) fn shelve_failure(&mut self, is_over: impl FnOnce(&mut Failure) -> bool) {
        if let Some(mut failure) = self.failure.take_if(is_over) {
            failure.changed.clear();
            failure.problems.truncate(1);
            push(&mut self.earlier_failures, failure, KEPT_FAILURES);
        }
    }

    /// The failures that can hold this commit back, newest first.
    pub fn failures_against(&self, commit: &CommitId) -> impl Iterator<Item = &Failure> {
        self.failure
            .iter()
            .chain(self.earlier_failures.iter().rev().filter(move |failure| failure.commit.id == *commit))
    }
}

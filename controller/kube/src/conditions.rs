//! What the engine reports, as the conditions that `kubectl wait`, Flux and Argo CD read.

use driftless_core::report::{Problem, Reason, WaitReason};
use driftless_core::status::{Phase, Status};
use itertools::Itertools as _;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// In bytes. It is also the most that an Event may say.
const LONGEST_MESSAGE: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// `Ready` is the summary, `Reconciling` means that work is under way, and `Stalled` that it needs a person.
    #[serde(rename = "type")]
    pub kind: String,
    /// `True` or `False`.
    pub status: String,
    /// One word for the cause.
    pub reason: String,
    /// The cause, and what to do about it.
    pub message: String,
    /// The generation that it is about.
    pub observed_generation: i64,
    /// When `status` last changed.
    pub last_transition_time: String,
}

/// At most one condition is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Ready,
    Reconciling,
    Stalled,
    /// It is paused, or its drift is only reported.
    Held,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub phase: Phase,
    pub standing: Standing,
    pub reason: String,
    pub message: String,
}

impl Verdict {
    pub fn of_problem(problem: &Problem) -> Self {
        let (phase, standing) = match problem.reason {
            Reason::Outage => (Phase::Waiting, Standing::Reconciling),
            _ => (Phase::Failed, Standing::Stalled),
        };
        let message = [Some(problem.to_string()), problem.hint.clone()].into_iter().flatten().join("; ");
        Self { phase, standing, reason: pascal_case(problem.reason.into()), message }
    }

    pub fn of(status: &Status) -> Self {
        let phase = status.phase;
        let verdict = |standing, reason: &str, message| Self { phase, standing, reason: pascal_case(reason), message };
        let waits = status.waiting.iter().map(|wait| &wait.message).join("; ");
        let problem = status.problems.iter().min_by_key(|problem| problem.reason == Reason::Outage);
        let is_pinned = status.revision.is_some() && status.waiting.iter().all(|it| it.reason == WaitReason::Pinned);
        match (phase, problem, status.waiting.first()) {
            (Phase::Paused, ..) => verdict(Standing::Held, "paused", waits),
            (_, Some(problem), _) => Self { phase, ..Self::of_problem(problem) },
            (Phase::Ready, ..) => {
                let live = status.revision.iter().map(|revision| revision.short()).join("");
                verdict(Standing::Ready, "deployed", format!("{live} is live"))
            }
            (Phase::Drifted, ..) => {
                let drift = status.drift.iter().map(|it| format!("{}:{} {}", it.kind, it.name, it.field));
                verdict(Standing::Held, "drifted", format!("differs in AWS: {}", drift.format(", ")))
            }
            (Phase::Waiting, _, Some(_)) if is_pinned => verdict(Standing::Ready, "pinned", waits),
            (_, _, Some(wait)) => verdict(Standing::Reconciling, wait.reason.into(), waits),
            (_, _, None) => {
                let rollout = status.rolling_out.as_ref().map(|commit| format!("rolling out {commit}"));
                verdict(Standing::Reconciling, "progressing", rollout.unwrap_or_else(|| "at work".to_owned()))
            }
        }
    }

    pub fn conditions(&self, generation: i64, earlier: &[Condition], now: Timestamp) -> Vec<Condition> {
        let condition = |standing: Standing| {
            let (kind, holds) = (format!("{standing:?}"), standing == self.standing);
            let status = if holds { "True" } else { "False" }.to_owned();
            let unchanged = earlier.iter().find(|it| it.kind == kind && it.status == status);
            let explains = holds || standing == Standing::Ready;
            Condition {
                last_transition_time: unchanged
                    .map_or_else(|| format!("{now:.0}"), |it| it.last_transition_time.clone()),
                reason: self.reason.clone(),
                message: if explains { clip(&self.message) } else { String::new() },
                observed_generation: generation,
                kind,
                status,
            }
        };
        [Standing::Ready, Standing::Reconciling, Standing::Stalled].map(condition).into()
    }
}

pub fn clip(message: &str) -> String {
    message[..message.floor_char_boundary(LONGEST_MESSAGE)].to_owned()
}

fn pascal_case(kebab: &str) -> String {
    let capitalised =
        |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).join("");
    kebab.split('-').map(capitalised).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn truths(conditions: &[Condition]) -> Vec<&str> {
        conditions.iter().filter(|it| it.status == "True").map(|it| it.kind.as_str()).collect()
    }

    #[test]
    fn outage_is_waited_out_and_other_problems_stall() {
        let conditions = |reason| Verdict::of_problem(&Problem::new(reason, "no")).conditions(1, &[], at(0));
        assert_eq!(truths(&conditions(Reason::Outage)), ["Reconciling"]);
        assert_eq!(truths(&conditions(Reason::WrongAccount)), ["Stalled"]);
        assert_eq!(conditions(Reason::WrongAccount)[0].reason, "WrongAccount");
    }

    #[test]
    fn conditions_stay_equal_while_nothing_changes() {
        let verdict = Verdict::of_problem(&Problem::new(Reason::Git, "é".repeat(2000)));
        let first = verdict.conditions(1, &[], at(0));
        assert_eq!(verdict.conditions(1, &first, at(60)), first);
        assert_eq!(first[0].message.len(), LONGEST_MESSAGE);
    }
}

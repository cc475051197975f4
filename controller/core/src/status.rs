//! One environment at a glance. `status`, `/api/v1/status` and the metrics all show this.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use crate::cloud::Canary;
use crate::field::Field;
use crate::model::Environment;
use crate::report::{Findings, Problem, Reason, WaitReason, Waiting};
use crate::state::{Controls, State, Sweep};
use crate::trail::Author;
use crate::{AccountId, Commit, CommitId, EnvName, Key, Kind, ProjectName, Region, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::IntoStaticStr, strum::VariantArray)]
pub enum Phase {
    Ready,
    Progressing,
    Waiting,
    Drifted,
    Paused,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub project: ProjectName,
    pub name: EnvName,
    /// `None` when AWS could not be asked.
    pub account: Option<AccountId>,
    pub region: Region,
    pub after: BTreeSet<EnvName>,
    pub phase: Phase,
    /// The live commit.
    pub revision: Option<CommitId>,
    pub subject: Option<String>,
    pub since: Option<Timestamp>,
    /// How many commits the branch is ahead. `None` where git cannot tell.
    pub behind: Option<usize>,
    pub rolling_out: Option<Commit>,
    pub waiting: Vec<WaitStatus>,
    pub drift: Vec<DriftStatus>,
    pub problems: Vec<Problem>,
    pub functions: Vec<FunctionStatus>,
    /// The address of the HTTP API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Every resource that driftless owns.
    #[serde(skip)]
    pub resources: Vec<(Kind, Key)>,
    /// The latest events and commands, oldest first.
    #[serde(skip)]
    pub recent: Vec<Entry>,
    pub controller: Option<String>,
    /// The last check could not run, so there may be more drift than is listed.
    pub check_failed: bool,
    /// When the last whole check for drift ended. `None` if none is known to have.
    pub checked: Option<Timestamp>,
    /// When each kind of check last ended.
    pub checks: BTreeMap<Sweep, Timestamp>,
}

/// How much of the history a status has.
const RECENT: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    pub at: Timestamp,
    pub by: String,
    pub text: String,
    /// `None` for a command.
    pub what: Option<crate::state::Happening>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WaitStatus {
    pub reason: WaitReason,
    pub message: String,
    pub until: Option<Timestamp>,
    /// What ends it now.
    pub command: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DriftStatus {
    pub kind: Kind,
    /// The key in driftless.yaml.
    pub name: Key,
    pub field: Field,
    pub wanted: String,
    pub found: String,
    /// The latest call that changed the resource, where an event has told.
    pub author: Option<Author>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FunctionStatus {
    pub key: Key,
    pub name: String,
    pub version: Option<Version>,
    /// The commit that last changed it.
    pub revision: CommitId,
    pub canary: Option<Canary>,
}

impl Status {
    /// For an environment whose state could not even be reached.
    pub fn unreachable(environment: &Environment, problem: Problem, now: Timestamp) -> Self {
        Self::new(environment, &State::default(), &Findings { problems: vec![problem], ..Findings::default() }, now)
    }

    pub fn new(environment: &Environment, state: &State, findings: &Findings, now: Timestamp) -> Self {
        let (home, live, controller) = (&environment.home, state.live(), state.controller(now));
        let functions = state.inventory.iter().filter(|(address, _)| address.kind == Kind::Function);
        let wait = |waiting: &Waiting| WaitStatus {
            reason: waiting.reason(),
            message: waiting.to_string(),
            until: waiting.until(),
            command: waiting.remedy(&home.name),
        };
        let mut functions: Vec<FunctionStatus> = functions
            .map(|(address, record)| FunctionStatus {
                key: record.key.clone(),
                name: address.place.name.clone(),
                version: record.versions.serving,
                revision: record.commit.clone(),
                canary: record.function.alias.as_ref().and_then(|alias| alias.canary),
            })
            .collect();
        functions.sort_by(|left, right| left.key.cmp(&right.key));
        let drift = findings.drift.iter().map(|drift| DriftStatus {
            kind: drift.resource.kind,
            name: drift.resource.key.clone(),
            field: drift.field.clone(),
            wanted: drift.wanted.to_string(),
            found: drift.found.to_string(),
            author: findings.authors.get(&drift.resource).cloned(),
        });
        Self {
            project: home.project.clone(),
            name: home.name.clone(),
            account: home.account.clone(),
            region: home.region.clone(),
            after: crate::pipeline::upstreams(environment, state).into_iter().cloned().collect(),
            phase: phase(state, findings, controller.is_some()),
            revision: live.map(|live| live.intent.commit.id.clone()),
            subject: live.map(|live| live.intent.commit.subject.clone()),
            since: live.map(|live| live.at),
            behind: None,
            rolling_out: state.rollout.as_ref().map(|rollout| rollout.target.intent.commit.clone()),
            waiting: findings.waiting.iter().map(wait).collect(),
            drift: drift.collect(),
            problems: findings.problems.clone(),
            functions,
            url: state.inventory.values().find_map(|record| record.stack.url.clone()),
            resources: state.inventory.iter().map(|(address, record)| (address.kind, record.key.clone())).collect(),
            controller: controller.map(|beat| beat.controller.clone()),
            recent: Vec::new(),
            check_failed: false,
            checked: None,
            checks: BTreeMap::new(),
        }
        .with_checks(state.heartbeat.iter().flat_map(|beat| &beat.checked))
    }

    /// Whether "no drift" can be believed: a check has run, and the last one did not fail.
    pub fn is_watched(&self) -> bool {
        !self.checks.is_empty() && !self.check_failed
    }

    pub fn with_history(self, state: &State, controls: &Controls) -> Self {
        let commands = controls.log.iter().rev().take(RECENT).rev().map(|command| {
            let why = command.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            Entry { at: command.at, by: command.by.clone(), text: format!("{}{why}", command.what), what: None }
        });
        let events = state.history.iter().rev().take(RECENT).rev().map(|event| Entry {
            at: event.at,
            by: event.by.clone(),
            text: event.what.to_string(),
            what: Some(event.what.clone()),
        });
        Self {
            recent: itertools::merge_join_by(commands, events, |a, b| a.at <= b.at).map(|it| it.into_inner()).collect(),
            ..self
        }
    }

    /// Takes in checks that ended later than those that it knows of.
    pub fn with_checks<'a>(mut self, checks: impl IntoIterator<Item = (&'a Sweep, &'a Timestamp)>) -> Self {
        self.checks.extend(checks);
        Self { checked: self.checks.get(&Sweep::Whole).copied(), ..self }
    }
}

fn phase(state: &State, findings: &Findings, has_controller: bool) -> Phase {
    let Findings { drift, waiting, problems, .. } = findings;
    let is_moving = state.returning || state.rollout.as_ref().is_some_and(|rollout| !rollout.parked);
    let is_due = has_controller && waiting.iter().any(|waiting| matches!(waiting, Waiting::Undeployed { .. }));
    let is_outage = |problem: &Problem| matches!(problem.reason, Reason::Outage | Reason::Git);
    let is_behind = state.followed.as_ref().map(|it| &it.commit.id) != state.live().map(|it| &it.intent.commit.id);
    let holds_something_back = |waiting: &Waiting| match waiting {
        Waiting::Paused { .. } | Waiting::Pinned { .. } => is_behind,
        _ => true,
    };
    if waiting.iter().any(|waiting| matches!(waiting, Waiting::Paused { only: None, .. })) {
        Phase::Paused
    } else if !problems.iter().all(is_outage) {
        Phase::Failed
    } else if is_moving || is_due {
        Phase::Progressing
    } else if !drift.is_empty() {
        Phase::Drifted
    } else if !problems.is_empty() || waiting.iter().any(holds_something_back) || state.live().is_none() {
        Phase::Waiting
    } else {
        Phase::Ready
    }
}

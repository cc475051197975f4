//! Decides which commit an environment should run, and what that means for the rollout in hand.

mod choose;
mod commands;
mod deletions;
mod direct;
mod facts;
mod follow;
mod gates;
mod holds;
mod in_use;
mod rejected;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use commands::*;
pub use direct::*;
pub use facts::*;
pub use follow::*;
pub use in_use::stranded;
use jiff::Timestamp;
pub use rejected::*;

use crate::model::{Admission, Environment};
use crate::report::{Problem, Waiting};
use crate::state::{Controls, Intent, Rejection, State};
use crate::{Commit, EnvName, Outline, ResourceKey};

/// Who is asking.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Caller {
    #[default]
    Controller,
    Apply(Apply),
    /// `rollback`, carrying itself out. It starts nothing else.
    Rollback,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Apply {
    /// The commit was named with `--rev`: it, and no other, is wanted, wherever it stands in the history.
    pub exact: bool,
    /// It is the head of the branch, as far as the caller can tell.
    pub is_branch_head: bool,
    pub only: BTreeSet<ResourceKey>,
    pub recover: bool,
    /// Go on in the place that git names, though the environment has not left the one before.
    pub moves: bool,
}

impl Caller {
    pub fn apply(&self) -> Option<&Apply> {
        match self {
            Self::Apply(apply) => Some(apply),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub environment: &'a Environment,
    pub state: &'a State,
    pub controls: &'a Controls,
    /// `None` when git cannot be read or followed. That is never taken to mean that nothing is wanted.
    pub head: Option<&'a Commit>,
    /// The state of each upstream environment, the indirect ones too, or why it cannot be read.
    pub upstreams: &'a BTreeMap<EnvName, Result<Arc<State>, String>>,
    pub caller: &'a Caller,
    pub facts: &'a Facts,
    pub now: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Target {
    pub intent: Intent,
    pub outline: Arc<Outline>,
}

#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// What may be deployed now. It can be what is live already.
    pub target: Option<Target>,
    /// What the target rolls back, and the state does not keep out yet.
    pub rolled_back: Vec<Rejection>,
    pub waiting: Vec<Waiting>,
    pub problems: Vec<Problem>,
}

/// The branch's terms and the live release's: tightening acts at once, and no commit removes its own gate.
pub fn admissions<'a>(environment: &'a Environment, state: &'a State) -> impl Iterator<Item = &'a Admission> {
    [&environment.admission].into_iter().chain(state.admission())
}

pub fn upstreams<'a>(environment: &'a Environment, state: &'a State) -> BTreeSet<&'a EnvName> {
    admissions(environment, state).flat_map(|admission| &admission.after).collect()
}

/// The environments that come before this one, however indirectly, as far as the states in `known` tell.
pub fn all_upstreams<'a>(
    environment: &'a Environment,
    state: &'a State,
    known: impl Fn(&EnvName) -> Option<&'a State>,
) -> BTreeSet<&'a EnvName> {
    let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(upstreams(environment, state)));
    while let Some(name) = pending.pop() {
        if found.insert(name) {
            let after = known(name).and_then(State::live).into_iter().flat_map(|live| &live.admission.after);
            pending.extend(after.filter(|name| **name != environment.home.name));
        }
    }
    found
}

pub fn pause(environment: &Environment, controls: &Controls) -> Option<Waiting> {
    let by = controls.paused.as_ref().map(|command| command.by.clone());
    (by.is_some() || environment.paused).then_some(Waiting::Paused { by, only: None })
}

/// The pauses and pins that are in force.
pub fn holds(environment: &Environment, state: &State, controls: &Controls) -> Vec<Waiting> {
    let paused =
        controls.paused(state).map(|(held, it)| Waiting::Paused { by: Some(it.by.clone()), only: Some(held.key) });
    let pins = controls.pin.iter().map(|pin| (None, pin));
    let pins = pins.chain(controls.pinned(state).map(|(held, pin)| (Some(held.key), pin)));
    let pinned =
        pins.map(|(only, pin)| Waiting::Pinned { commit: pin.what.commit.id.clone(), by: Some(pin.by.clone()), only });
    pause(environment, controls).into_iter().chain(paused).chain(pinned).collect()
}

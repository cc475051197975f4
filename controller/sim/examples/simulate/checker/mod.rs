//! The properties. Nothing here asks the planner. It goes by the model of each commit, by the commands that people
//! gave, by what is in the cloud, and by the engine's claim of which commits it is deploying or has deployed.

mod canary;
mod claims;
mod compare;
mod controls;
mod gates;
mod leaks;
mod order;
mod ownership;
mod rejections;
mod status;
mod traffic;
mod undo;
mod values;
mod waits;
mod writes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;

pub use self::claims::{Rollout, Run};
pub use self::rejections::Evidence;
use crate::model::{Env, Id, Release, Resource};
use crate::site::Site;
use crate::world::World;

/// Each is a row of docs/simulation.md.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Property {
    Convergence,
    Ownership,
    Versions,
    Gates,
    Canary,
    NoValueIsLost,
    NoValueLeaks,
    OneWriter,
    AReleaseIsWhole,
    OneIdentity,
    WhatWaitsWaitsWhole,
    UndoIsExact,
    OrderFollowsDirection,
    BadStaysOut,
    MovingIsNotStarting,
    SayWhatWasSeen,
    OneFailureIsOneFailure,
    /// The engine or the harness panicked.
    NoPanic,
}

#[derive(Clone, Debug, derive_more::Display)]
#[display("{property}: {message}")]
pub struct Violation {
    pub property: Property,
    pub message: String,
}

pub type Verdict = Result<(), Violation>;

impl Property {
    pub fn require(self, holds: bool, otherwise: impl FnOnce() -> String) -> Verdict {
        if holds { Ok(()) } else { Err(Violation { property: self, message: otherwise() }) }
    }
}

/// What has been seen of one environment.
#[derive(Default)]
pub struct Watch {
    /// Oldest first. The last one is live.
    pub runs: Vec<Run>,
    pub rollout: Option<Rollout>,
    /// What a rollout touched has yet to go back.
    pub is_returning: bool,
    pub is_doomed: bool,
    /// The stack `data` was last deleted to finish a deletion that had failed.
    is_remaking_data: bool,
    /// Its state was rebuilt, and nothing says whether what has `adopt: true` was made by driftless.
    may_be_adopted: bool,
    /// When anything but the state was last written, and how often the state has been.
    pub written: Duration,
    pub saves: usize,
    /// Each resource that has not been deleted since, as it was last live.
    last_live: BTreeMap<Id, Resource>,
    /// What a rollback has taken out. It needs its role only until it is disconnected.
    withdrawn: BTreeSet<Id>,
    /// The versions that someone else published.
    pub foreign: BTreeSet<(Id, u64)>,
    /// When someone last changed each by hand.
    pub meddled: BTreeMap<Id, Duration>,

    pub claims: claims::Claims,
    pub controls: controls::Controls,
    pub reports: status::Reports,
    pub values: values::Values,
    rejections: Vec<rejections::Rejection>,
    /// When the alarm last had a cause.
    alarmed: Option<Duration>,
    /// What each resource was like before it was adopted.
    originals: BTreeMap<Id, String>,
    /// The functions that have left git, with the triggers that no other has claimed.
    departed: BTreeMap<Id, Resource>,
    /// When each version was made or last had traffic.
    used: BTreeMap<(Id, u64), Duration>,
    /// The parameters of each stack's latest change set. `None` keeps the value.
    proposed: BTreeMap<Id, BTreeMap<String, Option<String>>>,
}

/// One environment, at one moment.
pub struct Checker<'a> {
    world: &'a World,
    pub env: Env,
    pub site: &'a Site,
    now: Duration,
    pub watch: MutexGuard<'a, Watch>,
}

impl World {
    pub fn checker(&self, env: Env) -> Checker<'_> {
        let site = &self.sites[&env];
        Checker { world: self, env, site, now: self.elapsed(), watch: site.watch.lock() }
    }
}

impl Checker<'_> {
    pub fn live(&self) -> Option<Arc<Release>> {
        self.watch.runs.last().map(|run| run.release.clone())
    }

    /// The release that it is on its way to, or else the live one.
    fn goal(&self) -> Option<Arc<Release>> {
        self.watch.rollout.as_ref().map(|rollout| rollout.release.clone()).or_else(|| self.live())
    }

    /// The live release, and the one that is rolling out.
    fn running(&self) -> Vec<Arc<Release>> {
        self.live().into_iter().chain(self.watch.rollout.as_ref().map(|rollout| rollout.release.clone())).collect()
    }

    pub fn is_at_rest(&self) -> bool {
        self.watch.rollout.is_none() && !self.watch.is_returning
    }

    fn is_going_back(&self) -> bool {
        self.watch.is_returning || self.watch.rollout.as_ref().is_some_and(Rollout::is_rollback)
    }
}

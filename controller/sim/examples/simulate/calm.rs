//! The end of a run: faults stop, a person does what the status asks, and everything must come to rest.

use std::sync::Arc;
use std::time::Duration;

use driftless_core::report::WaitReason;
use driftless_core::status::Phase;
use driftless_core::{Commit, Kind};
use driftless_engine::Order;
use tokio::time::sleep;

use crate::checker::{Checker, Property, Verdict};
use crate::commands::Source;
use crate::model::{Env, FROM_SSM, Id, Model};
use crate::weather::Weather;
use crate::world::World;

/// Room for a freeze, a lease, the controller's growing delay, and a rollout through every environment.
const BOUND: Duration = Duration::from_mins(20);
/// Longer than the slowest of the controller's checks takes to come round.
const QUIET: Duration = Duration::from_secs(45);
/// Each controller may leave a heartbeat, and note what it has found.
const QUIET_SAVES: usize = 4;
/// How long a person waits before giving the same command again.
const PATIENCE: Duration = Duration::from_mins(1);

/// How much a person does to help.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Help {
    /// Gives the approvals that open a gate.
    OpensGates,
    /// Also resumes, and approves what is destructive.
    Approves,
    /// Also unpins and retries.
    Unblocks,
}

impl World {
    pub async fn calm_down(self: &Arc<Self>) {
        self.note(|| "CALM".to_owned());
        self.end_outages(Weather::default());
        self.climate.lock().calm_since = Some(self.elapsed());

        // As the error says, a command that ended halfway is given again.
        for env in self.environments() {
            let unmarked = self.checker(env).watch.controls.unmarked.clone();
            if let Some(order) = unmarked {
                self.clone().order(env, order, Source::Repository).await;
            }
        }
        // Only a commit ends a pause in git, a report of drift or a move.
        let mut model = self.git.tip().model.as_ref().clone();
        for (env, it) in &mut model.environments {
            (it.paused, it.only_reports_drift, it.location) = (false, false, self.sites[env].location);
        }
        if model != *self.git.tip().model {
            self.commit(model);
        }
        // First with the pins and rejections that the storm has left, since a new commit could hide what is stuck.
        self.settle(Help::Approves, equals_its_release).await;

        let tip = self.git.tip();
        let mut model = tip.model.as_ref().clone();
        self.mend(&mut model);
        let excused: Vec<Id> = self.environments().into_iter().flat_map(|env| self.checker(env).excused()).collect();
        for (id, resource) in model.resources.iter_mut().filter(|(id, _)| excused.contains(id)) {
            // As the hints say, what healing must not touch takes a commit.
            match id.kind() {
                Kind::Stack if *id == Id::Monitor => drop(resource.fields.insert("template.threshold", "7")),
                Kind::Stack => drop(resource.fields.insert("parameters.Timeout", "7")),
                Kind::Parameter => drop(resource.fields.remove("type")),
                Kind::Function if !id.outlives_git() => {
                    resource.ignores = false;
                    resource.fields.insert("environment.PASSWORD", FROM_SSM);
                }
                _ => {}
            }
        }
        let is_mended = tip.is_broken || model != *tip.model;
        if is_mended {
            self.commit(model);
        }
        if is_mended || self.environments().into_iter().any(|env| self.runs_the_head(&self.checker(env)).is_err()) {
            for env in self.environments() {
                self.clone().order(env, Order::Retry, Source::Flags).await;
            }
            self.reach_the_head().await;
        }
    }

    /// Takes out what keeps a commit from going live, and moves each environment back to where it runs.
    pub fn mend(&self, model: &mut Model) {
        model.mend();
        model.environments.iter_mut().for_each(|(env, it)| it.location = self.sites[env].location);
    }

    pub async fn reach_the_head(self: &Arc<Self>) {
        self.settle(Help::Unblocks, |checker| self.runs_the_head(checker)).await;
    }

    /// Waits until `check` holds for every environment.
    pub async fn wait_for(self: &Arc<Self>, help: Help, deadline: Duration, check: impl Fn(&Checker) -> Verdict) {
        loop {
            for env in self.environments() {
                self.help(env, help).await;
            }
            let verdict = self.environments().into_iter().try_for_each(|env| check(&self.checker(env)));
            if verdict.is_ok() {
                return;
            }
            self.judge(verdict.or_else(|why| if self.elapsed() < deadline { Ok(()) } else { Err(why) }));
            sleep(Duration::from_secs(5)).await;
        }
    }

    /// The same, and then it must go on holding, with nothing written, for a while.
    async fn settle(self: &Arc<Self>, help: Help, check: impl Fn(&Checker) -> Verdict) {
        let deadline = self.elapsed() + BOUND;
        let activity = || {
            self.sites.values().map(|site| site.watch.lock()).map(|it| (it.written, it.saves, it.controls.log.len()))
        };
        loop {
            self.wait_for(help, deadline, &check).await;
            let before: Vec<_> = activity().collect();
            sleep(QUIET).await;
            for env in self.environments() {
                self.help(env, help).await;
            }
            let is_quiet = before
                .iter()
                .zip(activity())
                .all(|(then, now)| (then.0, then.2) == (now.0, now.2) && now.1 - then.1 <= QUIET_SAVES);
            if is_quiet && self.environments().into_iter().all(|env| check(&self.checker(env)).is_ok()) {
                return self.note(|| "SETTLED".to_owned());
            }
            self.judge(Property::Convergence.require(self.elapsed() < deadline, || "writes go on".to_owned()));
        }
    }

    /// Does what a person would who reads the status.
    async fn help(self: &Arc<Self>, env: Env, help: Help) {
        let is_destructive = |order: &Order| matches!(order, Order::Approve { destructive: true, .. });
        let mut orders: Vec<_> =
            self.approvals(env).filter(|it| help >= Help::Approves || !is_destructive(it)).collect();
        let status = self.checker(env).watch.reports.latest.clone();
        for command in status.into_iter().flat_map(|status| status.waiting).filter_map(|wait| wait.command) {
            let only = command.split_once("--only ").map(|(_, key)| key.to_owned()).into_iter().collect();
            orders.extend(match command.split(' ').nth(1) {
                Some("resume") if help >= Help::Approves => Some(Order::Resume { only }),
                Some("unpin") if help >= Help::Unblocks => Some(Order::Unpin { only }),
                Some("retry") if help >= Help::Unblocks => Some(Order::Retry),
                _ => None,
            });
        }
        // A promoted commit that fails is tried again and again, until it is unpinned.
        let log = self.checker(env).watch.controls.log.clone();
        let last =
            log.iter().rfind(|(_, it)| matches!(it, Order::Promote { .. }) || *it == Order::Unpin { only: Vec::new() });
        if help >= Help::Unblocks && matches!(last, Some((_, Order::Promote { .. }))) {
            orders.push(Order::Unpin { only: Vec::new() });
        }
        for order in orders {
            if !self.has_just_given(env, &order) {
                self.clone().order(env, order, Source::Repository).await;
            }
        }
    }

    fn has_just_given(&self, env: Env, order: &Order) -> bool {
        self.checker(env).watch.controls.given_since(self.elapsed().saturating_sub(PATIENCE)).any(|it| it == order)
    }

    /// Those that the environment's status asks for.
    pub fn approvals(&self, env: Env) -> impl Iterator<Item = Order> {
        let status = self.checker(env).watch.reports.latest.clone();
        let waits = status.into_iter().flat_map(|status| status.waiting);
        waits.filter(|wait| matches!(wait.reason, WaitReason::Approval | WaitReason::Destructive)).filter_map(|wait| {
            let command = wait.command?;
            let commits = self.git.all().into_iter().map(|it| it.commit).chain([Commit::null()]);
            let commit = commits.map(|it| it.id).find(|id| command.contains(id.short()))?;
            Some(Order::Approve { revision: commit.to_string(), destructive: command.contains("--destructive") })
        })
    }

    pub fn runs_the_head(&self, checker: &Checker) -> Verdict {
        let (env, tip, status) = (checker.env, self.git.tip(), checker.watch.reports.latest.as_ref());
        let is_ready = status.is_some_and(|it| {
            it.phase == Phase::Ready && it.waiting.is_empty() && it.revision.as_ref() == Some(&tip.commit.id)
        });
        Property::Convergence.require(is_ready, || {
            let why = status.and_then(|status| {
                let problem = status.problems.first().map(ToString::to_string);
                problem.or(status.waiting.first().map(|wait| wait.message.clone()))
            });
            format!("{env} is not Ready at the head: {why:?}")
        })?;
        checker.equals(&tip.model.release(env), &[])
    }

    /// After `destroy`, nothing is left.
    pub async fn tear_down(self: &Arc<Self>, source: Source) {
        for env in self.environments().into_iter().rev() {
            // The heartbeat of a controller that crashed counts for six minutes.
            if !self.destroy(env, source).await {
                sleep(Duration::from_mins(7)).await;
                let is_done = self.destroy(env, source).await;
                self.judge(Property::Convergence.require(is_done, || format!("{env} cannot be destroyed")));
            }
            // A mapping takes a moment to go.
            sleep(Duration::from_secs(1)).await;
            self.judge(self.checker(env).check_destroyed());
        }
    }
}

fn equals_its_release(checker: &Checker) -> Verdict {
    // Only another commit can end that wait.
    let mut waits = checker.watch.reports.latest.iter().flat_map(|status| &status.waiting);
    if waits.any(|wait| wait.reason == WaitReason::Alarm) && checker.has_cause_for_alarm() {
        return Ok(());
    }
    Property::Convergence.require(checker.is_at_rest(), || format!("{} is still rolling", checker.env))?;
    // A failed first rollout keeps what it made.
    checker.live().map_or(Ok(()), |live| checker.equals(&live, &checker.excused()))
}

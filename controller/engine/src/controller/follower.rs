//! Keeps one environment going: deploys when there is news, and heals what the sweeps find.

use std::sync::Arc;
use std::time::Duration;

use driftless_core::pipeline::Caller;
use driftless_core::report::WaitReason;
use driftless_core::status::Status;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

use super::Schedule;
use super::sweep::{Sighting, sweep};
use super::trail::listen;
use crate::Engine;
use crate::catalog::Catalog;
use crate::ports::{Notice, Priority};
use crate::runner::{Brief, Runner, Survey, Suspect, TICK};

/// Suspects are dealt with this many at a time, so that a gate that opens never waits long behind them.
const HEALED_AT_ONCE: usize = 64;
/// The state is read, and the heartbeat considered, at least this often.
const LONGEST_REST: Duration = Duration::from_secs(60);

struct Follower {
    runner: Runner,
    brief: watch::Receiver<Brief>,
    schedule: Schedule,
    surveys: watch::Sender<Option<Survey>>,
    sightings: mpsc::UnboundedReceiver<Sighting>,
    suspects: Vec<Suspect>,
}

impl Engine {
    /// Follows one environment until `shutdown`, or until the sender of its brief is dropped.
    pub async fn follow(self: Arc<Self>, catalog: Arc<Catalog>, mut brief: watch::Receiver<Brief>, schedule: Schedule) {
        let home = brief.borrow().environment.home.clone();
        while !self.shutdown.is_cancelled() && brief.has_changed().is_ok() {
            let current = brief.borrow_and_update().clone();
            let opening = Runner::open(&self, Some(catalog.clone()), current.clone(), Caller::Controller);
            match self.shutdown.run_until_cancelled(opening).await {
                Some(Ok(runner)) => {
                    let ((surveys, surveyed), (sighted, sightings)) = (watch::channel(None), mpsc::unbounded_channel());
                    let events = listen(runner.session.clone(), brief.clone(), surveyed.clone(), sighted.clone());
                    let mut follower = Follower { runner, brief, schedule, surveys, sightings, suspects: Vec::new() };
                    tokio::select! {
                        biased;
                        () = follower.run() => {}
                        () = sweep(surveyed, sighted, schedule) => {}
                        () = events => {}
                    }
                    Box::pin(follower.runner.retire()).await;
                    break;
                }
                Some(Err(problem)) => {
                    self.reporter.report(
                        &home,
                        Notice::Status(&Status::unreachable(&current.environment, problem, self.clock.now())),
                    );
                    self.shutdown.run_until_cancelled(tokio::time::timeout(schedule.poll, brief.changed())).await;
                }
                None => {}
            }
        }
        self.reporter.report(&home, Notice::Dropped);
    }
}

impl Follower {
    /// Work is boxed, so that a follower at rest holds no memory for it.
    async fn run(&mut self) {
        let engine = self.runner.session.engine.clone();
        let mut verified = engine.verified.subscribe();
        while !engine.shutdown.is_cancelled() && self.brief.has_changed().is_ok() {
            let earlier = std::mem::replace(&mut self.runner.brief, self.brief.borrow_and_update().clone());
            if earlier.head != self.runner.brief.head && !self.runner.has_upstreams() {
                Box::pin(self.runner.look_ahead()).await;
            }
            Box::pin(self.runner.deploy()).await;
            Box::pin(self.runner.tidy(news(self.brief.clone()))).await;

            let batch = self.suspects.len().min(HEALED_AT_ONCE);
            if Box::pin(self.runner.heal(&self.suspects[..batch], news(self.brief.clone()))).await {
                self.suspects.drain(..batch);
            }
            match self.runner.survey(Priority::Background).await {
                Ok(survey) => drop(self.surveys.send_replace(survey)),
                Err(problem) => self.runner.note_failed_check(problem),
            }
            if self.suspects.is_empty() {
                engine.shutdown.run_until_cancelled(self.rest(&mut verified)).await;
            }
        }
    }

    /// Returns when there is something to do.
    async fn rest(&mut self, verified: &mut watch::Receiver<u64>) {
        let Schedule { poll, drift_interval, .. } = self.schedule;
        let is_impatient = self.runner.is_stopped() || self.runner.is_waiting_for(&[WaitReason::Artifact]);
        let deadline =
            Instant::now() + self.runner.rest(if is_impatient { poll } else { drift_interval.min(LONGEST_REST) });
        let has_upstreams = self.runner.has_upstreams();
        let mut tick = Instant::now() + TICK;
        while self.suspects.is_empty() && !self.runner.has_unheeded_command() {
            tokio::select! {
                biased;
                () = news(self.brief.clone()) => return,
                Some(sighting) = self.sightings.recv() => {
                    self.take(sighting);
                    continue;
                }
                () = sleep_until(deadline) => return,
                _ = verified.changed(), if has_upstreams => {}
                () = sleep_until(tick) => tick = Instant::now() + TICK,
            }
            if self.runner.has_news().await {
                return;
            }
        }
    }

    fn take(&mut self, sighting: Sighting) {
        match sighting {
            Sighting::Suspects(suspects) => return self.suspects.extend(suspects),
            Sighting::Swept(sweep) => self.runner.note_check(sweep),
            Sighting::Failed(halt) => self.runner.note_failed_check(halt),
        }
        self.runner.announce();
    }
}

/// Comes when the brief changes, or is withdrawn.
async fn news(mut brief: watch::Receiver<Brief>) {
    drop(brief.changed().await);
}

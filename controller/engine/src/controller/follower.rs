//! Keeps one environment going: deploys when there is news, and heals what the sweeps find.

use std::sync::Arc;
use std::time::Duration;

use driftless_core::model::{Definer, Environment};
use driftless_core::pipeline::Caller;
use driftless_core::report::{Problem, WaitReason};
use driftless_core::status::Status;
use driftless_core::{EnvName, ProjectName};
use tokio::sync::{broadcast, mpsc, watch};
use tokio::time::{Instant, sleep_until};

use super::Schedule;
use super::sweep::{Sighting, sweep};
use super::trail::listen;
use crate::catalog::Catalog;
use crate::commons::Commons;
use crate::ports::{Notice, Priority};
use crate::runner::{Brief, Runner, Survey, Suspect, TICK};
use crate::session::{Pause, Session};
use crate::work::Halt;
use crate::{Engine, Turn, catch_panic};

/// Suspects are dealt with this many at a time, so that a gate that opens never waits long behind them.
const HEALED_AT_ONCE: usize = 64;
/// The state is looked at, and the heartbeat considered, at least this often.
const LONGEST_REST: Duration = Duration::from_secs(60);

/// A lock for each environment. Two followers in one process would write under one name, so no lease would part them.
pub(crate) type Followers = Commons<(Option<ProjectName>, EnvName), tokio::sync::Mutex<()>>;

struct Follower {
    runner: Box<Runner>,
    brief: watch::Receiver<Brief>,
    schedule: Schedule,
    surveys: watch::Sender<Option<Survey>>,
    sightings: mpsc::UnboundedReceiver<Sighting>,
    suspects: Vec<Suspect>,
    pauses: mpsc::Receiver<Pause>,
}

impl Engine {
    /// Follows one environment until `shutdown`, or until the sender of its brief is dropped. Without a catalog it only
    /// heals, and obeys commands.
    ///
    /// Here and below, work is boxed so that an environment at rest holds no memory for it.
    pub async fn follow(
        self: Arc<Self>,
        catalog: Option<Arc<Catalog>>,
        brief: watch::Receiver<Brief>,
        schedule: Schedule,
    ) {
        let home = brief.borrow().environment.home.clone();
        // A repository has one project, whose follower may stay under its earlier name.
        let project = (brief.borrow().environment.definer != Definer::Repository).then(|| home.project.clone());
        let lock = self.followers.join((project, home.name.clone()));
        let _only_follower = lock.lock().await;
        while let Err(problem) = catch_panic(self.follow_once(catalog.clone(), brief.clone(), schedule)).await {
            let environment = brief.borrow().environment.clone();
            self.report_unreachable(&environment, problem);
            // As after the death of a process, the writes in flight get the length of a lease to land.
            self.shutdown.run_until_cancelled(tokio::time::sleep(self.lease)).await;
        }
        self.reporter.report(&home, Notice::Dropped);
    }

    async fn follow_once(
        self: &Arc<Self>,
        catalog: Option<Arc<Catalog>>,
        mut brief: watch::Receiver<Brief>,
        schedule: Schedule,
    ) {
        // It opens again when the environment has come to be elsewhere.
        while let Some(runner) = Box::pin(self.open_patiently(catalog.clone(), &mut brief, schedule.poll)).await {
            let (home, defined) = (runner.session.home.clone(), brief.borrow().environment.home.clone());
            if home != defined {
                self.reporter.report(&defined, Notice::Dropped);
            }
            let ((surveys, surveyed), (sighted, sightings)) = (watch::channel(None), mpsc::unbounded_channel());
            let crowd = self
                .crowds
                .join((runner.session.cloud().identity().account.clone(), runner.session.home.region.clone()));
            let (session, briefed) = (runner.session.clone(), brief.clone());
            let mut follower = Follower {
                runner,
                brief: brief.clone(),
                schedule,
                surveys,
                sightings,
                suspects: Vec::new(),
                pauses: session.pauses(),
            };
            tokio::select! {
                biased;
                () = follower.run() => {}
                () = sweep(crowd, surveyed.clone(), sighted.clone(), schedule) => {}
                () = listen(session, briefed, surveyed, sighted) => {}
            }
            follower.turn().await.spend(follower.runner.retire()).await;
            if home != defined {
                self.reporter.report(&home, Notice::Dropped);
            }
        }
    }

    fn report_unreachable(&self, environment: &Environment, problem: Problem) {
        let status = Status::unreachable(environment, problem, self.clock.now());
        self.reporter.report(&environment.home, Notice::Status(&status));
    }

    /// Tries until it has signed in, or is no longer wanted.
    async fn open_patiently(
        self: &Arc<Self>,
        catalog: Option<Arc<Catalog>>,
        brief: &mut watch::Receiver<Brief>,
        pause: Duration,
    ) -> Option<Box<Runner>> {
        while !self.shutdown.is_cancelled() && brief.has_changed().is_ok() {
            let current = brief.borrow_and_update().clone();
            let opening = Runner::open(self, catalog.clone(), current.clone(), Caller::Controller);
            let problem = match self.shutdown.run_until_cancelled(opening).await? {
                Ok(runner) => return Some(Box::new(runner)),
                Err(problem) => problem,
            };
            self.report_unreachable(&current.environment, problem);
            self.shutdown.run_until_cancelled(tokio::time::timeout(pause, brief.changed())).await;
        }
        None
    }
}

impl Follower {
    async fn run(&mut self) {
        let engine = self.runner.session.engine.clone();
        let mut verified = engine.verified.subscribe();
        loop {
            let turn = self.turn().await;
            if engine.shutdown.is_cancelled() || self.brief.has_changed().is_err() {
                return;
            }
            let (earlier, brief) = (self.runner.brief.head.clone(), self.brief.borrow_and_update().clone());
            if !self.runner.rebrief(brief).await {
                return;
            }
            turn.spend(self.work(earlier != self.runner.brief.head)).await;
            if self.suspects.is_empty() {
                engine.shutdown.run_until_cancelled(self.rest(&mut verified)).await;
            }
        }
    }

    /// A command does not wait, nor does a rollout that has a lease to renew and alarms to watch.
    async fn turn(&self) -> Turn {
        let Session { engine, home, ledger, .. } = self.runner.session.as_ref();
        if ledger.is_leased() || self.runner.has_unheeded_command() {
            return Turn::default();
        }
        engine.turn(&home.region, self.runner.has_failed()).await
    }

    async fn work(&mut self, has_new_head: bool) {
        if has_new_head && !self.runner.has_upstreams() {
            self.runner.look_ahead().await;
        }
        if !self.runner.may_follow().await {
            self.suspects.clear();
            self.surveys.send_replace(None);
            return;
        }
        let Self { runner, brief, surveys, sightings, suspects, pauses, .. } = self;
        let (mut second, mut sighted) = (Box::new(runner.second()), Vec::new());
        let batch = suspects.len().min(HEALED_AT_ONCE);
        let own = async {
            runner.deploy().await;
            runner.tidy(news(brief.clone())).await;
            runner.heal(&suspects[..batch], news(brief.clone())).await
        };
        let meanwhile = async {
            let mut due = suspects.clone();
            while let Some(pause) = pauses.recv().await {
                while let Ok(sighting) = sightings.try_recv() {
                    sighting.tell(&mut second, &mut due);
                    // The first runner has its own findings to bring up to date.
                    sighted.push(sighting);
                }
                let batch: Vec<Suspect> = due.drain(..due.len().min(HEALED_AT_ONCE)).collect();
                Box::pin(second.heal_meanwhile(&batch, &pause.in_hand)).await;
                publish_survey(&mut second, surveys).await;
            }
        };
        let is_healed = tokio::select! {
            biased;
            is_healed = own => is_healed,
            () = meanwhile => false,
        };
        if is_healed {
            suspects.drain(..batch);
        }
        sighted.iter().for_each(|sighting| sighting.tell(runner, suspects));
        publish_survey(runner, surveys).await;
    }

    /// Returns when there is something to do.
    async fn rest(&mut self, verified: &mut broadcast::Receiver<()>) {
        let Schedule { poll, drift_interval, .. } = self.schedule;
        let is_impatient =
            self.runner.is_stopped() || self.runner.is_waiting_for(&[WaitReason::Artifact, WaitReason::Moved]);
        let longest = if is_impatient { poll } else { drift_interval.min(LONGEST_REST) };
        let mut deadline = Instant::now() + self.runner.rest(longest);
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
                () = sleep_until(deadline) => {}
                _ = verified.recv(), if has_upstreams => {}
                () = sleep_until(tick) => tick = Instant::now() + TICK,
            }
            let is_due = deadline <= Instant::now();
            if is_due && !self.runner.is_settled() {
                return;
            }
            let listed = tokio::select! {
                biased;
                () = news(self.brief.clone()) => return,
                listed = self.runner.session.next_listing() => listed,
            };
            if is_due {
                if !self.runner.session.ledger.is_confirmed_by(&listed) {
                    return;
                }
                deadline = Instant::now() + longest;
            }
            if Box::pin(self.runner.has_news(&listed)).await {
                return;
            }
        }
    }

    fn take(&mut self, sighting: Sighting) {
        sighting.tell(&mut self.runner, &mut self.suspects);
        if !matches!(sighting, Sighting::Suspects(_)) {
            self.runner.announce();
        }
    }
}

impl Sighting {
    fn tell(&self, runner: &mut Runner, suspects: &mut Vec<Suspect>) {
        match self {
            Self::Suspects(found) => suspects.extend_from_slice(found),
            Self::Swept(sweep) => runner.note_check(*sweep),
            Self::Failed(halt) => runner.note_failed_check(Halt::clone(halt)),
        }
    }
}

async fn publish_survey(runner: &mut Runner, surveys: &watch::Sender<Option<Survey>>) {
    match runner.survey(Priority::Background).await {
        Ok(survey) => drop(surveys.send_replace(survey)),
        Err(problem) => runner.note_failed_check(problem),
    }
}

/// Comes when the brief changes, or is withdrawn.
async fn news(mut brief: watch::Receiver<Brief>) {
    drop(brief.changed().await);
}

//! Runs one environment. `apply`, `run`, `rollback` and `status` are all doors to this.

mod artifacts;
mod begin;
mod branch;
mod conclude;
mod decide;
mod destroy;
mod heal;
mod ignore;
mod look;
mod meanwhile;
mod observe;
mod plan;
mod restrict;
mod rollout;
mod supervise;
mod survey;
mod tidy;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use driftless_core::graph::Node;
use driftless_core::model::{Environment, Home};
use driftless_core::notify::Keyring;
use driftless_core::pipeline::{self, Caller, Direction, Facts};
use driftless_core::planner::{Alarm, Purpose, Terms};
use driftless_core::report::{Problem, Reason, WaitReason, Waiting};
use driftless_core::state::{BranchIgnore, Happening, Sequence, Serial, Sweep};
use driftless_core::{CommitId, Digest, EnvName, Release};
pub(crate) use heal::Suspect;
use jiff::Timestamp;
use parking_lot::Mutex;
pub(crate) use survey::Survey;
use tokio::time::Instant;

use crate::catalog::Catalog;
use crate::ledger::Abort;
use crate::notifier::Notifier;
use crate::ports::{Head, Priority};
use crate::session::Session;
use crate::work::{Halts, Sight, Work};
use crate::{Engine, Move};

/// How often the controls, the alarms, the upstreams and a rival's lease are looked at.
pub(crate) const TICK: Duration = Duration::from_secs(2);

/// What an environment is asked to follow.
#[derive(Clone, Debug, PartialEq)]
pub struct Brief {
    pub environment: Environment,
    /// Where the project's other environments are.
    pub peers: Vec<Home>,
    /// `None` without a repository.
    pub head: Option<Result<Head, Problem>>,
    /// In place of the engine's own.
    pub receivers: Option<Keyring>,
    /// If the environment stays meanwhile, `environment` has its old home.
    pub moved: Option<Move>,
}

impl Brief {
    pub fn new(environment: &Environment, all: &[Environment], head: Result<Head, Problem>) -> Self {
        let peers = all.iter().map(|peer| peer.home.clone()).collect();
        Self { environment: environment.clone(), peers, head: Some(head), receivers: None, moved: None }
    }

    /// For when there is no repository to say more.
    pub fn bare(home: Home) -> Self {
        Self { environment: Environment::at(home), peers: Vec::new(), head: None, receivers: None, moved: None }
    }
}

pub(crate) struct Runner {
    pub session: Arc<Session>,
    pub brief: Brief,
    catalog: Option<Arc<Catalog>>,
    pub caller: Caller,
    notifier: Notifier,
    facts: Facts,
    /// The branch's `ignore`, and the head that it was read from.
    ignore: Option<(CommitId, BranchIgnore)>,
    upstreams: BTreeMap<EnvName, decide::Upstream>,
    /// When the documents were read ahead of the next pass, and how that went.
    read_ahead: Option<(Instant, Result<(), Problem>)>,
    sight: Arc<Sight>,
    /// The alarms of the rollout in hand.
    alarms: Arc<Mutex<Vec<Alarm>>>,
    /// What failed in this run of a command, which tries each release once.
    failed: Option<Digest>,
    /// The latest command that a deploy has seen.
    heeded: Serial,
    /// There may be old versions and artifacts to delete.
    is_untidy: bool,
    /// An observed release has yet to be checked in full.
    is_unchecked: bool,

    /// What the latest deploy, prune and check have each left open.
    deploying: Halts,
    pruning: Halts,
    checking: Halts,
    examined: BTreeMap<Node, heal::Examined>,
    checked: BTreeMap<Sweep, Timestamp>,
    behind: Option<usize>,
    /// When the newest commit was verified that the environments after this one have been told of.
    offered: Option<Timestamp>,
}

impl Runner {
    pub async fn open(
        engine: &Arc<Engine>,
        catalog: Option<Arc<Catalog>>,
        brief: Brief,
        caller: Caller,
    ) -> Result<Self, Problem> {
        let brief = match catalog.as_ref().filter(|_| brief.environment.copy_of.is_none()) {
            Some(catalog) => Box::pin(engine.locate(catalog, brief)).await?,
            None => brief,
        };
        let home = brief.environment.home.clone();
        let store = engine.open(&home).await?;
        Ok(Self::new(Session::new(engine.clone(), home, store), catalog, brief, caller))
    }

    fn new(session: Session, catalog: Option<Arc<Catalog>>, brief: Brief, caller: Caller) -> Self {
        Self {
            session: Arc::new(session),
            brief,
            catalog,
            caller,
            notifier: Notifier::default(),
            facts: Facts::default(),
            ignore: None,
            upstreams: BTreeMap::new(),
            read_ahead: None,
            sight: Arc::default(),
            alarms: Arc::default(),
            failed: None,
            heeded: Serial::default(),
            is_untidy: true,
            is_unchecked: false,
            deploying: Halts::default(),
            pruning: Halts::default(),
            checking: Halts::default(),
            examined: BTreeMap::new(),
            checked: BTreeMap::new(),
            behind: None,
            offered: None,
        }
    }

    /// Takes a newer brief. False if the environment is now elsewhere, and needs another runner.
    pub async fn rebrief(&mut self, brief: Brief) -> bool {
        // While git could not be read, there may have been no history to look through.
        let was_blind = !matches!(self.brief.head, Some(Ok(_))) && !self.session.ledger.view(|it| it.has_started());
        let located = match self.catalog.as_ref().filter(|_| was_blind || self.brief.moved.is_some()) {
            Some(catalog) => Box::pin(self.session.engine.locate(catalog, brief)).await,
            None => Ok(brief),
        };
        match located {
            Ok(brief) if brief.environment.home != self.session.home => return false,
            Ok(brief) => self.brief = brief,
            Err(problem) => tracing::debug!(environment = %self.session.home.name, "it stays for now: {problem}"),
        }
        true
    }

    /// The move, if there is no state to work from until it is settled. None must then be made.
    fn stranded(&self) -> Option<&Move> {
        self.brief.moved.as_ref().filter(|_| !self.session.ledger.view(|state| state.has_started()))
    }

    /// Takes the environment as far as it can go without waiting: for a gate, a canary step or a rival.
    pub async fn deploy(&mut self) {
        if self.session.engine.observes {
            return self.observe().await;
        }
        self.notifier.follow(&self.session, &self.brief);
        self.deploying = loop {
            self.sight = Arc::default();
            match self.pass().await {
                Ok(halts) => break halts,
                Err(Abort::Interrupted) if !self.session.engine.shutdown.is_cancelled() => {}
                Err(Abort::Interrupted) => break Halts::default(),
                Err(Abort::Broken(problem)) => break problem.into(),
            }
        };
        self.conclude().await;
    }

    async fn pass(&mut self) -> Result<Halts, Abort> {
        match self.read_ahead.take() {
            Some((at, read)) if at.elapsed() < TICK => read?,
            _ => self.refresh().await?,
        }
        self.heeded = self.session.controls().latest();
        if let Some(moved) = self.stranded() {
            return Ok(moved.waiting().into());
        }
        if let Some(holder) = self.session.ledger.rival() {
            return Ok(Waiting::Lease { holder }.into());
        }
        self.supervisor().watch(self.steer(), std::future::pending()).await
    }

    /// Does what the pipeline directs until there is nothing more to do, or something to wait for.
    async fn steer(&mut self) -> Result<Halts, Abort> {
        let (head, unfollowed) = self.follow().await;
        if let Some(refusal) = unfollowed.clone().filter(|_| self.caller.apply().is_some()) {
            return Ok(refusal.into());
        }
        self.follow_ignore(head.as_ref()).await?;
        if self.caller.apply().is_some_and(|apply| apply.recover)
            && self.session.ledger.view(|state| state.live().is_none())
        {
            // That a promotion was carried out long ago has been lost with the state.
            let promotion = self.session.controls().promotion.as_ref().map(|promotion| promotion.serial);
            self.session.ledger.edit(|state| state.spent.extend(promotion));
        }
        loop {
            let choice = self.choose(head.as_ref()).await;
            let mut halts = Halts { waiting: choice.waiting, problems: choice.problems, abort: None };
            halts.problems.extend(unfollowed.clone());
            if !choice.rolled_back.is_empty() {
                self.session.ledger.edit(|state| choice.rolled_back.into_iter().for_each(|it| state.reject(it)));
            }

            let direction = self.session.ledger.view(|state| pipeline::direct(state, choice.target.as_ref()));
            let moved = match direction {
                Direction::Rest => return Ok(halts),
                Direction::Begin(target) if self.failed == Some(target.outline.content) => {
                    let failure = self.session.ledger.view(|state| state.failure.clone());
                    halts.problems.extend(failure.into_iter().flat_map(|failure| failure.problems));
                    return Ok(halts);
                }
                Direction::Begin(target) => self.begin(target).await,
                Direction::Relabel(intent) => {
                    self.session.ledger.edit(|state| state.relabel(intent, self.session.now()));
                    Ok(())
                }
                Direction::Continue(intent) => self.carry_on(intent).await,
                Direction::GiveWay { then_return } => self.give_way(then_return).await,
                Direction::Return => self.go_back().await,
            };
            if let Err(stopped) = moved {
                halts.absorb(stopped.unless_aborted()?);
                return Ok(halts);
            }
        }
    }

    async fn give_way(&mut self, then_return: bool) -> Result<(), Halts> {
        let given_up = self.session.ledger.edit(|state| {
            let rollout = state.give_up();
            state.returning &= then_return;
            rollout
        });
        if let Some(rollout) = given_up {
            self.session.log(Happening::Superseded { commit: rollout.target.intent.commit });
        }
        self.end_rollout().await
    }

    /// Saves the end of a rollout at once: after a crash, it must not be taken up again.
    async fn end_rollout(&mut self) -> Result<(), Halts> {
        self.alarms.lock().clear();
        self.sight = Arc::default();
        Ok(self.session.ledger.save().await?)
    }

    fn work(&self, release: Arc<Release>, commit: &CommitId, sequence: Sequence, purpose: Purpose) -> Work {
        let terms = Terms {
            environment: self.brief.environment.clone(),
            account: self.session.cloud().identity().account.clone(),
            commit: commit.clone(),
            sequence,
            purpose,
            recover: self.caller.apply().is_some_and(|apply| apply.recover),
            confirmed: false,
        };
        let priority = if purpose == Purpose::Return { Priority::Rollback } else { Priority::Rollout };
        Work { session: self.session.clone(), release, terms, priority, sight: self.sight.clone() }
    }

    /// Work on the live release, if there is one.
    async fn live_work(&mut self, purpose: Purpose) -> Result<Option<Work>, Problem> {
        let Some(live) = self.session.ledger.view(|state| state.live().cloned()) else { return Ok(None) };
        let release = self.release(live.release).await?;
        let purpose = if self.session.engine.observes { Purpose::Observe } else { purpose };
        Ok(Some(self.work(release, &live.intent.commit.id, live.sequence, purpose)))
    }

    fn is_paused(&self) -> bool {
        pipeline::pause(&self.brief.environment, &self.session.controls()).is_some()
    }

    /// Whether a rollout needs watching: its alarms, or the end of its step.
    fn is_rolling(&self) -> bool {
        self.session.ledger.view(|state| state.rollout.as_ref().is_some_and(|rollout| !rollout.parked))
    }

    /// Whether a command came in while it was pruning or healing.
    pub fn has_unheeded_command(&self) -> bool {
        self.session.ledger.is_sound() && self.session.controls().latest() != self.heeded
    }

    pub fn is_waiting_for(&self, reasons: &[WaitReason]) -> bool {
        self.deploying.waiting.iter().any(|waiting| reasons.contains(&waiting.reason()))
    }

    /// Whether the last pass met an outage, or could not read the state or follow the branch.
    pub fn is_stopped(&self) -> bool {
        let stops = |reason: Reason| reason.passes() || reason == Reason::Git;
        !self.session.ledger.is_sound() || self.deploying.problems.iter().any(|problem| stops(problem.reason))
    }

    /// How long until something that is waited for comes about, if that is before `longest`.
    pub fn rest(&self, longest: Duration) -> Duration {
        let now = self.session.now();
        let ends = self.deploying.waiting.iter().filter_map(Waiting::until);
        let rest = ends
            .map(|end| Duration::try_from(end.duration_since(now)).unwrap_or_default())
            .fold(longest, Duration::min);
        match self.is_rolling() || self.is_waiting_for(&[WaitReason::Lease]) {
            true => rest.min(TICK).min(self.session.engine.lease / 8),
            false => rest,
        }
    }
}

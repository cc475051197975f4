//! The control commands. Each is submitted to the controls and does nothing else, except that `rollback` then acts if it can.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use driftless_core::model::Home;
use driftless_core::pipeline::{self, Caller, by_prefix, known_commits, no_such_commit};
use driftless_core::report::{Problem, Reason};
use driftless_core::state::{Address, Approval, Command, Deployment, Pin, Promotion, Serial, Signed, State};
use driftless_core::status::Status;
use driftless_core::{Commit, Outline, Release, ReleaseId, ResourceKey};
use futures::future::try_join_all;
use itertools::Itertools;
use tokio::time::Instant;

use crate::Engine;
use crate::catalog::Catalog;
use crate::controls::Inbox;
use crate::ports::Identity;
use crate::rebuild::Rebuilder;
use crate::runner::{Brief, Runner, TICK};
use crate::store::Store;

/// How long `rollback` waits for a controller to begin.
const UNHEEDED_FOR: Duration = Duration::from_secs(30);

/// A command as it was typed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    Approve { revision: String, destructive: bool },
    Promote { revision: String, now: bool },
    Rollback { revision: Option<String>, only: Vec<String> },
    Pin { revision: String, only: Vec<String> },
    Unpin { only: Vec<String> },
    Pause { only: Vec<String> },
    Resume { only: Vec<String> },
    Retry,
}

/// One environment's state and controls, as they were when it was opened.
pub struct Desk {
    engine: Arc<Engine>,
    catalog: Option<Arc<Catalog>>,
    pub brief: Brief,
    store: Store,
    pub state: Arc<State>,
    pub controls: Inbox,
}

impl Engine {
    pub async fn desk(self: &Arc<Self>, catalog: Option<Arc<Catalog>>, brief: Brief) -> Result<Desk, Problem> {
        let brief = self.locate_running(catalog.as_deref(), brief).await?;
        let store = self.open(&brief.environment.home).await?;
        let (state, controls) = tokio::try_join!(store.state(), store.controls(self.clock.now()))?;
        if state.etag.is_none() && brief.head.is_none() {
            let url = store.layout.home().url(&store.layout.state());
            let hint = "check the names of the project and the environment, the region and the credentials";
            let message = format!("there is no such environment: {url} does not exist");
            return Err(Problem::new(Reason::State, message).hint(hint));
        }
        Ok(Desk { engine: self.clone(), catalog, brief, store, state: state.document, controls })
    }
}

impl Engine {
    /// For an operator who may not deploy. False if no controller carries the rollback out.
    async fn await_controller(&self, store: &Store, serial: Serial) -> Result<bool, Problem> {
        let deadline = Instant::now() + UNHEEDED_FOR;
        loop {
            let state = store.state().await?.document;
            let is_at_work =
                state.lease.as_ref().is_some_and(|it| !it.has_lapsed(self.clock.now(), Default::default()));
            let is_coming = state.controller(self.clock.now()).is_some() && Instant::now() < deadline;
            if state.has_carried_out(serial)
                || !is_at_work && !is_coming
                || self.shutdown.run_until_cancelled(tokio::time::sleep(TICK / 4)).await.is_none()
            {
                return Ok(state.has_carried_out(serial));
            }
        }
    }
}

impl Desk {
    /// Checks the order, and adds it to the controls under the caller's IAM identity.
    pub async fn give(&mut self, order: Order, reason: Option<String>) -> Result<Signed<Command>, Problem> {
        let what = self.command(order).await?;
        self.require_reversible(&what).await?;
        let addresses = pipeline::addresses(what.only(), &self.state, &self.controls.document);
        let (at, Identity { arn, user_id, .. }) = (self.engine.clock.now(), self.store.cloud.identity().clone());
        let serial = self.controls.document.next_serial(at);
        let command = Signed { serial, at, by: arn, user_id: Some(user_id), reason, addresses, what };
        self.store.submit(&command).await?;
        Arc::make_mut(&mut self.controls.document).obey(command.clone());
        Ok(command)
    }

    /// Carries out the rollback with this serial, or waits for whoever holds the lease to.
    pub async fn see_rollback_through(self, serial: Serial) -> Result<Status, Problem> {
        let mut runner = Runner::open(&self.engine, self.catalog, self.brief.clone(), Caller::Rollback).await?;
        loop {
            runner.deploy().await;
            let is_done = runner.session.ledger.view(|state| state.has_carried_out(serial));
            let is_blocked = runner.session.ledger.rival().is_some();
            if is_done
                || !is_blocked
                || self.engine.shutdown.run_until_cancelled(tokio::time::sleep(TICK / 8)).await.is_none()
            {
                break;
            }
        }
        let mut status = runner.status();
        runner.retire().await;
        if status.problems.iter().any(|problem| problem.reason == Reason::Denied) {
            match self.engine.await_controller(&self.store, serial).await? {
                true => return Ok(self.engine.status(None, self.brief).await),
                false => status.problems.push(
                    Problem::new(Reason::Denied, "the rollback is not carried out yet")
                        .hint("it stands: a controller or an `apply` that has the right to deploy carries it out"),
                ),
            }
        }
        Ok(status)
    }

    async fn command(&self, order: Order) -> Result<Command, Problem> {
        let controls = &self.controls.document;
        Ok(match order {
            Order::Approve { revision, destructive } => {
                Command::Approve(Approval { commit: self.approvable(&revision).await?.id, destructive })
            }
            Order::Promote { revision, now } => {
                if controls.pin.is_some() || self.brief.environment.pin.is_some() {
                    return Err(Problem::new(Reason::Refused, "the environment is pinned, and a pin wins")
                        .hint("unpin it, or pin this commit"));
                }
                Command::Promote(Promotion { commit: self.deployable(&revision).await?, now })
            }
            Order::Rollback { revision: None, only }
                if only.is_empty() && self.state.previous_good().is_none() && self.state.has_adoption_to_undo() =>
            {
                Command::Pin {
                    pin: Pin { commit: Commit::null(), release: None, rollback: true },
                    only: BTreeSet::new(),
                }
            }
            Order::Rollback { revision: None, only } => {
                let only = self.select(&only)?;
                let good = self.previous_good(&only).await?;
                Command::Pin {
                    pin: Pin { commit: good.intent.commit.clone(), release: Some(good.release), rollback: true },
                    only,
                }
            }
            Order::Rollback { revision: Some(revision), only } => {
                Command::Pin { pin: self.pin(&revision, true).await?, only: self.select(&only)? }
            }
            Order::Pin { revision, only } => {
                Command::Pin { pin: self.pin(&revision, false).await?, only: self.select(&only)? }
            }
            Order::Unpin { only } => Command::Unpin { only: self.select(&only)? },
            Order::Pause { only } => Command::Pause { only: self.select(&only)? },
            Order::Resume { only } => Command::Resume { only: self.select(&only)? },
            Order::Retry => Command::Retry,
        })
    }

    async fn require_reversible(&self, command: &Command) -> Result<(), Problem> {
        let (Command::Pin { pin, only }, true) = (command, self.state.has_irreversible_steps()) else { return Ok(()) };
        let outline = match pin.release {
            Some(id) => Some(self.release(id).await?.outline.clone()),
            None => self.outline(&pin.commit).await?,
        };
        outline.map_or(Ok(()), |outline| self.state.require_reversible(&outline, only))
    }

    async fn release(&self, id: ReleaseId) -> Result<Arc<Release>, Problem> {
        let (store, catalog, environment) = (&self.store, self.catalog.as_deref(), &self.brief.environment);
        Rebuilder { store, catalog, environment, state: self.state.clone() }.release(id, false).await
    }

    fn select(&self, typed: &[String]) -> Result<BTreeSet<ResourceKey>, Problem> {
        pipeline::select(
            typed,
            pipeline::nameable(&self.state, &self.controls.document).into_iter().map(|(key, _)| key),
        )
    }

    /// For some resources, the last good release that had any of them otherwise than they are now.
    async fn previous_good(&self, only: &BTreeSet<ResourceKey>) -> Result<&Deployment, Problem> {
        let none =
            || Problem::new(Reason::Refused, "there is no earlier good release to go back to").hint("name a commit");
        let current = self.state.rollout.as_ref().map(|rollout| &rollout.target).or(self.state.live());
        let Some(current) = current.filter(|_| !only.is_empty()) else {
            return self.state.previous_good().ok_or_else(none);
        };
        let now = self.release(current.release).await?;
        let earlier = self.state.deployments.iter().rev().filter(|it| it.release != current.release && !it.withdrawn);
        // A second rollback goes further back, not to what the first one left.
        let addresses = pipeline::addresses(only, &self.state, &self.controls.document);
        let is_named = |address: &Option<Address>| address.as_ref().is_some_and(|it| addresses.contains_key(it));
        let pinned = self.controls.document.pinned(&self.state);
        let pinned = pinned
            .filter(|(held, pin)| pin.what.rollback && (is_named(&held.address) || only.contains(&held.key)))
            .map(|(_, pin)| pin);
        let keys: Vec<&ResourceKey> = addresses.keys().filter_map(|address| now.key_of(address)).collect();
        let gone: Vec<&Address> = addresses.keys().filter(|it| keys.is_empty() && now.key_of(it).is_none()).collect();
        let floor = pinned
            .filter_map(|pin| self.state.deployments.iter().find(|it| Some(it.release) == pin.what.release))
            .map(|it| it.sequence)
            .min();
        for deployment in earlier.filter(|it| floor.is_none_or(|floor| it.sequence < floor)) {
            let release = self.release(deployment.release).await?;
            let differs =
                |key: &&ResourceKey| Some(release.identity(release.counterpart(&now, key)?) != now.identity(key));
            let returns = |address: &&Address| release.key_of(address).map(|_| true);
            let changes: Option<Vec<bool>> = keys.iter().map(differs).chain(gone.iter().map(returns)).collect();
            if changes.is_some_and(|changes| changes.contains(&true)) {
                return Ok(deployment);
            }
        }
        Err(none())
    }

    async fn pin(&self, revision: &str, rollback: bool) -> Result<Pin, Problem> {
        let commit = self.resolve(revision, &known_commits([self.state.as_ref()])).await?;
        let release = self.state.kept_release_of(&commit.id);
        if release.is_none() {
            self.require_valid(&commit).await?;
        }
        Ok(Pin { commit, release, rollback })
    }

    async fn deployable(&self, revision: &str) -> Result<Commit, Problem> {
        let commit = self.resolve(revision, &known_commits([self.state.as_ref()])).await?;
        self.require_valid(&commit).await.map(|()| commit)
    }

    async fn require_valid(&self, commit: &Commit) -> Result<(), Problem> {
        self.outline(commit).await.map(drop)
    }

    /// `None` without a repository.
    async fn outline(&self, commit: &Commit) -> Result<Option<Arc<Outline>>, Problem> {
        if commit.id.is_null() {
            return Ok(Some(Arc::new(Outline::empty())));
        }
        let Some(catalog) = &self.catalog else { return Ok(None) };
        catalog
            .checkout(&commit.id)
            .await?
            .outline(&self.brief.environment, &self.store.cloud.identity().account, &commit.id)
            .map(Some)
    }

    /// Only what an upstream has verified can be approved, or what this environment has already been given.
    async fn approvable(&self, revision: &str) -> Result<Commit, Problem> {
        let upstreams = self.upstream_states().await?;
        let known = known_commits(upstreams.iter().map(Arc::as_ref).chain([self.state.as_ref()]));
        let commit = self.resolve(revision, &known).await?;
        let offers = || upstreams.iter().flat_map(|state| state.verified.offers()).map(|(_, entry)| &entry.commit);
        let (state, controls) = (&self.state, &self.controls.document);
        let commanded = controls.pin.iter().chain(controls.pinned_only.values()).map(|pin| &pin.what.commit);
        let commanded = commanded.chain(controls.promotion.iter().map(|promotion| &promotion.what.commit));
        let is_given = state.findings.waiting.iter().any(|waiting| waiting.commit() == Some(&commit.id))
            || offers()
                .chain(commanded)
                .chain(state.live().map(|live| &live.intent.commit))
                .any(|it| it.id == commit.id);
        let after = pipeline::upstreams(&self.brief.environment, state);
        if is_given || after.is_empty() {
            return Ok(commit);
        }
        let message = format!("{} has not been verified in {}", commit.id.short(), itertools::join(after, " or "));
        Err(no_such_commit(message, offers().unique_by(|commit| &commit.id)))
    }

    /// Without a repository, the upstreams are looked for beside this environment.
    async fn upstream_states(&self) -> Result<Vec<Arc<State>>, Problem> {
        let Brief { environment, peers, .. } = &self.brief;
        let read = pipeline::upstreams(environment, &self.state).into_iter().map(async |name| {
            let beside = Home { name: Clone::clone(name), ..environment.home.clone() };
            let state = async {
                self.engine.open(peers.iter().find(|it| it.name == *name).unwrap_or(&beside)).await?.state().await
            };
            // An approver may have no right to read them, and then goes by what this environment waits for.
            match state.await {
                Err(problem) if problem.reason.passes() => Err(problem),
                state => Ok(state.ok().map(|state| state.document)),
            }
        });
        Ok(try_join_all(read).await?.into_iter().flatten().collect())
    }

    async fn resolve(&self, revision: &str, known: &[&Commit]) -> Result<Commit, Problem> {
        match (by_prefix(revision, known)?, &self.catalog) {
            (Some(commit), _) => Ok(commit.clone()),
            (None, Some(catalog)) => catalog
                .origin
                .resolve(revision)
                .await
                .map_err(|error| no_such_commit(error.message, known.iter().copied())),
            (None, None) => Err(no_such_commit(
                format!("without the repository, {revision} is not a known commit"),
                known.iter().copied(),
            )),
        }
    }
}

//! Looks after one resource: keeps a follower going with what the resource asks for, and tells the cluster how it goes.

mod approve;
mod claim;
mod define;
mod delete;
mod moving;
mod publish;
mod resume;
mod upstreams;

use std::sync::Arc;
use std::time::Duration;

use driftless_core::Digest;
use driftless_core::model::{self, Home};
use driftless_core::notify::Keyring;
use driftless_core::report::{Problem, Reason};
use driftless_engine::ports::Head;
use driftless_engine::{Brief, Catalog, Move, catch_panic};
use kube::{Api, ResourceExt as _};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

use self::define::Definition;
use crate::operator::Context;
use crate::relay::{Inbox, Subscription};
use crate::resource::{DeletionPolicy, Environment, EnvironmentStatus};

/// How soon it looks again at what is expected to pass, such as an upstream that has yet to start.
const SOON: Duration = Duration::from_secs(2);

pub struct Keeper {
    context: Arc<Context>,
    updates: watch::Receiver<Arc<Environment>>,
    /// As it was when the latest step began.
    resource: Arc<Environment>,
    namespace: String,
    inbox: Arc<Inbox>,
    definition: Definition,
    claimed: Option<(Home, Subscription)>,
    /// Another shard has it, and writes its status.
    is_standby: bool,
    /// A digest of the fields that the claim is known to hold.
    stored: Option<Digest>,
    /// A digest of the spec that a follower without a repository goes by.
    resumed: Option<Digest>,
    follower: Option<Follower>,
    /// What keeps the follower from doing as the resource asks.
    obstacle: Option<Problem>,
    /// As `status.approvals`.
    approvals: Vec<String>,
    refused_approvals: Vec<String>,
    published: EnvironmentStatus,
}

struct Follower {
    catalog: Option<Arc<Catalog>>,
    brief: watch::Sender<Brief>,
    task: JoinHandle<()>,
}

/// What the resource asks for.
struct Wanted {
    catalog: Arc<Catalog>,
    environment: model::Environment,
    head: Result<Head, Problem>,
    moved: Option<Move>,
}

impl Keeper {
    pub fn new(context: Arc<Context>, updates: watch::Receiver<Arc<Environment>>) -> Self {
        let resource = updates.borrow().clone();
        let published = resource.status.clone().unwrap_or_default();
        Self {
            namespace: resource.namespace().unwrap_or_default(),
            inbox: Arc::new(Inbox { owner: resource.path(), news: Default::default(), bell: Default::default() }),
            definition: Definition::default(),
            claimed: None,
            is_standby: false,
            stored: None,
            resumed: None,
            follower: None,
            obstacle: None,
            approvals: published.approvals.clone(),
            refused_approvals: Vec::new(),
            published,
            context,
            updates,
            resource,
        }
    }

    /// Steps are boxed, so that a keeper at rest holds no memory for them.
    pub async fn run(mut self: Box<Self>) {
        while self.is_wanted() {
            self.resource = self.updates.borrow_and_update().clone();
            self.obstacle = catch_panic(Box::pin(self.step())).await.flatten().err();
            let passes = self.obstacle.as_ref().is_some_and(|obstacle| obstacle.reason == Reason::Outage);
            let poll = self.context.schedule.poll;
            let next = Instant::now() + if passes { SOON.min(poll) } else { poll };
            while self.is_wanted() {
                Box::pin(self.publish()).await;
                tokio::select! {
                    biased;
                    _ = self.updates.changed() => break,
                    () = self.definition.changed() => break,
                    () = sleep_until(next) => break,
                    () = self.inbox.bell.notified() => {}
                }
            }
        }
        self.stop().await;
    }

    fn is_wanted(&self) -> bool {
        self.updates.has_changed().is_ok() && !self.context.engine.shutdown.is_cancelled()
    }

    async fn step(&mut self) -> Result<(), Problem> {
        if self.resource.metadata.deletion_timestamp.is_some() {
            return Box::pin(self.finalize()).await;
        }
        let destroys = self.resource.spec.deletion_policy == DeletionPolicy::Delete;
        if !destroys {
            self.set_finalizer(false).await?;
        }
        let wanted = match Box::pin(self.define_where_it_runs()).await {
            Ok(Some(wanted)) => wanted,
            Ok(None) => return Ok(()),
            // What it cannot read is never "nothing is wanted": the follower goes on healing.
            Err(problem) => {
                self.rebrief(|brief| brief.head = Some(Err(problem.clone())));
                if let Err(unresumed) = Box::pin(self.resume(&problem)).await {
                    tracing::debug!(resource = self.inbox.owner, "cannot heal without the repository: {unresumed}");
                }
                return Err(problem);
            }
        };
        let is_followed = |it: &Follower| {
            it.catalog.as_ref().is_some_and(|its| Arc::ptr_eq(its, &wanted.catalog))
                && it.brief.borrow().environment.home == wanted.environment.home
        };
        if !self.follower.as_ref().is_some_and(is_followed) {
            self.stop().await;
            let home = &wanted.environment.home;
            let turn = self.context.engine.turn(&home.region, self.obstacle.is_some()).await;
            if !self.is_wanted() {
                return Ok(());
            }
            turn.spend(self.claim(home)).await?;
        }
        self.set_finalizer(destroys).await?;

        let Wanted { catalog, environment, head, moved } = wanted;
        let (brief, lacking) = self.brief(environment, head).await;
        let brief = Brief { moved, ..brief };
        if self.follower.as_ref().is_some_and(|it| it.brief.borrow().peers != brief.peers) {
            // What it last said was said without these upstreams.
            self.inbox.news.lock().status = None;
        }
        self.rebrief(|current| current.clone_from(&brief));
        if self.follower.is_none() {
            self.start(Some(catalog.clone()), brief.clone());
        }
        Box::pin(self.approve(&catalog, &brief)).await;
        Box::pin(self.store_environment(&brief.environment)).await;
        brief.moved.as_ref().map(moving::obstacle).or(lacking).map_or(Ok(()), Err)
    }

    /// With what could not be found for it.
    async fn brief(&self, environment: model::Environment, head: Result<Head, Problem>) -> (Brief, Option<Problem>) {
        let (peers, unknown) = self.upstreams(&environment).await;
        let (receivers, unread) = self.receivers().await;
        (Brief { environment, peers, head: Some(head), receivers, moved: None }, unknown.or(unread))
    }

    fn start(&mut self, catalog: Option<Arc<Catalog>>, brief: Brief) {
        let (sender, receiver) = watch::channel(brief);
        let following = self.context.engine.clone().follow(catalog.clone(), receiver, self.context.schedule);
        self.follower = Some(Follower { catalog, brief: sender, task: tokio::spawn(following) });
    }

    /// `None` is the controller's own. A Secret that cannot be read leaves them as they were, and holds nothing up.
    async fn receivers(&self) -> (Option<Keyring>, Option<Problem>) {
        let Some(secret) = &self.resource.spec.notify_secret_ref else {
            return ((self.namespace != self.context.tenancy.own).then(Keyring::default), None);
        };
        match self.context.secrets.read(&self.namespace, &secret.name).await {
            Ok(data) => (Some(Keyring::new(data)), None),
            Err(problem) => {
                let earlier = self.follower.as_ref().and_then(|it| it.brief.borrow().receivers.clone());
                (Some(earlier.unwrap_or_default()), Some(Problem { reason: Reason::Reference, ..problem }))
            }
        }
    }

    /// Wakes the follower only if the edit changes anything.
    fn rebrief(&self, edit: impl FnOnce(&mut Brief)) {
        if let Some(follower) = &self.follower {
            Brief::update(&follower.brief, edit);
        }
    }

    /// Waits for the follower to give its lease back.
    async fn stop(&mut self) {
        if let Some(Follower { brief, task, .. }) = self.follower.take() {
            drop(brief);
            drop(task.await);
            self.inbox.news.lock().status = None;
        }
    }

    fn api(&self) -> Api<Environment> {
        Api::namespaced(self.context.client.clone(), &self.namespace)
    }
}

fn unreachable_cluster(error: kube::Error) -> Problem {
    Problem::new(Reason::Outage, format!("the API server: {error}"))
}

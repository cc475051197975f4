//! `run`: follows a branch, and keeps one follower going for each of its environments.

mod crowd;
mod follower;
mod index;
mod sweep;
mod trail;

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use driftless_core::EnvName;
use driftless_core::model::Environment;
use driftless_core::report::Problem;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::crowd::Crowds;
pub(crate) use self::follower::Followers;
use self::index::Index;
pub(crate) use self::trail::Readers;
use crate::Engine;
use crate::catalog::{Catalog, Checkout};
use crate::ports::{Head, OriginError};
use crate::runner::Brief;

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// How often git is asked, and a missing build looked for.
    pub poll: Duration,
    pub drift_interval: Duration,
    /// How often CloudFormation's own drift detection runs.
    pub stack_drift_interval: Duration,
}

impl Default for Schedule {
    fn default() -> Self {
        Self {
            poll: Duration::from_secs(10),
            drift_interval: Duration::from_secs(30),
            stack_drift_interval: Duration::from_hours(1),
        }
    }
}

impl Schedule {
    /// How long a controller that has just started waits for git before it goes by what it last knew.
    pub const GIT_PATIENCE: Duration = Duration::from_secs(10);
}

impl Engine {
    /// Runs until `shutdown`. With no names in `only`, it follows every environment.
    pub async fn run(self: &Arc<Self>, catalog: Arc<Catalog>, only: &[EnvName], schedule: Schedule) {
        let (mut changes, mut pushes) = (catalog.origin.changes(), self.pushes());
        let (briefs, followers, defined) = (BTreeMap::new(), JoinSet::new(), watch::Sender::default());
        let saving = Index::of(self, &catalog).map(|index| tokio::spawn(index.keep_saved(defined.subscribe())));
        let _saving = saving.map(AbortOnDropHandle::new);
        let mut controller = Controller { engine: self, catalog: &catalog, only, schedule, briefs, followers, defined };
        let mut last_complaint = None;
        while let Some(complaint) = self.shutdown.run_until_cancelled(controller.poll()).await {
            if let Some(problem) = complaint.as_ref().filter(|_| complaint != last_complaint) {
                tracing::warn!(hint = problem.hint, "cannot read the branch: {problem}");
            }
            last_complaint = complaint;
            while controller.followers.try_join_next().is_some() {}

            let changed = async {
                tokio::select! { biased; Ok(()) = changes.changed() => {}, _ = pushes.changed() => {} }
            };
            self.shutdown.run_until_cancelled(tokio::time::timeout(schedule.poll, changed)).await;
        }
        controller.followers.join_all().await;
    }
}

struct Controller<'a> {
    engine: &'a Arc<Engine>,
    catalog: &'a Arc<Catalog>,
    only: &'a [EnvName],
    schedule: Schedule,
    briefs: BTreeMap<EnvName, watch::Sender<Brief>>,
    followers: JoinSet<()>,
    /// The environments as git last had them, for the index.
    defined: watch::Sender<Vec<Environment>>,
}

impl Controller<'_> {
    /// Reads the branch, and tells the followers. Returns what is wrong with it.
    async fn poll(&mut self) -> Option<Problem> {
        let reading = read_branch(self.catalog);
        let resuming = async {
            tokio::time::sleep(Schedule::GIT_PATIENCE).await;
            self.resume(OriginError::slow().into()).await;
            pending().await
        };
        let (head, checkout) = tokio::select! { biased; read = reading => read, never = resuming => never };
        match &checkout {
            Ok(Checkout { project, .. }) => {
                let all = project.environments();
                if head.is_ok() && *self.defined.borrow() != all {
                    self.defined.send_replace(all.to_vec());
                }
                self.brief(all, &head);
            }
            // The environments stay as they were last defined, and keep healing.
            Err(problem) => {
                self.resume(problem.clone()).await;
                self.briefs.values().for_each(|it| Brief::update(it, |brief| brief.head = Some(Err(problem.clone()))));
            }
        }
        head.err().or(checkout.err())
    }

    /// If it follows nothing yet, starts from the last fetch, or else from the index.
    async fn resume(&mut self, problem: Problem) {
        if !self.briefs.is_empty() {
            return;
        }
        let fetched = async { self.catalog.checkout(&self.catalog.origin.last_head().await?.commit.id).await.ok() };
        let known = match (fetched.await, Index::of(self.engine, self.catalog)) {
            (Some(checkout), _) => checkout.project.environments().to_vec(),
            (None, Some(index)) => index.load().await.unwrap_or_default(),
            (None, None) => return,
        };
        self.brief(&known, &Err(problem));
    }

    fn brief(&mut self, all: &[Environment], head: &Result<Head, Problem>) {
        let wanted: Vec<_> =
            all.iter().filter(|it| self.only.is_empty() || self.only.contains(&it.home.name)).collect();
        // A follower ends when its brief is dropped. An environment that has moved is a new one.
        self.briefs.retain(|_, brief| wanted.iter().any(|it| it.home == brief.borrow().environment.home));
        for environment in wanted {
            let brief = Brief::new(environment, all, head.clone());
            let sender = self.briefs.entry(environment.home.name.clone()).or_insert_with(|| {
                let (sender, receiver) = watch::channel(brief.clone());
                self.followers.spawn(self.engine.clone().follow(Some(self.catalog.clone()), receiver, self.schedule));
                sender
            });
            Brief::update(sender, |current| *current = brief);
        }
    }
}

/// The branch's head, and the newest valid project up to it, or up to the head as it was last fetched.
async fn read_branch(catalog: &Catalog) -> (Result<Head, Problem>, Result<Checkout, Problem>) {
    let head = catalog.origin.head().await.map_err(Problem::from);
    let known = match &head {
        Ok(head) => Ok(head.clone()),
        Err(problem) => catalog.origin.last_head().await.ok_or_else(|| problem.clone()),
    };
    (head, async { Ok(catalog.newest_valid(&known?).await?) }.await)
}

impl Brief {
    /// Wakes the follower only if the edit changes anything.
    pub fn update(sender: &watch::Sender<Self>, edit: impl FnOnce(&mut Self)) {
        sender.send_if_modified(|brief| {
            let before = brief.clone();
            edit(brief);
            *brief != before
        });
    }
}

//! `run`: follows a branch, and keeps one follower going for each of its environments.

mod crowd;
mod follower;
mod sweep;
mod trail;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use driftless_core::EnvName;
use driftless_core::report::Problem;
use tokio::sync::watch;
use tokio::task::JoinSet;

pub(crate) use self::crowd::Crowds;
pub(crate) use self::follower::Followers;
pub(crate) use self::trail::Readers;
use crate::Engine;
use crate::catalog::{Catalog, Checkout};
use crate::ports::Head;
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

impl Engine {
    /// Runs until `shutdown`. With no names in `only`, it follows every environment.
    pub async fn run(self: &Arc<Self>, catalog: Arc<Catalog>, only: &[EnvName], schedule: Schedule) {
        let (mut changes, mut pushes) = (catalog.origin.changes(), self.pushes());
        let (mut briefs, mut followers) = (BTreeMap::<EnvName, watch::Sender<Brief>>::new(), JoinSet::new());
        let mut last_complaint = None;
        while let Some((head, checkout)) = self.shutdown.run_until_cancelled(read_branch(&catalog)).await {
            let complaint = head.as_ref().err().or(checkout.as_ref().err()).cloned();
            if let Some(problem) = complaint.as_ref().filter(|_| complaint != last_complaint) {
                tracing::warn!(hint = problem.hint, "cannot read the branch: {problem}");
            }
            last_complaint = complaint;

            match checkout {
                Ok(Checkout { project, .. }) => {
                    let all = project.environments();
                    let wanted: Vec<_> =
                        all.iter().filter(|it| only.is_empty() || only.contains(&it.home.name)).collect();
                    // A follower ends when its brief is dropped. An environment that has moved is a new one.
                    briefs.retain(|_, brief| wanted.iter().any(|it| it.home == brief.borrow().environment.home));
                    for environment in wanted {
                        let brief = Brief::new(environment, all, head.clone());
                        let sender = briefs.entry(environment.home.name.clone()).or_insert_with(|| {
                            let (sender, receiver) = watch::channel(brief.clone());
                            followers.spawn(self.clone().follow(catalog.clone(), receiver, schedule));
                            sender
                        });
                        Brief::update(sender, |current| *current = brief);
                    }
                }
                // The environments stay as they were last defined, and keep healing.
                Err(problem) => {
                    briefs.values().for_each(|it| Brief::update(it, |brief| brief.head = Some(Err(problem.clone()))))
                }
            }
            while followers.try_join_next().is_some() {}

            let changed = async {
                tokio::select! { Ok(()) = changes.changed() => {}, _ = pushes.changed() => {} }
            };
            self.shutdown.run_until_cancelled(tokio::time::timeout(schedule.poll, changed)).await;
        }
        followers.join_all().await;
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

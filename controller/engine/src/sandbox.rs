//! Sandboxes: the working tree, deployed as an environment of its own.

use std::sync::Arc;

use async_trait::async_trait;
use driftless_core::model::{Environment, Home};
use driftless_core::pipeline::{Apply, Caller};
use driftless_core::report::{Problem, Reason};
use driftless_core::state::State;
use driftless_core::status::Status;
use driftless_core::{Commit, CommitId, EnvName, Files, Lineage};
use futures::future::try_join_all;
use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::watch;

use crate::ports::{Head, Origin, OriginError};
use crate::retry::patiently;
use crate::runner::Runner;
use crate::{Brief, Catalog, Engine};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Sandbox {
    pub name: EnvName,
    /// The environment that it is a copy of.
    pub of: EnvName,
    /// When it was last deployed to.
    pub deployed: Timestamp,
    /// Who did that.
    pub by: String,
}

/// The working tree, as the one commit that there is. It has the id of the commit under it, for `${commit}`.
pub struct WorkingTree {
    pub files: Arc<dyn Files>,
    pub commit: Commit,
    /// Where driftless.yaml is, from the repository's root.
    pub directory: String,
}

/// What a sandbox follows. Git allows no branch this name, so the state tells a sandbox from any other environment.
fn branch_of(original: &EnvName) -> String {
    format!("a sandbox of {original}")
}

fn is_sandbox_of(state: &State, original: &EnvName) -> bool {
    state.followed.as_ref().is_some_and(|followed| followed.branch == Some(branch_of(original)))
}

impl Engine {
    /// Brings a sandbox to the working tree. With `check`, heals its drift as well.
    pub async fn apply_sandbox(self: &Arc<Self>, sandbox: &Environment, tree: WorkingTree, check: bool) -> Status {
        let head = Head { branch: sandbox.copy_of.as_ref().map(branch_of), commit: tree.commit.clone() };
        let directory = tree.directory.clone();
        let catalog = Arc::new(Catalog::new(Arc::new(tree), directory));
        let caller = Caller::Apply(Apply { is_branch_head: true, ..Apply::default() });
        match Runner::open(self, Some(catalog), Brief::new(sandbox, &[], Ok(head)), caller).await {
            Ok(mut runner) => {
                runner.see_through().await;
                runner.finish_apply(!check).await
            }
            Err(problem) => Status::unreachable(sandbox, problem, self.clock.now()),
        }
    }

    /// Refuses a sandbox whose name is that of another environment, such as one that only another branch declares.
    pub async fn require_sandbox(&self, sandbox: &Environment) -> Result<(), Problem> {
        let state = self.open(&sandbox.home).await?.state().await?.document;
        if state.followed.is_none() || sandbox.copy_of.as_ref().is_some_and(|it| is_sandbox_of(&state, it)) {
            return Ok(());
        }
        let problem = Problem::new(Reason::NotOwned, format!("{} is an environment of its own", sandbox.home.name));
        Err(problem.hint("choose another name for the sandbox"))
    }

    /// The sandboxes of an environment, by name.
    pub async fn sandboxes(&self, original: &Home) -> Result<Vec<Sandbox>, Problem> {
        let (store, folder) = (self.open(original).await?, format!("{}/", original.project));
        let prefix = format!("{folder}{}-", original.name);
        let keys = patiently(|| store.cloud.list(store.layout.home(), &prefix)).await?;
        let read = async |key: &String| {
            let Some(name) = key.strip_prefix(&folder).and_then(|key| key.strip_suffix("/state.json")) else {
                return Ok::<_, Problem>(None);
            };
            let state = store.newer::<State>(key, None).await?.unwrap_or_default().document;
            let latest = state.history.back().filter(|_| is_sandbox_of(&state, &original.name));
            Ok(latest.map(|it| Sandbox {
                name: name.into(),
                of: original.name.clone(),
                deployed: it.at,
                by: it.by.clone(),
            }))
        };
        Ok(try_join_all(keys.iter().map(read)).await?.into_iter().flatten().collect())
    }
}

#[async_trait]
impl Origin for WorkingTree {
    async fn head(&self) -> Result<Head, OriginError> {
        Ok(Head { branch: None, commit: self.commit.clone() })
    }

    async fn last_head(&self) -> Option<Head> {
        None
    }

    async fn resolve(&self, revision: &str) -> Result<Commit, OriginError> {
        if self.commit.id.as_str().starts_with(revision) {
            return Ok(self.commit.clone());
        }
        Err(OriginError { message: format!("a sandbox runs the working tree, and not {revision}"), hint: None })
    }

    async fn files(&self, commit: &CommitId) -> Result<Arc<dyn Files>, OriginError> {
        self.resolve(commit.as_str()).await.map(|_| self.files.clone())
    }

    /// Whatever ran before, this is what is wanted now.
    async fn lineage(&self, commit: &CommitId, other: &CommitId) -> Result<Lineage, OriginError> {
        Ok(match commit == other {
            true => Lineage::Same,
            false if *commit == self.commit.id => Lineage::Ahead(1),
            false => Lineage::Behind,
        })
    }

    async fn log(&self, _: &CommitId, _: usize) -> Result<Vec<Commit>, OriginError> {
        Ok(vec![self.commit.clone()])
    }

    fn changes(&self) -> watch::Receiver<u64> {
        watch::channel(0).1
    }
}

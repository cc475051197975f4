//! Workloads that are written in the resource, as a repository with one commit.

use std::sync::Arc;

use async_trait::async_trait;
use driftless_core::{Commit, CommitId, Digest, Files, Lineage, MemoryFiles};
use driftless_engine::ports::{Head, Origin, OriginError};
use jiff::Timestamp;
use tokio::sync::watch;

use crate::resource::EnvironmentSpec;

/// The revision is a hash of the workloads and not of the environment's own fields. So resources with equal workloads
/// have equal revisions, and `after` can tell that an upstream has verified them.
pub struct Inline {
    pub head: Head,
    files: Arc<MemoryFiles>,
}

impl Inline {
    pub fn new(spec: &EnvironmentSpec, now: Timestamp) -> Self {
        let workloads = spec.yaml(true);
        let id = Digest::of(&(&workloads, &spec.files)).to_string().into();
        let files = spec.files.clone().into_iter().collect::<MemoryFiles>().with("driftless.yaml", workloads);
        let commit = Commit { id, subject: "inline workloads".to_owned(), time: now };
        Self { head: Head { branch: None, commit }, files: Arc::new(files) }
    }

    fn find(&self, revision: &str) -> Result<&Commit, OriginError> {
        let commit = &self.head.commit;
        (!revision.is_empty() && commit.id.as_str().starts_with(revision)).then_some(commit).ok_or_else(|| {
            OriginError {
                message: format!("the workloads are at {}, and not at {revision}", commit.id.short()),
                hint: Some("of earlier revisions, only those that this environment has run are kept".to_owned()),
            }
        })
    }
}

#[async_trait]
impl Origin for Inline {
    async fn head(&self) -> Result<Head, OriginError> {
        Ok(self.head.clone())
    }

    async fn last_head(&self) -> Option<Head> {
        Some(self.head.clone())
    }

    async fn resolve(&self, revision: &str) -> Result<Commit, OriginError> {
        self.find(revision).cloned()
    }

    async fn files(&self, commit: &CommitId) -> Result<Arc<dyn Files>, OriginError> {
        self.find(commit.as_str())?;
        Ok(self.files.clone())
    }

    /// What the resource says now follows whatever it said before. A git commit, whose id is shorter, is no relation:
    /// inline workloads do not take over an environment that follows a repository.
    async fn lineage(&self, commit: &CommitId, other: &CommitId) -> Result<Lineage, OriginError> {
        let head = &self.head.commit.id;
        Ok(match (commit == head, other == head) {
            _ if commit == other => Lineage::Same,
            _ if commit.as_str().len() != other.as_str().len() => Lineage::Unrelated,
            (true, _) => Lineage::Ahead(1),
            (_, true) => Lineage::Behind,
            _ => Lineage::Diverged,
        })
    }

    async fn log(&self, commit: &CommitId, _: usize) -> Result<Vec<Commit>, OriginError> {
        Ok(vec![self.find(commit.as_str())?.clone()])
    }

    fn changes(&self) -> watch::Receiver<u64> {
        watch::channel(0).1
    }
}

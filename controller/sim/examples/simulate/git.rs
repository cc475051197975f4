//! A repository in memory, which knows the model behind each commit.

use std::sync::Arc;

use async_trait::async_trait;
use driftless_core::{Commit, CommitId, Files, Lineage, MemoryFiles};
use driftless_engine::ports::{Head, Origin, OriginError};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::model::{Flaw, Model, commit_id};

#[derive(Clone)]
pub struct Revision {
    /// In the order in which they were made.
    pub number: usize,
    pub parent: Option<usize>,
    pub commit: Commit,
    /// For a broken commit, what it was meant to be.
    pub model: Arc<Model>,
    pub is_broken: bool,
    pub is_on_a_side_branch: bool,
    files: Arc<MemoryFiles>,
}

#[derive(Default)]
pub struct Git(Mutex<History>);

/// A working copy with another branch checked out.
pub struct SideBranch(pub Arc<Git>, pub Commit);

#[derive(Default)]
struct History {
    revisions: Vec<Revision>,
    head: usize,
    /// During an outage: the head that was fetched last, and how many commits there were.
    fetched: Option<(usize, usize)>,
}

impl Git {
    pub fn commit(&self, model: Model, files: MemoryFiles, is_broken: bool, time: Timestamp) -> Revision {
        let mut history = self.0.lock();
        let number = history.revisions.len();
        let commit = Commit { id: commit_id(number), subject: format!("change {number}"), time };
        let (parent, model, files) = ((number > 0).then_some(history.head), model.into(), files.into());
        let revision = Revision { number, parent, commit, model, is_broken, is_on_a_side_branch: false, files };
        history.revisions.push(revision.clone());
        history.head = number;
        revision
    }

    /// Takes the latest commit off the branch, and leaves it on one of its own.
    pub fn branch_off(self: &Arc<Self>) -> SideBranch {
        let history = &mut *self.0.lock();
        let revision = &mut history.revisions[history.head];
        (revision.is_on_a_side_branch, history.head) = (true, revision.parent.unwrap());
        SideBranch(self.clone(), revision.commit.clone())
    }

    pub fn has_had(&self, flaw: Flaw) -> bool {
        self.0.lock().revisions.iter().flat_map(|it| it.model.resources.values()).any(|it| it.code.flaw == Some(flaw))
    }

    pub fn reset(&self, number: usize) {
        self.0.lock().head = number;
    }

    pub fn set_reachable(&self, is_reachable: bool) {
        let mut history = self.0.lock();
        history.fetched = history.fetched.or(Some((history.head, history.revisions.len()))).filter(|_| !is_reachable);
    }

    pub fn tip(&self) -> Revision {
        let history = self.0.lock();
        history.revisions[history.head].clone()
    }

    /// Those that a force-push has dropped too.
    pub fn all(&self) -> Vec<Revision> {
        self.0.lock().revisions.clone()
    }

    /// The null id is the time before the first commit.
    pub fn get(&self, id: &CommitId) -> Revision {
        let revisions = &self.0.lock().revisions;
        if id.is_null() {
            return Revision {
                commit: Commit::null(),
                model: revisions[0].model.emptied().into(),
                ..revisions[0].clone()
            };
        }
        revisions.iter().find(|it| it.commit.id == *id).unwrap().clone()
    }

    fn fetch(&self, id: &str) -> Result<Revision, OriginError> {
        let history = self.0.lock();
        let known = history.fetched.map_or(usize::MAX, |(_, count)| count);
        history.revisions.iter().take(known).find(|it| it.commit.id.as_str() == id).cloned().ok_or_else(outage)
    }

    /// The commit and its ancestors.
    fn line(&self, id: &CommitId) -> Result<Vec<Commit>, OriginError> {
        let (first, history) = (self.fetch(id.as_str())?.number, self.0.lock());
        let numbers = std::iter::successors(Some(first), |number| history.revisions[*number].parent);
        Ok(numbers.map(|number| history.revisions[number].commit.clone()).collect())
    }
}

fn outage() -> OriginError {
    OriginError { message: "the remote cannot be reached".to_owned(), hint: None }
}

#[async_trait]
impl Origin for Git {
    async fn head(&self) -> Result<Head, OriginError> {
        let is_reachable = self.0.lock().fetched.is_none();
        self.last_head().await.filter(|_| is_reachable).ok_or_else(outage)
    }

    async fn last_head(&self) -> Option<Head> {
        let history = self.0.lock();
        let number = history.fetched.map_or(history.head, |(head, _)| head);
        Some(Head { branch: Some("main".to_owned()), commit: history.revisions[number].commit.clone() })
    }

    async fn resolve(&self, revision: &str) -> Result<Commit, OriginError> {
        Ok(self.fetch(revision)?.commit)
    }

    async fn files(&self, commit: &CommitId) -> Result<Arc<dyn Files>, OriginError> {
        Ok(self.fetch(commit.as_str())?.files)
    }

    async fn lineage(&self, commit: &CommitId, other: &CommitId) -> Result<Lineage, OriginError> {
        Ok(match self.line(commit)?.iter().position(|it| it.id == *other) {
            Some(0) => Lineage::Same,
            Some(distance) => Lineage::Ahead(distance),
            None if self.line(other)?.iter().any(|it| it.id == *commit) => Lineage::Behind,
            None => Lineage::Diverged,
        })
    }

    async fn log(&self, commit: &CommitId, limit: usize) -> Result<Vec<Commit>, OriginError> {
        Ok(self.line(commit)?.into_iter().take(limit).collect())
    }

    fn changes(&self) -> watch::Receiver<u64> {
        watch::channel(0).1
    }
}

#[async_trait]
impl Origin for SideBranch {
    async fn head(&self) -> Result<Head, OriginError> {
        Ok(Head { branch: Some("feature".to_owned()), commit: self.1.clone() })
    }

    async fn last_head(&self) -> Option<Head> {
        self.head().await.ok()
    }

    async fn resolve(&self, revision: &str) -> Result<Commit, OriginError> {
        self.0.resolve(revision).await
    }

    async fn files(&self, commit: &CommitId) -> Result<Arc<dyn Files>, OriginError> {
        self.0.files(commit).await
    }

    async fn lineage(&self, commit: &CommitId, other: &CommitId) -> Result<Lineage, OriginError> {
        self.0.lineage(commit, other).await
    }

    async fn log(&self, commit: &CommitId, limit: usize) -> Result<Vec<Commit>, OriginError> {
        self.0.log(commit, limit).await
    }

    fn follows_checkout(&self) -> bool {
        true
    }

    fn changes(&self) -> watch::Receiver<u64> {
        self.0.changes()
    }
}

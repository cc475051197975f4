use std::sync::Arc;

use async_trait::async_trait;
use driftless_core::{Commit, CommitId, Files, Lineage};

/// Never holds a password or token from a URL.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct OriginError {
    pub message: String,
    pub hint: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    /// `None` for a detached checkout.
    pub branch: Option<String>,
    pub commit: Commit,
}

/// What a process knows of a remote repository before it has reached it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remote {
    /// Without credentials.
    pub url: String,
    /// `None` is its default branch.
    pub branch: Option<String>,
}

/// Where commits come from.
#[async_trait]
pub trait Origin: Send + Sync {
    /// The branch's head right now. Asks a remote, and fetches only if it has something new.
    async fn head(&self) -> Result<Head, OriginError>;

    /// The head as it was last fetched, also by an earlier process, for when the remote cannot be reached.
    async fn last_head(&self) -> Option<Head>;

    /// A commit id or a prefix of one, a branch, a tag, or an expression such as `HEAD~2`. Fetches other branches
    /// and deepens a shallow clone where it must. An ambiguous prefix or name is an error that lists the candidates.
    async fn resolve(&self, revision: &str) -> Result<Commit, OriginError>;

    async fn files(&self, commit: &CommitId) -> Result<Arc<dyn Files>, OriginError>;

    /// How `commit` stands to `other`. Deepens a shallow clone where it must.
    async fn lineage(&self, commit: &CommitId, other: &CommitId) -> Result<Lineage, OriginError>;

    /// `commit` and its first parents, newest first, at most `limit` of them.
    async fn log(&self, commit: &CommitId, limit: usize) -> Result<Vec<Commit>, OriginError>;

    /// `None` for a repository on this machine.
    fn remote(&self) -> Option<&Remote> {
        None
    }

    /// Whether nobody chose the branch, and it is only what happens to be checked out.
    fn follows_checkout(&self) -> bool {
        false
    }

    /// Whether others see `commit` as the branch's head. In a checkout, it may not be pushed, or be out of date.
    fn is_published(&self, _commit: &CommitId) -> bool {
        true
    }

    /// A counter that rises when the branch may have moved. It never rises for an origin that must be polled.
    fn changes(&self) -> tokio::sync::watch::Receiver<u64>;
}

//! What the user's own repository and a mirror have in common.

use driftless_core::Commit;
use git2::Oid;
use itertools::Itertools;

use super::error::Result;
use crate::ports::{Head, OriginError};

/// Commits on disk, with a way to get more. Every method blocks.
pub(super) trait Store: Send + Sync + std::fmt::Display {
    /// A handle remembers where a shallow history ends, so each piece of work opens its own.
    fn open(&self) -> Result<git2::Repository>;

    fn head(&self) -> Result<Head>;

    fn last_head(&self) -> Option<Head>;

    /// What a branch, a tag or `HEAD` points at. Fetches it where it must.
    fn named(&self, name: &str) -> Result<Option<Oid>>;

    /// Does nothing where there is nowhere to fetch from.
    fn fetch(&self, want: Want) -> Result<()>;

    /// Protects a commit that no branch here may lead to from being cleaned away.
    fn keep(&self, _commit: Oid) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Want {
    /// A branch, a tag or another ref, by its short or its full name.
    Named(String),
    /// This many commits of the branch that is followed.
    Depth(u16),
    /// Every branch and tag, back to where the history ends now.
    Tips,
    /// Every branch, back to its first commit.
    Everything,
    /// A commit that no branch leads to. The server may decline.
    Commit(Oid),
}

/// What `find` has for the one ref that `name` stands for. Git prefers a tag to a branch, but whoever may push a tag
/// could then redirect a pin to a protected branch.
pub(super) fn full_name<T>(name: &str, find: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    if name.starts_with("refs/") || name == "HEAD" {
        return Ok(find(name));
    }
    let candidates = ["refs", "refs/tags", "refs/heads", "refs/remotes"].map(|prefix| format!("{prefix}/{name}"));
    match candidates.iter().filter_map(|candidate| Some((candidate, find(candidate)?))).at_most_one() {
        Ok(found) => Ok(found.map(|(_, found)| found)),
        Err(several) => Err(ambiguous(name, several.map(|(candidate, _)| candidate))),
    }
}

pub(super) fn ambiguous(name: &str, meanings: impl IntoIterator<Item = impl std::fmt::Display>) -> OriginError {
    OriginError::new(format!("`{name}` is ambiguous: it names both {}", meanings.into_iter().format(" and ")))
        .with_hint("write the one that is meant in full, or delete the other")
}

pub(super) fn describe(commit: &git2::Commit<'_>) -> Commit {
    Commit {
        id: commit.id().to_string().into(),
        subject: String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default()).into_owned(),
        time: jiff::Timestamp::from_second(commit.time().seconds()).unwrap_or_default(),
    }
}

/// The commit that `HEAD` leads to, and through which branch.
pub(super) fn current(repository: &git2::Repository) -> Option<Head> {
    let head = repository.head().ok()?;
    let branch = head.is_branch().then(|| String::from_utf8_lossy(head.shorthand_bytes()).into_owned());
    Some(Head { branch, commit: describe(&head.peel_to_commit().ok()?) })
}

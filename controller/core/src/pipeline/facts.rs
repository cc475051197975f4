//! What the pipeline has asked of git and of the bucket. It asks for one thing at a time, and only what it needs.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::report::{Problem, Reason};
use crate::{Commit, CommitId, Lineage, Outline, Release, ReleaseId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// The commit, rendered for this environment.
    Outline(CommitId),
    Release(ReleaseId),
    /// How the first stands to the second.
    Lineage(CommitId, CommitId),
    Revision(String),
}

/// Why there is no answer.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::From)]
pub enum Unsure {
    Need(Need),
    Problem(Problem),
}

pub type Known<T> = Result<T, Unsure>;

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub outlines: BTreeMap<CommitId, Result<Arc<Outline>, Problem>>,
    pub releases: BTreeMap<ReleaseId, Result<Arc<Release>, Problem>>,
    pub lineages: BTreeMap<(CommitId, CommitId), Result<Lineage, Problem>>,
    pub revisions: BTreeMap<String, Result<Commit, Problem>>,
}

impl Facts {
    /// Meets the need from what was known earlier, if it was. Of the failures, only an invalid commit stays one.
    pub fn take_from(&mut self, earlier: &mut Facts, need: &Need) -> bool {
        fn carry<K: Ord, V>(to: &mut BTreeMap<K, Result<V, Problem>>, from: Option<(K, Result<V, Problem>)>) -> bool {
            let lasting =
                from.filter(|(_, fact)| fact.as_ref().err().is_none_or(|it| it.reason == Reason::InvalidCommit));
            lasting.map(|(key, fact)| to.insert(key, fact)).is_some()
        }
        match need {
            Need::Outline(commit) => carry(&mut self.outlines, earlier.outlines.remove_entry(commit)),
            Need::Release(id) => carry(&mut self.releases, earlier.releases.remove_entry(id)),
            Need::Lineage(commit, other) => {
                carry(&mut self.lineages, earlier.lineages.remove_entry(&(commit.clone(), other.clone())))
            }
            Need::Revision(revision) => carry(&mut self.revisions, earlier.revisions.remove_entry(revision)),
        }
    }

    pub fn outline(&self, commit: &CommitId) -> Known<Arc<Outline>> {
        if commit.is_null() {
            return Ok(Arc::new(Outline::empty()));
        }
        known(self.outlines.get(commit), || Need::Outline(commit.clone()))
    }

    pub fn release(&self, id: ReleaseId) -> Known<Arc<Release>> {
        known(self.releases.get(&id), || Need::Release(id))
    }

    pub fn lineage(&self, commit: &CommitId, other: &CommitId) -> Known<Lineage> {
        if commit == other {
            return Ok(Lineage::Same);
        }
        if commit.is_null() || other.is_null() {
            return Ok(Lineage::Diverged);
        }
        known(self.lineages.get(&(commit.clone(), other.clone())), || Need::Lineage(commit.clone(), other.clone()))
    }

    pub fn revision(&self, revision: &str) -> Known<Commit> {
        known(self.revisions.get(revision), || Need::Revision(revision.to_owned()))
    }
}

fn known<T: Clone>(fact: Option<&Result<T, Problem>>, need: impl FnOnce() -> Need) -> Known<T> {
    Ok(fact.ok_or_else(need)?.clone()?)
}

/// Takes what cannot be read for absent, unless only an outage is in the way.
pub(super) fn unless_lost<T>(unsure: Unsure) -> Known<Option<T>> {
    match unsure {
        Unsure::Problem(problem) if problem.reason == Reason::State => Ok(None),
        unsure => Err(unsure),
    }
}

//! Questions about commits. Each is tried on what is on disk, and fetches only while the answer is in doubt.

use driftless_core::{Commit, CommitId, Lineage};
use git2::{ErrorCode, Oid, Repository};
use itertools::Itertools;

use super::error::{Result, found};
use super::store::{Store, Want, ambiguous, describe};
use crate::ports::OriginError;

/// From cheap to dear.
const DEEPER: &[Want] = &[Want::Depth(64), Want::Depth(1024), Want::Depth(16_384), Want::Everything];
const WIDER: &[Want] = &[Want::Depth(64), Want::Depth(1024), Want::Tips, Want::Everything];

pub(super) fn oid(commit: &CommitId) -> Result<Oid> {
    full_id(commit.as_str()).ok_or_else(|| OriginError::new(format!("`{commit}` is not a full commit id")))
}

fn full_id(text: &str) -> Option<Oid> {
    Oid::from_str(text).ok().filter(|_| text.len() == 40)
}

/// Asks `question` again after each of `steps`, until it has an answer.
fn search<T>(
    store: &dyn Store,
    steps: &[Want],
    question: impl Fn(&Repository) -> Result<Option<T>>,
) -> Result<Option<T>> {
    let mut repository = store.open()?;
    for step in steps {
        if let Some(answer) = question(&repository)? {
            return Ok(Some(answer));
        }
        if adds_history(&repository, step)? {
            store.fetch(step.clone())?;
            repository = store.open()?;
        }
    }
    question(&repository)
}

/// A depth is absolute, so one that is too small would cut the clone's history short.
fn adds_history(repository: &Repository, step: &Want) -> Result<bool> {
    Ok(match *step {
        Want::Depth(depth) if repository.is_shallow() => {
            let mut walk = repository.revwalk()?;
            walk.push_glob("refs/*")?;
            if let Some(head) = found(repository.head())?.and_then(|head| head.target()) {
                walk.push(head)?;
            }
            walk.nth(usize::from(depth / 2)).is_none()
        }
        Want::Depth(_) => false,
        Want::Everything => repository.is_shallow(),
        Want::Named(_) | Want::Tips | Want::Commit(_) => true,
    })
}

/// The commit with this id, or with this start of one.
fn find(store: &dyn Store, id: &str) -> Result<Option<Oid>> {
    if let Some(commit) = by_prefix(&store.open()?, id)? {
        return Ok(Some(commit));
    }
    let steps = WIDER.iter().cloned().chain(full_id(id).map(Want::Commit)).collect_vec();
    let commit = search(store, &steps, |repository| by_prefix(repository, id))
        .map_err(|error| error.context(format_args!("commit {id} has to be fetched")))?;
    commit.map(|commit| store.keep(commit).map(|()| commit)).transpose()
}

fn by_prefix(repository: &Repository, prefix: &str) -> Result<Option<Oid>> {
    match found(repository.find_object_by_prefix(prefix, None)) {
        Ok(object) => Ok(object.and_then(|object| object.peel_to_commit().ok()).map(|commit| commit.id())),
        Err(error) if error.code() == ErrorCode::Ambiguous => disambiguate(repository, &prefix.to_lowercase()),
        Err(error) => Err(error.into()),
    }
}

/// Files and directories that share the prefix do not count.
fn disambiguate(repository: &Repository, prefix: &str) -> Result<Option<Oid>> {
    let mut ids = std::collections::BTreeSet::new();
    repository.odb()?.foreach(|id| {
        ids.extend(id.to_string().starts_with(prefix).then_some(*id));
        true
    })?;
    match ids.into_iter().filter_map(|id| repository.find_commit(id).ok()).at_most_one() {
        Ok(commit) => Ok(commit.map(|commit| commit.id())),
        Err(commits) => {
            let commits =
                commits.map(|commit| format!("{:.12} ({})", commit.id().to_string(), describe(&commit).subject));
            Err(OriginError::new(format!("`{prefix}` is ambiguous: it starts {}", commits.format(" and ")))
                .with_hint("give more of the commit id"))
        }
    }
}

/// A handle on which `commit` can be read.
pub(super) fn require(store: &dyn Store, commit: Oid) -> Result<Repository> {
    let repository = store.open()?;
    if found(repository.find_commit(commit))?.is_some() {
        return Ok(repository);
    }
    find(store, &commit.to_string())?.ok_or_else(|| missing(store, &commit.to_string()))?;
    store.open()
}

fn missing(store: &dyn Store, revision: &str) -> OriginError {
    OriginError::new(format!("there is no revision `{revision}` in {store}"))
        .with_hint("give a commit id, a branch or a tag, and check that it has been pushed")
}

pub(super) fn resolve(store: &dyn Store, revision: &str) -> Result<Commit> {
    let (name, steps) = revision.split_at(revision.find(['~', '^']).unwrap_or(revision.len()));
    let start = start_of(store, name)?.ok_or_else(|| missing(store, revision))?;
    let expression = format!("{start}{steps}");
    let commit = search(store, DEEPER, |repository| {
        let commit = found(repository.revparse_single(&expression).and_then(|object| object.peel_to_commit()))
            .map_err(|error| OriginError::from(error).context(format_args!("`{revision}` does not name a commit")))?;
        Ok(commit.as_ref().map(describe))
    })?;
    commit.ok_or_else(|| missing(store, revision))
}

fn start_of(store: &dyn Store, name: &str) -> Result<Option<Oid>> {
    let is_id = (4..=40).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    // A commit that is on disk needs no network. Anything shorter is more likely a tag, such as `2027`.
    if is_id
        && name.len() >= 7
        && let Some(commit) = by_prefix(&store.open()?, name)?
    {
        return Ok(Some(commit));
    }
    if name.is_empty() {
        return Ok(None);
    }
    // As in git, a full id is never the name of a ref.
    if full_id(name).is_some() {
        return find(store, name);
    }
    let named = store.named(name).map_err(|error| error.context(format_args!("cannot look up `{name}`")));
    match named {
        Ok(None) if is_id => find(store, name),
        Ok(Some(named)) if is_id && name.len() >= 7 => match find(store, name)? {
            Some(commit) if commit != named => Err(ambiguous(name, [commit.to_string(), "a branch or tag".into()])),
            _ => Ok(Some(named)),
        },
        Err(error) if is_id => by_prefix(&store.open()?, name)?.map(Some).ok_or(error),
        named => named,
    }
}

pub(super) fn lineage(store: &dyn Store, commit: Oid, other: Oid) -> Result<Lineage> {
    require(store, commit)?;
    if find(store, &other.to_string())?.is_none() {
        return Ok(Lineage::Unknown);
    }
    let certain = search(store, DEEPER, |repository| {
        let (lineage, is_certain) = compare(repository, commit, other)?;
        Ok(is_certain.then_some(lineage))
    })?;
    // The clone has nowhere to fetch from, or its remote is shallow too. A descent that can be seen is still one.
    Ok(match certain {
        Some(lineage) => lineage,
        None => match compare(&store.open()?, commit, other)?.0 {
            ahead @ Lineage::Ahead(_) => ahead,
            _ => Lineage::Unknown,
        },
    })
}

/// Also whether that is certain: history that a shallow clone lacks can change the answer, or the count.
fn compare(repository: &Repository, commit: Oid, other: Oid) -> Result<(Lineage, bool)> {
    let is_whole = !repository.is_shallow();
    let lineage = |base| match base == other {
        true => repository.graph_ahead_behind(commit, other).map(|(ahead, _)| Lineage::Ahead(ahead)),
        false => Ok(Lineage::Diverged),
    };
    Ok(match found(repository.merge_base(commit, other))? {
        None => (Lineage::Unrelated, is_whole),
        Some(base) if base == commit => (Lineage::Behind, true),
        Some(base) => (lineage(base)?, is_whole || !ends_before(repository, [commit, other], base)?),
    })
}

/// Whether some line of descent from `tips` breaks off without reaching `base`.
fn ends_before(repository: &Repository, tips: [Oid; 2], base: Oid) -> Result<bool> {
    let mut walk = repository.revwalk()?;
    tips.into_iter().try_for_each(|tip| walk.push(tip))?;
    walk.hide(base)?;
    for id in walk {
        if repository.find_commit(id?)?.parent_count() == 0 {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn log(store: &dyn Store, commit: Oid, limit: usize, deepen: bool) -> Result<Vec<Commit>> {
    let first_parents = |repository: &Repository| -> Result<Vec<Commit>> {
        let mut log = Vec::new();
        let mut next = Some(commit);
        while let Some(id) = next.filter(|_| log.len() < limit) {
            let commit = repository.find_commit(id)?;
            next = commit.parent_ids().next();
            log.push(describe(&commit));
        }
        Ok(log)
    };
    let repository = require(store, commit)?;
    if !deepen {
        return first_parents(&repository);
    }
    let whole =
        search(store, DEEPER, |repository| Ok(Some(first_parents(repository)?).filter(|log| log.len() == limit)))?;
    whole.map_or_else(|| first_parents(&store.open()?), Ok)
}

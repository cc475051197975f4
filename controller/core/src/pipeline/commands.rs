//! Turns what a person typed into what the controls hold, from the state alone, so that it works without git.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::report::{Problem, Reason};
use crate::state::{Address, Controls, Few, State};
use crate::wording::advice;
use crate::{Commit, Key, ResourceKey};

/// Fewer hex digits than this are more likely a slip than a commit id.
const SHORTEST_PREFIX: usize = 4;

/// The commits that these states know, newest first.
pub fn known_commits<'a>(states: impl IntoIterator<Item = &'a State>) -> Vec<&'a Commit> {
    let commits = states.into_iter().flat_map(|state| {
        let rollouts = state.deployments.iter().chain(state.rollout.as_ref().map(|rollout| &rollout.target));
        let others = state.followed.iter().map(|it| &it.commit).chain(state.failure.iter().map(|it| &it.commit));
        rollouts.map(|it| &it.intent.commit).chain(state.verified.offers().map(|(_, it)| &it.commit)).chain(others)
    });
    commits.unique_by(|commit| &commit.id).sorted_by_key(|commit| std::cmp::Reverse(commit.time)).collect()
}

/// The one commit whose id starts with `revision`, if there is any.
pub fn by_prefix<'a>(revision: &str, commits: &[&'a Commit]) -> Result<Option<&'a Commit>, Problem> {
    let prefix = revision.to_ascii_lowercase();
    let matching =
        commits.iter().copied().filter(|it| prefix.len() >= SHORTEST_PREFIX && it.id.as_str().starts_with(&prefix));
    matching.at_most_one().map_err(|several| no_such_commit(format!("{revision} is ambiguous"), several))
}

pub fn no_such_commit<'a>(message: String, candidates: impl IntoIterator<Item = &'a Commit>) -> Problem {
    let problem = Problem::new(Reason::Git, message);
    match candidates.into_iter().collect::<Few<_>>() {
        Few { total: 0, .. } => problem.hint("there are no candidates yet"),
        candidates => problem.hint(format!("the candidates are {candidates}")),
    }
}

/// Each resource that a command can name, under each key that it goes by.
pub fn nameable(state: &State, controls: &Controls) -> Vec<(ResourceKey, Option<Address>)> {
    let owned = state.inventory.iter().map(|(address, record)| (record.resource(address), Some(address.clone())));
    let held = controls.paused(state).map(|(it, _)| it).chain(controls.pinned(state).map(|(it, _)| it));
    owned.chain(held.map(|held| (held.key, held.address))).collect()
}

/// What these keys mean now.
pub fn addresses<'a>(
    keys: impl IntoIterator<Item = &'a ResourceKey>,
    state: &State,
    controls: &Controls,
) -> BTreeMap<Address, Key> {
    let keys: BTreeSet<_> = keys.into_iter().collect();
    let named = nameable(state, controls).into_iter().filter(|(key, _)| keys.contains(key));
    named.filter_map(|(key, address)| Some((address?, key.key))).collect()
}

/// Reads `--only`: `api` is every resource with that key, and `function:api` is just that one.
pub fn select(
    typed: &[String],
    known: impl IntoIterator<Item = ResourceKey>,
) -> Result<BTreeSet<ResourceKey>, Problem> {
    let mut by_name: BTreeMap<String, Vec<ResourceKey>> = BTreeMap::new();
    for resource in known {
        for name in [resource.key.to_string(), resource.to_string()] {
            by_name.entry(name).or_default().push(resource.clone());
        }
    }
    let unknown = |name: &str| {
        let known = by_name.keys().map(String::as_str).filter(|known| known.contains(':') == name.contains(':'));
        let hint = advice("resource", name, &known.collect_vec());
        Problem::new(Reason::InvalidCommit, format!("there is no resource {name}")).hint(hint)
    };
    typed.iter().map(|name| by_name.get(name).cloned().ok_or_else(|| unknown(name))).flatten_ok().collect()
}

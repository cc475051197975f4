//! Makes change sets, and clears them away.

use std::time::Duration;

use super::ask::Remote;
use super::goal::Goal;
use super::watch::watch;
use crate::cloud::*;
use crate::planner::Decided;
use crate::template::is_stack;

/// Starts the name of every change set that is made under the lease.
pub const PREFIX: &str = "driftless-run-";
/// `plan` holds no lease, so it keeps to names of its own.
pub const PLAN_PREFIX: &str = "driftless-plan-";

const PAUSE: Duration = Duration::from_millis(500);

impl<'a> Goal<'a> {
    /// The change set of this name, once it is worked out. One that an earlier pass left is made anew. `None` when it
    /// was made and has gone.
    pub fn change_set(
        &self,
        name: &str,
        kind: ChangeSetKind,
        live: Option<&LiveStack>,
    ) -> Decided<Option<&'a ChangeSet>> {
        let remote = self.remote;
        let is_creation =
            |action: &StackAction| matches!(action, StackAction::CreateChangeSet { name: it, .. } if it == name);
        let last = remote.attempts().filter(|(action, _)| is_creation(action)).last();
        let is_made = last.is_some_and(|(_, reply)| reply.is_some());
        // A name that is taken is rare, so it is looked up only after a refusal.
        match if last.is_none() { None } else { remote.change_set(name)? } {
            Some(found) if found.state == ChangeSetState::Busy => {
                let queries = vec![StackQuery::ChangeSet(name.to_owned())];
                remote.poll(queries, PAUSE, "the change set of", Vec::new())
            }
            found if is_made => Ok(found),
            Some(left) if !remote.did(&deletion(&left.id)) => remote.write(deletion(&left.id)),
            _ => self.create_change_set(name, kind, live),
        }
    }

    pub fn create_change_set<T>(&self, name: &str, kind: ChangeSetKind, live: Option<&LiveStack>) -> Decided<T> {
        let mut resources = self.template.document().into_iter().flat_map(|document| document.resources());
        let nested = kind != ChangeSetKind::Create && resources.any(|resource| is_stack(resource.kind));
        let request = self.request(live)?;
        self.remote.write(StackAction::CreateChangeSet { name: name.to_owned(), kind, nested, request })
    }
}

pub fn deletion(id: &str) -> StackAction {
    StackAction::DeleteChangeSet { id: id.to_owned() }
}

/// Passes once none of the stack's change sets is `unwanted`.
pub fn discard(remote: Remote, unwanted: impl Fn(&ChangeSetSummary) -> bool) -> Decided<()> {
    for change_set in remote.change_sets()?.iter().filter(|it| unwanted(it)) {
        let delete = deletion(&change_set.id);
        if remote.did(&delete) {
            continue;
        }
        if change_set.state == ChangeSetState::Busy {
            let queries = vec![StackQuery::ChangeSets, StackQuery::Describe];
            return remote.poll(queries, PAUSE, "the change set of", Vec::new());
        }
        return remote.write(delete);
    }
    Ok(())
}

/// Passes once nothing is left that a writer made and did not execute: no change set, and no empty shell.
pub fn sweep(remote: Remote) -> Decided<()> {
    let is_ours = |change_set: &ChangeSetSummary| change_set.name.starts_with(PREFIX);
    let live = remote.seen.stack(remote.place)?;
    if live.is_some_and(|live| live.status.standing() != Standing::Shell) {
        return discard(remote, is_ours);
    }
    let change_sets = remote.change_sets()?;
    match live {
        // The shell is newer than the answer that there is no stack.
        None if !change_sets.is_empty()
            && !remote.attempts().any(|(it, _)| matches!(it, StackAction::Delete { .. })) =>
        {
            watch(remote, None)
        }
        None => Ok(()),
        Some(shell) if change_sets.iter().all(is_ours) => {
            let delete = StackAction::Delete { id: shell.id.clone() };
            if remote.did(&delete) { watch(remote, None) } else { remote.write(delete) }
        }
        Some(_) => discard(remote, is_ours),
    }
}

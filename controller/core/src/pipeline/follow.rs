//! Whether an environment may take a commit as its branch's new head.

use jiff::Timestamp;

use super::{Caller, Facts, Known};
use crate::report::{Problem, Reason};
use crate::state::{Followed, State};
use crate::{Commit, CommitId, Lineage};

/// How the new head stands to the one that was followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Following {
    Onward,
    /// It leaves commits behind. Only a view of git that is newer than the state may be trusted with that.
    Rewritten,
}

/// A controller, and what it knows of its branch.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    pub controller: &'a str,
    pub branch: Option<&'a str>,
    /// `None` if it has never been fetched.
    pub head: Option<&'a CommitId>,
    /// Nobody chose the branch: it is what happens to be checked out.
    pub follows_checkout: bool,
    /// Others see `head` as the branch's head too.
    pub is_published: bool,
}

/// How a controller may work on an environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Follows,
    /// Only if it can follow its head. Otherwise the controller that is there knows better.
    Defers,
    /// Once it has recorded that the environment follows its branch.
    Switches,
}

impl Candidate<'_> {
    /// An error means that it must do nothing at all, since even `ignore`, `pin` and `keep` would be another branch's.
    pub fn standing(&self, state: &State, now: Timestamp) -> Result<Standing, Problem> {
        let Some(followed) = &state.followed else { return Ok(Standing::Follows) };
        let other = state.controller(now).map(|beat| &beat.controller).filter(|other| *other != self.controller);
        match (other_branch(self.branch, followed), other) {
            (Some(refusal), Some(other)) => Err(refusal.hint(format!(
                "leave it to the controller {other}; to change the branch, stop that one, and give this one --branch"
            ))),
            (Some(refusal), None) if self.follows_checkout => {
                Err(refusal.hint("switch branches, or move the environment to this one on purpose with --branch"))
            }
            (Some(_), None) => Ok(Standing::Switches),
            (None, Some(other)) => match self.head.filter(|head| **head != followed.commit.id) {
                Some(head) if !self.is_published && followed.branch.is_some() => {
                    Err(not_its_head(other, head).hint("push or pull, or leave the environment to that controller"))
                }
                Some(_) => Ok(Standing::Defers),
                None => Ok(Standing::Follows),
            },
            (None, None) => Ok(Standing::Follows),
        }
    }
}

fn other_branch(branch: Option<&str>, followed: &Followed) -> Option<Problem> {
    let (branch, its) = branch.zip(followed.branch.as_deref()).filter(|(branch, its)| branch != its)?;
    Some(Problem::new(Reason::Git, format!("this is the branch {branch}, and the environment follows {its}")))
}

fn not_its_head(controller: &str, commit: &CommitId) -> Problem {
    let message = format!("the controller {controller} follows the branch, and {} is not its head", commit.short());
    Problem::new(Reason::Git, message)
}

pub fn follow(
    state: &State,
    branch: Option<&str>,
    head: &Commit,
    caller: &Caller,
    facts: &Facts,
    now: Timestamp,
) -> Known<Following> {
    let Some(followed) = &state.followed else { return Ok(Following::Onward) };
    let refuse = |message: String, hint: &str| Err(Problem::new(Reason::Git, message).hint(hint).into());
    let (new, old) = (head.id.short(), followed.commit.id.short());
    let is_onward =
        || Known::Ok(matches!(facts.lineage(&head.id, &followed.commit.id)?, Lineage::Same | Lineage::Ahead(_)));

    if let Some(apply) = caller.apply() {
        if let Some(beat) = state.controller(now)
            && head.id != followed.commit.id
            && !(apply.is_branch_head && followed.branch.as_deref().is_none_or(|its| branch.is_none_or(|it| it == its)))
        {
            let hint = "push it, or hold the environment at it with `driftless pin`";
            return Err(not_its_head(&beat.controller, &head.id).hint(hint).into());
        }
        return match other_branch(branch, followed) {
            _ if apply.exact => Ok(Following::Onward),
            Some(refusal) => {
                Err(refusal.hint("switch branches, or deploy this commit on purpose with `--rev HEAD`").into())
            }
            _ if is_onward()? => Ok(Following::Onward),
            _ => refuse(
                format!("{new} does not descend from {old}, which the environment last followed"),
                "pull first, or deploy this commit on purpose with `--rev HEAD`",
            ),
        };
    }

    let take_over = "if that is intended, take over with `driftless apply --rev`";
    if let Some(refusal) = other_branch(branch, followed) {
        return Err(refusal.into());
    }
    match facts.lineage(&head.id, &followed.commit.id)? {
        Lineage::Same | Lineage::Ahead(_) => Ok(Following::Onward),
        _ if branch.is_none() && followed.branch.is_some() => {
            refuse(format!("no branch is checked out, and {new} does not descend from {old}"), take_over)
        }
        Lineage::Behind | Lineage::Diverged => Ok(Following::Rewritten),
        Lineage::Unknown if shares_history(followed, head, facts)? => match head.time >= followed.commit.time {
            true => Ok(Following::Rewritten),
            false => refuse(
                format!("this copy of the repository is at {new}, and has never seen the newer {old}"),
                take_over,
            ),
        },
        Lineage::Unknown | Lineage::Unrelated => {
            refuse(format!("{new} shares no history with {old}, which the environment last followed"), take_over)
        }
    }
}

fn shares_history(followed: &Followed, head: &Commit, facts: &Facts) -> Known<bool> {
    for ancestor in &followed.ancestors {
        if !matches!(facts.lineage(&head.id, ancestor)?, Lineage::Unknown | Lineage::Unrelated) {
            return Ok(true);
        }
    }
    Ok(false)
}

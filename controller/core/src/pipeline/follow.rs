//! Whether an environment may take a commit as its branch's new head.

use jiff::Timestamp;

use super::{Caller, Facts, Known};
use crate::report::{Problem, Reason};
use crate::state::{Followed, State};
use crate::{Commit, Lineage};

/// How the new head stands to the one that was followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Following {
    Onward,
    /// It leaves commits behind. Only a view of git that is newer than the state may be trusted with that.
    Rewritten,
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
            let message = format!("the controller {} follows the branch, and {new} is not its head", beat.controller);
            return refuse(message, "push it, or hold the environment at it with `driftless pin`");
        }
        return match (branch, &followed.branch) {
            _ if apply.exact => Ok(Following::Onward),
            (Some(branch), Some(its)) if branch != its => refuse(
                format!("this is the branch {branch}, and the environment follows {its}"),
                "switch branches, or deploy this commit on purpose with `--rev HEAD`",
            ),
            _ if is_onward()? => Ok(Following::Onward),
            _ => refuse(
                format!("{new} does not descend from {old}, which the environment last followed"),
                "pull first, or deploy this commit on purpose with `--rev HEAD`",
            ),
        };
    }

    let take_over = "if that is intended, take over with `driftless apply --rev`";
    match facts.lineage(&head.id, &followed.commit.id)? {
        Lineage::Same | Lineage::Ahead(_) => Ok(Following::Onward),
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

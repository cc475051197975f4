//! Stacks. Every change is previewed by a change set, and what an attempt came to is kept in the stack's record, so
//! that nothing is tried twice with the same input.

mod ask;
mod change_set;
mod changes;
mod converge;
mod delete;
mod detect;
mod difference;
mod estimate;
mod exports;
mod goal;
mod irreversible;
mod kept;
mod original;
mod parting;
mod preview;
mod restatement;
mod update;
mod watch;

pub(crate) use ask::Remote;
pub use changes::ResourceChange;
pub(super) use converge::converge;
pub(super) use delete::delete;
pub use detect::detect_stack_drift;
pub(super) use difference::examine;
pub(crate) use estimate::mentions;
pub use exports::early_stacks;
pub(super) use goal::implied_references;
pub(super) use original::restore;
pub(crate) use parting::{DETACHED, FUNCTION, Parting};
pub use preview::{StackPreview, estimate_stack, preview_stack};

use super::{Context, Decided, Mark, Title};
use crate::Place;
pub use crate::cloud::Effect;
use crate::cloud::{StackStatus, Standing, stack_name};
use crate::model::Definition;
use crate::state::Address;

pub(super) fn mark(cx: &Context, place: &Place) -> Decided<Mark> {
    let Some(stack) = cx.seen.stack(place)? else { return Ok(Mark::Absent) };
    Ok(match (&stack.root, cx.mark_in(Some(&stack.tags))) {
        (Some(root), _) => Mark::Theirs(format!("the stack {}", stack_name(root))),
        (None, Mark::Ours | Mark::Unmarked) if stack.status.standing() == Standing::Shell => Mark::Absent,
        (None, mark) => mark,
    })
}

/// One that is being deleted is not there to be adopted, and the shell of a change set has no tags to tell whose it was.
pub(super) fn admit(cx: &Context, address: &Address, definition: &Definition) -> Decided<Title> {
    let is_going = cx.seen.stack(&address.place)?.is_some_and(|stack| stack.status == StackStatus::DeleteInProgress);
    let mark = mark(cx, &address.place)?;
    cx.title(address, definition, if is_going && mark == Mark::Unmarked { Mark::Absent } else { mark })
}

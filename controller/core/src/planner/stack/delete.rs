//! Deletes a stack.

use itertools::Itertools;

use super::ask::Remote;
use super::change_set::sweep;
use super::exports::{Importer, importers};
use super::mark;
use super::watch::{cause, watch};
use crate::cloud::{LiveStack, StackAction, Standing};
use crate::planner::{Context, Decided, Mark, Owned, fail};
use crate::report::{Problem, Reason};
use crate::state::Record;

/// Passes once the stack is gone. One that does not bear our mark is not touched.
pub fn delete(cx: &Context, owned: &Owned) -> Decided<()> {
    let remote = Remote { seen: cx.seen, place: owned.place() };
    match (mark(cx, owned.place())?, remote.stack()?) {
        // Pruning asks for no approval of a stack that it found absent, and that read may have lagged.
        (Mark::Ours, Some(_)) if !may_go(cx, owned) && !owned.record.key.holds_triggers() => {
            cx.approved(&cx.terms.commit, vec![format!("delete {}", owned.address)])
        }
        (Mark::Ours, Some(live)) => delete_stack(cx, owned, live),
        (Mark::Absent, _) => sweep(remote),
        // A shell bears no mark while it is deleted.
        (_, Some(live)) if remote.did(&StackAction::Delete { id: live.id.clone() }) => delete_stack(cx, owned, live),
        _ => Ok(()),
    }
}

/// Never passes: once the stack is gone, there is no `live` to call it with.
pub fn delete_stack(cx: &Context, owned: &Owned, live: &LiveStack) -> Decided<()> {
    let remote = Remote { seen: cx.seen, place: owned.place() };
    let action = StackAction::Delete { id: live.id.clone() };
    if live.status.standing() == Standing::Busy {
        return watch(remote, Some(live));
    }
    if remote.did(&action) {
        // An export in use sends the stack back to the status that it had.
        let is_refused = live.status.standing() == Standing::HalfDeleted || live.reason.contains("in use by");
        return if is_refused { fail(failure(cx, remote, live)?) } else { watch(remote, None) };
    }

    for export in live.exports.keys().chain(&owned.record.stack.exports).unique() {
        let mut staying = Vec::new();
        for (name, importer) in importers(cx, owned.place(), export)? {
            match importer {
                Importer::Leaving(importer) if may_go(cx, &importer) => delete(cx, &importer)?,
                _ => staying.push(name),
            }
        }
        if !staying.is_empty() {
            let message = format!("{} cannot be deleted: {} imports {export}", owned.address, staying.join(", "));
            return fail(Problem::new(Reason::CannotConverge, message).hint("remove that import first"));
        }
    }

    if live.protected && !owned.record.stack.protected {
        let message = format!("{} has termination protection that git did not ask for", owned.address);
        let command = "aws cloudformation update-termination-protection --no-enable-termination-protection";
        let hint = format!("to have it deleted, run `{command} --stack-name {}`", owned.place().name);
        return fail(Problem::new(Reason::CannotConverge, message).hint(hint));
    }
    owned.claim(Record::unsettle)?;
    let unprotect = StackAction::Protect(false);
    remote.write(if live.protected && !remote.did(&unprotect) { unprotect } else { action })
}

/// Whether the deletion of a stack that has left git is approved.
pub fn may_go(cx: &Context, owned: &Owned) -> bool {
    cx.may_destroy(owned.record.departed.as_ref().map_or(&cx.terms.commit, |departure| &departure.commit))
}

fn failure(cx: &Context, remote: Remote, live: &LiveStack) -> Decided<Problem> {
    let cause = cause(remote, live)?;
    let reason = cx.seen.redact(cause.reason.expose());
    let message = format!("stack {} was not deleted: {}{reason}", remote.place.name, cause.subject);
    Ok(Problem::new(Reason::CannotConverge, message).hint("mend that, and the deletion is tried again"))
}

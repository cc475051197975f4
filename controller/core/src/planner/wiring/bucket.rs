//! `s3` triggers. A bucket has one list of notifications for everyone, so only this alias's entries are ever named.

use std::collections::BTreeSet;

use super::{Repair, Wires};
use crate::cloud::{Action, Notification};
use crate::model::Trigger;
use crate::planner::{Context, Decided, Owned, fail};
use crate::report::{Problem, Reason};
use crate::state::Part;
use crate::triggers::Selection;
use crate::{AliasName, Digest, Place};

/// Notifications have no tags, so their ids say whose they are.
fn mark(cx: &Context) -> String {
    format!("driftless-{}-", Digest::of(&cx.owner()).short())
}

fn alias_arn(cx: &Context, place: &Place, alias: &AliasName) -> String {
    format!("{}:{alias}", place.function_arn(&cx.terms.account))
}

impl Wires<'_> {
    pub(super) fn repair_bucket(&self, bucket: &str, selections: &[Selection]) -> Decided<Option<Repair>> {
        let Some(live) = self.cx.seen.notifications(self.place(), bucket)? else {
            let problem = Problem::new(Reason::Reference, format!("the bucket {bucket} does not exist"));
            return fail(problem.hint("an `s3` trigger needs a bucket in the function's account and region"));
        };
        let (mark, target) = (mark(&self.cx), alias_arn(&self.cx, self.place(), self.alias));
        let notification = |selection: &Selection| Notification {
            id: format!("{mark}{}", Digest::of(&(&target, selection)).short()),
            target: target.clone(),
            selection: selection.clone(),
        };
        let wanted: Vec<Notification> = selections.iter().map(notification).collect();

        let mut remove = BTreeSet::new();
        for other in live.iter().filter(|it| !wanted.contains(it)) {
            let is_ours = other.id.starts_with(&mark);
            let is_in_the_way = selections.iter().any(|selection| selection.overlaps(&other.selection));
            if is_in_the_way && (!is_ours || other.target != target && self.is_still_wanted(bucket, other)?) {
                let message = format!("its `s3` trigger overlaps the notification of {bucket} to {}", other.target);
                let hint = "S3 sends an event to one place: change `prefix`, `suffix` or `events`, or remove the other";
                return fail(Problem::new(Reason::NotOwned, message).hint(hint));
            }
            // One that passes to this function from another goes in the same write, so that no event is missed.
            remove.extend((is_ours && (is_in_the_way || other.target == target)).then(|| other.id.clone()));
        }
        let add: Vec<Notification> = wanted.into_iter().filter(|it| !live.contains(it)).collect();
        if add.is_empty() && remove.is_empty() {
            return Ok(None);
        }
        Ok(Some(self.by(Vec::new(), Action::EditNotifications { bucket: bucket.to_owned(), remove, add })))
    }

    fn is_still_wanted(&self, bucket: &str, notification: &Notification) -> Decided<bool> {
        let mut functions = self.cx.release.blueprint.resources.values().filter_map(|it| Some((it, it.function()?)));
        let owner =
            functions.find(|(it, function)| alias_arn(&self.cx, &it.place, &function.alias) == notification.target);
        let Some((_, function)) = owner else { return Ok(false) };
        let is_it = |trigger: &Trigger| matches!(trigger, Trigger::S3(it) if it.bucket() == bucket && it.selection() == notification.selection);
        Ok(self.cx.resolve(&function.wiring)?.triggers.iter().any(is_it))
    }
}

/// The write that takes the alias's notifications off a bucket, if it has any there.
///
/// Where the bucket's name may be a secret, the state does not hold it. The alias's permissions do, and they are deleted
/// after this.
pub(super) fn removal(cx: &Context, owned: &Owned, alias: &AliasName, wanted: &Part) -> Decided<Option<Action>> {
    let statements = cx.seen.statements(owned.place(), Some(alias))?.iter();
    let buckets = statements.filter_map(|it| Some(it.permission.as_ref()?.source_arn.as_ref()?.split_once(":::")?.1));
    let recorded = owned.record.function.buckets.iter().map(String::as_str);
    let Some(bucket) = recorded.chain(buckets).find(|bucket| Part::bucket(bucket) == *wanted) else { return Ok(None) };
    let (mark, target) = (mark(cx), alias_arn(cx, owned.place(), alias));
    let live = cx.seen.notifications(owned.place(), bucket)?.into_iter().flatten();
    let remove: BTreeSet<String> =
        live.filter(|it| it.id.starts_with(&mark) && it.target == target).map(|it| it.id.clone()).collect();
    Ok((!remove.is_empty()).then(|| Action::EditNotifications { bucket: bucket.to_owned(), remove, add: Vec::new() }))
}

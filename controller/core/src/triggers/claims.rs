//! The triggers that pass from a function that is leaving to one that claims them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Entry, Selection, entries};
use crate::model::{Blueprint, Body, Trigger};
use crate::templated::tree::{Node, Value};
use crate::{Digest, Outline, Place, ResourceKey, Templated};

/// Takes from the `leaving` functions each trigger that another function has in `after`, and did not have in `before`.
pub(crate) fn yield_triggers(blueprint: &mut Blueprint, leaving: &[&ResourceKey], before: &Outline, after: &Outline) {
    let renames = after.renames_since(before);
    let rename = |key: &ResourceKey| renames.get(key).unwrap_or(key).clone();
    let had: BTreeSet<(&Place, Digest)> = entries(&before.blueprint.resources)
        .map(|entry| (entry.place, source(&entry.trigger, &entry.written.renaming(&rename))))
        .collect();
    let is_new = |entry: &Entry| !had.contains(&(entry.place, source(&entry.trigger, entry.written)));
    let claims: Vec<Entry> = entries(&after.blueprint.resources).filter(is_new).collect();
    let sources: BTreeSet<Digest> = claims.iter().map(|entry| source(&entry.trigger, entry.written)).collect();
    let buckets: Vec<_> = claims.iter().filter_map(|entry| selection(&entry.trigger, entry.written)).collect();
    let is_claimed = |written: &Node| {
        written.sketch().is_some_and(|trigger: Trigger| match selection(&trigger, written) {
            Some((bucket, own)) => buckets.iter().any(|(other, claimed)| *other == bucket && claimed.overlaps(&own)),
            None => sources.contains(&source(&trigger, written)),
        })
    };
    for key in leaving {
        let Some(Body::Function(function)) = blueprint.resources.get_mut(key).map(|it| &mut Arc::make_mut(it).body)
        else {
            continue;
        };
        let unclaimed = |triggers: &Node| {
            Node::unplaced(Value::List(triggers.items().iter().filter(|it| !is_claimed(it)).cloned().collect()))
        };
        function.wiring = Templated::new(function.wiring.tree().update("triggers", unclaimed));
    }
}

/// Equal for two triggers that take the same events.
fn source(trigger: &Trigger, written: &Node) -> Digest {
    let fields: &[&str] = match trigger {
        Trigger::Http(trigger) => return Digest::of(&super::Route::parse(&trigger.http).ok().map(|it| it.shape())),
        Trigger::Source(_) => &["source", "topic"],
        Trigger::Schedule(_) => &["schedule", "timezone", "input"],
        Trigger::Sns(_) => &["sns"],
        Trigger::S3(_) => &["s3", "events", "prefix", "suffix"],
        Trigger::EventPattern(_) => &["eventPattern", "bus"],
    };
    Digest::of(&written.select(|key| fields.contains(&key)))
}

fn selection(trigger: &Trigger, written: &Node) -> Option<(String, Selection)> {
    let Trigger::S3(trigger) = trigger else { return None };
    let bucket = written.get("s3")?;
    Some((if bucket.is_unknown() { bucket.written()? } else { trigger.bucket().to_owned() }, trigger.selection()))
}

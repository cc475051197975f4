//! Which of a bucket's events a notification takes.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Serialize;

use super::{Clash, Entry};
use crate::model::{S3Trigger, Trigger};

/// The kinds of event, each of which may be followed by `:*` or by a cause.
const FAMILIES: [(&str, &[&str]); 10] = [
    ("ObjectCreated", &["*", "Put", "Post", "Copy", "CompleteMultipartUpload"]),
    ("ObjectRemoved", &["*", "Delete", "DeleteMarkerCreated"]),
    ("ObjectRestore", &["*", "Post", "Completed", "Delete"]),
    ("ObjectTagging", &["*", "Put", "Delete"]),
    ("ObjectAcl", &["Put"]),
    ("LifecycleExpiration", &["*", "Delete", "DeleteMarkerCreated"]),
    (
        "Replication",
        &[
            "*",
            "OperationFailedReplication",
            "OperationMissedThreshold",
            "OperationNotTracked",
            "OperationReplicatedAfterThreshold",
        ],
    ),
    ("LifecycleTransition", &[]),
    ("IntelligentTiering", &[]),
    ("ReducedRedundancyLostObject", &[]),
];

pub(super) fn known_events() -> Vec<String> {
    let events = |(family, causes): &(&str, &[&str])| match causes {
        [] => vec![format!("s3:{family}")],
        causes => causes.iter().map(|cause| format!("s3:{family}:{cause}")).collect(),
    };
    FAMILIES.iter().flat_map(events).collect()
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Selection {
    pub events: BTreeSet<String>,
    pub prefix: String,
    pub suffix: String,
}

impl Selection {
    /// Whether some event could go to both. S3 refuses a bucket two such notifications.
    pub fn overlaps(&self, other: &Self) -> bool {
        let either =
            |related: fn(&str, &str) -> bool, one: &str, other: &str| related(one, other) || related(other, one);
        let covers =
            |wide: &str, one: &str| wide == one || wide.strip_suffix('*').is_some_and(|it| one.starts_with(it));
        self.events.iter().cartesian_product(&other.events).any(|(one, other)| either(covers, one, other))
            && either(|long, short| long.starts_with(short), &self.prefix, &other.prefix)
            && either(|long, short| long.ends_with(short), &self.suffix, &other.suffix)
    }
}

impl S3Trigger {
    pub fn bucket(&self) -> &str {
        name_in(&self.s3)
    }

    pub fn selection(&self) -> Selection {
        let mut events = self.events.clone();
        events.extend(self.events.is_empty().then(|| "s3:ObjectCreated:*".to_owned()));
        Selection { events, prefix: self.prefix.clone(), suffix: self.suffix.clone() }
    }
}

fn name_in(bucket: &str) -> &str {
    bucket.strip_prefix("arn:").and_then(|arn| arn.split_once(":s3:::")).map_or(bucket, |(_, name)| name)
}

/// Those that can be told offline. The planner finds the others, in the bucket.
pub(super) fn clashes(entries: &[Entry<'_>]) -> Vec<Clash> {
    let known = entries.iter().filter_map(|entry| {
        let Trigger::S3(trigger) = &entry.trigger else { return None };
        let mut is_live = false;
        entry.written.select(|key| key != "s3").walk(&mut |node| is_live |= node.is_unknown());
        let bucket = name_in(&entry.written.get("s3")?.written()?).to_owned();
        (!is_live).then(|| (bucket, (entry, trigger.selection())))
    });
    let mut clashes = Vec::new();
    for (bucket, triggers) in known.into_group_map().into_iter().sorted_by(|one, other| one.0.cmp(&other.0)) {
        for (index, (entry, selection)) in triggers.iter().enumerate() {
            let Some((first, _)) = triggers[..index].iter().find(|(_, it)| it.overlaps(selection)) else { continue };
            let (one, other) = (&first.key.key, &entry.key.key);
            let whose =
                if one == other { format!("two triggers of `{one}`") } else { format!("`{one}` and `{other}`") };
            let hint = "S3 sends an event to one place: give each its own `prefix`, `suffix` or `events`";
            clashes.push(entry.clash(format!("the filters of {whose} overlap in the bucket {bucket}"), hint));
        }
    }
    clashes
}

//! Which of a bucket's events a notification takes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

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
        let (entries, selections): (Vec<_>, Vec<_>) = triggers.into_iter().unzip();
        for (later, earlier) in overlaps(&selections) {
            let (first, entry) = (entries[earlier], entries[later]);
            let (one, other) = (&first.key.key, &entry.key.key);
            let whose =
                if one == other { format!("two triggers of `{one}`") } else { format!("`{one}` and `{other}`") };
            let hint = "S3 sends an event to one place: give each its own `prefix`, `suffix` or `events`";
            clashes.push(entry.clash(format!("the filters of {whose} overlap in the bucket {bucket}"), hint));
        }
    }
    clashes
}

/// For selections that overlap, the index of the later one and that of the earlier. Only those whose prefixes and
/// suffixes are related are compared, since a bucket may have thousands.
fn overlaps(selections: &[Selection]) -> BTreeMap<usize, usize> {
    // By prefix, and then by suffix spelt backwards, so that related suffixes start alike.
    let mut sound = HashMap::<&[u8], BTreeMap<Vec<u8>, Vec<usize>>>::new();
    let mut found = BTreeMap::new();
    for (index, selection) in selections.iter().enumerate().sorted_by_key(|(_, it)| it.prefix.len()) {
        let (prefix, suffix) = (selection.prefix.as_bytes(), selection.suffix.bytes().rev().collect_vec());
        let related = (0..=prefix.len()).filter_map(|end| sound.get(&prefix[..end])).flat_map(|by_suffix| {
            let shorter = (0..suffix.len()).filter_map(|end| by_suffix.get(&suffix[..end]));
            let longer = by_suffix.range(suffix.clone()..).take_while(|(other, _)| other.starts_with(&suffix));
            shorter.chain(longer.map(|(_, indices)| indices))
        });
        let rival = related.flatten().copied().find(|other| selections[*other].overlaps(selection));
        match rival {
            Some(other) => drop(found.entry(index.max(other)).or_insert(index.min(other))),
            None => sound.entry(prefix).or_default().entry(suffix).or_default().push(index),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn an_overlap_is_found_exactly_when_some_pair_overlaps(
            drawn in prop::collection::vec((r"s3:(A:\*|A:Put|B:Put)", "[aé]{0,3}", "[aé]{0,3}"), 0..6),
        ) {
            let select = |(event, prefix, suffix)| Selection { events: [event].into(), prefix, suffix };
            let selections = drawn.into_iter().map(select).collect_vec();
            let found = overlaps(&selections);
            let is_sound = selections.iter().enumerate().all(|(at, it)| !selections[..at].iter().any(|other| other.overlaps(it)));
            prop_assert_eq!(found.is_empty(), is_sound);
            prop_assert!(found.iter().all(|(later, earlier)| selections[*later].overlaps(&selections[*earlier])));
        }
    }
}

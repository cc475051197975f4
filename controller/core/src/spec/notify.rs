//! An environment's `notify`.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::Cursor;
use crate::model::names;
use crate::notify::{Channel, Receiver, Topic};

/// A receiver, by name. Its address and token are in `DRIFTLESS_NOTIFY_<KIND>_<NAME>_URL` and `_TOKEN`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NotifyEntry {
    /// The name of a Slack webhook.
    pub slack: Option<String>,
    /// The name of a receiver of signed JSON.
    pub webhook: Option<String>,
    /// The name of a GitHub repository, for commit statuses.
    pub github: Option<String>,
    /// The name of a GitLab project, for commit statuses.
    pub gitlab: Option<String>,
    /// What it is told about. By default, everything.
    pub about: Vec<Topic>,
}

pub(super) fn receivers(entries: &[NotifyEntry], at: &Cursor<'_>) -> Vec<Receiver> {
    let mut seen = BTreeSet::new();
    let read = |(index, entry): (usize, &NotifyEntry)| {
        let at = at.item(index);
        let receiver = entry.receiver(&at)?;
        at.require(seen.insert(receiver.to_string()), "names a receiver for the second time");
        Some(receiver)
    };
    entries.iter().enumerate().filter_map(read).collect()
}

impl NotifyEntry {
    fn receiver(&self, at: &Cursor<'_>) -> Option<Receiver> {
        let all = [
            (Channel::Slack, &self.slack),
            (Channel::Webhook, &self.webhook),
            (Channel::GitHub, &self.github),
            (Channel::GitLab, &self.gitlab),
        ];
        let named: Vec<_> = all.into_iter().filter_map(|(channel, name)| Some((channel, name.as_ref()?))).collect();
        let [(channel, name)] = named[..] else {
            at.refuse("must have one of `slack`, `webhook`, `github` and `gitlab`", None);
            return None;
        };
        if !names::is_word(name, "-", 40) {
            let hint = "addresses and tokens stay out of git: `slack: ops` reads DRIFTLESS_NOTIFY_SLACK_OPS_URL";
            at.field(&channel.to_string()).refuse("must be a name of letters, digits and hyphens", Some(hint));
        }
        let topics = if self.about.is_empty() { Topic::VARIANTS } else { &self.about };
        Some(Receiver { channel, name: name.to_lowercase(), topics: topics.iter().copied().collect() })
    }
}

//! What a receiver has been told, and so what it is to be told next.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Channel, Message, Occasion, Receiver};
use crate::report::{Findings, Waiting};
use crate::state::{Document, Event, Few, State};
use crate::{CommitId, Digest, EnvName, ResourceKey};

/// What a receiver has missed for longer than this is no longer news.
const SHELF_LIFE: SignedDuration = SignedDuration::from_hours(24);
const KEPT_APPROVALS: usize = 50;

/// The part of a saved state that messages are made of.
#[derive(Clone, Debug, PartialEq)]
pub struct Bulletin {
    history: VecDeque<Event>,
    findings: Findings,
    live: Option<CommitId>,
}

impl From<&State> for Bulletin {
    fn from(state: &State) -> Self {
        let live = state.live().map(|live| live.intent.commit.id.clone());
        Self { history: state.history.clone(), findings: state.findings.clone(), live }
    }
}

/// One receiver's document. It is apart from the state, so that delivery never contends with a rollout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outbox {
    pub writer: String,
    /// Until when others leave the sending to the writer.
    pub claim: Option<Timestamp>,
    /// The last event that was delivered. Its time only serves once the history no longer has it.
    last: Option<Digest>,
    since: Timestamp,
    /// They outlast the wait, which an outage can hide for a pass.
    approvals: VecDeque<Digest>,
    /// The fields of each resource whose drift was told and lasts.
    drift: BTreeMap<ResourceKey, BTreeSet<String>>,
    /// How many messages have told of drift. It tells drift that came back from a message that is sent again.
    drift_messages: u64,
}

impl Document for Outbox {
    const FORMAT: u32 = 1;
}

impl Outbox {
    /// For a new receiver, which is spared the past.
    pub fn starting(since: Timestamp) -> Self {
        Self { since, ..Self::default() }
    }

    pub fn is_claimed_by_another(&self, me: &str, now: Timestamp) -> bool {
        self.writer != me && self.claim.is_some_and(|until| now < until)
    }

    /// Forgets drift that is over, so that it is told if it comes back.
    pub fn without_past_drift(mut self, bulletin: &Bulletin) -> Self {
        self.drift.retain(|resource, _| bulletin.findings.drift.iter().any(|drift| drift.resource == *resource));
        self
    }

    /// The next message, and what this document is once that is delivered.
    pub fn next(
        &self,
        bulletin: &Bulletin,
        receiver: &Receiver,
        environment: &EnvName,
        now: Timestamp,
    ) -> Option<(Message, Self)> {
        let is_status = matches!(receiver.channel, Channel::GitHub | Channel::GitLab);
        let events = self.events(&bulletin.history, now);
        let approvals = self.approvals(&bulletin.findings, environment, now);
        // A deletion waits after its commit is live, and nothing would end a status that went back to pending.
        let is_live = |message: &Message| message.commit == bulletin.live;
        let approvals = approvals.filter(|(message, _)| !(is_status && is_live(message)));
        (events.chain(approvals).chain(self.new_drift(&bulletin.findings, now))).find(|(message, _)| {
            receiver.topics.contains(&message.event.topic()) && (message.commit.is_some() || !is_status)
        })
    }

    fn events(&self, history: &VecDeque<Event>, now: Timestamp) -> impl Iterator<Item = (Message, Self)> {
        let told = history.iter().rposition(|event| Some(Digest::of(event)) == self.last);
        let untold = history.iter().skip(told.map_or(0, |index| index + 1));
        let fresh =
            untold.filter(move |it| (told.is_some() || it.at >= self.since) && now.duration_since(it.at) < SHELF_LIFE);
        fresh.filter_map(Message::of).map(|message| {
            let after = Self { last: Some(message.subject), since: message.at, ..self.clone() };
            (message, after)
        })
    }

    fn approvals(&self, findings: &Findings, env: &EnvName, now: Timestamp) -> impl Iterator<Item = (Message, Self)> {
        let asking =
            findings.waiting.iter().filter(|it| matches!(it, Waiting::Approval { .. } | Waiting::Destructive { .. }));
        asking.filter_map(move |waiting| {
            let (subject, mut after) = (Digest::of(&(waiting.reason(), waiting.commit())), self.clone());
            if self.approvals.contains(&subject) {
                return None;
            }
            after.approvals.push_front(subject);
            after.approvals.truncate(KEPT_APPROVALS);
            let (commit, text, command) = (waiting.commit().cloned(), waiting.to_string(), waiting.remedy(env));
            Some((Message { subject, event: Occasion::ApprovalNeeded, at: now, commit, text, command }, after))
        })
    }

    /// One message, however many resources have drifted.
    fn new_drift(&self, findings: &Findings, now: Timestamp) -> Option<(Message, Self)> {
        let mut drift: BTreeMap<ResourceKey, BTreeSet<String>> = BTreeMap::new();
        for found in &findings.drift {
            drift.entry(found.resource.clone()).or_default().insert(found.field.to_string());
        }
        let untold =
            drift.iter().filter(|(key, fields)| self.drift.get(key).is_none_or(|told| !fields.is_subset(told)));
        let untold: Few<String> = untold
            .map(|(resource, fields)| {
                Findings::describe(resource, fields.iter().join(", "), findings.authors.get(resource))
            })
            .collect();
        let message = Message {
            subject: Digest::of(&(&drift, self.drift_messages)),
            event: Occasion::DriftDetected,
            at: now,
            commit: None,
            text: format!("drift in {untold}"),
            command: None,
        };
        (untold.total > 0)
            .then(|| (message, Self { drift, drift_messages: self.drift_messages.wrapping_add(1), ..self.clone() }))
    }
}

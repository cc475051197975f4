//! What driftless owns in an environment, and what it last did to each resource.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Sequence, StackRecord, is_default};
use crate::cloud::Alias;
use crate::graph::Node;
use crate::{AliasName, CommitId, Digest, Key, Kind, Place, ReleaseId, ResourceKey, Version};

/// A resource as AWS knows it, written `function/eu-west-1/shop-prod-api`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Address {
    pub kind: Kind,
    pub place: Place,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.place.name)
    }
}

impl From<Address> for String {
    fn from(Address { kind, place }: Address) -> Self {
        format!("{kind}/{}/{}", place.region, place.name)
    }
}

impl TryFrom<String> for Address {
    type Error = strum::ParseError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.splitn(3, '/').collect::<Vec<_>>()[..] {
            [kind, region, name] => Ok(Self { kind: kind.parse()?, place: Place::new(&region.into(), name) }),
            _ => Err(strum::ParseError::VariantNotFound),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub key: Key,
    /// The commit that last changed its definition.
    pub commit: CommitId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopted: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retain: bool,
    /// `None` until it has been brought to a definition, and again once a rollout that touched it is given up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deployed: Option<Stamp>,
    /// What it needs, so that it is deleted first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs: BTreeSet<Address>,
    /// The tags that driftless set. Others are left alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub departed: Option<Departure>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub versions: Versions,
    /// A fingerprint of the settings that were written and cannot be read back cheaply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unreadable: Option<Digest>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub function: FunctionRecord,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stack: StackRecord,
}

impl Record {
    pub fn new(key: Key, commit: CommitId) -> Self {
        Self {
            key,
            commit,
            adopted: false,
            retain: false,
            deployed: None,
            needs: BTreeSet::new(),
            tags: BTreeSet::new(),
            departed: None,
            versions: Versions::default(),
            unreadable: None,
            function: FunctionRecord::default(),
            stack: StackRecord::default(),
        }
    }

    pub fn resource(&self, address: &Address) -> ResourceKey {
        ResourceKey::new(address.kind, self.key.clone())
    }

    /// Whether it is let go instead of deleted.
    pub fn outlives_git(&self) -> bool {
        self.adopted || self.retain
    }

    pub fn stamp(&self, node: &Node) -> Option<Stamp> {
        match node {
            Node::Resource(_) => self.deployed,
            Node::Wiring(_) => self.function.wired,
        }
    }

    pub fn set_stamp(&mut self, node: &Node, stamp: Option<Stamp>) {
        match node {
            Node::Resource(_) => self.deployed = stamp,
            Node::Wiring(_) => self.function.wired = stamp,
        }
    }
}

/// What is deployed: a definition, and a fingerprint of the values that its references had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub definition: Digest,
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: Option<Digest>,
}

/// How a resource left git.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Departure {
    /// The commit that dropped it.
    pub commit: CommitId,
    /// The last release that had it.
    pub release: ReleaseId,
    /// How many resources that release had.
    pub among: usize,
}

/// The versions of a function or a layer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Versions {
    /// The one that the alias, or the layer's consumers, should have.
    pub serving: Option<Version>,
    /// Oldest first.
    pub kept: Vec<Kept>,
    /// Which version served from which good rollout on, oldest first.
    pub timeline: Vec<(Sequence, Version)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kept {
    pub version: Version,
    /// Of its code and resolved settings.
    pub fingerprint: Digest,
    /// Of the values that it took from stacks of this project.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outputs: Option<Digest>,
    /// Of the values that it took from outside the project, which no rollback brings back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outside: Option<Digest>,
    pub made: Sequence,
    /// Someone else published it, so it is never deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub foreign: bool,
}

impl Versions {
    pub fn get(&self, version: Version) -> Option<&Kept> {
        self.kept.iter().find(|kept| kept.version == version)
    }

    /// Newest first.
    pub fn with_fingerprint(&self, fingerprint: Digest) -> impl Iterator<Item = Version> {
        self.kept.iter().rev().filter(move |kept| kept.fingerprint == fingerprint).map(|kept| kept.version)
    }

    pub fn keep(&mut self, kept: Kept) {
        self.kept.retain(|other| other.version != kept.version);
        self.kept.push(kept);
    }

    pub fn served_at(&self, sequence: Sequence) -> Option<Version> {
        self.timeline.iter().rev().find(|(since, _)| *since <= sequence).map(|(_, version)| *version)
    }

    /// Notes that what is serving now belongs to the good rollout `sequence`.
    pub fn mark(&mut self, sequence: Sequence) {
        if let Some(serving) = self.serving.filter(|serving| self.served_at(sequence) != Some(*serving)) {
            self.timeline.retain(|(since, _)| *since < sequence);
            self.timeline.push((sequence, serving));
        }
    }

    /// The versions that no rollout from `oldest` on needs. Of those that never served in a good one, such as a
    /// rejected canary, the newest `spare` stay while their rollout is that recent.
    pub fn surplus(&self, oldest: Sequence, spare: usize) -> Vec<&Kept> {
        let later = self.timeline.iter().filter(|(since, _)| *since > oldest).map(|(_, version)| *version);
        let recent = self.kept.iter().rev().take(spare).filter(|kept| kept.made >= oldest).map(|kept| kept.version);
        let needed: BTreeSet<Version> = later.chain(recent).chain(self.served_at(oldest)).chain(self.serving).collect();
        self.kept.iter().filter(|kept| !needed.contains(&kept.version)).collect()
    }

    pub fn forget(&mut self, version: Version) {
        self.kept.retain(|kept| kept.version != version);
    }

    /// Drops the part of the timeline that lies wholly before `oldest`.
    pub fn trim(&mut self, oldest: Sequence) {
        let passed = self.timeline.iter().filter(|(since, _)| *since <= oldest).count();
        self.timeline.drain(..passed.saturating_sub(1));
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FunctionRecord {
    /// As driftless last left it. A move carries this revision, so it needs no read, and fails if anyone else moved it.
    pub alias: Option<Alias>,
    /// Whether driftless set the reserved concurrency.
    #[serde(skip_serializing_if = "is_default")]
    pub concurrency: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub wired: Option<Stamp>,
    /// The wiring that driftless made or took over, by alias. Other wiring is left alone.
    #[serde(skip_serializing_if = "is_default")]
    pub wires: BTreeSet<Wire>,
    /// Wiring that left git and is still to be deleted, by the commit that dropped it.
    #[serde(skip_serializing_if = "is_default")]
    pub loose: BTreeMap<CommitId, BTreeSet<Wire>>,
}

impl FunctionRecord {
    pub fn all_wires(&self) -> impl Iterator<Item = &Wire> {
        self.wires.iter().chain(self.loose.values().flatten())
    }

    /// Notes an alias that is about to be made. Unless it is put to use, it is pruned like one that has left git.
    pub fn expect_alias(&mut self, commit: &CommitId, name: &AliasName) {
        let wire = Wire { alias: name.clone(), part: Part::Alias };
        if self.alias.as_ref().is_none_or(|alias| alias.name != *name) && !self.all_wires().any(|other| *other == wire)
        {
            self.loose.entry(commit.clone()).or_default().insert(wire);
        }
    }

    pub fn untie(&mut self, wire: &Wire) {
        self.wires.remove(wire);
        self.loose.retain(|_, wires| {
            wires.remove(wire);
            !wires.is_empty()
        });
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Wire {
    pub alias: AliasName,
    pub part: Part,
}

/// In the order of deletion.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    /// The source is a digest because its ARN may be a live value.
    Mapping {
        source: Digest,
        has_position: bool,
    },
    /// The alias's notifications in the bucket whose name has this digest.
    Bucket(Digest),
    Url,
    Permission(String),
    Async,
    Provisioned,
    /// Of the log group with this name.
    Retention(String),
    /// The alias itself, once git has named another.
    Alias,
}

impl Part {
    /// What is lost for good when it is deleted.
    pub fn loss(&self) -> Option<&'static str> {
        match self {
            Self::Url => Some("its URL, whose address cannot be had again"),
            Self::Mapping { has_position: true, .. } => Some("a trigger, and with it the position in its stream"),
            _ => None,
        }
    }
}

//! What driftless owns in an environment, and what it last did to each resource.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Original, StackRecord, Versions, is_default};
use crate::cloud::Alias;
use crate::field::Field;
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
    /// The keys that it has had before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub former_keys: BTreeSet<Key>,
    /// The commit that last changed its definition.
    pub commit: CommitId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopted: bool,
    /// Kept while there is a release from before the adoption to go back to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub original: Option<Box<Original>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retain: bool,
    /// It is retained, and driftless is taking its tag off.
    #[serde(default, skip_serializing_if = "is_default")]
    pub untagged: bool,
    /// `None` until it has been brought to a definition, and again once a rollout that touched it is given up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deployed: Option<Stamp>,
    /// What it needs, so that it is deleted first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs: BTreeSet<Address>,
    /// The tags that driftless set. Others are left alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: BTreeSet<String>,
    /// The fields that have ever referred to a parameter or a secret. What is found in them is not shown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_fields: BTreeSet<Field>,
    /// The fields that have been under `ignore`, and that no release has given a value since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignored: BTreeSet<Field>,
    /// Those of them that a rollout has written over, and that get their values back unless it goes live.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overridden: BTreeSet<Field>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub departed: Option<Departure>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub versions: Versions,
    /// A fingerprint of the settings that were written and cannot be read back cheaply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unreadable: Option<Digest>,
    /// A fingerprint of the value that a parameter is being given. SSM makes one that was deleted a moment before
    /// again, without tags, and then this tells whose it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overwriting: Option<Digest>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub function: FunctionRecord,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stack: StackRecord,
}

impl Record {
    pub fn new(key: Key, commit: CommitId) -> Self {
        Self {
            key,
            former_keys: BTreeSet::new(),
            commit,
            adopted: false,
            original: None,
            retain: false,
            untagged: false,
            deployed: None,
            needs: BTreeSet::new(),
            tags: BTreeSet::new(),
            ignored: BTreeSet::new(),
            overridden: BTreeSet::new(),
            secret_fields: BTreeSet::new(),
            departed: None,
            versions: Versions::default(),
            unreadable: None,
            overwriting: None,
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

    /// For one that the live release lacks: whether its rollout was given up or rolled back.
    pub fn is_withdrawn(&self) -> bool {
        self.departed.as_ref().is_none_or(|departure| departure.rolled_back)
    }

    pub fn stamp(&self, node: &Node) -> Option<Stamp> {
        match node {
            Node::Resource(_) => self.deployed,
            Node::Wiring(_) => self.function.wired,
        }
    }

    /// It must be looked at again, whatever it is to become.
    pub(crate) fn unsettle(&mut self) {
        (self.deployed, self.function.wired) = (None, None);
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
    /// A rollback dropped it.
    #[serde(default, rename = "rolledBack", skip_serializing_if = "is_default")]
    pub rolled_back: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FunctionRecord {
    /// As driftless last left it. A move carries this revision, so it needs no read, and fails if anyone else moved it.
    pub alias: Option<Alias>,
    /// A writer has lost its lease in the middle of a rollout, and its move of the alias may yet arrive.
    #[serde(skip_serializing_if = "is_default")]
    pub unfenced: bool,
    /// The version that has the values of [`Record::overridden`].
    #[serde(skip_serializing_if = "is_default")]
    pub backup: Option<Version>,
    /// Whether driftless set the reserved concurrency.
    #[serde(skip_serializing_if = "is_default")]
    pub concurrency: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub wired: Option<Stamp>,
    /// The wiring that driftless made or took over, by alias. Other wiring is left alone.
    #[serde(skip_serializing_if = "is_default")]
    pub wires: BTreeSet<Wire>,
    /// The names behind [`Part::Bucket`], unless they may be secret.
    #[serde(skip_serializing_if = "is_default")]
    pub buckets: BTreeSet<String>,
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
        let parts: BTreeSet<Part> = self.all_wires().map(|wire| wire.part.clone()).collect();
        self.buckets.retain(|bucket| parts.contains(&Part::bucket(bucket)));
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
    pub fn bucket(name: &str) -> Self {
        Self::Bucket(Digest::of(&name))
    }

    /// What is lost for good when it is deleted.
    pub fn loss(&self) -> Option<&'static str> {
        match self {
            Self::Url => Some("its URL, whose address cannot be had again"),
            Self::Mapping { has_position: true, .. } => Some("a trigger, and with it the position in its stream"),
            _ => None,
        }
    }
}

//! Names and numbers that must not be mistaken for one another.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::triggers::PREFIX as GENERATED;

macro_rules! text_ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text.into())
            }
        }
    )*};
}

text_ids! {
    /// Twelve digits.
    AccountId,
    /// The name of a Lambda alias.
    AliasName,
    /// Lambda's `CodeSha256`: base64 for a zip, hex for an image.
    CodeSha,
    /// A full git commit id.
    CommitId,
    /// A key under `environments`.
    EnvName,
    /// A key under `functions`, `layers`, `stacks` or `parameters`.
    Key,
    /// The UUID of an event source mapping.
    MappingId,
    /// Identifies the content of a file or directory: a git object id, or a hash of several.
    ObjectId,
    /// The `project` of driftless.yaml.
    ProjectName,
    /// An AWS region.
    Region,
    /// Lambda's token for compare-and-swap on a function or an alias.
    RevisionId,
}

impl AccountId {
    /// For rendering where nobody is signed in.
    pub fn placeholder() -> Self {
        "0".repeat(12).into()
    }
}

impl CommitId {
    pub fn is_null(&self) -> bool {
        self.as_str().bytes().all(|digit| digit == b'0')
    }

    /// For rendering what is in no commit.
    pub fn placeholder() -> Self {
        "0".repeat(40).into()
    }

    pub fn short(&self) -> &str {
        self.0.get(..7).unwrap_or(&self.0)
    }
}

impl Region {
    /// The second part of an ARN in this region.
    pub fn partition(&self) -> &'static str {
        match self.as_str() {
            name if name.starts_with("cn-") => "aws-cn",
            name if name.starts_with("us-gov-") => "aws-us-gov",
            name if name.starts_with("eusc-") => "aws-eusc",
            _ => "aws",
        }
    }
}

/// The number of a published function or layer version.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Version(pub u64);

/// Where a resource is in AWS: its region and physical name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    pub region: Region,
    pub name: String,
}

impl Place {
    pub fn new(region: &Region, name: impl Into<String>) -> Self {
        Self { region: region.clone(), name: name.into() }
    }

    pub fn function_arn(&self, account: &AccountId) -> String {
        self.lambda_arn(account, "function")
    }

    pub fn layer_arn(&self, account: &AccountId, version: Version) -> String {
        format!("{}:{version}", self.lambda_arn(account, "layer"))
    }

    fn lambda_arn(&self, account: &AccountId, kind: &str) -> String {
        format!("arn:{}:lambda:{}:{account}:{kind}:{}", self.region.partition(), self.region, self.name)
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Stack,
    Layer,
    Function,
    Parameter,
}

/// A resource as driftless.yaml names it, written `function:api`. A stack that holds triggers is `triggers:routes-1`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ResourceKey {
    pub kind: Kind,
    pub key: Key,
}

impl ResourceKey {
    pub fn new(kind: Kind, key: impl Into<Key>) -> Self {
        Self { kind, key: key.into() }
    }
}

impl fmt::Display for ResourceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.key.as_str().strip_prefix(GENERATED) {
            Some(part) => write!(f, "triggers:{part}"),
            None => write!(f, "{}:{}", self.kind, self.key),
        }
    }
}

impl FromStr for ResourceKey {
    type Err = strum::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, key) = text.split_once(':').ok_or(strum::ParseError::VariantNotFound)?;
        if kind == "triggers" {
            return Ok(Self::new(Kind::Stack, format!("{GENERATED}{key}")));
        }
        Ok(Self::new(kind.parse()?, key))
    }
}

impl From<ResourceKey> for String {
    fn from(key: ResourceKey) -> Self {
        key.to_string()
    }
}

impl TryFrom<String> for ResourceKey {
    type Error = strum::ParseError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub id: CommitId,
    pub subject: String,
    /// When it was committed.
    pub time: jiff::Timestamp,
}

impl Commit {
    /// Git's null id, for the time before an environment's first release.
    pub fn null() -> Self {
        let subject = "before the first release".to_owned();
        Self { id: "0".repeat(40).as_str().into(), subject, time: jiff::Timestamp::UNIX_EPOCH }
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id.short(), self.subject)
    }
}

/// How one commit stands to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lineage {
    Same,
    /// It descends from the other, by this many commits.
    Ahead(usize),
    /// The other descends from it.
    Behind,
    /// They share an ancestor, as after a force-push.
    Diverged,
    /// They share no commit.
    Unrelated,
    /// The other commit cannot be found, even by fetching.
    Unknown,
}

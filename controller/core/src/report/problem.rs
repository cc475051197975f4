//! What went wrong, and what to do about it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ResourceKey;
use crate::cloud::{CloudError, ErrorKind};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub reason: Reason,
    pub resource: Option<ResourceKey>,
    pub message: String,
    pub hint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Reason {
    /// The commit cannot be rendered or packaged.
    InvalidCommit,
    /// Git cannot be read, or its history cannot be followed.
    Git,
    /// The state or a release cannot be read.
    State,
    WrongAccount,
    Credentials,
    Denied,
    /// AWS cannot be reached, or keeps throttling.
    Outage,
    /// AWS refuses the request.
    Refused,
    NotOwned,
    /// A reference has no value, or one that its field cannot take.
    Reference,
    /// It differs from git in a way that driftless cannot, or must not, change.
    CannotConverge,
    CheckFailed,
    AlarmFired,
    AlarmMissing,
    StackRolledBack,
    /// A bug in driftless.
    Panic,
}

impl Reason {
    /// Whether the release itself is at fault, so that trying again is pointless.
    pub fn rejects(self) -> bool {
        matches!(self, Self::CheckFailed | Self::AlarmFired | Self::StackRolledBack)
    }

    /// Whether a rollout waits it out instead of failing.
    pub fn passes(self) -> bool {
        matches!(self, Self::Outage | Self::Credentials)
    }
}

impl Problem {
    pub fn new(reason: Reason, message: impl ToString) -> Self {
        Self { reason, resource: None, message: message.to_string(), hint: None }
    }

    pub fn hint(self, hint: impl ToString) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    /// Names the resource, unless one is named already.
    pub fn about(self, resource: &ResourceKey) -> Self {
        Self { resource: self.resource.or_else(|| Some(resource.clone())), ..self }
    }
}

impl From<CloudError> for Problem {
    fn from(error: CloudError) -> Self {
        let reason = match error.kind {
            ErrorKind::Throttled | ErrorKind::Unavailable => Reason::Outage,
            ErrorKind::Denied => Reason::Denied,
            ErrorKind::Credentials => Reason::Credentials,
            _ => Reason::Refused,
        };
        Self { hint: error.hint(), ..Self::new(reason, error) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.resource {
            Some(resource) => write!(f, "{resource}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Problem {}

//! Git names a receiver, and whoever runs driftless says where it is.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Secret;

const PREFIX: &str = "DRIFTLESS_NOTIFY_";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Channel {
    Slack,
    Webhook,
    GitHub,
    GitLab,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    Rollouts,
    Rollbacks,
    Drift,
    Approvals,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Receiver {
    pub channel: Channel,
    pub name: String,
    pub topics: BTreeSet<Topic>,
}

impl fmt::Display for Receiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.channel, self.name)
    }
}

/// The addresses and tokens of receivers, by the names of their variables.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keyring(Arc<BTreeMap<String, Secret>>);

#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    pub url: Secret,
    /// Empty for Slack, whose address is its secret.
    pub token: Secret,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} is not set")]
pub struct Unset(pub String);

impl Keyring {
    /// Keeps only the variables that are meant for receivers, so that no commit can name any other.
    pub fn new(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let meant = variables.into_iter().filter(|(name, value)| name.starts_with(PREFIX) && !value.trim().is_empty());
        Self(Arc::new(meant.map(|(name, value)| (name, value.trim().to_owned().into())).collect()))
    }

    /// An address and its token share one stem, so a token only ever goes to the address that was set beside it.
    pub fn destination(&self, receiver: &Receiver) -> Result<Destination, Unset> {
        let stem = format!("{PREFIX}{receiver}").replace('-', "_").to_uppercase();
        let get = |suffix| {
            let name = format!("{stem}_{suffix}");
            self.0.get(&name).cloned().ok_or(Unset(name))
        };
        let url = get("URL")?;
        Ok(Destination {
            url,
            token: if receiver.channel == Channel::Slack { Secret::default() } else { get("TOKEN")? },
        })
    }
}

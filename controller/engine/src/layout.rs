//! Where an environment keeps things in S3.

use driftless_core::model::Home;
use driftless_core::notify::Receiver;
use driftless_core::state::Right;
use driftless_core::{AccountId, Digest, Region};

use crate::ports::Bucket;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    account: AccountId,
    home: Bucket,
    prefix: String,
}

impl Layout {
    pub fn new(home: &Home, account: &AccountId) -> Self {
        let name = home.bucket.clone().unwrap_or_else(|| Self::default_bucket(account, &home.region).name);
        Self {
            account: account.clone(),
            home: Bucket { name, region: home.region.clone() },
            prefix: format!("{}/{}/", home.project, home.name),
        }
    }

    pub(crate) fn default_bucket(account: &AccountId, region: &Region) -> Bucket {
        Bucket { name: format!("driftless-{account}-{region}"), region: region.clone() }
    }

    /// Holds the state, the controls and the releases.
    pub fn home(&self) -> &Bucket {
        &self.home
    }

    /// Lambda only takes code from a bucket in the function's own region.
    pub fn bucket_in(&self, region: &Region) -> Bucket {
        if *region == self.home.region { self.home.clone() } else { Self::default_bucket(&self.account, region) }
    }

    pub fn folder(&self) -> &str {
        &self.prefix
    }

    /// Of the folder.
    pub fn url(&self) -> String {
        self.home.url(&self.prefix)
    }

    pub fn state(&self) -> String {
        format!("{}state.json", self.prefix)
    }

    pub fn controls(&self) -> String {
        format!("{}controls.json", self.prefix)
    }

    /// The commands that are not in the controls yet.
    pub fn inbox(&self) -> String {
        format!("{}controls/", self.prefix)
    }

    /// Written after each use of the right.
    pub fn marker(&self, right: Right) -> String {
        match right {
            Right::Approve => format!("{}last-approval", self.prefix),
            Right::Operate => format!("{}last-command", self.prefix),
        }
    }

    pub fn outboxes(&self) -> String {
        format!("{}notified/", self.prefix)
    }

    pub fn outbox(&self, receiver: &Receiver) -> String {
        format!("{}{receiver}.json", self.outboxes())
    }

    pub fn claim(&self) -> String {
        format!("{}claim.json", self.prefix)
    }

    pub fn releases(&self) -> String {
        format!("{}releases/", self.prefix)
    }

    pub fn release(&self, id: &impl std::fmt::Display) -> String {
        format!("{}{id}.json", self.releases())
    }

    pub fn artifacts(&self) -> String {
        format!("{}artifacts/", self.prefix)
    }

    pub fn artifact(&self, sha256: &Digest, extension: &str) -> String {
        format!("{}{sha256}.{extension}", self.artifacts())
    }
}

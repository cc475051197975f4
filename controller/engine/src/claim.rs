//! Says which Kubernetes resource an environment belongs to.

use std::sync::Arc;

use driftless_core::Digest;
use driftless_core::model::Environment;
use driftless_core::pipeline::Caller;
use driftless_core::report::Problem;
use driftless_core::state::Document;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::retry::patiently;
use crate::{Brief, Engine, Store, Tracked};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    /// `namespace/name`.
    pub holder: Option<String>,
    pub uid: Option<String>,
    /// A digest of the API server's certificate authority.
    pub cluster: Option<Digest>,
    /// The controller that runs it.
    pub shard: Option<Shard>,
    pub at: Timestamp,
    /// For a controller that starts while git is down: the fields that the spec with this digest last came to.
    pub environment: Option<(Digest, Environment)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// The controller's own.
    pub namespace: String,
    pub selector: Option<String>,
}

impl Claim {
    /// A resource that is applied again has a new uid, and a cluster may get a new authority, but not both at once.
    pub fn has_holder_of(&self, other: &Self) -> bool {
        self.holder == other.holder && (self.uid.is_none() || self.uid == other.uid || self.cluster == other.cluster)
    }
}

impl Document for Claim {
    const FORMAT: u32 = 1;
}

impl Store {
    pub async fn claim(&self) -> Result<Tracked<Claim>, Problem> {
        Ok(self.newer(&self.layout.claim(), None).await?.unwrap_or_default())
    }

    /// False if the claim is no longer the one that was read.
    pub async fn stake(&self, claim: &Claim, read: &Tracked<Claim>) -> Result<bool, Problem> {
        Ok(self.put(&self.layout.claim(), claim.encode().into(), read.etag.as_ref()).await?.is_some())
    }
}

impl Engine {
    /// Destroys the environment if it belongs to the holder of `claim`, whose follower must have ended. A heartbeat is then one that a
    /// replica left when it was killed, and is not waited out.
    pub async fn destroy_claimed(self: &Arc<Self>, brief: Brief, claim: &Claim) -> Result<(), Problem> {
        let store = self.open(&brief.environment.home).await?;
        if !store.claim().await?.document.has_holder_of(claim) {
            return Ok(());
        }
        if let Some(problem) = self.destroy_as(brief, Caller::Controller).await.err().into_iter().flatten().next() {
            return Err(problem);
        }
        let claim = [store.layout.claim()];
        Ok(patiently(|| store.cloud.delete(store.layout.home(), &claim)).await?)
    }
}

//! Says which Kubernetes resource an environment belongs to.

use std::sync::Arc;

use driftless_core::pipeline::Caller;
use driftless_core::report::Problem;
use driftless_core::state::Document;
use serde::{Deserialize, Serialize};

use crate::retry::patiently;
use crate::{Brief, Engine, Store, Tracked};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Claim {
    pub holder: Option<String>,
}

impl Document for Claim {
    const FORMAT: u32 = 1;
}

impl Store {
    pub async fn claim(&self) -> Result<Tracked<Claim>, Problem> {
        Ok(self.newer(&self.layout.claim(), None).await?.unwrap_or_default())
    }

    /// False if the claim is no longer the one that was read.
    pub async fn stake(&self, holder: &str, read: &Tracked<Claim>) -> Result<bool, Problem> {
        let claim = Claim { holder: Some(holder.to_owned()) };
        Ok(self.put(&self.layout.claim(), claim.encode().into(), read.etag.as_ref()).await?.is_some())
    }
}

impl Engine {
    /// Destroys the environment if it is `holder`'s, whose follower must have ended. A heartbeat is then one that a
    /// replica left when it was killed, and is not waited out.
    pub async fn destroy_claimed(self: &Arc<Self>, brief: Brief, holder: &str) -> Result<(), Problem> {
        let store = self.open(&brief.environment.home).await?;
        if store.claim().await?.document.holder.as_deref() != Some(holder) {
            return Ok(());
        }
        if let Some(problem) = self.destroy_as(brief, Caller::Controller).await.err().into_iter().flatten().next() {
            return Err(problem);
        }
        let claim = [store.layout.claim()];
        Ok(patiently(|| store.cloud.delete(store.layout.home(), &claim)).await?)
    }
}

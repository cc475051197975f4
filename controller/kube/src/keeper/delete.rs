//! `deletionPolicy`. Only `Delete` puts a finalizer on the resource, so no other deletion can hang.

use driftless_core::report::Problem;
use driftless_engine::Brief;
use kube::ResourceExt as _;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::{Keeper, unreachable_cluster};
use crate::resource::{DeletionPolicy, FINALIZER};

impl Keeper {
    pub(super) async fn finalize(&mut self) -> Result<(), Problem> {
        self.stop().await;
        if self.has_finalizer() && self.resource.spec.deletion_policy == DeletionPolicy::Delete {
            // The source is not needed, and in a namespace that is being deleted its Secret may be gone.
            let home = match self.claimed.as_ref().map(|(home, _)| home.clone()).or_else(|| self.resource.home()) {
                Some(home) => home,
                None => match self.define().await? {
                    Some(wanted) => wanted.environment.home,
                    None => return Ok(()),
                },
            };
            self.context.tenancy.admit(&self.namespace, &home)?;
            if self.is_standby {
                self.claim(&home).await?;
            }
            self.context.engine.destroy_claimed(Brief::bare(home), &self.own_claim()).await?;
        }
        self.set_finalizer(false).await
    }

    fn has_finalizer(&self) -> bool {
        self.resource.finalizers().iter().any(|name| name == FINALIZER)
    }

    pub(super) async fn set_finalizer(&self, wanted: bool) -> Result<(), Problem> {
        if self.has_finalizer() == wanted {
            return Ok(());
        }
        // Others' finalizers are in the same list, so the write is conditional, on a version that is read afresh.
        let (api, name) = (self.api(), self.resource.name_any());
        let current = api.get_opt(&name).await.map_err(unreachable_cluster)?;
        let Some(current) = current.filter(|current| current.uid() == self.resource.uid()) else { return Ok(()) };
        let others = current.finalizers().iter().map(String::as_str).filter(|name| *name != FINALIZER);
        let finalizers: Vec<&str> = others.chain(wanted.then_some(FINALIZER)).collect();
        let patch = json!({ "metadata": { "resourceVersion": current.resource_version(), "finalizers": finalizers } });
        api.patch(&name, &PatchParams::default(), &Patch::Merge(patch)).await.map(drop).map_err(unreachable_cluster)
    }
}

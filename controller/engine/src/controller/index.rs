//! The environments of a remote repository, kept in S3 for a controller that starts with no mirror while git is down.
//!
//! The list says which roles the controller assumes, so it lies outside every project's prefix, where no environment's
//! policy lets anyone write.

use std::sync::Arc;
use std::time::Duration;

use driftless_core::cloud::{CloudError, ErrorKind};
use driftless_core::model::Environment;
use driftless_core::state::Document;
use driftless_core::{Digest, Region};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::Engine;
use crate::catalog::Catalog;
use crate::layout::Layout;
use crate::ports::{Bucket, Cloud, Condition, Connector, Fetched, Remote};

/// The bucket may be yet to be made by a first deploy, or a right yet to be granted.
const RETRY: Duration = Duration::from_mins(5);

#[derive(Serialize, Deserialize)]
struct List {
    environments: Vec<Environment>,
}

impl Document for List {
    const FORMAT: u32 = 1;
}

pub(super) struct Index {
    connector: Arc<dyn Connector>,
    region: Region,
    key: String,
}

impl Index {
    pub fn of(engine: &Engine, catalog: &Catalog) -> Option<Self> {
        let Remote { url, branch } = catalog.origin.remote().filter(|_| !engine.observes)?;
        let key = format!(".controllers/{}.json", Digest::of(&(url, branch, &catalog.directory)));
        Some(Self { connector: engine.connector.clone(), region: engine.region.clone()?, key })
    }

    pub async fn load(&self) -> Option<Vec<Environment>> {
        let (cloud, bucket) = self.connect().await.ok()?;
        let Fetched::Found(bytes, _) = cloud.get(&bucket, &self.key, None).await.ok()? else { return None };
        Some(List::decode(&bytes).ok()?.environments)
    }

    /// Saves each list that is sent, until the sender is dropped.
    pub async fn keep_saved(self, mut lists: watch::Receiver<Vec<Environment>>) {
        let mut has_told = false;
        while lists.changed().await.is_ok() {
            loop {
                let list = List { environments: lists.borrow_and_update().clone() };
                let Err(error) = self.save(&list).await else { break };
                if error.kind == ErrorKind::Denied && !std::mem::replace(&mut has_told, true) {
                    tracing::info!(
                        hint = error.hint(),
                        "after a restart without its mirror, healing needs git: {error}"
                    );
                }
                if let Ok(Err(_)) = tokio::time::timeout(RETRY, lists.changed()).await {
                    return;
                }
            }
        }
    }

    async fn save(&self, list: &List) -> Result<(), CloudError> {
        let ((cloud, bucket), body) = (self.connect().await?, list.encode());
        let condition = match cloud.get(&bucket, &self.key, None).await? {
            Fetched::Found(bytes, _) if bytes == body => return Ok(()),
            Fetched::Found(_, etag) => Condition::Unchanged(etag),
            Fetched::Missing | Fetched::Unchanged => Condition::Absent,
        };
        cloud.put(&bucket, &self.key, body.into(), &condition).await.map(drop)
    }

    async fn connect(&self) -> Result<(Arc<dyn Cloud>, Bucket), CloudError> {
        let cloud = self.connector.connect(&self.region, None).await?;
        let bucket = Layout::default_bucket(&cloud.identity().account, &self.region);
        Ok((cloud, bucket))
    }
}

//! One pass over a region's functions, shared by all environments there.

use std::sync::Arc;

use driftless_core::Region;
use driftless_core::cloud::CloudError;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::ports::{Cloud, FunctionPage, Priority};

pub(crate) struct Listing {
    pub began: Instant,
    region: Region,
    pages: Mutex<Vec<Arc<FunctionPage>>>,
}

impl Listing {
    pub fn begin(region: Region) -> Self {
        Self { began: Instant::now(), region, pages: Mutex::default() }
    }

    /// Whoever is first to want a page fetches it. `None` past the last.
    pub async fn page(
        &self,
        index: usize,
        cloud: &dyn Cloud,
        priority: Priority,
    ) -> Result<Option<Arc<FunctionPage>>, CloudError> {
        let mut pages = self.pages.lock().await;
        while pages.len() <= index && pages.last().is_none_or(|last| last.next.is_some()) {
            let marker = pages.last().and_then(|last| last.next.clone());
            pages.push(Arc::new(cloud.function_page(&self.region, marker, priority).await?));
        }
        Ok(pages.get(index).cloned())
    }
}

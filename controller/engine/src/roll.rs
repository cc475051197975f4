//! Where many environments share a bucket, one listing says whose documents have changed, in place of a read for each.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::Store;
use crate::commons::{Commons, MANY};
use crate::layout::Layout;
use crate::ports::{Bucket, ETag};

/// Longer than a follower's tick, so that all are waiting when a listing begins.
const PERIOD: Duration = Duration::from_secs(3);
/// How long listing is left alone once it has failed, or has not been worth it.
const RESPITE: Duration = Duration::from_mins(5);
/// Leaves out `controls/`, `releases/` and `artifacts/`, and with them any project or environment whose name ends in `s`.
const SKIPPED: &str = "s/";
/// S3 charges as much for a page of 1,000 keys as for about 12 reads.
const KEYS_FOR_A_READ: usize = 80;

/// By caller and bucket, since what one role may list another may not.
pub(crate) type Rolls = Commons<(String, Bucket), Roll>;

#[derive(Default)]
pub(crate) struct Roll(tokio::sync::Mutex<Latest>);

#[derive(Default)]
struct Latest {
    number: u64,
    next: Option<Instant>,
    listed: Listed,
}

/// What one listing found. There is none among few environments, or during a respite, and then it vouches for nothing.
#[derive(Clone, Default)]
pub(crate) struct Listed(Option<Arc<BTreeMap<String, ETag>>>);

impl Listed {
    /// Whether a document of the environment at `layout` has the ETag `known`, or is still missing.
    pub fn confirms(&self, layout: &Layout, key: &str, known: Option<&ETag>) -> bool {
        self.has(layout) && self.0.as_ref().is_some_and(|etags| etags.get(key) == known)
    }

    pub fn has(&self, layout: &Layout) -> bool {
        self.0.as_ref().is_some_and(|etags| etags.contains_key(&layout.state()))
    }
}

impl Roll {
    /// Waits for a later listing than the number `seen`.
    pub async fn next(self: &Arc<Self>, store: &Store, seen: &parking_lot::Mutex<u64>) -> Listed {
        let members = Arc::strong_count(self);
        if members < MANY {
            return Listed::default();
        }
        let mut latest = self.0.lock().await;
        let due = latest.next.unwrap_or_else(Instant::now);
        if latest.listed.0.is_none() && Instant::now() < due {
            return Listed::default();
        }
        if latest.number == *seen.lock() || due <= Instant::now() {
            sleep_until(due).await;
            let began = Instant::now();
            let listed = store.cloud.etags(store.layout.home(), SKIPPED).await;
            let rest = if listed.as_ref().is_err_and(|error| error.is_passing()) { PERIOD } else { RESPITE };
            let etags = listed.ok().filter(|etags| etags.len() <= members * KEYS_FOR_A_READ);
            // Those who have waited for a slow listing must all get to use it.
            let next = if etags.is_some() { (began + PERIOD).max(Instant::now() + PERIOD / 3) } else { began + rest };
            *latest = Latest { number: latest.number + 1, next: Some(next), listed: Listed(etags.map(Arc::new)) };
        }
        *seen.lock() = latest.number;
        latest.listed.clone()
    }
}

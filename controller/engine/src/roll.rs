//! Where many environments share a bucket, one listing says whose controls have changed, in place of a read for each.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

use crate::Store;
use crate::ports::{Bucket, ETag};

/// Fewer environments read their own controls.
const MANY: usize = 50;
/// Longer than a follower's tick, so that all are waiting when a listing begins.
const PERIOD: Duration = Duration::from_secs(3);
const CHECKED_AT_ONCE: usize = 4;
/// How long listing is left alone once it has failed, or has not been worth it.
const RESPITE: Duration = Duration::from_mins(5);
/// Leaves out `releases/` and `artifacts/`, and with them any project or environment whose name ends in `s`.
const SKIPPED: &str = "s/";
/// S3 charges as much for a page of 1,000 keys as for about 12 reads.
const KEYS_FOR_A_READ: usize = 80;

/// By caller and bucket, since what one role may list another may not.
#[derive(Default)]
pub(crate) struct Rolls(parking_lot::Mutex<HashMap<(String, Bucket), Weak<Roll>>>);

pub(crate) struct Roll {
    latest: tokio::sync::Mutex<Latest>,
    checks: Semaphore,
}

impl Default for Roll {
    fn default() -> Self {
        Self { latest: Default::default(), checks: Semaphore::new(CHECKED_AT_ONCE) }
    }
}

#[derive(Default)]
struct Latest {
    number: u64,
    next: Option<Instant>,
    /// `None` during a respite.
    etags: Option<BTreeMap<String, ETag>>,
}

impl Rolls {
    pub fn join(&self, store: &Store) -> Arc<Roll> {
        let mut rolls = self.0.lock();
        let known = rolls.entry((store.cloud.identity().arn.clone(), store.layout.home().clone())).or_default();
        let roll = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&roll);
        roll
    }
}

impl Roll {
    /// Many environments take turns to check for drift, so that they leave a slow endpoint to the rollouts.
    pub async fn turn(self: &Arc<Self>) -> Option<SemaphorePermit<'_>> {
        if Arc::strong_count(self) < MANY { None } else { self.checks.acquire().await.ok() }
    }

    /// Waits for a later listing than the number `seen`. True only if that shows the controls to have the ETag `known`.
    pub async fn confirms(
        self: &Arc<Self>,
        store: &Store,
        known: Option<&ETag>,
        seen: &parking_lot::Mutex<u64>,
    ) -> bool {
        let members = Arc::strong_count(self);
        if members < MANY {
            return false;
        }
        let mut latest = self.latest.lock().await;
        let due = latest.next.unwrap_or_else(Instant::now);
        if latest.etags.is_none() && Instant::now() < due {
            return false;
        }
        if latest.number == *seen.lock() || due <= Instant::now() {
            sleep_until(due).await;
            let began = Instant::now();
            let listed = store.cloud.etags(store.layout.home(), SKIPPED).await;
            let rest = if listed.as_ref().is_err_and(|error| error.is_passing()) { PERIOD } else { RESPITE };
            let etags = listed.ok().filter(|etags| etags.len() <= members * KEYS_FOR_A_READ);
            // Those who have waited for a slow listing must all get to use it.
            let next = if etags.is_some() { (began + PERIOD).max(Instant::now() + PERIOD / 3) } else { began + rest };
            *latest = Latest { number: latest.number + 1, next: Some(next), etags };
        }
        *seen.lock() = latest.number;
        let etags = latest.etags.as_ref().filter(|etags| etags.contains_key(&store.layout.state()));
        etags.is_some_and(|etags| etags.get(&store.layout.controls()) == known)
    }
}

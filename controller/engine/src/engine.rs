//! What all environments in one process share.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use driftless_core::model::Home;
use driftless_core::notify::Keyring;
use driftless_core::report::{Problem, Reason};
use driftless_core::{AccountId, Region};
use parking_lot::Mutex;
use tokio::sync::{broadcast, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::controller::{Crowds, Followers, Readers};
use crate::layout::Layout;
use crate::listing::Listing;
use crate::package::Packager;
use crate::ports::{Clock, Connector, Reporter};
use crate::roll::Rolls;
use crate::store::Store;
use crate::turns::{Turn, Turns};

/// Enough to keep Lambda's quota busy in several accounts.
const PASSES_AT_ONCE: usize = 48;

pub struct Engine {
    pub connector: Arc<dyn Connector>,
    pub clock: Arc<dyn Clock>,
    pub reporter: Arc<dyn Reporter>,
    /// Names this process in leases and heartbeats. No other process may have the same.
    pub name: String,
    pub lease: Duration,
    /// Its controller only compares the branch's head with AWS. It has no state and no lease, and writes nothing.
    pub observes: bool,
    /// Once it is cancelled, work stops after the call in flight, and leases are given back.
    pub shutdown: CancellationToken,
    /// Where the receivers of notifications are, unless a brief says otherwise.
    pub receivers: Keyring,
    /// The process's own, in whose default bucket `run` keeps its list of environments.
    pub region: Option<Region>,
    pub(crate) readers: Readers,
    pushes: watch::Sender<()>,
    pub(crate) rolls: Rolls,
    pub(crate) crowds: Crowds,
    pub(crate) followers: Followers,
    passes: Turns<(Region, bool)>,
    pub(crate) packager: Packager,
    /// Tells when an environment verifies a commit, so that those after it need not wait for their next poll. Unlike a
    /// `watch`, it wakes them in a fixed order, which a simulation needs to repeat itself.
    pub(crate) verified: broadcast::Sender<()>,
    listings: Mutex<HashMap<(AccountId, Region), Arc<Listing>>>,
}

impl Engine {
    pub const DEFAULT_LEASE: Duration = Duration::from_secs(20);

    pub fn new(
        connector: Arc<dyn Connector>,
        clock: Arc<dyn Clock>,
        reporter: Arc<dyn Reporter>,
        name: String,
    ) -> Self {
        Self {
            connector,
            clock,
            reporter,
            name,
            lease: Self::DEFAULT_LEASE,
            observes: false,
            shutdown: CancellationToken::new(),
            receivers: Keyring::default(),
            region: None,
            readers: Readers::default(),
            pushes: watch::Sender::new(()),
            rolls: Rolls::default(),
            crowds: Crowds::default(),
            followers: Followers::default(),
            passes: Turns::new(PASSES_AT_ONCE),
            packager: Packager::default(),
            verified: broadcast::Sender::new(1),
            listings: Mutex::default(),
        }
    }

    /// Has git asked now, instead of at the next poll.
    pub fn pushed(&self) {
        self.pushes.send_replace(());
    }

    pub fn pushes(&self) -> watch::Receiver<()> {
        self.pushes.subscribe()
    }

    /// For work that may come to a whole fleet in one moment, such as a commit. Each region has its own queue, and
    /// another for those whose last try failed, so that what is down does not hold up what is not.
    pub async fn turn(&self, region: &Region, has_failed: bool) -> Turn {
        self.passes.take((region.clone(), has_failed)).await
    }

    /// Signs in for an environment, and refuses credentials for any account but its own.
    pub async fn open(&self, home: &Home) -> Result<Store, Problem> {
        let cloud = self.connector.connect(&home.region, home.role.as_deref()).await?;
        let account = &cloud.identity().account;
        if let Some(expected) = home.account.as_ref().filter(|expected| *expected != account) {
            let message = format!("{} is in account {expected}, and these credentials are for {account}", home.name);
            return Err(Problem::new(Reason::WrongAccount, message).hint("switch AWS_PROFILE, or give it a `role`"));
        }
        Ok(Store::new(Layout::new(home, account), cloud))
    }

    /// A listing of the region that began no earlier than `not_before`.
    pub(crate) fn listing(&self, account: &AccountId, region: &Region, not_before: Instant) -> Arc<Listing> {
        let (mut listings, begin) = (self.listings.lock(), || Arc::new(Listing::begin(region.clone())));
        let listing = listings.entry((account.clone(), region.clone())).or_insert_with(begin);
        if listing.began < not_before {
            *listing = begin();
        }
        listing.clone()
    }
}

//! Git repositories, local and remote, as an [`Origin`].

mod blob;
mod error;
mod history;
mod local;
mod location;
mod mirror;
mod packs;
mod remote;
mod saves;
mod scratch;
mod snapshot;
mod store;
mod tuning;
mod upkeep;
mod watch;
mod worktree;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use driftless_core::{Commit, CommitId, Files, Lineage};
use tokio::sync::watch::Receiver;

use self::error::Result;
use self::local::Local;
pub use self::location::{Address, Location};
use self::mirror::Mirror;
pub use self::remote::Credentials;
pub use self::saves::Saves;
pub use self::scratch::Scratch;
use self::snapshot::Snapshot;
use self::store::Store;
use self::watch::Watch;
use crate::ports::{Head, Origin, OriginError, Remote};

/// How to reach a remote repository on behalf of someone else than the user who runs driftless.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub credentials: Option<Credentials>,
    /// Tenants do not share mirrors, so that none can read what another's credentials have fetched.
    pub tenant: Option<String>,
    /// How long a transfer may go without progress, in place of 90 seconds.
    pub stall_timeout: Option<Duration>,
}

/// One branch of one repository.
pub struct Repository {
    store: Arc<dyn Store>,
    /// The same store, when it is the user's own repository and not a mirror.
    local: Option<Arc<Local>>,
    remote: Option<Remote>,
    watch: OnceLock<Watch>,
}

impl Repository {
    /// Follows `branch`, or else the branch that is checked out, or else the default one. Makes no connection.
    pub fn open(location: &Location, branch: Option<&str>) -> Result<Self> {
        Self::open_with(location, branch, Options::default())
    }

    pub fn open_with(location: &Location, branch: Option<&str>, options: Options) -> Result<Self> {
        tuning::apply();
        let branch =
            branch.map(|name| name.strip_prefix("refs/heads/").unwrap_or(name)).filter(|name| !name.is_empty());
        let location = match location {
            Location::Remote(address) if options.credentials.is_none() => {
                remote::rewrite(&git2::Config::open_default()?, address.text.expose())?
            }
            _ => location.clone(),
        };
        let remote = match &location {
            Location::Remote(address) => Some(Remote { url: address.to_string(), branch: branch.map(str::to_owned) }),
            Location::Path(_) => None,
        };
        let (store, local): (Arc<dyn Store>, _) = match location {
            Location::Remote(address) => (Arc::new(Mirror::new(address, branch, options)?), None),
            Location::Path(path) => {
                let local = Arc::new(Local::discover(&path, branch)?);
                (local.clone(), Some(local))
            }
        };
        Ok(Self { store, local, remote, watch: OnceLock::new() })
    }

    /// Where the path that was opened lies in its checkout: `""` at the root, and where there is no checkout.
    pub fn prefix(&self) -> &str {
        self.local.as_ref().map_or("", |local| local.prefix())
    }

    /// The root directory of the checkout. A bare or remote repository has none.
    pub fn root(&self) -> Option<&std::path::Path> {
        self.local.as_ref()?.root()
    }

    /// What the checkout has checked out. `None` without a checkout, and before its first commit.
    pub fn checked_out(&self) -> Option<Head> {
        self.local.as_ref()?.checked_out()
    }

    /// Where others see a local branch: its remote-tracking ref, or without one the branch itself. Makes no connection.
    pub fn published(&self) -> Option<CommitId> {
        Some(self.local.as_ref()?.published()?.to_string().into())
    }

    /// What a commit would hold after `git add --all`. Blocks, and writes nothing.
    pub fn working_tree(&self) -> Result<Arc<dyn Files>> {
        Ok(Arc::new(worktree::snapshot(&*self.store)?))
    }

    /// The changed and untracked paths, sorted, from the root. Empty where there is no checkout. Blocks.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        match self.root() {
            Some(_) => worktree::uncommitted(&self.store.open()?),
            None => Ok(Vec::new()),
        }
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        tokio::task::spawn_blocking(move || work(&*store)).await.map_err(OriginError::new)?
    }
}

#[async_trait]
impl Origin for Repository {
    async fn head(&self) -> Result<Head> {
        self.blocking(|store| store.head()).await
    }

    async fn last_head(&self) -> Option<Head> {
        self.blocking(|store| Ok(store.last_head())).await.ok()?
    }

    async fn resolve(&self, revision: &str) -> Result<Commit> {
        let revision = revision.trim().to_owned();
        self.blocking(move |store| history::resolve(store, &revision)).await
    }

    async fn files(&self, commit: &CommitId) -> Result<Arc<dyn Files>> {
        let commit = history::oid(commit)?;
        let snapshot = self.blocking(move |store| {
            let repository = history::require(store, commit)?;
            let tree = repository.find_commit(commit)?.tree_id();
            Ok(Snapshot::new(repository, tree))
        });
        Ok(Arc::new(snapshot.await?))
    }

    async fn lineage(&self, commit: &CommitId, other: &CommitId) -> Result<Lineage> {
        if commit == other {
            return Ok(Lineage::Same);
        }
        let (commit, other) = (history::oid(commit)?, history::oid(other)?);
        self.blocking(move |store| history::lineage(store, commit, other)).await
    }

    async fn log(&self, commit: &CommitId, limit: usize) -> Result<Vec<Commit>> {
        let commit = history::oid(commit)?;
        let deepen = self.local.is_none();
        self.blocking(move |store| history::log(store, commit, limit, deepen)).await
    }

    fn remote(&self) -> Option<&Remote> {
        self.remote.as_ref()
    }

    fn follows_checkout(&self) -> bool {
        self.local.as_ref().is_some_and(|local| local.follows_checkout())
    }

    fn is_published(&self, commit: &CommitId) -> bool {
        self.root().is_none() || self.published().as_ref() == Some(commit)
    }

    fn changes(&self) -> Receiver<u64> {
        let start = || self.local.as_ref().map_or_else(Watch::default, |local| local.watch());
        self.watch.get_or_init(start).subscribe()
    }
}

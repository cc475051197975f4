//! A private, bare copy of one branch of a remote repository. It starts one commit deep.
//!
//! Processes that share a mirror take turns to write. Reading needs no lock: objects arrive before the refs to them.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fmt};

use driftless_core::Digest;
use git2::{Config, ErrorCode, Oid, Repository, RepositoryInitOptions};
use itertools::Itertools;
use parking_lot::Mutex;

use super::error::{Result, found};
use super::location::Address;
use super::remote::{Connection, Server, Watchdog};
use super::store::{Store, Want, current};
use super::{Options, upkeep};
use crate::ports::{Head, OriginError};

/// How many commits off the branch are kept: heads from before a force-push, and those asked for by name or id.
const KEPT: usize = 64;
/// Each fetch adds a pack. They are merged by a poll that found nothing, or at the latest at the second number.
const PACKS_WHEN_IDLE: usize = 48;
const PACKS_AT_MOST: usize = 192;

pub(super) struct Mirror {
    directory: PathBuf,
    address: Address,
    options: Options,
    watchdog: Watchdog,
    /// Why the latest poll could not fetch. Until one can, other requests fail at once, so that healing waits for none.
    outage: Mutex<Option<OriginError>>,
    /// `None` follows the remote's default branch.
    branch: Option<String>,
}

impl Mirror {
    pub fn new(address: Address, branch: Option<&str>, options: Options) -> Result<Self> {
        let chosen = env::var_os("DRIFTLESS_CACHE_DIR").filter(|path| !path.is_empty()).map(PathBuf::from);
        let cache = chosen.or_else(|| Some(dirs::cache_dir()?.join("driftless")));
        let mirrors = cache.ok_or_else(|| no_cache("there is no home directory"))?.join("git");
        upkeep::remove_unused(&mirrors);
        Ok(Self {
            directory: mirrors.join(Digest::of(&(address.to_string(), branch, &options.tenant)).to_string()),
            address,
            watchdog: Watchdog::new(options.stall_timeout),
            options,
            outage: Mutex::default(),
            branch: branch.map(str::to_owned),
        })
    }

    /// Waits for the turn to write, which lasts as long as the file. Makes the mirror anew if it is gone or broken.
    fn lock(&self) -> Result<File> {
        let lock = take_lock(&self.directory)
            .map_err(|error| no_cache(format_args!("{}: {error}", self.directory.display())))?;
        if !self.is_sound() {
            if self.directory.exists() {
                fs::remove_dir_all(&self.directory)?;
            }
            DirBuilder::new().mode(0o700).create(&self.directory)?;
            Repository::init_opts(&self.directory, RepositoryInitOptions::new().bare(true).external_template(false))?;
        }
        upkeep::remove_leftovers(&self.directory)?;
        Ok(lock)
    }

    /// Not `open_bare`, which overlooks that a repository is shallow.
    fn handle(&self) -> Result<Repository, git2::Error> {
        Repository::open(&self.directory)
    }

    fn is_sound(&self) -> bool {
        self.handle().is_ok_and(|repository| match repository.head() {
            Ok(head) => head.peel_to_tree().is_ok(),
            Err(error) => error.code() == ErrorCode::UnbornBranch,
        })
    }

    fn connect<T: Send + 'static>(
        &self,
        work: impl FnOnce(Connection<'_>) -> Result<T, git2::Error> + Send + 'static,
    ) -> Result<T> {
        let Self { address, options, watchdog, .. } = self;
        Server { address, options, watchdog, config: &Config::open_default()? }.connect(self.handle()?, work)
    }

    /// The branch's name and head, now on disk.
    fn fetch_branch(&self, is_first: bool) -> Result<(String, Oid)> {
        let (branch, remote) = (self.branch.clone(), self.to_string());
        let fetched = self.connect(move |connection| {
            let name = branch.or_else(|| connection.default_branch());
            let Some((name, tip)) = connection.branches().find(|(other, _)| Some(*other) == name.as_deref()) else {
                let others = connection.branches().map(|(name, _)| name).take(10).join(", ");
                let error = OriginError::new(match name {
                    _ if others.is_empty() => {
                        return Ok(Err(OriginError::new(format!("{remote} has no branches yet"))));
                    }
                    Some(name) => format!("there is no branch `{name}` in {remote}"),
                    None => format!("{remote} has no default branch"),
                });
                return Ok(Err(error.with_hint(format!("name one with --branch: {others}"))));
            };
            let name = name.to_owned();
            connection.download(&[&format!("refs/heads/{name}")], is_first.into())?;
            Ok(Ok((name, tip)))
        });
        *self.outage.lock() = fetched.as_ref().err().cloned();
        fetched?
    }

    fn require_reachable(&self) -> Result<()> {
        self.outage.lock().clone().map_or(Ok(()), Err)
    }

    fn ask(&self, want: Want) -> Result<Option<Oid>> {
        self.require_reachable()?;
        let head = self.last_head().map_or_else(|| self.head(), Ok)?;
        let _lock = self.lock()?;
        self.require_reachable()?;
        let named = self.connect(move |connection| connection.fetch(want, head.branch.as_deref(), None))??;
        let repository = self.handle()?;
        let Some(named) = named else { return Ok(None) };
        let commit = repository.find_object(named, None)?.peel_to_commit()?.id();
        keep(&repository, commit)?;
        Ok(Some(commit))
    }
}

impl Store for Mirror {
    fn open(&self) -> Result<Repository> {
        self.handle().or_else(|_| {
            let _lock = self.lock()?;
            Ok(self.handle()?)
        })
    }

    fn head(&self) -> Result<Head> {
        let _lock = self.lock()?;
        let before = found(self.handle()?.refname_to_id("HEAD"))?;
        let (branch, tip) = self.fetch_branch(before.is_none())?;
        let repository = self.handle()?;
        if let Some(before) = before.filter(|before| *before != tip)
            && !repository.graph_descendant_of(tip, before)?
        {
            keep(&repository, before)?;
        }
        point_head(&repository, &format!("refs/heads/{branch}"), tip)?;
        let head =
            current(&repository).ok_or_else(|| OriginError::new(format!("{self} sent no commit for `{branch}`")));

        let limit = if before == Some(tip) { PACKS_WHEN_IDLE } else { PACKS_AT_MOST };
        if let Err(error) = upkeep::merge_packs(&repository, limit) {
            tracing::warn!(%error, "cannot compact the mirror of {self}");
        }
        head
    }

    fn last_head(&self) -> Option<Head> {
        current(&self.handle().ok()?)
    }

    fn named(&self, name: &str) -> Result<Option<Oid>> {
        if matches!(name, "HEAD" | "@") {
            self.require_reachable()?;
            return super::history::oid(&self.head()?.commit.id).map(Some);
        }
        self.ask(Want::Named(name.to_owned()))
    }

    fn fetch(&self, want: Want) -> Result<()> {
        self.ask(want).map(drop)
    }

    fn keep(&self, commit: Oid) -> Result<()> {
        let _lock = self.lock()?;
        keep(&self.handle()?, commit)
    }
}

impl fmt::Display for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}

/// The lock's time says when the mirror was last used.
fn take_lock(directory: &Path) -> std::io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory.parent().unwrap_or(directory))?;
    let lock = File::create(upkeep::lock_of(directory))?;
    lock.lock()?;
    lock.set_modified(SystemTime::now())?;
    Ok(lock)
}

fn no_cache(reason: impl fmt::Display) -> OriginError {
    OriginError::new(format!("cannot keep a mirror of the repository: {reason}"))
        .with_hint("set DRIFTLESS_CACHE_DIR to a directory that driftless may write to")
}

fn point_head(repository: &Repository, branch: &str, tip: Oid) -> Result<()> {
    match found(repository.head())? {
        Some(head) if head.name_bytes() == branch.as_bytes() && head.target() == Some(tip) => return Ok(()),
        Some(mut head) if head.name_bytes() != branch.as_bytes() => head.delete()?,
        _ => {}
    }
    repository.reference(branch, tip, true, "fetch")?;
    repository.reference_symbolic("HEAD", branch, true, "fetch")?;
    Ok(())
}

/// The refs are named by the time, so that the oldest sort first.
fn keep(repository: &Repository, commit: Oid) -> Result<()> {
    let mut kept: Vec<_> = repository.references_glob("refs/kept/*")?.try_collect()?;
    kept.sort_by(|one, other| other.name_bytes().cmp(one.name_bytes()));
    repository.reference(&format!("refs/kept/{}", jiff::Timestamp::now().as_nanosecond()), commit, true, "keep")?;
    let (same, others): (Vec<_>, Vec<_>) = kept.into_iter().partition(|kept| kept.target() == Some(commit));
    Ok(same.into_iter().chain(others.into_iter().skip(KEPT - 1)).try_for_each(|mut kept| kept.delete())?)
}

//! The user's own repository: a checkout, a linked worktree or a bare one. Its refs are never written.

use std::fmt;
use std::path::{Path, PathBuf};

use git2::{ErrorCode, ObjectFormat, Oid, Repository};
use itertools::Itertools;
use parking_lot::Mutex;

use super::error::{Result, found};
use super::remote::{self, Server, Watchdog};
use super::store::{Store, Want, current, describe, full_name};
use super::watch::Watch;
use super::{Location, Options, packs};
use crate::ports::{Head, OriginError};

pub(super) struct Local {
    git_dir: PathBuf,
    /// Differs from `git_dir` in a linked worktree.
    common_dir: PathBuf,
    root: Option<PathBuf>,
    prefix: String,
    /// `None` follows a detached `HEAD`.
    branch: Option<String>,
    /// No branch was named, so it follows whatever is checked out.
    follows_checkout: bool,
    /// Locked for each fetch.
    watchdog: Mutex<Watchdog>,
}

impl Local {
    pub fn discover(path: &Path, branch: Option<&str>) -> Result<Self> {
        let path = path.canonicalize().map_err(|error| OriginError::new(format!("{}: {error}", path.display())))?;
        let start = if path.is_file() { path.parent().unwrap_or(&path) } else { &path };
        let repository = Repository::discover(start).map_err(|error| unopened(&path, error))?;
        if repository.object_format() != ObjectFormat::Sha1 {
            return Err(OriginError::sha256(path.display()));
        }
        let root = repository.workdir().map(Path::canonicalize).transpose()?;
        let inside = root.as_ref().and_then(|root| start.strip_prefix(root).ok());
        let inside = inside.filter(|inside| !inside.starts_with(".git")).unwrap_or(Path::new(""));
        let head = repository.find_reference("HEAD")?;
        let checked_out = head.symbolic_target()?.and_then(|name| name.strip_prefix("refs/heads/"));
        Ok(Self {
            git_dir: repository.path().to_owned(),
            common_dir: repository.commondir().to_owned(),
            prefix: inside.iter().map(|part| part.to_string_lossy()).join("/"),
            follows_checkout: root.is_some() && branch.is_none(),
            root,
            branch: branch.or(checked_out).map(str::to_owned),
            watchdog: Mutex::new(Watchdog::new(None)),
        })
    }

    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    pub fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    pub fn follows_checkout(&self) -> bool {
        self.follows_checkout
    }

    pub fn checked_out(&self) -> Option<Head> {
        self.root.as_ref()?;
        current(&self.open().ok()?)
    }

    pub fn watch(&self) -> Watch {
        Watch::start(&self.git_dir, &self.common_dir)
    }

    /// Where the branch is, as far as the refs on disk say.
    fn tip(&self, repository: &Repository) -> Result<Option<Oid>> {
        let Some(branch) = &self.branch else { return target(repository, "HEAD") };
        let own = target(repository, &format!("refs/heads/{branch}"))?;
        Ok(match (own, self.tracked(repository, branch)?) {
            // CI that reuses a workspace fetches and detaches, and leaves the local branch where it once was.
            (Some(own), Some(tracked))
                if repository.head_detached()? && target(repository, "HEAD")? == Some(tracked) =>
            {
                Some(if repository.graph_descendant_of(own, tracked)? { own } else { tracked })
            }
            (own, tracked) => own.or(tracked),
        })
    }

    pub fn published(&self) -> Option<Oid> {
        let repository = self.open().ok()?;
        self.tracked(&repository, self.branch.as_deref()?).ok()?.or_else(|| self.tip(&repository).ok()?)
    }

    fn tracked(&self, repository: &Repository, branch: &str) -> Result<Option<Oid>> {
        let Some(remote) = self.remote_name(repository) else { return Ok(None) };
        target(repository, &format!("refs/remotes/{remote}/{branch}"))
    }

    /// The branch's own remote, or else `origin`, or else the only one.
    fn remote_name(&self, repository: &Repository) -> Option<String> {
        let remotes = repository.remotes().ok()?;
        let remotes = remotes.iter().flatten().collect_vec();
        let key = self.branch.as_ref().map(|branch| format!("branch.{branch}.remote"));
        let own = key.and_then(|key| repository.config().ok()?.get_string(&key).ok());
        let only = remotes.iter().copied().exactly_one().ok();
        [own.as_deref(), Some("origin"), only]
            .into_iter()
            .flatten()
            .find(|name| remotes.contains(name))
            .map(str::to_owned)
    }

    /// Fetches from the clone's own remote. Returns what [`Want::Named`] points at.
    fn ask_remote(&self, want: Want) -> Result<Option<Oid>> {
        let watchdog = &self.watchdog.lock();
        let repository = self.open()?;
        let Some(name) = self.remote_name(&repository) else { return Ok(None) };
        let config = repository.config()?;
        match remote::rewrite(&config, &config.get_string(&format!("remote.{name}.url"))?)? {
            Location::Path(path) => {
                let path = self.root().unwrap_or(&self.git_dir).join(path);
                packs::fetch(&Repository::open(&path).map_err(|error| unopened(&path, error))?, &repository, want)
            }
            Location::Remote(address) => {
                let (branch, tip) = (self.branch.clone(), target(&repository, "HEAD")?);
                let server = Server { address: &address, options: &Options::default(), watchdog, config: &config };
                server.connect(self.open()?, move |connection| connection.fetch(want, branch.as_deref(), tip))?
            }
        }
    }

    fn head_at(&self, repository: &Repository, tip: Oid) -> Result<Head> {
        Ok(Head { branch: self.branch.clone(), commit: describe(&repository.find_commit(tip)?) })
    }
}

impl Store for Local {
    fn open(&self) -> Result<Repository> {
        Repository::open(self.root().unwrap_or(&self.git_dir)).map_err(|error| unopened(&self.git_dir, error))
    }

    fn head(&self) -> Result<Head> {
        let repository = self.open()?;
        if let Some(tip) = self.tip(&repository)? {
            return self.head_at(&repository, tip);
        }
        let branch = self.branch.as_deref().unwrap_or("HEAD");
        let absent = OriginError::new(format!("there is no branch `{branch}` in {self}"))
            .with_hint("name another with --branch, or leave --branch out to take what is checked out");
        match self.ask_remote(Want::Named(format!("refs/heads/{branch}"))) {
            Ok(Some(tip)) => self.head_at(&self.open()?, tip),
            Ok(None) if repository.references()?.next().is_none() && current(&repository).is_none() => {
                Err(OriginError::new(format!("{self} has no commits yet")).with_hint("commit driftless.yaml first"))
            }
            Ok(None) => Err(absent),
            Err(error) => Err(error.context(absent)),
        }
    }

    fn last_head(&self) -> Option<Head> {
        let repository = self.open().ok()?;
        self.head_at(&repository, self.tip(&repository).ok()??).ok()
    }

    fn named(&self, name: &str) -> Result<Option<Oid>> {
        let repository = self.open()?;
        let remote = self.remote_name(&repository).unwrap_or_default();
        // A clone may have a branch only as its remote-tracking ref.
        let find = |name: &str| {
            let tracked = || {
                repository.find_reference(&format!("refs/remotes/{remote}/{}", name.strip_prefix("refs/heads/")?)).ok()
            };
            repository.find_reference(name).ok().or_else(tracked)
        };
        let here = if self.branch.as_deref() == Some(name) {
            self.tip(&repository)?
        } else if name == "@" || name.contains("@{") {
            found(repository.revparse_single(name))?.map(|object| object.id())
        } else {
            let reference = full_name(name, find)?.or_else(|| repository.resolve_reference_from_short_name(name).ok());
            reference.map(|reference| reference.peel_to_commit()).transpose()?.map(|commit| commit.id())
        };
        if here.is_some() || name == "HEAD" {
            return Ok(here);
        }
        self.ask_remote(Want::Named(name.strip_prefix(&format!("{remote}/")).unwrap_or(name).to_owned()))
    }

    fn fetch(&self, want: Want) -> Result<()> {
        self.ask_remote(want).map(drop)
    }
}

impl fmt::Display for Local {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root().unwrap_or(&self.git_dir).display().fmt(f)
    }
}

fn target(repository: &Repository, name: &str) -> Result<Option<Oid>> {
    if !git2::Reference::is_valid_name(name) {
        return Ok(None);
    }
    Ok(found(repository.refname_to_id(name))?)
}

fn unopened(path: &Path, error: git2::Error) -> OriginError {
    let path = path.display();
    match error.code() {
        ErrorCode::NotFound => OriginError::new(format!("{path} is not in a git repository"))
            .with_hint("run `git init` there, or name a repository with --repo"),
        ErrorCode::Owner => OriginError::from(error)
            .with_hint("if you trust its owner, run `git config --global --add safe.directory` with that path"),
        _ => OriginError::from(error).context(format_args!("cannot open {path}")),
    }
}

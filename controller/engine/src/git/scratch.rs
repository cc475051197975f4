//! A throw-away repository, for the demo and for tests.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use driftless_core::CommitId;
use git2::build::CheckoutBuilder;
use git2::{IndexAddOption, Repository, RepositoryInitOptions, ResetType, Signature, Time};
use jiff::Timestamp;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::error::{Result, found};
use super::history::oid;
use super::{Location, tuning};

/// A checkout of the branch `main`, deleted on drop. The same steps give the same commit ids on any machine.
pub struct Scratch {
    directory: TempDir,
    /// The time of the next commit, in seconds.
    clock: Mutex<i64>,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        tuning::apply();
        let directory = TempDir::with_prefix("driftless-scratch-")?;
        let mut options = RepositoryInitOptions::new();
        options.initial_head("main")?.external_template(false);
        let mut config = Repository::init_opts(directory.path(), &options)?.config()?;
        // The user's own settings must not reach the commits.
        config.set_bool("core.autocrlf", false)?;
        config.set_str("core.excludesFile", "/dev/null")?;
        config.set_str("core.attributesFile", "/dev/null")?;
        Ok(Self { directory, clock: Mutex::new(1_798_761_600) })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn location(&self) -> Location {
        Location::Path(self.path().to_owned())
    }

    /// Follows the branch that is checked out now.
    pub fn open(&self) -> Result<super::Repository> {
        super::Repository::open(&self.location(), None)
    }

    /// Dates the next commit. Each later one is a second younger. The first is otherwise dated 2027-01-01.
    pub fn set_time(&self, time: Timestamp) {
        *self.clock.lock() = time.as_second();
    }

    /// Writes a file, and the directories that lead to it.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> Result<()> {
        Ok(fs::write(self.make_room(path)?, content)?)
    }

    pub fn make_executable(&self, path: &str) -> Result<()> {
        Ok(fs::set_permissions(self.path().join(path), fs::Permissions::from_mode(0o755))?)
    }

    pub fn symlink(&self, path: &str, target: &str) -> Result<()> {
        Ok(std::os::unix::fs::symlink(target, self.make_room(path)?)?)
    }

    /// Removes a file, or a directory with all that it holds.
    pub fn remove(&self, path: &str) -> Result<()> {
        let path = self.path().join(path);
        Ok(if path.symlink_metadata()?.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?)
    }

    /// Commits the whole working tree, even if nothing has changed.
    pub fn commit(&self, subject: &str) -> Result<CommitId> {
        let repository = self.git()?;
        let mut index = repository.index()?;
        index.add_all(["*"], IndexAddOption::DEFAULT, None)?;
        let tree = repository.find_tree(index.write_tree()?)?;
        index.write()?;
        let mut clock = self.clock.lock();
        let author = Signature::new("driftless", "driftless@example.com", &Time::new(*clock, 0))?;
        *clock += 1;
        let parent = found(repository.head())?.map(|head| head.peel_to_commit()).transpose()?;
        let id = repository.commit(Some("HEAD"), &author, &author, subject, &tree, parent.as_ref().as_slice())?;
        Ok(id.to_string().into())
    }

    /// Adds a commit with the files of an earlier one.
    pub fn revert_to(&self, commit: &CommitId, subject: &str) -> Result<CommitId> {
        let repository = self.git()?;
        let commit = repository.find_object(oid(commit)?, None)?;
        repository.checkout_tree(&commit, Some(CheckoutBuilder::new().force().remove_untracked(true)))?;
        self.commit(subject)
    }

    /// Moves the branch and the files, as `git reset --hard` does. To a follower, that is a force-push.
    pub fn reset_to(&self, commit: &CommitId) -> Result<()> {
        let repository = self.git()?;
        Ok(repository.reset(&repository.find_object(oid(commit)?, None)?, ResetType::Hard, None)?)
    }

    /// Checks out a branch. One that does not exist starts at the current commit.
    pub fn branch(&self, name: &str) -> Result<()> {
        let repository = self.git()?;
        let name = format!("refs/heads/{name}");
        if let Some(tip) = found(repository.refname_to_id(&name))? {
            repository.checkout_tree(&repository.find_object(tip, None)?, Some(CheckoutBuilder::new().force()))?;
        } else if let Some(head) = found(repository.refname_to_id("HEAD"))? {
            repository.reference(&name, head, false, "branch")?;
        }
        Ok(repository.set_head(&name)?)
    }

    /// Keeps the files and forgets the current branch, so that the next commit starts an unrelated history.
    pub fn orphan(&self) -> Result<()> {
        Ok(self.git()?.head()?.delete()?)
    }

    fn git(&self) -> Result<Repository> {
        Ok(Repository::open(self.path())?)
    }

    fn make_room(&self, path: &str) -> Result<PathBuf> {
        let path = self.path().join(path);
        path.parent().map(fs::create_dir_all).transpose()?;
        Ok(path)
    }
}

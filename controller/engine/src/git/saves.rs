//! Tells when a file in the working tree is saved.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::error::Result;
use crate::ports::OriginError;

/// An editor saves in several steps, and a formatter or a checkout touches many files.
const QUIET: Duration = Duration::from_millis(25);
/// Something that writes without a pause must not keep every save from being deployed.
const MOST_WAITS: usize = 20;

/// Watches each directory that git does not ignore, so that `node_modules` and the like cost nothing.
pub struct Saves {
    repository: git2::Repository,
    root: PathBuf,
    watcher: RecommendedWatcher,
    touched: Arc<(Mutex<BTreeSet<PathBuf>>, Notify)>,
}

impl Saves {
    pub fn start(root: &Path) -> Result<Self> {
        let touched: Arc<(Mutex<BTreeSet<PathBuf>>, Notify)> = Arc::default();
        let (shared, everything) = (touched.clone(), root.to_owned());
        let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            match event {
                Ok(event) if event.kind.is_access() => return,
                Ok(event) if !event.need_rescan() => shared.0.lock().extend(event.paths),
                _ => shared.0.lock().extend([everything.clone()]),
            }
            shared.1.notify_one();
        });
        let repository = git2::Repository::open(root)?;
        let mut saves = Self { repository, root: root.to_owned(), watcher: watcher.map_err(unwatchable)?, touched };
        saves.watch(root)?;
        Ok(saves)
    }

    /// Returns once something has changed since the last call, and has come to rest.
    pub async fn next(&mut self) -> Result<()> {
        loop {
            self.touched.1.notified().await;
            for _ in 0..MOST_WAITS {
                if tokio::time::timeout(QUIET, self.touched.1.notified()).await.is_err() {
                    break;
                }
            }
            let mut paths = std::mem::take(&mut *self.touched.0.lock());
            if paths.iter().any(|path| path.ends_with(".gitignore")) {
                paths.insert(self.root.clone());
            }
            paths.retain(|path| !self.is_ignored(path));
            paths.iter().try_for_each(|path| self.watch(path))?;
            if !paths.is_empty() {
                return Ok(());
            }
        }
    }

    /// A file that git tracks is deployed whatever .gitignore says.
    fn is_ignored(&self, path: &Path) -> bool {
        let Some(inner) = path.strip_prefix(&self.root).ok().filter(|inner| *inner != Path::new("")) else {
            return false;
        };
        let is_tracked = || {
            self.repository.index().is_ok_and(|mut index| {
                index.read(false).is_ok()
                    && (index.get_path(inner, 0).is_some() || index.find_prefix(inner.join("")).is_ok())
            })
        };
        inner.ends_with(".git") || self.repository.is_path_ignored(inner).unwrap_or(false) && !is_tracked()
    }

    /// Passes over what is no directory, or is gone again.
    fn watch(&mut self, path: &Path) -> Result<()> {
        if !path.symlink_metadata().is_ok_and(|it| it.is_dir()) || self.is_ignored(path) {
            return Ok(());
        }
        match self.watcher.watch(path, RecursiveMode::NonRecursive) {
            Err(error) if path.exists() => return Err(unwatchable(error)),
            _ => {}
        }
        path.read_dir().into_iter().flatten().flatten().try_for_each(|entry| self.watch(&entry.path()))
    }
}

fn unwatchable(error: notify::Error) -> OriginError {
    OriginError::new(format!("cannot watch the working tree: {error}"))
}

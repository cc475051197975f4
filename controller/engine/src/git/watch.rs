//! Tells when the refs of a local repository change.

use std::path::Path;

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::watch::{Receiver, Sender};

/// The default one never rises.
#[derive(Default)]
pub(super) struct Watch {
    counter: Sender<u64>,
    _watcher: Option<RecommendedWatcher>,
}

impl Watch {
    pub fn start(git_dir: &Path, common_dir: &Path) -> Self {
        let counter = Sender::default();
        let watcher = watch(git_dir, common_dir, counter.clone()).inspect_err(
            |error| tracing::warn!(%error, "cannot watch the repository, so a commit waits for the next poll"),
        );
        Self { counter, _watcher: watcher.ok() }
    }

    pub fn subscribe(&self) -> Receiver<u64> {
        self.counter.subscribe()
    }
}

fn watch(git_dir: &Path, common_dir: &Path, counter: Sender<u64>) -> notify::Result<RecommendedWatcher> {
    let trees = ["refs", "reftable"].map(|name| common_dir.join(name));
    let files = [git_dir.join("HEAD"), common_dir.join("packed-refs")];
    let is_ref = {
        let trees = trees.clone();
        move |path: &Path| {
            let is_lock = path.extension().is_some_and(|extension| extension == "lock");
            !is_lock && (files.iter().any(|file| file == path) || trees.iter().any(|tree| path.starts_with(tree)))
        }
    };
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
        let moved = |event: Event| {
            event.need_rescan() || (!event.kind.is_access() && event.paths.iter().any(|path| is_ref(path)))
        };
        if event.map_or(true, moved) {
            counter.send_modify(|count| *count += 1);
        }
    })?;
    // Git replaces a file by renaming another over it, so the watch has to be on its directory.
    watcher.watch(common_dir, RecursiveMode::NonRecursive)?;
    if git_dir != common_dir {
        watcher.watch(git_dir, RecursiveMode::NonRecursive)?;
    }
    for tree in trees.iter().filter(|tree| tree.is_dir()) {
        watcher.watch(tree, RecursiveMode::Recursive)?;
    }
    Ok(watcher)
}

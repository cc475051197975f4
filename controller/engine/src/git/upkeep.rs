//! Keeps the mirrors' disk space in step with the repositories, as `git gc` would.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use git2::{Config, Repository};

use super::error::Result;
use super::packs;

const UNUSED: Duration = Duration::from_hours(30 * 24);

/// Beside the mirror, so that it outlasts the mirror's removal.
pub(super) fn lock_of(mirror: &Path) -> PathBuf {
    mirror.with_extension("lock")
}

fn children(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension == wanted)
}

pub(super) fn remove_unused(mirrors: &Path) {
    for mirror in children(mirrors).filter(|path| path.is_dir()) {
        let remove = || -> io::Result<()> {
            let lock = File::open(lock_of(&mirror))?;
            if lock.metadata()?.modified()?.elapsed().is_ok_and(|age| age > UNUSED) && lock.try_lock().is_ok() {
                fs::remove_dir_all(&mirror)?;
            }
            Ok(())
        };
        if let Err(error) = remove() {
            tracing::debug!(%error, "cannot clean up {}", mirror.display());
        }
    }
}

/// Removes the half-written packs and the git locks of a process that was killed. Needs the mirror's lock.
pub(super) fn remove_leftovers(directory: &Path) -> io::Result<()> {
    for path in children(directory) {
        if path.is_dir() {
            remove_leftovers(&path)?;
        } else if has_extension(&path, "lock") || (directory.ends_with("objects/pack") && path.extension().is_none()) {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

/// If there are more than `limit` packs, replaces them with one of what the refs lead to. Needs the mirror's lock.
///
/// A reader that has an old pack open keeps it, and one that finds it gone looks for the new.
pub(super) fn merge_packs(repository: &Repository, limit: usize) -> Result<()> {
    let directory = repository.path().join("objects/pack");
    let old: Vec<_> = children(&directory).filter(|path| has_extension(path, "pack")).collect();
    if old.len() <= limit {
        return Ok(());
    }
    repository.set_config(&Config::create_from_str("[pack]\nwindowMemory = 16m\ndeltaCacheSize = 4m\n")?)?;
    let mut walk = repository.revwalk()?;
    walk.push_glob("refs/*")?;
    let reachable = walk.collect::<Result<std::collections::HashSet<_>, _>>()?;
    let mut walk = repository.revwalk()?;
    walk.push_glob("refs/*")?;
    let merged = directory.join(format!("pack-{}.pack", packs::write(repository, &mut walk, repository)?));
    for pack in old.iter().filter(|pack| **pack != merged) {
        fs::remove_file(pack.with_extension("idx"))?;
        fs::remove_file(pack)?;
    }
    // A server takes it that we have each commit at which we say the history ends.
    let mut ends = packs::shallow_ends(repository)?;
    ends.retain(|end| reachable.contains(end));
    packs::set_shallow_ends(repository, &ends)
}

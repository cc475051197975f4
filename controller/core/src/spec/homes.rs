//! Where a commit puts its environments, read without its workloads, so that a long history is cheap to look through.

use super::document::Document;
use super::problem::Flaws;
use super::{FILE_NAMES, environment};
use crate::model::Home;
use crate::path::join;
use crate::{EntryKind, EnvName, Files, ObjectId};

/// Equal for two commits that have the same homes. `None` where that cannot be told without reading them.
pub fn root_id(files: &dyn Files, directory: &str) -> Option<ObjectId> {
    let entry = FILE_NAMES.iter().find_map(|name| files.entry(&join(directory, name)).ok()?)?;
    (entry.kind != EntryKind::Symlink).then_some(entry.id)
}

/// `None` if they are not valid, so that nothing has been deployed to them.
pub fn homes(files: &dyn Files, directory: &str) -> Option<Vec<Home>> {
    let mut flaws = Flaws::default();
    let mut document = Document::read_root(files, directory, &mut flaws)?;
    // The other fields may name resources in files that are not read.
    let is_place = |field: &str| matches!(field, "region" | "account" | "role" | "bucket" | "vars");
    document.environments = document.environments.map_children(|entry| entry.select(is_place));
    let environments = environment::read_all(&document, files, &mut flaws);
    flaws.is_empty().then(|| environments.into_iter().map(|environment| environment.home).collect())
}

/// The homes that an environment has had, from those of some commits, newest first. An environment that left in the
/// commit that added it may be the same one under its earlier name.
pub fn homes_of(name: &EnvName, commits: &[Vec<Home>]) -> Vec<Home> {
    let has = |homes: &[Home], name: &EnvName| homes.iter().any(|home| home.name == *name);
    let mut found = Vec::new();
    for (index, homes) in commits.iter().enumerate() {
        let next = index.checked_sub(1).and_then(|next| commits.get(next));
        // What is not committed yet comes after the newest commit, and is not known here.
        let is_renamed =
            |home: &Home| !has(homes, name) && next.is_some_and(|it| has(it, name) && !has(it, &home.name));
        for home in homes.iter().filter(|home| home.name == *name || is_renamed(home)) {
            if !found.contains(home) {
                found.push(home.clone());
            }
        }
    }
    found
}

//! Tells uncommitted changes to what is deployed from those to any other file.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use driftless_core::model::{Blueprint, Definition, Source};
use driftless_core::spec::Project;
use driftless_core::state::Few;
use driftless_core::{Entry, EnvName, FileError, Files, ResourceKey};
use itertools::Itertools;
use parking_lot::Mutex;

use super::Workspace;
use crate::{Failure, Result};

type Definitions<'a> = BTreeMap<(&'a EnvName, &'a ResourceKey), &'a Definition>;

impl Workspace {
    /// `changed` are the uncommitted paths, and `committed` is what `HEAD` renders to, unless it is invalid.
    /// Only the resources that `is_deployed` count. Blocks.
    pub fn refuse_uncommitted(
        &self,
        changed: &[String],
        committed: Option<&[(EnvName, Blueprint)]>,
        is_deployed: impl Fn(&EnvName, &ResourceKey) -> bool,
    ) -> Result<()> {
        if changed.is_empty() {
            return Ok(());
        }
        let files = Recorder { files: self.repository.working_tree()?, read: Mutex::default() };
        let edited = Project::load(&files, &self.directory).and_then(|project| project.validate(&files)).ok();
        let [before, after] = [committed, edited.as_deref()].map(|it| definitions(it.unwrap_or(&[]), &is_deployed));

        let differing = before.iter().filter(|(key, definition)| after.get(*key) != Some(*definition));
        let differing = differing.map(|(_, definition)| *definition).collect_vec();
        let code: BTreeSet<&Path> = differing.iter().flat_map(|it| it.source()).flat_map(paths).collect();
        let read = files.read.lock();
        let matters = |path: &&String| read.contains(*path) || Path::new(path).ancestors().any(|it| code.contains(it));
        let mut blamed: Few<&String> = changed.iter().filter(matters).collect();
        if blamed.total == 0 && !differing.is_empty() {
            // An include is gone, or a `${tree:…}` has changed.
            blamed = changed.iter().collect();
        }
        match blamed.total {
            0 => Ok(()),
            _ => Err(Failure::new(
                format!("`apply` deploys commits, and there are uncommitted changes to {blamed}"),
                "commit them, or leave them out on purpose with `--rev HEAD`",
            )),
        }
    }
}

fn definitions<'a>(
    blueprints: &'a [(EnvName, Blueprint)],
    is_deployed: impl Fn(&EnvName, &ResourceKey) -> bool,
) -> Definitions<'a> {
    let all = blueprints.iter().flat_map(|(name, blueprint)| {
        blueprint.resources.iter().map(move |(key, definition)| ((name, key), definition.as_ref()))
    });
    all.filter(|((name, key), _)| is_deployed(name, key)).collect()
}

fn paths(source: &Source) -> Vec<&Path> {
    let own = match source {
        Source::Directory { path, .. } | Source::Zip { path, .. } => Some(path),
        Source::Template(template) => Some(&template.path),
        Source::S3(_) | Source::Image { .. } => None,
    };
    own.map(Path::new).into_iter().chain(source.parts().into_iter().flat_map(paths)).collect()
}

/// Notes which files are read: driftless.yaml, its includes, templates and calendars.
struct Recorder {
    files: Arc<dyn Files>,
    read: Mutex<BTreeSet<String>>,
}

impl Files for Recorder {
    fn entry(&self, path: &str) -> Result<Option<Entry>, FileError> {
        self.files.entry(path)
    }

    fn list(&self, directory: &str) -> Result<Vec<(String, Entry)>, FileError> {
        self.files.list(directory)
    }

    fn has_symlinks(&self, directory: &str) -> Result<bool, FileError> {
        self.files.has_symlinks(directory)
    }

    fn size(&self, path: &str) -> Result<u64, FileError> {
        self.files.size(path)
    }

    fn copy(&self, path: &str, to: &mut dyn Write) -> Result<(), FileError> {
        self.read.lock().insert(path.to_owned());
        self.files.copy(path, to)
    }
}

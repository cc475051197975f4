//! Which files of a directory go into its zip.

use globset::{Glob, GlobBuilder, GlobSet};

use super::Filter;
use crate::path::join;
use crate::spec::paths::{Found, LONGEST_SYMLINK, Lookup};
use crate::{Digest, Entry, EntryKind, FileError, Files, ObjectId};

/// A few symlinks can multiply the ways to one directory without end.
const MOST_LINKED: usize = 200_000;

/// A part of a package.
#[derive(Clone, Debug)]
pub struct Selected {
    /// From the package's root.
    pub name: String,
    /// From the repository's root.
    pub path: String,
    pub entry: Entry,
}

/// A directory that is yet to be listed.
struct Pending {
    name: String,
    path: String,
    /// The symlinks that were followed to it.
    links: Vec<String>,
    is_included: bool,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.include.is_empty() && self.exclude.is_empty()
    }

    /// The files, symlinks and submodules under `directory` that pass, sorted by name. A symlink that leads to another
    /// part of the repository is replaced by what is there.
    pub fn select(&self, files: &dyn Files, directory: &str) -> Result<Vec<Selected>, FileError> {
        let compile = |patterns: &[String]| {
            let globs: Result<Vec<Glob>, _> = patterns.iter().map(|pattern| Self::glob(pattern)).collect();
            globs
                .and_then(GlobSet::new)
                .map_err(|error| FileError { path: directory.to_owned(), reason: error.to_string() })
        };
        let (include, exclude) = (compile(&self.include)?, compile(&self.exclude)?);
        let (mut selected, mut linked) = (Vec::new(), 0);
        let root = Pending {
            name: String::new(),
            path: directory.to_owned(),
            links: Vec::new(),
            is_included: self.include.is_empty(),
        };
        let mut pending = vec![root];
        while let Some(parent) = pending.pop() {
            for (child, entry) in files.list(&parent.path)? {
                let (name, path) = (join(&parent.name, &child), join(&parent.path, &child));
                let is_outside = !parent.links.is_empty();
                let is_followed = entry.kind == EntryKind::Symlink && (is_outside || leads_out(files, &path, &name)?);
                let target = is_followed.then(|| target_of(files, &path)).flatten();
                let kind = target.as_ref().map_or(entry.kind, |target| target.entry.kind);
                let is_directory = matches!(kind, EntryKind::Directory | EntryKind::Submodule);
                let matches = |set: &GlobSet| set.is_match(&name) || is_directory && set.is_match(format!("{name}/"));
                let is_included = parent.is_included || matches(&include);
                let is_wanted =
                    is_included || entry.kind == EntryKind::Directory || is_directory && self.reaches_into(&name);
                if matches(&exclude) || !is_wanted {
                    continue;
                }

                let refuse = |reason: &str| Err(FileError { path: path.clone(), reason: reason.to_owned() });
                linked += usize::from(is_outside);
                if linked > MOST_LINKED {
                    return refuse("symlinks bring more than 200,000 files into the package");
                } else if parent.links.contains(&path) {
                    return refuse("it is a symlink that leads round in a circle");
                } else if is_followed && is_outside && target.is_none() {
                    return refuse("it is a symlink to nothing in the repository");
                }
                let mut links = parent.links.clone();
                links.extend(target.is_some().then(|| path.clone()));
                let Found { path, entry } = target.unwrap_or(Found { path, entry });
                match kind {
                    EntryKind::Directory => pending.push(Pending { name, path, links, is_included }),
                    _ => selected.push(Selected { name, path, entry }),
                }
            }
        }
        selected.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(selected)
    }

    /// What [`Source::Directory`](super::Source) is known by. `None` if the filter lets no file pass.
    pub(crate) fn content(
        &self,
        files: &dyn Files,
        directory: &str,
        tree: ObjectId,
    ) -> Result<Option<ObjectId>, FileError> {
        if self.is_empty() && !files.has_symlinks(directory)? {
            return Ok(Some(tree));
        }
        let selected = self.select(files, directory)?;
        if self.is_empty() && selected.iter().all(|it| it.path == join(directory, &it.name)) {
            return Ok(Some(tree));
        }
        let listing: Vec<_> = selected.iter().map(|it| (&it.name, it.entry.kind as u8, &it.entry.id)).collect();
        Ok((!listing.is_empty()).then(|| Digest::of(&listing).to_string().into()))
    }

    /// A submodule or a symlink is not listed, and one that `include` names a part of must not go missing unnoticed.
    fn reaches_into(&self, submodule: &str) -> bool {
        let inside = format!("{submodule}/");
        self.include.iter().any(|pattern| anchored(pattern).unwrap_or(pattern).starts_with(&inside))
    }

    /// As in .gitignore, a pattern with no `/` but a final one matches at any depth.
    pub(crate) fn glob(pattern: &str) -> Result<Glob, globset::Error> {
        let glob = match anchored(pattern) {
            Some(rest) => rest.to_owned(),
            None if pattern.trim_end_matches('/').contains('/') => pattern.to_owned(),
            None => format!("**/{pattern}"),
        };
        GlobBuilder::new(&glob).literal_separator(true).backslash_escape(true).build()
    }
}

/// Whether the symlink at `path`, which is `name` in the package, climbs above the package's root.
fn leads_out(files: &dyn Files, path: &str, name: &str) -> Result<bool, FileError> {
    if files.size(path)? > LONGEST_SYMLINK {
        return Ok(false);
    }
    let step = |depth: usize, part: &[u8]| match part {
        b"" | b"." => Some(depth),
        b".." => depth.checked_sub(1),
        _ => Some(depth + 1),
    };
    Ok(files.read(path)?.split(|byte| *byte == b'/').try_fold(name.matches('/').count(), step).is_none())
}

fn target_of(files: &dyn Files, link: &str) -> Option<Found> {
    Lookup { files, directory: "", typed: link, at: Default::default() }.follow(link).ok()?
}

fn anchored(pattern: &str) -> Option<&str> {
    pattern.strip_prefix("./").or_else(|| pattern.strip_prefix('/'))
}

//! Finds what a path in driftless.yaml names, without ever leaving the repository.

use std::collections::BTreeSet;

use globset::{Glob, GlobSet};

use crate::path::{join, parent};
use crate::templated::Flaw;
use crate::templated::tree::Span;
use crate::wording::{excerpt, nearest};
use crate::{Entry, EntryKind, FileError, Files};

const MAX_SYMLINKS: usize = 16;
/// Linux's `PATH_MAX`. Git takes a symlink of any length.
pub(crate) const LONGEST_SYMLINK: u64 = 4096;
pub const MAX_FILE_BYTES: u64 = 4 << 20;
pub const FILE_NAMES: [&str; 2] = ["driftless.yaml", "driftless.yml"];

#[derive(Clone, Debug)]
pub(crate) struct Found {
    /// From the repository's root, with no symlink in it.
    pub path: String,
    pub entry: Entry,
}

impl Found {
    pub fn is_zip(&self) -> bool {
        self.is_file() && [".zip", ".jar"].iter().any(|extension| self.path.to_lowercase().ends_with(extension))
    }

    fn is_file(&self) -> bool {
        matches!(self.entry.kind, EntryKind::File | EntryKind::Executable)
    }
}

/// A path or a pattern at its place in a file.
#[derive(Clone, Copy)]
pub(crate) struct Lookup<'a> {
    pub files: &'a dyn Files,
    pub directory: &'a str,
    pub typed: &'a str,
    pub at: Span,
}

impl Lookup<'_> {
    pub fn flaw(&self, what: &str) -> Flaw {
        Flaw::new(self.at, format!("`{}` {what}", excerpt(self.typed)))
    }

    pub fn unreadable(&self, error: FileError) -> Flaw {
        Flaw::new(self.at, error.to_string())
    }

    pub fn find(&self) -> Result<Found, Flaw> {
        if self.typed.trim().is_empty() {
            return Err(Flaw::new(self.at, "the path is empty").hint("`.` is this file's directory"));
        }
        let path = self.normalise(self.directory, self.typed)?;
        self.follow(&path)?.ok_or_else(|| self.flaw("does not exist").hint(self.instead_of(&path)))
    }

    fn instead_of(&self, path: &str) -> String {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        let siblings = self.files.list(parent).unwrap_or_default();
        match nearest(name, &siblings.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>()) {
            _ if path.contains('\\') => "write paths with `/`".to_owned(),
            Some(sibling) => format!("did you mean `{sibling}`?"),
            None => format!(
                "paths are relative to their file, and git has no {}; is it ignored or not added?",
                excerpt(path)
            ),
        }
    }

    fn normalise(&self, directory: &str, path: &str) -> Result<String, Flaw> {
        let outside = || self.flaw("leads outside the repository").hint("give a path relative to this file");
        if path.starts_with('/') {
            return Err(outside());
        }
        let mut steps = Vec::new();
        for step in directory.split('/').chain(path.split('/')) {
            match step {
                "" | "." => {}
                ".." => drop(steps.pop().ok_or_else(outside)?),
                step => steps.push(step),
            }
        }
        Ok(steps.join("/"))
    }

    fn entry(&self, path: &str) -> Result<Option<Entry>, Flaw> {
        self.files.entry(path).map_err(|error| self.unreadable(error))
    }

    fn size(&self, path: &str) -> Result<u64, Flaw> {
        self.files.size(path).map_err(|error| self.unreadable(error))
    }

    pub fn follow(&self, path: &str) -> Result<Option<Found>, Flaw> {
        let mut path = path.to_owned();
        for _ in 0..=MAX_SYMLINKS {
            // The longest part of the path that exists.
            let mut part = path.as_str();
            let entry = loop {
                match (self.entry(part)?, part.rsplit_once('/')) {
                    (Some(entry), _) => break entry,
                    (None, Some((parent, _))) => part = parent,
                    (None, None) => return Ok(None),
                }
            };
            match entry.kind {
                EntryKind::Symlink if self.size(part)? > LONGEST_SYMLINK => {
                    return Err(self.flaw(&format!("goes through {part}, a symlink that is too long to be a path")));
                }
                EntryKind::Symlink => {
                    let target = self.files.read(part).map_err(|error| self.unreadable(error))?;
                    let target = format!("{}{}", String::from_utf8_lossy(&target), &path[part.len()..]);
                    path = self
                        .normalise(parent(part), &target)
                        .map_err(|flaw| flaw.hint(format!("{part} is a symlink to a place outside it")))?;
                }
                _ if part == path => return Ok(Some(Found { path, entry })),
                EntryKind::Submodule => return Err(self.flaw(&format!("is inside the submodule {part}"))),
                _ => return Ok(None),
            }
        }
        Err(self.flaw(&format!("goes through more than {MAX_SYMLINKS} symlinks")))
    }

    /// Without a byte-order mark.
    pub fn bytes(&self, found: &Found) -> Result<Vec<u8>, Flaw> {
        if !found.is_file() {
            return Err(Flaw::new(self.at, format!("{} is not a file", found.path)));
        }
        if self.size(&found.path)? > MAX_FILE_BYTES {
            return Err(Flaw::new(self.at, format!("{} is larger than {} MiB", found.path, MAX_FILE_BYTES >> 20)));
        }
        let bytes = self.files.read(&found.path).map_err(|error| self.unreadable(error))?;
        Ok(bytes.strip_prefix("\u{feff}".as_bytes()).map(<[u8]>::to_vec).unwrap_or(bytes))
    }

    pub fn read(&self, found: &Found) -> Result<String, Flaw> {
        String::from_utf8(self.bytes(found)?).map_err(|error| {
            let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|byte| *byte == b'\n').count();
            Flaw::new(self.at, format!("line {line} of {} is not UTF-8", found.path)).hint("save the file as UTF-8")
        })
    }

    /// The files that it matches as a glob, sorted. `driftless.yaml` also matches `driftless.yml`.
    pub fn glob(&self) -> Result<Vec<Found>, Flaw> {
        // The directory's own name is no pattern, even if it looks like one.
        let pattern = self.normalise(&globset::escape(self.directory), self.typed)?;
        let steps: Vec<&str> = pattern.split('/').collect();
        let mut paths = BTreeSet::from([String::new()]);
        for (index, step) in steps.iter().enumerate() {
            paths = match *step {
                "**" => self.with_descendants(paths)?,
                name if FILE_NAMES.contains(&name) && index + 1 == steps.len() => {
                    paths.iter().flat_map(|path| FILE_NAMES.map(|name| join(path, name))).collect()
                }
                step if step.contains(['*', '?', '[', '{']) => self.children(&paths, step)?,
                name => paths.iter().map(|path| join(path, name)).collect(),
            };
        }
        let found = paths.iter().filter_map(|path| self.follow(path).transpose()).collect::<Result<Vec<_>, _>>()?;
        if found.is_empty() {
            return Err(self
                .flaw("matches no file")
                .hint("patterns are relative to this file, and see only what git does"));
        }
        Ok(found)
    }

    /// A directory's entries, by their paths without symlinks, so that links cannot multiply the ways to one place.
    fn listing(&self, path: &str) -> Result<Vec<Found>, Flaw> {
        let Some(directory) = self.follow(path)?.filter(|found| found.entry.kind == EntryKind::Directory) else {
            return Ok(Vec::new());
        };
        let entries = self.files.list(&directory.path).map_err(|error| self.unreadable(error))?;
        Ok(entries.into_iter().map(|(name, entry)| Found { path: join(&directory.path, &name), entry }).collect())
    }

    fn children(&self, parents: &BTreeSet<String>, step: &str) -> Result<BTreeSet<String>, Flaw> {
        let glob = Glob::new(step).map_err(|error| self.flaw(&format!("is not a glob: {}", error.kind())))?;
        // `Glob::compile_matcher` would panic on a pattern that is too large.
        let matcher = GlobSet::new([glob]).map_err(|_| self.flaw("is too complex a glob"))?;
        let matches = |path: &String| path.rsplit('/').next().is_some_and(|name| matcher.is_match(name));
        let mut children = BTreeSet::new();
        for parent in parents {
            children.extend(self.listing(parent)?.into_iter().map(|found| found.path).filter(matches));
        }
        Ok(children)
    }

    fn with_descendants(&self, directories: BTreeSet<String>) -> Result<BTreeSet<String>, Flaw> {
        let (mut pending, mut all) = (Vec::from_iter(directories), BTreeSet::new());
        while let Some(path) = pending.pop() {
            if all.insert(path.clone()) {
                let inside = self.listing(&path)?.into_iter().filter(|found| found.entry.kind == EntryKind::Directory);
                pending.extend(inside.map(|found| found.path));
            }
        }
        Ok(all)
    }
}

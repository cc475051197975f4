//! A read-only view of one commit, or of the working tree.

use std::io::Write;

use crate::ObjectId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Executable,
    Symlink,
    Directory,
    Submodule,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub kind: EntryKind,
    /// Its git object id. A clean working tree gives the same ids as its commit.
    pub id: ObjectId,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot read {path}: {reason}")]
pub struct FileError {
    pub path: String,
    pub reason: String,
}

/// Paths are normalised, use `/`, and start at the repository's root, which is `""`. Symlinks are never followed.
pub trait Files: Send + Sync {
    fn entry(&self, path: &str) -> Result<Option<Entry>, FileError>;

    /// A directory's children, sorted by name.
    fn list(&self, directory: &str) -> Result<Vec<(String, Entry)>, FileError>;

    /// A file's length in bytes, without reading it.
    fn size(&self, path: &str) -> Result<u64, FileError>;

    /// Writes out a file's bytes, or a symlink's target.
    fn copy(&self, path: &str, to: &mut dyn Write) -> Result<(), FileError>;

    /// Whether there is one at any depth of the directory.
    fn has_symlinks(&self, directory: &str) -> Result<bool, FileError> {
        let mut pending = vec![directory.to_owned()];
        while let Some(parent) = pending.pop() {
            for (name, entry) in self.list(&parent)? {
                match entry.kind {
                    EntryKind::Symlink => return Ok(true),
                    EntryKind::Directory => pending.push(crate::path::join(&parent, &name)),
                    _ => {}
                }
            }
        }
        Ok(false)
    }

    fn read(&self, path: &str) -> Result<Vec<u8>, FileError> {
        let mut bytes = Vec::new();
        self.copy(path, &mut bytes)?;
        Ok(bytes)
    }
}

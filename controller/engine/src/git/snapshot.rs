//! The files of one commit, or of the working tree at one moment.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use driftless_core::{Entry, EntryKind, FileError, Files};
use git2::{ErrorCode, ObjectType, Oid, Repository};
use lru::LruCache;
use parking_lot::Mutex;

use super::blob;

const KNOWN_TREES: NonZeroUsize = NonZeroUsize::new(20_000).unwrap();

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub mode: u32,
    pub id: Oid,
}

impl Node {
    pub const FILE: u32 = 0o100_644;
    pub const EXECUTABLE: u32 = 0o100_755;
    pub const SYMLINK: u32 = 0o120_000;
    pub const DIRECTORY: u32 = 0o040_000;
    pub const SUBMODULE: u32 = 0o160_000;

    fn entry(self) -> Entry {
        let kind = match self.mode {
            Self::EXECUTABLE => EntryKind::Executable,
            Self::SYMLINK => EntryKind::Symlink,
            Self::DIRECTORY => EntryKind::Directory,
            Self::SUBMODULE => EntryKind::Submodule,
            _ => EntryKind::File,
        };
        Entry { kind, id: self.id.to_string().into() }
    }
}

pub(super) type Directory = BTreeMap<Vec<u8>, Node>;

/// Content that is not in git's object database.
pub(super) enum Edit {
    OnDisk {
        file: PathBuf,
        size: u64,
    },
    /// A symlink's target, or text whose line ends git would convert.
    InMemory(Vec<u8>),
}

pub(super) struct Snapshot {
    repository: Mutex<Repository>,
    root: Oid,
    /// Each directory is parsed once. libgit2 does not cache a large one, and would parse it for each of its children.
    directories: Mutex<HashMap<Oid, Arc<Directory>>>,
    edits: HashMap<Oid, Edit>,
}

impl Snapshot {
    pub fn new(repository: Repository, root: Oid) -> Self {
        Self::edited(repository, root, HashMap::new(), HashMap::new())
    }

    pub fn edited(
        repository: Repository,
        root: Oid,
        directories: HashMap<Oid, Arc<Directory>>,
        edits: HashMap<Oid, Edit>,
    ) -> Self {
        Self { repository: Mutex::new(repository), root, directories: Mutex::new(directories), edits }
    }

    fn with_git<T>(&self, read: impl FnOnce(&Repository) -> Result<T, git2::Error>) -> io::Result<T> {
        read(&self.repository.lock()).map_err(|error| match error.code() {
            ErrorCode::NotFound => io::Error::other("the clone lacks its content; clone without --filter"),
            _ => io::Error::other(error.message()),
        })
    }

    fn directory(&self, id: Oid) -> io::Result<Arc<Directory>> {
        let directory = self.parse(id)?;
        self.directories.lock().insert(id, directory.clone());
        Ok(directory)
    }

    fn parse(&self, id: Oid) -> io::Result<Arc<Directory>> {
        if let Some(directory) = self.directories.lock().get(&id) {
            return Ok(directory.clone());
        }
        self.with_git(|repository| {
            let tree = repository.find_tree(id)?;
            let node = |entry: &git2::TreeEntry<'_>| Node { mode: entry.filemode().cast_unsigned(), id: entry.id() };
            Ok(Arc::new(tree.iter().map(|entry| (entry.name_bytes().to_vec(), node(&entry))).collect()))
        })
    }

    /// Asked of all code at each commit, so it keeps no directory, and the answers outlast the snapshot.
    fn holds_symlinks(&self, tree: Oid) -> io::Result<bool> {
        static KNOWN: LazyLock<Mutex<LruCache<Oid, bool>>> =
            LazyLock::new(|| Mutex::new(LruCache::sparse(KNOWN_TREES)));
        if let Some(known) = KNOWN.lock().get(&tree) {
            return Ok(*known);
        }
        let (mut pending, mut visited, mut found) = (vec![tree], HashSet::new(), false);
        while let Some(id) = pending.pop().filter(|_| !found) {
            for node in self.parse(id)?.values() {
                found |= node.mode == Node::SYMLINK;
                pending.extend((node.mode == Node::DIRECTORY && visited.insert(node.id)).then_some(node.id));
            }
        }
        KNOWN.lock().put(tree, found);
        Ok(found)
    }

    fn find(&self, path: &str) -> io::Result<Option<Node>> {
        let mut node = Node { mode: Node::DIRECTORY, id: self.root };
        for name in path.split_terminator('/') {
            if node.mode != Node::DIRECTORY {
                return Ok(None);
            }
            match self.directory(node.id)?.get(name.as_bytes()) {
                Some(child) => node = *child,
                None => return Ok(None),
            }
        }
        Ok(Some(node))
    }

    fn expect(&self, path: &str, directory: bool) -> io::Result<Oid> {
        let node = self.find(path)?.ok_or_else(|| io::Error::other("there is no such path in git"))?;
        match (node.mode, directory) {
            (Node::SUBMODULE, _) => Err(io::Error::other("it is a submodule")),
            (Node::DIRECTORY, false) => Err(io::Error::other("it is a directory")),
            (Node::DIRECTORY, true) | (_, false) => Ok(node.id),
            (_, true) => Err(io::Error::other("it is not a directory")),
        }
    }

    fn blob_size(&self, id: Oid) -> io::Result<u64> {
        match self.edits.get(&id) {
            Some(Edit::OnDisk { size, .. }) => Ok(*size),
            Some(Edit::InMemory(bytes)) => Ok(bytes.len() as u64),
            None => self.with_git(|repository| Ok(repository.odb()?.read_header(id)?.0 as u64)),
        }
    }

    fn copy_blob(&self, id: Oid, to: &mut dyn Write) -> io::Result<()> {
        match self.edits.get(&id) {
            Some(Edit::InMemory(bytes)) => to.write_all(bytes),
            Some(Edit::OnDisk { file, .. }) => {
                io::copy(&mut File::open(file)?, to)?;
                // Packages are remembered by id, so other bytes must never pass under this one.
                let unchanged = Oid::hash_file(ObjectType::Blob, file).is_ok_and(|now| now == id);
                if unchanged { Ok(()) } else { Err(io::Error::other("it was edited meanwhile; try again")) }
            }
            None if self.blob_size(id)? < blob::LARGE => {
                to.write_all(&self.with_git(|repository| Ok(repository.odb()?.read(id)?.data().to_vec()))?)
            }
            None => {
                let common_dir = self.repository.lock().commondir().to_owned();
                blob::copy_large(&common_dir, id, to)
            }
        }
    }
}

fn at(path: &str) -> impl FnOnce(io::Error) -> FileError {
    move |error| FileError { path: path.to_owned(), reason: error.to_string() }
}

impl Files for Snapshot {
    fn entry(&self, path: &str) -> Result<Option<Entry>, FileError> {
        Ok(self.find(path).map_err(at(path))?.map(Node::entry))
    }

    fn list(&self, directory: &str) -> Result<Vec<(String, Entry)>, FileError> {
        let children = self.expect(directory, true).and_then(|id| self.directory(id)).map_err(at(directory))?;
        // A name that is not UTF-8 is listed, so that its neighbours can be, but nothing is found under it.
        Ok(children.iter().map(|(name, node)| (String::from_utf8_lossy(name).into_owned(), node.entry())).collect())
    }

    fn has_symlinks(&self, directory: &str) -> Result<bool, FileError> {
        self.expect(directory, true).and_then(|id| self.holds_symlinks(id)).map_err(at(directory))
    }

    fn size(&self, path: &str) -> Result<u64, FileError> {
        self.expect(path, false).and_then(|id| self.blob_size(id)).map_err(at(path))
    }

    fn copy(&self, path: &str, to: &mut dyn Write) -> Result<(), FileError> {
        self.expect(path, false).and_then(|id| self.copy_blob(id, to)).map_err(at(path))
    }
}

//! The working tree as git would commit it, worked out in memory.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::{IndexEntryExtendedFlag, Mempack, ObjectType, Odb, Oid, Repository, StatusOptions, StatusShow};
use itertools::Itertools;

use super::error::Result;
use super::snapshot::{Directory, Edit, Node, Snapshot};
use super::store::Store;
use crate::ports::OriginError;

/// Converting line ends takes a copy in memory. A larger file is taken as it is.
const CONVERTIBLE: u64 = 32 << 20;

pub(super) fn uncommitted(repository: &Repository) -> Result<Vec<String>> {
    let paths = changed(repository, StatusShow::IndexAndWorkdir)?;
    Ok(paths.iter().map(|path| String::from_utf8_lossy(path).into_owned()).sorted().dedup().collect())
}

fn changed(repository: &Repository, show: StatusShow) -> Result<Vec<Vec<u8>>> {
    let mut options = StatusOptions::new();
    options.show(show).include_untracked(true).recurse_untracked_dirs(true).include_ignored(false).update_index(false);
    let index = repository.index()?;
    let is_outside_sparse_checkout = |path: &[u8]| {
        let entry = index.get_path(Path::new(OsStr::from_bytes(path)), 0);
        entry.is_some_and(|entry| IndexEntryExtendedFlag::from_bits_truncate(entry.flags_extended).is_skip_worktree())
    };
    let statuses = repository.statuses(Some(&mut options))?;
    Ok(statuses
        .iter()
        .filter(|entry| !(entry.status() == git2::Status::WT_DELETED && is_outside_sparse_checkout(entry.path_bytes())))
        .map(|entry| entry.path_bytes().strip_suffix(b"/").unwrap_or(entry.path_bytes()).to_vec())
        .collect())
}

pub(super) fn snapshot(store: &dyn Store) -> Result<Snapshot> {
    let repository = store.open()?;
    let Some(root) = repository.workdir() else {
        return Err(OriginError::new(format!("{store} has no working tree")).with_hint("name a commit with --rev"));
    };
    let index = repository.index()?;
    let mut files: BTreeMap<_, _> =
        index.iter().map(|entry| (entry.path, Node { mode: entry.mode, id: entry.id })).collect();

    // Git's conversions only run on the way into an object database, so this handle gets one in memory.
    let (converter, memory) = (store.open()?, Odb::new()?);
    let mempack = memory.add_new_mempack_backend(1)?;
    converter.set_odb(&memory)?;
    let config = repository.config()?;
    let mut reader = Reader {
        repository: &repository,
        converter: &converter,
        mempack,
        trusts_run_bit: config.get_bool("core.filemode").unwrap_or(true),
        has_symlinks: config.get_bool("core.symlinks").unwrap_or(true),
        edits: HashMap::new(),
    };
    for path in changed(&repository, StatusShow::Workdir)? {
        let file = root.join(OsStr::from_bytes(&path));
        let node = reader.read(&file, files.remove(&path));
        let node = node.map_err(|error| error.context(format_args!("cannot read {}", file.display())))?;
        files.extend(node.map(|node| (path, node)));
    }
    let edits = reader.edits;

    let mut directories = HashMap::new();
    let files = files.iter().map(|(path, node)| (path.as_slice(), *node)).collect_vec();
    let tree = build_directory(&files, &mut directories)?;
    Ok(Snapshot::edited(repository, tree, directories, edits))
}

struct Reader<'a> {
    repository: &'a Repository,
    converter: &'a Repository,
    mempack: Mempack<'a>,
    trusts_run_bit: bool,
    has_symlinks: bool,
    edits: HashMap<Oid, Edit>,
}

impl Reader<'_> {
    /// What `git add` would put in the place of `staged`.
    fn read(&mut self, file: &Path, staged: Option<Node>) -> Result<Option<Node>> {
        let metadata = match fs::symlink_metadata(file) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
            metadata => metadata?,
        };
        // A directory on the way has become a symlink, and git does not look behind those.
        if file.parent().is_some_and(|parent| parent.canonicalize().is_ok_and(|real| real != parent)) {
            return Ok(None);
        }
        if metadata.is_dir() {
            let commit = Repository::open(file).and_then(|nested| nested.refname_to_id("HEAD"));
            return Ok(commit.ok().map(|id| Node { mode: Node::SUBMODULE, id }));
        }
        let mode = match staged.map(|node| node.mode) {
            _ if metadata.is_symlink() => Node::SYMLINK,
            _ if !metadata.is_file() => return Ok(None),
            Some(Node::SYMLINK) if !self.has_symlinks => Node::SYMLINK,
            Some(Node::EXECUTABLE) if !self.trusts_run_bit => Node::EXECUTABLE,
            _ if self.trusts_run_bit && metadata.permissions().mode() & 0o100 != 0 => Node::EXECUTABLE,
            _ => Node::FILE,
        };
        let on_disk = || Edit::OnDisk { file: PathBuf::from(file), size: metadata.len() };
        let (id, edit) = if metadata.is_symlink() {
            let target = fs::read_link(file)?.into_os_string().into_vec();
            (Oid::hash_object(ObjectType::Blob, &target)?, Edit::InMemory(target))
        } else if metadata.len() > CONVERTIBLE {
            (Oid::hash_file(ObjectType::Blob, file)?, on_disk())
        } else {
            let (id, bytes) = self.convert(file, staged)?;
            (id, if bytes.len() as u64 == metadata.len() { on_disk() } else { Edit::InMemory(bytes) })
        };
        self.edits.insert(id, edit);
        Ok(Some(Node { mode, id }))
    }

    fn convert(&self, file: &Path, staged: Option<Node>) -> Result<(Oid, Vec<u8>)> {
        // Git leaves CRLF alone where the staged file has it, so the converter must be able to see that file.
        if let Some(blob) = staged.and_then(|node| self.repository.find_blob(node.id).ok()) {
            self.converter.blob(blob.content())?;
        }
        let id = self.converter.blob_path(file)?;
        let bytes = self.converter.odb()?.read(id)?.data().to_vec();
        self.mempack.reset()?;
        Ok((id, bytes))
    }
}

/// Hashes a directory as git does. `files` are relative to it and sorted by path, which is git's order for trees too.
fn build_directory(files: &[(&[u8], Node)], directories: &mut HashMap<Oid, Arc<Directory>>) -> Result<Oid> {
    let mut directory = Directory::new();
    let mut object = Vec::new();
    for group in files.chunk_by(|(one, _), (next, _)| first_name(one) == first_name(next)) {
        let (path, mut node) = group[0];
        let name = first_name(path);
        if name.len() < path.len() {
            let inside = group.iter().filter_map(|(path, node)| Some((path.get(name.len() + 1..)?, *node)));
            node = Node { mode: Node::DIRECTORY, id: build_directory(&inside.collect_vec(), directories)? };
        }
        object.extend([format!("{:o} ", node.mode).as_bytes(), name, b"\0", node.id.as_bytes()].concat());
        directory.insert(name.to_vec(), node);
    }
    let id = Oid::hash_object(ObjectType::Tree, &object)?;
    directories.insert(id, Arc::new(directory));
    Ok(id)
}

fn first_name(path: &[u8]) -> &[u8] {
    path.split(|byte| *byte == b'/').next().unwrap_or(path)
}

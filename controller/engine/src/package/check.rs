//! Finds what would make a package wrong, or make Lambda refuse it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, BufWriter, Write};

use driftless_core::model::{Filter, Selected, Source};
use driftless_core::{EntryKind, Files};
use tempfile::TempPath;
use zip::ZipArchive;

use super::archive::{Packed, temporary};
use super::{PackageError, Result};

/// Lambda's limit, in bytes.
pub(super) const MAX_UNZIPPED: u64 = 250 << 20;
/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// A file or symlink of a package.
pub(super) struct Member {
    /// From the repository's root.
    pub path: String,
    /// From the package's root.
    pub name: String,
    pub kind: EntryKind,
    /// Where a symlink points.
    pub target: Option<String>,
}

/// Makes every check of packaging that needs no AWS, on a source and its parts.
pub fn inspect(files: &dyn Files, source: &Source) -> Result<()> {
    match source {
        Source::Directory { path, filter, .. } => directory(files, path, filter).map(drop),
        Source::Zip { path, .. } => committed_zip(files, path).map(drop),
        _ => source.parts().into_iter().try_for_each(|part| inspect(files, part)),
    }
}

/// The directory's members, sorted by name.
pub(super) fn directory(files: &dyn Files, root: &str, filter: &Filter) -> Result<Vec<Member>> {
    if files.entry(root)?.is_some_and(|entry| entry.kind == EntryKind::Submodule) {
        return Err(submodule(root));
    }
    let shown = if root.is_empty() { "." } else { root };
    let mut members = Vec::new();
    let mut total = 0;
    for Selected { name, path, entry } in filter.select(files, root)? {
        if entry.kind == EntryKind::Submodule {
            return Err(submodule(&path));
        }
        if name.contains(char::REPLACEMENT_CHARACTER) && files.entry(&path)?.is_none() {
            return Err(PackageError::refused(&path, "has a name that is not UTF-8", "rename it, or exclude it"));
        }
        let size = files.size(&path)?;
        total += size;
        refuse_too_large(shown, total)?;
        refuse_lfs_pointer(files, &path, size)?;
        let target = (entry.kind == EntryKind::Symlink).then(|| link_target(files, &path)).transpose()?;
        members.push(Member { path, name, kind: entry.kind, target });
    }
    if members.is_empty() {
        return Err(PackageError::refused(shown, "has no files to package", "check `include` and `exclude`"));
    }
    members.sort_by(|one, other| one.name.cmp(&other.name));
    refuse_escaping_links(&members)?;
    Ok(members)
}

pub(super) fn committed_zip(files: &dyn Files, path: &str) -> Result<Packed> {
    let size = files.size(path)?;
    refuse_too_large(path, size)?;
    refuse_lfs_pointer(files, path, size)?;
    let (file, copy) = temporary()?.into_parts();
    let mut file = BufWriter::new(file);
    files.copy(path, &mut file)?;
    file.flush()?;
    zip(path, copy)
}

/// Checks a zip that someone else built, by its table of contents.
pub(super) fn zip(name: &str, file: TempPath) -> Result<Packed> {
    let not_a_zip =
        |_| PackageError::refused(name, "is not a zip file", "check that the build wrote all of it, as a zip");
    let archive = ZipArchive::new(BufReader::new(File::open(&file)?)).map_err(not_a_zip)?;
    if archive.is_empty() {
        return Err(PackageError::refused(name, "is an empty zip", "check what the build puts into it"));
    }
    let mut total = 0_u64;
    for index in 0..archive.len() {
        total = total.saturating_add(archive.by_index_data(index).map_err(not_a_zip)?.size());
    }
    refuse_too_large(name, total)?;
    Ok(Packed::of_file(file)?)
}

fn submodule(path: &str) -> PackageError {
    let hint = "commit its files, exclude it, or build the zip in CI and name it with an s3:// URL";
    PackageError::refused(path, "is a git submodule, whose files are not in this repository", hint)
}

fn refuse_too_large(path: &str, size: u64) -> Result<()> {
    if size <= MAX_UNZIPPED {
        return Ok(());
    }
    let hint = "leave out what the function does not need, or deploy a container image";
    Err(PackageError::refused(path, "is over Lambda's limit of 250 MB unzipped", hint))
}

fn refuse_lfs_pointer(files: &dyn Files, path: &str, size: u64) -> Result<()> {
    // A pointer holds a URL and a SHA-256, and its format keeps it under 1024 bytes.
    if (100..1024).contains(&size) && files.read(path)?.starts_with(b"version https://git-lfs.github.com/spec/") {
        let hint = "take the file out of LFS, or build the zip in CI and name it with an s3:// URL";
        return Err(PackageError::refused(path, "is a Git LFS pointer, not the file that it stands for", hint));
    }
    Ok(())
}

fn link_target(files: &dyn Files, path: &str) -> Result<String> {
    String::from_utf8(files.read(path)?)
        .map_err(|_| PackageError::refused(path, "is a symlink to a name that is not UTF-8", "rename its target"))
}

fn refuse_escaping_links(members: &[Member]) -> Result<()> {
    let links: HashMap<&str, &str> =
        members.iter().filter_map(|member| Some((member.name.as_str(), member.target.as_deref()?))).collect();
    for member in members {
        if let Some(target) = &member.target
            && let Err(fault) = follow(&member.name, &links)
        {
            let hint = "point it at something in the repository, or exclude it";
            return Err(PackageError::refused(&member.path, format!("is a symlink to {target}, which {fault}"), hint));
        }
    }
    Ok(())
}

/// Walks a path as the kernel would: `..` after a symlink starts from where that link led.
fn follow<'a>(name: &'a str, links: &HashMap<&str, &'a str>) -> Result<(), &'static str> {
    const LEAVES: &str = "leads out of the package";
    let mut ahead: Vec<&str> = name.rsplit('/').collect();
    let mut here = Vec::new();
    let mut followed = 0;
    while let Some(part) = ahead.pop() {
        match part {
            "" | "." => {}
            ".." => drop(here.pop().ok_or(LEAVES)?),
            _ => {
                here.push(part);
                let Some(target) = links.get(here.join("/").as_str()) else { continue };
                followed += 1;
                if target.starts_with('/') {
                    return Err(LEAVES);
                } else if followed > MAX_LINKS {
                    return Err("leads round in a circle");
                }
                here.pop();
                ahead.extend(target.rsplit('/'));
            }
        }
    }
    Ok(())
}

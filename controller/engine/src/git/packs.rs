//! Moves history about on disk, where libgit2 has no fetch to do it with.

use std::fs;
use std::io::Write;

use git2::{Oid, Repository, Revwalk};

use super::error::{Result, found};
use super::store::{Want, full_name};

/// Writes the walk's commits and their files into a new pack in `to`, and returns its name.
pub(super) fn write(from: &Repository, walk: &mut Revwalk<'_>, to: &Repository) -> Result<String> {
    let mut pack = from.packbuilder()?;
    pack.insert_walk(walk)?;
    if pack.object_count() > 0 {
        pack.write(&to.commondir().join("objects/pack"), 0)?;
    }
    Ok(pack.name()?.unwrap_or_default().to_owned())
}

/// The commits whose parents a shallow clone lacks.
pub(super) fn shallow_ends(repository: &Repository) -> Result<Vec<Oid>> {
    if !repository.is_shallow() {
        return Ok(Vec::new());
    }
    Ok(fs::read_to_string(repository.commondir().join("shallow"))?.lines().map(str::parse).collect::<Result<_, _>>()?)
}

pub(super) fn set_shallow_ends(repository: &Repository, ends: &[Oid]) -> Result<()> {
    let path = repository.commondir().join("shallow");
    if ends.is_empty() {
        path.exists().then(|| fs::remove_file(path)).transpose()?;
        return Ok(());
    }
    let mut file = tempfile::NamedTempFile::new_in(repository.commondir())?;
    ends.iter().try_for_each(|end| writeln!(file, "{end}"))?;
    file.persist(path).map_err(|error| error.error)?;
    Ok(())
}

/// Fetches from a repository on this machine. libgit2 cannot deepen from one, so a shallow clone gets all its history.
pub(super) fn fetch(from: &Repository, to: &Repository, want: Want) -> Result<Option<Oid>> {
    let mut walk = from.revwalk()?;
    let mut named = None;
    match want {
        Want::Named(name) => {
            let Some(reference) = full_name(&name, |name| from.find_reference(name).ok())? else { return Ok(None) };
            let commit = *named.insert(reference.peel_to_commit()?.id());
            if to.odb()?.exists(commit) {
                return Ok(named);
            }
            walk.push(commit)?;
        }
        Want::Commit(commit) => drop(found(walk.push(commit))?),
        Want::Tips => ["refs/heads/*", "refs/tags/*"].iter().try_for_each(|glob| walk.push_glob(glob))?,
        Want::Depth(_) | Want::Everything => {}
    }
    let source = from.odb()?;
    let (completed, mut ends): (Vec<_>, Vec<_>) = shallow_ends(to)?.into_iter().partition(|end| source.exists(*end));
    completed.iter().try_for_each(|end| walk.push(*end))?;
    if !to.is_shallow() {
        let tips = to.references()?.filter_map(|reference| Some(reference.ok()?.peel_to_commit().ok()?.id()));
        tips.filter(|tip| source.exists(*tip)).try_for_each(|tip| walk.hide(tip))?;
    }
    write(from, &mut walk, to)?;
    if to.is_shallow() {
        let copied = to.odb()?;
        ends.extend(shallow_ends(from)?.into_iter().filter(|end| copied.exists(*end)));
        set_shallow_ends(to, &ends)?;
    }
    Ok(named)
}

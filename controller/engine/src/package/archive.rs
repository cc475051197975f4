//! Writes zips whose bytes follow from their files' names, kinds and contents, and from nothing else.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use driftless_core::{Digest, EntryKind, Files};
use flate2::Compression;
use flate2::write::DeflateEncoder;
use sha2::{Digest as _, Sha256};
use tempfile::{NamedTempFile, TempPath};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, System, ZipWriter};

use super::Result;
use super::check::Member;

/// Deflate's output can depend on how its input is cut up, so it always gets pieces of this size.
const PIECE: usize = 256 << 10;

/// An artifact's bytes, in a file that is deleted on drop.
pub(super) struct Packed {
    pub file: TempPath,
    pub size: u64,
    pub sha256: Digest,
}

impl Packed {
    pub fn of_file(file: TempPath) -> io::Result<Self> {
        let mut hasher = Hasher(Sha256::new());
        let size = io::copy(&mut io::BufReader::with_capacity(PIECE, File::open(&file)?), &mut hasher)?;
        Ok(Self { file, size, sha256: Digest(hasher.0.finalize().into()) })
    }

    pub fn of_bytes(bytes: &[u8]) -> io::Result<Self> {
        let mut file = temporary()?;
        file.write_all(bytes)?;
        Self::of_file(file.into_temp_path())
    }
}

struct Hasher(Sha256);

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn temporary() -> io::Result<NamedTempFile> {
    NamedTempFile::with_prefix("driftless-package-")
}

pub(super) fn zip(files: &dyn Files, members: &[Member]) -> Result<Packed> {
    let (file, path) = temporary()?.into_parts();
    let mut zip = ZipWriter::new(BufWriter::new(file));
    let fixed = SimpleFileOptions::DEFAULT.system(System::Unix).last_modified_time(DateTime::DEFAULT);
    for member in members {
        if let Some(target) = &member.target {
            zip.add_symlink(&member.name, target, fixed.unix_permissions(0o777))?;
            continue;
        }
        // Lambda runs code as a user who does not own it.
        let options = fixed.unix_permissions(if member.kind == EntryKind::Executable { 0o755 } else { 0o644 });
        let mut writer = MemberWriter { zip: &mut zip, unstarted: Some((&member.name, options)), piece: Vec::new() };
        files.copy(&member.path, &mut writer)?;
        writer.write_piece()?;
    }
    zip.finish()?.flush()?;
    Ok(Packed::of_file(path)?)
}

/// Holds a file back until its first piece shows whether it is worth compressing.
struct MemberWriter<'a, W: Write + Seek> {
    zip: &'a mut ZipWriter<W>,
    unstarted: Option<(&'a str, SimpleFileOptions)>,
    piece: Vec<u8>,
}

impl<W: Write + Seek> MemberWriter<'_, W> {
    fn write_piece(&mut self) -> io::Result<()> {
        if let Some((name, options)) = self.unstarted.take() {
            let options = if self.piece.len() == PIECE && !shrinks(&self.piece)? {
                options.compression_method(CompressionMethod::Stored)
            } else {
                options.compression_method(CompressionMethod::Deflated).compression_level(Some(6))
            };
            self.zip.start_file(name, options)?;
        }
        self.zip.write_all(&self.piece)?;
        self.piece.clear();
        Ok(())
    }
}

impl<W: Write + Seek> Write for MemberWriter<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(PIECE - self.piece.len());
        self.piece.extend_from_slice(&bytes[..taken]);
        if self.piece.len() == PIECE {
            self.write_piece()?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn shrinks(sample: &[u8]) -> io::Result<bool> {
    let mut trial = DeflateEncoder::new(Vec::new(), Compression::new(2));
    trial.write_all(sample)?;
    Ok(trial.finish()?.len() < sample.len() / 20 * 19)
}

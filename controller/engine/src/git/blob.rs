//! Streams large files out of git. libgit2 can only hold them whole, and a package may be 250 MB.
//!
//! The formats are those of git's `gitformat-pack` and `gitformat-loose`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use flate2::read::ZlibDecoder;
use git2::{Oid, Repository};
use parking_lot::Mutex;

/// A file of this many bytes is worth streaming.
pub(super) const LARGE: u64 = 4 << 20;

pub(super) fn copy_large(common_dir: &Path, id: Oid, to: &mut dyn Write) -> io::Result<()> {
    let objects = common_dir.join("objects");
    if let Some(mut content) = loose(&objects, id).or_else(|| packed(&objects, id)) {
        return io::copy(&mut content, to).map(drop);
    }
    // A delta has to be put together in memory, so only one is at a time.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let repository = Repository::open_bare(common_dir).map_err(io::Error::other)?;
    to.write_all(repository.find_blob(id).map_err(io::Error::other)?.content())
}

fn loose(objects: &Path, id: Oid) -> Option<Box<dyn Read>> {
    let hex = id.to_string();
    let mut content = BufReader::new(ZlibDecoder::new(File::open(objects.join(&hex[..2]).join(&hex[2..])).ok()?));
    content.skip_until(0).ok()?;
    Some(Box::new(content))
}

/// `None` unless some pack stores the file whole.
fn packed(objects: &Path, id: Oid) -> Option<Box<dyn Read>> {
    const BLOB: u8 = 3;
    const MORE: u8 = 0x80;
    let paths = fs::read_dir(objects.join("pack")).ok()?.flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "idx")).find_map(|index| {
        let offset = offset_in(&mut File::open(&index).ok()?, id)?;
        let mut pack = File::open(index.with_extension("pack")).ok()?;
        // The header is the type and the size, in as many bytes as the size needs.
        let header: [u8; 10] = read_at(&mut pack, offset)?;
        let length = header.iter().position(|byte| byte & MORE == 0)? + 1;
        pack.seek(SeekFrom::Start(offset + length as u64)).ok()?;
        ((header[0] >> 4) & 7 == BLOB).then(|| Box::new(ZlibDecoder::new(pack)) as Box<dyn Read>)
    })
}

/// An index has a signature, running totals by first byte, then tables of ids, checksums, offsets and long offsets.
fn offset_in(index: &mut File, id: Oid) -> Option<u64> {
    const TOTALS: u64 = 8;
    const IDS: u64 = TOTALS + 256 * 4;
    const LONG: u64 = 1 << 31;
    if &read_at(index, 0)? != b"\xfftOc\0\0\0\x02" {
        return None;
    }
    let number = |index: &mut File, at| read_at(index, at).map(u32::from_be_bytes).map(u64::from);
    let count = number(index, IDS - 4)?;
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        match read_at::<20>(index, IDS + middle * 20)?.as_slice().cmp(id.as_bytes()) {
            std::cmp::Ordering::Less => low = middle + 1,
            std::cmp::Ordering::Greater => high = middle,
            std::cmp::Ordering::Equal => {
                return match number(index, IDS + count * 24 + middle * 4)? {
                    offset if offset < LONG => Some(offset),
                    slot => read_at(index, IDS + count * 28 + (slot - LONG) * 8).map(u64::from_be_bytes),
                };
            }
        }
    }
    None
}

fn read_at<const N: usize>(file: &mut File, offset: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes)).ok()?;
    Some(bytes)
}

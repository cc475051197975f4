//! Zips and images, as Lambda takes them in.

use std::io::{self, Cursor, Write as _};

use bytes::Bytes;
use driftless_core::cloud::{Content, ErrorKind};
use driftless_core::model::{Artifact, Settings};
use driftless_core::{CodeSha, Digest};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::world::{Outcome, Refusal, Scope, valid};

pub(crate) const UNZIPPED_LIMIT: u128 = 262_144_000;

/// Lambda's own copy, which outlives the object that it came from.
#[derive(Clone, Debug)]
pub(crate) struct Code {
    pub sha: CodeSha,
    /// `None` for an image.
    pub zip: Option<Bytes>,
    pub unzipped: u128,
}

impl Code {
    pub fn fetch(scope: &Scope, artifact: &Artifact) -> Outcome<Self> {
        match artifact {
            Artifact::Stored { object, .. } => {
                let zip = scope.buckets.object(object);
                let zip = zip.ok_or_else(|| Refusal::new(ErrorKind::Invalid, format!("{object} does not exist")))?;
                let is_near = scope.buckets.region_of(&object.bucket) == Some(scope.region);
                valid(is_near, "the bucket is in another region than the function")?;
                Self::of_zip(zip.clone())
            }
            Artifact::Image { uri } => {
                valid(scope.images.contains_key(uri), &format!("the image {uri} does not exist"))?;
                Ok(Self { sha: artifact.code_sha(), zip: None, unzipped: 0 })
            }
        }
    }

    pub fn of_zip(zip: Bytes) -> Outcome<Self> {
        let archive = ZipArchive::new(Cursor::new(&zip));
        let archive = archive.map_err(|_| Refusal::new(ErrorKind::Invalid, "could not unzip the uploaded file"))?;
        valid(!archive.is_empty(), "the uploaded file must be a non-empty zip")?;
        let unzipped = archive.decompressed_size().unwrap_or_default();
        valid(unzipped <= UNZIPPED_LIMIT, "the unzipped size must be smaller than 262144000 bytes")?;
        Ok(Self { sha: Digest::of_bytes(&zip).code_sha(), zip: Some(zip), unzipped })
    }

    pub fn is_image(&self) -> bool {
        self.zip.is_none()
    }

    pub fn file(&self, path: &str) -> Option<String> {
        let mut archive = ZipArchive::new(Cursor::new(self.zip.as_ref()?)).ok()?;
        io::read_to_string(archive.by_name(path).ok()?).ok()
    }
}

/// The code and settings of a version, or of `$LATEST`.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The function's physical name.
    pub function: String,
    pub settings: Settings,
    pub(crate) code: Code,
}

impl Snapshot {
    pub fn content(&self) -> Content {
        Content { code: self.code.sha.clone(), settings: self.settings.clone() }
    }

    pub fn code_sha(&self) -> &CodeSha {
        &self.code.sha
    }

    /// The text of a file in the zip.
    pub fn file(&self, path: &str) -> Option<String> {
        self.code.file(path)
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        Some(self.settings.environment.get(name)?.expose())
    }
}

/// A zip of these paths and texts.
#[expect(clippy::expect_used, reason = "it is written to memory, so only a path given twice can fail")]
pub fn zip(files: &[(&str, &str)]) -> Bytes {
    let write = || -> io::Result<Vec<u8>> {
        let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
        for (path, text) in files {
            writer.start_file(*path, SimpleFileOptions::default())?;
            writer.write_all(text.as_bytes())?;
        }
        Ok(writer.finish()?.into_inner())
    };
    write().expect("distinct paths").into()
}

//! Where code and templates come from, and what they are once packaged.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::template::Template;
use crate::{CodeSha, Digest, ObjectId, Region};

/// Paths start at the repository's root.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    /// `content` is the tree's id, or with a filter or symlinks that lead out of it, a hash of the files in the package.
    Directory {
        path: String,
        filter: Filter,
        content: ObjectId,
    },
    Zip {
        path: String,
        content: ObjectId,
    },
    S3(Object),
    Image {
        uri: String,
    },
    Template(Arc<Template>),
}

/// Globs, relative to the directory. With no `include`, everything is included.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filter {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

/// Equal for two sources that package to the same artifact in the same region, wherever they are in the repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SourceId(Digest);

impl Source {
    pub fn id(&self, region: &Region) -> SourceId {
        SourceId(match self {
            Self::Directory { content, .. } | Self::Zip { content, .. } => Digest::of(&(region, content)),
            Self::S3(_) | Self::Image { .. } | Self::Template(_) => Digest::of(&(region, self)),
        })
    }

    /// The sources that must be packaged before this one.
    pub fn parts(&self) -> Vec<&Source> {
        match self {
            Self::Template(template) => template.assets().collect(),
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, derive_more::Display)]
#[display("s3://{bucket}/{key}")]
pub struct Object {
    pub bucket: String,
    pub key: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Artifact {
    /// A zip or a template, in driftless's bucket for the region that needs it.
    Stored { object: Object, sha256: Digest },
    /// The URI ends in `@sha256:…`.
    Image { uri: String },
}

impl Artifact {
    /// What Lambda reports for a function that runs this.
    pub fn code_sha(&self) -> CodeSha {
        match self {
            Self::Stored { sha256, .. } => sha256.code_sha(),
            Self::Image { uri } => uri.rsplit(':').next().unwrap_or(uri).into(),
        }
    }
}

//! Functions, versions and aliases as Lambda reports them.

use serde::{Deserialize, Serialize};

use crate::model::{Settings, Tags};
use crate::{AliasName, CodeSha, RevisionId, Version};

/// In place of an alias, this names the unqualified function's own async settings.
pub const LATEST: &str = "$LATEST";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Qualifier {
    Latest,
    Version(Version),
    /// The alias's main version.
    Alias(AliasName),
}

/// What a version freezes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Content {
    pub code: CodeSha,
    /// Normalised.
    pub settings: Settings,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveFunction {
    /// `None` is `$LATEST`.
    pub version: Option<Version>,
    pub content: Content,
    pub is_image: bool,
    pub readiness: Readiness,
    pub revision: RevisionId,
    /// Tags and concurrency belong to the whole function, and are only reliable on `$LATEST`.
    pub tags: Tags,
    pub reserved_concurrency: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LiveCode {
    Zip(Vec<u8>),
    /// Its URI, with a digest.
    Image(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    /// Being created, updated or optimised.
    Busy,
    /// Its creation or last update failed, for this reason.
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alias {
    pub name: AliasName,
    /// `None` is `$LATEST`.
    pub version: Option<Version>,
    pub canary: Option<Canary>,
    pub revision: RevisionId,
}

/// A second version behind an alias.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Canary {
    pub version: Version,
    /// From 0 to 1.
    pub weight: f64,
}

impl Canary {
    /// The weight in percent, without the noise of floating point.
    pub fn percent(&self) -> f64 {
        (self.weight * 1e6).round() / 1e4
    }
}

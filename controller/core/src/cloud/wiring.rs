//! An alias's wiring as Lambda reports it.

use crate::MappingId;
use crate::model::{Mapping, Permission, Url};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    pub id: String,
    /// Normalised. `None` for a statement that AddPermission could not have made.
    pub permission: Option<Permission>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveMapping {
    pub id: MappingId,
    /// Normalised.
    pub mapping: Mapping,
    /// Between two states, when Lambda refuses changes.
    pub busy: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveUrl {
    pub address: String,
    pub url: Url,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Provisioned {
    pub instances: u32,
    pub readiness: super::Readiness,
}

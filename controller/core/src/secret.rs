use std::fmt;

use derive_more::From;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Text that may have come from AWS and must not be printed. It serialises, so that it can be compared and hashed,
/// but no stored document has a field of this type.
#[derive(Clone, Default, From, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[from(String, &str)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

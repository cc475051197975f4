use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Secret, Templated};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub settings: Templated<ParameterSettings>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ParameterSettings {
    /// Up to 4 KB, or 8 KB in the Advanced tier, which a longer value selects.
    pub value: Secret,
    /// By default `String`, or `SecureString` where the value refers to a secret.
    #[serde(default, rename = "type")]
    pub kind: ParameterKind,
    /// Free text.
    #[serde(default)]
    pub description: String,
    /// The key that encrypts a `SecureString`.
    pub kms_key: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ParameterKind {
    #[default]
    String,
    StringList,
    SecureString,
}

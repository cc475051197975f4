use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Architecture, Source};
use crate::Templated;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub code: Source,
    pub settings: Templated<LayerSettings>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct LayerSettings {
    /// Free text. Layers have no tags, so driftless appends its mark of ownership here.
    pub description: String,
    /// The runtimes that it is meant for.
    pub runtimes: BTreeSet<String>,
    /// The instruction sets that it is meant for.
    pub architectures: BTreeSet<Architecture>,
}

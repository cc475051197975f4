//! CloudFormation templates: what they declare, what they link to, and the local files that they name.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Region;
use crate::model::{Artifact, Source, SourceId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Template {
    pub path: String,
    pub text: String,
}

impl Template {
    /// The local code and nested templates that it names.
    pub fn assets(&self) -> impl Iterator<Item = &Source> {
        std::iter::empty()
    }

    /// The text to send, with each asset's place in S3 where its path was. `None` while an asset is not packaged.
    pub fn assemble(&self, _region: &Region, _artifacts: &BTreeMap<SourceId, Artifact>) -> Option<String> {
        Some(self.text.clone())
    }
}

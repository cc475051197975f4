//! References to values that only AWS knows. Those known from git are gone by the time a release exists.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Key, Kind, Place, ResourceKey};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reference {
    /// `${stack:key.Output}`, and `${http:url}`, which is an output of the API's stack
    Stack { key: Key, output: String },
    /// `${cf:Name.Output}`
    ForeignStack { stack: Place, output: String },
    /// `${ssm:/path}`
    Parameter(Place),
    /// `${secret:id}` and `${secret:id#field}`
    Secret { id: Place, field: Option<String> },
    /// `${layer:key}`
    Layer(Key),
    /// `${function:key.arn}`. The attribute `name` is known from git.
    Function { key: Key, attribute: Attribute },
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Attribute {
    Arn,
    AliasArn,
    Url,
    Version,
    VersionArn,
}

impl Reference {
    pub(crate) fn renaming(&self, rename: &impl Fn(&ResourceKey) -> ResourceKey) -> Self {
        let mut renamed = self.clone();
        if let (Self::Stack { key, .. } | Self::Layer(key) | Self::Function { key, .. }, Some(resource)) =
            (&mut renamed, self.resource())
        {
            *key = rename(&resource).key;
        }
        renamed
    }

    /// The resource of this project that it names by its key.
    pub(crate) fn resource(&self) -> Option<ResourceKey> {
        match self {
            Self::Stack { key, .. } => Some(ResourceKey::new(Kind::Stack, key.clone())),
            Self::Layer(key) => Some(ResourceKey::new(Kind::Layer, key.clone())),
            Self::Function { key, .. } => Some(ResourceKey::new(Kind::Function, key.clone())),
            Self::ForeignStack { .. } | Self::Parameter(_) | Self::Secret { .. } => None,
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stack { output, .. } if self.is_to_api() => write!(f, "${{http:{output}}}"),
            Self::Stack { key, output } => write!(f, "${{stack:{key}.{output}}}"),
            Self::ForeignStack { stack, output } => write!(f, "${{cf:{}.{output}}}", stack.name),
            Self::Parameter(place) => write!(f, "${{ssm:{}}}", place.name),
            Self::Secret { id, field: None } => write!(f, "${{secret:{}}}", id.name),
            Self::Secret { id, field: Some(field) } => write!(f, "${{secret:{}#{field}}}", id.name),
            Self::Layer(key) => write!(f, "${{layer:{key}}}"),
            Self::Function { key, attribute } => write!(f, "${{function:{key}.{attribute}}}"),
        }
    }
}

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Source;
use crate::{Place, Secret, Templated};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stack {
    /// Always a [`Source::Template`].
    pub template: Source,
    pub settings: Templated<StackSettings>,
    pub links: Links,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct StackSettings {
    /// Values for the template's parameters.
    pub parameters: BTreeMap<String, Secret>,
    /// What the template is allowed to do.
    pub capabilities: BTreeSet<Capability>,
    /// The ARN of the role that CloudFormation acts as.
    pub role: Option<String>,
    /// Make CloudFormation refuse to delete the stack.
    pub termination_protection: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum Capability {
    #[serde(rename = "CAPABILITY_IAM")]
    #[strum(to_string = "CAPABILITY_IAM")]
    Iam,
    #[serde(rename = "CAPABILITY_NAMED_IAM")]
    #[strum(to_string = "CAPABILITY_NAMED_IAM")]
    NamedIam,
    #[serde(rename = "CAPABILITY_AUTO_EXPAND")]
    #[strum(to_string = "CAPABILITY_AUTO_EXPAND")]
    AutoExpand,
}

/// How a template ties itself to other resources, as far as can be told offline. The graph orders by these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Links {
    /// The names that it exports.
    pub exports: BTreeSet<String>,
    /// The names that it reads with `Fn::ImportValue`.
    pub imports: BTreeSet<String>,
    /// The stacks and outputs that it reads with `Fn::GetStackOutput`.
    pub reads_outputs: BTreeSet<(Place, String)>,
    /// The SSM parameters that it reads, through typed parameters or `{{resolve:ssm:…}}`.
    pub reads_parameters: BTreeSet<Place>,
    /// Those of them whose newest value an update takes up.
    pub follows_parameters: BTreeSet<Place>,
    /// The SSM parameters that it defines.
    pub writes_parameters: BTreeSet<Place>,
}

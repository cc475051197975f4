use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Source, Wiring};
use crate::field::Field;
use crate::spec::fields_of;
use crate::{AliasName, Secret, Templated};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Function {
    pub code: Source,
    pub alias: AliasName,
    pub settings: Templated<Settings>,
    pub concurrency: Templated<Concurrency>,
    pub wiring: Templated<Wiring>,
}

/// Everything but the code that Lambda freezes in a version. Two values are equal when they mean the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    /// Such as `python3.13`. Not for images.
    pub runtime: Option<String>,
    /// The entry point, such as `app.handler`. Not for images.
    pub handler: Option<String>,
    /// The ARN of the execution role.
    pub role: String,
    /// Free text, up to 256 characters.
    pub description: String,
    /// The instruction set.
    pub architecture: Architecture,
    /// In MB, from 128 to 10240.
    #[schemars(range(min = 128, max = 10240))]
    pub memory: u32,
    /// In seconds, from 1 to 900.
    #[schemars(range(min = 1, max = 900))]
    pub timeout: u32,
    /// The size of /tmp in MB, from 512 to 10240.
    #[schemars(range(min = 512, max = 10240))]
    pub ephemeral_storage: u32,
    /// Environment variables. Values reach Lambda as they are typed.
    pub environment: BTreeMap<String, Secret>,
    /// Up to five layer version ARNs. A later one overwrites files of an earlier one.
    pub layers: Vec<String>,
    /// The network to run in.
    pub vpc: Option<Vpc>,
    /// The ARN of the queue or topic for asynchronous invocations that failed.
    pub dead_letter: Option<String>,
    /// The ARN of the key that encrypts the environment variables.
    pub kms_key: Option<String>,
    /// X-Ray tracing.
    pub tracing: Tracing,
    /// The format, levels and group of the function's logs.
    pub logging: Logging,
    /// EFS mounts.
    pub file_systems: Vec<FileSystem>,
    /// Start published versions from a snapshot.
    pub snap_start: bool,
    /// Overrides of a container image's own settings.
    pub image_config: ImageConfig,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            runtime: None,
            handler: None,
            role: String::new(),
            description: String::new(),
            architecture: Architecture::default(),
            memory: 128,
            timeout: 3,
            ephemeral_storage: 512,
            environment: BTreeMap::new(),
            layers: Vec::new(),
            vpc: None,
            dead_letter: None,
            kms_key: None,
            tracing: Tracing::default(),
            logging: Logging::default(),
            file_systems: Vec::new(),
            snap_start: false,
            image_config: ImageConfig::default(),
        }
    }
}

impl Settings {
    /// Whether a version freezes the field: the code, or one of these settings.
    pub fn is_versioned(field: &Field) -> bool {
        field.outer() == "code" || fields_of::<Self>().contains(&field.outer())
    }

    /// Leaves out what Lambda fills in by itself for the function `name`, so that git and AWS compare by meaning.
    pub fn normalised(mut self, name: &str) -> Self {
        let logging = &mut self.logging;
        logging.group.take_if(|group| group.strip_prefix("/aws/lambda/") == Some(name));
        logging.application_level.take_if(|level| *level == LogLevel::Info);
        logging.system_level.take_if(|level| *level == LogLevel::Info);
        self.vpc.take_if(|vpc| vpc.subnets.is_empty() && vpc.security_groups.is_empty());
        for text in [&mut self.dead_letter, &mut self.kms_key, &mut self.image_config.working_directory] {
            text.take_if(|text| text.is_empty());
        }
        self
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Architecture {
    #[default]
    X86_64,
    Arm64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Vpc {
    /// Subnet ids, in any order.
    pub subnets: BTreeSet<String>,
    /// Security group ids, in any order.
    pub security_groups: BTreeSet<String>,
    /// Allow outbound IPv6 on dual-stack subnets.
    #[serde(default)]
    pub ipv6: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Tracing {
    #[default]
    PassThrough,
    Active,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Logging {
    /// Plain text or structured.
    pub format: LogFormat,
    /// The log group, by default `/aws/lambda/<name>`.
    pub group: Option<String>,
    /// The lowest level kept of the code's own logs. Needs the JSON format.
    pub application_level: Option<LogLevel>,
    /// The lowest level kept of Lambda's logs: DEBUG, INFO or WARN. Needs the JSON format.
    pub system_level: Option<LogLevel>,
    /// How many days logs are kept. By default for ever. Changing it publishes no version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LogFormat {
    #[default]
    Text,
    #[serde(rename = "JSON")]
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum LogLevel {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
    Fatal,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FileSystem {
    /// The ARN of the access point.
    pub arn: String,
    /// Where it appears, under /mnt.
    pub mount_path: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ImageConfig {
    /// Replaces the image's ENTRYPOINT.
    pub entry_point: Vec<String>,
    /// Replaces the image's CMD.
    pub command: Vec<String>,
    /// Replaces the image's WORKDIR.
    pub working_directory: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Concurrency {
    /// The most instances that may run at once, set aside from the account's pool. 0 stops the function.
    pub reserved_concurrency: Option<u32>,
}

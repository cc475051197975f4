//! The names, sizes and settings that Lambda refuses. Kept apart from driftless's own checks, which it puts to the test.

use driftless_core::cloud::ErrorKind;
use driftless_core::model::{ImageConfig, LogFormat, Settings};
use driftless_core::to_json;

use super::layer;
use crate::code::{Code, UNZIPPED_LIMIT};
use crate::world::{Outcome, Scope, require, valid};

const RESERVED_VARIABLES: &str = "AWS_REGION AWS_DEFAULT_REGION AWS_EXECUTION_ENV AWS_ACCESS_KEY AWS_ACCESS_KEY_ID \
    AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN LAMBDA_TASK_ROOT LAMBDA_RUNTIME_DIR AWS_LAMBDA_FUNCTION_NAME \
    AWS_LAMBDA_FUNCTION_MEMORY_SIZE AWS_LAMBDA_FUNCTION_VERSION AWS_LAMBDA_INITIALIZATION_TYPE \
    AWS_LAMBDA_LOG_GROUP_NAME AWS_LAMBDA_LOG_STREAM_NAME AWS_LAMBDA_RUNTIME_API";

pub(super) fn check_name(name: &str, longest: usize) -> Outcome {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    valid(is_plain && (1..=longest).contains(&name.len()), &format!("`{name}` is not a valid name"))
}

pub(super) fn check_description(description: &str) -> Outcome {
    valid(description.chars().count() <= 256, "a description has at most 256 characters")
}

/// A layer that was deleted while attached no longer counts.
pub(super) fn check_size(scope: &Scope, code: &Code, settings: &Settings) -> Outcome {
    let layers: u128 = settings.layers.iter().filter_map(|arn| layer::attachable(scope, arn).ok()).sum();
    valid(code.unzipped + layers <= UNZIPPED_LIMIT, "code and layers must unzip to less than 262144000 bytes")
}

pub(super) fn check_settings(scope: &Scope, code: &Code, settings: &Settings) -> Outcome {
    let Settings { runtime, handler, role, layers, logging, environment, .. } = settings;
    let ["arn", _, "iam", "", account, _] = role.split(':').collect::<Vec<_>>()[..] else {
        return valid(false, "the role is not the ARN of a role");
    };
    require(account == scope.account.as_str(), ErrorKind::Denied, "a role of another account cannot be passed")?;
    if code.is_image() {
        valid(
            runtime.is_none() && handler.is_none() && layers.is_empty(),
            "an image has no runtime, handler or layers",
        )?;
    } else {
        valid(runtime.is_some() && handler.is_some(), "a zip needs a runtime and a handler")?;
        valid(settings.image_config == ImageConfig::default(), "a zip has no image settings")?;
    }
    check_description(&settings.description)?;
    valid((128..=10_240).contains(&settings.memory), "memory is from 128 to 10240 MB")?;
    valid((1..=900).contains(&settings.timeout), "the timeout is from 1 to 900 seconds")?;
    valid((512..=10_240).contains(&settings.ephemeral_storage), "ephemeral storage is from 512 to 10240 MB")?;
    let has_levels = logging.application_level.or(logging.system_level).is_some();
    valid(!has_levels || logging.format == LogFormat::Json, "log levels need the JSON format")?;
    valid(settings.file_systems.is_empty() || settings.vpc.is_some(), "a file system needs a VPC")?;

    valid(to_json(environment).len() <= 4096, "the environment variables exceed 4 KB")?;
    for name in environment.keys() {
        let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_name = is_word && name.len() >= 2 && name.starts_with(|c: char| c.is_ascii_alphabetic());
        let is_reserved = RESERVED_VARIABLES.split(' ').any(|reserved| reserved == name);
        valid(is_name && !is_reserved, &format!("the variable {name} cannot be set"))?;
    }

    valid(layers.len() <= 5, "a function has at most 5 layers")?;
    for arn in layers {
        layer::attachable(scope, arn)?;
    }
    check_size(scope, code, settings)
}

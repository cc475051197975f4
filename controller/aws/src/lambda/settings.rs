//! A function's versioned settings, to Lambda and back.

use aws_sdk_lambda::operation::update_function_configuration::builders::UpdateFunctionConfigurationInputBuilder;
use aws_sdk_lambda::types as sdk;
use driftless_core::model::{FileSystem, ImageConfig, LogFormat, LogLevel, Logging, Settings, Vpc};

use crate::convert::{collected, filled, from_sdk, list, signed, to_sdk, unsigned};

/// An update keeps whatever it leaves out, so a setting that is not given is sent as its empty or default value.
pub(super) fn to_request(name: &str, settings: &Settings) -> UpdateFunctionConfigurationInputBuilder {
    let Settings {
        runtime,
        handler,
        role,
        description,
        architecture: _,
        memory,
        timeout,
        ephemeral_storage,
        environment,
        layers,
        vpc,
        dead_letter,
        kms_key,
        tracing,
        logging,
        file_systems,
        snap_start,
        image_config,
    } = settings;
    let is_image = runtime.is_none();
    let variables = environment.iter().map(|(name, value)| (name.clone(), value.expose().to_owned())).collect();
    let mounts = file_systems
        .iter()
        .flat_map(|mount| sdk::FileSystemConfig::builder().arn(&mount.arn).local_mount_path(&mount.mount_path).build());
    let apply_on = if *snap_start { sdk::SnapStartApplyOn::PublishedVersions } else { sdk::SnapStartApplyOn::None };
    UpdateFunctionConfigurationInputBuilder::default()
        .function_name(name)
        .set_runtime(runtime.as_deref().map(Into::into))
        .set_handler(handler.clone())
        .role(role)
        .description(description)
        .memory_size(signed(*memory))
        .timeout(signed(*timeout))
        .set_ephemeral_storage(sdk::EphemeralStorage::builder().size(signed(*ephemeral_storage)).build().ok())
        .environment(sdk::Environment::builder().set_variables(Some(variables)).build())
        .set_layers(list(layers).filter(|layers| !is_image || !layers.is_empty()))
        .vpc_config(vpc_request(vpc.as_ref()))
        .dead_letter_config(
            sdk::DeadLetterConfig::builder().target_arn(dead_letter.clone().unwrap_or_default()).build(),
        )
        .kms_key_arn(kms_key.clone().unwrap_or_default())
        .tracing_config(sdk::TracingConfig::builder().mode(to_sdk(tracing)).build())
        .logging_config(logging_request(name, logging))
        .set_file_system_configs(Some(mounts.collect()))
        .snap_start(sdk::SnapStart::builder().apply_on(apply_on).build())
        .set_image_config(is_image.then(|| image_request(image_config)))
}

fn vpc_request(vpc: Option<&Vpc>) -> sdk::VpcConfig {
    sdk::VpcConfig::builder()
        .set_subnet_ids(list(vpc.iter().flat_map(|vpc| &vpc.subnets)))
        .set_security_group_ids(list(vpc.iter().flat_map(|vpc| &vpc.security_groups)))
        .ipv6_allowed_for_dual_stack(vpc.is_some_and(|vpc| vpc.ipv6))
        .build()
}

fn logging_request(name: &str, logging: &Logging) -> sdk::LoggingConfig {
    let default_level = (logging.format == LogFormat::Json).then_some(LogLevel::Info);
    sdk::LoggingConfig::builder()
        .log_format(to_sdk(logging.format))
        .log_group(logging.group.clone().unwrap_or_else(|| format!("/aws/lambda/{name}")))
        .set_application_log_level(logging.application_level.or(default_level).map(to_sdk))
        .set_system_log_level(logging.system_level.or(default_level).map(to_sdk))
        .build()
}

fn image_request(image: &ImageConfig) -> sdk::ImageConfig {
    sdk::ImageConfig::builder()
        .set_entry_point(list(&image.entry_point).filter(|words| !words.is_empty()))
        .set_command(list(&image.command).filter(|words| !words.is_empty()))
        .set_working_directory(image.working_directory.clone())
        .build()
}

/// The error is why the variables or the image's settings could not be read: they are unknown, which is not empty.
pub(super) fn from_reply(name: &str, live: sdk::FunctionConfiguration) -> Result<Settings, String> {
    let variables_error = live.environment().and_then(|it| it.error()).map(|error| error.error_code());
    let image_error = live.image_config_response().and_then(|it| it.error()).map(|error| error.error_code());
    if let Some(code) = variables_error.or(image_error) {
        return Err(code.unwrap_or("no reason given").to_owned());
    }
    let defaults = Settings::default();
    let variables = live.environment.and_then(|environment| environment.variables).unwrap_or_default();
    let mounts = live.file_system_configs.into_iter().flatten();
    let settings = Settings {
        runtime: filled(live.runtime.as_ref().map(sdk::Runtime::as_str)),
        handler: filled(live.handler),
        role: live.role.unwrap_or_default(),
        description: live.description.unwrap_or_default(),
        architecture: live.architectures.into_iter().flatten().find_map(from_sdk).unwrap_or_default(),
        memory: unsigned(live.memory_size).unwrap_or(defaults.memory),
        timeout: unsigned(live.timeout).unwrap_or(defaults.timeout),
        ephemeral_storage: unsigned(live.ephemeral_storage.map(|it| it.size)).unwrap_or(defaults.ephemeral_storage),
        environment: variables.into_iter().map(|(name, value)| (name, value.into())).collect(),
        layers: live.layers.into_iter().flatten().filter_map(|layer| layer.arn).collect(),
        vpc: live.vpc_config.map(|vpc| Vpc {
            subnets: collected(vpc.subnet_ids),
            security_groups: collected(vpc.security_group_ids),
            ipv6: vpc.ipv6_allowed_for_dual_stack.unwrap_or_default(),
        }),
        dead_letter: live.dead_letter_config.and_then(|config| config.target_arn),
        kms_key: live.kms_key_arn,
        tracing: live.tracing_config.and_then(|config| from_sdk(config.mode?)).unwrap_or_default(),
        logging: live.logging_config.map(logging_of).unwrap_or_default(),
        file_systems: mounts.map(|mount| FileSystem { arn: mount.arn, mount_path: mount.local_mount_path }).collect(),
        snap_start: live.snap_start.and_then(|it| it.apply_on) == Some(sdk::SnapStartApplyOn::PublishedVersions),
        image_config: live.image_config_response.and_then(|it| it.image_config).map(image_of).unwrap_or_default(),
    };
    Ok(settings.normalised(name))
}

fn logging_of(live: sdk::LoggingConfig) -> Logging {
    Logging {
        retention: None,
        format: live.log_format.and_then(from_sdk).unwrap_or_default(),
        group: filled(live.log_group),
        application_level: live.application_log_level.and_then(from_sdk),
        system_level: live.system_log_level.and_then(from_sdk),
    }
}

fn image_of(live: sdk::ImageConfig) -> ImageConfig {
    ImageConfig {
        entry_point: collected(live.entry_point),
        command: collected(live.command),
        working_directory: live.working_directory,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_that_cannot_be_decrypted_are_not_taken_for_none() {
        let error = sdk::EnvironmentError::builder().error_code("AccessDeniedException").build();
        let environment = sdk::EnvironmentResponse::builder().error(error).build();
        let live = sdk::FunctionConfiguration::builder().environment(environment).build();
        assert_eq!(from_reply("api", live), Err("AccessDeniedException".to_owned()));
    }

    #[test]
    fn values_that_the_sdk_does_not_know_are_accepted() {
        let live = sdk::FunctionConfiguration::builder()
            .runtime("python9.9".into())
            .tracing_config(sdk::TracingConfigResponse::builder().mode("Sampled".into()).build())
            .build();
        assert_eq!(from_reply("api", live), Ok(Settings { runtime: Some("python9.9".into()), ..Settings::default() }));
    }
}

//! Functions and their versions.

use std::collections::BTreeSet;
use std::time::Duration;

use aws_sdk_lambda::operation::get_function::builders::GetFunctionFluentBuilder;
use aws_sdk_lambda::types::{FunctionCode, FunctionConfiguration, LastUpdateStatus, PackageType, State};
use driftless_core::cloud::{CloudError, Content, ErrorKind, LiveFunction, Qualifier, Readiness, Reply};
use driftless_core::model::{Architecture, Artifact, Settings, Tags};
use driftless_core::{CodeSha, Place, RevisionId, Version};
use driftless_engine::ports::FunctionPage;

use super::{number, settings};
use crate::call::Call;
use crate::convert::{self, collected, filled, signed, to_sdk, unsigned};
use crate::failure::without_values;

/// Lambda copies and unzips the package before it answers.
pub(super) const CODE_TIMEOUT: Duration = Duration::from_secs(180);

pub(super) const GET: &str = "lambda:GetFunction";

pub(super) fn request(call: &Call<'_>, qualifier: &Qualifier) -> GetFunctionFluentBuilder {
    call.lambda().get_function().function_name(call.name).set_qualifier(match qualifier {
        Qualifier::Latest => None,
        Qualifier::Version(version) => Some(version.to_string()),
        Qualifier::Alias(alias) => Some(alias.to_string()),
    })
}

pub(crate) async fn get(call: &Call<'_>, qualifier: &Qualifier) -> Result<Option<LiveFunction>, CloudError> {
    let request = request(call, qualifier);
    let Some(reply) = call.find(GET, || request.clone().send()).await? else { return Ok(None) };
    let is_latest = *qualifier == Qualifier::Latest;
    if let Some(error) = reply.tags_error.filter(|_| is_latest) {
        return Err(call.error(
            ErrorKind::Denied,
            "lambda:ListTags",
            format!("{} ({})", error.message, error.error_code),
        ));
    }
    let live = reply.configuration.ok_or_else(|| call.error(ErrorKind::Unavailable, GET, "the reply is empty"))?;
    let image = reply.code.and_then(|code| code.resolved_image_uri).map(|uri| Artifact::Image { uri }.code_sha());
    let unreadable = |reason| {
        let message = format!("its environment variables cannot be read with its key ({reason})");
        call.error(ErrorKind::Denied, "kms:Decrypt", message)
    };
    Ok(Some(LiveFunction {
        version: number(live.version()),
        is_image: live.package_type == Some(PackageType::Image),
        readiness: readiness(&live),
        revision: live.revision_id().unwrap_or_default().into(),
        tags: collected(reply.tags.filter(|_| is_latest)),
        reserved_concurrency: unsigned(reply.concurrency.and_then(|it| it.reserved_concurrent_executions))
            .filter(|_| is_latest),
        content: Content {
            code: image.unwrap_or_else(|| live.code_sha256().unwrap_or_default().into()),
            settings: settings::from_reply(call.name, live).map_err(unreadable)?,
        },
    }))
}

/// An `Inactive` function is ready: its next invocation wakes it.
fn readiness(live: &FunctionConfiguration) -> Readiness {
    let failed = |reason: Option<&str>| Readiness::Failed(without_values(reason.unwrap_or("Lambda gives no reason")));
    match (live.state(), live.last_update_status()) {
        (Some(State::Pending | State::Deleting), _) | (_, Some(LastUpdateStatus::InProgress)) => Readiness::Busy,
        (Some(State::Failed), _) => failed(live.state_reason()),
        (_, Some(LastUpdateStatus::Failed)) => failed(live.last_update_status_reason()),
        _ => Readiness::Ready,
    }
}

pub(crate) async fn page(call: &Call<'_>, marker: Option<String>) -> Result<FunctionPage, CloudError> {
    let send = || call.lambda().list_functions().max_items(50).set_marker(marker.clone()).send();
    let page = call.read("lambda:ListFunctions", send).await?;
    let entry = |mut live: FunctionConfiguration| {
        let (name, code) = (live.function_name.take()?, filled(live.code_sha256.take())?.into());
        let settings = settings::from_reply(&name, live).ok()?;
        Some((name, Content { code, settings }))
    };
    let functions = page.functions.into_iter().flatten().filter_map(entry).collect();
    Ok(FunctionPage { functions, next: filled(page.next_marker) })
}

pub(crate) async fn create(
    call: &Call<'_>,
    code: &Artifact,
    settings: &Settings,
    tags: &Tags,
) -> Result<Reply, CloudError> {
    let action = "lambda:CreateFunction";
    let (package, code) = match code {
        Artifact::Stored { object, .. } => {
            (PackageType::Zip, FunctionCode::builder().s3_bucket(&object.bucket).s3_key(&object.key))
        }
        Artifact::Image { uri } => (PackageType::Image, FunctionCode::builder().image_uri(uri)),
    };
    let input = settings::to_request(call.name, settings).build();
    let input = input.map_err(|error| call.error(ErrorKind::Invalid, action, error))?;
    // There is nothing to clear yet, so the empty values that do that are left out.
    let request = (call.lambda().create_function().function_name(call.name).publish(true))
        .package_type(package)
        .code(code.build())
        .architectures(to_sdk(settings.architecture))
        .set_tags((!tags.is_empty()).then(|| tags.clone().into_iter().collect()))
        .set_runtime(input.runtime)
        .set_handler(input.handler)
        .set_role(input.role)
        .set_description(input.description)
        .set_memory_size(input.memory_size)
        .set_timeout(input.timeout)
        .set_ephemeral_storage(input.ephemeral_storage)
        .set_environment(input.environment.filter(|_| !settings.environment.is_empty()))
        .set_layers(input.layers.filter(|layers| !layers.is_empty()))
        .set_vpc_config(input.vpc_config.filter(|_| settings.vpc.is_some()))
        .set_dead_letter_config(input.dead_letter_config.filter(|_| settings.dead_letter.is_some()))
        .set_kms_key_arn(filled(input.kms_key_arn))
        .set_tracing_config(input.tracing_config)
        .set_logging_config(input.logging_config)
        .set_file_system_configs(input.file_system_configs.filter(|mounts| !mounts.is_empty()))
        .set_snap_start(input.snap_start.filter(|_| settings.snap_start))
        .set_image_config(input.image_config);
    let reply = call.within(CODE_TIMEOUT).write(action, || request.clone().send()).await?;
    published(call, action, reply.version())
}

pub(crate) async fn update_code(
    call: &Call<'_>,
    code: &Artifact,
    architecture: Architecture,
    publish: bool,
    revision: &RevisionId,
) -> Result<Reply, CloudError> {
    let action = "lambda:UpdateFunctionCode";
    let request = call.lambda().update_function_code().function_name(call.name).revision_id(revision.as_str());
    let request = match code {
        Artifact::Stored { object, .. } => request.s3_bucket(&object.bucket).s3_key(&object.key),
        Artifact::Image { uri } => request.image_uri(uri),
    };
    let request = request.architectures(to_sdk(architecture)).publish(publish);
    let reply = call.within(CODE_TIMEOUT).write(action, || request.clone().send()).await?;
    if publish { published(call, action, reply.version()) } else { Ok(Reply::Done) }
}

pub(crate) async fn update_settings(
    call: &Call<'_>,
    settings: &Settings,
    revision: &RevisionId,
) -> Result<(), CloudError> {
    let request = settings::to_request(call.name, settings).revision_id(revision.as_str());
    call.write("lambda:UpdateFunctionConfiguration", || request.clone().send_with(call.lambda())).await.map(drop)
}

pub(crate) async fn publish(call: &Call<'_>, code: &CodeSha, revision: &RevisionId) -> Result<Reply, CloudError> {
    let action = "lambda:PublishVersion";
    let request = call.lambda().publish_version().function_name(call.name);
    let request = request.code_sha256(code.as_str()).revision_id(revision.as_str());
    published(call, action, call.write(action, || request.clone().send()).await?.version())
}

fn published(call: &Call<'_>, action: &str, version: Option<&str>) -> Result<Reply, CloudError> {
    let unknown = || call.error(ErrorKind::Unavailable, action, "the reply names no version");
    number(version).map(Reply::Published).ok_or_else(unknown)
}

/// Without a version, the whole function goes.
pub(crate) async fn delete(call: &Call<'_>, version: Option<Version>) -> Result<(), CloudError> {
    let request = call.lambda().delete_function().function_name(call.name);
    let request = request.set_qualifier(version.map(|version| version.to_string()));
    call.delete("lambda:DeleteFunction", || request.clone().send()).await
}

fn arn(call: &Call<'_>) -> String {
    Place::new(call.region, call.name).function_arn(call.account)
}

pub(crate) async fn tag(call: &Call<'_>, tags: &Tags) -> Result<(), CloudError> {
    let request = call.lambda().tag_resource().resource(arn(call)).set_tags(Some(tags.clone().into_iter().collect()));
    call.write("lambda:TagResource", || request.clone().send()).await.map(drop)
}

pub(crate) async fn untag(call: &Call<'_>, keys: &BTreeSet<String>) -> Result<(), CloudError> {
    let request = call.lambda().untag_resource().resource(arn(call)).set_tag_keys(convert::list(keys));
    call.write("lambda:UntagResource", || request.clone().send()).await.map(drop)
}

pub(crate) async fn reserve(call: &Call<'_>, reserved: Option<u32>) -> Result<(), CloudError> {
    let Some(reserved) = reserved else {
        let request = call.lambda().delete_function_concurrency().function_name(call.name);
        return call.delete("lambda:DeleteFunctionConcurrency", || request.clone().send()).await;
    };
    let request = call.lambda().put_function_concurrency().function_name(call.name);
    let request = request.reserved_concurrent_executions(signed(reserved));
    call.write("lambda:PutFunctionConcurrency", || request.clone().send()).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readiness_follows_both_the_state_and_the_last_update() {
        for (state, update, expected) in [
            ("Pending", None, Readiness::Busy),
            ("Active", Some("InProgress"), Readiness::Busy),
            ("Failed", Some("InProgress"), Readiness::Busy),
            ("Failed", None, Readiness::Failed("of the state".into())),
            ("Active", Some("Failed"), Readiness::Failed("of the update".into())),
            ("Inactive", Some("Successful"), Readiness::Ready),
            ("Hibernating", Some("Successful"), Readiness::Ready),
        ] {
            let live = FunctionConfiguration::builder()
                .state(state.into())
                .state_reason("of the state")
                .set_last_update_status(update.map(Into::into))
                .last_update_status_reason("of the update");
            assert_eq!(readiness(&live.build()), expected, "{state} {update:?}");
        }
    }
}

//! An alias's URL, asynchronous settings and provisioned concurrency.

use aws_sdk_lambda::types::{self as sdk, InvokeMode, ProvisionedConcurrencyStatusEnum as Status};
use driftless_core::AliasName;
use driftless_core::cloud::{CloudError, LATEST, LiveUrl, Provisioned, Readiness};
use driftless_core::model::{AsyncSettings, Cors, Url, UrlAuth};

use crate::call::Call;
use crate::convert::{collected, filled, from_sdk, list, signed, to_sdk, unsigned};
use crate::failure::without_values;

pub(crate) async fn url(call: &Call<'_>, alias: Option<&AliasName>) -> Result<Option<LiveUrl>, CloudError> {
    let request = call.lambda().get_function_url_config().function_name(call.name);
    let request = request.set_qualifier(alias.map(ToString::to_string));
    Ok(call.find("lambda:GetFunctionUrlConfig", || request.clone().send()).await?.map(|live| LiveUrl {
        address: live.function_url,
        url: Url {
            auth: from_sdk(live.auth_type).unwrap_or(UrlAuth::None),
            cors: live.cors.map(cors_of).unwrap_or_default(),
            streaming: live.invoke_mode == Some(InvokeMode::ResponseStream),
        },
    }))
}

fn cors_of(live: sdk::Cors) -> Cors {
    Cors {
        origins: collected(live.allow_origins),
        methods: collected(live.allow_methods),
        headers: collected(live.allow_headers),
        expose_headers: collected(live.expose_headers),
        credentials: live.allow_credentials.unwrap_or_default(),
        max_age: unsigned(live.max_age).unwrap_or_default(),
    }
}

/// With nothing set this is `{}`, which clears it.
fn cors_request(cors: &Cors) -> sdk::Cors {
    let given = |items| list(items).filter(|items| !items.is_empty());
    sdk::Cors::builder()
        .set_allow_origins(given(&cors.origins))
        .set_allow_methods(given(&cors.methods))
        .set_allow_headers(given(&cors.headers))
        .set_expose_headers(given(&cors.expose_headers))
        .set_allow_credentials(cors.credentials.then_some(true))
        .set_max_age((cors.max_age > 0).then(|| signed(cors.max_age)))
        .build()
}

fn invoke_mode(url: &Url) -> InvokeMode {
    if url.streaming { InvokeMode::ResponseStream } else { InvokeMode::Buffered }
}

pub(crate) async fn create_url(call: &Call<'_>, alias: &AliasName, url: &Url) -> Result<(), CloudError> {
    let request = (call.lambda().create_function_url_config().function_name(call.name).qualifier(alias.as_str()))
        .auth_type(to_sdk(url.auth))
        .invoke_mode(invoke_mode(url))
        .set_cors((url.cors != Cors::default()).then(|| cors_request(&url.cors)));
    call.write("lambda:CreateFunctionUrlConfig", || request.clone().send()).await.map(drop)
}

pub(crate) async fn update_url(call: &Call<'_>, alias: &AliasName, url: &Url) -> Result<(), CloudError> {
    let request = (call.lambda().update_function_url_config().function_name(call.name).qualifier(alias.as_str()))
        .auth_type(to_sdk(url.auth))
        .invoke_mode(invoke_mode(url))
        .cors(cors_request(&url.cors));
    call.write("lambda:UpdateFunctionUrlConfig", || request.clone().send()).await.map(drop)
}

pub(crate) async fn delete_url(call: &Call<'_>, alias: &AliasName) -> Result<(), CloudError> {
    let request = call.lambda().delete_function_url_config().function_name(call.name).qualifier(alias.as_str());
    call.delete("lambda:DeleteFunctionUrlConfig", || request.clone().send()).await
}

pub(crate) async fn async_settings(call: &Call<'_>, alias: &AliasName) -> Result<Option<AsyncSettings>, CloudError> {
    let qualifier = (alias.as_str() != LATEST).then(|| alias.to_string());
    let request = call.lambda().get_function_event_invoke_config().function_name(call.name).set_qualifier(qualifier);
    let defaults = AsyncSettings::default();
    Ok(call.find("lambda:GetFunctionEventInvokeConfig", || request.clone().send()).await?.map(|live| AsyncSettings {
        retries: unsigned(live.maximum_retry_attempts).unwrap_or(defaults.retries),
        max_age: unsigned(live.maximum_event_age_in_seconds).unwrap_or(defaults.max_age),
        on_success: filled(live.destination_config().and_then(|it| it.on_success()?.destination())),
        on_failure: filled(live.destination_config().and_then(|it| it.on_failure()?.destination())),
    }))
}

pub(crate) async fn set_async(
    call: &Call<'_>,
    alias: &AliasName,
    settings: Option<&AsyncSettings>,
) -> Result<(), CloudError> {
    let Some(AsyncSettings { retries, max_age, on_success, on_failure }) = settings else {
        let request = call.lambda().delete_function_event_invoke_config().function_name(call.name);
        let request = request.qualifier(alias.as_str());
        return call.delete("lambda:DeleteFunctionEventInvokeConfig", || request.clone().send()).await;
    };
    let destinations = sdk::DestinationConfig::builder()
        .on_success(sdk::OnSuccess::builder().set_destination(on_success.clone()).build())
        .on_failure(sdk::OnFailure::builder().set_destination(on_failure.clone()).build());
    let request = (call.lambda().put_function_event_invoke_config().function_name(call.name).qualifier(alias.as_str()))
        .maximum_retry_attempts(signed(*retries))
        .maximum_event_age_in_seconds(signed(*max_age))
        .destination_config(destinations.build());
    call.write("lambda:PutFunctionEventInvokeConfig", || request.clone().send()).await.map(drop)
}

pub(crate) async fn provisioned(call: &Call<'_>, alias: &AliasName) -> Result<Option<Provisioned>, CloudError> {
    let request = call.lambda().get_provisioned_concurrency_config().function_name(call.name).qualifier(alias.as_str());
    Ok(call.find("lambda:GetProvisionedConcurrencyConfig", || request.clone().send()).await?.map(|live| Provisioned {
        instances: unsigned(live.requested_provisioned_concurrent_executions).unwrap_or_default(),
        readiness: match live.status {
            Some(Status::InProgress) => Readiness::Busy,
            Some(Status::Failed) => Readiness::Failed(without_values(live.status_reason().unwrap_or_default())),
            _ => Readiness::Ready,
        },
    }))
}

pub(crate) async fn provision(call: &Call<'_>, alias: &AliasName, instances: Option<u32>) -> Result<(), CloudError> {
    let Some(instances) = instances else {
        let request = call.lambda().delete_provisioned_concurrency_config().function_name(call.name);
        let request = request.qualifier(alias.as_str());
        return call.delete("lambda:DeleteProvisionedConcurrencyConfig", || request.clone().send()).await;
    };
    let request = call.lambda().put_provisioned_concurrency_config().function_name(call.name).qualifier(alias.as_str());
    let request = request.provisioned_concurrent_executions(signed(instances));
    call.write("lambda:PutProvisionedConcurrencyConfig", || request.clone().send()).await.map(drop)
}

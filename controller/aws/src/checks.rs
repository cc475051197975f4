//! What a rollout is judged by.

use std::collections::BTreeMap;
use std::time::Duration;

use aws_sdk_cloudwatch::types::{AlarmType, StateValue};
use aws_smithy_types::Blob;
use driftless_core::Version;
use driftless_core::cloud::{AlarmState, CloudError};
use driftless_core::notify::Post;
use driftless_engine::ports::Invocation;
use serde::Deserialize;

use crate::call::{Call, TIMEOUT};
use crate::failure::Failure;

const ALARMS_PER_CALL: usize = 100;
/// A little more than the longest that a function may run.
const INVOKE_TIMEOUT: Duration = Duration::from_secs(930);

pub(crate) async fn alarms(call: &Call<'_>, names: &[String]) -> Result<BTreeMap<String, AlarmState>, CloudError> {
    let mut states = BTreeMap::new();
    for names in names.chunks(ALARMS_PER_CALL) {
        let request = (call.clients.cloudwatch().describe_alarms())
            .set_alarm_names(Some(names.to_vec()))
            .alarm_types(AlarmType::MetricAlarm)
            .alarm_types(AlarmType::CompositeAlarm);
        let send = |token| request.clone().set_next_token(token).send();
        for page in call.pages("cloudwatch:DescribeAlarms", send, |page| page.next_token()).await? {
            let metric = page.metric_alarms().iter().map(|alarm| (alarm.alarm_name(), alarm.state_value()));
            let composite = page.composite_alarms().iter().map(|alarm| (alarm.alarm_name(), alarm.state_value()));
            states
                .extend(metric.chain(composite).filter_map(|(name, state)| Some((name?.to_owned(), state_of(state)))));
        }
    }
    Ok(states)
}

fn state_of(state: Option<&StateValue>) -> AlarmState {
    match state {
        Some(StateValue::Ok) => AlarmState::Ok,
        Some(StateValue::Alarm) => AlarmState::Firing,
        _ => AlarmState::InsufficientData,
    }
}

pub(crate) async fn invoke(call: &Call<'_>, version: Version, payload: &str) -> Result<Invocation, CloudError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Thrown {
        error_type: String,
    }

    let request = call.clients.lambda().invoke().function_name(call.name).qualifier(version.to_string());
    let attempt = || async {
        match request.clone().payload(Blob::new(payload)).send().await {
            Ok(reply) => {
                let payload = reply.payload.map(Blob::into_inner).unwrap_or_default();
                let thrown = || serde_json::from_slice(&payload).map(|thrown: Thrown| thrown.error_type);
                Ok(Invocation { error: reply.function_error.map(|general| thrown().unwrap_or(general)), payload })
            }
            Err(error) => {
                // Lambda answers 502 when the version cannot start: its key, its network or its zip is at fault.
                let cannot_start = error.raw_response().is_some_and(|reply| reply.status().as_u16() == 502);
                match Failure::from(error) {
                    Failure { code, .. } if cannot_start && !code.is_empty() => {
                        Ok(Invocation { payload: Vec::new(), error: Some(code) })
                    }
                    failure => Err(failure),
                }
            }
        }
    };
    call.within(INVOKE_TIMEOUT).write("lambda:InvokeFunction", attempt).await
}

pub(crate) async fn probe(url: &str) -> Result<u16, String> {
    send(url, TIMEOUT, |client| client.get(url)).await
}

pub(crate) async fn post(Post { url, headers, body }: &Post) -> Result<u16, String> {
    send(url.expose(), Duration::from_secs(10), |client| {
        let request = client.post(url.expose()).header("content-type", "application/json").body(body.clone());
        headers.iter().fold(request, |request, (name, value)| request.header(*name, value.expose()))
    })
    .await
}

/// Uses a new connection each time, as a new visitor would. A redirect is not followed, or a sign-in page would pass,
/// and a token would go to another host.
async fn send(
    url: &str,
    timeout: Duration,
    request: impl FnOnce(reqwest::Client) -> reqwest::RequestBuilder,
) -> Result<u16, String> {
    let client = crate::guard::guarded_client(url).map_err(|refusal| refusal.to_string())?.timeout(timeout);
    let sent = async { request(client.user_agent("driftless").build()?).send().await };
    // reqwest's own messages quote the URL or its host.
    sent.await.map(|reply| reply.status().as_u16()).map_err(|error: reqwest::Error| match error {
        _ if error.is_builder() => "it is not an HTTP or HTTPS address".to_owned(),
        _ if error.is_timeout() => format!("no answer in {} s", timeout.as_secs()),
        _ if crate::guard::has_refused(&error) => driftless_core::network::LinkLocal.to_string(),
        _ if error.is_connect() => "no connection could be made: check its host name, port and certificate".to_owned(),
        _ => "the connection broke".to_owned(),
    })
}

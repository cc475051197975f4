//! Event source mappings. Lambda refuses an option that does not apply to the source, even at its default.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_lambda::operation::update_event_source_mapping::builders::UpdateEventSourceMappingInputBuilder;
use aws_sdk_lambda::types::{self as sdk, EndPointType, FunctionResponseType};
use driftless_core::cloud::{CloudError, ErrorKind, LiveMapping};
use driftless_core::model::{Mapping, Pattern, StartingPosition};
use driftless_core::{AliasName, MappingId};
use itertools::Itertools as _;

use super::is_qualified_by;
use crate::call::Call;
use crate::convert::{filled, from_sdk, signed, to_sdk, unsigned};

const SELF_MANAGED: &str = "kafka://";
const TRANSITIONS: [&str; 5] = ["Creating", "Enabling", "Disabling", "Updating", "Deleting"];

fn target(call: &Call<'_>, alias: Option<&AliasName>) -> String {
    alias.map_or_else(|| call.name.to_owned(), |alias| format!("{}:{alias}", call.name))
}

pub(crate) async fn list(call: &Call<'_>, alias: Option<&AliasName>) -> Result<Vec<LiveMapping>, CloudError> {
    let request = call.lambda().list_event_source_mappings().function_name(target(call, alias));
    let send = |marker| request.clone().set_marker(marker).send();
    let pages = call.pages("lambda:ListEventSourceMappings", send, |page| page.next_marker()).await?;
    let mut mappings = Vec::new();
    for mut live in pages.into_iter().filter_map(|page| page.event_source_mappings).flatten() {
        if !live.function_arn().is_some_and(|arn| is_qualified_by(arn, alias)) {
            continue;
        }
        if filled(live.kms_key_arn()).is_some() {
            live.filter_criteria = encrypted_filters(call, live.uuid().unwrap_or_default()).await?;
        }
        mappings.push(from_reply(&live));
    }
    Ok(mappings)
}

async fn encrypted_filters(call: &Call<'_>, id: &str) -> Result<Option<sdk::FilterCriteria>, CloudError> {
    let request = call.lambda().get_event_source_mapping().uuid(id);
    let Some(reply) = call.find("lambda:GetEventSourceMapping", || request.clone().send()).await? else {
        return Ok(None);
    };
    match reply.filter_criteria_error {
        Some(_) => Err(call.error(ErrorKind::Denied, "kms:Decrypt", format!("the filters of {id} cannot be read"))),
        None => Ok(reply.filter_criteria),
    }
}

fn from_reply(live: &sdk::EventSourceMappingConfiguration) -> LiveMapping {
    let (id, state) = (live.uuid().unwrap_or_default(), live.state().unwrap_or_default());
    let brokers =
        live.self_managed_event_source().and_then(|it| it.endpoints()?.get(&EndPointType::KafkaBootstrapServers));
    let managed_group = live.amazon_managed_kafka_event_source_config().and_then(|it| it.consumer_group_id());
    let own_group = live.self_managed_kafka_event_source_config().and_then(|it| it.consumer_group_id());
    let mut access = BTreeMap::<_, BTreeSet<_>>::new();
    for (kind, uri) in live.source_access_configurations().iter().filter_map(|it| it.r#type().zip(it.uri())) {
        access.entry(kind.as_str().to_owned()).or_default().insert(uri.to_owned());
    }
    let patterns = live.filter_criteria().into_iter().flat_map(|it| it.filters()).filter_map(|filter| filter.pattern());
    let mapping = Mapping {
        source: match brokers {
            Some(brokers) => format!("{SELF_MANAGED}{}", brokers.iter().sorted().join(",")),
            None => live.event_source_arn().unwrap_or_default().to_owned(),
        },
        topic: live.topics().first().cloned(),
        // Lambda names the group after the mapping when none is given.
        consumer_group: filled(managed_group.or(own_group).filter(|group| *group != id)),
        access,
        starting_position: live.starting_position().and_then(from_sdk),
        enabled: Some(!matches!(state, "Disabled" | "Disabling")),
        batch_size: unsigned(live.batch_size),
        batch_window: unsigned(live.maximum_batching_window_in_seconds),
        filters: patterns.map(|text| Pattern(serde_json::from_str(text).unwrap_or_else(|_| text.into()))).collect(),
        report_failures: live.function_response_types().contains(&FunctionResponseType::ReportBatchItemFailures),
        max_concurrency: unsigned(live.scaling_config().and_then(|it| it.maximum_concurrency)),
        parallelization: unsigned(live.parallelization_factor),
        retries: unsigned(live.maximum_retry_attempts),
        max_age: unsigned(live.maximum_record_age_in_seconds),
        bisect: live.bisect_batch_on_function_error.unwrap_or_default(),
        on_failure: filled(live.destination_config().and_then(|it| it.on_failure()?.destination())),
    };
    LiveMapping { id: id.into(), mapping: mapping.normalised(), busy: TRANSITIONS.contains(&state) }
}

/// The options that can change. One that is not given is sent as its default, if the source always takes it or the
/// mapping had it `before`.
fn options(mapping: &Mapping, before: &Mapping) -> UpdateEventSourceMappingInputBuilder {
    let is_queue = !mapping.has_position();
    let is_stream = !is_queue && !mapping.is_kafka();
    let for_streams = |option: fn(&Mapping) -> Option<u32>, default| {
        option(mapping).map(signed).or((is_stream || option(before).is_some()).then_some(default))
    };
    // Kafka's default window is half a second, and nothing brings that back once a number has been sent.
    let window = mapping.batch_window.or((!mapping.is_kafka() || before.batch_window.is_some()).then_some(0));
    let filters = mapping.filters.iter().map(|pattern| sdk::Filter::builder().pattern(pattern.0.to_string()).build());
    let filters = (!mapping.filters.is_empty()).then(|| filters.collect());
    let responses = mapping.report_failures.then_some(FunctionResponseType::ReportBatchItemFailures);
    let takes_responses = !mapping.is_kafka() || mapping.report_failures || before.report_failures;
    let scaling = sdk::ScalingConfig::builder().set_maximum_concurrency(mapping.max_concurrency.map(signed));
    let on_failure = sdk::OnFailure::builder().set_destination(mapping.on_failure.clone()).build();
    let destinations = sdk::DestinationConfig::builder().on_failure(on_failure);
    let access = mapping.access.iter().flat_map(|(kind, uris)| {
        uris.iter().map(|uri| sdk::SourceAccessConfiguration::builder().r#type(kind.as_str().into()).uri(uri).build())
    });
    UpdateEventSourceMappingInputBuilder::default()
        .enabled(mapping.enabled.unwrap_or(true))
        .batch_size(signed(mapping.batch_size.unwrap_or(mapping.default_batch_size())))
        .set_maximum_batching_window_in_seconds(window.map(signed))
        .filter_criteria(sdk::FilterCriteria::builder().set_filters(filters).build())
        .set_function_response_types(takes_responses.then(|| Vec::from_iter(responses)))
        .set_scaling_config((is_queue || mapping.max_concurrency.is_some()).then(|| scaling.build()))
        .set_parallelization_factor(for_streams(|it| it.parallelization, 1))
        .set_maximum_retry_attempts(for_streams(|it| it.retries, -1))
        .set_maximum_record_age_in_seconds(for_streams(|it| it.max_age, -1))
        .set_bisect_batch_on_function_error((is_stream || mapping.bisect || before.bisect).then_some(mapping.bisect))
        .set_destination_config((!is_queue || mapping.on_failure.is_some()).then(|| destinations.build()))
        .set_source_access_configurations((!mapping.access.is_empty()).then(|| access.collect()))
}

pub(crate) async fn create(call: &Call<'_>, alias: &AliasName, mapping: &Mapping) -> Result<(), CloudError> {
    let action = "lambda:CreateEventSourceMapping";
    let input =
        options(mapping, &Mapping::default()).build().map_err(|error| call.error(ErrorKind::Invalid, action, error))?;
    let position = mapping.starting_position.or(mapping.has_position().then_some(StartingPosition::Latest));
    let request = (call.lambda().create_event_source_mapping().function_name(target(call, Some(alias))))
        .set_starting_position(position.map(to_sdk))
        .set_topics(mapping.topic.clone().map(|topic| vec![topic]))
        .set_enabled(input.enabled)
        .set_batch_size(input.batch_size)
        .set_maximum_batching_window_in_seconds(mapping.batch_window.map(signed))
        .set_filter_criteria(input.filter_criteria.filter(|_| !mapping.filters.is_empty()))
        .set_function_response_types(input.function_response_types)
        .set_scaling_config(input.scaling_config.filter(|_| mapping.max_concurrency.is_some()))
        .set_parallelization_factor(input.parallelization_factor)
        .set_maximum_retry_attempts(input.maximum_retry_attempts)
        .set_maximum_record_age_in_seconds(input.maximum_record_age_in_seconds)
        .set_bisect_batch_on_function_error(input.bisect_batch_on_function_error)
        .set_destination_config(input.destination_config.filter(|_| mapping.on_failure.is_some()))
        .set_source_access_configurations(input.source_access_configurations);
    let group = mapping.consumer_group.as_ref();
    let request = match mapping.source.strip_prefix(SELF_MANAGED) {
        Some(brokers) => {
            let brokers = brokers.split(',').map(str::to_owned).collect();
            let source = sdk::SelfManagedEventSource::builder().endpoints(EndPointType::KafkaBootstrapServers, brokers);
            let config =
                group.map(|id| sdk::SelfManagedKafkaEventSourceConfig::builder().consumer_group_id(id).build());
            request.self_managed_event_source(source.build()).set_self_managed_kafka_event_source_config(config)
        }
        None => {
            let config =
                group.map(|id| sdk::AmazonManagedKafkaEventSourceConfig::builder().consumer_group_id(id).build());
            request.event_source_arn(&mapping.source).set_amazon_managed_kafka_event_source_config(config)
        }
    };
    call.write(action, || request.clone().send()).await.map(drop)
}

/// Without `mapping`, only the target changes.
pub(crate) async fn update(
    call: &Call<'_>,
    id: &MappingId,
    alias: Option<&AliasName>,
    mapping: Option<&Mapping>,
) -> Result<(), CloudError> {
    let is_kafka = mapping.is_some_and(Mapping::is_kafka);
    let live = if is_kafka { list(call, alias).await? } else { Vec::new() };
    let before = live.into_iter().find(|live| live.id == *id).map(|live| live.mapping).unwrap_or_default();
    let request = mapping.map(|mapping| options(mapping, &before)).unwrap_or_default();
    let request = request.uuid(id.as_str()).function_name(target(call, alias));
    call.write("lambda:UpdateEventSourceMapping", || request.clone().send_with(call.lambda())).await.map(drop)
}

pub(crate) async fn delete(call: &Call<'_>, id: &MappingId) -> Result<(), CloudError> {
    let request = call.lambda().delete_event_source_mapping().uuid(id.as_str());
    call.delete("lambda:DeleteEventSourceMapping", || request.clone().send()).await
}

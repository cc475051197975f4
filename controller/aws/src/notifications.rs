//! A bucket's notifications.

use std::collections::BTreeSet;

use aws_sdk_s3::operation::get_bucket_notification_configuration::GetBucketNotificationConfigurationOutput;
use aws_sdk_s3::types::{
    Event, FilterRule, FilterRuleName, LambdaFunctionConfiguration, NotificationConfiguration,
    NotificationConfigurationFilter, S3KeyFilter,
};
use driftless_core::cloud::{CloudError, ErrorKind, Notification};
use driftless_core::triggers::Selection;
use tokio::sync::Mutex;

use crate::call::Call;
use crate::failure::Failure;

/// S3 replaces the whole list and takes no condition, so two edits at once would lose one. They are rare enough for
/// all buckets to share a lock.
static EDITING: Mutex<()> = Mutex::const_new(());

async fn get(call: &Call<'_>) -> Result<Option<GetBucketNotificationConfigurationOutput>, CloudError> {
    let request = call.clients.s3().get_bucket_notification_configuration().bucket(call.name);
    let request = request.expected_bucket_owner(call.account.as_str());
    call.find("s3:GetBucketNotification", || request.clone().send()).await
}

pub(crate) async fn list(call: &Call<'_>) -> Result<Option<Vec<Notification>>, CloudError> {
    Ok(get(call).await?.map(|all| {
        let functions = all.lambda_function_configurations().iter();
        let functions = functions.map(|it| read(it.id(), it.lambda_function_arn(), it.events(), it.filter()));
        let queues =
            all.queue_configurations().iter().map(|it| read(it.id(), it.queue_arn(), it.events(), it.filter()));
        let topics =
            all.topic_configurations().iter().map(|it| read(it.id(), it.topic_arn(), it.events(), it.filter()));
        functions.chain(queues).chain(topics).collect()
    }))
}

fn read(
    id: Option<&str>,
    target: &str,
    events: &[Event],
    filter: Option<&NotificationConfigurationFilter>,
) -> Notification {
    let rules = filter.and_then(|filter| filter.key()).map_or(&[][..], |key| key.filter_rules());
    // S3 takes `prefix`, and answers `Prefix`.
    let rule = |name: &str| {
        let found = rules.iter().find(|rule| rule.name().is_some_and(|it| it.as_str().eq_ignore_ascii_case(name)));
        found.and_then(|rule| rule.value()).unwrap_or_default().to_owned()
    };
    let events = events.iter().map(|event| event.as_str().to_owned()).collect();
    let selection = Selection { events, prefix: rule("prefix"), suffix: rule("suffix") };
    Notification { id: id.unwrap_or_default().to_owned(), target: target.to_owned(), selection }
}

/// Writes back everything else as it was read just now.
pub(crate) async fn edit(call: &Call<'_>, remove: &BTreeSet<String>, add: &[Notification]) -> Result<(), CloudError> {
    const ACTION: &str = "s3:PutBucketNotification";
    let _turn = EDITING.lock().await;
    let all = get(call).await?.ok_or_else(|| call.error(ErrorKind::NotFound, ACTION, "the bucket does not exist"))?;
    let is_replaced = |id: &str| remove.contains(id) || add.iter().any(|new| new.id == id);
    let attempt = || async {
        let others = all.lambda_function_configurations().iter().filter(|it| !it.id().is_some_and(is_replaced));
        let functions = others.cloned().map(Ok).chain(add.iter().map(entry)).collect::<Result<_, _>>()?;
        let configuration = NotificationConfiguration::builder()
            .set_lambda_function_configurations(Some(functions))
            .set_queue_configurations(all.queue_configurations.clone())
            .set_topic_configurations(all.topic_configurations.clone())
            .set_event_bridge_configuration(all.event_bridge_configuration.clone());
        (call.clients.s3().put_bucket_notification_configuration().bucket(call.name))
            .expected_bucket_owner(call.account.as_str())
            .notification_configuration(configuration.build())
            // Or S3 would send others' queues a test event, and refuse us for the sake of one that is broken.
            .skip_destination_validation(true)
            .send()
            .await
            .map_err(Failure::from)
    };
    call.write(ACTION, attempt).await.map(drop)
}

fn entry(Notification { id, target, selection }: &Notification) -> Result<LambdaFunctionConfiguration, Failure> {
    let rules = [(FilterRuleName::Prefix, &selection.prefix), (FilterRuleName::Suffix, &selection.suffix)];
    let rules = rules.into_iter().filter(|(_, text)| !text.is_empty());
    let rules: Vec<_> = rules.map(|(name, text)| FilterRule::builder().name(name).value(text).build()).collect();
    let key = (!rules.is_empty()).then(|| S3KeyFilter::builder().set_filter_rules(Some(rules)).build());
    Ok(LambdaFunctionConfiguration::builder()
        .id(id)
        .lambda_function_arn(target)
        .set_events(Some(selection.events.iter().map(|event| event.as_str().into()).collect()))
        .set_filter(key.map(|key| NotificationConfigurationFilter::builder().key(key).build()))
        .build()?)
}

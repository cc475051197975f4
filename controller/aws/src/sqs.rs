//! The queue of CloudTrail's events.

use aws_sdk_sqs::types::DeleteMessageBatchRequestEntry;
use driftless_core::AccountId;
use driftless_core::cloud::{CloudError, ErrorKind};
use driftless_engine::ports::Letter;

use crate::call::Call;

/// The most that SQS allows of each.
const WAIT_SECONDS: i32 = 20;
const BATCH: i32 = 10;

pub(crate) async fn url(call: &Call<'_>, owner: Option<&AccountId>) -> Result<String, CloudError> {
    const ACTION: &str = "sqs:GetQueueUrl";
    let request = call.clients.sqs().get_queue_url().queue_name(call.name);
    let request = request.set_queue_owner_aws_account_id(owner.map(ToString::to_string));
    let reply = call.read(ACTION, || request.clone().send()).await?;
    reply.queue_url.ok_or_else(|| call.error(ErrorKind::NotFound, ACTION, "the reply names no queue"))
}

pub(crate) async fn receive(call: &Call<'_>) -> Result<Vec<Letter>, CloudError> {
    let request = call.clients.sqs().receive_message().queue_url(call.name);
    let request = request.max_number_of_messages(BATCH).wait_time_seconds(WAIT_SECONDS);
    let messages = call.read("sqs:ReceiveMessage", || request.clone().send()).await?.messages.into_iter().flatten();
    Ok(messages
        .filter_map(|it| Some(Letter { receipt: it.receipt_handle?, body: it.body.unwrap_or_default() }))
        .collect())
}

/// A message that SQS fails to delete comes again, which is harmless.
pub(crate) async fn delete(call: &Call<'_>, letters: &[Letter]) -> Result<(), CloudError> {
    let entry = |(index, letter): (usize, &Letter)| {
        DeleteMessageBatchRequestEntry::builder().id(index.to_string()).receipt_handle(&letter.receipt).build().ok()
    };
    let entries = letters.iter().enumerate().filter_map(entry).collect();
    let request = call.clients.sqs().delete_message_batch().queue_url(call.name).set_entries(Some(entries));
    call.read("sqs:DeleteMessage", || request.clone().send()).await.map(drop)
}

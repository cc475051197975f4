use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use driftless_core::cloud::{AlarmState, Answer, CloudError, Content, LogEvent, Read, Reply, Write};
use driftless_core::notify::Post;
use driftless_core::trail::Queue;
use driftless_core::{AccountId, Place, Region, Version};
use jiff::Timestamp;

use super::Storage;

/// Who goes first when calls queue for a quota.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Rollback,
    Rollout,
    /// A check that a person waits for. It may use the whole quota.
    Check,
    /// The controller's listing of all functions, which is the most that it can learn for a call.
    Listing,
    /// The controller's other checks. With the listing, they take at most a fifth of each quota.
    Background,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub account: AccountId,
    /// The caller's IAM ARN.
    pub arn: String,
    /// What `${aws:userid}` stands for in a policy.
    pub user_id: String,
}

/// Asked just before a write is sent, however long it has queued, and while it waits to be sent again. An error holds
/// the write back.
pub type Fence<'a> = &'a (dyn Fn() -> Result<(), CloudError> + Sync);

#[async_trait]
pub trait Connector: Send + Sync {
    /// Signs in with the process's credentials, assuming `role` if there is one. Sessions are shared and cheap to
    /// ask for again, and all that reach one account draw on the same quotas.
    async fn connect(&self, region: &Region, role: Option<&str>) -> Result<Arc<dyn Cloud>, CloudError>;
}

/// One account, in any region.
///
/// An implementation keeps within the quotas and waits out throttling. It may retry a read, but never a write whose
/// outcome is unknown: the planner looks again first.
#[async_trait]
pub trait Cloud: Storage {
    fn identity(&self) -> &Identity;

    async fn read(&self, read: &Read, priority: Priority) -> Result<Answer, CloudError>;

    async fn write(&self, write: &Write, priority: Priority, fence: Fence<'_>) -> Result<Reply, CloudError>;

    /// The region's first functions, or those from `marker` on.
    async fn function_page(
        &self,
        region: &Region,
        marker: Option<String>,
        priority: Priority,
    ) -> Result<FunctionPage, CloudError>;

    /// The functions of every page.
    async fn list_functions(
        &self,
        region: &Region,
        priority: Priority,
    ) -> Result<BTreeMap<String, Content>, CloudError> {
        let FunctionPage { mut functions, mut next } = self.function_page(region, None, priority).await?;
        while next.is_some() {
            let page = self.function_page(region, next, priority).await?;
            functions.extend(page.functions);
            next = page.next;
        }
        Ok(functions)
    }

    /// Metric, composite and log alarms. One that does not exist is absent.
    async fn alarms(&self, region: &Region, names: &[String]) -> Result<BTreeMap<String, AlarmState>, CloudError>;

    /// The URI with a digest in place of its tag. `None` while there is no such image.
    async fn resolve_image(&self, uri: &str) -> Result<Option<String>, CloudError>;

    /// Runs one version, and waits for it.
    async fn invoke(&self, function: &Place, version: Version, payload: &str) -> Result<Invocation, CloudError>;

    /// One page of a log group's events from `since` on, oldest first. Empty if there is no such group.
    async fn logs(&self, group: &Place, since: Timestamp, page: Option<&str>) -> Result<LogPage, CloudError>;

    /// The status of a GET, or why there was none. The reason does not quote the URL, which may hold a live value.
    async fn probe(&self, url: &str) -> Result<u16, String>;

    /// The status of a POST, or why there was none, as for `probe`. It is given up after ten seconds.
    async fn post(&self, post: &Post) -> Result<u16, String>;

    /// The queue, with its URL for a name.
    async fn find_queue(&self, queue: &Queue) -> Result<Place, CloudError>;

    /// Waits some seconds for messages. They come again unless they are acknowledged.
    async fn receive(&self, queue: &Place) -> Result<Vec<Letter>, CloudError>;

    async fn acknowledge(&self, queue: &Place, letters: &[Letter]) -> Result<(), CloudError>;
}

/// A message from a queue.
#[derive(Clone, PartialEq, Eq)]
pub struct Letter {
    pub receipt: String,
    pub body: String,
}

#[derive(Clone, Debug)]
pub struct FunctionPage {
    /// `$LATEST` of each, by name. Leaves out those whose variables cannot be read.
    pub functions: BTreeMap<String, Content>,
    /// The marker of the next page, if there is one.
    pub next: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LogPage {
    pub events: Vec<LogEvent>,
    /// Asks for the next page, which there may be even after an empty one.
    pub next: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invocation {
    pub payload: Vec<u8>,
    /// Set when the function failed: the `errorType` that it gave, or else Lambda's `Unhandled`.
    pub error: Option<String>,
}

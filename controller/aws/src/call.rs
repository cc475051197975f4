//! The one way to AWS: queue for the quota, ask the fence, send, and decide whether to send again.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use driftless_core::cloud::{CloudError, ErrorKind};
use driftless_core::{AccountId, Region};
use driftless_engine::budget::Budgets;
use driftless_engine::ports::{Fence, Priority};
use tokio::time::{Instant, sleep, timeout};

use crate::clients::Clients;
use crate::convert::filled;
use crate::failure::Failure;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);
/// For a call that moves a package. The SDK ends a transfer that stalls much sooner.
pub(crate) const TRANSFER_TIMEOUT: Duration = Duration::from_secs(30 * 60);

const READ_RETRIES: usize = 3;
/// A throttled call is given up when it has had both, since in a long queue one more try can take a minute.
const THROTTLED_PATIENCE: Duration = Duration::from_secs(60);
const THROTTLED_TRIES: usize = 5;
const FENCE_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(crate) struct Meter {
    pub budgets: Arc<Budgets>,
    pub count: Arc<dyn Fn(&'static str, &'static str, &'static str) + Send + Sync>,
}

/// The calls about one resource. Each method takes the IAM action, and a closure that sends the request once.
#[derive(Clone)]
pub(crate) struct Call<'a> {
    pub meter: &'a Meter,
    pub account: &'a AccountId,
    pub region: &'a Region,
    pub clients: Arc<Clients>,
    /// The resource's physical name, which errors give as their target.
    pub name: &'a str,
    pub priority: Priority,
    pub fence: Option<Fence<'a>>,
    pub timeout: Duration,
}

/// Sends a request once. Any `|| client.operation().send()` is one.
pub(crate) trait Attempt<T>: Sync {
    fn send(&self) -> impl Future<Output = Result<T, Failure>> + Send;
}

impl<T, E: Into<Failure>, R: Future<Output = Result<T, E>> + Send, F: Fn() -> R + Sync> Attempt<T> for F {
    async fn send(&self) -> Result<T, Failure> {
        self().await.map_err(Into::into)
    }
}

impl<'a> Call<'a> {
    /// For another resource in the same region.
    pub fn about(&self, name: &'a str) -> Self {
        Self { name, ..self.clone() }
    }
}

impl Call<'_> {
    pub fn within(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    pub fn error(&self, kind: ErrorKind, action: &str, message: impl ToString) -> CloudError {
        CloudError::new(kind, action, self.name, message)
    }

    /// For what is safe to repeat.
    pub async fn read<T>(&self, action: &'static str, attempt: impl Attempt<T>) -> Result<T, CloudError> {
        self.send(action, READ_RETRIES, attempt).await
    }

    /// A read of something that may not exist.
    pub async fn find<T>(&self, action: &'static str, attempt: impl Attempt<T>) -> Result<Option<T>, CloudError> {
        unless_missing(self.read(action, attempt).await)
    }

    /// Every page of a list, or none if its owner does not exist. `send` gets the token that `next` found.
    pub async fn pages<T, E: Into<Failure>, R: Future<Output = Result<T, E>> + Send>(
        &self,
        action: &'static str,
        send: impl Fn(Option<String>) -> R + Sync,
        next: impl Fn(&T) -> Option<&str>,
    ) -> Result<Vec<T>, CloudError> {
        let (mut pages, mut token) = (Vec::new(), None);
        loop {
            let Some(page) = self.find(action, || send(token.clone())).await? else { return Ok(Vec::new()) };
            token = filled(next(&page)).filter(|next| Some(next) != token.as_ref());
            pages.push(page);
            if token.is_none() {
                return Ok(pages);
            }
        }
    }

    /// Sent again only after a refusal of its rate or its signature, which is known to have changed nothing.
    pub async fn write<T>(&self, action: &'static str, attempt: impl Attempt<T>) -> Result<T, CloudError> {
        self.send(action, 0, attempt).await
    }

    /// A write that has succeeded if its error has the code `exists`, and so is safe to repeat.
    pub async fn create<T>(
        &self,
        action: &'static str,
        exists: &str,
        attempt: impl Attempt<T>,
    ) -> Result<(), CloudError> {
        let attempt = || async {
            match attempt.send().await {
                Err(failure) if failure.code != exists => Err(failure),
                _ => Ok(()),
            }
        };
        self.read(action, attempt).await
    }

    /// A write that has succeeded if there is nothing to delete.
    pub async fn delete<T>(&self, action: &'static str, attempt: impl Attempt<T>) -> Result<(), CloudError> {
        unless_missing(self.write(action, attempt).await).map(drop)
    }

    async fn send<T>(
        &self,
        action: &'static str,
        mut retries: usize,
        attempt: impl Attempt<T>,
    ) -> Result<T, CloudError> {
        let budget = self.meter.budgets.of(self.account, self.region, action);
        let (service, operation) = action.split_once(':').unwrap_or_default();
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_secs(2))
            .with_jitter()
            .without_max_times()
            .build();
        let (mut throttles, mut first_throttle, mut has_signed_again) = (0, None, false);
        let pass_fence = || self.fence.map_or(Ok(()), |fence| fence());
        budget.admit(self.priority).await;
        loop {
            pass_fence()?;
            // The SDK's futures are large, and thousands of calls may be waiting above.
            let failure = match timeout(self.timeout, Box::pin(attempt.send())).await {
                Ok(Ok(reply)) => {
                    (self.meter.count)(service, operation, "ok");
                    return Ok(reply);
                }
                Ok(Err(failure)) => failure,
                Err(_) => Failure::new(ErrorKind::Unavailable, format!("no answer in {} s", self.timeout.as_secs())),
            };
            (self.meter.count)(service, operation, failure.kind.into());
            match failure.kind {
                // An invocation is throttled by the function's concurrency, and its caller is timing it.
                ErrorKind::Throttled if operation != "InvokeFunction" => {
                    budget.throttled();
                    throttles += 1;
                    let since = first_throttle.get_or_insert_with(Instant::now);
                    if throttles >= THROTTLED_TRIES && since.elapsed() >= THROTTLED_PATIENCE {
                        return Err(self.error(failure.kind, action, failure));
                    }
                }
                ErrorKind::Unavailable if retries > 0 => retries -= 1,
                _ if failure.is_worth_signing_again() && !has_signed_again => has_signed_again = true,
                kind => return Err(self.error(kind, action, failure)),
            }
            tracing::debug!(action, resource = self.name, %failure, "trying again");
            let mut turn = pin!(async {
                sleep(pauses.next().unwrap_or_default()).await;
                budget.admit(self.priority).await;
            });
            // Whoever has closed the fence waits for this call to end, and must not wait for its turn in a long queue.
            while timeout(FENCE_INTERVAL, &mut turn).await.is_err() {
                pass_fence()?;
            }
        }
    }
}

fn unless_missing<T>(result: Result<T, CloudError>) -> Result<Option<T>, CloudError> {
    match result {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

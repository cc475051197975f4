//! The engine's ports on the AWS SDK. [`Aws`] is the way in.

mod call;
mod checks;
mod clients;
mod convert;
mod failure;
mod http;
mod image;
mod lambda;
mod logs;
mod notifications;
mod policy;
mod route;
mod s3;
mod session;
mod sign_in;
mod sqs;
mod ssm;
mod stack;
#[cfg(test)]
mod tests;
mod web;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_credential_types::Credentials;
use aws_runtime::static_stability::StaticStabilityCache;
use driftless_core::Region;
use driftless_core::cloud::CloudError;
use driftless_engine::budget::Budgets;
use driftless_engine::ports::{Cloud, Connector};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use call::Meter;
pub use policy::{Access, Neighbours, Policy, Reach, least_policy};
use session::Session;

const QUOTA_SCALE: &str = "DRIFTLESS_QUOTA_SCALE";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Config {
    /// In place of the SDK's usual chain of variables, profiles and instance roles.
    pub endpoint: Option<Endpoint>,
    /// Multiplies every quota: below 1 to leave room for other tools, above 1 where AWS has raised them.
    pub quota_scale: f64,
}

/// One address for every service, and the keys that it takes.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub url: String,
    pub access_key: String,
    pub secret_key: driftless_core::Secret,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{QUOTA_SCALE} is `{0}`, but must be a number from 0.01 to 1000, such as 0.5 for half of each quota")]
pub struct BadQuotaScale(String);

pub struct Aws {
    endpoint: Option<Endpoint>,
    meter: Meter,
    /// By role.
    sessions: Mutex<HashMap<Option<String>, SignIn>>,
}

/// Callers that ask at the same time share one attempt.
type SignIn = Arc<OnceCell<Arc<Session>>>;

impl Aws {
    /// Takes its settings from the SDK's usual chain. Reads no credentials and makes no call until the first `connect`.
    pub fn from_env() -> Result<Self, BadQuotaScale> {
        let scale = std::env::var_os(QUOTA_SCALE).unwrap_or_default();
        Ok(Self::new(Config { endpoint: None, quota_scale: quota_scale(&scale.to_string_lossy())? }))
    }

    pub fn new(config: Config) -> Self {
        let meter = Meter { budgets: Arc::new(Budgets::new(config.quota_scale)), count: Arc::new(|_, _, _| {}) };
        Self { endpoint: config.endpoint, meter, sessions: Mutex::default() }
    }

    /// Reports each attempt's service, operation and result: `ok`, or an `ErrorKind` in snake case.
    pub fn on_call(mut self, count: impl Fn(&'static str, &'static str, &'static str) + Send + Sync + 'static) -> Self {
        self.meter.count = Arc::new(count);
        self
    }

    pub fn budgets(&self) -> Arc<Budgets> {
        self.meter.budgets.clone()
    }

    async fn sdk_config(&self, region: &Region) -> SdkConfig {
        // Without a region, the loader would spend seconds asking the instance metadata service for one.
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .region(clients::sdk_region(region))
            // By default the time for loading credentials follows from our retries, and without any it is too short.
            .identity_cache(StaticStabilityCache::builder().load_timeout(call::TIMEOUT).build())
            .http_client(http::client(self.endpoint.is_none()));
        if let Some(Endpoint { url, access_key, secret_key }) = &self.endpoint {
            let credentials = Credentials::new(access_key, secret_key.expose(), None, None, "driftless");
            loader = loader.empty_test_environment().endpoint_url(url).credentials_provider(credentials);
        }
        without_sdk_retries(loader.load().await)
    }

    /// A failure is not kept, so that a controller recovers once its credentials are mended.
    async fn session(
        &self,
        role: Option<&str>,
        sign_in: impl Future<Output = Result<Session, CloudError>>,
    ) -> Result<Arc<Session>, CloudError> {
        let cell = self.sessions.lock().entry(role.map(str::to_owned)).or_default().clone();
        cell.get_or_try_init(|| async { sign_in.await.map(Arc::new) }).await.cloned()
    }
}

#[async_trait]
impl Connector for Aws {
    async fn connect(&self, region: &Region, role: Option<&str>) -> Result<Arc<dyn Cloud>, CloudError> {
        let directly = async { sign_in::directly(self.sdk_config(region).await, self.meter.clone(), region).await };
        let own = self.session(None, directly).await?;
        Ok(match role {
            Some(role) => self.session(Some(role), sign_in::as_role(own, region, role)).await?,
            None => own,
        })
    }
}

/// `Call` retries our calls and times them out. The credential providers are built by now, and keep the SDK's ways.
fn without_sdk_retries(config: SdkConfig) -> SdkConfig {
    let timeouts = TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).disable_read_timeout().build();
    config.into_builder().retry_config(RetryConfig::disabled()).timeout_config(timeouts).build()
}

fn quota_scale(text: &str) -> Result<f64, BadQuotaScale> {
    match text.trim() {
        "" => Ok(1.0),
        text => text.parse().ok().filter(|n| (0.01..=1000.0).contains(n)).ok_or_else(|| BadQuotaScale(text.to_owned())),
    }
}

//! One HTTP client for every service, region and session.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use parking_lot::Mutex;

/// Below the 20 seconds after which S3 hangs up, since a write that meets a closing connection is not retried.
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);

/// By whether they speak TLS, and their connect and read time-outs.
type Pools = HashMap<(bool, Option<Duration>, Option<Duration>), Arc<Connector>>;

/// Unlike the SDK's default, it parses the root certificates at the first HTTPS request, not for each client built.
pub(crate) fn client(use_proxy_variables: bool) -> SharedHttpClient {
    let pools = Arc::default();
    http_client_fn(move |settings, _| {
        SharedHttpConnector::new(Lazy { pools: Arc::clone(&pools), settings: settings.clone(), use_proxy_variables })
    })
}

#[derive(Debug)]
struct Lazy {
    pools: Arc<Mutex<Pools>>,
    settings: HttpConnectorSettings,
    use_proxy_variables: bool,
}

impl Lazy {
    fn build(&self, tls: bool) -> Connector {
        let proxy = if self.use_proxy_variables { ProxyConfig::from_env() } else { ProxyConfig::disabled() };
        let builder = Connector::builder()
            .connector_settings(self.settings.clone())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .proxy_config(proxy);
        if tls { builder.tls_provider(Provider::Rustls(CryptoMode::AwsLc)).build() } else { builder.build_http() }
    }
}

impl HttpConnector for Lazy {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let tls = !request.uri().starts_with("http://");
        let key = (tls, self.settings.connect_timeout(), self.settings.read_timeout());
        let connector = self.pools.lock().entry(key).or_insert_with(|| Arc::new(self.build(tls))).clone();
        connector.call(request)
    }
}

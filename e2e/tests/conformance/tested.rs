//! An empty account on either implementation.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use driftless_core::cloud::{
    Action, AlarmState, Alias, Answer, CloudError, ErrorKind, LiveFunction, Qualifier, Query, Read, Readiness, Reply,
    Write,
};
use driftless_core::model::{Artifact, Object, Settings, Tags};
use driftless_core::{AliasName, Digest, Place, Version};
use driftless_e2e::{Options, StrictAws};
use driftless_engine::ports::{Bucket, Cloud, Condition, Connector, Priority};
use driftless_sim::{Console, Sim};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub const REGION: &str = "eu-west-1";

/// Shared by the cases, which each have an account of their own.
pub static SERVER: LazyLock<StrictAws> = LazyLock::new(|| StrictAws::start(Options::QUICK));

pub struct Tested {
    pub connector: Box<dyn Connector>,
    pub cloud: Arc<dyn Cloud>,
    /// `None` for the adapter.
    pub sim: Option<Sim>,
}

pub fn live() -> AliasName {
    "live".into()
}

pub fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

pub fn place(name: &str) -> Place {
    Place::new(&REGION.into(), name)
}

/// Polls until `probe` has something.
pub async fn eventually<T>(probe: impl AsyncFn() -> Option<T>) -> T {
    let poll = async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    };
    tokio::time::timeout(Duration::from_secs(120), poll).await.unwrap()
}

impl Tested {
    pub async fn simulator() -> Self {
        let sim = Sim::default();
        Self { sim: Some(sim.clone()), ..Self::on(sim).await }
    }

    pub async fn adapter() -> Self {
        static ACCOUNTS: AtomicU64 = AtomicU64::new(100_000_000_000);
        Self::on(SERVER.connector(&ACCOUNTS.fetch_add(1, Ordering::Relaxed).to_string())).await
    }

    /// The same implementation, where a function stays busy however slowly the test runs.
    pub async fn with_endless_updates(&self) -> Self {
        static SLOW: LazyLock<StrictAws> =
            LazyLock::new(|| StrictAws::start(Options { update_time: Duration::from_secs(3600), ..Options::QUICK }));
        if self.sim.is_some() { Self::simulator().await } else { Self::on(SLOW.connector(self.account())).await }
    }

    pub async fn on(connector: impl Connector + 'static) -> Self {
        Self {
            cloud: connector.connect(&REGION.into(), None).await.unwrap(),
            connector: Box::new(connector),
            sim: None,
        }
    }

    pub fn account(&self) -> &str {
        self.cloud.identity().account.as_str()
    }

    pub fn arn(&self, service: &str, resource: &str) -> String {
        format!("arn:aws:{service}:{}:{}:{resource}", if service == "iam" { "" } else { REGION }, self.account())
    }

    pub async fn read(&self, name: &str, query: Query) -> Result<Answer, CloudError> {
        self.cloud.read(&Read { place: place(name), query }, Priority::Rollout).await
    }

    pub async fn attempt(&self, name: &str, action: Action) -> Result<Reply, CloudError> {
        self.cloud.write(&Write { place: place(name), action }, Priority::Rollout, &|| Ok(())).await
    }

    pub async fn write(&self, name: &str, action: Action) -> Reply {
        self.attempt(name, action).await.unwrap()
    }

    pub async fn refusal(&self, name: &str, action: Action) -> ErrorKind {
        self.attempt(name, action).await.unwrap_err().kind
    }
}

/// Functions to test with.
impl Tested {
    pub async fn bucket(&self) -> Bucket {
        let bucket = Bucket { name: format!("code-{}", self.account()), region: REGION.into() };
        self.cloud.create_bucket(&bucket).await.unwrap();
        bucket
    }

    pub async fn store(&self, body: Bytes) -> Artifact {
        let (bucket, sha256) = (self.bucket().await, Digest::of_bytes(&body));
        let object = Object { bucket: bucket.name.clone(), key: sha256.to_string() };
        match self.cloud.put(&bucket, &object.key, body, &Condition::Absent).await {
            Err(error) if error.kind != ErrorKind::Stale => panic!("{error}"),
            _ => Artifact::Stored { object, sha256 },
        }
    }

    /// A zip whose handler has this body.
    pub async fn code(&self, body: &str) -> Artifact {
        self.store(driftless_sim::zip(&[("app.py", &format!("def handler(event, context):\n    {body}\n"))])).await
    }

    pub fn settings(&self) -> Settings {
        parse(json!({ "runtime": "python3.13", "handler": "app.handler", "role": self.arn("iam", "role/app") }))
    }

    /// `$LATEST`, once it is not busy.
    pub async fn settled(&self, name: &str) -> LiveFunction {
        let latest = async || read!(self, name, Function(Qualifier::Latest));
        *eventually(async || latest().await.filter(|function| function.readiness != Readiness::Busy)).await
    }

    pub async fn create(&self, name: &str, code: Artifact, settings: Settings) -> LiveFunction {
        let create = Action::CreateFunction { code, settings: Box::new(settings), tags: Tags::new() };
        assert_eq!(self.write(name, create).await, Reply::Published(Version(1)));
        self.settled(name).await
    }

    /// The function `api`, whose version 1 is behind `live`.
    pub async fn api(&self) -> Alias {
        self.create("api", self.code("return 1").await, self.settings()).await;
        alias_in(self.write("api", Action::CreateAlias { alias: live(), version: Version(1) }).await)
    }

    pub async fn update_code(&self, name: &str, code: Artifact) -> Reply {
        let LiveFunction { revision, content, .. } = self.settled(name).await;
        let architecture = content.settings.architecture;
        let reply = self.write(name, Action::UpdateCode { code, architecture, publish: true, revision }).await;
        self.settled(name).await;
        reply
    }

    pub async fn update_settings(&self, name: &str, settings: &Settings) -> LiveFunction {
        let revision = self.settled(name).await.revision;
        self.write(name, Action::UpdateSettings { settings: Box::new(settings.clone()), revision }).await;
        self.settled(name).await
    }

    pub async fn publish(&self, name: &str) -> Reply {
        let LiveFunction { revision, content, .. } = self.settled(name).await;
        self.write(name, Action::PublishVersion { code: content.code, revision }).await
    }
}

pub fn alias_in(reply: Reply) -> Alias {
    let Reply::Alias(alias) = reply else { panic!("{reply:?} is no alias") };
    alias
}

/// What the ports only read is set up behind their back.
impl Tested {
    fn console(&self) -> Option<Console> {
        self.sim.as_ref().map(|sim| sim.console(REGION))
    }

    async fn emulator(&self, operation: &str, body: Value) -> Value {
        SERVER.call(self.account(), REGION, operation, body).await
    }

    pub async fn set_secret(&self, name: &str, value: &str) {
        let body = json!({ "Name": name, "SecretString": value });
        match self.console() {
            Some(console) => console.set_secret(name, value),
            None => drop(self.emulator("secretsmanager:secretsmanager.CreateSecret", body).await),
        }
    }

    pub async fn set_alarm(&self, name: &str, state: AlarmState) {
        if let Some(console) = self.console() {
            return console.set_alarm(name, state);
        }
        let alarm = json!({
            "AlarmName": name, "Namespace": "shop", "MetricName": "Errors", "Statistic": "Sum", "Period": 60,
            "EvaluationPeriods": 1, "Threshold": 1, "ComparisonOperator": "GreaterThanThreshold",
        });
        self.emulator("monitoring:GraniteServiceVersion20100801.PutMetricAlarm", alarm).await;
        let value = match state {
            AlarmState::Ok => "OK",
            AlarmState::Firing => "ALARM",
            AlarmState::InsufficientData => "INSUFFICIENT_DATA",
        };
        let state = json!({ "AlarmName": name, "StateValue": value, "StateReason": "test" });
        self.emulator("monitoring:GraniteServiceVersion20100801.SetAlarmState", state).await;
    }

    pub fn image_uri(&self, repository: &str) -> String {
        format!("{}.dkr.ecr.{REGION}.amazonaws.com/{repository}", self.account())
    }

    /// Pushes `repository:v1`, and returns its URI with the digest.
    pub async fn push_image(&self, repository: &str) -> String {
        let uri = self.image_uri(repository);
        if let Some(console) = self.console() {
            return console.push_image(&format!("{uri}:v1"), repository);
        }
        let ecr = "ecr:AmazonEC2ContainerRegistry_V20150921";
        self.emulator(&format!("{ecr}.CreateRepository"), json!({ "repositoryName": repository })).await;
        let manifest = json!({ "schemaVersion": 2, "annotations": { "name": repository } }).to_string();
        let image = json!({ "repositoryName": repository, "imageTag": "v1", "imageManifest": manifest });
        let pushed = self.emulator(&format!("{ecr}.PutImage"), image).await;
        format!("{uri}@{}", pushed["image"]["imageId"]["imageDigest"].as_str().unwrap())
    }
}

//! What AWS does and the emulator does not, so that the conformance suite cannot ask it of both; and the faults.

use driftless_core::cloud::{Action, Answer, Canary, LiveFunction, Qualifier, Query, Read, Readiness, Reply, Write};
use driftless_core::model::{Artifact, Mapping, Object, Settings};
use driftless_core::{Digest, Place, Version};
use driftless_engine::ports::{Bucket, Priority};
use serde_json::json;
use tokio::time::sleep;

use super::*;

const REGION: &str = "eu-west-1";

/// The function `api`, with version 1 behind `live`.
struct Scene {
    sim: Sim,
    console: Console,
    cloud: Arc<dyn Cloud>,
}

fn settings() -> Settings {
    let role = format!("arn:aws:iam::{ACCOUNT}:role/app");
    Settings { runtime: Some("python3.13".into()), handler: Some("app.handler".into()), role, ..Settings::default() }
}

impl Scene {
    async fn new(options: Options) -> Self {
        let sim = Sim::new(options);
        let console = sim.console(REGION);
        console.create_function("api", &[("app.py", "one")], &settings()).unwrap();
        console.point_alias("api", "live", console.publish("api").unwrap(), None).unwrap();
        Self { cloud: sim.connect(&REGION.into(), None).await.unwrap(), sim, console }
    }

    async fn write(&self, action: Action) -> Result<Reply, ErrorKind> {
        let write = Write { place: Place::new(&REGION.into(), "api"), action };
        self.cloud.write(&write, Priority::Rollout, &|| Ok(())).await.map_err(|error| error.kind)
    }

    fn latest(&self) -> LiveFunction {
        self.console.function("api").unwrap()
    }

    fn readiness(&self, version: u64) -> Readiness {
        match self.console.read("api", Query::Function(Qualifier::Version(Version(version)))) {
            Ok(Answer::Function(Some(function))) => function.readiness,
            other => panic!("{other:?}"),
        }
    }

    fn deploy_from(&self, region: &str, text: &str) -> Action {
        let (zip, object) = (zip(&[("app.py", text)]), Object { bucket: region.into(), key: text.into() });
        self.sim.console(region).put_object(&object.bucket, &object.key, zip.clone()).unwrap();
        let code = Artifact::Stored { object, sha256: Digest::of_bytes(&zip) };
        Action::UpdateCode { code, architecture: Default::default(), publish: true, revision: self.latest().revision }
    }

    async fn deploy(&self, text: &str) -> Result<Reply, ErrorKind> {
        self.write(self.deploy_from(REGION, text)).await
    }

    async fn shift(&self, version: u64) -> Result<(), ErrorKind> {
        let revision = self.console.alias("api", "live").unwrap().revision;
        let action = Action::MoveAlias { alias: "live".into(), version: Version(version), canary: None, revision };
        self.write(action).await.map(drop)
    }
}

async fn seconds(count: u64) {
    sleep(Duration::from_secs(count)).await;
}

#[tokio::test(start_paused = true)]
async fn equal_code_makes_a_new_version_that_takes_no_alias_while_pending() {
    let scene = Scene::new(Options::default()).await;
    assert_eq!(scene.deploy("one").await, Ok(Reply::Published(Version(2))));
    assert_eq!((scene.readiness(2), scene.shift(2).await), (Readiness::Busy, Err(ErrorKind::Conflict)));
    seconds(1).await;
    assert_eq!((scene.readiness(2), scene.shift(2).await), (Readiness::Ready, Ok(())));
}

#[tokio::test(start_paused = true)]
async fn the_revision_changes_again_when_an_update_ends() {
    let scene = Scene::new(Options::default()).await;
    scene.deploy("two").await.unwrap();
    let during = scene.latest().revision;
    seconds(1).await;
    assert_ne!(scene.latest().revision, during);
}

#[tokio::test(start_paused = true)]
async fn publishing_changes_the_revision_and_numbers_outlive_the_function() {
    let Scene { console, .. } = Scene::new(Options::default()).await;
    console.edit_settings("api", |_| {}).unwrap();
    let before = console.function("api").unwrap().revision;
    assert_eq!(console.publish("api"), Ok(2));
    assert_ne!(console.function("api").unwrap().revision, before);
    console.write("api", Action::DeleteFunction).unwrap();
    console.create_function("api", &[("app.py", "one")], &settings()).unwrap();
    assert_eq!(console.publish("api"), Ok(3));
}

#[tokio::test(start_paused = true)]
async fn a_failed_update_fails_its_version_and_leaves_the_old_code_in_service() {
    for (failed_update_reverts, shown) in [(false, "two"), (true, "one")] {
        let scene = Scene::new(Options { failed_update_reverts, ..Options::default() }).await;
        scene.console.fail_next_update("api", "no addresses left");
        scene.deploy("two").await.unwrap();
        seconds(1).await;
        let failed = Readiness::Failed("no addresses left".into());
        assert_eq!((&scene.latest().readiness, &scene.readiness(2)), (&failed, &failed));
        assert_eq!(scene.shift(2).await, Err(ErrorKind::Invalid));
        assert_eq!(scene.console.file("api", "$LATEST", "app.py").unwrap(), shown);
        assert_eq!(scene.console.file("api", "live", "app.py").unwrap(), "one");
        scene.deploy("three").await.unwrap();
        seconds(1).await;
        assert_eq!(scene.latest().readiness, Readiness::Ready);
    }
}

#[tokio::test(start_paused = true)]
async fn lambda_keeps_traffic_on_the_old_version_while_provisioned_concurrency_moves() {
    let scene = Scene::new(Options::default()).await;
    let provision = |instances| Action::SetProvisioned { alias: "live".into(), instances: Some(instances) };
    scene.write(provision(2)).await.unwrap();
    assert_eq!(scene.write(Action::SetConcurrency(Some(1))).await, Err(ErrorKind::Invalid));
    scene.deploy("two").await.unwrap();
    seconds(90).await;
    scene.shift(2).await.unwrap();
    let canary = || scene.console.alias("api", "live").unwrap().canary;
    assert_eq!(canary(), Some(Canary { version: Version(1), weight: 1.0 }));
    assert_eq!(scene.write(provision(3)).await, Err(ErrorKind::Invalid));
    assert_eq!(scene.write(Action::DeleteVersion(Version(1))).await, Err(ErrorKind::Conflict));
    seconds(90).await;
    assert_eq!(canary(), None);
}

#[tokio::test(start_paused = true)]
async fn a_mapping_is_not_doubled_and_takes_no_change_in_a_transition() {
    let scene = Scene::new(Options::default()).await;
    let mapping = Mapping { source: format!("arn:aws:sqs:{REGION}:{ACCOUNT}:orders"), ..Mapping::default() };
    let create = Action::CreateMapping { alias: "live".into(), mapping: mapping.into() };
    let mappings = || scene.console.mappings("api", Some("live"));
    scene.write(create.clone()).await.unwrap();
    assert_eq!(scene.write(create).await, Err(ErrorKind::Conflict));
    let delete = Action::DeleteMapping(mappings()[0].id.clone());
    assert_eq!(scene.write(delete.clone()).await, Err(ErrorKind::Conflict));
    seconds(1).await;
    scene.write(delete).await.unwrap();
    assert!(mappings()[0].busy);
    seconds(1).await;
    assert_eq!(mappings(), []);
}

#[tokio::test(start_paused = true)]
async fn what_is_beyond_a_limit_is_refused() {
    let scene = Scene::new(Options::default()).await;
    for change in [
        json!({ "memory": 127 }),
        json!({ "timeout": 901 }),
        json!({ "handler": null }),
        json!({ "environment": { "AWS_REGION": "here" } }),
        json!({ "environment": { "A": "too short a name" } }),
        json!({ "logging": { "systemLevel": "WARN" } }),
    ] {
        let mut changed = json!(settings());
        changed.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        let result = scene.console.edit_settings("api", |it| *it = serde_json::from_value(changed).unwrap());
        assert_eq!(result.unwrap_err().kind, ErrorKind::Invalid, "{change}");
    }
    for (name, value) in [("/a", ""), ("/a", &"x".repeat(8193)), ("/a", "{{b}}"), ("a/b", "x")] {
        assert_eq!(scene.console.set_parameter(name, value).unwrap_err().kind, ErrorKind::Invalid);
    }
    assert_eq!(scene.write(Action::SetConcurrency(Some(901))).await, Err(ErrorKind::Invalid));
    assert_eq!(scene.write(scene.deploy_from("us-east-1", "two")).await, Err(ErrorKind::Invalid));
}

#[tokio::test(start_paused = true)]
async fn a_bucket_of_another_account_is_refused() {
    let Scene { console, cloud, .. } = Scene::new(Options::default()).await;
    console.in_account("222222222222").put_object("taken", "key", "theirs").unwrap();
    let bucket = Bucket { name: "taken".into(), region: REGION.into() };
    assert_eq!(cloud.create_bucket(&bucket).await.unwrap_err().kind, ErrorKind::Denied);
    assert_eq!(cloud.get(&bucket, "key", None).await.unwrap_err().kind, ErrorKind::Denied);
}

#[tokio::test(start_paused = true)]
async fn a_fault_strikes_the_chosen_calls_and_a_lost_reply_takes_effect() {
    let scene = Scene::new(Options::default()).await;
    scene.sim.inject(Fault::on("lambda:*").target("other").always());
    scene.sim.inject(Fault::on("lambda:Put*").skip(1).fail(ErrorKind::Denied));
    scene.sim.inject(Fault::on("lambda:Put*").skip(1).lose_reply());
    let expected = [(Ok(()), 0), (Err(ErrorKind::Denied), 0), (Err(ErrorKind::Unavailable), 2), (Ok(()), 3)];
    for (asked, (outcome, reserved)) in (0..).zip(expected) {
        assert_eq!(scene.write(Action::SetConcurrency(Some(asked))).await.map(drop), outcome);
        assert_eq!(scene.latest().reserved_concurrency, Some(reserved));
        assert_eq!(scene.sim.calls().last().unwrap().outcome, outcome);
    }
    assert_eq!(scene.sim.writes("lambda:"), ["lambda:PutFunctionConcurrency api"; 4]);
}

#[tokio::test(start_paused = true)]
async fn a_stale_read_repeats_the_last_answer() {
    let Scene { sim, console, cloud } = Scene::new(Options::default()).await;
    let read = Read { place: Place::new(&REGION.into(), "api"), query: Query::Aliases };
    let first = cloud.read(&read, Priority::Check).await;
    console.point_alias("api", "beta", 1, None).unwrap();
    sim.inject(Fault::on("*").stale_read());
    assert_eq!(cloud.read(&read, Priority::Check).await, first);
    assert_ne!(cloud.read(&read, Priority::Check).await, first);
}

#[tokio::test(start_paused = true)]
async fn a_crash_ends_the_open_sessions_before_or_after_its_write() {
    for (fault, reserved) in [(Fault::on_writes().crash_before(), None), (Fault::on_writes().crash_after(), Some(1))] {
        let mut scene = Scene::new(Options::default()).await;
        scene.sim.inject(fault);
        tokio::select! {
            () = scene.sim.crashed() => {}
            reply = scene.write(Action::SetConcurrency(Some(1))) => panic!("{reply:?}"),
        }
        let after = tokio::time::timeout(Duration::from_secs(3600), scene.write(Action::SetConcurrency(Some(2))));
        assert!(after.await.is_err());
        assert_eq!(scene.latest().reserved_concurrency, reserved);
        scene.cloud = scene.sim.connect(&REGION.into(), None).await.unwrap();
        assert_eq!(scene.shift(1).await, Ok(()));
    }
}

#[tokio::test(start_paused = true)]
async fn calls_keep_to_the_quota_on_the_clock_and_a_seed_decides_the_ids() {
    let scene = Scene::new(Options::default()).await;
    assert_eq!(scene.sim.now().to_string(), "2027-01-04T10:00:00Z");
    for _ in 0..400 {
        scene.shift(1).await.unwrap();
    }
    assert_eq!(scene.sim.now().duration_since(Options::default().start).as_secs(), 26);

    let revision = async |seed| Scene::new(Options { seed, ..Options::default() }).await.latest().revision;
    assert_eq!(revision(1).await, revision(1).await);
    assert_ne!(revision(1).await, revision(2).await);
}

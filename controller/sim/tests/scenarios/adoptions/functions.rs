use driftless_core::Digest;
use driftless_core::cloud::{Action, ErrorKind, Query};
use driftless_core::model::{Artifact, AsyncSettings, Object, Settings};
use driftless_core::report::{Reason, WaitReason};
use driftless_engine::Order;
use driftless_sim::Fault;
use serde_json::{from_value, json};

use super::Undoing;
use crate::world::*;

const OLD: &str = "old";
const PASSWORD: &str = "hunter2-hunter2";
const QUEUE: &str = "arn:aws:sqs:eu-west-1:000000000000:orders";
const OTHER_QUEUE: &str = "arn:aws:sqs:eu-west-1:000000000000:refunds";

fn with_function() -> World {
    let world = World::new();
    let environment = json!({ "PASSWORD": PASSWORD });
    let fields = json!({ "runtime": "python3.13", "handler": "app.handler", "role": ROLE, "environment": environment });
    world.aws.create_function(OLD, &[("app.py", "theirs")], &from_value::<Settings>(fields).unwrap()).unwrap();
    world.aws.write(OLD, Action::TagFunction([("team".into(), "orders".into())].into())).unwrap();
    world.code("new", "ours");
    world
}

/// Its alias splits traffic and is wired, and `$LATEST` is ahead of it.
fn with_wired_alias() -> World {
    let world = with_function();
    for code in ["second", "unreleased"] {
        world.aws.publish(OLD).unwrap();
        world.aws.edit_code(OLD, &[("app.py", code)]).unwrap();
    }
    world.aws.point_alias(OLD, "live", 1, Some((2, 0.25))).unwrap();
    let alias = || "live".into();
    for action in [
        Action::CreateUrl { alias: alias(), url: from_value(json!({ "auth": "AWS_IAM" })).unwrap() },
        Action::SetAsyncSettings { alias: alias(), settings: Some(AsyncSettings { retries: 0, ..Default::default() }) },
        Action::CreateMapping {
            alias: alias(),
            mapping: from_value(json!({ "source": QUEUE, "batchSize": 3 })).unwrap(),
        },
        Action::SetConcurrency(Some(2)),
        Action::CreateLogGroup("/aws/lambda/old".into()),
        Action::SetRetention { group: "/aws/lambda/old".into(), days: Some(365) },
    ] {
        world.aws.write(OLD, action).unwrap();
    }
    world
}

fn with_bare_mapping() -> World {
    let world = with_function();
    world.aws.add_bare_mapping(OLD, &from_value(json!({ "source": QUEUE, "batchSize": 3 })).unwrap()).unwrap();
    world
}

fn adopt(world: &World, fields: &str) {
    let triggers = format!("triggers: [{{ source: '{QUEUE}', batchSize: 7 }}, {{ source: '{OTHER_QUEUE}' }}]");
    let changes = "memory: 256, environment: { PASSWORD: other }, tags: { team: platform, new: tag }";
    let wiring = "permissions: [{ principal: sns.amazonaws.com }], async: { retries: 1 }, reservedConcurrency: 9";
    let entry = format!("old: {{ name: old, adopt: true, code: new, {changes}, {triggers}, {wiring}, {fields} }}");
    world.declare_checked("", &entry, "");
}

/// All that can be seen of the function, but for revisions and the list of versions.
fn snapshot(world: &World) -> String {
    let latest = world.aws.function(OLD).unwrap();
    let alias = world.aws.alias(OLD, "live").map(|alias| (alias.version, alias.canary));
    let mappings = [None, Some("live")].map(|on| world.aws.mappings(OLD, on).into_iter().map(|it| (it.id, it.mapping)));
    let live = || "live".into();
    let queries = [
        Query::Statements(Some(live())),
        Query::Url(Some(live())),
        Query::AsyncSettings(live()),
        Query::Provisioned(live()),
        Query::LogGroup("/aws/lambda/old".into()),
    ];
    let wiring = queries.map(|query| world.aws.read(OLD, query).unwrap());
    let password = latest.content.settings.environment.get("PASSWORD").map(|it| it.expose().to_owned());
    let whole = (latest.content, password, latest.tags, latest.reserved_concurrency);
    format!("{:#?}", (whole, alias, mappings.map(Vec::from_iter), wiring))
}

async fn assert_restored(world: &World, before: &str) {
    // A mapping takes a moment to be deleted.
    tokio::time::sleep(secs(30)).await;
    assert_eq!(snapshot(world), before);
    assert!(world.state("test").inventory.values().all(|record| !record.adopted));
    world.assert_bucket_lacks(PASSWORD);
}

#[tokio::test(start_paused = true)]
async fn a_function_gets_back_its_alias_its_wiring_and_what_latest_had() {
    for undoing in Undoing::ALL {
        let world = with_wired_alias();
        let before = snapshot(&world);
        let fields = "url: { auth: NONE }, provisionedConcurrency: 5, logging: { retention: 7 }";
        undoing.run(&world, || adopt(&world, fields)).await;
        assert_restored(&world, &before).await;
        assert_eq!(world.aws.versions(OLD), [1, 2, 3], "{undoing:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_function_without_an_alias_gets_back_its_code_and_the_same_mapping() {
    for undoing in Undoing::ALL {
        let world = with_bare_mapping();
        let before = snapshot(&world);
        undoing.run(&world, || adopt(&world, "")).await;
        assert_restored(&world, &before).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_alias_that_followed_latest_does_so_again() {
    let world = with_function();
    world.aws.point_alias(OLD, "live", world.aws.publish(OLD).unwrap(), None).unwrap();
    let revision = world.aws.alias(OLD, "live").unwrap().revision;
    world.aws.write(OLD, Action::MoveAliasToLatest { alias: "live".into(), revision }).unwrap();
    let before = snapshot(&world);
    Undoing::Rejected.run(&world, || adopt(&world, "provisionedConcurrency: 1")).await;
    assert_restored(&world, &before).await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_over_several_releases_brings_back_a_trigger_that_one_of_them_deleted() {
    let world = with_bare_mapping();
    world.ship_probe().await;
    let first = world.live_commit();
    adopt(&world, "");
    world.ship().await;
    world.declare_checked("", "old: { name: old, adopt: true, code: new }", "");
    world.ship().await;
    tokio::time::sleep(secs(30)).await;
    world.order("test", Order::Rollback { revision: Some(first.to_string()), only: vec![] }).await.unwrap();
    let [live] = &world.aws.mappings(OLD, None)[..] else { panic!("{}", snapshot(&world)) };
    assert_eq!((live.mapping.source.as_str(), live.mapping.batch_size), (QUEUE, Some(3)));
    assert_eq!(world.aws.serves(OLD, "$LATEST").unwrap().variable("PASSWORD"), Some(PASSWORD));
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_write_of_a_rejected_adoption_is_only_a_pause() {
    for write in 0.. {
        let world = with_bare_mapping();
        let before = snapshot(&world);
        adopt(&world, "");
        world.commit_code("probe", "bad");
        world.sim.inject(Fault::on_writes().skip(write).crash_after());
        let has_crashed = tokio::select! { () = world.sim.crashed() => true, _ = world.apply() => false };
        world.sim.clear_faults();
        assert_eq!(reasons(&world.apply().await), [Reason::CheckFailed], "write {write}");
        assert_restored(&world, &before).await;
        if !has_crashed {
            return;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_ignored_variable_that_was_set_since_survives_the_rollback() {
    let world = with_function();
    world.ship_probe().await;
    let entry = "old: { name: old, adopt: true, code: new, memory: 256 }";
    world.declare_checked("functions.old.environment.PASSWORD", entry, "");
    world.ship().await;
    world.aws.edit_settings(OLD, |it| drop(it.environment.insert("PASSWORD".into(), "rotated".into()))).unwrap();
    world.roll_back("test", &[]).await;
    let latest = world.aws.serves(OLD, "$LATEST").unwrap();
    assert_eq!((latest.file("app.py").unwrap().as_str(), latest.settings.memory), ("theirs", 128));
    assert_eq!(latest.variable("PASSWORD"), Some("rotated"));
}

#[tokio::test(start_paused = true)]
async fn a_url_that_was_live_goes_only_after_an_approval_and_nothing_is_restored_twice() {
    let world = with_function();
    Undoing::RolledBack.run(&world, || adopt(&world, "url: { auth: NONE }")).await;
    assert_eq!(world.aws.file(OLD, "live", "app.py").unwrap(), "theirs");

    world.aws.edit_code(OLD, &[("app.py", "their next")]).unwrap();
    assert!(waits(&world.apply().await).contains(&WaitReason::Destructive));
    world.approve("test", &world.live_commit(), true).await;
    world.apply().await;
    assert_eq!(
        (world.aws.alias(OLD, "live"), world.aws.file(OLD, "$LATEST", "app.py").unwrap()),
        (None, "their next".into())
    );
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_restored_yet_is_reported_and_tried_again() {
    let world = with_wired_alias();
    let before = snapshot(&world);
    world.sim.inject(Fault::on("lambda:UpdateFunctionCode").target(OLD).skip(1).always().fail(ErrorKind::Denied));
    adopt(&world, "");
    world.commit_code("probe", "bad");
    assert!(reasons(&world.apply().await).contains(&Reason::Denied));
    assert_eq!(world.aws.version(OLD, "live"), Some(1));

    world.sim.clear_faults();
    assert_eq!(reasons(&world.apply().await), [Reason::CheckFailed]);
    assert_restored(&world, &before).await;
}

#[tokio::test(start_paused = true)]
async fn a_function_that_leaves_git_or_is_destroyed_stays_as_it_is() {
    for is_destroyed in [false, true] {
        let world = with_bare_mapping();
        world.ship_probe().await;
        adopt(&world, "");
        world.ship().await;
        match is_destroyed {
            true => world.destroy("test").await.unwrap(),
            false => world.ship_probe().await,
        }
        assert_eq!(world.aws.file(OLD, "live", "app.py").unwrap(), "ours");
        assert!(!world.aws.tags(OLD).contains_key("driftless:owner"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_layer_is_rid_of_the_version_that_its_adoption_published() {
    let world = World::new();
    world.code("new", "ours");
    let zip = driftless_sim::zip(&[("app.py", "theirs")]);
    let object = Object { bucket: "theirs".into(), key: "lib.zip".into() };
    world.aws.put_object(&object.bucket, &object.key, zip.clone()).unwrap();
    let code = Artifact::Stored { object, sha256: Digest::of_bytes(&zip) };
    world.aws.write("lib", Action::PublishLayer { code, settings: from_value(json!({})).unwrap() }).unwrap();
    let layers = "layers: { lib: { name: lib, adopt: true, code: new } }";
    Undoing::Rejected.run(&world, || world.declare_checked("", "", layers)).await;
    assert_eq!(world.aws.layer_versions("lib"), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_rollback_ends_the_canary_of_a_first_rollout_and_a_fix_adopts_again() {
    let world = with_bare_mapping();
    let before = snapshot(&world);
    let canary = "test: { region: eu-west-1, rollout: { canary: [{ weight: 10, for: 10m }] } }";
    world
        .declare(canary, "functions: { old: { name: old, adopt: true, code: new, environment: { PASSWORD: other } } }");
    world.commit();
    let controller = world.run();
    world.within(mins(2), || world.aws.alias(OLD, "live").is_some_and(|alias| alias.canary.is_some())).await;
    world.roll_back("test", &[]).await;
    assert_restored(&world, &before).await;

    let fixed = world.commit_code("new", "fixed");
    world.order("test", Order::Unpin { only: vec![] }).await.unwrap();
    world.within(mins(20), || world.is_ready_at("test", &fixed)).await;
    assert_eq!(world.aws.file(OLD, "live", "app.py").unwrap(), "fixed");
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_function_whose_old_settings_are_refused_is_let_go_as_it_is_after_an_approval() {
    let world = with_function();
    world.ship_probe().await;
    let before = world.live_commit();
    adopt(&world, "");
    world.ship().await;
    world.sim.inject(Fault::on("lambda:UpdateFunctionConfiguration").always().fail(ErrorKind::Invalid));
    world.roll_back("test", &[]).await;
    assert!(waits(&world.apply().await).contains(&WaitReason::Destructive));
    assert!(world.aws.tags(OLD).contains_key("driftless:owner"));

    world.approve("test", &before, true).await;
    assert_eq!(reasons(&world.apply().await), []);
    assert!(!world.aws.tags(OLD).contains_key("driftless:owner"));
}

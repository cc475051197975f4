//! Canaries, checks, alarms and automatic rollback.

use driftless_core::cloud::AlarmState;
use driftless_core::report::{Reason, WaitReason};
use driftless_core::status::Phase;
use driftless_engine::Order;

use crate::world::*;

const API: &str = "shop-test-api";
pub const GRADUAL: &str = "test:
  region: eu-west-1
  rollout:
    canary: [{ weight: 10, for: 5m }, { weight: 50, for: 5m }]
    checks: [{ invoke: api }, { http: 'https://shop.example/health' }]
    alarms: [errors]
    bake: 10m";
const PROJECT: &str =
    "functions: { api: { code: api }, worker: { code: worker } }\nparameters: { mode: { value: first } }";

/// Code that says "broken" raises.
pub async fn gradual() -> World {
    let world = World::new();
    world.aws.set_alarm("errors", AlarmState::Ok);
    world.sim.on_invoke(|version, _| match version.file("app.py").as_deref() {
        Some("broken") => Err("ValueError".into()),
        _ => Ok("null".into()),
    });
    world.declare(GRADUAL, PROJECT);
    world.code("api", "v1");
    world.code("worker", "v1");
    world.ship().await;
    world.sim.clear_calls();
    world
}

pub async fn in_canary(world: &World) {
    world
        .within(secs(20), || world.canary("test", "api") == Some(10.0) && world.is_waiting("test", WaitReason::Canary))
        .await;
}

#[tokio::test(start_paused = true)]
async fn changed_functions_take_each_step_together_and_then_bake() {
    let world = gradual().await;
    let controller = world.run();
    world.code("worker", "v2");
    let commit = world.commit_code("api", "v2");
    let both_at = |weight| ["api", "worker"].iter().all(|key| world.canary("test", key) == weight);
    in_canary(&world).await;
    world.throughout(secs(295), || both_at(Some(10.0)) && world.serves("test", "api", "v1")).await;
    world.within(secs(10), || both_at(Some(50.0))).await;
    world.within(secs(305), || both_at(None) && world.serves("test", "api", "v2")).await;
    world.throughout(secs(590), || !world.is_ready_at("test", &commit)).await;
    world.within(secs(20), || world.is_ready_at("test", &commit)).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn an_alarm_takes_the_traffic_back_within_five_seconds_and_then_the_rest() {
    let world = gradual().await;
    let controller = world.run();
    world.declare(GRADUAL, &PROJECT.replace("first", "second"));
    world.commit_code("api", "v2");
    in_canary(&world).await;
    world.sim.clear_calls();
    world.aws.set_alarm("errors", AlarmState::Firing);
    world.within(secs(5), || world.canary("test", "api").is_none()).await;
    world.within(secs(10), || world.is_waiting("test", WaitReason::Rejected)).await;
    assert_eq!(world.lambda_writes(), ["UpdateAlias", "UpdateFunctionCode"]);
    assert_eq!(
        (world.aws.parameter("shop-test-mode").unwrap().as_str(), world.aws.version(API, "live")),
        ("first", Some(1))
    );
    assert_eq!(reasons(&world.reported("test").unwrap()), [Reason::AlarmFired]);
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn an_alarm_during_the_bake_rolls_back_too() {
    let world = gradual().await;
    let controller = world.run();
    world.commit_code("api", "v2");
    world.within(mins(11), || world.is_waiting("test", WaitReason::Bake)).await;
    world.aws.set_alarm("errors", AlarmState::Firing);
    world.within(secs(5), || world.serves("test", "api", "v1")).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_rejected_change_stays_rejected_until_it_is_changed_or_retried() {
    let world = gradual().await;
    world.commit_code("api", "broken");
    let status = world.apply().await;
    assert_eq!((status.phase, reasons(&status)), (Phase::Failed, vec![Reason::CheckFailed]));
    assert!(status.problems[0].message.contains("version 2 raised ValueError"));

    world.sim.clear_calls();
    world.commit_code("worker", "v2");
    assert_eq!(waits(&world.apply().await), [WaitReason::Rejected]);
    assert_eq!(world.lambda_writes(), [""; 0]);

    world.order("test", Order::Retry).await.unwrap();
    assert_eq!(reasons(&world.apply().await), [Reason::CheckFailed]);
    assert!(world.lambda_writes().contains(&"UpdateAlias"));
    world.apply().await;
    assert_eq!(world.lambda_writes(), [""; 0]);

    world.code("api", "fixed");
    world.ship().await;
}

#[tokio::test(start_paused = true)]
async fn an_http_check_that_fails_rejects_the_release() {
    let world = gradual().await;
    world.sim.on_probe(|_| Ok(503));
    world.commit_code("api", "v2");
    assert!(
        world.apply().await.problems[0]
            .message
            .contains("`http: https://shop.example/health` failed: the answer was HTTP 503")
    );
    assert!(world.serves("test", "api", "v1") && world.canary("test", "api").is_none());
}

#[tokio::test(start_paused = true)]
async fn an_alarm_that_was_firing_does_not_block_the_fix_and_a_missing_one_fails_before_any_traffic() {
    let world = gradual().await;
    world.aws.set_alarm("errors", AlarmState::Firing);
    world.code("api", "v2");
    world.ship().await;

    world.aws.delete_alarm("errors");
    world.sim.clear_calls();
    world.commit_code("api", "v3");
    assert_eq!(reasons(&world.apply().await), [Reason::AlarmMissing]);
    assert!(!world.lambda_writes().contains(&"UpdateAlias"));
}

#[tokio::test(start_paused = true)]
async fn a_canary_does_not_advance_while_its_alarms_cannot_be_read() {
    let world = gradual().await;
    let controller = world.run();
    world.commit_code("api", "v2");
    in_canary(&world).await;
    world.sim.inject(driftless_sim::Fault::on("cloudwatch:*").always());
    world.throughout(mins(20), || world.canary("test", "api") == Some(10.0)).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_restart_goes_on_from_the_step_with_the_time_already_served() {
    let world = gradual().await;
    let controller = world.run();
    world.commit_code("api", "v2");
    in_canary(&world).await;
    world.throughout(mins(4), || world.canary("test", "api") == Some(10.0)).await;
    controller.kill().await;

    let controller = world.run();
    world.throughout(secs(55), || world.canary("test", "api") == Some(10.0)).await;
    world.within(secs(10), || world.canary("test", "api") == Some(50.0)).await;
    assert_eq!(world.aws.versions(API), [1, 2]);
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn commits_that_arrive_during_a_rollout_are_taken_as_one_after_it() {
    let world = gradual().await;
    let controller = world.run();
    world.commit_code("api", "v2");
    in_canary(&world).await;
    world.commit_code("api", "v3");
    let last = world.commit_code("api", "v4");
    world.within(mins(11), || world.serves("test", "api", "v2")).await;
    world.within(mins(35), || world.is_ready_at("test", &last)).await;
    assert_eq!(world.aws.versions(API), [1, 2, 3]);
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn other_functions_are_healed_during_a_canary() {
    let world = gradual().await;
    let controller = world.run();
    world.commit_code("api", "v2");
    in_canary(&world).await;
    world.aws.edit_code("shop-test-worker", &[("app.py", "theirs")]).unwrap();
    world.within(secs(40), || world.aws.file("shop-test-worker", "$LATEST", "app.py").unwrap() == "v1").await;
    assert_eq!(world.canary("test", "api"), Some(10.0));
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_change_of_role_moves_in_one_step_and_the_plan_says_so() {
    let world = gradual().await;
    world.declare(GRADUAL, &PROJECT.replace("code: api", "code: api, role: 'arn:aws:iam::000000000000:role/other'"));
    world.commit();
    assert!(world.plan("test").await.changes[0].notes[1].starts_with("moves in one step"));
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert_eq!(world.lambda_writes(), ["UpdateFunctionConfiguration", "PublishVersion", "UpdateAlias"]);
}

#[tokio::test(start_paused = true)]
async fn what_a_rejected_release_added_is_taken_away_again() {
    let world = gradual().await;
    world.declare(GRADUAL, &PROJECT.replace("worker: {", "extra: { code: worker }, worker: {"));
    world.commit_code("api", "broken");
    world.apply().await;
    assert_eq!(world.aws.functions(), [API, "shop-test-worker"]);
}

//! What was rejected or rolled back gets no traffic again until it, or something that it reads, changes.

use driftless_core::cloud::AlarmState;
use driftless_core::report::WaitReason;
use driftless_core::status::Phase;
use driftless_engine::Order;

use crate::rollouts::{gradual, in_canary};
use crate::world::*;

async fn unpin(world: &World, env: &str) {
    world.order(env, Order::Unpin { only: vec![] }).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_function_that_failed_its_check_must_change_whatever_else_does() {
    let world = gradual().await;
    world.code("worker", "v2");
    let bad = world.commit_code("api", "broken");
    world.apply().await;
    world.commit_code("worker", "v3");
    world.sim.clear_calls();
    let status = world.apply().await;
    assert_eq!((status.phase, world.lambda_writes()), (Phase::Failed, vec![]));
    let told = format!("rejected in {}, and stays out until a commit changes function:api", bad.short());
    assert!(status.waiting[0].message.ends_with(&told), "{status:#?}");

    world.code("api", "v2");
    world.ship().await;
    world.commit_code("api", "broken");
    assert_eq!((waits(&world.apply().await), world.canary("test", "api")), (vec![WaitReason::Rejected], None));
}

#[tokio::test(start_paused = true)]
async fn a_fix_to_something_that_the_rejected_function_reads_needs_no_retry() {
    let world = World::new();
    world.sim.on_invoke(|version, _| {
        match version.file("app.py").as_deref() == Some("v2") && version.settings.layers[0].ends_with(":1") {
            true => Err("ImportError".into()),
            false => Ok("null".into()),
        }
    });
    let project =
        "layers: { shared: { code: shared } }\nfunctions: { api: { code: api, layers: ['${layer:shared}'] } }";
    world.declare("test: { region: eu-west-1, rollout: { checks: [{ invoke: api }] } }", project);
    world.code("shared", "v1");
    world.code("api", "v1");
    world.ship().await;
    world.commit_code("api", "v2");
    assert_eq!(world.apply().await.phase, Phase::Failed);

    world.code("shared", "v2");
    world.ship().await;
    assert!(world.serves("test", "api", "v2"));
}

#[tokio::test(start_paused = true)]
async fn a_part_of_a_rollout_that_an_alarm_ended_waits_while_that_alarm_fires() {
    let world = gradual().await;
    let controller = world.run();
    world.code("api", "slow");
    world.commit_code("worker", "v2");
    in_canary(&world).await;
    world.aws.set_alarm("errors", AlarmState::Firing);
    world.within(secs(10), || world.is_waiting("test", WaitReason::Rejected)).await;

    world.commit_code("worker", "v3");
    world.throughout(mins(30), || world.canary("test", "api").is_none() && world.serves("test", "api", "v1")).await;
    assert!(world.is_waiting("test", WaitReason::Alarm));
    let notes = world.plan("test").await.changes.into_iter().flat_map(|change| change.notes);
    assert_eq!(notes.filter(|note| note.ends_with("which was rejected")).count(), 1);

    let fix = world.commit_code("api", "fast");
    world.within(mins(30), || world.is_ready_at("test", &fix)).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn unpin_does_not_bring_back_what_was_rolled_back_and_retry_does() {
    for only in [&[][..], &["api"]] {
        let world = World::deployed(&["api", "worker"]).await;
        world.code("api", "bad");
        world.ship().await;
        world.roll_back("test", only).await;
        unpin(&world, "test").await;
        world.commit_code("worker", "v2");
        let status = world.apply().await;
        assert_eq!((status.phase, waits(&status)), (Phase::Waiting, vec![WaitReason::Rejected]));
        assert!(world.serves("test", "api", "v1"));
        assert_eq!(world.plan("test").await.waiting[0].reason(), WaitReason::Rejected);

        world.order("test", Order::Retry).await.unwrap();
        assert_eq!(world.apply().await.phase, Phase::Ready);
        assert!(world.serves("test", "api", "bad"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_canary_that_was_rolled_back_does_not_start_again_after_unpin() {
    let world = gradual().await;
    let controller = world.run();
    world.commit_code("api", "bad");
    in_canary(&world).await;
    world.roll_back("test", &[]).await;
    unpin(&world, "test").await;
    world.throughout(mins(30), || world.canary("test", "api").is_none() && world.serves("test", "api", "v1")).await;

    let fix = world.commit_code("api", "v3");
    world.within(mins(30), || world.is_ready_at("test", &fix)).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_was_rolled_back_two_environments_up_goes_no_further() {
    let world = World::new();
    let environments = "test: { region: eu-west-1 }\nstage: { region: eu-west-1, after: test }
prod: { region: eu-west-1, after: stage, gates: { soak: 10m } }";
    world.declare(environments, &plain(&["api"]));
    world.commit_code("api", "v1");
    let controller = world.run();
    world.within(mins(11), || world.serves("prod", "api", "v1")).await;
    world.commit_code("api", "bad");
    world.within(mins(1), || world.serves("stage", "api", "bad")).await;
    world.roll_back("test", &[]).await;
    world.throughout(mins(30), || world.serves("prod", "api", "v1")).await;

    world.commit_code("api", "v3");
    unpin(&world, "test").await;
    world.within(mins(11), || world.serves("prod", "api", "v3")).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn the_fix_of_a_first_rollout_that_an_alarm_ended_is_deployed_and_live_once_that_is_quiet() {
    let world = World::new();
    world.aws.set_alarm("errors", AlarmState::Ok);
    world.declare("test: { region: eu-west-1, rollout: { alarms: [errors], bake: 1m } }", &plain(&["api", "worker"]));
    world.code("worker", "v1");
    world.commit_code("api", "bad");
    let controller = world.run();
    world.within(mins(1), || world.is_waiting("test", WaitReason::Bake)).await;
    world.aws.set_alarm("errors", AlarmState::Firing);
    world.within(mins(1), || world.is_waiting("test", WaitReason::Rejected)).await;

    let fix = world.commit_code("api", "v2");
    world.within(mins(1), || world.serves("test", "api", "v2") && world.is_waiting("test", WaitReason::Alarm)).await;
    world.aws.set_alarm("errors", AlarmState::Ok);
    world.within(mins(3), || world.is_ready_at("test", &fix)).await;
    controller.stop().await;
}

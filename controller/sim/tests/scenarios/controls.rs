//! The commands, with the controller running and down.

use driftless_core::cloud::AlarmState;
use driftless_core::report::WaitReason;
use driftless_core::state::Cause;
use driftless_core::status::Phase;
use driftless_engine::{Brief, Order};

use crate::rollouts::{gradual, in_canary};
use crate::world::*;

const API: &str = "shop-test-api";

async fn at_v3() -> World {
    let world = World::deployed(&["api", "worker"]).await;
    for code in ["v2", "v3"] {
        world.code("api", code);
        world.code("worker", code);
        world.ship().await;
    }
    world.sim.clear_calls();
    world
}

#[tokio::test(start_paused = true)]
async fn a_rollback_needs_no_repository_and_holds_against_newer_commits_until_unpinned() {
    let world = at_v3().await;
    let brief = Brief::bare(world.brief("test").await.environment.home);
    let mut desk = world.engine().desk(None, brief).await.unwrap();
    let command = desk.give(Order::Rollback { revision: None, only: vec![] }, None).await.unwrap();
    desk.see_rollback_through(command.serial).await.unwrap();
    assert!(world.serves("test", "api", "v2"));
    assert_eq!(world.lambda_writes()[..2], ["UpdateAlias", "UpdateAlias"]);

    let controller = world.run();
    let newest = world.commit_code("api", "v4");
    world.throughout(mins(5), || world.serves("test", "api", "v2")).await;
    assert!(world.is_waiting("test", WaitReason::Pinned));
    world.order("test", Order::Unpin { only: vec![] }).await.unwrap();
    world.within(secs(5), || world.is_ready_at("test", &newest)).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn each_rollback_goes_one_good_release_further_back() {
    for only in [&[][..], &["api"]] {
        let world = at_v3().await;
        for code in ["v2", "v1"] {
            world.roll_back("test", only).await;
            assert!(world.serves("test", "api", code), "{only:?} {code}");
        }
        assert!(world.order("test", Order::Rollback { revision: None, only: keys(only) }).await.is_err());
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_passes_over_a_version_that_was_never_live() {
    let world = gradual().await;
    world.commit_code("api", "broken");
    world.apply().await;
    world.code("api", "v3");
    world.ship().await;
    world.roll_back("test", &[]).await;
    assert_eq!(world.aws.version(API, "live"), Some(1));
}

#[tokio::test(start_paused = true)]
async fn a_rollback_of_one_function_holds_no_other() {
    let world = at_v3().await;
    world.roll_back("test", &["api"]).await;
    assert!(world.serves("test", "api", "v2") && world.serves("test", "worker", "v3"));
    assert!(world.heard.lines.lock().iter().any(|line| line.starts_with("rolling back function:api to ")));

    world.code("api", "v4");
    world.commit_code("worker", "v4");
    world.apply().await;
    assert!(world.serves("test", "api", "v2") && world.serves("test", "worker", "v4"));

    world.order("test", Order::Unpin { only: keys(&["api"]) }).await.unwrap();
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert!(world.serves("test", "api", "v4"));
}

#[tokio::test(start_paused = true)]
async fn a_rollback_in_the_middle_of_a_canary_returns_to_what_was_live_with_the_controller_up_or_down() {
    for is_down in [false, true] {
        let world = gradual().await;
        let controller = world.run();
        world.commit_code("api", "v2");
        in_canary(&world).await;
        let controller = if is_down {
            controller.stop().await;
            None
        } else {
            Some(controller)
        };
        tokio::time::timeout(secs(5), world.roll_back("test", &[])).await.unwrap();
        world.throughout(mins(30), || world.canary("test", "api").is_none() && world.serves("test", "api", "v1")).await;
        drop(controller);
    }
}

#[tokio::test(start_paused = true)]
async fn while_paused_drift_is_reported_nothing_is_deployed_and_a_rollback_still_acts() {
    let world = at_v3().await;
    world.order("test", Order::Pause { only: vec![] }).await.unwrap();
    world.aws.edit_settings(API, |it| it.memory = 512).unwrap();
    world.commit_code("api", "v4");
    let status = world.apply().await;
    assert_eq!((status.phase, drifted_fields(&status), world.lambda_writes()), (Phase::Paused, vec!["memory"], vec![]));

    world.roll_back("test", &[]).await;
    assert!(world.serves("test", "api", "v2"));
}

#[tokio::test(start_paused = true)]
async fn a_rollback_to_the_commit_of_a_paused_canary_is_in_the_state_before_traffic_moves() {
    let world = gradual().await;
    let controller = world.run();
    let commit = world.commit_code("api", "v2");
    in_canary(&world).await;
    world.order("test", Order::Pause { only: vec![] }).await.unwrap();

    let rollback = world.order("test", Order::Rollback { revision: Some(commit.to_string()), only: vec![] });
    let is_recorded = || world.state("test").rollout.is_none_or(|it| it.target.intent.cause == Cause::Rollback);
    let watch = world.throughout(secs(4), || world.canary("test", "api").is_some() || is_recorded());
    tokio::join!(rollback, watch).0.unwrap();
    assert!(world.serves("test", "api", "v2"));
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_paused_canary_holds_its_step_and_an_alarm_still_ends_it() {
    let world = gradual().await;
    let controller = world.run();
    world.commit_code("api", "v2");
    in_canary(&world).await;
    world.order("test", Order::Pause { only: vec![] }).await.unwrap();
    world.throughout(mins(30), || world.canary("test", "api") == Some(10.0)).await;
    world.aws.set_alarm("errors", AlarmState::Firing);
    world.within(secs(5), || world.canary("test", "api").is_none()).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_pause_of_one_function_holds_its_commit_and_its_healing_and_no_others() {
    let world = at_v3().await;
    world.order("test", Order::Pause { only: keys(&["api"]) }).await.unwrap();
    world.aws.edit_settings(API, |it| it.memory = 512).unwrap();
    world.code("api", "v4");
    world.commit_code("worker", "v4");
    assert_eq!(drifted_fields(&world.apply().await), ["memory"]);
    assert!(world.serves("test", "api", "v3") && world.serves("test", "worker", "v4"));

    world.order("test", Order::Resume { only: keys(&["function:api"]) }).await.unwrap();
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert!(world.serves("test", "api", "v4"));
}

#[tokio::test(start_paused = true)]
async fn promote_now_cuts_a_canary_short() {
    let world = gradual().await;
    let controller = world.run();
    let commit = world.commit_code("api", "v2");
    in_canary(&world).await;
    world.order("test", Order::Promote { revision: commit.to_string(), now: true }).await.unwrap();
    world.within(secs(5), || world.is_ready_at("test", &commit)).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_promoted_hotfix_holds_until_the_branch_has_it() {
    let world = World::deployed(&["api", "worker"]).await;
    world.git.branch("hotfix").unwrap();
    world.commit_code("api", "fix");
    world.git.branch("main").unwrap();
    world.order("test", Order::Promote { revision: "hotfix".into(), now: false }).await.unwrap();
    world.commit_code("worker", "v2");
    assert_eq!(waits(&world.apply().await), [WaitReason::Promoted]);
    assert!(world.serves("test", "api", "fix") && world.serves("test", "worker", "v1"));

    world.code("api", "fix");
    world.ship().await;
    assert!(world.serves("test", "worker", "v2"));
}

#[tokio::test(start_paused = true)]
async fn a_pin_takes_any_commit_and_values_are_still_refreshed_under_it() {
    let world = World::new();
    world.aws.set_parameter("/memory", "256").unwrap();
    world.declare(TEST, "functions: { api: { code: api, memory: '${ssm:/memory}' } }");
    let never_deployed = world.commit_code("api", "v1");
    world.code("api", "v2");
    world.ship().await;
    world.order("test", Order::Pin { revision: never_deployed.short().into(), only: vec![] }).await.unwrap();
    world.apply().await;
    world.aws.set_parameter("/memory", "512").unwrap();
    world.apply().await;
    assert!(world.serves("test", "api", "v1"));
    assert_eq!(world.aws.serves(API, "live").unwrap().settings.memory, 512);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_revision_or_resource_changes_nothing_and_says_what_there_is() {
    let world = at_v3().await;
    let live = world.live_commit();
    let unknown = world.order("test", Order::Pin { revision: "abcdef0".into(), only: vec![] }).await.unwrap_err();
    assert!(unknown.hint.unwrap().contains(live.short()));
    let misspelt = world.order("test", Order::Pause { only: keys(&["wroker"]) }).await.unwrap_err();
    assert_eq!(misspelt.hint.unwrap(), "did you mean `worker`?");
    assert_eq!(world.sim.writes(""), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn commands_given_at_once_are_all_kept_and_each_writes_only_the_controls() {
    let world = at_v3().await;
    let pause = |key| world.order("test", Order::Pause { only: keys(&[key]) });
    tokio::try_join!(pause("api"), pause("worker")).unwrap();
    assert!(
        world
            .sim
            .writes("")
            .iter()
            .all(|write| write.contains("/controls/commands/") || write.ends_with("/last-command"))
    );
    assert_eq!(waits(&world.status("test").await), [WaitReason::Paused; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_rollback_does_not_send_out_a_pin_that_was_rejected() {
    let world = gradual().await;
    world.code("worker", "v2");
    world.ship().await;
    let broken = world.commit_code("api", "broken");
    world.order("test", Order::Pin { revision: broken.to_string(), only: keys(&["api"]) }).await.unwrap();
    assert_eq!(world.apply().await.phase, Phase::Failed);
    world.roll_back("test", &[]).await;
    assert!(world.serves("test", "api", "v1") && world.serves("test", "worker", "v1"));
}

//! `run`: following a branch for a long time.

use driftless_core::pipeline::Apply;
use driftless_core::report::Reason;
use driftless_core::status::Phase;

use crate::world::*;

const API: &str = "shop-test-api";

fn has_problem(world: &World, reason: Reason) -> bool {
    world.reported("test").is_some_and(|status| reasons(&status).contains(&reason))
}

async fn heals_a_console_edit(world: &World) {
    world.aws.edit_settings(API, |it| it.memory = 1024).unwrap();
    world.within(secs(40), || world.aws.function(API).unwrap().content.settings.memory == 128).await;
}

#[tokio::test(start_paused = true)]
async fn it_deploys_each_commit_heals_and_otherwise_only_leaves_a_heartbeat() {
    let world = World::deployed(&["api"]).await;
    let controller = world.run();
    let commit = world.commit_code("api", "v2");
    world.within(secs(15), || world.is_ready_at("test", &commit)).await;
    heals_a_console_edit(&world).await;
    world.within(secs(10), || world.state("test").lease.is_none()).await;

    world.sim.clear_calls();
    world.throughout(mins(10), || world.state("test").lease.is_none()).await;
    let writes = world.sim.writes("");
    assert!(writes.len() <= 4 && writes.iter().all(|write| write.ends_with("state.json")), "{writes:?}");
    controller.stop().await;
    assert_eq!(world.state("test").heartbeat, None);
}

#[tokio::test(start_paused = true)]
async fn a_broken_commit_prunes_nothing_and_healing_goes_on_even_after_a_restart() {
    let world = World::deployed(&["api"]).await;
    world.write("driftless.yaml", "project: [");
    world.commit();
    let controller = world.run();
    world.within(secs(15), || has_problem(&world, Reason::InvalidCommit)).await;
    heals_a_console_edit(&world).await;

    world.declare(TEST, &plain(&["api"]));
    let fixed = world.commit_code("api", "v2");
    world.within(secs(15), || world.is_ready_at("test", &fixed)).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn when_git_cannot_be_read_healing_goes_on() {
    let world = World::deployed(&["api"]).await;
    let controller = world.run();
    world.within(secs(15), || world.reported("test").is_some_and(|it| it.controller.is_some())).await;
    world.git.remove(".git").unwrap();
    world.within(secs(15), || has_problem(&world, Reason::Git)).await;
    heals_a_console_edit(&world).await;
    assert!(world.serves("test", "api", "v1"));
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_force_push_is_followed_and_an_unrelated_history_is_not() {
    let world = World::deployed(&["api"]).await;
    let first = world.live_commit();
    let controller = world.run();
    world.commit_code("api", "v2");
    world.within(secs(15), || world.serves("test", "api", "v2")).await;
    world.git.reset_to(&first).unwrap();
    world.within(secs(15), || world.is_ready_at("test", &first)).await;

    world.git.orphan().unwrap();
    world.commit_code("api", "v3");
    world.within(secs(15), || has_problem(&world, Reason::Git)).await;
    world.throughout(mins(2), || world.serves("test", "api", "v1")).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_has_never_seen_the_live_commit_does_not_go_back() {
    let world = World::deployed(&["api"]).await;
    let stale = World::deployed(&["api"]).await;
    tokio::time::sleep(mins(1)).await;
    world.code("api", "v2");
    world.ship().await;
    let controller = world.run_on(stale.catalog());
    world.throughout(mins(2), || world.serves("test", "api", "v2")).await;
    assert!(has_problem(&world, Reason::Git));
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn two_controllers_do_each_piece_of_work_once() {
    let world = World::deployed(&["api"]).await;
    let controllers = [world.run(), world.run()];
    for code in ["v2", "v3"] {
        world.commit_code("api", code);
        world.within(secs(20), || world.serves("test", "api", code)).await;
    }
    world.throughout(mins(2), || world.serves("test", "api", "v3")).await;
    assert_eq!(world.lambda_writes().len(), 4);
    for controller in controllers {
        controller.stop().await;
    }
}

#[tokio::test(start_paused = true)]
async fn apply_of_another_commit_is_refused_while_a_controller_follows() {
    let world = World::deployed(&["api"]).await;
    let first = world.live_commit();
    let controller = world.run();
    let head = world.commit_code("api", "v2");
    world.within(secs(15), || world.is_ready_at("test", &head)).await;
    let status = world.apply_with(Some(&first), Apply::default()).await.remove(0);
    assert!(status.problems[0].hint.as_ref().unwrap().contains("driftless pin"));
    assert!(world.destroy("test").await.is_err());
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn an_environment_that_leaves_git_is_left_alone() {
    let world = World::deployed(&["api"]).await;
    let controller = world.run();
    world.within(secs(15), || world.state("test").heartbeat.is_some()).await;
    world.declare(&format!("{TEST}\nother: {{ region: eu-west-1 }}"), &plain(&["api"]));
    world.commit();
    world.declare("other: { region: eu-west-1 }", &plain(&["api"]));
    world.commit();
    world.within(secs(15), || world.serves("other", "api", "v1") && world.state("test").heartbeat.is_none()).await;
    assert!(world.serves("test", "api", "v1"));
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_rollout_is_tried_again_with_a_growing_delay() {
    let world = World::deployed(&["api"]).await;
    world.sim.inject(
        driftless_sim::Fault::on("lambda:UpdateFunctionCode").count(3).fail(driftless_core::cloud::ErrorKind::Denied),
    );
    let controller = world.run();
    let commit = world.commit_code("api", "v2");
    world.within(secs(15), || world.reported("test").is_some_and(|it| it.phase == Phase::Failed)).await;
    world.throughout(secs(200), || world.serves("test", "api", "v1")).await;
    world.within(secs(30), || world.is_ready_at("test", &commit)).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn in_a_large_fleet_an_edit_is_seen_within_one_interval_on_a_fifth_of_the_quota() {
    let world = World::fleet(300).await;
    let controller = world.run();
    world.throughout(mins(2), || world.sim.writes("lambda:").is_empty()).await;
    let shared = world
        .sim
        .calls()
        .iter()
        .filter(|call| ["lambda:GetAlias", "lambda:ListFunctions"].contains(&call.action))
        .count();
    assert!(shared <= 3 * 121, "{shared} calls");

    world.aws.edit_code("shop-test-f299", &[("app.py", "theirs")]).unwrap();
    world.within(secs(40), || world.aws.file("shop-test-f299", "$LATEST", "app.py").unwrap() == "v1").await;
    controller.stop().await;
}

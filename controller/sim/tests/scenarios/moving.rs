//! A commit names another project, region, account or bucket, or the state is gone.

use driftless_core::cloud::ErrorKind;
use driftless_core::pipeline::Apply;
use driftless_core::report::{Reason, WaitReason};
use driftless_core::status::{Phase, Status};
use driftless_engine::Order;
use driftless_sim::Fault;

use crate::world::*;

const ADOPTED: &str = "functions: { api: { code: api, adopt: true } }";
const GATED: &str = "test: { region: eu-west-1, gates: { approval: true } }";
const OTHER_ACCOUNT: &str = "role: 'arn:aws:iam::111111111111:role/deploy', region: eu-west-1";
const PROJECT: (&str, &str) = ("project: shop", "project: store");
const BUCKET_NAMED: (&str, &str) = ("region: eu-west-1", "bucket: elsewhere, region: eu-west-1");
const OTHER_REGION: (&str, &str) = ("eu-west-1", "eu-west-2");
const MOVES: [(&str, &str); 4] = [PROJECT, BUCKET_NAMED, OTHER_REGION, ("region: eu-west-1", OTHER_ACCOUNT)];

fn edit(world: &World, (old, new): (&str, &str)) {
    let text = std::fs::read_to_string(world.git.path().join("driftless.yaml")).unwrap();
    world.write("driftless.yaml", &text.replace(old, new).replace(ROLE, "arn:aws:iam::${account}:role/app"));
}

async fn apply_move(world: &World) -> Status {
    world.apply_with(None, Apply { moves: true, ..Apply::default() }).await.remove(0)
}

/// Writes to anything but the first place's documents.
fn strays(world: &World) -> Vec<String> {
    world.sim.writes("").into_iter().filter(|write| !write.contains(&format!("{BUCKET}/shop/test/"))).collect()
}

async fn assert_heals(world: &World) {
    world.aws.edit_settings("shop-test-api", |it| it.memory = 1024).unwrap();
    world.within(mins(2), || world.aws.function("shop-test-api").unwrap().content.settings.memory == 128).await;
}

/// `api` answers "v1" behind an approval gate.
async fn gated() -> World {
    let world = World::new();
    world.declare(GATED, ADOPTED);
    world.approve("test", &world.commit_code("api", "v1"), false).await;
    assert_eq!(world.apply().await.phase, Phase::Ready);
    world
}

#[tokio::test(start_paused = true)]
async fn apply_plan_and_status_wait_and_name_what_runs_until_the_change_is_reverted() {
    for (old, new) in MOVES {
        let world = World::deployed(&["api"]).await;
        edit(&world, (old, new));
        world.commit_code("api", "v2");
        world.commit_code("api", "v3");
        for status in [world.status("test").await, world.apply().await] {
            assert_eq!((status.phase, waits(&status)), (Phase::Waiting, vec![WaitReason::Moved]), "{status:#?}");
            let told = &status.waiting[0].message;
            assert!(told.contains("still runs function shop-test-api"), "{told}");
            assert!(told.contains("`driftless destroy test --project shop --region eu-west-1`"), "{told}");
        }
        assert_eq!(world.plan("test").await.waiting[0].reason(), WaitReason::Moved);
        assert_eq!(strays(&world), [""; 0], "{new}");

        edit(&world, (new, old));
        world.ship().await;
        assert!(world.serves("test", "api", "v3"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_controller_heals_the_old_place_across_a_restart_and_starts_the_new_once_that_is_destroyed() {
    for change in MOVES {
        let world = World::deployed(&["api"]).await;
        let controller = world.run();
        world.within(mins(1), || world.reported("test").is_some_and(|it| it.controller.is_some())).await;
        assert!(world.destroy("test").await.is_err());
        edit(&world, change);
        let commit = world.commit_code("api", "v2");
        world.within(mins(1), || world.is_waiting("test", WaitReason::Moved)).await;
        assert_heals(&world).await;
        controller.kill().await;
        let controller = world.run();
        assert_heals(&world).await;
        assert!(world.serves("test", "api", "v1") && world.sim.writes("lambda:CreateFunction").is_empty());

        world.destroy("test").await.unwrap();
        world.within(mins(1), || world.is_ready_at("test", &commit)).await;
        controller.stop().await;
        assert_eq!(world.aws.keys(BUCKET, "shop/test/").unwrap(), [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_controller_remembers_the_place_that_a_force_push_has_dropped_from_the_history() {
    let world = World::deployed(&["api"]).await;
    let controller = world.run();
    world.within(mins(1), || world.reported("test").is_some_and(|it| it.controller.is_some())).await;
    edit(&world, PROJECT);
    let identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"];
    let mut git = std::process::Command::new("git");
    let amend = git.args(identity).args(["commit", "--amend", "-qam", "Rename"]).current_dir(world.git.path());
    assert!(amend.status().unwrap().success());
    world.within(mins(1), || world.is_waiting("test", WaitReason::Moved)).await;
    assert_eq!(world.aws.functions(), ["shop-test-api"]);
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn commands_reach_the_old_place_and_a_new_bucket_takes_its_gate_holds_and_releases_along() {
    let world = gated().await;
    world.approve("test", &world.commit_code("api", "v2"), false).await;
    world.apply().await;
    world.declare("test: { region: eu-west-1, bucket: elsewhere }", ADOPTED);
    let unapproved = world.commit_code("api", "unapproved");
    world.order("test", Order::Pause { only: vec![] }).await.unwrap();
    assert_eq!(waits(&world.apply().await), [WaitReason::Moved, WaitReason::Paused]);

    assert_eq!(waits(&apply_move(&world).await), [WaitReason::Paused]);
    world.order("test", Order::Resume { only: vec![] }).await.unwrap();
    assert_eq!(waits(&world.apply().await), [WaitReason::Approval]);
    assert!(world.serves("test", "api", "v2") && world.aws.object(BUCKET, "shop/test/state.json").is_none());

    world.aws.keys(BUCKET, "").unwrap().iter().for_each(|key| world.aws.delete_object(BUCKET, key).unwrap());
    world.roll_back("test", &[]).await;
    assert!(world.serves("test", "api", "v1"));
    assert_eq!(world.status("test").await.problems, []);
    world.order("test", Order::Unpin { only: vec![] }).await.unwrap();
    world.approve("test", &unapproved, false).await;
    assert_eq!(world.apply().await.revision, Some(unapproved));
}

#[tokio::test(start_paused = true)]
async fn a_second_copy_that_is_asked_for_has_the_old_gate_and_keeps_its_own_names_for_older_commits() {
    let world = gated().await;
    let first = world.live_commit();
    world.declare(TEST, ADOPTED);
    edit(&world, PROJECT);
    let commit = world.commit_code("api", "v2");
    assert_eq!(waits(&apply_move(&world).await), [WaitReason::Approval]);
    world.approve("test", &commit, false).await;
    assert_eq!(world.apply().await.phase, Phase::Ready);
    world.code("api", "v3");
    world.ship().await;

    world.order("test", Order::Pin { revision: first.to_string(), only: vec![] }).await.unwrap();
    assert_eq!(world.apply().await.problems, []);
    assert_eq!(world.aws.file("store-test-api", "live", "app.py").as_deref(), Some("v1"));
    assert_eq!(world.aws.functions(), ["shop-test-api", "store-test-api"]);

    edit(&world, (PROJECT.1, PROJECT.0));
    world.commit();
    assert!(world.apply().await.waiting[0].message.contains("still runs function store-test-api"));
}

#[tokio::test(start_paused = true)]
async fn after_a_move_to_another_region_the_old_functions_wait_to_be_deleted() {
    let world = World::deployed(&["api", "worker"]).await;
    edit(&world, OTHER_REGION);
    let commit = world.commit();
    assert_eq!(waits(&apply_move(&world).await), [WaitReason::Destructive]);
    world.approve("test", &commit, true).await;
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert_eq!((world.aws.functions().len(), world.sim.console("eu-west-2").functions().len()), (0, 2));
}

#[tokio::test(start_paused = true)]
async fn an_old_place_that_cannot_be_read_or_had_another_name_holds_the_start_and_refuses_commands() {
    for (env, change) in [("test", PROJECT), ("qa", ("test:", "qa:"))] {
        let world = World::deployed(&["api"]).await;
        if env == "test" {
            let state = format!("s3://{BUCKET}/shop/test/state.json");
            world.sim.inject(Fault::on("s3:GetObject").target(&state).count(usize::MAX).fail(ErrorKind::Denied));
        }
        edit(&world, change);
        world.commit();
        let controller = world.run();
        world.within(mins(1), || world.is_waiting(env, WaitReason::Moved)).await;
        controller.stop().await;
        assert_eq!(waits(&world.apply().await), [WaitReason::Moved]);
        assert!(world.order(env, Order::Pause { only: vec![] }).await.unwrap_err().message.contains("destroy test"));
        assert_eq!(world.sim.writes(""), [""; 0]);
        assert_eq!(apply_move(&world).await.phase, Phase::Ready);
        assert_eq!(world.apply().await.phase, Phase::Ready);
    }
}

#[tokio::test(start_paused = true)]
async fn an_account_that_the_credentials_are_not_for_leaves_the_old_place_healed() {
    let world = World::deployed(&["api"]).await;
    edit(&world, ("region:", "account: '111111111111', region:"));
    world.commit();
    let controller = world.run();
    assert_heals(&world).await;
    assert!(world.is_waiting("test", WaitReason::Moved));
    controller.stop().await;
    assert_eq!(reasons(&apply_move(&world).await), [Reason::WrongAccount]);
}

#[tokio::test(start_paused = true)]
async fn spelling_out_the_same_place_or_leaving_an_unused_one_is_no_move() {
    let world = World::new();
    world.declare("test: { region: eu-west-2, gates: { approval: true } }", &plain(&["api"]));
    world.commit_code("api", "v1");
    world.apply().await;
    world.declare(TEST, &plain(&["api"]));
    world.ship().await;
    let role = "arn:aws:iam::000000000000:role/deploy";
    edit(&world, ("region:", &format!("account: '000000000000', role: '{role}', bucket: {BUCKET}, region:")));
    world.code("api", "v2");
    world.ship().await;
}

#[tokio::test(start_paused = true)]
async fn an_emptied_bucket_lets_no_commit_past_a_gate_by_adoption() {
    let world = gated().await;
    world.aws.keys(BUCKET, "").unwrap().iter().for_each(|key| world.aws.delete_object(BUCKET, key).unwrap());
    world.declare(TEST, ADOPTED);
    world.commit_code("api", "unapproved");
    let controller = world.run();
    world.throughout(mins(10), || world.serves("test", "api", "v1")).await;
    controller.stop().await;
    let problem = world.apply().await.problems.remove(0);
    assert!(problem.message.contains("shop-test-api") && problem.hint.unwrap().contains("--recover"));
}

#[tokio::test(start_paused = true)]
async fn the_old_place_is_found_where_ignore_names_a_function_of_an_included_file() {
    let world = World::new();
    world.write("api.yaml", &plain(&["api"]));
    world.declare("test: { region: eu-west-1, ignore: [functions.api.memory] }", "include: [api.yaml]");
    world.code("api", "v1");
    world.ship().await;
    edit(&world, PROJECT);
    world.commit();
    assert_eq!(waits(&world.apply().await), [WaitReason::Moved]);
}

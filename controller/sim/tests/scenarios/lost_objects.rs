//! Releases and zips that have gone from the bucket.

use driftless_core::pipeline::Apply;
use driftless_core::report::{Reason, WaitReason};
use driftless_core::state::Document;
use driftless_core::status::Phase;
use driftless_engine::Order;

use crate::world::*;

const API: &str = "shop-test-api";

fn expire(world: &World, folder: &str) {
    for key in world.aws.keys(BUCKET, &format!("shop/test/{folder}")).unwrap() {
        world.aws.delete_object(BUCKET, &key).unwrap();
    }
}

/// Leaves the live release in a form that nothing can be had from: its commit is one that git does not know.
fn lose_for_good(world: &World) {
    expire(world, "releases/");
    let (key, unknown) = ("shop/test/state.json", "1".repeat(40));
    let mut state = world.state("test");
    state.deployments.iter_mut().for_each(|deployment| deployment.intent.commit.id = unknown.as_str().into());
    world.aws.put_object(BUCKET, key, state.encode()).unwrap();
}

fn latest(world: &World) -> String {
    world.aws.file(API, "$LATEST", "app.py").unwrap()
}

#[tokio::test(start_paused = true)]
async fn healing_and_rollback_make_the_release_and_its_zip_again() {
    let world = World::deployed(&["api"]).await;
    world.code("api", "v2");
    world.ship().await;
    ["releases/", "artifacts/"].iter().for_each(|folder| expire(&world, folder));
    world.aws.edit_code(API, &[("app.py", "theirs")]).unwrap();
    assert_eq!((world.apply().await.phase, latest(&world)), (Phase::Ready, "v2".into()));
    assert_eq!(world.aws.keys(BUCKET, "shop/test/releases/").unwrap().len(), 1);

    world.roll_back("test", &["api"]).await;
    assert!(world.serves("test", "api", "v1") && latest(&world) == "v1");
}

#[tokio::test(start_paused = true)]
async fn a_release_with_a_held_resource_is_made_again_from_both_commits() {
    let world = World::deployed(&["api", "b"]).await;
    world.order("test", Order::Pause { only: keys(&["api"]) }).await.unwrap();
    world.code("api", "v2");
    world.commit_code("b", "v2");
    world.apply().await;
    expire(&world, "releases/");
    world.commit_code("b", "v3");
    assert_eq!(reasons(&world.apply().await), []);
    assert!(world.serves("test", "api", "v1") && world.serves("test", "b", "v3"));
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_brings_back_old_code_gets_its_zip_again() {
    let world = World::deployed(&["api"]).await;
    for code in ["v2", "v1"] {
        expire(&world, "artifacts/");
        world.code("api", code);
        world.ship().await;
    }
    assert_eq!(latest(&world), "v1");
}

#[tokio::test(start_paused = true)]
async fn a_new_commit_deploys_though_the_live_release_cannot_be_had_and_its_deletions_still_wait() {
    let world = World::deployed(&["api", "b", "c"]).await;
    lose_for_good(&world);
    world.code("api", "v2");
    world.ship().await;

    lose_for_good(&world);
    world.declare(TEST, &plain(&["api"]));
    let commit = world.commit();
    assert_eq!((waits(&world.apply().await), world.aws.functions().len()), (vec![WaitReason::Destructive], 3));
    world.approve("test", &commit, true).await;
    assert_eq!((world.apply().await.phase, world.aws.functions()), (Phase::Ready, vec![API.to_owned()]));
}

#[tokio::test(start_paused = true)]
async fn a_rejection_with_no_release_to_return_to_takes_the_alias_back_and_a_fix_deploys() {
    let world = World::deployed(&["api"]).await;
    lose_for_good(&world);
    world.sim.on_invoke(|it, _| if it.file("app.py").unwrap() == "bad" { Err("Boom".into()) } else { Ok("1".into()) });
    world.declare("test: { region: eu-west-1, rollout: { checks: [{ invoke: api }] } }", &plain(&["api"]));
    world.commit_code("api", "bad");
    assert!(reasons(&world.apply().await).contains(&Reason::CheckFailed));
    assert!(world.serves("test", "api", "v1"));
    world.code("api", "v2");
    world.ship().await;
}

#[tokio::test(start_paused = true)]
async fn a_zip_that_has_expired_is_stored_again_for_another_source_with_the_same_bytes() {
    let world = World::new();
    for (build, code) in [("1", "v1"), ("2", "v2"), ("3", "v1")] {
        world.aws.put_object("builds", build, driftless_sim::zip(&[("app.py", code)])).unwrap();
        world.declare(TEST, &format!("functions: {{ api: {{ code: 's3://builds/{build}' }} }}"));
        world.ship().await;
        expire(&world, "artifacts/");
    }
    assert_eq!(latest(&world), "v1");
}

#[tokio::test(start_paused = true)]
async fn a_rolled_back_release_that_is_lost_stays_out() {
    let world = World::deployed(&["api"]).await;
    world.code("api", "bad");
    world.ship().await;
    let key = format!("shop/test/releases/{}.json", world.state("test").live().unwrap().release);
    world.aws.delete_object(BUCKET, &key).unwrap();
    crate::ignore::roll_back_without_a_repository(&world).await;
    world.order("test", Order::Unpin { only: vec![] }).await.unwrap();
    assert_eq!(waits(&world.apply().await), [WaitReason::Rejected]);
    assert!(world.serves("test", "api", "v1"));
}

#[tokio::test(start_paused = true)]
async fn recovering_a_lost_state_does_not_carry_out_an_old_promotion_again() {
    let world = World::deployed(&["api"]).await;
    let hotfix = world.commit_code("api", "v2");
    world.order("test", Order::Promote { revision: hotfix.to_string(), now: true }).await.unwrap();
    world.apply().await;
    world.code("api", "v3");
    let head = world.ship().await;
    world.aws.delete_object(BUCKET, "shop/test/state.json").unwrap();
    world.apply_with(Some(&head), Apply { recover: true, ..Apply::default() }).await;
    assert_eq!((world.live_commit(), latest(&world)), (head, "v3".into()));
}

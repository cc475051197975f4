//! A controller that is started on another branch, or on another copy of the environment's own.

use std::process::Command;
use std::sync::Arc;

use driftless_core::report::Reason;
use driftless_engine::Catalog;
use driftless_engine::git::{Location, Repository, Scratch};

use crate::world::*;

const API: &str = "shop-test-api";

fn named(world: &World, branch: &str) -> Arc<Catalog> {
    Arc::new(Catalog::new(Arc::new(Repository::open(&world.git.location(), Some(branch)).unwrap()), ""))
}

fn has_been_refused(world: &World) -> bool {
    world.reported("test").is_some_and(|status| reasons(&status) == [Reason::Git])
}

#[tokio::test(start_paused = true)]
async fn in_a_feature_branch_s_checkout_it_writes_nothing_at_all() {
    let world = World::deployed(&["api"]).await;
    world.git.branch("feature").unwrap();
    world.declare("test: { region: eu-west-1, pin: feature }", &plain(&["api"]));
    world.commit_code("api", "unmerged");
    world.aws.edit_settings(API, |it| it.memory = 1024).unwrap();
    let controller = world.run();
    world.throughout(mins(10), || world.sim.writes("").is_empty()).await;
    assert!(has_been_refused(&world));
    controller.stop().await;
    assert_eq!(world.sim.writes(""), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_named_branch_takes_over_only_once_the_other_controller_has_stopped() {
    let world = World::deployed(&["api"]).await;
    let old = world.run_on(named(&world, "main"));
    world.within(secs(15), || world.state("test").heartbeat.is_some()).await;
    world.git.branch("release").unwrap();
    let commit = world.commit_code("api", "v2");
    let new = world.run_on(named(&world, "release"));
    world.throughout(mins(10), || world.serves("test", "api", "v1")).await;

    old.stop().await;
    world.within(secs(30), || world.is_ready_at("test", &commit)).await;
    assert_eq!(world.state("test").followed.unwrap().branch.as_deref(), Some("release"));
    new.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_is_not_pushed_is_not_deployed_beside_a_controller() {
    let world = World::deployed(&["api"]).await;
    let server = world.run();
    world.within(secs(15), || world.state("test").heartbeat.is_some()).await;
    let laptop = Scratch::new().unwrap();
    laptop.remove(".git").unwrap();
    let mut clone = Command::new("git");
    assert!(clone.args(["clone", "--quiet"]).args([world.git.path(), laptop.path()]).status().unwrap().success());
    let repository = Repository::open(&Location::Path(laptop.path().to_owned()), None).unwrap();
    let visitor = world.run_on(Arc::new(Catalog::new(Arc::new(repository), "")));
    let holder = || world.state("test").heartbeat.map(|beat| beat.controller);
    world.throughout(mins(15), || holder().as_ref() == Some(&server.engine.name)).await;

    laptop.write("api/app.py", "unpushed").unwrap();
    laptop.commit("A change").unwrap();
    world.within(secs(15), || has_been_refused(&world)).await;
    world.throughout(mins(10), || world.serves("test", "api", "v1")).await;
    visitor.stop().await;
    server.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_checkout_of_an_old_commit_does_not_take_the_environment_back() {
    let world = World::deployed(&["api"]).await;
    let first = world.live_commit();
    world.code("api", "v2");
    world.ship().await;
    let mut checkout = Command::new("git");
    assert!(
        checkout
            .args(["checkout", "--quiet", first.as_str()])
            .current_dir(world.git.path())
            .status()
            .unwrap()
            .success()
    );
    let controller = world.run();
    world.throughout(mins(2), || world.serves("test", "api", "v2")).await;
    assert!(has_been_refused(&world));
    controller.stop().await;
}

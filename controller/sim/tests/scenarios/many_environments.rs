//! One controller with many environments in one bucket.

use driftless_core::state::Sweep;
use driftless_core::status::Phase;
use driftless_engine::Order;
use driftless_sim::Call;

use crate::world::*;

fn numbered(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("e{index}")).collect()
}

/// Each has one function, and the fields that `more` gives for its index.
async fn fleet(names: &[String], more: fn(usize) -> String) -> (World, Controller) {
    let world = World::new();
    let entry = |(index, name)| format!("{name}: {{ region: eu-west-1, {} }}\n", more(index));
    world.declare(&names.iter().enumerate().map(entry).collect::<String>(), &plain(&["api"]));
    let commit = world.commit_code("api", "v1");
    let controller = world.run();
    world.within(mins(5), || names.iter().all(|name| world.is_ready_at(name, &commit))).await;
    (world, controller)
}

#[tokio::test(start_paused = true)]
async fn they_share_a_listing_of_their_controls_and_still_obey_within_five_seconds() {
    // A name that ends in `s` is not in the listing.
    let names: Vec<_> = numbered(59).into_iter().chain(["tests".to_owned()]).collect();
    let (world, controller) = fleet(&names, |_| String::new()).await;

    world.sim.clear_calls();
    tokio::time::sleep(secs(30)).await;
    let is_of_controls = |call: &&Call| call.target.contains("/controls") || call.target.contains("/last-");
    let reads = world.sim.calls().iter().filter(is_of_controls).count();
    assert!(reads < names.len() * 4, "{reads}");

    for name in ["e7", "tests"] {
        for (order, phase) in
            [(Order::Pause { only: vec![] }, Phase::Paused), (Order::Resume { only: vec![] }, Phase::Ready)]
        {
            world.order(name, order).await.unwrap();
            world.within(secs(5), || world.reported(name).is_some_and(|status| status.phase == phase)).await;
        }
    }
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn at_rest_they_read_a_state_only_for_its_heartbeat_and_still_promote_within_seconds() {
    let names = numbered(60);
    let (world, controller) = fleet(&names, |index| if index == 0 { String::new() } else { "after: e0".into() }).await;
    let has_checked = |name: &String| world.state(name).heartbeat.is_some_and(|it| it.checked.len() == 4);
    world.within(mins(5), || names.iter().all(has_checked)).await;

    world.sim.clear_calls();
    tokio::time::sleep(mins(2)).await;
    let is_read = |call: &&Call| !call.write && call.target.ends_with("state.json") && !call.target.contains("/e0/");
    let calls = world.sim.calls();
    assert!(calls.iter().filter(is_read).count() <= names.len());
    assert!(calls.iter().filter(|call| call.target.contains("/e0/state.json")).count() <= 3 * names.len());

    world.commit_code("api", "v2");
    world.within(secs(30), || world.serves("e0", "api", "v2")).await;
    world.within(secs(8), || names[1..].iter().any(|name| world.serves(name, "api", "v2"))).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn one_listing_of_their_functions_finds_an_edit_long_before_the_whole_check_comes_round() {
    let names = numbered(150);
    let (world, controller) = fleet(&names, |_| String::new()).await;
    let is_listed = |name: &String| world.reported(name).is_some_and(|it| it.checks.contains_key(&Sweep::Listing));
    world.within(mins(1), || names.iter().all(is_listed)).await;

    world.sim.clear_calls();
    tokio::time::sleep(secs(100)).await;
    let pages = world.sim.calls().iter().filter(|call| call.action == "lambda:ListFunctions").count();
    assert_eq!(pages, 4 * 3);

    let edited: Vec<_> = names.iter().step_by(15).map(|name| format!("shop-{name}-api")).collect();
    edited.iter().for_each(|name| world.aws.edit_settings(name, |it| it.memory = 1024).unwrap());
    let is_healed = |name: &String| world.aws.function(name).unwrap().content.settings.memory == 128;
    world.within(secs(35), || edited.iter().all(is_healed)).await;
    controller.stop().await;
}

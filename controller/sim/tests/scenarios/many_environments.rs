//! One controller with many environments in one bucket.

use driftless_core::status::Phase;
use driftless_engine::Order;

use crate::world::*;

#[tokio::test(start_paused = true)]
async fn they_share_a_listing_of_their_controls_and_still_obey_within_five_seconds() {
    // A name that ends in `s` is not in the listing.
    let names: Vec<String> = (0..59).map(|index| format!("e{index}")).chain(["tests".to_owned()]).collect();
    let world = World::new();
    world.declare(
        &names.iter().map(|name| format!("{name}: {{ region: eu-west-1 }}\n")).collect::<String>(),
        &plain(&["api"]),
    );
    let commit = world.commit_code("api", "v1");
    let controller = world.run();
    world.within(mins(5), || names.iter().all(|name| world.is_ready_at(name, &commit))).await;

    world.sim.clear_calls();
    tokio::time::sleep(secs(30)).await;
    let reads = world.sim.calls().iter().filter(|call| call.target.ends_with("controls.json")).count();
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

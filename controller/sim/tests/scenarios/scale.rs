//! What work costs in a large fleet, in calls and on the virtual clock.

use driftless_core::state::Sweep;
use driftless_sim::Call;

use crate::world::*;

async fn fleet(size: usize) -> World {
    let keys: Vec<String> = (0..size).map(|number| format!("f{number:03}")).collect();
    World::deployed(&keys.iter().map(String::as_str).collect::<Vec<_>>()).await
}

fn count(world: &World, action: &str) -> usize {
    world.sim.calls().iter().filter(|call| call.action == action).count()
}

#[tokio::test(start_paused = true)]
async fn one_change_takes_the_same_calls_whatever_the_size_of_the_fleet() {
    let mut costs = Vec::new();
    for size in [2, 120] {
        let world = fleet(size).await;
        world.code("f001", "v2");
        world.ship().await;
        let calls = world.sim.calls().into_iter().map(|Call { action, .. }| action);
        let mut cost = Vec::from_iter(calls.take_while(|action| *action != "lambda:UpdateAlias"));
        cost.sort_unstable();
        costs.push(cost);
    }
    assert_eq!(costs[0], costs[1]);
}

#[tokio::test(start_paused = true)]
async fn apply_reads_the_aliases_that_it_has_not_just_moved_and_no_others() {
    let world = fleet(30).await;
    (0..20).for_each(|number| world.code(&format!("f{number:03}"), "v2"));
    world.ship().await;
    assert_eq!((count(&world, "lambda:UpdateAlias"), count(&world, "lambda:GetAlias")), (20, 10));
}

#[tokio::test(start_paused = true)]
async fn an_edit_just_behind_the_listing_is_undone_within_one_interval() {
    let world = fleet(300).await;
    let controller = world.run();
    world.within(secs(60), || count(&world, "lambda:ListFunctions") == 7).await;
    let name = "shop-test-f000";
    world.aws.edit_settings(name, |it| it.memory = 1024).unwrap();
    world.within(secs(30), || world.aws.function(name).unwrap().content.settings.memory == 128).await;

    let status = world.reported("test").unwrap();
    assert_eq!(
        (Vec::from_iter(status.checks.into_keys()), status.checked),
        (vec![Sweep::Listing, Sweep::Aliases], None)
    );
    controller.stop().await;
}

//! A stack that takes an hour holds up only what depends on it.

use driftless_core::cloud::Standing;
use driftless_sim::{Options, Sim};

use super::{APP, QUEUE};
use crate::world::*;

const API: &str = "shop-test-api";

fn declare(world: &World, stack: Option<u32>) {
    let stack = stack.map(|timeout| format!("app: {{ template: app.yaml, parameters: {{ Timeout: {timeout} }} }}"));
    let checked = "test: { region: eu-west-1, rollout: { checks: [{ invoke: probe }] } }";
    world.declare(checked, &format!("{}stacks: {{ {} }}", plain(&["api", "probe"]), stack.unwrap_or_default()));
}

async fn with_slow_stack() -> World {
    let mut world = World::new();
    world.sim = Sim::new(Options { stack_time: mins(60), ..Options::default() });
    world.aws = world.sim.console(REGION);
    world.sim.on_invoke(|it, _| if it.file("app.py").unwrap() == "bad" { Err("Boom".into()) } else { Ok("1".into()) });
    world.write("app.yaml", QUEUE);
    ["api", "probe"].iter().for_each(|key| world.code(key, "v1"));
    declare(&world, Some(30));
    world.ship().await;
    world
}

fn is_busy(world: &World) -> bool {
    world.aws.stack(APP).is_some_and(|stack| stack.status.standing() == Standing::Busy)
}

async fn assert_heals_meanwhile(world: &World) {
    // Its change set takes a tenth of the hour.
    world.within(mins(10), || is_busy(world)).await;
    for edit in ["theirs", "theirs again"] {
        world.aws.edit_code(API, &[("app.py", edit)]).unwrap();
        world.within(mins(2), || world.aws.file(API, "$LATEST", "app.py").unwrap() == "v1").await;
    }
    assert!(is_busy(world));
}

#[tokio::test(start_paused = true)]
async fn a_function_is_healed_while_a_stack_is_updated_and_while_it_returns() {
    let world = with_slow_stack().await;
    declare(&world, Some(60));
    world.commit_code("probe", "bad");
    let controller = world.run();
    assert_heals_meanwhile(&world).await;
    world.within(mins(90), || world.state("test").returning).await;
    assert_heals_meanwhile(&world).await;
    world.within(mins(90), || !world.state("test").returning).await;
    assert_eq!(world.timeout(), "30");
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_function_is_healed_while_a_stack_is_healed() {
    let world = with_slow_stack().await;
    world.aws.deploy_stack(APP, QUEUE, &[("Timeout", "1")], &[]).unwrap();
    let controller = world.run();
    assert_heals_meanwhile(&world).await;
    world.within(mins(90), || world.is_ready_at("test", &world.live_commit()) && !is_busy(&world)).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_function_is_healed_while_a_stack_is_deleted() {
    let world = with_slow_stack().await;
    declare(&world, None);
    world.approve("test", &world.commit(), true).await;
    let controller = world.run();
    assert_heals_meanwhile(&world).await;
    controller.stop().await;
}

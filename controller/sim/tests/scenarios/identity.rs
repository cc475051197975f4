//! A resource is its name in AWS. Holds and history follow that across a change of key.

use driftless_core::status::Phase;
use driftless_engine::Order;

use crate::world::*;

pub const PIPELINE: &str = "test: { region: eu-west-1 }\nprod: { region: eu-west-1, after: test }";

/// The function `shop-<env>-api` under `key`, which reads the parameter and the layer under that key too.
fn project(key: &str) -> String {
    format!(
        "layers: {{ {key}: {{ code: layer, name: 'shop-${{env}}-layer' }} }}
functions:
  {key}: {{ code: api, name: 'shop-${{env}}-api', layers: ['${{layer:{key}}}'] }}
  worker: {{ code: worker }}"
    )
}

async fn deployed(environments: &str) -> World {
    let world = World::new();
    world.declare(environments, &project("old"));
    ["api", "worker", "layer"].iter().for_each(|key| world.code(key, "v1"));
    world.ship().await;
    world
}

#[tokio::test(start_paused = true)]
async fn a_pause_and_a_rollback_hold_a_function_under_its_new_key_and_are_lifted_by_it() {
    for is_pause in [true, false] {
        let world = deployed(TEST).await;
        let (old, new) = (keys(&["function:old"]), keys(&["function:new"]));
        if is_pause {
            world.order("test", Order::Pause { only: old }).await.unwrap();
        } else {
            world.code("api", "v2");
            world.ship().await;
            world.roll_back("test", &["function:old"]).await;
        }
        world.declare(TEST, &project("new"));
        world.code("api", "v3");
        world.commit_code("worker", "v3");
        let status = world.apply().await;
        assert!(world.serves("test", "api", "v1") && world.serves("test", "worker", "v3"), "{status:#?}");
        assert!(status.waiting[0].command.as_ref().unwrap().ends_with("--only function:new"));

        world
            .order("test", if is_pause { Order::Resume { only: new } } else { Order::Unpin { only: new } })
            .await
            .unwrap();
        assert_eq!(world.apply().await.phase, Phase::Ready);
        assert!(world.serves("test", "api", "v3"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_hold_does_not_pass_to_the_resource_that_gets_its_key() {
    let world = World::deployed(&["api", "worker"]).await;
    world.order("test", Order::Pause { only: keys(&["api"]) }).await.unwrap();
    let swapped =
        "functions: { worker: { code: api, name: shop-test-api }, api: { code: worker, name: shop-test-worker } }";
    world.declare(TEST, swapped);
    world.code("api", "v2");
    world.commit_code("worker", "v2");
    world.apply().await;
    assert!(world.serves("test", "api", "v1") && world.serves("test", "worker", "v2"));
}

#[tokio::test(start_paused = true)]
async fn a_rollback_of_one_function_reaches_past_a_change_of_key() {
    let world = deployed(TEST).await;
    world.code("api", "v2");
    world.ship().await;
    world.declare(TEST, &project("new"));
    world.ship().await;
    world.roll_back("test", &["function:new"]).await;
    assert!(world.serves("test", "api", "v1"));
}

#[tokio::test(start_paused = true)]
async fn a_hold_upstream_keeps_the_function_downstream_that_still_has_its_old_key() {
    let world = deployed(PIPELINE).await;
    world.order("prod", Order::Pause { only: vec![] }).await.unwrap();
    world.declare(PIPELINE, &project("new"));
    world.commit_code("api", "v2");
    world.apply().await;
    world.order("test", Order::Pause { only: keys(&["function:new"]) }).await.unwrap();
    world.order("prod", Order::Resume { only: vec![] }).await.unwrap();
    world.code("api", "v3");
    world.commit_code("worker", "v3");
    world.apply().await;
    assert!(world.serves("prod", "api", "v1") && world.serves("prod", "worker", "v3"));
}

#[tokio::test(start_paused = true)]
async fn a_change_of_key_is_no_change_in_the_history_and_does_not_let_a_rolled_back_version_in() {
    let world = deployed(TEST).await;
    world.declare(TEST, &project("new"));
    world.ship().await;
    assert!(world.heard.lines.lock().last().unwrap().ends_with("is live, with no change"));

    world.code("api", "bad");
    world.ship().await;
    world.roll_back("test", &[]).await;
    world.order("test", Order::Unpin { only: vec![] }).await.unwrap();
    world.declare(TEST, &project("newer"));
    world.commit();
    world.apply().await;
    assert!(world.serves("test", "api", "v1"));
}

//! One resource that waits or fails keeps nothing else from being deleted.

use driftless_core::cloud::ErrorKind;
use driftless_core::report::{Reason, WaitReason};
use driftless_sim::Fault;

use crate::world::*;

const KEEP_TWO: &str = "test: { region: eu-west-1, keep: 2 }";
const API: &str = "shop-test-api";

async fn release_api(world: &World, times: usize) {
    for number in 0..times {
        world.commit_code("api", &format!("release {number}"));
        world.apply().await;
    }
}

#[tokio::test(start_paused = true)]
async fn old_versions_and_releases_go_while_a_deletion_waits_and_it_is_still_healed() {
    let world = World::deployed(&["api", "b", "c"]).await;
    world.commit_code("b", "its own zip");
    world.apply().await;
    world.declare(KEEP_TWO, &plain(&["api"]));
    release_api(&world, 6).await;
    assert_eq!(world.aws.versions(API), [6, 7]);
    assert!(world.aws.keys(BUCKET, "shop/test/releases/").unwrap().len() <= 3);

    world.aws.edit_code("shop-test-b", &[("app.py", "theirs")]).unwrap();
    assert_eq!(waits(&world.apply().await), [WaitReason::Destructive]);
    assert_eq!(world.aws.file("shop-test-b", "$LATEST", "app.py").unwrap(), "its own zip");
}

#[tokio::test(start_paused = true)]
async fn a_version_that_cannot_be_deleted_keeps_no_later_one() {
    let world = World::deployed(&["api"]).await;
    release_api(&world, 4).await;
    world.sim.inject(Fault::on("lambda:DeleteFunction").fail(ErrorKind::Invalid));
    world.declare(KEEP_TWO, &plain(&["api"]));
    world.ship().await;
    assert_eq!(world.aws.versions(API), [1, 4, 5]);
}

#[tokio::test(start_paused = true)]
async fn a_resource_that_cannot_return_keeps_only_its_own_old_versions() {
    let world = World::deployed(&["api", "b"]).await;
    release_api(&world, 4).await;
    world.commit_code("b", "v2");
    world.apply().await;
    world.sim.inject(Fault::on("lambda:UpdateFunctionCode").target("shop-test-b").always().fail(ErrorKind::Denied));
    world.roll_back("test", &[]).await;
    world.declare("test: { region: eu-west-1, keep: 1 }", &plain(&["api", "b"]));
    world.commit();
    assert_eq!(reasons(&world.apply().await), [Reason::Denied]);
    assert_eq!((world.aws.versions(API), world.aws.versions("shop-test-b")), (vec![4, 5], vec![1, 2]));
}

#[tokio::test(start_paused = true)]
async fn a_deletion_that_fails_keeps_only_what_that_resource_needs() {
    let world = World::new();
    let user = |key: &str| format!("  {key}: {{ code: api, layers: ['${{layer:of-{key}}}'] }}\n");
    let layers = "layers: { of-a: { code: api }, of-b: { code: api } }";
    world.declare(TEST, &format!("{}{}{}{layers}", plain(&["api"]), user("a"), user("b")));
    world.code("api", "v1");
    world.ship().await;
    world.sim.inject(Fault::on("lambda:DeleteFunction").target("shop-test-a").always().fail(ErrorKind::Denied));
    world.declare(TEST, &plain(&["api"]));
    world.approve("test", &world.commit(), true).await;
    assert_eq!(reasons(&world.apply().await), [Reason::Denied]);
    assert_eq!(["shop-test-of-a", "shop-test-of-b"].map(|name| world.aws.layer_versions(name)), [vec![1], vec![]]);
}

#[tokio::test(start_paused = true)]
async fn a_retained_layer_keeps_its_old_versions() {
    let world = World::new();
    world.declare(KEEP_TWO, "layers: { shared: { code: api, retain: true }, own: { code: api } }");
    release_api(&world, 4).await;
    assert_eq!(world.aws.layer_versions("shop-test-shared"), [1, 2, 3, 4]);
    assert_eq!(world.aws.layer_versions("shop-test-own"), [3, 4]);
}

const RETAINED: &str = "  kept: { code: api, retain: true }
layers: { kept: { code: api, retain: true } }
parameters: { kept: { value: x, retain: true } }
stacks: { kept: { template: kept.yaml, retain: true } }";

#[tokio::test(start_paused = true)]
async fn what_was_retained_in_a_rejected_commit_is_taken_back_by_the_next() {
    let world = World::deployed(&["api"]).await;
    world.sim.on_invoke(|it, _| if it.file("app.py").unwrap() == "bad" { Err("Boom".into()) } else { Ok("1".into()) });
    world.write("kept.yaml", "Resources: { Queue: { Type: AWS::SQS::Queue } }");
    let checked = "test: { region: eu-west-1, rollout: { checks: [{ invoke: api }] } }";
    world.declare(checked, &format!("{}{RETAINED}", plain(&["api"])));
    world.commit_code("api", "bad");
    let controller = world.run();
    world.within(mins(5), || world.state("test").let_go.len() == 4).await;

    let fixed = world.commit_code("api", "v2");
    world.within(mins(5), || world.is_ready_at("test", &fixed)).await;
    assert!(world.serves("test", "kept", "v2") && world.state("test").let_go.is_empty());
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn another_stack_with_the_name_of_one_that_was_retained_is_not_taken() {
    let (world, template) = (World::new(), "Resources: { Queue: { Type: AWS::SQS::Queue } }");
    world.write("kept.yaml", template);
    let stacks = "stacks: { kept: { template: kept.yaml, retain: true } }";
    for rest in [stacks, ""] {
        world.declare(TEST, rest);
        world.ship().await;
    }
    world.aws.delete_stack("shop-test-kept").unwrap();
    world.aws.deploy_stack("shop-test-kept", template, &[], &[]).unwrap();
    world.declare(TEST, stacks);
    world.commit();
    assert_eq!(reasons(&world.apply().await), [Reason::NotOwned]);
}

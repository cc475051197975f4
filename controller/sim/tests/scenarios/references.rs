//! Layers, parameters, and values from AWS that refresh their consumers.

use driftless_core::Version;
use driftless_core::cloud::Action;
use driftless_core::report::Reason;
use driftless_core::status::Phase;

use crate::world::*;

const API: &str = "shop-test-api";

fn variable(world: &World, function: &str, name: &str) -> String {
    world.aws.serves(function, "live").unwrap().settings.environment[name].expose().to_owned()
}

async fn with_a_secret() -> World {
    let world = World::new();
    world.aws.set_secret("db", r#"{"password": "first-password"}"#);
    world.aws.set_parameter("/memory", "256").unwrap();
    let api = "api: { code: api, memory: '${ssm:/memory}', environment: { PASSWORD: '${secret:db#password}' } }";
    world.declare(TEST, &format!("functions:\n  {api}\n  worker: {{ code: api }}"));
    world.code("api", "v1");
    world.ship().await;
    world.sim.clear_calls();
    world
}

#[tokio::test(start_paused = true)]
async fn a_changed_value_refreshes_exactly_its_consumers_without_a_commit() {
    let world = with_a_secret().await;
    world.aws.set_secret("db", r#"{"password": "second-password"}"#);
    world.aws.set_parameter("/memory", "512").unwrap();
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert!(world.sim.writes("lambda:").iter().all(|write| write.ends_with(API)));
    assert_eq!(variable(&world, API, "PASSWORD"), "second-password");
    assert_eq!(world.aws.serves(API, "live").unwrap().settings.memory, 512);
    assert_eq!(world.state("test").history.back().unwrap().what.to_string(), "refreshed function:api");
}

#[tokio::test(start_paused = true)]
async fn a_rollback_publishes_the_old_code_with_the_current_secret() {
    let world = with_a_secret().await;
    world.code("api", "v2");
    world.ship().await;
    world.aws.set_secret("db", r#"{"password": "second-password"}"#);
    world.apply().await;
    world.sim.clear_calls();
    world.roll_back("test", &[]).await;
    assert!(world.serves("test", "api", "v1"));
    assert_eq!(variable(&world, API, "PASSWORD"), "second-password");
    assert_eq!(world.sim.writes("lambda:UpdateAlias").iter().filter(|write| write.ends_with(API)).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn when_a_value_vanishes_its_consumers_keep_running_and_it_is_reported() {
    let world = with_a_secret().await;
    world.aws.delete_secret("db");
    let status = world.apply().await;
    assert_eq!(reasons(&status), [Reason::Reference]);
    assert!(status.problems[0].message.contains("${secret:db#password}"));
    assert_eq!(world.lambda_writes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn no_value_from_aws_is_stored_or_told() {
    let world = with_a_secret().await;
    world.aws.set_parameter("/memory", "marked-nonsense").unwrap();
    let (status, plan) = (world.apply().await, world.plan("test").await);
    assert_eq!(reasons(&status), [Reason::Reference]);
    let mut told = format!("{status:?} {plan:?} {:?}", world.heard.lines.lock());
    for key in world.aws.keys(BUCKET, "").unwrap() {
        told += &String::from_utf8_lossy(&world.aws.object(BUCKET, &key).unwrap());
    }
    assert!(!told.contains("first-password") && !told.contains("marked-nonsense"));
}

async fn with_a_chain() -> World {
    let world = World::new();
    world.declare(
        TEST,
        "layers: { lib: { code: lib } }
parameters: { version: { name: /api-version, value: '${function:api.version}' } }
functions:
  api: { code: api, layers: ['${layer:lib}'], environment: { PEER: '${function:caller.aliasArn}' } }
  caller: { code: api, environment: { VERSION: '${ssm:/api-version}', PEER: '${function:api.arn}' } }
  bystander: { code: api }",
    );
    world.code("lib", "v1");
    world.code("api", "v1");
    world.ship().await;
    world.sim.clear_calls();
    world
}

#[tokio::test(start_paused = true)]
async fn a_consumer_gets_its_producers_value_from_after_this_rollout() {
    let world = with_a_chain().await;
    world.code("lib", "v2");
    world.ship().await;
    assert!(world.aws.serves(API, "live").unwrap().settings.layers[0].ends_with("shop-test-lib:2"));
    assert_eq!(variable(&world, "shop-test-caller", "VERSION"), "2");
    assert_eq!(world.aws.versions("shop-test-bystander"), [1]);

    world.sim.clear_calls();
    world.apply().await;
    assert_eq!(world.sim.writes(""), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_rollback_of_a_chain_moves_the_aliases_first_and_publishes_nothing() {
    let world = with_a_chain().await;
    world.code("lib", "v2");
    world.ship().await;
    world.sim.clear_calls();
    world.roll_back("test", &[]).await;
    assert_eq!(
        world.lambda_writes(),
        ["UpdateAlias", "UpdateAlias", "UpdateFunctionConfiguration", "UpdateFunctionConfiguration"]
    );
    assert_eq!(world.aws.parameter("/api-version").unwrap(), "1");
    assert_eq!(world.aws.layer_versions("shop-test-lib"), [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn an_edited_parameter_is_healed_and_its_consumers_never_see_the_edit() {
    let world = with_a_chain().await;
    world.aws.set_parameter("/api-version", "99").unwrap();
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert_eq!(world.aws.parameter("/api-version").unwrap(), "1");
    assert_eq!(world.lambda_writes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_layer_version_is_published_again_and_its_consumers_follow() {
    let world = with_a_chain().await;
    world.aws.write("shop-test-lib", Action::DeleteLayer(Version(1))).unwrap();
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert!(world.aws.serves(API, "live").unwrap().settings.layers[0].ends_with("shop-test-lib:2"));
}

#[tokio::test(start_paused = true)]
async fn a_parameter_that_someone_else_made_is_not_written() {
    let world = World::new();
    world.aws.set_parameter("/theirs", "precious").unwrap();
    world.declare(TEST, "parameters: { p: { name: /theirs, value: ours } }");
    world.commit();
    assert_eq!(reasons(&world.apply().await), [Reason::NotOwned]);
    assert_eq!(world.aws.parameter("/theirs").unwrap(), "precious");
}

#[tokio::test(start_paused = true)]
async fn a_function_in_another_region_gets_its_code_there_and_feeds_a_parameter_here() {
    let world = World::new();
    let edge = "functions: { edge: { code: api, region: us-east-1 } }";
    world.declare(TEST, &format!("{edge}\nparameters: {{ p: {{ value: '${{function:edge.versionArn}}' }} }}"));
    world.code("api", "v1");
    world.ship().await;
    assert_eq!(
        world.aws.parameter("shop-test-p").unwrap(),
        "arn:aws:lambda:us-east-1:000000000000:function:shop-test-edge:1"
    );
    world.destroy("test").await.unwrap();
    assert_eq!(world.sim.console("us-east-1").keys("driftless-000000000000-us-east-1", "").unwrap(), [""; 0]);
}

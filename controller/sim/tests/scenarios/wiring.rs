//! Permissions, triggers, URLs, async settings and provisioned concurrency.

use driftless_core::cloud::{Action, Answer, ErrorKind, Query};
use driftless_core::model::{Mapping, Permission};
use driftless_core::report::WaitReason;
use driftless_core::status::Phase;
use driftless_sim::Fault;

use crate::world::*;

const API: &str = "shop-test-api";
const QUEUE: &str = "arn:aws:sqs:eu-west-1:000000000000:orders";
const STREAM: &str = "arn:aws:kinesis:eu-west-1:000000000000:stream/clicks";

async fn wired(fields: &str) -> World {
    let world = World::new();
    world.code("api", "v1");
    rewire(&world, fields);
    world.ship().await;
    world.sim.clear_calls();
    world
}

fn rewire(world: &World, fields: &str) {
    world.declare(TEST, &format!("functions: {{ api: {{ code: api, {fields} }} }}"));
}

fn everything() -> String {
    let permissions = "permissions: [{ principal: '111111111111' }]";
    format!(
        "{permissions}, url: {{ auth: NONE }}, async: {{ retries: 0 }}, provisionedConcurrency: 2, triggers: [{{ source: '{QUEUE}', batchSize: 5 }}]"
    )
}

fn statements(world: &World) -> Vec<(String, Permission)> {
    let Ok(Answer::Statements(all)) = world.aws.read(API, Query::Statements(Some("live".into()))) else { panic!() };
    all.into_iter().map(|statement| (statement.id, statement.permission.unwrap())).collect()
}

#[tokio::test(start_paused = true)]
async fn new_code_touches_no_wiring_and_lambdas_own_weights_are_waited_out() {
    let world = wired(&everything()).await;
    world.code("api", "v2");
    world.ship().await;
    assert_eq!(world.lambda_writes(), ["UpdateFunctionCode", "UpdateAlias"]);
    assert_eq!(world.canary("test", "api"), None);
}

#[tokio::test(start_paused = true)]
async fn a_public_url_gets_both_grants_and_opens_nothing_else() {
    let world = wired("url: { auth: NONE }").await;
    let mut grants: Vec<_> =
        statements(&world).into_iter().map(|(_, it)| (it.action, it.url_auth.is_some(), it.via_url)).collect();
    grants.sort();
    assert_eq!(
        grants,
        [("lambda:InvokeFunction".into(), false, true), ("lambda:InvokeFunctionUrl".into(), true, false)]
    );

    rewire(&world, "url: { auth: AWS_IAM }");
    world.ship().await;
    assert_eq!(statements(&world), []);
}

#[tokio::test(start_paused = true)]
async fn every_piece_that_is_removed_by_hand_is_found_and_put_back() {
    let world = wired(&everything()).await;
    let (alias, mapping) = (|| "live".into(), world.aws.mappings(API, Some("live")).remove(0));
    let edited = Box::new(Mapping { enabled: Some(false), ..mapping.mapping.clone() });
    for action in [
        Action::RemovePermission { alias: alias(), id: statements(&world).remove(0).0 },
        Action::DeleteUrl(alias()),
        Action::SetAsyncSettings { alias: alias(), settings: None },
        Action::SetProvisioned { alias: alias(), instances: None },
        Action::UpdateMapping { id: mapping.id, alias: alias(), mapping: edited },
    ] {
        world.aws.write(API, action).unwrap();
    }
    let fields: Vec<String> = world.plan("test").await.drift.iter().map(|drift| drift.field.to_string()).collect();
    assert_eq!(fields, ["async", "permissions", "provisionedConcurrency", "triggers.enabled", "url"]);
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert_eq!(world.plan("test").await.drift, []);
}

#[tokio::test(start_paused = true)]
async fn wiring_that_git_never_named_is_left_alone_and_costs_no_read() {
    let world = World::deployed(&["api"]).await;
    let mapping = Box::new(Mapping { source: QUEUE.into(), ..Mapping::default() });
    world.aws.write(API, Action::CreateMapping { alias: "live".into(), mapping }).unwrap();
    world.apply().await;
    assert!(
        world.sim.calls().iter().filter_map(|it| it.action.strip_prefix("lambda:")).all(|it| [
            "GetFunction",
            "GetAlias"
        ]
        .contains(&it))
    );
}

#[tokio::test(start_paused = true)]
async fn wiring_that_leaves_git_is_pruned_but_a_url_and_a_streams_position_wait() {
    let world = wired(&everything().replace("triggers: [", &format!("triggers: [{{ source: '{STREAM}' }}, "))).await;
    rewire(&world, "");
    let commit = world.commit();
    assert_eq!(waits(&world.apply().await), [WaitReason::Destructive]);
    let writes = world.lambda_writes();
    assert_eq!(writes.iter().filter(|write| **write == "DeleteEventSourceMapping").count(), 1);
    assert!(writes.contains(&"DeleteProvisionedConcurrencyConfig") && !writes.contains(&"DeleteFunctionUrlConfig"));

    world.approve("test", &commit, true).await;
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert_eq!(world.lambda_writes(), ["DeleteEventSourceMapping", "DeleteFunctionUrlConfig"]);
}

#[tokio::test(start_paused = true)]
async fn a_renamed_alias_takes_its_trigger_with_it() {
    let triggers = format!("triggers: [{{ source: '{STREAM}' }}]");
    let world = wired(&triggers).await;
    let id = world.aws.mappings(API, Some("live")).remove(0).id;
    rewire(&world, &format!("alias: current, {triggers}"));
    world.ship().await;
    assert_eq!(world.aws.mappings(API, Some("current")).remove(0).id, id);
    assert_eq!(world.aws.alias(API, "live"), None);
}

#[tokio::test(start_paused = true)]
async fn a_new_function_gets_no_trigger_until_it_has_passed_its_check() {
    let world = World::new();
    world.sim.on_invoke(|_, _| Err("ImportError".into()));
    let environment = "test: { region: eu-west-1, rollout: { checks: [{ invoke: api }] } }";
    world.declare(environment, &format!("functions: {{ api: {{ code: api, triggers: [{{ source: '{QUEUE}' }}] }} }}"));
    world.commit_code("api", "v1");
    assert_eq!(world.apply().await.phase, Phase::Failed);
    assert_eq!((world.aws.functions(), world.aws.mappings(API, Some("live"))), (vec![API.to_owned()], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_trigger_that_a_failed_rollout_made_or_moved_goes_back_though_reads_lag() {
    let trigger = format!("triggers: [{{ source: '{QUEUE}' }}]");
    let moved = format!("alias: current, {trigger}");
    for (before, after) in [("", trigger.as_str()), (&trigger, &moved)] {
        let world = wired(before).await;
        let mappings =
            || ["live", "current"].map(|alias| world.aws.mappings(API, Some(alias)).into_iter().map(|it| it.id));
        let wanted = mappings().map(Vec::from_iter);
        rewire(&world, after);
        world.commit();
        world.sim.inject(Fault::on("lambda:{Create,Update}EventSourceMapping").delay(secs(5)));
        let lag = async {
            tokio::time::sleep(secs(4)).await;
            world.sim.inject(Fault::on("lambda:ListEventSourceMappings").fail(ErrorKind::Denied));
            world.sim.inject(Fault::on("lambda:ListEventSourceMappings").count(3).stale_read());
        };
        assert_eq!(tokio::join!(world.apply(), lag).0.phase, Phase::Failed);
        tokio::time::sleep(mins(1)).await;
        assert_eq!(mappings().map(Vec::from_iter), wanted);
    }
}

#[tokio::test(start_paused = true)]
async fn reserved_and_provisioned_concurrency_are_lowered_in_one_commit() {
    let world = World::new();
    world.code("api", "v1");
    for (reserved, provisioned) in [(20, 10), (4, 2), (0, 0)] {
        let fields = format!("reservedConcurrency: {reserved}, provisionedConcurrency: {provisioned}");
        world.declare(TEST, &format!("functions: {{ api: {{ code: api, {fields} }} }}"));
        world.ship().await;
        assert_eq!(world.aws.function("shop-test-api").unwrap().reserved_concurrency, Some(reserved));
    }
}

#[tokio::test(start_paused = true)]
async fn a_renamed_alias_takes_its_provisioned_concurrency_with_it() {
    let world = wired("provisionedConcurrency: 2").await;
    rewire(&world, "alias: current, provisionedConcurrency: 2");
    world.ship().await;
    let provisioned = world.aws.read(API, Query::Provisioned("current".into()));
    assert!(matches!(provisioned, Ok(Answer::Provisioned(Some(it))) if it.instances == 2));
}

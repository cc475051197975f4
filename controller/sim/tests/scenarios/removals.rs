//! What waits, waits whole, and consumers leave before their producers.

use driftless_core::cloud::{Answer, Query};
use driftless_core::model::{Mapping, Settings};
use driftless_core::report::WaitReason;
use driftless_core::status::Phase;
use driftless_engine::Order;
use serde_json::json;

use crate::identity::PIPELINE;
use crate::triggers::{functions, shipped};
use crate::world::*;

const QUEUE: &str = "arn:aws:sqs:eu-west-1:000000000000:orders";
const STREAM: &str = "arn:aws:kinesis:eu-west-1:000000000000:stream/clicks";

fn count(world: &World, kind: &str) -> usize {
    world.aws.stack_resources(kind).len()
}

fn routes_and_rules(world: &World) -> (usize, usize) {
    (count(world, "AWS::ApiGatewayV2::Route"), count(world, "AWS::Events::Rule"))
}

#[tokio::test(start_paused = true)]
async fn a_truncated_file_takes_no_route_or_schedule_here_or_downstream_until_each_approves() {
    let world = World::new();
    world.code("api", "v1");
    world.declare(PIPELINE, &functions(&[("api", "{ http: GET /x, auth: iam }, { schedule: rate(5 minutes) }")]));
    world.ship().await;
    let controller = world.run();
    world.declare(PIPELINE, "");
    let truncated = world.commit();
    world.throughout(mins(10), || routes_and_rules(&world) == (2, 2)).await;
    assert!(world.is_waiting("test", WaitReason::Destructive));

    world.approve("test", &truncated, true).await;
    world.within(mins(5), || world.aws.functions() == ["shop-prod-api"] && world.is_ready_at("test", &truncated)).await;
    world.throughout(mins(10), || routes_and_rules(&world) == (1, 1)).await;
    world.approve("prod", &truncated, true).await;
    world.within(mins(5), || world.aws.functions().is_empty() && world.aws.stacks().is_empty()).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn mending_a_truncated_file_writes_nothing() {
    let whole = functions(&[("api", "{ http: GET /x, auth: iam }")]);
    let world = shipped(&whole).await;
    world.declare(TEST, "");
    world.commit();
    assert_eq!(waits(&world.apply().await), [WaitReason::Destructive]);
    world.declare(TEST, &whole);
    world.ship().await;
    assert_eq!((world.sim.writes("lambda:"), world.sim.writes("cloudformation:")), (vec![], vec![]));
}

#[tokio::test(start_paused = true)]
async fn an_approval_of_a_deletion_acts_while_a_newer_commit_waits_at_a_gate() {
    let world = shipped(&functions(&[("api", "")])).await;
    world.declare(TEST, "");
    let dropping = world.commit();
    world.apply().await;
    world.declare("test: { region: eu-west-1, gates: { approval: true } }", "parameters: { mode: { value: new } }");
    world.commit();
    world.approve("test", &dropping, true).await;
    assert_eq!(waits(&world.apply().await), [WaitReason::Approval]);
    assert_eq!((world.aws.functions().len(), world.aws.parameter("shop-test-mode")), (0, None));
}

#[tokio::test(start_paused = true)]
async fn a_renamed_function_passes_its_triggers_on_and_its_mappings_keep_their_positions() {
    let triggers = format!(
        "{{ source: '{QUEUE}' }}, {{ source: '{STREAM}' }}, {{ http: GET /x, auth: iam }}, {{ schedule: rate(1 hour) }}"
    );
    let world = shipped(&functions(&[("old", &triggers)])).await;
    let ids = |key: &str| {
        Vec::from_iter(world.aws.mappings(&format!("shop-test-{key}"), Some("live")).into_iter().map(|it| it.id))
    };
    let before = ids("old");
    world.declare(TEST, &functions(&[("new", &triggers)]));
    world.commit();
    for _ in 0..2 {
        assert_eq!(waits(&world.apply().await), [WaitReason::Destructive]);
        assert_eq!((ids("old"), ids("new"), routes_and_rules(&world)), (vec![], before.clone(), (1, 1)));
    }

    world.roll_back("test", &[]).await;
    world.apply().await;
    assert_eq!((ids("old"), ids("new")), (before, vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_queue_that_passes_between_two_functions_is_moved_and_one_that_both_have_is_not() {
    let queue = format!("{{ source: '{QUEUE}' }}");
    let world = shipped(&functions(&[("a", &queue), ("b", "")])).await;
    let mappings = |key: &str| {
        Vec::from_iter(world.aws.mappings(&format!("shop-test-{key}"), Some("live")).into_iter().map(|it| it.mapping))
    };
    world.declare(TEST, &functions(&[("a", ""), ("b", &queue)]));
    world.ship().await;
    assert_eq!(world.sim.writes("lambda:CreateEventSourceMapping"), [""; 0]);

    world.declare(TEST, &functions(&[("a", &queue), ("b", &queue)]));
    world.ship().await;
    let mapping = vec![Mapping { source: QUEUE.to_owned(), ..Mapping::default() }];
    assert_eq!((mappings("a"), mappings("b")), (mapping.clone(), mapping));
}

/// A stack with a role for each function. Each has `fields`.
fn with_roles(world: &World, keys: &[&str], fields: &str) {
    let each = |body: &dyn Fn(&str) -> serde_json::Value| {
        serde_json::Map::from_iter(keys.iter().map(|key| ((*key).to_owned(), body(key))))
    };
    let resources = each(&|_| json!({ "Type": "AWS::IAM::Role" }));
    let outputs = each(&|key| json!({ "Value": { "Fn::GetAtt": [key, "Arn"] } }));
    world.write("roles.json", &json!({ "Resources": resources, "Outputs": outputs }).to_string());
    let function = |key: &&str| format!("  {key}: {{ code: api, role: '${{stack:roles.{key}}}', {fields} }}\n");
    let stack = "stacks: { roles: { template: roles.json, capabilities: [CAPABILITY_IAM] } }";
    let environment = "test: { region: eu-west-1, rollout: { canary: [{ weight: 10, for: 5m }] } }";
    world.declare(environment, &format!("{stack}\nfunctions:\n{}", String::from_iter(keys.iter().map(function))));
}

fn has_its_role(world: &World, key: &str) -> bool {
    let serving: Option<Settings> = world.aws.serves(&format!("shop-test-{key}"), "live").map(|it| it.settings);
    serving.is_none_or(|settings| world.aws.output("shop-test-roles", key) == Some(settings.role))
}

#[tokio::test(start_paused = true)]
async fn a_role_outlives_its_function_and_one_rollback_undoes_the_whole_commit() {
    let world = World::new();
    with_roles(&world, &["a", "b", "c"], "");
    world.code("api", "v1");
    world.ship().await;
    with_roles(&world, &["a", "d", "c"], "");
    world.commit_code("api", "v2");
    let (status, ()) = tokio::join!(world.apply(), world.throughout(mins(10), || has_its_role(&world, "b")));
    assert_eq!((status.phase, world.aws.functions().len(), count(&world, "AWS::IAM::Role")), (Phase::Ready, 3, 3));

    world.roll_back("test", &[]).await;
    assert!(world.serves("test", "a", "v1") && world.serves("test", "b", "v1"));
}

#[tokio::test(start_paused = true)]
async fn a_function_whose_deletion_waits_keeps_its_role_while_the_stack_takes_other_changes() {
    let world = World::new();
    with_roles(&world, &["a", "b", "c"], "url: { auth: AWS_IAM }");
    world.code("api", "v1");
    world.ship().await;
    with_roles(&world, &["a", "c"], "url: { auth: AWS_IAM }");
    let dropping = world.commit();
    world.apply().await;
    with_roles(&world, &["a", "c", "d"], "url: { auth: AWS_IAM }");
    world.commit();
    assert_eq!(waits(&world.apply().await), [WaitReason::Destructive]);
    assert!(world.serves("test", "b", "v1") && has_its_role(&world, "b") && world.serves("test", "d", "v1"));

    world.approve("test", &dropping, true).await;
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert_eq!((world.serving("test", "b"), count(&world, "AWS::IAM::Role")), (None, 3));
}

#[tokio::test(start_paused = true)]
async fn a_stack_keeps_what_it_drops_while_a_function_that_depends_on_it_waits_for_its_deletion() {
    let world = World::new();
    let declare = |roles: serde_json::Value, rest: &str| {
        world.write("roles.json", &json!({ "Resources": roles }).to_string());
        let stack = "stacks: { roles: { template: roles.json, capabilities: [CAPABILITY_IAM] } }";
        world.declare(TEST, &format!("{stack}\n{}{rest}", plain(&["api"])));
    };
    let role = json!({ "Type": "AWS::IAM::Role" });
    declare(json!({ "a": role, "b": role }), "  b: { code: api, url: { auth: AWS_IAM }, dependsOn: ['stack:roles'] }");
    world.code("api", "v1");
    world.ship().await;

    declare(json!({ "a": role }), "");
    let dropping = world.commit();
    assert_eq!((waits(&world.apply().await), count(&world, "AWS::IAM::Role")), (vec![WaitReason::Destructive], 2));

    world.approve("test", &dropping, true).await;
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert_eq!((world.serving("test", "b"), count(&world, "AWS::IAM::Role")), (None, 1));
}

#[tokio::test(start_paused = true)]
async fn a_new_function_that_is_rolled_back_gets_no_traffic_while_its_deletion_waits_and_has_it_again_after_retry() {
    let world = World::deployed(&["api"]).await;
    let triggers = format!("[{{ source: '{QUEUE}' }}, {{ source: '{STREAM}' }}]");
    world.declare(
        TEST,
        &format!("{}  new: {{ code: api, url: {{ auth: NONE }}, triggers: {triggers} }}", plain(&["api"])),
    );
    world.ship().await;
    let mappings = || world.aws.mappings("shop-test-new", Some("live"));
    let doors = || {
        let enabled = mappings().into_iter().filter(|it| it.mapping.enabled != Some(false)).count();
        let Ok(Answer::Statements(statements)) =
            world.aws.read("shop-test-new", Query::Statements(Some("live".into())))
        else {
            panic!("it has no policy")
        };
        (enabled, statements.len())
    };
    let stream = || mappings().into_iter().find(|it| it.mapping.source == STREAM).map(|it| it.id);
    let before = (doors(), stream());
    assert_eq!(before.0, (2, 2));

    let controller = world.run();
    world.roll_back("test", &[]).await;
    world.within(mins(1), || doors() == (0, 0) && world.is_waiting("test", WaitReason::Destructive)).await;
    world.throughout(mins(10), || doors() == (0, 0)).await;

    world.order("test", Order::Unpin { only: vec![] }).await.unwrap();
    world.order("test", Order::Retry).await.unwrap();
    world.within(mins(1), || (doors(), stream()) == before).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn rolling_back_only_a_stack_keeps_the_roles_that_functions_still_use() {
    let world = World::new();
    with_roles(&world, &["a"], "");
    world.code("api", "v1");
    world.ship().await;
    with_roles(&world, &["a", "b"], "");
    world.ship().await;
    world.roll_back("test", &["stack:roles"]).await;
    world.apply().await;
    assert!(world.serves("test", "b", "v1") && has_its_role(&world, "b"));
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_returns_to_git_while_it_is_being_deleted_is_made_again_before_its_consumers() {
    let world = World::new();
    with_roles(&world, &["a"], "");
    world.code("api", "v1");
    world.ship().await;
    world.declare(TEST, &plain(&["api"]));
    world.approve("test", &world.commit(), true).await;
    let controller = world.run();
    world.within(mins(1), || !world.sim.writes("cloudformation:DeleteStack").is_empty()).await;
    controller.kill().await;
    with_roles(&world, &["a"], "");
    world.commit();
    assert_eq!(world.apply().await.problems, []);
    assert!(world.serves("test", "a", "v1") && has_its_role(&world, "a"));
}

#[tokio::test(start_paused = true)]
async fn a_rollback_disconnects_a_new_function_before_it_takes_its_role() {
    let world = World::new();
    let triggers = format!("triggers: [{{ source: '{QUEUE}' }}]");
    with_roles(&world, &["a"], &triggers);
    world.code("api", "v1");
    world.ship().await;
    with_roles(&world, &["a", "b"], &triggers);
    world.ship().await;
    let consumes = || world.aws.mappings("shop-test-b", Some("live")).iter().any(|it| !it.busy);
    world.within(mins(1), consumes).await;
    tokio::join!(world.roll_back("test", &[]), world.throughout(secs(20), || !consumes() || has_its_role(&world, "b")));
    assert_eq!((consumes(), count(&world, "AWS::IAM::Role")), (false, 1));
}

use driftless_core::model::Settings;
use driftless_core::report::WaitReason;
use driftless_engine::Order;
use serde_json::{from_value, json};

use super::Undoing;
use crate::world::*;

const PASSWORD: &str = "hunter2-hunter2";
const KEEP: &str = "'{{driftless:keep}}'";
const TOKEN: &str = "  Token: { Type: String, NoEcho: true, Default: changeme }\n";
const IGNORED: &str = "stacks.old.parameters.Token";

fn template(timeout: u32, password: &str) -> String {
    let variables = format!("Environment: {{ Variables: {{ PASSWORD: {password} }} }}");
    let properties = format!("FunctionName: worker, Timeout: '{timeout}', Description: !Ref Stage, {variables}");
    let resources = format!("Resources:\n  Worker: {{ Type: AWS::Lambda::Function, Properties: {{ {properties} }} }}");
    format!("Parameters:\n  Stage: {{ Type: String }}\n{TOKEN}{resources}\n")
}

fn with_stack() -> World {
    let world = World::new();
    let parameters = [("Stage", "theirs"), ("Token", "their-token")];
    world.aws.deploy_stack("old", &template(11, PASSWORD), &parameters, &[("team", "orders")]).unwrap();
    // The simulator's stacks make no real function.
    let environment = json!({ "PASSWORD": PASSWORD });
    let fields = json!({ "runtime": "python3.13", "handler": "app.handler", "role": ROLE, "environment": environment });
    world.aws.create_function("worker", &[("app.py", "")], &from_value::<Settings>(fields).unwrap()).unwrap();
    world.code("probe", "good");
    world
}

fn declare(world: &World, template: &str, fields: &str) {
    world.write("old.yaml", template);
    let ignore = if template.contains("Token") { IGNORED } else { "" };
    world.declare_checked(
        ignore,
        "",
        &format!("stacks: {{ old: {{ name: old, adopt: true, template: old.yaml, {fields} }} }}"),
    );
}

fn worker(world: &World) -> [String; 3] {
    let (_, _, it) = world.aws.stack_resources("AWS::Lambda::Function").remove(0);
    [&it["Timeout"], &it["Description"], &it["Environment"]["Variables"]["PASSWORD"]]
        .map(|it| it.as_str().unwrap_or_default().to_owned())
}

async fn adopted() -> World {
    let world = with_stack();
    declare(&world, &template(11, KEEP), "parameters: { Stage: theirs }");
    world.ship().await;
    world
}

#[tokio::test(start_paused = true)]
async fn a_stack_gets_back_its_template_parameters_tags_and_protection() {
    for undoing in Undoing::ALL {
        let world = with_stack();
        let before = world.aws.stack("old").unwrap();
        let fields = "parameters: { Stage: ours }, tags: { team: platform, new: tag }, terminationProtection: true";
        undoing.run(&world, || declare(&world, &template(12, KEEP), fields)).await;
        let after = world.aws.stack("old").unwrap();
        assert_eq!(worker(&world), ["11", "theirs", PASSWORD], "{undoing:?}");
        assert_eq!((after.tags, after.protected), (before.tags, false));
        assert_eq!(world.aws.stack_parameter("old", "Token").unwrap(), "their-token");
        assert_eq!(world.aws.change_sets(), [""; 0]);
        assert!(world.state("test").inventory.values().all(|record| !record.adopted));
    }
}

#[tokio::test(start_paused = true)]
async fn the_recorded_template_has_no_value_of_a_variable() {
    let world = with_stack();
    declare(&world, &template(12, KEEP), "parameters: { Stage: ours }");
    world.ship().await;
    world.assert_bucket_lacks(PASSWORD);
}

async fn refusal(world: &World) -> String {
    world.order("test", Order::Rollback { revision: None, only: vec![] }).await.unwrap_err().message
}

/// Commits, sees that `plan` and `apply` wait for `loss`, and approves it.
async fn ship_destructive(world: &World, loss: &str) {
    let commit = world.commit();
    let plan = world.plan("test").await;
    assert!(plan.waiting.iter().any(|it| it.to_string().contains(loss)), "{plan:#?}");
    let status = world.apply().await;
    assert!(waits(&status) == [WaitReason::Destructive] && status.waiting[0].message.contains(loss), "{status:#?}");
    world.approve("test", &commit, true).await;
    assert_eq!(world.apply().await.revision, Some(commit));
}

#[tokio::test(start_paused = true)]
async fn an_adoption_that_overwrites_a_variable_waits_and_cannot_be_rolled_back() {
    let world = with_stack();
    world.ship_probe().await;
    declare(&world, &template(11, "other"), "parameters: { Stage: theirs }");
    ship_destructive(&world, "overwrite the value at Resources.Worker").await;
    assert!(refusal(&world).await.contains("PASSWORD"));
    world.assert_bucket_lacks(PASSWORD);
}

#[tokio::test(start_paused = true)]
async fn a_rollback_past_the_move_of_a_kept_value_to_a_parameter_works() {
    let world = adopted().await;
    world.aws.set_parameter("/pw", PASSWORD).unwrap();
    let moved =
        template(12, "!Ref Password").replace("Resources:", "  Password: { Type: String, NoEcho: true }\nResources:");
    declare(&world, &moved, "parameters: { Stage: theirs, Password: '${ssm:/pw}' }");
    world.ship().await;
    world.roll_back("test", &[]).await;
    assert_eq!(worker(&world), ["11", "theirs", PASSWORD]);
    assert_eq!(world.aws.stack_parameter("old", "Token").unwrap(), "their-token");
    assert_eq!(reasons(&world.apply().await), []);
    world.assert_bucket_lacks(PASSWORD);
}

#[tokio::test(start_paused = true)]
async fn dropping_a_value_that_only_the_stack_has_waits_and_cannot_be_rolled_back() {
    let without_variable = template(11, KEEP).replace(&format!("PASSWORD: {KEEP}"), "OTHER: x");
    let without_parameter = template(11, KEEP).replace(TOKEN, "");
    for (next, what) in [(without_variable, "Variables.PASSWORD"), (without_parameter, "parameter Token")] {
        let world = adopted().await;
        declare(&world, &next, "parameters: { Stage: theirs }");
        ship_destructive(&world, what).await;
        assert!(refusal(&world).await.contains(what));
    }
}

#[tokio::test(start_paused = true)]
async fn a_rejected_removal_of_a_retained_resource_makes_no_second_one() {
    let world = World::new();
    let (topic, queue) = (
        "Resources:\n  Topic: { Type: AWS::SNS::Topic }\n",
        "  Queue: { Type: AWS::SQS::Queue, DeletionPolicy: Retain }",
    );
    world.declare_checked("", "", "stacks: { app: { template: app.yaml } }");
    world.write("app.yaml", &format!("{topic}{queue}"));
    world.code("probe", "good");
    world.ship().await;
    world.write("app.yaml", topic);
    world.commit_code("probe", "bad");
    let status = world.apply().await;
    assert!(status.problems.iter().any(|it| it.message.contains("create Queue")), "{status:#?}");
    assert!(world.serves("test", "probe", "good") && world.aws.stack_resources("AWS::SQS::Queue").is_empty());
}

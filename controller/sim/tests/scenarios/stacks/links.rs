use driftless_core::report::{Reason, WaitReason};
use driftless_core::status::Phase;

use super::*;

const EXPORT: &str = ", Export: { Name: queue }";
const USER: &str = "shop-test-user";

fn exporter() -> String {
    QUEUE.replace("Queue.QueueName", &format!("Queue.QueueName{EXPORT}"))
}

fn topic(display_name: &str) -> String {
    format!("Resources: {{ Topic: {{ Type: AWS::SNS::Topic, Properties: {{ DisplayName: {display_name} }} }} }}\n")
}

fn display_name(world: &World) -> String {
    world.aws.stack_property(USER, "Topic", "DisplayName").unwrap()
}

/// `user` imports what `app` exports.
async fn linked() -> World {
    let world = World::new();
    world.write("app.yaml", &exporter());
    world.write("user.yaml", &topic("!ImportValue queue"));
    world.stacks(&[("user", ""), ("app", "")]);
    world.ship().await;
    world.sim.clear_calls();
    world
}

async fn with_a_new_name_in_ssm() -> World {
    let world = World::new();
    world.aws.set_parameter("/name", "first").unwrap();
    world.write("app.yaml", &QUEUE.replace("!Ref Name", "'{{resolve:ssm:/name}}'"));
    world.stacks(&[("app", "")]);
    world.ship().await;
    world.aws.set_parameter("/name", "second").unwrap();
    world
}

fn executed(world: &World) -> Vec<String> {
    let starts = ["ExecuteChangeSet ", "UpdateStack ", "DeleteStack "];
    world.stack_writes().into_iter().filter(|write| starts.iter().any(|start| write.starts_with(start))).collect()
}

#[tokio::test(start_paused = true)]
async fn a_change_to_an_export_in_use_stops_the_plan_and_names_the_importers() {
    for (template, fields) in [
        (exporter().replace("!GetAtt Queue.QueueName", "fixed"), ""),
        (exporter().replace("Queue.QueueName", "Queue.Arn"), ""),
        (QUEUE.to_owned(), ""),
        (exporter(), "parameters: { Name: sales }"),
    ] {
        let world = linked().await;
        world.aws.deploy_stack("theirs", &topic("!ImportValue queue"), &[], &[]).unwrap();
        world.write("app.yaml", &template);
        world.stacks(&[("user", ""), ("app", fields)]);
        world.commit();
        let expected = ["export queue", "imported by shop-test-user, theirs", "${stack:app."];
        assert_says(&format!("{:?}", world.plan("test").await.problems), &expected);
        assert_says(&problem(&world.apply().await), &expected);
        assert_eq!(executed(&world), [""; 0]);
        world.assert_no_change_sets();
    }
}

#[tokio::test(start_paused = true)]
async fn an_import_and_its_export_go_in_one_commit() {
    let world = linked().await;
    world.write("app.yaml", QUEUE);
    world.write("user.yaml", &topic("orders"));
    world.ship().await;
    assert_eq!(executed(&world), ["ExecuteChangeSet user", "ExecuteChangeSet app"]);
}

#[tokio::test(start_paused = true)]
async fn an_export_becomes_a_reference_in_one_commit_and_is_then_followed() {
    let world = linked().await;
    world.write("app.yaml", &QUEUE.replace("!GetAtt Queue.QueueName", "free"));
    world.write("user.yaml", &format!("Parameters: {{ Queue: {{ Type: String }} }}\n{}", topic("!Ref Queue")));
    world.stacks(&[("user", "parameters: { Queue: '${stack:app.Name}' }"), ("app", "")]);
    world.ship().await;
    assert_eq!(executed(&world), ["ExecuteChangeSet user", "ExecuteChangeSet app", "ExecuteChangeSet user"]);
    assert_eq!(display_name(&world), "free");
}

#[tokio::test(start_paused = true)]
async fn renaming_an_export_in_one_commit_is_refused_with_the_way_round() {
    let world = linked().await;
    world.write("app.yaml", &exporter().replace("Name: queue", "Name: renamed"));
    world.write("user.yaml", &topic("!ImportValue renamed"));
    assert_says(&problem(&world.try_to_ship().await), &["add renamed in one commit"]);
    assert_eq!(executed(&world), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn an_importer_that_leaves_git_with_the_export_is_deleted_first() {
    let world = linked().await;
    world.write("app.yaml", QUEUE);
    world.stacks(&[("app", "")]);
    let commit = world.commit();
    assert_eq!(waits(&world.apply().await), [WaitReason::Destructive]);
    world.approve("test", &commit, true).await;
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert_eq!(executed(&world), ["DeleteStack user", "ExecuteChangeSet app"]);
}

#[tokio::test(start_paused = true)]
async fn going_back_gives_up_an_import_before_its_export() {
    let world = World::new();
    world.write("app.yaml", QUEUE);
    world.write("user.yaml", &topic("plain"));
    world.stacks(&[("user", ""), ("app", "")]);
    world.ship().await;
    world.write("app.yaml", &exporter());
    world.write("user.yaml", &topic("!ImportValue queue"));
    world.ship().await;
    world.roll_back("test", &[]).await;
    assert_eq!((display_name(&world), world.aws.stack(APP).unwrap().exports.len()), ("plain".to_owned(), 0));
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_a_foreign_one_imports_from_is_not_deleted() {
    let world = linked().await;
    world.aws.deploy_stack("theirs", &topic("!ImportValue queue"), &[], &[]).unwrap();
    assert_says(&world.destroy("test").await.unwrap_err()[0].message, &["theirs imports queue"]);
    assert_eq!(world.aws.stacks(), [APP, "theirs"]);
}

#[tokio::test(start_paused = true)]
async fn the_value_behind_an_ssm_typed_parameter_refreshes_the_stack() {
    let typed = "Parameters: { Typed: { Type: 'AWS::SSM::Parameter::Value<String>', Default: /name } }\n";
    let world = World::new();
    world.aws.set_parameter("/name", "first").unwrap();
    world.write("user.yaml", &(typed.to_owned() + &topic("!Ref Typed")));
    world.stacks(&[("user", "")]);
    world.ship().await;
    world.aws.set_parameter("/name", "second").unwrap();
    assert_eq!((world.apply().await.phase, display_name(&world)), (Phase::Ready, "second".to_owned()));
    world.sim.clear_calls();
    assert_eq!((world.apply().await.phase, world.stack_writes().len()), (Phase::Ready, 0));
}

#[tokio::test(start_paused = true)]
async fn a_dynamic_reference_is_reported_as_stale_until_the_template_changes() {
    let (world, template) = (World::new(), topic("'{{resolve:ssm:/name}}'"));
    world.aws.set_parameter("/name", "first").unwrap();
    world.write("user.yaml", &template);
    world.stacks(&[("user", "")]);
    world.ship().await;
    world.aws.set_parameter("/name", "second").unwrap();
    world.stacks(&[("user", "tags: { new: tag }")]);
    assert_says(&problem(&world.try_to_ship().await), &["keeps the old one"]);
    assert_eq!(display_name(&world), "first");

    world.write("user.yaml", &format!("Description: Again\n{template}"));
    world.ship().await;
    assert_eq!(display_name(&world), "second");
}

#[tokio::test(start_paused = true)]
async fn an_output_from_another_region_orders_and_refreshes_its_reader() {
    let world = World::new();
    world.write("app.yaml", &QUEUE.replace("!GetAtt Queue.QueueName", "!Ref Timeout"));
    world.write(
        "user.yaml",
        &topic("!GetStackOutput { StackName: shop-test-app, OutputName: Name, Region: us-east-1 }"),
    );
    for timeout in ["30", "60"] {
        world.stacks(&[("user", ""), ("app", &format!("region: us-east-1, parameters: {{ Timeout: {timeout} }}"))]);
        world.ship().await;
        assert_eq!(display_name(&world), timeout);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_cannot_be_refreshed_is_tried_once_and_says_why() {
    let world = with_a_new_name_in_ssm().await;
    world.sim.clear_calls();
    for writes in [2, 0] {
        let status = world.apply().await;
        assert_eq!(reasons(&status), [Reason::CannotConverge]);
        assert_says(&problem(&status), &["keeps the old one", "only when the template or a parameter changes"]);
        assert_eq!((world.aws.output(APP, "Name").unwrap(), world.stack_writes().len()), ("first".to_owned(), writes));
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_value_does_not_replace_data_unseen_along_with_another_change() {
    let world = with_a_new_name_in_ssm().await;
    world.stacks(&[("app", "parameters: { Timeout: 60 }")]);
    assert_eq!(waits(&world.try_to_ship().await), [WaitReason::Destructive]);
    assert_eq!(world.aws.output(APP, "Name").unwrap(), "first");
}

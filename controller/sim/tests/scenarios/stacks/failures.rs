use driftless_core::cloud::StackStatus;
use driftless_core::report::Reason;
use driftless_core::status::Phase;
use driftless_engine::Order;

use super::*;

#[tokio::test(start_paused = true)]
async fn a_failure_names_its_cause_in_a_nested_stack_and_not_the_cancellations() {
    let world = World::new();
    world.write("child.yaml", &QUEUE.replace("Outputs:", "  Topic: { Type: AWS::SNS::Topic }\nOutputs:"));
    world.write("app.yaml", PARENT);
    world.stacks(&[("app", "")]);
    world.aws.fail_resource("Queue", "the name is taken");
    let status = world.try_to_ship().await;
    assert_eq!(reasons(&status), [Reason::StackRolledBack]);
    assert_says(&problem(&status), &["Child/Queue (AWS::SQS::Queue) CREATE_FAILED: the name is taken"]);
}

#[tokio::test(start_paused = true)]
async fn a_stack_whose_creation_failed_is_made_again_by_a_retry_and_not_before() {
    let world = World::new();
    world.write("app.yaml", QUEUE);
    world.stacks(&[("app", "")]);
    world.aws.fail_resource("Queue", "no room");
    world.try_to_ship().await;
    world.aws.mend_resource("Queue");
    world.sim.clear_calls();
    assert_eq!((world.apply().await.phase, world.stack_writes().len()), (Phase::Failed, 0));

    world.order("test", Order::Retry).await.unwrap();
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert_eq!(world.stack_writes(), ["DeleteStack app", "CreateChangeSet app", "ExecuteChangeSet app"]);
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_rolled_back_needs_no_return_and_takes_the_next_commit() {
    let world = World::with_stack(QUEUE, "").await;
    world.aws.fail_resource("Queue", "too long");
    world.stacks(&[("app", "parameters: { Timeout: 99999 }")]);
    assert_eq!(reasons(&world.try_to_ship().await), [Reason::StackRolledBack]);
    assert_eq!(world.stack_writes(), ["CreateChangeSet app", "ExecuteChangeSet app"]);
    assert_eq!(world.aws.stack(APP).unwrap().status, StackStatus::UpdateRollbackComplete);

    world.aws.mend_resource("Queue");
    world.stacks(&[("app", "parameters: { Timeout: 60 }")]);
    world.ship().await;
    assert_eq!(world.timeout(), "60");
}

#[tokio::test(start_paused = true)]
async fn a_failure_does_not_quote_a_secret_parameter() {
    let world = World::new();
    world.aws.set_secret("name", "hunter2");
    world.write("app.yaml", &QUEUE.replace("Type: Number,", "Type: Number, NoEcho: true,"));
    world.stacks(&[("app", "parameters: { Name: '${secret:name}', Timeout: 77 }")]);
    world.aws.fail_resource("Queue", "hunter2 cannot wait 77 seconds");
    assert_says(&problem(&world.try_to_ship().await), &["(hidden) cannot wait (hidden) seconds"]);
    assert!(!format!("{:?} {:?}", world.state("test"), world.heard.lines.lock()).contains("hunter2"));
}

#[tokio::test(start_paused = true)]
async fn a_change_set_that_fails_leaves_no_shell() {
    let world = World::new();
    world.write("app.yaml", &QUEUE.replace("!Ref Name", "!ImportValue nowhere"));
    world.stacks(&[("app", "")]);
    assert_says(&problem(&world.try_to_ship().await), &["No export named nowhere"]);
    assert_eq!(world.aws.stacks(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_needs_a_person_is_reported_and_not_touched() {
    for (status, command) in [
        (StackStatus::UpdateRollbackFailed, "continue-update-rollback"),
        (StackStatus::RollbackFailed, "delete-stack"),
        (StackStatus::ImportRollbackFailed, "describe-stack-events"),
        (StackStatus::DeleteFailed, "finish deleting"),
    ] {
        let world = World::with_stack(QUEUE, "").await;
        world.aws.set_stack_status(APP, status).unwrap();
        assert_says(&problem(&world.apply().await), &[command]);
        assert_eq!(world.stack_writes(), [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_failed_with_rollback_off_takes_the_next_commit() {
    let world = World::with_stack(QUEUE, "").await;
    world.aws.set_stack_status(APP, StackStatus::UpdateFailed).unwrap();
    world.stacks(&[("app", "parameters: { Timeout: 60 }")]);
    world.ship().await;
    assert_eq!(world.aws.stack(APP).unwrap().status, StackStatus::UpdateComplete);
}

#[tokio::test(start_paused = true)]
async fn healing_that_fails_is_not_repeated_until_a_retry() {
    let world = World::with_stack(QUEUE, "").await;
    world.aws.deploy_stack(APP, QUEUE, &[("Timeout", "1")], &[]).unwrap();
    world.aws.fail_resource("Queue", "locked");
    let controller = world.run();
    world.within(mins(2), || world.reported("test").is_some_and(|it| !it.problems.is_empty())).await;
    world.sim.clear_calls();
    world.throughout(mins(150), || world.sim.writes("cloudformation:").is_empty()).await;

    world.aws.mend_resource("Queue");
    world.order("test", Order::Retry).await.unwrap();
    world.within(mins(2), || world.timeout() == "30").await;
    controller.stop().await;
}

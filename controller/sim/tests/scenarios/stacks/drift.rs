use driftless_core::report::Reason;
use driftless_core::status::Phase;

use super::*;

const REPORTING: &str = "test: { region: eu-west-1, drift: report }";

#[tokio::test(start_paused = true)]
async fn changes_outside_git_are_reported_without_their_values_and_healed() {
    type Edit = fn(&World);
    let edits: [(&str, Edit); 5] = [
        ("parameters.Timeout", |it| it.aws.deploy_stack(APP, QUEUE, &[("Timeout", "40411")], &[]).unwrap()),
        ("template", |it| it.aws.deploy_stack(APP, &QUEUE.replace("!Ref Timeout", "5"), &[], &[]).unwrap()),
        ("tags.team", |it| it.aws.deploy_stack(APP, QUEUE, &[], &[("team", "other")]).unwrap()),
        ("terminationProtection", |it| it.aws.protect_stack(APP, false).unwrap()),
        ("exists", |it| it.aws.protect_stack(APP, false).and_then(|()| it.aws.delete_stack(APP)).unwrap()),
    ];
    let fields = "terminationProtection: true, tags: { team: shop }";
    for (field, edit) in edits {
        let world = World::with_stack(QUEUE, fields).await;
        world.stacks_in(REPORTING, &[("app", fields)]);
        world.ship().await;
        edit(&world);
        assert_eq!(drifted_fields(&world.apply().await), [field]);
        assert!(!format!("{:?}", world.state("test").findings).contains("40411"));

        world.stacks(&[("app", fields)]);
        world.ship().await;
        let live = world.aws.stack(APP).unwrap();
        assert_eq!((&*world.timeout(), live.protected, &*live.tags["team"]), ("30", true, "shop"), "{field}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_no_echo_value_that_was_changed_outside_git_is_put_back() {
    let template = QUEUE.replace("Type: Number,", "Type: Number, NoEcho: true,");
    let world = World::with_stack(&template, "parameters: { Timeout: 60 }").await;
    world.aws.deploy_stack(APP, &template, &[("Timeout", "1")], &[]).unwrap();
    assert_eq!((world.apply().await.phase, world.timeout()), (Phase::Ready, "60".to_owned()));
}

#[tokio::test(start_paused = true)]
async fn an_idle_controller_reads_a_stack_once_in_each_check() {
    let world = World::with_stack(QUEUE, "").await;
    let controller = world.run();
    tokio::time::sleep(mins(5)).await;
    world.sim.clear_calls();
    tokio::time::sleep(mins(5)).await;
    let calls = world.sim.calls();
    let describes = calls.iter().filter(|call| call.action == "cloudformation:DescribeStacks").count();
    assert!(calls.iter().all(|call| call.action != "cloudformation:GetTemplate") && describes <= 11, "{calls:#?}");
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn resource_drift_is_reverted_each_time_it_comes() {
    let world = World::with_stack(QUEUE, "").await;
    for properties in [&["VisibilityTimeout"][..], &["VisibilityTimeout"], &[]] {
        world.aws.drift_resource(APP, "Queue", properties).unwrap();
        assert_eq!(world.apply().await.phase, Phase::Ready);
        assert_eq!(world.aws.drifted_resources(APP), [""; 0]);
        assert_eq!(world.stack_writes(), ["CreateChangeSet app", "ExecuteChangeSet app"]);
    }
}

#[tokio::test(start_paused = true)]
async fn drift_that_cannot_be_reverted_is_tried_once_and_reported() {
    let world = World::with_stack(QUEUE, "").await;
    world.aws.drift_resource(APP, "Queue", &["FifoQueue"]).unwrap();
    for writes in [2, 0] {
        let status = world.apply().await;
        assert_eq!(
            (reasons(&status), drifted_fields(&status)),
            (vec![Reason::CannotConverge], vec!["Queue.FifoQueue"])
        );
        assert_eq!(world.stack_writes().len(), writes);
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_under_ignore_is_never_reverted() {
    let world = World::new();
    let template = QUEUE.replace("Outputs:", "  Topic: { Type: AWS::SNS::Topic }\nOutputs:");
    let environment = "test: { region: eu-west-1, ignore: [stacks.app.Topic, stacks.app.parameters.Timeout] }";
    world.write("app.yaml", &template);
    world.stacks_in(environment, &[("app", "parameters: { Timeout: 60 }")]);
    world.ship().await;
    world.aws.deploy_stack(APP, &template, &[("Timeout", "5")], &[]).unwrap();
    world.aws.drift_resource(APP, "Topic", &["DisplayName"]).unwrap();
    world.stacks_in(environment, &[("app", "parameters: { Timeout: 60 }, tags: { new: tag }")]);
    world.ship().await;
    assert_eq!(world.timeout(), "5");

    world.aws.drift_resource(APP, "Queue", &["DelaySeconds"]).unwrap();
    assert_says(&problem(&world.apply().await), &["Queue.DelaySeconds has drifted", "Topic.DisplayName"]);
    assert_eq!(world.aws.drifted_resources(APP), ["Queue", "Topic"]);
    world.assert_no_change_sets();
}

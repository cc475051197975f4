use driftless_core::cloud::ErrorKind;
use driftless_core::report::Reason;
use driftless_core::status::Phase;
use driftless_sim::Fault;

use super::*;

const ONE_UPDATE: [&str; 2] = ["CreateChangeSet app", "ExecuteChangeSet app"];

#[tokio::test(start_paused = true)]
async fn a_stack_takes_one_change_set_for_each_change_and_shows_its_events() {
    let world = World::with_stack(QUEUE, "").await;
    assert_says(&world.heard.lines.lock().join("\n"), &["stack:app: CREATE_COMPLETE Queue (AWS::SQS::Queue)"]);
    world.stacks(&[("app", "parameters: { Timeout: 60 }")]);
    world.ship().await;
    assert_eq!((world.timeout(), world.stack_writes()), ("60".to_owned(), ONE_UPDATE.map(String::from).to_vec()));
    world.assert_no_change_sets();
}

#[tokio::test(start_paused = true)]
async fn an_unchanged_stack_costs_no_change_set_whatever_else_changes() {
    let world = World::with_stack(QUEUE, "").await;
    assert_eq!(world.apply().await.phase, Phase::Ready);
    world.write("app.yaml", &format!("# A comment.\n{QUEUE}"));
    world.ship().await;
    world.stacks(&[("app", "retain: true, parameters: { Timeout: 30 }")]);
    world.ship().await;
    assert_eq!(world.stack_writes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn an_empty_change_set_is_a_success_and_is_not_made_again() {
    let world = World::with_stack(QUEUE, "").await;
    world.write("app.yaml", &format!("Description: Bestellungen für später\n{QUEUE}"));
    world.ship().await;
    world.assert_no_change_sets();
    world.sim.clear_calls();
    assert_eq!((world.apply().await.phase, world.stack_writes().len()), (Phase::Ready, 0));
}

#[tokio::test(start_paused = true)]
async fn a_no_echo_value_is_followed_by_its_fingerprint_and_never_stored() {
    let template = QUEUE.replace("Type: Number,", "Type: Number, NoEcho: true,");
    let world = World::new();
    world.aws.set_parameter("/timeout", "40411").unwrap();
    world.write("app.yaml", &template);
    world.stacks(&[("app", "parameters: { Timeout: '${ssm:/timeout}' }")]);
    world.ship().await;
    world.sim.clear_calls();
    assert_eq!((world.apply().await.phase, world.stack_writes().len()), (Phase::Ready, 0));

    world.aws.set_parameter("/timeout", "40422").unwrap();
    assert_eq!((world.apply().await.phase, world.timeout()), (Phase::Ready, "40422".to_owned()));
    assert!(!format!("{:?}", world.state("test")).contains("40422"));
}

#[tokio::test(start_paused = true)]
async fn a_large_template_and_a_nested_one_go_through_the_bucket() {
    let world = World::new();
    world.write("child.yaml", &format!("{QUEUE}  Export: {{ Value: deep, Export: {{ Name: deep }} }}"));
    world.write(
        "app.yaml",
        &format!("{PARENT}\nOutputs: {{ Name: {{ Value: !GetAtt Child.Outputs.Name }} }}\n#{}", "x".repeat(60_000)),
    );
    world.stacks(&[("app", "")]);
    world.ship().await;
    assert_eq!(world.aws.output(APP, "Name").unwrap(), "orders");
}

#[tokio::test(start_paused = true)]
async fn tags_follow_git_and_foreign_ones_stay() {
    let world = World::with_stack(QUEUE, "tags: { team: shop, old: tag }").await;
    world.aws.deploy_stack(APP, QUEUE, &[], &[("cost", "theirs")]).unwrap();
    assert_eq!((world.apply().await.phase, world.stack_writes().len()), (Phase::Ready, 0));
    world.stacks(&[("app", "tags: { team: sales }")]);
    world.ship().await;
    let tags = world.aws.stack(APP).unwrap().tags;
    assert_eq!(Vec::from_iter(tags.values()), ["theirs", "shop/test", "sales"]);
}

#[tokio::test(start_paused = true)]
async fn a_role_is_passed_and_protection_comes_and_goes_with_git() {
    let world = World::with_stack(QUEUE, &format!("role: '{ROLE}', terminationProtection: true")).await;
    let live = world.aws.stack(APP).unwrap();
    assert_eq!((live.role.as_deref(), live.protected), (Some(ROLE), true));
    world.stacks(&[("app", &format!("role: '{ROLE}'"))]);
    world.ship().await;
    assert_eq!(world.stack_writes(), ["UpdateTerminationProtection app"]);
    assert!(!world.aws.stack(APP).unwrap().protected);
}

#[tokio::test(start_paused = true)]
async fn a_foreign_stack_is_taken_only_by_adoption_and_keeps_its_parameters_until_approved() {
    let world = World::new();
    world.aws.deploy_stack(APP, QUEUE, &[("Timeout", "99")], &[]).unwrap();
    world.write("app.yaml", QUEUE);
    world.stacks(&[("app", "")]);
    assert_eq!(reasons(&world.try_to_ship().await), [Reason::NotOwned]);

    world.stacks(&[("app", "adopt: true")]);
    assert_says(&world.try_to_ship().await.waiting[0].message, &["reset the parameter Timeout"]);
    assert_eq!(world.stack_writes(), [""; 0]);

    world.stacks(&[("app", "adopt: true, parameters: { Timeout: 99 }")]);
    world.ship().await;
    assert_eq!(world.aws.stack(APP).unwrap().tags["driftless:owner"], "shop/test");
    world.stacks(&[]);
    world.ship().await;
    assert_eq!(world.timeout(), "99");
}

#[tokio::test(start_paused = true)]
async fn plan_previews_changes_and_leaves_nothing_behind() {
    let world = World::new();
    world.write("app.yaml", QUEUE);
    world.stacks(&[("app", "")]);
    world.commit();
    assert_eq!(previewed(&world.plan("test").await), [("Queue", Effect::Add, false)]);
    assert_eq!((world.aws.stacks().len(), world.stack_writes().len()), (0, 0));

    world.ship().await;
    world.sim.clear_calls();
    world.stacks(&[("app", "parameters: { Name: sales }")]);
    world.commit();
    let plan = world.plan("test").await;
    assert_eq!(previewed(&plan), [("Queue", Effect::Replace, true)]);
    assert_eq!(plan.changes[0].stack.as_ref().unwrap().estimated, None);
    assert_eq!(world.stack_writes(), ["CreateChangeSet app", "DeleteChangeSet app"]);
    world.assert_no_change_sets();
}

#[tokio::test(start_paused = true)]
async fn plan_looks_into_a_nested_template_that_is_not_uploaded() {
    let world = World::new();
    world.write("child.yaml", QUEUE);
    world.write("app.yaml", PARENT);
    world.stacks(&[("app", "")]);
    world.ship().await;
    world.sim.clear_calls();
    world.write("child.yaml", &QUEUE.replace("QueueName: !Ref Name", "QueueName: other"));
    world.commit();
    let plan = world.plan("test").await;
    assert_eq!(previewed(&plan), [("Child", Effect::Modify, false), ("Child/Queue", Effect::Replace, true)]);
    assert_eq!(world.sim.writes(""), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn throttled_polls_and_stale_reads_are_waited_out() {
    for strike in [|fault: Fault| fault.fail(ErrorKind::Throttled), Fault::stale_read] {
        for skip in 1..5 {
            let world = World::with_stack(QUEUE, "").await;
            world.sim.inject(strike(Fault::on("cloudformation:DescribeStacks").skip(skip).count(3)));
            world.stacks(&[("app", "parameters: { Timeout: 60 }")]);
            world.ship().await;
            assert_eq!((world.timeout(), world.stack_writes().len()), ("60".to_owned(), 2), "after {skip} reads");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_crash_or_a_lost_reply_at_any_write_leaves_no_change_set_and_repeats_no_update() {
    let before = async || {
        let world = World::with_stack(QUEUE, "").await;
        world.write("new.yaml", QUEUE);
        world.stacks(&[("app", "parameters: { Timeout: 60 }"), ("new", "terminationProtection: true")]);
        world.commit();
        world
    };
    let clean = before().await;
    clean.apply().await;
    for position in 0..clean.sim.writes("").len() {
        for strike in [Fault::crash_before, Fault::crash_after, Fault::lose_reply] {
            let world = before().await;
            world.sim.inject(strike(Fault::on_writes().skip(position)));
            let status = tokio::select! {
                status = world.apply() => status,
                () = world.sim.crashed() => world.apply().await,
            };
            assert_eq!((status.phase, world.timeout()), (Phase::Ready, "60".to_owned()), "at {position}: {status:#?}");
            assert!(world.aws.stack("shop-test-new").unwrap().protected);
            assert_eq!(world.sim.writes("cloudformation:ExecuteChangeSet").len(), 2, "at {position}");
            world.assert_no_change_sets();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_crash_left_is_cleared_away_when_git_no_longer_asks_for_it() {
    let world = World::with_stack(QUEUE, "").await;
    world.write("new.yaml", QUEUE);
    world.stacks(&[("app", "parameters: { Timeout: 60 }"), ("new", "")]);
    world.commit();
    world.sim.inject(Fault::on("cloudformation:CreateChangeSet").skip(1).crash_after());
    tokio::select! { status = world.apply() => panic!("{status:?}"), () = world.sim.crashed() => {} }
    assert_eq!(world.aws.change_sets().len(), 2);

    world.roll_back("test", &[]).await;
    world.apply().await;
    assert_eq!((world.aws.stacks(), world.timeout()), (vec![APP.to_owned()], "30".to_owned()));
    world.assert_no_change_sets();
}

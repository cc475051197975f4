//! One commit through several environments.

use driftless_core::cloud::ErrorKind;
use driftless_core::report::WaitReason;
use driftless_core::status::Phase;
use driftless_engine::Order;
use driftless_sim::Fault;

use crate::world::*;

fn pipeline(prod: &str) -> String {
    format!("{TEST}\nprod: {{ region: eu-west-1, after: test, {prod} }}")
}

/// Both environments run v1 of `api` and `worker`, and `prod` has these fields from then on.
async fn with_prod(fields: &str) -> World {
    let world = World::new();
    world.declare(&pipeline(""), &plain(&["api", "worker"]));
    world.code("api", "v1");
    world.code("worker", "v1");
    world.ship().await;
    tokio::time::sleep(mins(60)).await;
    world.declare(&pipeline(fields), &plain(&["api", "worker"]));
    let commit = world.commit();
    world.order("prod", Order::Promote { revision: commit.to_string(), now: true }).await.unwrap();
    world.apply().await;
    world
}

#[tokio::test(start_paused = true)]
async fn a_commit_fans_out_and_in_across_accounts_and_regions() {
    let world = World::new();
    let environments = "test: { region: eu-west-1 }
us: { region: us-east-1, after: test }
other: { region: eu-west-1, after: test, role: 'arn:aws:iam::222222222222:role/deploy', gates: { approval: true } }
prod: { region: eu-west-1, after: [us, other] }";
    world.declare(environments, "functions: { api: { code: api, role: 'arn:aws:iam::${account}:role/app' } }");
    let commit = world.commit_code("api", "v1");
    assert_eq!(waits(&world.apply().await), [WaitReason::Upstream]);
    assert_eq!(world.sim.console("us-east-1").functions(), ["shop-us-api"]);

    world.approve("other", &commit, false).await;
    assert_eq!(world.apply().await.phase, Phase::Ready);
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_fails_upstream_goes_no_further() {
    let world = with_prod("").await;
    world.aws.fail_next_update("shop-test-api", "no");
    world.commit_code("api", "v2");
    assert_eq!(waits(&world.apply().await), [WaitReason::Upstream]);
    assert!(world.serves("prod", "api", "v1"));
}

#[tokio::test(start_paused = true)]
async fn an_unrelated_commit_does_not_reset_the_soak_and_a_newer_one_does_not_cancel_it() {
    let world = with_prod("gates: { soak: 30m }").await;
    let controller = world.run();
    world.commit_code("api", "v2");
    world.throughout(mins(20), || world.serves("prod", "api", "v1")).await;
    world.commit_code("worker", "v2");
    world.throughout(mins(9), || world.serves("prod", "api", "v1")).await;
    world.within(mins(2), || world.serves("prod", "api", "v2")).await;
    world.throughout(mins(18), || world.serves("prod", "worker", "v1")).await;
    world.within(mins(3), || world.serves("prod", "worker", "v2")).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_definition_that_was_replaced_before_it_had_soaked_never_goes_on() {
    let world = with_prod("gates: { soak: 30m }").await;
    let controller = world.run();
    world.commit_code("api", "v2");
    world.throughout(mins(20), || world.serves("prod", "api", "v1")).await;
    world.commit_code("api", "v3");
    world.throughout(mins(29), || world.serves("prod", "api", "v1")).await;
    world.within(mins(2), || world.serves("prod", "api", "v3")).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_change_that_only_prod_has_soaks_with_its_commit() {
    let world = with_prod("gates: { soak: 30m }").await;
    let controller = world.run();
    world.declare(
        &pipeline("gates: { soak: 30m }"),
        &format!("{}  extra: {{ code: api, only: [prod] }}", plain(&["api", "worker"])),
    );
    world.commit();
    world.throughout(mins(29), || world.serving("prod", "extra").is_none()).await;
    world.within(mins(2), || world.serves("prod", "extra", "v1")).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn a_later_commit_neither_cancels_an_approval_nor_rides_on_it() {
    let world = with_prod("gates: { approval: true }").await;
    let approved = world.commit_code("api", "v2");
    world.apply().await;
    world.commit_code("worker", "v2");
    world.apply().await;
    world.approve("prod", &approved, false).await;
    let status = world.apply().await;
    assert_eq!((status.revision.clone(), waits(&status)), (Some(approved), vec![WaitReason::Approval]));
    assert!(world.serves("prod", "api", "v2") && world.serves("prod", "worker", "v1"));
}

#[tokio::test(start_paused = true)]
async fn an_approval_holds_without_an_upstream_too() {
    let world = World::new();
    world.declare("test: { region: eu-west-1, gates: { approval: true } }", &plain(&["api"]));
    let approved = world.commit_code("api", "v1");
    world.approve("test", &approved, false).await;
    world.commit_code("api", "v2");
    assert_eq!(waits(&world.apply().await), [WaitReason::Approval]);
    assert!(world.serves("test", "api", "v1"));
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_no_upstream_has_verified_cannot_be_approved() {
    let world = with_prod("gates: { approval: true }").await;
    let unverified = world.commit_code("api", "v2");
    let refusal =
        world.order("prod", Order::Approve { revision: unverified.to_string(), destructive: false }).await.unwrap_err();
    assert!(
        refusal.message.contains("has not been verified in test")
            && refusal.hint.unwrap().contains("the candidates are")
    );
}

#[tokio::test(start_paused = true)]
async fn no_commit_removes_its_own_gate_and_a_pin_in_git_is_no_way_round() {
    let world = with_prod("gates: { approval: true }").await;
    world.declare(&pipeline(""), &plain(&["api", "worker"]));
    let commit = world.commit_code("api", "v2");
    assert_eq!(waits(&world.apply().await), [WaitReason::Approval]);

    world.declare(&pipeline(&format!("pin: '{commit}'")), &plain(&["api", "worker"]));
    world.commit();
    assert!(waits(&world.apply().await).contains(&WaitReason::Approval));
    assert!(world.serves("prod", "api", "v1"));
}

#[tokio::test(start_paused = true)]
async fn a_commit_outside_the_window_deploys_when_it_opens() {
    // The simulated clock starts on a Monday at 10:00 UTC, and setting up takes an hour.
    let world = with_prod("gates: { window: { timezone: Europe/Berlin, allow: ['Mon-Fri 14:00-17:00'] } }").await;
    let controller = world.run();
    world.commit_code("api", "v2");
    world.throughout(mins(119), || world.serves("prod", "api", "v1")).await;
    assert_eq!(world.reported("prod").unwrap().waiting[0].until.unwrap().to_string(), "2027-01-04T13:00:00Z");
    world.within(mins(2), || world.serves("prod", "api", "v2")).await;
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn what_an_upstream_has_rolled_back_or_reverted_is_no_candidate_even_if_approved() {
    for by_revert in [false, true] {
        let world = with_prod("gates: { approval: true }").await;
        let bad = world.commit_code("api", "v2");
        world.apply().await;
        world.approve("prod", &bad, false).await;
        if by_revert {
            world.commit_code("api", "v1");
        } else {
            world.roll_back("test", &[]).await;
        }
        world.apply().await;
        assert_eq!(world.aws.versions("shop-prod-api"), [1], "by revert: {by_revert}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_upstream_does_not_drag_prod_back() {
    let world = with_prod("").await;
    world.code("api", "v2");
    world.ship().await;
    world.roll_back("test", &[]).await;
    world.apply().await;
    assert!(world.serves("test", "api", "v1") && world.serves("prod", "api", "v2"));
}

#[tokio::test(start_paused = true)]
async fn what_is_held_back_upstream_stays_behind_while_the_rest_goes_on() {
    let world = with_prod("").await;
    world.order("test", Order::Pause { only: keys(&["api"]) }).await.unwrap();
    world.code("api", "v2");
    world.commit_code("worker", "v2");
    world.apply().await;
    assert!(world.serves("prod", "api", "v1") && world.serves("prod", "worker", "v2"));

    world.order("test", Order::Resume { only: keys(&["api"]) }).await.unwrap();
    world.apply().await;
    assert!(world.serves("prod", "api", "v2"));
}

#[tokio::test(start_paused = true)]
async fn an_upstream_that_cannot_be_read_holds_the_gate() {
    let world = with_prod("").await;
    world.sim.inject(Fault::on("s3:GetObject").target("*/shop/test/state.json").always().fail(ErrorKind::Denied));
    world.commit_code("api", "v2");
    assert_eq!(waits(&world.apply().await), [WaitReason::UpstreamUnreadable]);
}

#[tokio::test(start_paused = true)]
async fn each_environment_heals_toward_its_own_release() {
    let world = with_prod("gates: { approval: true }").await;
    world.commit_code("api", "v2");
    world.aws.edit_code("shop-prod-api", &[("app.py", "theirs")]).unwrap();
    world.apply().await;
    assert_eq!(world.aws.file("shop-prod-api", "$LATEST", "app.py").unwrap(), "v1");
}

#[tokio::test(start_paused = true)]
async fn a_build_that_was_overwritten_after_its_test_does_not_reach_prod() {
    let world = World::new();
    let build = |code| world.aws.put_object("builds", "api.zip", driftless_sim::zip(&[("app.py", code)])).unwrap();
    build("tested");
    world.declare(&pipeline("gates: { approval: true }"), "functions: { api: { code: 's3://builds/api.zip' } }");
    let commit = world.commit();
    world.apply().await;
    build("swapped");
    world.approve("prod", &commit, false).await;
    assert!(world.apply().await.problems[0].message.contains("was overwritten"));
}

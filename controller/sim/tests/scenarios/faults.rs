//! Crashes, lost replies, outages and rivals.

use driftless_core::cloud::ErrorKind;
use driftless_core::report::Reason;
use driftless_core::status::Phase;
use driftless_sim::Fault;

use crate::world::*;

const API: &str = "shop-test-api";

/// A deployed project, and a commit that changes, adds and removes something of every kind.
async fn before_a_wide_change() -> World {
    let world = World::new();
    let project = |memory: u32, extra: &str| {
        format!(
            "layers: {{ lib: {{ code: lib }} }}\nparameters: {{ p: {{ value: '${{function:api.versionArn}}' }} }}\nfunctions:\n  \
             api: {{ code: api, memory: {memory}, layers: ['${{layer:lib}}'] }}\n  \
             {extra}: {{ code: api, triggers: [{{ source: 'arn:aws:sqs:eu-west-1:000000000000:{extra}' }}] }}"
        )
    };
    world.declare(TEST, &project(128, "old"));
    world.code("lib", "v1");
    world.code("api", "v1");
    world.ship().await;
    world.declare(TEST, &project(256, "new"));
    world.code("lib", "v2");
    world.commit_code("api", "v2");
    world.sim.clear_calls();
    world
}

fn end_state(world: &World) -> impl PartialEq + std::fmt::Debug + use<> {
    let aws = &world.aws;
    let function =
        |name: String| (aws.versions(&name), aws.version(&name, "live"), aws.mappings(&name, Some("live")).len(), name);
    let functions: Vec<_> = aws.functions().into_iter().map(function).collect();
    (functions, aws.layer_versions("shop-test-lib"), aws.parameter("shop-test-p"), aws.function(API).unwrap().content)
}

#[tokio::test(start_paused = true)]
async fn a_crash_or_a_lost_reply_at_any_write_ends_as_a_clean_run_does() {
    let clean = before_a_wide_change().await;
    assert_eq!(clean.apply().await.phase, Phase::Ready);
    for position in 0..clean.sim.writes("").len() {
        for strike in [Fault::crash_before, Fault::crash_after, Fault::lose_reply] {
            let world = before_a_wide_change().await;
            world.sim.inject(strike(Fault::on_writes().skip(position)));
            let status = tokio::select! {
                status = world.apply() => status,
                () = world.sim.crashed() => world.apply().await,
            };
            assert_eq!(status.phase, Phase::Ready, "at write {position}: {status:#?}");
            assert_eq!(end_state(&world), end_state(&clean), "at write {position}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn throttling_and_a_short_outage_are_waited_out() {
    for kind in [ErrorKind::Throttled, ErrorKind::Unavailable] {
        let world = World::deployed(&["api"]).await;
        for action in ["lambda:GetFunction", "lambda:UpdateAlias", "s3:PutObject"] {
            world.sim.inject(Fault::on(action).count(4).fail(kind));
        }
        world.code("api", "v2");
        world.ship().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_outage_leaves_the_rollout_to_be_taken_up_and_not_failed() {
    let world = World::deployed(&["api"]).await;
    world.sim.inject(Fault::on("lambda:UpdateAlias").always());
    world.commit_code("api", "v2");
    assert_eq!(reasons(&world.apply().await), [Reason::Outage]);
    let state = world.state("test");
    assert!(state.rollout.is_some() && state.failure.is_none() && state.lease.is_none());

    world.sim.clear_faults();
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert_eq!(world.aws.versions(API), [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_denied_call_names_the_action_and_its_target() {
    let world = World::deployed(&["api"]).await;
    world.sim.inject(Fault::on("lambda:UpdateFunctionCode").always().fail(ErrorKind::Denied));
    world.commit_code("api", "v2");
    let hint = world.apply().await.problems.remove(0).hint.unwrap();
    assert!(hint.contains("lambda:UpdateFunctionCode") && hint.contains(API), "{hint}");
}

#[tokio::test(start_paused = true)]
async fn a_role_that_iam_has_yet_to_show_is_waited_for() {
    let world = World::new();
    world.sim.inject(Fault::on("lambda:CreateFunction").count(5).fail(ErrorKind::RoleUnusable));
    world.declare(TEST, &plain(&["api"]));
    world.code("api", "v1");
    world.ship().await;
}

#[tokio::test(start_paused = true)]
async fn a_check_that_cannot_run_never_reads_as_ready() {
    for kind in [ErrorKind::Denied, ErrorKind::Unavailable] {
        let world = World::deployed(&["api"]).await;
        world.sim.inject(Fault::on("lambda:GetAlias").always().fail(kind));
        assert_ne!(world.apply().await.phase, Phase::Ready);
    }
}

#[tokio::test(start_paused = true)]
async fn two_applies_at_once_do_the_work_once() {
    let world = World::deployed(&["api", "worker"]).await;
    world.commit_code("api", "v2");
    let (first, second) = tokio::join!(world.apply(), world.apply());
    assert_eq!((first.phase, second.phase), (Phase::Ready, Phase::Ready));
    assert_eq!(world.lambda_writes(), ["UpdateFunctionCode", "UpdateAlias"]);
}

#[tokio::test(start_paused = true)]
async fn a_console_edit_during_the_publish_never_gets_traffic() {
    let world = World::deployed(&["api"]).await;
    world.sim.inject(Fault::on("lambda:UpdateFunctionCode").delay(secs(3)));
    world.commit_code("api", "v2");
    let meddle = async {
        tokio::time::sleep(secs(2)).await;
        world.aws.edit_settings(API, |it| it.timeout = 60).unwrap();
    };
    assert_eq!(tokio::join!(world.apply(), meddle).0.phase, Phase::Ready);
    assert!(
        world.aws.versions(API).iter().all(|it| world.aws.serves(API, &it.to_string()).unwrap().settings.timeout == 3)
    );
}

#[tokio::test(start_paused = true)]
async fn a_move_that_arrives_after_its_writer_lost_the_lease_cannot_undo_a_rollback() {
    let world = World::deployed(&["api"]).await;
    world.code("api", "v2");
    world.ship().await;
    world.sim.inject(Fault::on("lambda:UpdateAlias").delay(mins(2)));
    world.sim.inject(Fault::on("s3:PutObject").target("*state.json").skip(1).delay(mins(3)));
    world.commit_code("api", "v3");
    let rescue = async {
        world.within(mins(1), || world.aws.versions(API).len() == 3).await;
        world.roll_back("test", &[]).await;
        world.roll_back("test", &[]).await;
        world.throughout(mins(5), || world.serves("test", "api", "v1")).await;
    };
    tokio::join!(world.apply(), rescue);
}

#[tokio::test(start_paused = true)]
async fn what_a_failed_rollout_has_just_made_is_not_forgotten_because_a_read_lags() {
    let world = World::deployed(&["api"]).await;
    let reads = || Fault::on("lambda:GetFunction").target("shop-test-new");
    world.sim.inject(reads().skip(1).fail(ErrorKind::Denied));
    world.sim.inject(reads().skip(1).stale_read());
    world.declare(TEST, &plain(&["api", "new"]));
    world.commit_code("new", "v1");
    assert_eq!(world.apply().await.phase, Phase::Failed);
    assert_eq!(world.aws.functions(), [API, "shop-test-new"]);
    assert_eq!(world.apply().await.phase, Phase::Ready);
}

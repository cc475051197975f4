//! Edits made outside git.

use driftless_core::Version;
use driftless_core::cloud::Action;
use driftless_core::report::Reason;
use driftless_core::status::Phase;
use driftless_sim::Console;

use crate::world::*;

const API: &str = "shop-test-api";
const FUNCTIONS: &str =
    "functions: { api: { code: api, tags: { team: shop }, reservedConcurrency: 5, environment: { MODE: safe } } }";

fn second_version(aws: &Console) -> u64 {
    aws.edit_code(API, &[("app.py", "theirs")]).unwrap();
    aws.publish(API).unwrap()
}

/// Each edit, and the fields that it is reported as.
type Edit = (fn(&Console), &'static [&'static str]);
const EDITS: &[Edit] = &[
    (|aws| aws.edit_code(API, &[("app.py", "theirs")]).unwrap(), &["code"]),
    (|aws| aws.edit_settings(API, |it| it.memory = 1024).unwrap(), &["memory"]),
    (
        |aws| aws.edit_settings(API, |it| drop(it.environment.insert("EXTRA".into(), "x".into()))).unwrap(),
        &["environment.EXTRA"],
    ),
    (
        |aws| drop(aws.write(API, Action::TagFunction([("team".into(), "other".into())].into())).unwrap()),
        &["tags.team"],
    ),
    (|aws| drop(aws.write(API, Action::SetConcurrency(None)).unwrap()), &["reservedConcurrency"]),
    (|aws| aws.point_alias(API, "live", second_version(aws), None).unwrap(), &["alias", "code"]),
    (|aws| aws.point_alias(API, "live", 1, Some((second_version(aws), 0.3))).unwrap(), &["alias.weights", "code"]),
    (|aws| drop(aws.write(API, Action::DeleteAlias("live".into())).unwrap()), &["alias"]),
    (
        |aws| {
            aws.write(API, Action::DeleteAlias("live".into())).unwrap();
            aws.write(API, Action::DeleteVersion(Version(1))).unwrap();
        },
        &["alias", "version"],
    ),
    (|aws| drop(aws.write(API, Action::DeleteFunction).unwrap()), &["exists"]),
];

async fn deployed(environment: &str) -> World {
    let world = World::new();
    world.declare(environment, FUNCTIONS);
    world.code("api", "v1");
    world.ship().await;
    world
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_edit_is_healed_and_then_nothing_is_written() {
    for (edit, fields) in EDITS {
        let world = deployed(TEST).await;
        let before = world.aws.function(API).unwrap();
        edit(&world.aws);
        assert_eq!(world.apply().await.phase, Phase::Ready, "{fields:?}");

        let after = world.aws.function(API).unwrap();
        assert_eq!((&after.content, &after.tags, after.reserved_concurrency), (&before.content, &before.tags, Some(5)));
        assert!(world.serves("test", "api", "v1") && world.canary("test", "api").is_none());
        let healed = format!("healed function:api ({})", fields.join(", "));
        assert_eq!(world.state("test").history.back().unwrap().what.to_string(), healed);

        world.sim.clear_calls();
        world.apply().await;
        assert_eq!(world.sim.writes(""), [""; 0], "{fields:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_edit_is_only_reported_when_asked() {
    for (edit, fields) in EDITS {
        let world = deployed("test: { region: eu-west-1, drift: report }").await;
        edit(&world.aws);
        world.sim.clear_calls();
        for status in [world.status("test").await, world.apply().await] {
            assert_eq!((status.phase, drifted_fields(&status).as_slice()), (Phase::Drifted, *fields));
        }
        assert_eq!(world.lambda_writes(), [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn healing_latest_publishes_nothing() {
    let world = deployed(TEST).await;
    world.aws.edit_settings(API, |it| it.timeout = 60).unwrap();
    world.sim.clear_calls();
    world.apply().await;
    assert_eq!(world.lambda_writes(), ["UpdateFunctionConfiguration"]);
}

#[tokio::test(start_paused = true)]
async fn a_console_edit_does_not_ride_along_with_the_next_commit() {
    let world = deployed("test: { region: eu-west-1, drift: report }").await;
    world.aws.edit_settings(API, |it| it.timeout = 60).unwrap();
    world.code("api", "v2");
    world.ship().await;
    assert_eq!(world.aws.serves(API, "live").unwrap().settings.timeout, 3);
}

#[tokio::test(start_paused = true)]
async fn tags_and_concurrency_that_git_never_named_are_left_alone() {
    let world = World::deployed(&["api"]).await;
    world.aws.write(API, Action::TagFunction([("cost".into(), "42".into())].into())).unwrap();
    world.aws.write(API, Action::SetConcurrency(Some(0))).unwrap();
    world.code("api", "v2");
    world.ship().await;
    let latest = world.aws.function(API).unwrap();
    assert_eq!((latest.tags["cost"].as_str(), latest.reserved_concurrency), ("42", Some(0)));
}

#[tokio::test(start_paused = true)]
async fn an_ignored_field_is_no_drift_and_is_carried_into_the_next_version() {
    let world =
        deployed("test: { region: eu-west-1, ignore: [functions.api.memory, 'functions.*.environment.TOKEN'] }").await;
    world
        .aws
        .edit_settings(API, |it| {
            it.memory = 2048;
            it.environment.insert("TOKEN".into(), "rotated".into());
        })
        .unwrap();
    world.sim.clear_calls();
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert_eq!(world.lambda_writes(), [""; 0]);

    // Going back to v1 must not bring back version 1, which has neither.
    for code in ["v2", "v1"] {
        world.code("api", code);
        world.ship().await;
        let settings = world.aws.serves(API, "live").unwrap().settings;
        assert_eq!((settings.memory, settings.environment["TOKEN"].expose()), (2048, "rotated"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_deleted_function_with_ignored_settings_is_reported_and_not_recreated() {
    let world = deployed("test: { region: eu-west-1, ignore: [functions.api.environment] }").await;
    world.aws.write(API, Action::DeleteFunction).unwrap();
    let status = world.apply().await;
    assert_eq!((reasons(&status), drifted_fields(&status)), (vec![Reason::CannotConverge], vec!["exists"]));
    assert_eq!(world.aws.functions(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn the_live_value_of_a_variable_is_never_shown() {
    let world = deployed("test: { region: eu-west-1, drift: report }").await;
    world.aws.edit_settings(API, |it| drop(it.environment.insert("MODE".into(), "hunter2".into()))).unwrap();
    let (status, plan) = (world.apply().await, world.plan("test").await);
    assert_eq!((status.drift[0].wanted.as_str(), status.drift[0].found.as_str()), ("safe", "(hidden)"));
    assert!(!format!("{status:?} {plan:?} {:?}", world.state("test")).contains("hunter2"));
}

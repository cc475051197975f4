//! What restricts callers goes before new code, and what opens goes after.

use driftless_core::cloud::{AlarmState, Answer, Query};
use driftless_core::model::UrlAuth;
use driftless_engine::Order;

use crate::triggers::grants;
use crate::world::*;

const API: &str = "shop-test-api";
const CANARY: &str =
    "test: { region: eu-west-1, rollout: { canary: [{ weight: 10, for: 1m }], alarms: [errors], bake: 2m } }";
const OPEN: &str = "triggers: [{ http: GET /x, auth: none }]";

fn commit(world: &World, fields: &str, code: &str) {
    world.declare(CANARY, &format!("functions: {{ api: {{ code: api, {fields} }} }}"));
    world.commit_code("api", code);
}

async fn deployed(fields: &str, code: &str) -> World {
    let world = World::new();
    world.aws.set_alarm("errors", AlarmState::Ok);
    commit(&world, fields, code);
    assert_eq!(world.apply().await.problems, []);
    world
}

fn is_public(world: &World) -> bool {
    let routes = world.aws.stack_resources("AWS::ApiGatewayV2::Route");

    let url = world.aws.read(API, Query::Url(Some("live".into())));
    routes.iter().any(|(_, _, route)| route["AuthorizationType"] == "NONE")
        || matches!(url, Ok(Answer::Url(Some(live))) if live.url.auth == UrlAuth::None)
        || grants(world, "api").iter().any(|grant| grant.starts_with('*'))
}

fn leaks(world: &World) -> bool {
    let canary = world.aws.alias(API, "live").unwrap().canary;
    let is_private = |qualifier: &str| world.aws.file(API, qualifier, "app.py").as_deref() == Some("private");
    is_public(world) && (is_private("live") || canary.is_some_and(|it| is_private(&it.version.to_string())))
}

/// Looks more often than any write can follow another.
async fn without_a_leak(world: &World, work: impl Future) {
    let watch = async {
        while !leaks(world) {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    };
    tokio::select! { _ = work => assert!(!leaks(world)), () = watch => panic!("private code answers the public") }
}

#[tokio::test(start_paused = true)]
async fn new_code_never_answers_where_its_commit_closes() {
    for (open, closed) in [
        (OPEN, "triggers: [{ http: GET /x, auth: iam }]"),
        (OPEN, "triggers: [{ http: GET /x, auth: { jwt: { issuer: 'https://id.example', audience: [web] } } }]"),
        (OPEN, "triggers: [{ http: GET /y, auth: iam }]"),
        ("url: { auth: NONE }", "url: { auth: AWS_IAM }"),
        ("url: { auth: NONE }", ""),
        ("permissions: [{ principal: '*' }]", "permissions: [{ principal: '111111111111' }]"),
    ] {
        let world = deployed(open, "public").await;
        assert!(is_public(&world));
        commit(&world, closed, "private");
        without_a_leak(&world, world.apply()).await;
        assert!(world.serves("test", "api", "private"), "{closed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rejection_opens_the_route_again_once_the_new_code_is_gone() {
    let world = deployed(OPEN, "public").await;
    commit(&world, "triggers: [{ http: GET /x, auth: iam }]", "private");
    let alarm = async {
        world.within(mins(2), || world.canary("test", "api").is_some()).await;
        world.aws.set_alarm("errors", AlarmState::Firing);
    };
    without_a_leak(&world, async { tokio::join!(world.apply(), alarm) }).await;
    assert!(world.serves("test", "api", "public") && is_public(&world));
}

#[tokio::test(start_paused = true)]
async fn the_way_back_closes_a_route_before_the_old_code_returns() {
    for is_rejected in [false, true] {
        let world = deployed("triggers: [{ http: GET /x, auth: iam }]", "private").await;
        commit(&world, OPEN, "public");
        let alarm = async {
            world.within(mins(3), || is_public(&world)).await;
            world.aws.set_alarm("errors", if is_rejected { AlarmState::Firing } else { AlarmState::Ok });
        };
        without_a_leak(&world, async { tokio::join!(world.apply(), alarm) }).await;
        if !is_rejected {
            without_a_leak(&world, world.roll_back("test", &[])).await;
        }
        assert!(world.serves("test", "api", "private"));
    }
}

#[tokio::test(start_paused = true)]
async fn plan_says_that_a_new_alias_or_name_gets_no_canary() {
    for fields in ["alias: current", "name: renamed"] {
        let world = deployed("", "v1").await;
        commit(&world, fields, "v2");
        let plan = world.plan("test").await;
        assert!(plan.changes[0].notes.iter().any(|note| note.contains("in one step")), "{plan:#?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_under_a_pause_closes_what_the_release_had_opened() {
    for fields in [OPEN, "url: { auth: NONE }", "permissions: [{ principal: '222222222222' }]"] {
        let world = deployed("", "private").await;
        commit(&world, fields, "public");
        world.apply().await;
        assert!(!grants(&world, "api").is_empty());
        world.order("test", Order::Pause { only: vec![] }).await.unwrap();
        world.roll_back("test", &[]).await;
        assert!(world.serves("test", "api", "private"));
        assert_eq!((grants(&world, "api"), world.aws.stack_resources("AWS::ApiGatewayV2::Route").len()), (vec![], 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_permission_that_replaces_one_for_other_callers_comes_after_the_new_code() {
    let world = deployed("permissions: [{ principal: '*', organization: o-1 }]", "v1").await;
    commit(&world, "permissions: [{ principal: '222222222222' }]", "v2");
    let controller = world.run();
    world.within(mins(1), || world.canary("test", "api").is_some()).await;
    assert_eq!(grants(&world, "api"), [""; 0]);
    world.within(mins(5), || grants(&world, "api").len() == 1).await;
    controller.stop().await;
}

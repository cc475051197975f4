//! Drift that CloudTrail tells of.

use std::time::Duration;

use driftless_core::state::Sweep;
use driftless_engine::Schedule;
use driftless_engine::ports::Clock;
use serde_json::{Value, json};

use crate::world::*;

const QUEUE: &str = "events";
const EDITOR: &str = "arn:aws:sts::000000000000:assumed-role/admin/console";

fn event(world: &World, function: &str, who: &str) -> Value {
    json!({
        "account": "000000000000",
        "detail": {
            "eventSource": "lambda.amazonaws.com",
            "eventName": "UpdateFunctionConfiguration20150331v2",
            "eventTime": world.sim.now(),
            "awsRegion": REGION,
            "userIdentity": { "arn": who },
            "requestParameters": { "functionName": function },
        },
    })
}

fn edit(world: &World, function: &str) {
    world.aws.edit_settings(function, |settings| settings.memory = 999).unwrap();
    world.aws.enqueue(QUEUE, &event(world, function, EDITOR).to_string());
}

/// `test` heals and `prod` reports. Their first checks are over, and the next are a day away.
async fn watched() -> World {
    let world = World::new();
    let environments = "test: { region: eu-west-1, events: events }\n\
                        prod: { region: eu-west-1, drift: report, events: 'arn:aws:sqs:eu-west-1:000000000000:events' }";
    world.declare(environments, &plain(&["api", "worker"]));
    ["api", "worker"].iter().for_each(|key| world.code(key, "v1"));
    world.ship().await;
    world.aws.create_queue(QUEUE);
    let (engine, catalog) = (world.engine(), world.catalog());
    let schedule = Schedule { drift_interval: Duration::from_hours(24), ..Schedule::default() };
    tokio::spawn(async move { engine.run(catalog, &[], schedule).await });
    let is_checked = |env| world.reported(env).is_some_and(|status| status.checks.contains_key(&Sweep::Whole));
    world.within(mins(1), || is_checked("test") && is_checked("prod")).await;
    world.sim.clear_calls();
    world
}

fn lambda_targets(world: &World) -> std::collections::BTreeSet<String> {
    world.sim.calls().into_iter().filter(|call| call.action.starts_with("lambda:")).map(|call| call.target).collect()
}

#[tokio::test(start_paused = true)]
async fn an_event_has_its_resource_alone_checked_within_a_second_and_names_who_changed_it() {
    let world = watched().await;
    edit(&world, "shop-prod-api");
    world.within(secs(1), || !world.reported("prod").unwrap().drift.is_empty()).await;

    assert_eq!(lambda_targets(&world), ["shop-prod-api".to_owned()].into());
    let author = world.status("prod").await.drift[0].author.clone().unwrap();
    assert_eq!((author.who.as_str(), author.call.as_str()), (EDITOR, "UpdateFunctionConfiguration"));
}

#[tokio::test(start_paused = true)]
async fn environments_that_share_a_queue_each_hear_of_their_own() {
    let world = watched().await;
    ["shop-test-api", "shop-prod-worker"].iter().for_each(|function| edit(&world, function));
    let healed = format!("healed function:api (memory; after UpdateFunctionConfiguration by {EDITOR})");
    world.within(secs(10), || world.state("test").history.back().unwrap().what.to_string() == healed).await;
    assert_eq!(world.reported("prod").unwrap().drift[0].name.as_str(), "worker");
}

#[tokio::test(start_paused = true)]
async fn a_late_or_repeated_event_changes_nothing() {
    let world = watched().await;
    let late = event(&world, "shop-prod-api", "arn:aws:iam::000000000000:user/earlier").to_string();
    tokio::time::sleep(mins(1)).await;
    edit(&world, "shop-prod-api");
    tokio::time::sleep(secs(5)).await;
    for body in [&late, &late, &event(&world, "shop-test-api", EDITOR).to_string()] {
        world.aws.enqueue(QUEUE, body);
    }
    tokio::time::sleep(secs(5)).await;

    assert_eq!(world.reported("prod").unwrap().drift[0].author.as_ref().unwrap().who, EDITOR);
    assert_eq!(world.heard.lines.lock().iter().filter(|line| line.starts_with("DriftDetected")).count(), 1);
    assert_eq!(world.lambda_writes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn malformed_foreign_failed_and_own_events_are_deleted_without_a_look() {
    let world = watched().await;
    let mut events = [(); 3].map(|()| event(&world, "shop-test-api", "arn:aws:iam::000000000000:user/simulated"));
    events[0]["account"] = "111111111111".into();
    events[1]["detail"]["errorCode"] = "AccessDenied".into();
    events[2]["detail"]["userAgent"] = "aws-sdk-rust/1.3 os/linux".into();
    let others = [event(&world, "someone-elses", EDITOR), json!([]), json!({ "detail": 7 })];
    events.iter().chain(&others).for_each(|event| world.aws.enqueue(QUEUE, &event.to_string()));
    world.aws.enqueue(QUEUE, "{ not JSON");

    world.within(secs(2), || world.aws.queued(QUEUE) == 0).await;
    world.throughout(secs(10), || lambda_targets(&world).is_empty()).await;
}

#[tokio::test(start_paused = true)]
async fn without_its_queue_an_environment_heals_as_ever_and_finds_the_queue_later() {
    let world = World::new();
    world.declare("test: { region: eu-west-1, events: events }", &plain(&["api"]));
    world.commit_code("api", "v1");
    let _controller = world.run();
    let has_heard = |line: &str| world.heard.lines.lock().iter().any(|heard| heard.starts_with(line));
    world.within(mins(1), || world.serves("test", "api", "v1") && has_heard("Listening(Some(false))")).await;
    world.aws.edit_settings("shop-test-api", |settings| settings.memory = 999).unwrap();
    world.within(mins(1), || has_heard("healed")).await;
    world.aws.create_queue(QUEUE);
    world.within(mins(2), || has_heard("Listening(Some(true))")).await;
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_is_verified_upstream_during_a_look_is_promoted_at_once() {
    let world = World::new();
    let environments = "test: { region: eu-west-1, gates: { approval: true } }\n\
                        prod: { region: eu-west-1, after: test, events: events }";
    world.declare(environments, &plain(&["api"]));
    world.aws.create_queue(QUEUE);
    let first = world.commit_code("api", "v1");
    world.approve("test", &first, false).await;
    let _controller = world.run();
    world.within(mins(1), || world.is_ready_at("prod", &first)).await;
    let second = world.commit_code("api", "v2");
    tokio::time::sleep(secs(15)).await;

    // prod's pass reads for 10 s and its look for 10 s more, and test verifies the commit during the second.
    let controls = format!("s3://{BUCKET}/shop/prod/controls.json");
    world.sim.inject(driftless_sim::Fault::on("s3:GetObject").target(&controls).count(2).delay(secs(10)));
    world.aws.enqueue(QUEUE, &event(&world, "shop-prod-api", EDITOR).to_string());
    tokio::time::sleep(secs(11)).await;
    world.approve("test", &second, false).await;
    world.within(secs(20), || world.serves("prod", "api", "v2")).await;
}

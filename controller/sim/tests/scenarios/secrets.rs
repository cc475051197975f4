//! The values of parameters and secrets arrive whole, and are never shown.

use driftless_core::cloud::ErrorKind;
use driftless_core::report::Reason;
use driftless_sim::Fault;

use crate::world::*;

const API: &str = "shop-test-api";
const MARK: &str = "m4rked";

#[track_caller]
fn assert_unsaid(world: &World, shown: &impl std::fmt::Debug) {
    let all = format!("{shown:?} {:?} {:?}", world.state("test"), world.heard.lines.lock());
    assert!(!all.contains(MARK), "{all}");
}

#[tokio::test(start_paused = true)]
async fn numbers_in_a_secret_keep_their_digits() {
    let world = World::new();
    world
        .aws
        .set_secret("partner", r#"{"id": 904512345678901234567890, "api": 2.10, "all": {"b": [1.50], "a": "\u00e9"}}"#);
    let variables = "ID: '${secret:partner#id}', API: '${secret:partner#api}', ALL: '${secret:partner#all}'";
    world.declare(TEST, &format!("functions: {{ api: {{ code: api, environment: {{ {variables} }} }} }}"));
    world.code("api", "v1");
    world.ship().await;
    let variables = world.aws.serves(API, "live").unwrap().settings.environment;
    let values = ["ID", "API", "ALL"].map(|name| variables[name].expose());
    assert_eq!(values, ["904512345678901234567890", "2.10", r#"{"a":"é","b":[1.50]}"#]);
}

#[tokio::test(start_paused = true)]
async fn a_value_is_not_shown_as_drift_after_its_reference_has_left_git() {
    let world = World::new();
    world.aws.set_secret("token", MARK);
    let reporting = "test: { region: eu-west-1, drift: report }";
    world.declare(reporting, "functions: { api: { code: api, description: '${secret:token}' } }");
    world.code("api", "v1");
    world.ship().await;
    world.declare(reporting, &plain(&["api"]));
    world.ship().await;

    // As a tool does that restores the settings which it once saw.
    let earlier = world.aws.serves(API, "1").unwrap().settings;
    world.aws.edit_settings(API, |settings| *settings = earlier).unwrap();
    let status = world.apply().await;
    assert_eq!(drifted_fields(&status), ["description"]);
    assert_unsaid(&world, &(status, world.plan("test").await));
}

#[tokio::test(start_paused = true)]
async fn an_alarm_that_cannot_be_read_is_not_named_by_its_value() {
    let world = World::deployed(&["api"]).await;
    world.aws.set_secret("alarm", &format!("arn:aws:cloudwatch:eu-west-1:000000000000:alarm:{MARK}"));
    world.declare("test: { region: eu-west-1, rollout: { alarms: ['${secret:alarm}'] } }", &plain(&["api"]));
    world.commit_code("api", "v2");
    world.sim.inject(Fault::on("cloudwatch:*").always().fail(ErrorKind::Denied));
    let status = world.apply().await;
    assert!(reasons(&status).contains(&Reason::Denied));
    assert_unsaid(&world, &status);
}

use driftless_core::cloud::{Action, Answer, Query};
use driftless_core::model::{ParameterKind, ParameterSettings};
use driftless_core::report::{Reason, WaitReason};
use serde_json::{from_value, json};

use super::Undoing;
use crate::world::*;

const NAME: &str = "/pw";
const PASSWORD: &str = "hunter2-hunter2";

fn secret() -> ParameterSettings {
    from_value(json!({ "value": PASSWORD, "type": "SecureString", "description": "theirs", "kmsKey": "alias/app" }))
        .unwrap()
}

fn with_secret() -> World {
    let world = World::new();
    world
        .aws
        .write(NAME, Action::CreateParameter { settings: secret(), tags: [("team".into(), "a".into())].into() })
        .unwrap();
    world.code("probe", "good");
    world
}

fn declare(world: &World, ignore: &str, fields: &str) {
    world.declare_checked(ignore, "", &format!("parameters: {{ pw: {{ name: {NAME}, {fields} }} }}"));
}

fn live(world: &World) -> ParameterSettings {
    let Ok(Answer::ParameterHistory(mut history)) = world.aws.read(NAME, Query::ParameterHistory) else { panic!() };
    history.pop_last().unwrap().1
}

#[tokio::test(start_paused = true)]
async fn a_parameter_gets_back_its_value_type_key_and_tags() {
    for undoing in Undoing::ALL {
        let world = with_secret();
        let tags = world.aws.read(NAME, Query::ParameterTags);
        let fields = "adopt: true, value: ours, type: String, description: ours, tags: { team: b, new: tag }";
        undoing.run(&world, || declare(&world, "", fields)).await;
        assert_eq!((live(&world), world.aws.read(NAME, Query::ParameterTags)), (secret(), tags), "{undoing:?}");
        world.assert_bucket_lacks(PASSWORD);
    }
}

#[tokio::test(start_paused = true)]
async fn an_adopted_parameter_keeps_the_type_key_and_description_that_git_does_not_name() {
    let world = with_secret();
    declare(&world, "parameters.pw.value", "adopt: true, value: elsewhere");
    world.ship().await;
    assert_eq!(world.sim.writes("ssm:PutParameter"), [""; 0]);

    declare(&world, "parameters.pw.value", "adopt: true, value: elsewhere, description: ours");
    world.ship().await;
    assert_eq!(live(&world), ParameterSettings { description: "ours".into(), ..secret() });
    world.roll_back("test", &[]).await;
    assert_eq!(live(&world), secret());
}

#[tokio::test(start_paused = true)]
async fn a_new_value_for_an_adopted_secret_is_encrypted_with_its_key() {
    let world = with_secret();
    declare(&world, "", "adopt: true, value: ours");
    world.ship().await;
    assert_eq!(live(&world), ParameterSettings { value: "ours".into(), ..secret() });
}

#[tokio::test(start_paused = true)]
async fn a_secret_becomes_plain_text_only_after_an_approval() {
    let world = with_secret();
    declare(&world, "parameters.pw.value", "adopt: true, value: elsewhere, type: String");
    let commit = world.commit();
    assert_eq!((waits(&world.apply().await), live(&world)), (vec![WaitReason::Destructive], secret()));
    world.approve("test", &commit, true).await;
    world.apply().await;
    assert_eq!((live(&world).kind, live(&world).value.expose()), (ParameterKind::String, PASSWORD));
}

#[tokio::test(start_paused = true)]
async fn healing_never_decrypts_a_value_that_was_set_by_hand() {
    for (kind, problems) in [("", vec![]), ("type: String", vec![Reason::CannotConverge])] {
        let world = World::new();
        world.code("probe", "good");
        declare(&world, "parameters.pw.value", &format!("value: set-me, {kind}"));
        world.ship().await;
        world.aws.write(NAME, Action::UpdateParameter(secret())).unwrap();
        assert_eq!((reasons(&world.apply().await), live(&world)), (problems, secret()));
    }
}

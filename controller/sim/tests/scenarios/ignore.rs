//! No value that git does not hold is lost, whichever release is deployed and by whom.

use driftless_core::pipeline::Apply;
use driftless_core::report::{Reason, WaitReason};
use driftless_core::state::{Document, State};
use driftless_core::status::Phase;
use driftless_engine::{Brief, Order};

use crate::world::*;

const API: &str = "shop-test-api";
const PASSWORD: &str = "ignore: [functions.api.environment.PASSWORD]";
const PLAIN: &str = "functions: { api: { code: api } }";
const FROM_SSM: &str = "functions: { api: { code: api, environment: { PASSWORD: '${ssm:/password}' } } }";

fn test(fields: &str) -> String {
    format!("test: {{ region: eu-west-1, {fields} }}")
}

fn set_by_hand(world: &World, name: &str, value: &str) {
    world.aws.edit_settings(API, |it| drop(it.environment.insert(name.to_owned(), value.into()))).unwrap();
}

/// What the alias serves, which `$LATEST` must have too.
fn variable(world: &World, name: &str) -> Option<String> {
    let of = |qualifier| {
        world.aws.serves(API, qualifier).unwrap().settings.environment.get(name).map(|it| it.expose().to_owned())
    };
    assert_eq!(of("live"), of("$LATEST"));
    of("live")
}

/// At "v2", with a password that git has never had.
async fn with_password(fields: &str) -> World {
    let world = World::new();
    world.declare(&test(fields), PLAIN);
    world.code("api", "v1");
    world.ship().await;
    set_by_hand(&world, "PASSWORD", "hunter2");
    world.code("api", "v2");
    world.ship().await;
    world
}

pub async fn roll_back_without_a_repository(world: &World) -> driftless_core::status::Status {
    let brief = Brief::bare(world.brief("test").await.environment.home);
    let mut desk = world.engine().desk(None, brief).await.unwrap();
    let command = desk.give(Order::Rollback { revision: None, only: vec![] }, None).await.unwrap();
    desk.see_rollback_through(command.serial).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_rollback_without_a_repository_keeps_ignored_variables() {
    let world = with_password(PASSWORD).await;
    roll_back_without_a_repository(&world).await;
    assert!(world.serves("test", "api", "v1"));
    assert_eq!(variable(&world, "PASSWORD").unwrap(), "hunter2");
}

#[tokio::test(start_paused = true)]
async fn a_rule_that_only_the_branch_has_acts_at_once_and_also_without_a_repository() {
    let world = World::deployed(&["api"]).await;
    world.code("api", "v2");
    world.ship().await;
    let rule = "ignore: [functions.renamed.environment.PASSWORD], gates: { approval: true }";
    world.declare(&test(rule), &format!("functions: {{ renamed: {{ code: api, name: {API} }} }}"));
    world.commit();
    set_by_hand(&world, "PASSWORD", "hunter2");
    let status = world.apply().await;
    assert_eq!((waits(&status), status.drift), (vec![WaitReason::Approval], vec![]));

    roll_back_without_a_repository(&world).await;
    assert_eq!(variable(&world, "PASSWORD").unwrap(), "hunter2");
}

#[tokio::test(start_paused = true)]
async fn a_state_that_knows_nothing_of_ignore_is_not_rolled_back_without_a_repository() {
    let world = with_password(PASSWORD).await;
    let state = State { ignore: None, ..world.state("test") };
    world.aws.put_object(BUCKET, "shop/test/state.json", state.encode()).unwrap();
    assert_eq!(reasons(&roll_back_without_a_repository(&world).await), [Reason::State]);
    assert!(world.serves("test", "api", "v2"));

    world.apply().await;
    assert!(world.serves("test", "api", "v1"));
}

#[tokio::test(start_paused = true)]
async fn a_variable_that_moves_to_ssm_stays_while_its_commit_waits_and_after_a_rollback() {
    let world = with_password(PASSWORD).await;
    world.aws.set_parameter("/password", "from-ssm").unwrap();
    world.declare(&test("gates: { approval: true }"), FROM_SSM);
    let commit = world.commit_code("api", "v3");
    world.apply().await;
    assert_eq!(variable(&world, "PASSWORD").unwrap(), "hunter2");

    world.approve("test", &commit, false).await;
    world.apply().await;
    assert_eq!(variable(&world, "PASSWORD").unwrap(), "from-ssm");

    world.roll_back("test", &[]).await;
    assert!(world.serves("test", "api", "v2"));
    assert_eq!(variable(&world, "PASSWORD").unwrap(), "from-ssm");
}

#[tokio::test(start_paused = true)]
async fn a_rejected_release_gives_back_the_ignored_value_that_it_wrote_over() {
    let world = with_password(PASSWORD).await;
    world.aws.set_parameter("/password", "wrong").unwrap();
    world.sim.on_invoke(|_, _| Err("AccessDenied".into()));
    world.declare(&test("rollout: { checks: [{ invoke: api }] }"), FROM_SSM);
    world.commit();
    assert_eq!(world.apply().await.phase, Phase::Failed);
    assert_eq!((variable(&world, "PASSWORD").unwrap().as_str(), world.aws.version(API, "live")), ("hunter2", Some(2)));
}

#[tokio::test(start_paused = true)]
async fn a_field_that_leaves_ignore_stays_until_git_gives_it_a_value() {
    for rule in [PASSWORD, "ignore: [functions.api.environment]", "ignore: ['functions.*.environment']"] {
        let world = with_password(rule).await;
        let with = |variables: &str| {
            world.declare(TEST, &format!("functions: {{ api: {{ code: api, environment: {{ {variables} }} }} }}"));
            world.ship()
        };
        with("MODE: fast").await;
        with("").await;
        assert_eq!(
            (variable(&world, "PASSWORD").as_deref(), variable(&world, "MODE")),
            (Some("hunter2"), None),
            "{rule}"
        );

        with("PASSWORD: known").await;
        assert_eq!(variable(&world, "PASSWORD").unwrap(), "known");
        with("").await;
        assert_eq!(variable(&world, "PASSWORD"), None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_deletes_no_parameter_whose_value_was_set_by_hand() {
    let world = World::deployed(&["api", "worker"]).await;
    let token = "parameters: { token: { value: set-me, type: SecureString } }";
    world.declare(&test("ignore: [parameters.token.value]"), &(plain(&["api", "worker"]) + token));
    world.ship().await;
    world.aws.set_parameter("shop-test-token", "the-token").unwrap();
    world.roll_back("test", &[]).await;
    assert!(waits(&world.apply().await).contains(&WaitReason::Destructive));

    world.order("test", Order::Unpin { only: vec![] }).await.unwrap();
    world.order("test", Order::Retry).await.unwrap();
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert_eq!(world.aws.parameter("shop-test-token").unwrap(), "the-token");
}

#[tokio::test(start_paused = true)]
async fn deleting_a_function_with_ignored_variables_waits_for_an_approval() {
    let world = with_password(PASSWORD).await;
    world.declare(&test(PASSWORD), "functions: { api: { code: api }, b: { code: api }, c: { code: api } }");
    world.ship().await;
    world.declare(TEST, "functions: { b: { code: api }, c: { code: api } }");
    world.commit();
    let status = world.apply().await;
    assert!(status.waiting[0].message.contains("environment.PASSWORD, which git does not hold"), "{status:#?}");
    assert_eq!(variable(&world, "PASSWORD").unwrap(), "hunter2");
}

#[tokio::test(start_paused = true)]
async fn a_value_that_only_latest_has_is_back_after_a_rejected_release_has_written_over_it() {
    let world = with_password(PASSWORD).await;
    set_by_hand(&world, "PASSWORD", "rotated");
    world.aws.set_parameter("/password", "from-git").unwrap();
    world.sim.on_invoke(|_, _| Err("Boom".into()));
    world.declare(&test("rollout: { checks: [{ invoke: api }] }"), FROM_SSM);
    world.commit();
    assert_eq!(reasons(&world.apply().await), [Reason::CheckFailed]);
    assert_eq!(world.aws.serves(API, "$LATEST").unwrap().variable("PASSWORD"), Some("rotated"));
}

#[tokio::test(start_paused = true)]
async fn recovering_a_lost_state_keeps_a_variable_that_has_left_ignore() {
    let world = with_password(PASSWORD).await;
    world.declare(TEST, PLAIN);
    world.ship().await;
    world.aws.delete_object(BUCKET, "shop/test/state.json").unwrap();
    let commit = world.commit_code("api", "v3");
    world.apply_with(Some(&commit), Apply { recover: true, ..Apply::default() }).await;
    assert!(world.serves("test", "api", "v3"));
    assert_eq!(variable(&world, "PASSWORD").unwrap(), "hunter2");
}

//! Private copies of an environment, and looking into a function that is deployed.

use driftless_core::model::Environment;
use driftless_core::report::Reason;
use driftless_core::status::{Phase, Status};
use driftless_engine::ports::Clock;
use driftless_engine::{Checkout, WorkingTree};

use crate::world::*;

const ENVIRONMENTS: &str = "\
test: { region: eu-west-1 }
dev: { region: eu-west-1, sandbox: true, after: test, vars: { size: 256 }, gates: { approval: true }, \
rollout: { canary: [{ weight: 10, for: 1h }], bake: 1h } }";

fn world(rest: &str) -> World {
    let world = World::new();
    world.declare(ENVIRONMENTS, rest);
    world.commit_code("api", "committed");
    world
}

fn open(world: &World, name: &str) -> (Environment, WorkingTree) {
    let repository = world.git.open().unwrap();
    let files = repository.working_tree().unwrap();
    let sandbox = Checkout::load(files.clone(), "").unwrap().project.sandbox_named(name).unwrap();
    (sandbox, WorkingTree { files, commit: repository.checked_out().unwrap().commit, directory: String::new() })
}

async fn apply_as(world: &World, name: &str) -> Status {
    let (sandbox, tree) = open(world, name);
    world.engine().apply_sandbox(&sandbox, tree, true).await
}

#[tokio::test(start_paused = true)]
async fn each_edit_goes_live_at_once_with_the_originals_fields_and_no_gate() {
    let fields = "only: dev, environment: { ENV: '${env}' }, memory: '${var:size}', overrides: { dev: { timeout: 9 } }";
    let world = world(&format!("functions: {{ api: {{ code: api, {fields} }} }}"));
    let start = world.sim.now();
    for edit in ["one", "two", "one"] {
        world.code("api", edit);
        assert_eq!(apply_as(&world, "dev-alice").await.phase, Phase::Ready);
        assert!(world.serves("dev-alice", "api", edit));
    }
    assert!(world.sim.now().duration_since(start).as_mins() < 1);
    let settings = world.aws.serves("shop-dev-alice-api", "live").unwrap().settings;
    assert_eq!((settings.environment["ENV"].expose(), settings.memory, settings.timeout), ("dev-alice", 256, 9));
    assert_eq!(world.aws.functions(), ["shop-dev-alice-api"]);
}

#[tokio::test(start_paused = true)]
async fn a_fixed_name_is_not_taken_over_and_nothing_outlasts_the_sandbox() {
    let api = "{ code: api, name: legacy, adopt: true, retain: true, environment: { ME: '${function:api.name}' } }";
    let world = world(&format!("functions: {{ api: {api} }}"));
    assert_eq!(apply_as(&world, "dev-alice").await.phase, Phase::Ready);
    assert_eq!(world.aws.functions(), ["legacy-dev-alice"]);
    assert_eq!(
        world.aws.serves("legacy-dev-alice", "live").unwrap().settings.environment["ME"].expose(),
        "legacy-dev-alice"
    );

    let brief = driftless_engine::Brief::bare(open(&world, "dev-alice").0.home);
    world.engine().destroy(brief).await.unwrap();
    assert!(world.aws.functions().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_sandbox_follows_any_history_and_is_listed_and_left_alone() {
    let world = world(&plain(&["api"]));
    apply_as(&world, "dev-pr-7").await;
    world.commit_code("api", "next");
    let controller = world.run();
    world.throughout(mins(5), || world.serves("dev-pr-7", "api", "committed")).await;
    controller.stop().await;
    apply_as(&world, "dev-pr-7").await;
    assert!(world.serves("dev-pr-7", "api", "next"));

    let listed = world.engine().sandboxes(&world.brief("dev").await.environment.home).await.unwrap();
    assert_eq!(listed.iter().map(|it| it.name.as_str()).collect::<Vec<_>>(), ["dev-pr-7"]);
    assert!(world.sim.now().duration_since(listed[0].deployed).as_mins() < 1);
}

#[tokio::test(start_paused = true)]
async fn an_environment_that_another_branch_declares_is_no_sandbox() {
    let world = World::new();
    world.code("api", "real");
    world.declare("dev-eu: { region: eu-west-1 }", &plain(&["api"]));
    world.ship().await;
    world.declare(ENVIRONMENTS, &plain(&["api"]));
    world.code("api", "edited");
    let refusal = world.engine().require_sandbox(&open(&world, "dev-eu").0).await.unwrap_err();
    assert_eq!(refusal.reason, Reason::NotOwned);
    assert_eq!(reasons(&apply_as(&world, "dev-eu").await), [Reason::Git]);
    assert!(world.serves("dev-eu", "api", "real"));
    world.commit();
    assert!(world.engine().sandboxes(&world.brief("dev").await.environment.home).await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn following_logs_shows_each_line_once_also_one_that_arrives_late() {
    let world = World::deployed(&["api"]).await;
    let log = |ago, text: &str| world.aws.log("/aws/lambda/shop-test-api", "stream", ago, text);
    log(mins(20), "too old");
    (0..250).for_each(|number| log(secs(5), &(number % 2).to_string()));
    let api = world.engine().deployed(&world.brief("test").await.environment.home, "api").await.unwrap();
    let mut lines = Vec::new();
    let following = api.logs(world.sim.now().saturating_sub(mins(10)).unwrap(), true, |event| {
        lines.push(event.message.clone());
        event.message != "late"
    });
    let writing = async {
        log(secs(0), "prompt");
        tokio::time::sleep(secs(10)).await;
        log(secs(20), "late");
    };
    tokio::time::timeout(mins(1), async { tokio::join!(following, writing).0 }).await.unwrap().unwrap();
    assert_eq!((lines.len(), &lines[250..]), (252, &["prompt".to_owned(), "late".to_owned()][..]));
}

#[tokio::test(start_paused = true)]
async fn it_takes_no_messages_from_a_queue_that_is_not_its_own() {
    let sources = [
        "sqs:eu-west-1:000000000000:jobs",
        "sqs:eu-west-1:000000000000:${env}",
        "kinesis:eu-west-1:000000000000:stream/log",
    ];
    let triggers = sources.map(|source| format!("{{ source: 'arn:aws:{source}' }}")).join(", ");
    let world = world(&format!("functions: {{ api: {{ code: api, triggers: [{triggers}] }} }}"));
    assert_eq!(apply_as(&world, "dev-alice").await.phase, Phase::Ready);
    let mappings = world.aws.mappings("shop-dev-alice-api", Some("live"));
    let idle: Vec<_> =
        mappings.iter().filter(|it| it.mapping.enabled == Some(false)).map(|it| &it.mapping.source).collect();
    assert_eq!((mappings.len(), idle), (3, vec![&format!("arn:aws:{}", sources[0])]));
}

//! A fleet that another tool deploys: describing it, watching it, and taking it over.

use std::sync::Arc;

use driftless_core::cloud::{Action, ErrorKind};
use driftless_core::import::{Import, Selection};
use driftless_core::model::{AsyncSettings, Home, Mapping, Permission, Settings, Url};
use driftless_core::planner::{Plan, Verb};
use driftless_core::report::{Problem, Reason, WaitReason};
use driftless_core::status::Phase;
use driftless_engine::{Engine, Order, Schedule};
use driftless_sim::Fault;
use serde_json::{from_value, json};

use crate::world::*;

const QUEUE: &str = "arn:aws:sqs:eu-west-1:000000000000:orders";
const PASSWORD: &str = "hunter2-hunter2";
const STACK: &str = "
Parameters:
  Stage: { Type: String }
  Token: { Type: String, NoEcho: true }
Resources:
  Api: { Type: AWS::Lambda::Function, Properties: { FunctionName: old-api } }
  Queue: { Type: AWS::SQS::Queue }
Outputs:
  Api: { Value: !Ref Api }
";

fn settings() -> Settings {
    let vpc = json!({ "subnets": ["subnet-1"], "securityGroups": ["sg-1"] });
    let environment = json!({ "PASSWORD": PASSWORD, "VERSION": "1.10", "EMPTY": "", "SHELL_TEXT": "${HOME} $${x}" });
    let fields = json!({ "runtime": "python3.13", "handler": "app.handler", "role": ROLE, "timeout": 30 });
    let (vpc, environment) = (from_value(vpc).unwrap(), from_value(environment).unwrap());
    Settings { vpc, environment, description: "costs ${5}: #1\nnull".into(), ..from_value(fields).unwrap() }
}

/// `old-api` serves through a fully wired alias, and `old-worker` has only a mapping and no alias.
fn fleet() -> World {
    let world = World::new();
    for name in ["old-api", "old-worker", "other"] {
        world.aws.create_function(name, &[("app.py", name)], &settings()).unwrap();
    }
    let version = world.aws.publish("old-api").unwrap();
    world.aws.point_alias("old-api", "prod", version, None).unwrap();
    let alias = || "prod".into();
    let url: Url = from_value(json!({ "auth": "AWS_IAM", "cors": { "origins": ["https://shop.example"] } })).unwrap();
    let permission = Permission::to_invoke("sns.amazonaws.com".into());
    for action in [
        Action::AddPermission { alias: alias(), id: "sns".into(), permission },
        Action::CreateUrl { alias: alias(), url },
        Action::SetAsyncSettings { alias: alias(), settings: Some(AsyncSettings { retries: 0, ..Default::default() }) },
        Action::SetConcurrency(Some(0)),
        Action::TagFunction([("team".into(), "orders".into())].into()),
    ] {
        world.aws.write("old-api", action).unwrap();
    }
    let mapping = json!({ "source": QUEUE, "batchSize": 5, "filters": [{ "body": { "total": [5, "5"] } }] });
    world.aws.add_bare_mapping("old-worker", &from_value::<Mapping>(mapping).unwrap()).unwrap();
    world
}

fn with_stack() -> World {
    let world = fleet();
    world.aws.deploy_stack("old", STACK, &[("Stage", "prod"), ("Token", PASSWORD)], &[]).unwrap();
    world
}

fn prefixed() -> Selection {
    Selection { prefixes: vec!["old-".into()], ..Selection::default() }
}

fn stack(detach: bool) -> Selection {
    Selection { stacks: ["old".into()].into(), detach, ..Selection::default() }
}

async fn try_import(world: &World, selection: Selection) -> Result<Import, Problem> {
    let (project, name, region) = ("shop".into(), "test".into(), REGION.into());
    let home = Home { project, name, region, account: None, role: None, bucket: None };
    let import = world.engine().import(&home, &selection).await?;
    import.files.iter().for_each(|(path, text)| world.write(path, text));
    for package in &import.packages {
        world.git.write(&package.path, world.engine().download(&home, package).await?).unwrap();
    }
    Ok(import)
}

async fn import(world: &World, selection: Selection) -> Import {
    let import = try_import(world, selection).await.unwrap();
    world.commit();
    import
}

#[track_caller]
fn assert_only_adoptions(plan: &Plan, count: usize) {
    let is_plain = plan.changes.iter().all(|it| it.verb == Verb::Adopt && it.fields.is_empty() && it.stack.is_none());
    assert!(is_plain && plan.problems.is_empty() && plan.waiting.is_empty(), "{plan:#?}");
    assert_eq!(plan.changes.len(), count);
}

fn observe(world: &World) -> Arc<Engine> {
    let mut engine = Arc::into_inner(world.engine()).unwrap();
    engine.observes = true;
    let (engine, catalog) = (Arc::new(engine), world.catalog());
    let running = engine.clone();
    tokio::spawn(async move { running.run(catalog, &[], Schedule::default()).await });
    engine
}

fn is_in(world: &World, phase: Phase, fields: &[&str]) -> bool {
    world.reported("test").is_some_and(|status| status.phase == phase && drifted_fields(&status) == fields)
}

#[tokio::test(start_paused = true)]
async fn an_import_plans_as_nothing_but_an_adoption_which_publishes_only_for_a_new_alias() {
    for with_values in [false, true] {
        let world = fleet();
        let import = import(&world, Selection { with_values, ..prefixed() }).await;
        assert_eq!(import.files["driftless.yaml"].contains(PASSWORD), with_values);
        assert_only_adoptions(&world.plan("test").await, 2);
        assert_eq!(world.sim.writes(""), [""; 0]);

        assert_eq!(world.apply().await.phase, Phase::Ready);
        let mut writes = world.lambda_writes();
        writes.sort();
        assert_eq!(writes, ["CreateAlias", "PublishVersion", "TagResource", "TagResource", "UpdateEventSourceMapping"]);
        assert_eq!(world.aws.versions("old-api"), [1]);
        assert_eq!(world.aws.serves("old-worker", "live").unwrap().settings, settings());
        assert!(world.plan("test").await.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn the_alias_is_described_and_keeps_its_version_where_latest_is_ahead() {
    let world = fleet();
    world.aws.edit_code("old-api", &[("app.py", "unreleased")]).unwrap();
    let import = import(&world, Selection { functions: ["old-api".into()].into(), ..Selection::default() }).await;
    assert!(import.notes[0].contains("$LATEST differs"));
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert_eq!(world.aws.version("old-api", "prod"), Some(1));
    assert_eq!(world.aws.file("old-api", "prod", "app.py").unwrap(), "old-api");
    assert_eq!(world.aws.file("old-api", "2", "app.py").unwrap(), "unreleased", "what $LATEST had is kept");
}

#[tokio::test(start_paused = true)]
async fn the_plan_of_an_adoption_has_what_differs_and_no_live_value() {
    let world = fleet();
    import(&world, Selection { with_values: true, ..prefixed() }).await;
    let edit = |settings: &mut Settings| {
        settings.memory = 256;
        settings.environment.insert("PASSWORD".into(), "rotated-secret".into());
    };
    world.aws.edit_settings("old-worker", edit).unwrap();
    let plan = world.plan("test").await;
    let fields = plan.changes.iter().flat_map(|change| &change.fields);
    let fields: Vec<_> = fields.map(|it| (it.field.as_str(), it.before.as_deref().unwrap())).collect();
    assert_eq!(fields, [("environment.PASSWORD", "(hidden)"), ("memory", "256")]);
    assert!(plan.changes.iter().all(|change| change.verb == Verb::Adopt), "{plan:#?}");
}

#[tokio::test(start_paused = true)]
async fn a_tag_picks_functions_and_a_name_that_picks_none_is_an_error() {
    let world = fleet();
    let tagged = |value: &str| Selection { tags: [("team".into(), value.into())].into(), ..Selection::default() };
    let import = try_import(&world, tagged("orders")).await.unwrap();
    assert_eq!(import.resources.into_values().collect::<Vec<_>>(), ["old-api"]);
    for selection in [tagged("nobody"), stack(false), Selection { functions: ["gone".into()].into(), ..prefixed() }] {
        assert_eq!(try_import(&world, selection).await.unwrap_err().reason, Reason::Reference);
    }
}

#[tokio::test(start_paused = true)]
async fn an_import_into_an_environment_that_is_deployed_says_so() {
    let world = World::deployed(&["api"]).await;
    world.aws.create_function("old-api", &[("app.py", "theirs")], &settings()).unwrap();
    assert!(import(&world, prefixed()).await.notes[0].contains("deployed already"));
}

#[tokio::test(start_paused = true)]
async fn a_stack_is_adopted_whole_and_keeps_the_parameter_that_git_lacks() {
    let world = with_stack();
    let import = import(&world, stack(false)).await;
    assert!(import.files.values().all(|text| !text.contains(PASSWORD)));
    assert_only_adoptions(&world.plan("test").await, 1);
    assert_eq!(world.sim.writes(""), [""; 0]);
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert_eq!(world.aws.stack_parameter("old", "Token").unwrap(), PASSWORD);
}

/// The stack `old`, whose function has this variable spelt out, with more resources.
fn with_spelt_value(value: &str, more: &str) -> World {
    let world = fleet();
    let variables = format!("FunctionName: old-api, Environment: {{ Variables: {{ PASSWORD: '{value}' }} }}");
    let template = STACK.replace("FunctionName: old-api", &variables).replace("Outputs:", &format!("{more}\nOutputs:"));
    world.aws.deploy_stack("old", &template, &[("Stage", "prod"), ("Token", "token")], &[]).unwrap();
    world
}

#[tokio::test(start_paused = true)]
async fn a_value_that_a_template_spells_out_stays_in_the_stack_through_updates() {
    for detach in [false, true] {
        let world = with_spelt_value(PASSWORD, "");
        let import = import(&world, stack(detach)).await;
        assert!(import.files.values().all(|text| !text.contains(PASSWORD)), "{import:#?}");
        assert_eq!(world.apply().await.phase, Phase::Ready);

        let (path, text) = import.files.iter().find(|(path, _)| path.starts_with("stacks/")).unwrap();
        world.write(path, &text.replace("Outputs", "Metadata"));
        world.ship().await;
        let (_, _, properties) = world.aws.stack_resources("AWS::Lambda::Function").remove(0);
        assert_eq!(properties["Environment"]["Variables"]["PASSWORD"], PASSWORD);
        assert!(world.plan("test").await.is_empty());

        world.write(path, &text.replace("PASSWORD", "RENAMED"));
        world.commit();
        let problem = world.apply().await.problems.remove(0);
        assert!(problem.message.ends_with("no value at Resources.Api.Properties.Environment.Variables.RENAMED"));
    }
}

#[tokio::test(start_paused = true)]
async fn values_that_cannot_stay_in_the_stack_are_written_only_on_request() {
    // Each of these takes two bytes once it is filled in.
    let large = with_spelt_value(&format!("{PASSWORD}{}", "\"".repeat(26_000)), "");
    let mangled = with_spelt_value("größe", "");
    let edit = |settings: &mut Settings| drop(settings.environment.insert("PASSWORD".into(), "größe".into()));
    mangled.aws.edit_settings("old-api", edit).unwrap();
    for (world, why, written) in [(large, "51,200 bytes", PASSWORD), (mangled, "characters of PASSWORD", "gr??e")] {
        assert!(try_import(&world, stack(false)).await.unwrap_err().message.contains(why));
        let import = import(&world, Selection { with_values: true, ..stack(false) }).await;
        assert!(import.files["stacks/old.yaml"].contains(written));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cdk_stack_is_adopted_with_the_assets_that_it_has() {
    let code = "{ S3Bucket: !Sub 'cdk-hnb659fds-assets-${AWS::Region}', S3Key: a.zip }";
    let layer = format!("  Layer: {{ Type: AWS::Lambda::LayerVersion, Properties: {{ Content: {code} }} }}");
    let world = with_spelt_value(PASSWORD, &layer);
    import(&world, stack(false)).await;
    assert_only_adoptions(&world.plan("test").await, 1);
}

#[tokio::test(start_paused = true)]
async fn no_approval_removes_functions_that_were_not_retained_first() {
    let world = with_stack();
    let import = import(&world, stack(true)).await;
    let (from, to) = &import.steps[0].moves[0];
    world.write(to, &import.files[from]);
    world.approve("test", &world.commit(), true).await;
    let status = world.apply().await;
    assert!(status.problems[0].message.contains("would delete Api"), "{status:#?}");
    assert_eq!(world.aws.stack_resources("AWS::Lambda::Function").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_other_tool_cannot_delete_a_stack_whose_functions_are_being_detached() {
    let world = with_stack();
    import(&world, stack(true)).await;
    world.ship().await;
    assert!(world.aws.stack("old").unwrap().protected);
}

#[tokio::test(start_paused = true)]
async fn going_back_past_the_removal_of_detached_functions_is_refused() {
    let world = with_stack();
    let import = import(&world, stack(true)).await;
    let first = world.git.commit("Retain").unwrap();
    world.apply().await;
    for (from, to) in import.steps.iter().flat_map(|step| &step.moves) {
        world.write(to, &import.files[from]);
        world.ship().await;
    }
    world.roll_back("test", &[]).await;
    world.sim.clear_calls();
    let back = Order::Rollback { revision: None, only: vec![] };
    for order in [back, Order::Pin { revision: first.to_string(), only: vec![] }] {
        let problem = world.order("test", order).await.unwrap_err();
        assert!(problem.message.contains("the retained resource Api") && problem.hint.is_some(), "{problem:?}");
    }
    assert_eq!(world.sim.writes(""), [""; 0]);

    world.order("test", Order::Unpin { only: vec![] }).await.unwrap();
    import.files.iter().for_each(|(path, text)| world.write(path, text));
    world.commit();
    let status = world.apply().await;
    assert!(status.waiting.iter().any(|it| it.message.contains("create Api in stack old again")), "{status:#?}");
}

#[tokio::test(start_paused = true)]
async fn a_template_that_came_back_with_question_marks_waits_until_they_are_mended() {
    let world =
        with_spelt_value("plain", "  Alarm: { Type: AWS::CloudWatch::Alarm, Properties: { AlarmDescription: Größe } }");
    let import = import(&world, stack(false)).await;
    let status = world.apply().await;
    assert_eq!(waits(&status), [WaitReason::Destructive]);
    assert!(status.waiting[0].message.contains("Alarm.AlarmDescription"), "{status:#?}");

    world.write("stacks/old.yaml", &import.files["stacks/old.yaml"].replace("Gr??e", "Größe"));
    world.ship().await;
    assert_eq!(world.aws.stack_property("old", "Alarm", "AlarmDescription").unwrap(), "Größe");
}

#[tokio::test(start_paused = true)]
async fn an_observer_reports_drift_follows_the_branch_and_never_touches_the_bucket() {
    let world = with_stack();
    let import = import(&world, Selection { prefixes: vec!["o".into()], ..stack(false) }).await;
    world.sim.clear_calls();
    let engine = observe(&world);
    world.within(mins(2), || is_in(&world, Phase::Ready, &[])).await;

    world.aws.edit_settings("old-worker", |settings| settings.timeout = 31).unwrap();
    world.within(mins(1), || is_in(&world, Phase::Drifted, &["timeout"])).await;
    let text = import.files["driftless.yaml"].replace("  old-worker:\n", "  old-worker:\n    timeout: 31\n");
    world.write("driftless.yaml", &text);
    let commit = world.commit();
    world.within(mins(2), || world.is_ready_at("test", &commit)).await;

    world.aws.write("old-api", Action::DeleteUrl("prod".into())).unwrap();
    world.within(mins(2), || is_in(&world, Phase::Drifted, &["url"])).await;
    engine.shutdown.cancel();
    world.throughout(mins(1), || world.sim.calls().iter().all(|it| !it.write && !it.action.starts_with("s3:"))).await;
}

#[tokio::test(start_paused = true)]
async fn what_an_observer_cannot_read_is_a_problem_and_never_ready() {
    let world = fleet();
    import(&world, prefixed()).await;
    world.sim.inject(Fault::on("lambda:GetPolicy").always().fail(ErrorKind::Denied));
    observe(&world);
    world.throughout(mins(2), || !is_in(&world, Phase::Ready, &[])).await;
    assert_eq!(reasons(&world.reported("test").unwrap()), [Reason::Denied]);

    world.sim.clear_faults();
    world.within(mins(2), || is_in(&world, Phase::Ready, &[])).await;
}

//! A crash before and after every write.

use std::sync::Arc;

use driftless_core::pipeline::Apply;
use driftless_engine::Order;

use crate::checker::Property;
use crate::commands::Source;
use crate::model::{Code, Env, Environment, Flaw, Id, MAPPINGS, Model, Resource};
use crate::weather::Moment;
use crate::world::{World, play};

const ENV: Env = Env::Test;

/// From one edition to the next, something of every kind changes, and a function comes and another goes.
fn project(edition: u32) -> Model {
    let pick = |both: [&'static str; 2]| both[edition as usize - 1];
    let (number, code) = (pick(["1", "2"]), Code { edition, flaw: None });
    let api = Resource { code, ..Resource::new(Id::Api) }
        .with("memory", pick(["256", "384"]))
        .with("layers", r#"["${layer:lib}"]"#)
        .with("environment.QUEUE", r#""${stack:data.Name}""#)
        .with("url", r#"{"auth":"AWS_IAM"}"#)
        .with(MAPPINGS[0].path, MAPPINGS[0].values[edition as usize - 1])
        .with("tags.team", pick([r#""t1""#, r#""t2""#]));
    let id = [Id::Worker, Id::Mailer][edition as usize - 1];
    let other = Resource::new(id)
        .with("environment.PEER", r#""${function:api.versionArn}""#)
        .with("permissions", r#"[{"principal":"222222222222"}]"#)
        .with("reservedConcurrency", "5");
    let resources = [
        (Id::Api, api),
        (id, other),
        (Id::Lib, Resource { code, ..Resource::new(Id::Lib) }),
        (Id::Data, Resource::new(Id::Data).with("parameters.Timeout", number)),
        (Id::Monitor, Resource::new(Id::Monitor).with("template.threshold", number)),
        (Id::Note, Resource::new(Id::Note).with("value", pick([r#""n1""#, r#""n2""#]))),
        (Id::Pointer, Resource::new(Id::Pointer)),
    ];
    let environment = Environment { canary: true, checks: true, alarm: true, keep: 2, ..Environment::default() };
    Model { environments: [(ENV, environment)].into(), resources: resources.into(), ..Model::default() }
}

/// All that two runs must agree on.
fn picture(world: &World) -> String {
    let (site, aws) = (&world.sites[&ENV], world.sites[&ENV].aws(Id::Api));
    let function = |name: String| (aws.versions(&name), aws.version(&name, "live"), name);
    let functions: Vec<_> = aws.functions().into_iter().map(function).collect();
    let cloud = (functions, aws.layer_versions(&site.name(Id::Lib)), aws.stacks(), aws.change_sets());
    let objects: Vec<_> = site.objects().into_iter().filter(|key| !key.contains("controls")).collect();
    let runs: Vec<_> = site.watch.lock().runs.iter().map(|run| run.intent.commit.id.short().to_owned()).collect();
    format!("{cloud:?} {objects:?} {runs:?}")
}

/// Deploys `earlier` editions, and then does `act`: once in peace, and once for each moment at which it can crash.
/// It is done again until it gets to its end, and then the cloud must be as `wanted` has it, or else empty.
fn crash_everywhere(earlier: u32, wanted: Option<Model>, act: impl AsyncFn(&Arc<World>) -> bool) {
    let run = |crash: Option<(usize, Moment)>| {
        let outcome = play(0, &project(1), true, async |world| {
            for edition in 1..=earlier {
                deploy(world, project(edition)).await;
            }
            let first = world.climate.lock().writes;
            world.climate.lock().weather.crash_at = crash.map(|(position, moment)| (first + position, moment));
            let has_ended = act(world).await;
            assert_eq!(has_ended, crash.is_none(), "{crash:?}");
            world.judge(Property::Convergence.require(has_ended || act(world).await, || "it cannot go on".to_owned()));
            world.judge(match &wanted {
                Some(wanted) => world.checker(ENV).equals(&wanted.release(ENV), &[]),
                None => world.checker(ENV).check_destroyed(),
            });
            let writes = world.climate.lock().writes - first;
            (picture(world), writes)
        });
        let transcript = outcome.transcript.join("\n");
        (outcome.result.unwrap_or_else(|violation| panic!("{transcript}\n{crash:?}: {violation}")), transcript)
    };

    let ((clean, writes), _) = run(None);
    println!("{writes} writes");
    assert!(writes > 10);
    for crash in (0..writes).flat_map(|position| [(position, Moment::Before), (position, Moment::After)]) {
        let ((picture, _), transcript) = run(Some(crash));
        assert_eq!(picture, clean, "{crash:?}\n{transcript}");
    }
}

async fn deploy(world: &Arc<World>, model: Model) -> bool {
    if world.git.all().last().is_none_or(|last| *last.model != model) {
        world.commit(model);
    }
    apply(world).await
}

async fn apply(world: &Arc<World>) -> bool {
    world.clone().apply(None, None, Apply::default()).await
}

#[test]
fn a_first_rollout_that_crashes_at_any_write_ends_as_a_clean_one() {
    crash_everywhere(0, Some(project(1)), async |world| deploy(world, project(1)).await);
}

#[test]
fn a_rollout_that_crashes_at_any_write_ends_as_a_clean_one() {
    crash_everywhere(1, Some(project(2)), async |world| deploy(world, project(2)).await);
}

#[test]
fn a_rejected_rollout_that_crashes_at_any_write_ends_as_a_clean_one() {
    let mut flawed = project(2);
    flawed.resources.get_mut(&Id::Api).unwrap().code.flaw = Some(Flaw::Alarms);
    crash_everywhere(1, Some(project(1)), async |world| deploy(world, flawed.clone()).await);
}

#[test]
fn a_rollback_that_crashes_at_any_write_ends_as_a_clean_one() {
    crash_everywhere(2, Some(project(1)), async |world| {
        // Typed a second time, it would go further back.
        let is_ordered = world.checker(ENV).watch.controls.pinned.is_some_and(|since| since <= world.elapsed());
        let rollback = Order::Rollback { revision: None, only: Vec::new() };
        (is_ordered || world.clone().order(ENV, rollback, Source::Repository).await) && apply(world).await
    });
}

#[test]
fn a_destroy_that_crashes_at_any_write_ends_as_a_clean_one() {
    crash_everywhere(1, None, async |world| world.destroy(ENV, Source::Repository).await);
}

//! What `plan` and `status` say.

use driftless_core::planner::{Plan, Verb};
use driftless_core::report::WaitReason;
use driftless_core::status::Phase;

use crate::world::*;

fn verbs(plan: &Plan) -> Vec<(String, Verb)> {
    plan.changes.iter().map(|change| (change.resource.to_string(), change.verb)).collect()
}

#[tokio::test(start_paused = true)]
async fn a_plan_tells_a_commits_change_from_drift_and_writes_nothing() {
    let world = World::deployed(&["api", "b", "c", "d"]).await;
    assert!(world.plan("test").await.is_empty());
    world.aws.edit_settings("shop-test-b", |it| it.timeout = 60).unwrap();
    world.declare(TEST, &format!("{}  api: {{ code: api, memory: 256 }}", plain(&["b", "c", "e"])));
    world.commit_code("e", "v1");

    let plan = world.plan("test").await;
    let mut verbs = verbs(&plan);
    verbs.sort_by(|left, right| left.0.cmp(&right.0));
    assert_eq!(
        verbs,
        [
            ("function:api".into(), Verb::Update),
            ("function:d".into(), Verb::Delete),
            ("function:e".into(), Verb::Create)
        ]
    );
    let api = plan.changes.iter().find(|change| change.verb == Verb::Update).unwrap();
    assert_eq!(
        (api.fields[0].field.as_str(), api.fields[0].after.as_deref(), api.fields.len()),
        ("memory", Some("256"), 1)
    );
    assert_eq!(api.notes, ["publishes a version"]);
    assert_eq!(
        plan.drift.iter().map(|it| format!("{} {} {}", it.resource, it.field, it.found)).collect::<Vec<_>>(),
        ["function:b timeout 60"]
    );
    assert_eq!(world.sim.writes(""), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_plan_says_what_follows_a_producer_and_what_would_wait() {
    let world = World::new();
    let project = "layers: { lib: { code: lib } }\nfunctions:\n  api: { code: lib2, layers: ['${layer:lib}'] }";
    world.declare(TEST, &format!("{project}\n  web: {{ code: lib2, url: {{ auth: AWS_IAM }} }}"));
    world.code("lib", "v1");
    world.code("lib2", "v1");
    world.ship().await;
    world.declare(TEST, project);
    world.commit_code("lib", "v2");

    let plan = world.plan("test").await;
    assert_eq!(
        verbs(&plan),
        [
            ("layer:lib".into(), Verb::Update),
            ("function:api".into(), Verb::Refresh),
            ("function:web".into(), Verb::Delete)
        ]
    );
    assert_eq!(plan.changes[1].notes, ["${layer:lib} is known after apply"]);
    assert_eq!(plan.waiting[0].reason(), WaitReason::Destructive);
}

#[tokio::test(start_paused = true)]
async fn status_says_that_a_commit_is_due_and_how_far_behind_the_environment_is() {
    let world = World::deployed(&["api"]).await;
    assert_eq!(world.status("test").await.phase, Phase::Ready);
    world.commit_code("api", "v2");
    world.commit_code("api", "v3");
    let status = world.status("test").await;
    assert_eq!((status.phase, status.behind, waits(&status)), (Phase::Waiting, Some(2), vec![WaitReason::Undeployed]));
    assert_eq!(world.sim.writes(""), [""; 0]);
}

//! `s3` triggers, and the retention of logs.

use driftless_core::cloud::{Action, Answer, Notification, Query};
use driftless_core::report::Reason;
use driftless_core::status::Phase;
use driftless_core::triggers::Selection;

use crate::triggers::{functions, grants, shipped};
use crate::world::*;

const QUEUE: &str = "arn:aws:sqs:eu-west-1:000000000000:audit";
const GROUP: &str = "/aws/lambda/shop-test-api";

/// The bucket `uploads`, whose `audit/` goes to someone's queue.
fn with_bucket() -> World {
    let world = World::new();
    world.code("api", "v1");
    world
        .aws
        .deploy_stack(
            "theirs",
            "Resources: { B: { Type: AWS::S3::Bucket, Properties: { BucketName: uploads } } }",
            &[],
            &[],
        )
        .unwrap();
    let events = ["s3:ObjectCreated:Put".to_owned()].into();
    let selection = Selection { events, prefix: "audit/".to_owned(), suffix: String::new() };
    edit(&world, [], vec![Notification { id: "audit".to_owned(), target: QUEUE.to_owned(), selection }]);
    world
}

fn edit<const N: usize>(world: &World, remove: [String; N], add: Vec<Notification>) {
    world
        .aws
        .write("", Action::EditNotifications { bucket: "uploads".to_owned(), remove: remove.into(), add })
        .unwrap();
}

fn notifications(world: &World, bucket: &str) -> Vec<Notification> {
    let Ok(Answer::Notifications(Some(all))) = world.aws.read("", Query::Notifications(bucket.to_owned())) else {
        panic!()
    };
    all
}

/// Each prefix, and the end of the ARN that it goes to.
fn targets(world: &World) -> Vec<String> {
    let show = |it: Notification| format!("{} {}", it.selection.prefix, it.target.rsplit([':', '-']).nth(1).unwrap());
    let mut all: Vec<_> =
        notifications(world, "uploads").into_iter().filter(|it| it.target != QUEUE).map(show).collect();
    assert_eq!(all.len() + 1, notifications(world, "uploads").len(), "the queue's notification must stay");
    all.sort();
    all
}

async fn ship(world: &World, prefixes: &[(&str, &str)]) {
    let triggers: Vec<_> = prefixes.iter().map(|(_, prefix)| format!("{{ s3: uploads, prefix: {prefix} }}")).collect();
    let keys = prefixes.iter().map(|(key, _)| *key);
    world.declare(TEST, &functions(&keys.zip(triggers.iter().map(String::as_str)).collect::<Vec<_>>()));
    world.ship().await;
}

#[tokio::test(start_paused = true)]
async fn functions_share_a_bucket_with_each_other_and_with_strangers() {
    let world = with_bucket();
    ship(&world, &[("a", "a/"), ("b", "b/"), ("c", "c/")]).await;
    assert_eq!(targets(&world), ["a/ a", "b/ b", "c/ c"]);
    assert_eq!(grants(&world, "a"), ["s3.amazonaws.com arn:aws:s3:::uploads"]);

    ship(&world, &[("a", "b/"), ("b", "a/")]).await;
    assert_eq!(targets(&world), ["a/ b", "b/ a"]);
    world.declare(TEST, &functions(&[("a", ""), ("b", "{ s3: 'arn:aws:s3:::uploads', prefix: a/ }")]));
    world.ship().await;
    assert_eq!((targets(&world), grants(&world, "a")), (vec!["a/ b".to_owned()], vec![]));
    world.destroy("test").await.unwrap();
    assert!(targets(&world).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_notification_that_was_removed_by_hand_is_healed() {
    let world = with_bucket();
    ship(&world, &[("a", "a/")]).await;
    edit(&world, [notifications(&world, "uploads").pop().unwrap().id], Vec::new());
    assert_eq!(world.plan("test").await.drift[0].field.as_str(), "triggers");
    assert_eq!(world.apply().await.phase, Phase::Ready);
    assert_eq!(targets(&world), ["a/ a"]);
}

#[tokio::test(start_paused = true)]
async fn a_strangers_notification_in_the_way_is_named_and_stays() {
    let world = with_bucket();
    world.declare(TEST, &functions(&[("api", "{ s3: uploads }")]));
    world.commit();
    let status = world.apply().await;
    assert_eq!(reasons(&status), [Reason::NotOwned]);
    assert!(status.problems[0].message.contains(QUEUE));
    assert!(targets(&world).is_empty());
}

#[tokio::test(start_paused = true)]
async fn two_spellings_of_one_bucket_do_not_take_it_from_each_other() {
    let world = with_bucket();
    world.aws.set_parameter("/bucket", "uploads").unwrap();
    ship(&world, &[("a", "a/")]).await;
    let both = [("a", "{ s3: uploads, prefix: a/ }"), ("b", "{ s3: '${ssm:/bucket}', prefix: a/b/ }")];
    world.declare(TEST, &functions(&both));
    world.commit();
    assert_eq!(reasons(&world.apply().await), [Reason::NotOwned]);
    assert_eq!(targets(&world), ["a/ a"]);
}

#[tokio::test(start_paused = true)]
async fn a_function_reads_a_stacks_bucket_and_is_triggered_by_it() {
    let world = World::new();
    world.code("api", "v1");
    world.write("data.yaml", "Resources: { B: { Type: AWS::S3::Bucket } }\nOutputs: { Name: { Value: !Ref B } }");
    let api = "{ code: api, environment: { BUCKET: '${stack:data.Name}' }, triggers: { s3: '${stack:data.Name}' } }";
    world.declare(TEST, &format!("stacks: {{ data: {{ template: data.yaml }} }}\nfunctions: {{ api: {api} }}"));
    world.ship().await;
    let bucket = world.aws.output("shop-test-data", "Name").unwrap();
    assert!(notifications(&world, &bucket)[0].target.ends_with("shop-test-api:live"));
}

#[tokio::test(start_paused = true)]
async fn retention_is_set_healed_and_lifted_without_a_version() {
    let world = shipped("functions: { api: { code: api, logging: { retention: 14 } } }").await;
    let days = || world.aws.log_group(GROUP).unwrap().retention;
    assert_eq!(days(), Some(14));

    world.aws.write("", Action::SetRetention { group: GROUP.to_owned(), days: Some(1) }).unwrap();
    assert_eq!(world.plan("test").await.drift[0].field.as_str(), "logging.retention");
    world.apply().await;
    assert_eq!(days(), Some(14));

    world.declare(TEST, &plain(&["api"]));
    world.ship().await;
    assert_eq!(days(), None);
    assert!(world.lambda_writes().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_shared_group_keeps_its_retention_while_one_function_sets_it() {
    let function = |fields: &str| format!("{{ code: api, logging: {{ group: shared, {fields} }} }}");
    let world = shipped(&format!("functions: {{ a: {0}, b: {0} }}", function("retention: 7"))).await;
    world.declare(TEST, &format!("functions: {{ a: {}, b: {} }}", function("retention: 7"), function("")));
    world.ship().await;
    assert!(world.sim.calls().iter().all(|call| !(call.write && call.action.starts_with("logs:"))));
    assert_eq!(world.aws.log_group("shared").unwrap().retention, Some(7));
}

#[tokio::test(start_paused = true)]
async fn a_notification_goes_with_its_trigger_though_someone_has_deleted_the_alias() {
    let world = with_bucket();
    world.declare(TEST, &functions(&[("api", "{ s3: uploads, prefix: in/ }"), ("b", "")]));
    world.ship().await;
    world.aws.write("shop-test-api", Action::DeleteAlias("live".into())).unwrap();
    world.declare(TEST, &functions(&[("b", "")]));
    world.ship().await;
    assert_eq!(Vec::from_iter(notifications(&world, "uploads").into_iter().map(|it| it.id)), ["audit"]);
}

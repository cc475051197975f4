//! The documents in the bucket: lost, unreadable, or written to for a long time.

use driftless_core::cloud::ErrorKind;
use driftless_core::pipeline::Apply;
use driftless_core::report::Reason;
use driftless_core::status::Phase;
use driftless_engine::Order;
use driftless_sim::Fault;

use crate::world::*;

const STATE: &str = "shop/test/state.json";
const EVERY_KIND: &str = "
stacks: { data: { template: data.yaml } }
layers: { lib: { code: api } }
parameters: { version: { value: '${function:api.version}' } }
functions:
  api:
    code: api
    layers: ['${layer:lib}']
    url: { auth: NONE }
    triggers: [{ source: '${stack:data.Queue}' }, { schedule: rate(1 day) }]
";

fn writes_outside_the_bucket(world: &World) -> Vec<String> {
    world.sim.writes("").into_iter().filter(|write| !write.starts_with("s3:")).collect()
}

#[tokio::test(start_paused = true)]
async fn a_lost_state_is_rebuilt_only_when_asked_and_nothing_is_deleted_or_published() {
    let world = World::new();
    world.write(
        "data.yaml",
        "Resources: { Q: { Type: AWS::SQS::Queue } }\nOutputs: { Queue: { Value: !GetAtt Q.Arn } }",
    );
    world.declare(TEST, &format!("{EVERY_KIND}  leaving: {{ code: api }}"));
    world.code("api", "v1");
    world.ship().await;
    let controller = world.run();
    world.within(secs(15), || world.state("test").heartbeat.is_some() && world.state("test").lease.is_none()).await;

    world.sim.clear_calls();
    world.aws.delete_object(BUCKET, STATE).unwrap();
    world.declare(TEST, EVERY_KIND);
    world.commit();
    let is_untouched = || writes_outside_the_bucket(&world).is_empty() && world.sim.writes("s3:Delete").is_empty();
    world.throughout(mins(10), is_untouched).await;
    controller.stop().await;
    assert!(world.apply().await.problems[0].hint.as_ref().unwrap().contains("--recover"));

    let status = world.apply_with(None, Apply { recover: true, ..Apply::default() }).await.remove(0);
    assert_eq!((status.phase, writes_outside_the_bucket(&world)), (Phase::Ready, vec![]), "{status:#?}");
    world.destroy("test").await.unwrap();
    assert_eq!((world.aws.functions(), world.aws.stacks()), (keys(&["shop-test-leaving"]), vec![]));
    assert_eq!(world.aws.parameter("shop-test-version"), None);
}

#[tokio::test(start_paused = true)]
async fn a_document_that_cannot_be_read_stops_its_environment_and_is_never_written_over() {
    for key in [STATE, "shop/test/controls.json"] {
        for (text, words) in [("{", "damaged"), ("", "damaged"), (r#"{"format": 2}"#, "format 2")] {
            let world = World::deployed(&["api"]).await;
            world.aws.put_object(BUCKET, key, text).unwrap();
            world.commit_code("api", "v2");
            let problem = world.apply().await.problems.remove(0);
            assert!(problem.message.contains(words) && problem.message.contains(key), "{problem}");

            let controller = world.run();
            world.throughout(mins(5), || writes_outside_the_bucket(&world).is_empty()).await;
            controller.stop().await;
            assert!(world.order("test", Order::Retry).await.is_err());
            assert!(key != STATE || world.sim.writes("").is_empty());
            assert_eq!(world.aws.object(BUCKET, key).unwrap(), text);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_rollout_begins_while_the_release_to_return_to_cannot_be_read() {
    let world = World::deployed(&["api"]).await;
    world.sim.inject(Fault::on("s3:GetObject").target("*/releases/*").fail(ErrorKind::Denied));
    world.commit_code("api", "v2");
    assert_eq!(reasons(&world.apply().await)[0], Reason::Denied);
    assert!(writes_outside_the_bucket(&world).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_damaged_release_is_made_again_from_git_and_can_be_rolled_back_to() {
    let world = World::deployed(&["api"]).await;
    let key = format!("shop/test/releases/{}.json", world.state("test").live().unwrap().release);
    world.aws.put_object(BUCKET, &key, "{").unwrap();
    world.code("api", "v2");
    world.ship().await;
    world.roll_back("test", &[]).await;
    assert!(world.serves("test", "api", "v1"));
}

#[tokio::test(start_paused = true)]
async fn the_state_stops_growing_however_many_commits_come() {
    let world = World::deployed(&["api"]).await;
    let mut sizes = Vec::new();
    for round in 1..=360 {
        world.code("api", &round.to_string());
        world.ship().await;
        sizes.push((world.aws.object(BUCKET, STATE).unwrap().len(), world.aws.keys(BUCKET, "").unwrap().len()));
    }
    let ((bytes, objects), (later_bytes, later_objects)) = (sizes[309], sizes[359]);
    assert!(later_bytes < bytes + bytes / 200 && later_objects == objects, "{:?}", &sizes[309..]);
}

#[tokio::test(start_paused = true)]
async fn a_new_bucket_is_waited_for_and_a_document_that_it_never_takes_is_an_error() {
    for (document, refusals, expected) in
        [("*.zip", 4, vec![]), ("*/releases/*", 4, vec![]), ("*/releases/*", usize::MAX, vec![Reason::Refused])]
    {
        let world = World::new();
        world.sim.inject(Fault::on("s3:PutObject").target(document).count(refusals).fail(ErrorKind::NotFound));
        world.declare(TEST, &plain(&["api"]));
        world.commit_code("api", "v1");
        assert_eq!(reasons(&world.apply().await), expected, "{document}");
        assert_eq!(world.aws.keys(BUCKET, "shop/test/releases/").unwrap().len(), world.aws.functions().len());
    }
}

//! Commands as the objects that their authors write. IAM decides who may write which key, and these are about what
//! the engine makes of the content.

use driftless_core::cloud::ErrorKind;
use driftless_core::report::WaitReason;
use driftless_core::state::{Approval, Command, Controls, Document, Pin, Serial, Signed};
use driftless_core::status::Phase;
use driftless_core::{Commit, CommitId};
use driftless_engine::Order;
use driftless_engine::ports::Clock;
use driftless_sim::Fault;

use crate::world::*;

const CONTROLS: &str = "shop/test/controls.json";
const INBOX: &str = "shop/test/controls/";
const ALICE: &str = "arn:aws:iam::000000000000:user/alice";

/// `api` answers "v1", and the commit with "v2" waits for an approval.
async fn waiting() -> (World, CommitId) {
    let world = World::new();
    world.declare("test: { region: eu-west-1, gates: { approval: true } }", &plain(&["api"]));
    world.approve("test", &world.commit_code("api", "v1"), false).await;
    world.apply().await;
    let commit = world.commit_code("api", "v2");
    (world, commit)
}

fn approval(commit: &CommitId) -> Command {
    Command::Approve(Approval { commit: commit.clone(), destructive: false })
}

/// It says that Alice gave it, last of all and in the future.
fn claimed(world: &World, what: Command) -> Vec<u8> {
    let (serial, at) = (Serial(i64::MAX), world.sim.now() + mins(600));
    Signed {
        serial,
        at,
        by: ALICE.to_owned(),
        user_id: Some("AIDAALICE".to_owned()),
        reason: None,
        addresses: Default::default(),
        what,
    }
    .encode()
}

fn submit(world: &World, key: &str, body: impl Into<bytes::Bytes>) {
    world.aws.put_object(BUCKET, &format!("{INBOX}{key}"), body).unwrap();
    world.aws.put_object(BUCKET, "shop/test/last-approval", key.to_owned()).unwrap();
}

fn controls(world: &World) -> Controls {
    Controls::decode(&world.aws.object(BUCKET, CONTROLS).unwrap()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn among_the_approvals_any_other_command_or_damaged_object_is_dropped_and_stops_nothing() {
    let (world, id) = waiting().await;
    let commit = Commit { id, subject: String::new(), time: world.sim.now() };
    let pin = Command::Pin { pin: Pin { commit, release: None, rollback: true }, only: Default::default() };
    submit(&world, "approvals/AIDABOB/bob/pin.json", claimed(&world, pin));
    submit(&world, "approvals/AIDABOB/bob/damaged.json", "{");
    submit(&world, "approvals/AIDABOB/bob/newer.json", r#"{"format": 2}"#);
    for status in [world.status("test").await, world.apply().await] {
        assert_eq!((waits(&status), reasons(&status)), (vec![WaitReason::Approval], vec![]));
    }
    assert!(world.serves("test", "api", "v1") && world.aws.keys(BUCKET, INBOX).unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_author_comes_from_the_key_and_the_time_and_serial_from_the_engine() {
    let (world, commit) = waiting().await;
    for (folder, by) in [
        ("AIDABOB/bob", "AIDABOB"),
        ("AIDABOB/-", "AIDABOB"),
        ("AROA:alice/-", "AROA:alice"),
        ("AIDAALICE/alice", ALICE),
    ] {
        submit(&world, &format!("approvals/{folder}/1.json"), claimed(&world, approval(&commit)));
        world.apply().await;
        let recorded = controls(&world).log.pop_back().unwrap();
        assert_eq!((recorded.by.as_str(), recorded.user_id.as_deref()), (by, folder.split('/').next()));
        assert!(recorded.at <= world.sim.now() && recorded.serial < Serial(i64::MAX));
    }
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_approvals_does_not_push_out_another_persons() {
    let (world, commit) = waiting().await;
    world.approve("test", &commit, false).await;
    for number in 0..300 {
        let body = claimed(&world, approval(&CommitId::placeholder()));
        submit(&world, &format!("approvals/AROA:session{number}/-/1.json"), body);
    }
    assert_eq!(world.apply().await.revision, Some(commit.clone()));
    assert!(controls(&world).log.iter().any(|command| command.what == approval(&commit)));
}

#[tokio::test(start_paused = true)]
async fn an_approval_is_obeyed_in_seconds_and_in_minutes_if_its_marker_is_put_back() {
    let (world, commit) = waiting().await;
    let _controller = world.run();
    world.within(mins(1), || world.is_waiting("test", WaitReason::Approval)).await;
    world.approve("test", &commit, false).await;
    world.within(secs(8), || world.serves("test", "api", "v2")).await;

    let commit = world.commit_code("api", "v3");
    world.within(mins(1), || world.is_waiting("test", WaitReason::Approval)).await;
    let body = claimed(&world, approval(&commit));
    world.aws.put_object(BUCKET, &format!("{INBOX}approvals/AIDAALICE/alice/1.json"), body).unwrap();
    world.within(mins(6), || world.serves("test", "api", "v3")).await;
}

#[tokio::test(start_paused = true)]
async fn a_command_is_obeyed_once_though_it_cannot_be_collected_or_deleted() {
    for action in ["s3:PutObject", "s3:DeleteObject"] {
        let world = World::deployed(&["api"]).await;
        let target = if action == "s3:PutObject" { "*/controls.json" } else { "*" };
        world.sim.inject(Fault::on(action).target(target).count(3).fail(ErrorKind::Denied));
        for _ in 0..3 {
            world.order("test", Order::Pause { only: vec![] }).await.unwrap();
            assert_eq!(world.apply().await.phase, Phase::Paused);
            world.order("test", Order::Resume { only: vec![] }).await.unwrap();
            assert_eq!(world.apply().await.phase, Phase::Ready);
        }
        assert_eq!((controls(&world).log.len(), world.aws.keys(BUCKET, INBOX).unwrap().len()), (6, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_damaged_command_stops_its_environment_since_it_may_be_a_pause() {
    let world = World::deployed(&["api"]).await;
    submit(&world, "commands/AIDABOB/bob/1.json", "{");
    world.commit_code("api", "v2");
    assert!(world.apply().await.problems[0].message.contains("commands/AIDABOB/bob/1.json"));
    assert!(world.serves("test", "api", "v1"));
}

#[tokio::test(start_paused = true)]
async fn controls_of_format_1_are_kept_whole_when_a_command_joins_them() {
    let world = World::deployed(&["api"]).await;
    world.aws.put_object(BUCKET, CONTROLS, include_bytes!("formats/1/controls.json").as_slice()).unwrap();
    let before = controls(&world);
    world.order("test", Order::Retry).await.unwrap();
    world.apply().await;
    let mut after = controls(&world);
    assert_eq!(after.log.pop_back().unwrap().what, Command::Retry);
    assert_eq!(Controls { retry: before.retry, taken: Vec::new(), ..after }, before);
}

#[tokio::test(start_paused = true)]
async fn an_idle_controller_reads_one_marker_a_tick_and_lists_nothing() {
    let (world, commit) = waiting().await;
    world.approve("test", &commit, false).await;
    let _controller = world.run();
    world.within(mins(1), || world.is_ready_at("test", &commit)).await;
    tokio::time::sleep(mins(1)).await;
    world.sim.clear_calls();
    tokio::time::sleep(mins(10)).await;
    let count = |action| world.sim.calls().iter().filter(|call| call.action == action).count();
    assert!(count("s3:ListBucket") == 0 && count("s3:GetObject") <= 10 * 40, "{}", count("s3:GetObject"));
}

#[tokio::test(start_paused = true)]
async fn a_pause_and_a_rollback_outlive_the_loss_of_the_controls() {
    let world = World::deployed(&["api"]).await;
    world.code("api", "v2");
    world.ship().await;
    world.roll_back("test", &[]).await;
    world.order("test", Order::Pause { only: vec![] }).await.unwrap();
    world.apply().await;
    world.commit_code("api", "v3");
    world.aws.delete_object(BUCKET, CONTROLS).unwrap();
    assert_eq!(waits(&world.status("test").await), [WaitReason::Paused, WaitReason::Pinned]);
    world.order("test", Order::Resume { only: vec![] }).await.unwrap();
    assert_eq!(waits(&world.apply().await), [WaitReason::Pinned]);
    assert!(world.serves("test", "api", "v1"));
}

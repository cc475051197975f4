//! Who is told what, and how often.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use driftless_core::cloud::ErrorKind;
use driftless_core::notify::{Post, signature};
use driftless_core::report::WaitReason;
use driftless_sim::Fault;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::world::*;

const HOOK: &str = "https://hooks.example.com/audit";
const ROLLOUT: [&str; 2] = ["rollout-started", "rollout-succeeded"];

/// The receivers' side.
#[derive(Clone)]
struct Inbox {
    taken: Arc<Mutex<Vec<Post>>>,
    status: Arc<AtomicU16>,
}

impl Inbox {
    fn bodies(&self, url: &str) -> Vec<Value> {
        let taken = self.taken.lock();
        let posts = taken.iter().filter(|post| post.url.expose().starts_with(url));
        posts.map(|post| serde_json::from_slice(&post.body).unwrap()).collect()
    }

    fn field(&self, url: &str, name: &str) -> Vec<String> {
        self.bodies(url).iter().map(|body| body[name].as_str().unwrap().to_owned()).collect()
    }

    fn events(&self) -> Vec<String> {
        self.field(HOOK, "event")
    }
}

/// With `api` in `test`, which has these further fields. Nothing is committed yet.
fn world(fields: &str) -> (World, Inbox) {
    let mut world = World::new();
    let variables = [
        ("DRIFTLESS_NOTIFY_WEBHOOK_AUDIT_URL", HOOK),
        ("DRIFTLESS_NOTIFY_WEBHOOK_AUDIT_TOKEN", "signing key\n"),
        ("DRIFTLESS_NOTIFY_SLACK_ON_CALL_URL", "https://slack.example.com/hook"),
        ("DRIFTLESS_NOTIFY_GITHUB_SHOP_URL", "https://github.example.com/repos/acme/shop/"),
        ("DRIFTLESS_NOTIFY_GITHUB_SHOP_TOKEN", "github token"),
        ("DRIFTLESS_NOTIFY_GITLAB_MIRROR_URL", "https://gitlab.example.com/api/v4/projects/7"),
        ("DRIFTLESS_NOTIFY_GITLAB_MIRROR_TOKEN", "gitlab token"),
    ];
    world.receivers = driftless_core::notify::Keyring::new(variables.map(|(name, value)| (name.into(), value.into())));
    world.declare(&format!("test: {{ region: eu-west-1, {fields} }}"), &plain(&["api"]));
    world.code("api", "v1");
    let inbox = Inbox { taken: Arc::default(), status: Arc::new(200.into()) };
    let Inbox { taken, status } = inbox.clone();
    world.sim.on_post(move |post| {
        let status = status.load(Ordering::Relaxed);
        taken.lock().extend((status == 200).then(|| post.clone()));
        status
    });
    (world, inbox)
}

const AUDIT: &str = "notify: [{ webhook: audit }]";

#[tokio::test(start_paused = true)]
async fn apply_tells_each_kind_of_receiver_in_its_own_form() {
    let (world, inbox) =
        world("notify: [{ webhook: audit }, { slack: on-call }, { github: shop }, { gitlab: mirror }]");
    let commit = world.git.commit(&format!("Tell <!channel> & {}", "more ".repeat(50))).unwrap();
    world.apply().await;

    assert_eq!(inbox.events(), ROLLOUT);
    let github = format!("https://github.example.com/repos/acme/shop/statuses/{commit}");
    let gitlab = format!("https://gitlab.example.com/api/v4/projects/7/statuses/{commit}");
    assert_eq!(inbox.field(&github, "state"), ["pending", "success"]);
    assert_eq!(inbox.field(&github, "context")[0], "driftless/shop/test");
    assert!(inbox.field(&github, "description").iter().all(|text| text.chars().count() <= 140));
    assert_eq!(inbox.field(&gitlab, "state"), ["running", "success"]);
    let slack = &inbox.bodies("https://slack")[0];
    assert!(slack["text"].as_str().unwrap().contains("Tell &lt;!channel&gt; &amp; more"), "{slack}");
    assert_eq!(slack["blocks"][0]["text"]["type"], "plain_text");

    for Post { url, headers, body } in inbox.taken.lock().iter() {
        let expected = match url.expose() {
            HOOK => {
                vec![("x-driftless-signature-256", format!("sha256={}", signature(&"signing key".into(), body)).into())]
            }
            url if url == github => vec![("authorization", "Bearer github token".into())],
            url if url == gitlab => vec![("private-token", "gitlab token".into())],
            _ => Vec::new(),
        };
        assert_eq!(*headers, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_reaches_no_token_of_another_kind_of_receiver() {
    let (world, inbox) = world("notify: [{ gitlab: shop }, { webhook: shop }, { github: audit }]");
    world.ship().await;
    assert_eq!(*inbox.taken.lock(), []);
}

#[tokio::test(start_paused = true)]
async fn replicas_and_restarts_tell_nothing_twice() {
    let (world, inbox) = world(&format!("drift: report, {AUDIT}"));
    world.commit();
    let (first, second) = (world.run(), world.run());
    world.within(mins(2), || inbox.events() == ROLLOUT).await;
    world.aws.edit_settings("shop-test-api", |settings| settings.memory = 999).unwrap();
    world.within(mins(2), || inbox.events().len() == 3).await;
    world.throughout(mins(5), || inbox.events().len() == 3).await;
    first.stop().await;
    second.kill().await;

    let _third = world.run();
    world.throughout(mins(10), || inbox.events().len() == 3).await;
    assert_eq!(inbox.field(HOOK, "text")[2], "drift in function:api (memory)");
}

#[tokio::test(start_paused = true)]
async fn drift_is_told_again_when_it_comes_back() {
    let (world, inbox) = world("drift: report, notify: [{ webhook: audit, about: [drift] }]");
    let commit = world.ship().await;
    let _controller = world.run();
    for round in 1..=2 {
        world.aws.edit_settings("shop-test-api", |settings| settings.memory = 999).unwrap();
        world.within(mins(2), || inbox.events().len() == round).await;
        world.aws.edit_settings("shop-test-api", |settings| settings.memory = 128).unwrap();
        world.within(mins(2), || world.is_ready_at("test", &commit)).await;
    }
    assert_eq!(inbox.events(), ["drift-detected"; 2]);
    assert_ne!(inbox.field(HOOK, "id")[0], inbox.field(HOOK, "id")[1]);
}

#[tokio::test(start_paused = true)]
async fn a_deletion_that_waits_leaves_the_status_of_a_live_commit_alone() {
    const TEST: &str =
        "test: { region: eu-west-1, notify: [{ webhook: audit, about: [approvals] }, { github: shop }] }";
    let (world, inbox) = world("keep: 20");
    let keys = ["api", "a", "b", "c", "d", "e", "f"];
    keys.iter().for_each(|key| world.code(key, "v1"));
    world.declare(TEST, &plain(&keys));
    world.ship().await;
    world.declare(TEST, &plain(&["api"]));
    world.commit();
    assert_eq!(waits(&world.apply().await), [WaitReason::Destructive]);

    assert_eq!(inbox.events(), ["approval-needed"]);
    assert_eq!(inbox.field("https://github", "state").last().unwrap(), "success");
}

#[tokio::test(start_paused = true)]
async fn an_approval_is_asked_for_once_and_a_rollback_is_told() {
    let (world, inbox) = world(&format!("gates: {{ approval: true }}, {AUDIT}"));
    let _controller = world.run();
    for (round, code) in ["v1", "v2"].into_iter().enumerate() {
        let commit = world.commit_code("api", code);
        world.within(mins(1), || world.is_waiting("test", WaitReason::Approval)).await;
        tokio::time::sleep(mins(30)).await;
        assert_eq!(inbox.events()[round * 3..], ["approval-needed"]);
        assert_eq!(
            inbox.bodies(HOOK)[round * 3]["command"],
            json!(format!("driftless approve test {}", commit.short()))
        );
        world.approve("test", &commit, false).await;
        world.within(mins(1), || inbox.events().len() == round * 3 + 3).await;
    }
    world.roll_back("test", &[]).await;
    world.within(mins(1), || inbox.events()[6..] == ["rollback-started", "rolled-back"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_receiver_that_hangs_delays_neither_the_rollout_nor_another_receiver() {
    let (world, inbox) = world("notify: [{ slack: on-call }, { webhook: audit }]");
    world.sim.inject(Fault::on("http:Post").target("https://slack.example.com/hook").always().delay(mins(60)));
    let commit = world.commit();
    let _controller = world.run();
    world.within(secs(5), || world.is_ready_at("test", &commit) && inbox.events() == ROLLOUT).await;
    assert!(inbox.bodies("https://slack").is_empty());
}

#[tokio::test(start_paused = true)]
async fn what_a_dead_receiver_missed_comes_in_order_from_the_next_process() {
    let (world, inbox) = world(AUDIT);
    world.sim.inject(Fault::on("http:Post").always().fail(ErrorKind::Unavailable));
    world.ship().await;
    world.sim.clear_faults();
    inbox.status.store(401, Ordering::Relaxed);
    let _controller = world.run();
    world.throughout(mins(20), || inbox.events().is_empty()).await;
    inbox.status.store(200, Ordering::Relaxed);
    world.within(mins(6), || inbox.events() == ROLLOUT).await;
}

#[tokio::test(start_paused = true)]
async fn a_message_that_is_refused_does_not_hold_up_the_next() {
    let (world, inbox) = world(AUDIT);
    inbox.status.store(422, Ordering::Relaxed);
    world.ship().await;
    inbox.status.store(200, Ordering::Relaxed);
    world.code("api", "v2");
    let commit = world.ship().await;
    assert_eq!(inbox.field(HOOK, "commit"), [commit.as_str(); 2]);
}

#[tokio::test(start_paused = true)]
async fn a_new_receiver_is_spared_the_past_and_an_idle_pass_writes_nothing() {
    let (world, inbox) = world("keep: 20");
    world.ship().await;
    world.declare(&format!("test: {{ region: eu-west-1, {AUDIT} }}"), &plain(&["api"]));
    world.code("api", "v2");
    let commit = world.ship().await;
    assert_eq!(inbox.field(HOOK, "commit"), [commit.as_str(); 2]);

    world.sim.clear_calls();
    world.apply().await;
    assert_eq!(world.sim.writes(""), [""; 0]);
    world.destroy("test").await.unwrap();
    assert_eq!(world.aws.keys(BUCKET, "shop/test/").unwrap(), [""; 0]);
}

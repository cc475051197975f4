//! `apply --as`, `invoke` and `logs`.

use std::process::{Child, Stdio};

use serde_json::json;

use crate::rig::{Rig, until};

fn with_dev() -> Rig {
    let rig = Rig::new();
    rig.declare(
        "dev: { region: eu-west-1, sandbox: true }\ndev-eu: { region: eu-west-1 }",
        "functions: { api: { code: api } }",
    );
    rig.write(".gitignore", "*.local\n");
    rig.code("api", "'committed'");
    rig.commit();
    rig
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}

#[tokio::test]
async fn a_sandbox_runs_the_working_tree_and_is_listed_invoked_and_destroyed() {
    let rig = with_dev();
    rig.code("api", "print('half of', event['n']) or [event['n'] // 2, sorted(it for it in os.listdir(os.path.dirname(__file__)) if '.' in it)]");
    rig.write("api/new.txt", "");
    rig.write("api/keys.local", "");
    rig.ok("apply --env dev --as alice");
    assert_eq!(rig.ok(r#"invoke api --env dev --as alice --data {"n":84}"#).json(), json!([42, ["app.py", "new.txt"]]));
    assert!(rig.expect(1, "invoke api --env dev-alice").says("version 1 of shop-dev-alice-api raised"));
    assert!(rig.expect(2, "invoke api --env dev-alice --data {n:1}").says("--data is not JSON"));
    assert!(rig.expect(1, "invoke apy --env dev-alice").says("it has api"));
    until("it is logged", async || rig.ok("logs api --env dev --as alice").says("half of 84")).await;

    assert_eq!(rig.ok("status --format json").json()["sandboxes"][0]["name"], "dev-alice");
    assert!(rig.ok("status").says("dev-alice"));
    rig.ok("destroy dev --as alice --yes");
    assert_eq!(rig.answer("dev-alice", "api").await, None);
    assert_eq!(rig.ok("status --format json").json()["sandboxes"], json!([]));
}

#[tokio::test]
async fn what_is_no_sandbox_is_refused_before_any_write() {
    let rig = with_dev();
    rig.ok("apply --env dev-eu");
    rig.aws.clear_calls().await;
    assert!(rig.expect(1, "apply --env dev-eu --as alice").says("dev-eu allows no sandboxes"));
    assert!(rig.expect(1, "apply --env dev --as eu").says("dev-eu is an environment of its own"));
    assert!(rig.expect(1, "destroy dev --as eu --yes").says("dev-eu is an environment of its own"));
    assert!(rig.expect(1, &format!("apply --env dev --as {}", "a".repeat(55))).says("default name"));
    assert!(rig.expect(2, "apply --env dev-alice").says("--env dev --as alice"));
    assert_eq!(rig.aws.writes("").await, Vec::<String>::new());
}

#[tokio::test]
async fn watching_deploys_each_save_and_outlives_a_mistake() {
    let rig = with_dev();
    let mut command = rig.command("apply --env dev --as alice --watch");
    let log = tempfile::NamedTempFile::new().unwrap();
    let _watching = Running(command.stdout(Stdio::null()).stderr(log.reopen().unwrap()).spawn().unwrap());
    rig.until_answer("dev-alice", "api", "committed").await;
    rig.code("api", "'saved'");
    rig.until_answer("dev-alice", "api", "saved").await;

    let dev = "dev: { region: eu-west-1, sandbox: true }";
    rig.declare(dev, "functions: { api: { code: api }, new: { code: deep/new } }");
    until("the mistake is told", async || std::fs::read_to_string(log.path()).unwrap().contains("deep/new")).await;
    for answer in ["in a new directory", "and again"] {
        rig.code("deep/new", &format!("'{answer}'"));
        rig.until_answer("dev-alice", "new", answer).await;
    }
}

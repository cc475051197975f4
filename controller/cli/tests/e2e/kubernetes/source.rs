use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use serde_json::json;
use tempfile::NamedTempFile;

use super::{Namespace, attempted, inline, plain};
use crate::rig::{Controller, REGION, Rig, TEST, until};

/// The rig's repository over HTTP, for the user `git` with the password `right`.
pub struct Server {
    process: Child,
    log: NamedTempFile,
    pub url: String,
}

impl Server {
    pub fn start(rig: &Rig) -> Self {
        let (log, mut command) = (NamedTempFile::new().unwrap(), Command::new(driftless_e2e::python()));
        command.args(["-c", include_str!("../../../../engine/tests/engine/git_http.py")]).arg(rig.git.path());
        command.arg("Basic Z2l0OnJpZ2h0").arg(log.path());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, log, url: format!("http://127.0.0.1:{port}/shop.git") }
    }

    fn downloads(&self) -> usize {
        std::fs::read_to_string(self.log.path())
            .unwrap()
            .lines()
            .filter(|it| it.starts_with("POST") && it.ends_with("200"))
            .count()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.process.wait());
    }
}

impl Namespace {
    pub fn set_password(self, password: &str) {
        self.set_secret("git", json!({ "password": password }));
    }
}

#[tokio::test]
async fn commit_is_promoted_between_resources_that_override_the_repository() {
    let own = Namespace::new("source");
    let release = own.install("");
    let (rig, _controller) = (&release.rig, release.start(""));
    let functions = "vars: { word: git }\nfunctions: { api: { code: api, environment: { WORD: '${var:word}' } } }";
    rig.declare(TEST, functions);
    rig.code("api", "os.environ['WORD'] + '1'");
    let (first, server) = (rig.commit(), Server::start(rig));

    let source = json!({ "url": server.url, "branch": "main", "path": ".", "secretRef": { "name": "git" } });
    let prod = |word: &str, approval: bool| json!({ "source": source, "region": REGION, "after": ["test"], "vars": { "word": word }, "gates": { "approval": approval } });
    own.apply("test", &json!({ "source": source }));
    own.becomes("test", "Stalled", "the Secret source/git does not exist");
    own.set_password("wrong");
    own.becomes("test", "Stalled", "cannot fetch");
    own.set_password("right\n");
    assert_eq!(own.ready("test")["appliedRevision"], first.as_str());
    assert_eq!(rig.answer("test", "api").await, Some(json!("git1")));

    for word in ["p", "q"] {
        own.apply("prod", &prod(word, false));
        own.ready("prod");
        assert_eq!(rig.answer("prod", "api").await, Some(json!(format!("{word}1"))));
    }

    own.apply("prod", &prod("q", true));
    own.becomes("prod", "Reconciling", "Approval");
    let downloads = server.downloads();
    rig.code("api", "os.environ['WORD'] + '2'");
    let second = rig.commit();
    assert_eq!(attempted(&own.becomes("prod", "Reconciling", second.short())), second.as_str());
    assert_eq!(server.downloads(), downloads + 1);
    own.annotate("prod", "approve", second.short());
    own.becomes("prod", "Ready", second.short());
    assert_eq!(rig.answer("prod", "api").await, Some(json!("q2")));

    rig.declare(TEST, "functions: { other: { code: api } }");
    let third = rig.commit();
    own.becomes("test", "Reconciling", "Destructive");
    own.annotate("test", "approve-destructive", third.short());
    own.becomes("test", "Ready", third.short());
    assert_eq!(rig.answer("test", "api").await, None);
}

#[tokio::test]
async fn broken_and_hanging_environments_stall_alone() {
    let own = Namespace::new("broken");
    let release = own.install("");
    let _controller = release.start("");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    own.apply("hanging", &json!({ "source": { "url": format!("http://{}/shop.git", silent.local_addr().unwrap()) } }));
    let broken = [
        ("unknown", json!({ "functions": { "api": { "code": "api", "description": "${var:nothing}" } } }), "nothing"),
        ("elsewhere", json!({ "account": "999999999999" }), "WrongAccount"),
        ("zone", json!({ "gates": { "window": { "timezone": "Berlin" } } }), "time zone"),
        ("hen", json!({ "after": ["egg"] }), "cycle"),
        ("egg", json!({ "after": ["hen"] }), "cycle"),
    ];
    broken.iter().for_each(|(name, fields, _)| own.apply(name, &inline("1", fields.clone())));
    own.apply("sound", &plain("1"));
    own.ready("sound");
    broken.iter().for_each(|(name, _, words)| drop(own.becomes(name, "Stalled", words)));

    own.apply("zone", &plain("1"));
    own.ready("zone");
}

#[tokio::test]
async fn new_pod_heals_while_git_is_down() {
    let own = Namespace::new("outage");
    let release = own.install("");
    let (rig, first) = (&release.rig, release.start(""));
    rig.declare(TEST, "functions: { api: { code: api } }");
    rig.code("api", "1");
    rig.commit();
    let server = Server::start(rig);
    own.set_password("right");
    own.apply("test", &json!({ "source": { "url": server.url, "secretRef": { "name": "git" } } }));
    own.ready("test");
    assert_eq!(first.terminate(), Some(0));
    drop(server);

    rig.lambda.update_function_configuration().function_name("shop-test-api").timeout(77).send().await.unwrap();
    let empty = tempfile::tempdir().unwrap();
    let _second = Controller::start(release.command("").env("DRIFTLESS_CACHE_DIR", empty.path()));
    let latest = rig.lambda.get_function_configuration().function_name("shop-test-api");
    until("it is healed", async || latest.clone().send().await.unwrap().timeout() == Some(3)).await;
    own.becomes("test", "Stalled", "cannot fetch");
}

//! The status page, in Chromium.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::monitoring::client;
use crate::rig::*;

/// The document as it is after seven seconds, in which it has refreshed itself.
fn rendered(url: &str) -> String {
    let profile = tempfile::tempdir().unwrap();
    let is_root = expect(0, Command::new("id").arg("-u")).stdout.trim() == "0";
    let mut chromium = Command::new("chromium");
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args(["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]);
    chromium.args(is_root.then_some("--no-sandbox")).arg(format!("--user-data-dir={}", profile.path().display()));
    expect(0, chromium.args(["--virtual-time-budget=7000", "--dump-dom", url])).stdout
}

#[tokio::test]
async fn the_page_shows_the_pipeline_and_drift_and_keeps_a_subject_as_text() {
    let rig = Rig::new();
    rig.deploy_event_queue();
    let environments = "test: { region: eu-west-1, drift: report, events: driftless-events }\n\
                        prod: { region: eu-west-1, after: test, gates: { approval: true } }";
    rig.declare(environments, "functions: { api: { code: api }, worker: { code: api } }");
    rig.code("api", "1");
    let commit = rig.git.commit("Wrap <marquee>prices</marquee> & totals").unwrap();
    let controller = rig.run("--drift-interval 1h");
    let shows = async |words: &str| controller.get("/").await.1.contains(words);
    until("prod waits", async || shows("needs an approval").await).await;
    rig.edit_in_console("shop-test-api").await;
    until("the editor is named", async || shows("admin&#x2f;console").await).await;

    let page = rendered(&format!("http://{}/?q=api", controller.address));
    let approve = format!("driftless approve prod {}", commit.short());
    for words in ["Wrap &lt;marquee&gt;prices", &approve, "Drifted", "memory", ">999<", "admin/console", ">v1<"] {
        assert!(page.contains(words), "no {words} in {page}");
    }
    assert!(!page.contains("<marquee") && !page.contains(">worker"), "{page}");
    assert!(page.contains(r#"id="stale" role="alert" hidden"#), "the refresh failed: {page}");
}

#[tokio::test]
async fn the_demo_stays_alive_behind_the_page_and_the_metrics() {
    struct Demo(std::process::Child);
    impl Drop for Demo {
        fn drop(&mut self) {
            drop((self.0.kill(), self.0.wait()));
        }
    }
    let scratch = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_driftless"));
    command.args(["demo", "--serve", "--listen", "127.0.0.1:0"]).env("TMPDIR", scratch.path());
    let mut demo = Demo(command.stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(demo.0.stdout.take().unwrap()).lines().map_while(Result::ok);
    let url = lines.find_map(|line| Some(line.split_once("open at ")?.1.split_once(',')?.0.to_owned())).unwrap();

    let get = async |path: &str| client().get(format!("{url}{path}")).send().await.unwrap().text().await.unwrap();
    until("a commit after the story is live", async || get("/").await.contains("&quot;Hello there&quot;) is live"))
        .await;
    assert!(get("/metrics").await.contains(r#"environment="prod",project="shop",result="rejected"} 1"#));
}

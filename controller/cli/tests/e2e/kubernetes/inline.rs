use std::process::Command;

use driftless_engine::ports::Bucket;
use serde_json::json;

use super::{Namespace, attempted, inline, plain};
use crate::rig::{REGION, until};

#[tokio::test]
async fn inline_workloads_are_deployed_healed_and_controlled() {
    let own = Namespace::new("inline");
    let release = own.install("");
    let (rig, controller) = (&release.rig, release.start("--drift-interval 1s"));
    assert_eq!(controller.get("/readyz").await.0, 200);

    let from_s3 = json!({ "functions": { "api": { "code": "s3://builds/api.zip" } }, "files": {} });
    own.apply("test", &inline("", from_s3));
    own.becomes("test", "Reconciling", "s3://builds/api.zip");
    rig.code("built", "1");
    let mut zip = Command::new(driftless_e2e::python());
    assert!(
        zip.args(["-m", "zipfile", "-c", "api.zip", "built/app.py"])
            .current_dir(rig.git.path())
            .status()
            .unwrap()
            .success()
    );
    let (cloud, bucket) = (rig.aws.observer().await, Bucket { name: "builds".into(), region: REGION.into() });
    cloud.create_bucket(&bucket).await.unwrap();
    cloud.upload(&bucket, "api.zip", &rig.git.path().join("api.zip")).await.unwrap();
    own.run("kubectl wait --for=condition=Ready --timeout=120s environment/test");
    let first = own.ready("test");
    assert_eq!(rig.answer("test", "api").await, Some(json!(1)));
    let table = own.run("kubectl get environments");
    assert!(
        ["PHASE", "REVISION", "DRIFT", "AGE", "Ready", attempted(&first)].iter().all(|it| table.contains(it)),
        "{table}"
    );
    own.event("test", "RolloutSucceeded");

    let version = own.get("environment/test")["metadata"]["resourceVersion"].take();
    rig.aws.clear_calls().await;
    until("it has been checked again", async || {
        rig.aws.calls().await.iter().filter(|it| it.op == "lambda:GetAlias").count() > 2
    })
    .await;
    assert_eq!(own.get("environment/test")["metadata"]["resourceVersion"], version);

    rig.lambda.delete_alias().function_name("shop-test-api").name("live").send().await.unwrap();
    own.event("test", "DriftDetected");
    own.event("test", "DriftHealed");

    own.apply("test", &inline("2", json!({ "paused": true })));
    own.phase("test", "Paused");
    assert_eq!(rig.answer("test", "api").await, Some(json!(1)));
    own.apply("test", &plain("2"));
    own.ready("test");
    assert_eq!(rig.answer("test", "api").await, Some(json!(2)));

    own.apply("test", &inline("2", json!({ "pin": &attempted(&first)[..7] })));
    assert_eq!(own.becomes("test", "Ready", "Pinned")["appliedRevision"], first["appliedRevision"]);
    assert_eq!(rig.answer("test", "api").await, Some(json!(1)));

    own.apply("test", &inline("1 / 0", json!({ "rollout": { "checks": [{ "invoke": "api" }] } })));
    own.becomes("test", "Stalled", "CheckFailed");
    own.event("test", "RolledBack");
    assert_eq!(rig.answer("test", "api").await, Some(json!(1)));

    own.apply("test", &plain("3"));
    own.ready("test");
    rig.ok("rollback test --project shop --region eu-west-1");
    own.becomes("test", "Ready", "Pinned");
    assert_eq!(rig.answer("test", "api").await, Some(json!(1)));
    rig.ok("pause test --project shop --region eu-west-1");
    own.phase("test", "Paused");
    rig.ok("unpin test --project shop --region eu-west-1");
    rig.ok("resume test --project shop --region eu-west-1");
    own.phase("test", "Waiting");
    assert_eq!(rig.answer("test", "api").await, Some(json!(1)));
    rig.ok("retry test --project shop --region eu-west-1");
    own.becomes("test", "Ready", "Deployed");
    assert_eq!(rig.answer("test", "api").await, Some(json!(3)));
}

#[tokio::test]
async fn inline_workloads_wait_for_their_upstream_and_for_approval() {
    let own = Namespace::new("gated");
    let release = own.install("");
    let (rig, _controller) = (&release.rig, release.start(""));
    let spec = |suffix: &str, word: &str, gated: bool| {
        let functions = json!({ "api": { "code": "api", "environment": { "WORD": "${var:word}" } } });
        let fields = json!({ "functions": functions, "vars": { "word": word } });
        let mut spec = inline(&format!("os.environ['WORD'] + '{suffix}'"), fields);
        if gated {
            (spec["after"], spec["gates"]) = (json!(["test"]), json!({ "approval": true }));
        }
        spec
    };

    own.apply("prod", &spec("1", "p", true));
    own.becomes("prod", "Stalled", "no such Environment");
    own.apply("test", &spec("0", "t", false));
    own.ready("test");
    own.becomes("prod", "Reconciling", "Upstream");
    own.apply("test", &spec("1", "t", false));
    let status = own.becomes("prod", "Reconciling", "Approval");
    assert_eq!(rig.answer("prod", "api").await, None);
    own.annotate("prod", "approve", "main");
    own.event("prod", "ApprovalRefused");
    own.annotate("prod", "approve", attempted(&status));
    own.ready("prod");
    assert_eq!(rig.answer("prod", "api").await, Some(json!("p1")));

    // Other variables make another release, which does not ride on the approval of its revision.
    own.apply("prod", &spec("1", "q", true));
    own.becomes("prod", "Reconciling", "Approval");
    own.annotate("prod", "approve", &attempted(&status)[..12]);
    rig.until_answer("prod", "api", "q1").await;

    own.apply("test", &spec("2", "t", false));
    own.apply("prod", &spec("2", "q", true));
    let status = own.becomes("prod", "Reconciling", "Approval");
    rig.ok(&format!("approve prod {} --project shop --region eu-west-1", attempted(&status)));
    rig.until_answer("prod", "api", "q2").await;

    for (name, gates, reason) in [
        ("soaking", json!({ "soak": "1h" }), "Soak"),
        ("closed", json!({ "window": { "deny": ["2020-01-01..2999-01-01"] } }), "Window"),
    ] {
        let mut spec = spec("2", "t", true);
        spec["gates"] = gates;
        own.apply(name, &spec);
        own.becomes(name, "Reconciling", reason);
        assert_eq!(rig.answer(name, "api").await, None);
    }
}

#[tokio::test]
async fn only_the_delete_policy_touches_aws() {
    let own = Namespace::new("deletion");
    let release = own.install("");
    let (rig, controller) = (&release.rig, release.start("--lease 8s"));
    let doomed = inline("1", json!({ "deletionPolicy": "Delete" }));
    for (name, spec) in [("kept", &plain("1")), ("spared", &doomed), ("doomed", &doomed)] {
        own.apply(name, spec);
        own.ready(name);
    }
    own.apply("spared", &plain("1"));
    own.until("environment/spared", |it| it["metadata"]["finalizers"].is_null());

    rig.aws.clear_calls().await;
    own.run("kubectl delete environment/kept --timeout=60s");
    drop(controller);
    own.run("kubectl delete environment/spared --timeout=60s");
    own.run("kubectl delete environment/doomed --wait=false");
    assert_eq!(rig.lambda_writes().await, [""; 0]);

    let _controller = release.start("--lease 8s");
    own.until("environments", |list| list["items"] == json!([]));
    assert_eq!(rig.answer("doomed", "api").await, None);
    assert_eq!((rig.answer("kept", "api").await, rig.answer("spared", "api").await), (Some(json!(1)), Some(json!(1))));

    rig.aws.clear_calls().await;
    own.apply("kept", &plain("1"));
    own.ready("kept");

    // This API server has no namespace controller, so the test deletes the contents as that would.
    own.run("helm uninstall driftless");
    own.run("kubectl delete namespace deletion --wait=false");
    own.run("kubectl delete environments --all --timeout=60s");
    assert_eq!(rig.lambda_writes().await, [""; 0]);
    assert_eq!(rig.answer("kept", "api").await, Some(json!(1)));
}

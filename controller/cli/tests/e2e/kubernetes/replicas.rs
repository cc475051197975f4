use serde_json::json;

use super::{Namespace, inline, plain};
use crate::rig::until;

#[tokio::test]
async fn standby_finishes_the_canary_of_a_killed_leader() {
    let own = Namespace::new("replicas");
    let release = own.install("");
    let (rig, leader) = (&release.rig, release.start("--lease 8s"));
    own.apply("test", &plain("1"));
    own.ready("test");
    let holder = || own.get("lease/driftless")["spec"]["holderIdentity"].take();
    let (first, standby) = (holder(), release.start("--lease 8s"));
    assert_eq!(standby.get("/readyz").await.0, 200);

    own.apply("test", &inline("2", json!({ "rollout": { "canary": [{ "weight": 10, "for": "10s" }] } })));
    own.becomes("test", "Reconciling", "Canary");
    assert_eq!(holder(), first);
    drop(leader);
    own.ready("test");
    assert_ne!(holder(), first);
    let alias = rig.lambda.get_alias().function_name("shop-test-api").name("live").send().await.unwrap();
    assert_eq!(alias.function_version(), Some("2"));
    assert!(alias.routing_config.and_then(|it| it.additional_version_weights).unwrap_or_default().is_empty());

    assert_eq!(standby.terminate(), Some(0));
    assert!(holder().is_null());
}

#[tokio::test]
async fn relabelling_hands_an_environment_to_another_shard() {
    let own = Namespace::new("shards");
    let release = own.install("");
    let (rig, a, b) = (&release.rig, release.start("--shard shard=a"), release.start("--shard shard=b"));
    for (name, shard, spec) in [("test", "a", plain("1")), ("prod", "b", inline("1", json!({ "after": ["test"] })))] {
        own.apply(name, &spec);
        own.run(&format!("kubectl label environment/{name} shard={shard}"));
        own.ready(name);
    }

    rig.aws.clear_calls().await;
    own.apply("test", &inline("2", json!({ "rollout": { "canary": [{ "weight": 10, "for": "5s" }] } })));
    own.becomes("test", "Reconciling", "Canary");
    own.run("kubectl label --overwrite environment/test shard=b");
    own.ready("test");
    let follows = async |controller: &crate::rig::Controller| {
        controller.get("/api/v1/status").await.1.contains(r#""name":"test""#)
    };
    until("only b follows it", async || follows(&b).await && !follows(&a).await).await;
    assert_eq!(rig.lambda_writes().await.iter().filter(|write| *write == "UpdateAlias").count(), 2);
    assert_eq!(rig.answer("test", "api").await, Some(json!(2)));
}

#[tokio::test]
async fn of_two_shards_that_overlap_one_runs_the_environment_and_the_other_says_so() {
    let own = Namespace::new("overlap");
    let release = own.install("");
    let _all = release.start("");
    own.apply("test", &plain("1"));
    own.run("kubectl label environment/test shard=a");
    own.ready("test");
    let some = release.start("--shard shard=a");
    own.event("test", "ShardsOverlap");

    own.apply("test", &plain("2"));
    own.ready("test");
    assert_eq!(release.rig.answer("test", "api").await, Some(json!(2)));
    assert!(!some.get("/api/v1/status").await.1.contains(r#""name":"test""#));
}

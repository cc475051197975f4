use driftless_core::Digest;
use driftless_core::state::Document as _;
use driftless_engine::Claim;
use driftless_engine::ports::{Bucket, Condition, Fetched};
use serde_json::json;

use super::source::Server;
use super::{Namespace, inline, plain};
use crate::rig::{Controller, REGION, TEST, expect};

const ROLE: &str = "arn:aws:iam::000000000000:role/tenant-deploy";
const WATCH: &str = "--allow-role NS=arn:aws:iam::000000000000:role/tenant-* --namespace NS";

#[tokio::test]
async fn tenant_has_only_its_own_roles_and_secrets() {
    let (own, tenant) = (Namespace::new("landlord"), Namespace::new("tenant"));
    let release = own.install(&format!("--set namespaces.tenant.roles={{{ROLE}}}"));
    let mut unlisted = release.rig.command("run --kubernetes --namespace tenant");
    assert!(expect(2, unlisted.env("KUBECONFIG", &release.kubeconfig)).says("--allow-role"));
    let (rig, _controller) = (&release.rig, release.start(&WATCH.replace("NS", tenant.0)));

    tenant.apply("test", &plain("1"));
    tenant.becomes("test", "Stalled", "own credentials");
    tenant.apply("test", &inline("1", json!({ "role": "arn:aws:iam::000000000000:role/admin" })));
    tenant.becomes("test", "Stalled", "may not use the role");

    rig.declare(&TEST.replace("test: {", "repo: { role: 'arn:aws:iam::000000000000:role/admin',"), "");
    rig.commit();
    let server = Server::start(rig);
    own.set_password("right");
    let source = json!({ "url": server.url, "secretRef": { "name": "git" } });
    tenant.apply("repo", &json!({ "source": source }));
    tenant.becomes("repo", "Stalled", "the Secret tenant/git does not exist");
    tenant.set_password("right");
    tenant.becomes("repo", "Stalled", "may not use the role");
    // What the Secret has fetched is not there for a resource without it.
    tenant.apply("anonymous", &json!({ "source": { "url": server.url }, "role": ROLE, "region": "eu-west-1" }));
    assert!(tenant.becomes("anonymous", "Stalled", "cannot fetch")["home"].is_null());
    assert!(rig.aws.calls().await.is_empty());

    tenant.apply("test", &inline("1", json!({ "role": ROLE })));
    tenant.ready("test");
    assert!(rig.aws.calls().await.iter().any(|call| call.op == "sts:AssumeRole"));
}

#[tokio::test]
async fn second_claim_is_refused_until_the_first_is_gone() {
    let (first, second, third) = (Namespace::new("first"), Namespace::new("second"), Namespace::new("third"));
    let release = first.install(&format!("--set namespaces.second.roles={{{ROLE}}}"));
    let (rig, _controller) = (&release.rig, release.start(&WATCH.replace("NS", second.0)));
    let apart = third.install("");
    let _apart = Controller::start(release.command("").env("KUBECONFIG", &apart.kubeconfig));

    first.apply("test", &plain("1"));
    first.ready("test");
    second.apply("test", &inline("2", json!({ "role": ROLE })));
    third.apply("test", &inline("3", json!({ "deletionPolicy": "Delete" })));
    second.becomes("test", "Stalled", "first/test has claimed shop/test");
    third.becomes("test", "Stalled", "first/test has claimed shop/test");
    third.run("kubectl delete environment/test --timeout=60s");
    assert_eq!(rig.answer("test", "api").await, Some(json!(1)));

    first.run("kubectl delete environment/test");
    rig.until_answer("test", "api", 2).await;

    // This controller may not look into the namespace of the holder, so someone has to say that it is gone.
    second.run("kubectl delete environment/test");
    third.apply("test", &plain("3"));
    third.becomes("test", "Stalled", "take-over=second/test");
    third.annotate("test", "take-over", "second/test");
    rig.until_answer("test", "api", 3).await;
}

#[tokio::test]
async fn namesake_in_another_cluster_is_refused_until_someone_says_that_the_first_is_gone() {
    let own = Namespace::new("namesake");
    let release = own.install("");
    let (rig, first) = (&release.rig, release.start(""));
    own.apply("test", &plain("1"));
    own.ready("test");
    assert_eq!(first.terminate(), Some(0));
    // There is one API server, so the claim is made to look like another's.
    let (s3, key) = (rig.aws.observer().await, "shop/test/claim.json");
    let bucket = Bucket { name: format!("driftless-000000000000-{REGION}"), region: REGION.into() };
    let Fetched::Found(bytes, etag) = s3.get(&bucket, key, None).await.unwrap() else { panic!("there is no claim") };
    let claim =
        Claim { uid: Some("other".into()), cluster: Some(Digest::of(&"other")), ..Claim::decode(&bytes).unwrap() };
    s3.put(&bucket, key, claim.encode().into(), &Condition::Unchanged(etag)).await.unwrap();

    let _second = release.start("");
    own.apply("test", &plain("2"));
    own.becomes("test", "Stalled", "namesake/test of another cluster");
    assert_eq!(rig.answer("test", "api").await, Some(json!(1)));
    own.annotate("test", "take-over", "namesake/test");
    rig.until_answer("test", "api", 2).await;
}

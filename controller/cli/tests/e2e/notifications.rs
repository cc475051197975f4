//! HTTP in both directions: notifications go out, and the forge's webhook comes in.

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use driftless_core::notify::signature;
use parking_lot::Mutex;

use crate::monitoring::client;
use crate::rig::*;

#[tokio::test(flavor = "multi_thread")]
async fn apply_signs_what_it_sends_and_takes_no_token_along_a_redirect() {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let heard = requests.clone();
    let receive = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
        let status = if uri.path().starts_with("/moved") { StatusCode::TEMPORARY_REDIRECT } else { StatusCode::OK };
        heard.lock().push((uri.path().to_owned(), headers, body));
        (status, [("location", "/elsewhere")])
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());

    let rig = Rig::new();
    let notify = "notify: [{ webhook: audit }, { gitlab: shop }, { slack: ops }]";
    rig.declare(&format!("test: {{ region: eu-west-1, {notify} }}"), "functions: { api: { code: api } }");
    rig.code("api", "1");
    rig.commit();
    let variables = [
        ("DRIFTLESS_NOTIFY_WEBHOOK_AUDIT_URL", format!("{base}/audit")),
        ("DRIFTLESS_NOTIFY_WEBHOOK_AUDIT_TOKEN", "key".to_owned()),
        ("DRIFTLESS_NOTIFY_GITLAB_SHOP_URL", format!("{base}/moved")),
        ("DRIFTLESS_NOTIFY_GITLAB_SHOP_TOKEN", "glpat-secret".to_owned()),
    ];
    let outcome = expect(0, rig.command("apply").envs(variables));

    assert!(outcome.says("cannot notify gitlab-shop: it answers 307"), "{outcome:#?}");
    assert!(outcome.says("DRIFTLESS_NOTIFY_SLACK_OPS_URL is not set"), "{outcome:#?}");
    assert!(!outcome.says("glpat-secret") && !outcome.says(&base), "{outcome:#?}");
    let requests = requests.lock();
    assert!(requests.iter().all(|(path, ..)| path != "/elsewhere"));
    let event = |(_, headers, body): &(String, HeaderMap, Bytes)| {
        assert_eq!(headers["x-driftless-signature-256"], format!("sha256={}", signature(&"key".into(), body)));
        serde_json::from_slice::<serde_json::Value>(body).unwrap()["event"].clone()
    };
    let events: Vec<_> = requests.iter().filter(|(path, ..)| path == "/audit").map(event).collect();
    assert_eq!(events, ["rollout-started", "rollout-succeeded"]);
}

#[tokio::test]
async fn each_forge_prompts_a_fetch_with_its_own_proof() {
    const BODY: &str = r#"{"ref":"refs/heads/main"}"#;
    let rig = Rig::new();
    rig.declare(TEST, "functions: { api: { code: api } }");
    rig.code("api", "0");
    rig.commit();
    let secret = tempfile::NamedTempFile::new().unwrap();
    let arguments = format!("--webhook-secret-file {}", secret.path().display());
    assert!(rig.expect(2, &format!("run --listen 127.0.0.1:0 {arguments}")).says("is empty"));
    std::fs::write(&secret, "sesame\r\n").unwrap();

    // A URL is polled, where a path would be watched.
    let controller = rig.run(&format!("--repo file://{} --poll 1h {arguments}", rig.git.path().display()));
    rig.until_answer("test", "api", 0).await;
    let post = async |to: &Controller, header: &str, proof: &str| {
        let request = client().post(format!("http://{}/hooks/git", to.address)).header(header, proof).body(BODY);
        request.send().await.unwrap().status()
    };
    let proofs = |secret: &str| {
        let signed = signature(&secret.into(), BODY.as_bytes());
        [
            ("x-hub-signature-256", format!("sha256={signed}")),
            ("x-gitea-signature", signed),
            ("x-gitlab-token", secret.into()),
        ]
    };
    for (answer, ((header, right), (_, wrong))) in (1..).zip(proofs("sesame").into_iter().zip(proofs("barley"))) {
        rig.code("api", &answer.to_string());
        rig.commit();
        assert_eq!(post(&controller, header, &wrong).await, 401);
        assert_eq!(post(&controller, header, &right).await, 202);
        rig.until_answer("test", "api", answer).await;
    }
    assert_eq!(post(&rig.run(""), "x-gitlab-token", "").await, 404);
}

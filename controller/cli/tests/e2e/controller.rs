//! `run`.

use crate::rig::*;

#[tokio::test]
async fn a_commit_is_deployed_without_a_poll_drift_is_healed_and_sigterm_ends_it_cleanly() {
    let rig = Rig::new();
    rig.declare(TEST, "functions: { api: { code: api } }");
    rig.code("api", "1");
    rig.commit();
    let controller = rig.run("--poll 1h --drift-interval 1s");
    rig.until_answer("test", "api", 1).await;
    until("it is ready", async || controller.get("/readyz").await.0 == 200).await;
    assert_eq!(controller.get("/healthz").await.0, 200);

    rig.code("api", "2");
    let revision = format!("revision=\"{}\"", rig.commit());
    rig.until_answer("test", "api", 2).await;
    until("the metrics follow", async || {
        controller.metric("driftless_environment_info", &[&revision]).await == Some(1.0)
    })
    .await;
    assert_eq!(controller.metric("driftless_function_version", &["function=\"api\""]).await, Some(2.0));

    rig.lambda.update_alias().function_name("shop-test-api").name("live").function_version("1").send().await.unwrap();
    rig.until_answer("test", "api", 2).await;
    let healed = async || controller.metric("driftless_drift_healed_total", &["kind=\"function\""]).await == Some(1.0);
    until("the healing is counted", healed).await;

    assert_eq!(controller.terminate(), Some(0));
    assert!(rig.status("test")["controller"].is_null());
}

#[tokio::test]
async fn reported_drift_shows_in_the_metrics_until_it_is_undone() {
    let rig = Rig::new();
    rig.declare("test: { region: eu-west-1, drift: report }", "functions: { api: { code: api } }");
    rig.code("api", "1");
    rig.ship().await;
    let controller = rig.run("--drift-interval 1s");
    for (memory, drift) in [(512, 1.0), (128, 0.0)] {
        rig.lambda
            .update_function_configuration()
            .function_name("shop-test-api")
            .memory_size(memory)
            .send()
            .await
            .unwrap();
        until("the gauge follows", async || {
            controller.metric("driftless_drift", &["name=\"api\""]).await == Some(drift)
        })
        .await;
    }
}

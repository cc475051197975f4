//! `run`.

use driftless_e2e::Fault;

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

#[tokio::test]
async fn a_throttled_alias_move_is_not_sent_again_after_a_pause() {
    let rig = Rig::new();
    rig.declare(TEST, "functions: { api: { code: api } }");
    rig.code("api", "1");
    rig.ship().await;
    // Enough to outlast the pause being noticed, and too few for the call to be given up.
    let throttle = Fault { count: 16, status: 429, code: "TooManyRequestsException", ..Fault::on("*UpdateAlias") };
    rig.aws.inject(throttle).await;
    rig.code("api", "2");
    rig.commit();
    let controller = rig.run("");
    until("the move is throttled", async || rig.aws.calls().await.iter().any(|call| call.status == 429)).await;
    rig.ok("pause test");
    until("the pause is obeyed", async || controller.log().contains("the phase is Paused")).await;
    assert_eq!(controller.terminate(), Some(0));
    assert_eq!(rig.answer("test", "api").await, Some(1.into()));
}

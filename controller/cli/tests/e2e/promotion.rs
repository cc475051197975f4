//! A commit through test and prod.

use serde_json::json;

use crate::rig::*;

const ONE_FUNCTION: &str = "functions: { api: { code: api } }";

fn pipeline(prod: &str) -> String {
    format!(
        "test: {{ region: eu-west-1, rollout: {{ checks: [{{ invoke: api }}] }} }}\nprod: {{ region: eu-west-1, after: test, {prod} }}"
    )
}

fn is_waiting(rig: &Rig, env: &str, reason: &str) -> bool {
    rig.status(env)["waiting"].as_array().unwrap().iter().any(|waiting| waiting["reason"] == reason)
}

async fn set_alarm(rig: &Rig, state: &str) {
    let body = json!({ "AlarmName": "errors", "StateValue": state, "StateReason": "set by a test" });
    rig.aws.call("000000000000", REGION, "monitoring:GraniteServiceVersion20100801.SetAlarmState", body).await;
}

#[tokio::test]
async fn a_good_commit_reaches_prod_by_itself_once_it_is_approved() {
    let rig = Rig::new();
    rig.declare(
        &pipeline("gates: { soak: 1s, approval: true }, rollout: { canary: [{ weight: 10, for: 1s }], bake: 1s }"),
        ONE_FUNCTION,
    );
    rig.code("api", "0");
    rig.commit();
    let _controller = rig.run("");
    for answer in [1, 2] {
        rig.code("api", &answer.to_string());
        let commit = rig.commit();
        until("prod waits", async || {
            rig.status("test")["revision"] == commit.as_str() && is_waiting(&rig, "prod", "approval")
        })
        .await;
        assert_ne!(rig.answer("prod", "api").await, Some(json!(answer)));
        rig.ok(&format!("approve prod {}", commit.short()));
        until("prod has it", async || rig.status("prod")["revision"] == commit.as_str()).await;
        assert_eq!(rig.answer("prod", "api").await, Some(json!(answer)));
    }
    assert!(rig.ok("history prod").says("approved"));
}

#[tokio::test]
async fn a_failed_check_stops_a_commit_in_test() {
    let rig = Rig::new();
    rig.declare(&pipeline(""), ONE_FUNCTION);
    rig.code("api", "1");
    rig.ship().await;
    rig.code("api", "1 / 0");
    rig.commit();
    assert!(rig.expect(1, "apply").says("invoke: api"));
    for env in ["test", "prod"] {
        assert_eq!(rig.answer(env, "api").await, Some(json!(1)));
    }
    rig.aws.clear_calls().await;
    rig.expect(1, "apply");
    rig.expect(3, "apply --env prod");
    assert_eq!(rig.lambda_writes().await, [""; 0]);
}

#[tokio::test]
async fn an_alarm_ends_a_canary() {
    let rig = Rig::new();
    let alarm = "{ AlarmName: errors, Namespace: Shop, MetricName: Errors, Statistic: Sum, Period: 60, EvaluationPeriods: 1, Threshold: 0, ComparisonOperator: GreaterThanThreshold }";
    rig.write("alarm.yaml", format!("Resources:\n  Errors: {{ Type: 'AWS::CloudWatch::Alarm', Properties: {alarm} }}"));
    let project = format!("{ONE_FUNCTION}\nstacks: {{ alarm: {{ template: alarm.yaml, only: [prod] }} }}");
    rig.declare(&pipeline("rollout: { canary: [{ weight: 10, for: 1h }], alarms: [errors] }"), &project);
    rig.code("api", "1");
    rig.ship().await;

    let controller = rig.run("");
    rig.code("api", "2");
    rig.commit();
    let weight = async || controller.metric("driftless_canary_weight_ratio", &["environment=\"prod\""]).await;
    until("the canary has traffic", async || weight().await == Some(0.1)).await;
    set_alarm(&rig, "ALARM").await;
    until("the release is rejected", async || is_waiting(&rig, "prod", "rejected") && weight().await == Some(0.0))
        .await;
    let alias = rig.lambda.get_alias().function_name("shop-prod-api").name("live").send().await.unwrap();
    let weights = alias.routing_config().and_then(|routing| routing.additional_version_weights());
    assert_eq!((alias.function_version(), weights.map_or(0, |weights| weights.len())), (Some("1"), 0));
}

#[tokio::test]
async fn a_rollback_needs_no_repository_and_holds_against_newer_commits_until_unpin() {
    let rig = Rig::new();
    rig.declare(&pipeline(""), ONE_FUNCTION);
    for answer in ["1", "2"] {
        rig.code("api", answer);
        rig.ship().await;
    }
    let elsewhere = tempfile::tempdir().unwrap();
    expect(0, rig.command("rollback prod --project shop --region eu-west-1").current_dir(elsewhere.path()));
    assert_eq!(rig.answer("prod", "api").await, Some(json!(1)));

    let _controller = rig.run("");
    rig.code("api", "3");
    let commit = rig.commit();
    until("test has it", async || rig.status("test")["revision"] == commit.as_str()).await;
    rig.expect(3, "apply --env prod");
    assert_eq!(rig.answer("prod", "api").await, Some(json!(1)));

    rig.ok("unpin prod");
    rig.until_answer("prod", "api", 3).await;
}

//! examples/shop, as it is.

use serde_json::{Value, json};

use crate::rig::*;

async fn sqs(rig: &Rig, operation: &str, body: Value) -> Value {
    rig.aws.call("000000000000", REGION, &format!("sqs:AmazonSQS.{operation}"), body).await
}

#[tokio::test]
async fn it_deploys_from_nothing_in_one_apply_and_a_second_writes_nothing() {
    let rig = Rig::new();
    rig.copy("examples/shop");
    rig.ship().await;
    let phases = ["test", "preprod", "prod"].map(|env| rig.status(env)["phase"].clone());
    assert_eq!(phases, ["Ready", "Ready", "Waiting"]);
    let answer = rig.answer("test", "api").await.unwrap();
    let table = &rig.ok("env api --env test --format json").json()["TABLE"];
    assert!(answer["body"].as_str().unwrap().contains(table.as_str().unwrap()), "{answer}");

    rig.aws.clear_calls().await;
    rig.ok("apply");
    assert_eq!(rig.aws.writes("").await, [""; 0]);

    let queue = sqs(&rig, "ListQueues", json!({ "QueueNamePrefix": "shop-test" })).await["QueueUrls"][0].clone();
    let sent = sqs(&rig, "SendMessage", json!({ "QueueUrl": queue, "MessageBody": "an order" })).await;
    let is_logged = async || {
        let request = json!({ "logGroupName": "/aws/lambda/shop-test-worker" });
        let logs = rig.aws.call("000000000000", REGION, "logs:Logs_20140328.FilterLogEvents", request).await;
        logs.to_string().contains(sent["MessageId"].as_str().unwrap())
    };
    until("the worker has logged the message", is_logged).await;

    rig.ok("destroy test --yes");
    assert_eq!(sqs(&rig, "ListQueues", json!({ "QueueNamePrefix": "shop-test" })).await["QueueUrls"][0], Value::Null);
}

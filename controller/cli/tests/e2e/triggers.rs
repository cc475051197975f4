//! Real requests, messages and uploads reach the alias.

use std::process::Command;

use serde_json::{Value, json};

use crate::rig::{REGION, Rig, TEST, expect, until};

const DATA: &str = "\
Resources:
  Topic: { Type: AWS::SNS::Topic }
  Bucket: { Type: AWS::S3::Bucket, Properties: { BucketName: uploads } }
  Queue: { Type: AWS::SQS::Queue, Properties: { QueueName: audit } }
Outputs:
  Topic: { Value: !Ref Topic }
  Bucket: { Value: !Ref Bucket }
";
const STACKS: &str = "stacks: { data: { template: data.yaml } }\n";
/// Says which version got which event.
const ECHO: &str = "print('got', context.function_version, event) or \
                    {'statusCode': 200, 'body': context.function_version + ' ' + str(event.get('pathParameters'))}";

/// The value of a Python expression, in which `aws(service)` is a boto3 client on the observer's port.
pub fn boto(rig: &Rig, expression: &str) -> Value {
    let client = format!("boto3.client(service, '{REGION}', endpoint_url='{}')", rig.aws.observer_url());
    let program =
        format!("import boto3, json\naws = lambda service: {client}\nprint(json.dumps({expression}, default=str))");
    expect(0, rig.aws.configure(&mut Command::new(driftless_e2e::python())).args(["-c", &program])).json()
}

/// Through the path that the emulator offers in place of a host name for each API.
pub async fn get(rig: &Rig, path: &str) -> (u16, String) {
    let api = boto(rig, "aws('apigatewayv2').get_apis()['Items'][0]['ApiId']");
    let url = format!("{}/_aws/execute-api/{}/$default{path}", rig.aws.observer_url(), api.as_str().unwrap());
    let response =
        reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap().get(url).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

async fn until_logged(rig: &Rig, key: &str, words: &str) {
    let is_it = |line: &str| line.contains("got 1 ") && line.contains(words);
    until(&format!("version 1 of {key} gets {words}"), async || {
        rig.ok(&format!("logs {key}")).stdout.lines().any(is_it)
    })
    .await;
}

fn with_data() -> Rig {
    let rig = Rig::new();
    rig.write("data.yaml", DATA);
    rig.code("api", ECHO);
    rig
}

#[tokio::test]
async fn a_request_reaches_the_alias_through_new_code_and_a_rollback() {
    let rig = with_data();
    let jwt = "{ jwt: { issuer: 'https://id.invalid', audience: [web] } }";
    let triggers = format!("[{{ http: 'GET /orders/{{id}}' }}, {{ http: GET /admin, auth: {jwt} }}]");
    let http = "http: { auth: none, cors: { origins: ['https://shop.test'] } }";
    rig.declare(TEST, &format!("{http}\nfunctions: {{ api: {{ code: api, triggers: {triggers} }} }}"));
    assert!(rig.ok("plan").says("http: GET /orders/{id}, auth: none"));
    rig.ship().await;
    assert_eq!(get(&rig, "/orders/42").await, (200, "1 {'id': '42'}".to_owned()));
    assert_eq!(get(&rig, "/admin").await.0, 401);

    rig.code("api", &format!("{ECHO} # again"));
    assert_eq!(rig.ship().await, ["UpdateFunctionCode", "UpdateAlias"]);
    assert!(rig.aws.writes("cloudformation:").await.iter().all(|write| write.contains("DetectStackDrift")));
    assert!(get(&rig, "/orders/42").await.1.starts_with("2 "));
    rig.ok("rollback test");
    assert!(get(&rig, "/orders/42").await.1.starts_with("1 "));
}

#[tokio::test]
async fn a_message_and_an_event_reach_the_alias_and_schedules_point_at_it() {
    let rig = with_data();
    let triggers = "[{ sns: '${stack:data.Topic}', filter: { kind: [paid] } }, { eventPattern: { source: [shop] } }, \
                    { schedule: rate(1 day), input: { full: true } }, { schedule: cron(0 9 1 1 ? 2199), timezone: Asia/Tokyo }]";
    rig.declare(
        TEST,
        &format!("{STACKS}functions: {{ api: {{ code: api, logging: {{ retention: 7 }}, triggers: {triggers} }} }}"),
    );
    rig.ship().await;
    rig.ok("plan --exit-code");

    let topic = "aws('sns').list_topics()['Topics'][0]['TopicArn']";
    let attributes = "{'kind': {'DataType': 'String', 'StringValue': kind}}";
    let publish =
        format!("aws('sns').publish(TopicArn={topic}, Message='order ' + kind, MessageAttributes={attributes})");
    boto(&rig, &format!("[{publish} for kind in ('lost', 'paid')]"));
    boto(&rig, "aws('events').put_events(Entries=[{'Source': 'shop', 'DetailType': 'shipped', 'Detail': '{}'}])");
    until_logged(&rig, "api", "order paid").await;
    until_logged(&rig, "api", "shipped").await;
    assert!(!rig.ok("logs api").says("order lost"));

    let alias = "arn:aws:lambda:eu-west-1:000000000000:function:shop-test-api:live";
    let rule = "[it['Name'] for it in aws('events').list_rules()['Rules'] if it.get('ScheduleExpression') == 'rate(1 day)'][0]";
    let target = boto(&rig, &format!("aws('events').list_targets_by_rule(Rule={rule})['Targets'][0]"));
    assert_eq!((&target["Arn"], &target["Input"]), (&json!(alias), &json!(r#"{"full":true}"#)));
    assert_eq!(boto(&rig, "aws('scheduler').list_schedules()['Schedules'][0]['Target']['Arn']"), alias);
    assert_eq!(boto(&rig, "aws('logs').describe_log_groups()['logGroups'][0]['retentionInDays']"), 7);
}

#[tokio::test]
async fn uploads_reach_the_aliases_that_share_a_bucket_with_someones_queue() {
    let rig = with_data();
    rig.declare(TEST, STACKS);
    rig.ship().await;
    let theirs =
        "{'Id': 'audit', 'QueueArn': 'arn:aws:sqs:eu-west-1:000000000000:audit', 'Events': ['s3:ObjectRemoved:*']}";
    let configuration = format!("{{'QueueConfigurations': [{theirs}], 'EventBridgeConfiguration': {{}}}}");
    boto(
        &rig,
        &format!(
            "aws('s3').put_bucket_notification_configuration(Bucket='uploads', NotificationConfiguration={configuration})"
        ),
    );
    let notifications = || {
        let read = "aws('s3').get_bucket_notification_configuration(Bucket='uploads')";
        boto(&rig, &format!("{{key: value for key, value in {read}.items() if key != 'ResponseMetadata'}}"))
    };
    let before = notifications();

    let keys = ["a", "b", "c", "d"];
    let function =
        |key| format!("  {key}: {{ code: api, triggers: [{{ s3: '${{stack:data.Bucket}}', prefix: {key}/ }}] }}\n");
    rig.declare(TEST, &format!("{STACKS}functions:\n{}", keys.map(function).concat()));
    rig.ship().await;
    let edits = rig.aws.writes("s3:").await.into_iter().filter(|write| write.contains(" /uploads"));
    assert_eq!(edits.count(), keys.len(), "none overwrote another");
    boto(&rig, "[aws('s3').put_object(Bucket='uploads', Key=key + '/photo.jpg', Body=b'') for key in 'abcd']");
    for key in keys {
        until_logged(&rig, key, &format!("{key}/photo.jpg")).await;
    }

    let bare = |key| format!("  {key}: {{ code: api }}\n");
    rig.declare(TEST, &format!("{STACKS}functions:\n{}", keys.map(bare).concat()));
    rig.ship().await;
    assert_eq!(notifications(), before);
}

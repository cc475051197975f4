//! `notify`, `events`, and the events themselves.

use driftless_core::notify::signature;
use driftless_core::trail::{Change, Queue};
use serde_json::{Value, json};

use super::*;

fn with_fields(fields: &str) -> MemoryFiles {
    bare(format!("project: shop\nenvironments:\n  test:\n    region: eu-west-1\n    {fields}\n"))
}

#[test]
fn a_receiver_is_one_name_and_never_an_address() {
    for (fields, expected) in [
        ("notify: [{ slack: 'https://hooks.example.com/T0' }]", "addresses and tokens stay out of git"),
        ("notify: [{ webhook: audit, url: 'https://example.com' }]", "url"),
        ("notify: [{ slack: ops, github: shop }]", "must have one of"),
        ("notify: [{ slack: ops }, { slack: OPS }]", "for the second time"),
        ("notify: [{ slack: ops, about: [weather] }]", "weather"),
        ("events: arn:aws:sns:eu-west-1:123456789012:topic", "SQS queue"),
    ] {
        assert_refused(&with_fields(fields), expected);
    }
}

#[test]
fn a_queue_is_given_by_name_arn_or_url() {
    for (text, account, region) in [
        ("trail", None, "eu-west-1"),
        ("arn:aws:sqs:us-east-2:123456789012:trail", Some("123456789012"), "us-east-2"),
        ("https://sqs.us-east-2.amazonaws.com/123456789012/trail", Some("123456789012"), "us-east-2"),
        ("http://localhost:4566/123456789012/trail", Some("123456789012"), "eu-west-1"),
    ] {
        let expected =
            Queue { account: account.map(Into::into), place: driftless_core::Place::new(&region.into(), "trail") };
        assert_eq!(Queue::parse(text, &"eu-west-1".into()), Some(expected), "{text}");
    }
}

#[test]
fn an_event_names_its_resource_however_the_call_did() {
    const API: &str = "arn:aws:lambda:eu-west-1:123456789012:function:api";
    let named = |service: &str, asked: Value, answered: Value| {
        let source = format!("{service}.amazonaws.com");
        let detail = json!({ "eventSource": source, "requestParameters": asked, "responseElements": answered });
        let change = Change::parse(&json!({ "region": "eu-west-1", "detail": detail }).to_string()).unwrap();
        change.addresses.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    };
    for name in ["api", "api:live", "123456789012:function:api", API, &format!("{API}:7")] {
        assert_eq!(named("lambda", json!({ "functionName": name }), Value::Null), "function api");
    }
    assert_eq!(named("lambda", json!({ "resource": API }), Value::Null), "function api");
    assert_eq!(named("lambda", json!({ "uUID": "1" }), json!({ "functionArn": API })), "function api");
    assert_eq!(named("lambda", json!({ "layerName": "common" }), Value::Null), "layer common");
    let stack = json!({ "stackName": "arn:aws:cloudformation:eu-west-1:123456789012:stack/base/1f" });
    assert_eq!(named("cloudformation", stack, Value::Null), "stack base");
    assert_eq!(named("ssm", json!({ "names": ["/a", "/b"] }), Value::Null), "parameter /a, parameter /b");
}

#[test]
fn signatures_match_rfc_4231() {
    let expected = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
    assert_eq!(signature(&"Jefe".into(), b"what do ya want for nothing?"), expected);
}

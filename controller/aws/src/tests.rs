//! Replies that the emulator never gives, played to the real SDK.

use std::collections::VecDeque;

use aws_credential_types::provider::SharedCredentialsProvider;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use driftless_core::Place;
use driftless_core::cloud::{Action, AlarmState, Answer, ErrorKind, LogGroup, Qualifier, Query, Read, Write};
use driftless_core::model::{Mapping, Object};
use driftless_engine::ports::{Bucket, Condition, Identity, Priority, Storage};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::*;

const ACCOUNT: &str = "111111111111";

/// Gives its replies in order, and then none.
#[derive(Clone, Debug, Default)]
struct Script {
    replies: Arc<Mutex<VecDeque<HttpResponse>>>,
    requests: Arc<Mutex<Vec<HttpRequest>>>,
}

impl HttpConnector for Script {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        self.requests.lock().push(request);
        match self.replies.lock().pop_front() {
            Some(reply) => HttpConnectorFuture::ready(Ok(reply)),
            None => HttpConnectorFuture::new(std::future::pending()),
        }
    }
}

impl Script {
    fn header(&self, request: usize, name: &str) -> String {
        self.requests.lock()[request].headers().get(name).unwrap_or_default().to_owned()
    }

    fn json(&self, request: usize) -> Value {
        serde_json::from_slice(self.requests.lock()[request].body().bytes().unwrap()).unwrap()
    }
}

fn reply(status: u16, body: impl ToString) -> HttpResponse {
    HttpResponse::new(status.try_into().unwrap(), body.to_string().into())
}

fn with_header(mut reply: HttpResponse, name: &'static str, value: &'static str) -> HttpResponse {
    reply.headers_mut().insert(name, value);
    reply
}

fn region() -> Region {
    "eu-west-1".into()
}

fn session(replies: impl IntoIterator<Item = HttpResponse>) -> (Session, Script) {
    let script = Script::default();
    script.replies.lock().extend(replies);
    let connector = SharedHttpConnector::new(script.clone());
    let config = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .http_client(http_client_fn(move |_, _| connector.clone()))
        .credentials_provider(SharedCredentialsProvider::new(Credentials::new("own", "test", None, None, "test")));
    let identity = Identity {
        account: ACCOUNT.into(),
        arn: format!("arn:aws:iam::{ACCOUNT}:user/team/ci"),
        user_id: "AIDACI".into(),
    };
    let meter = Aws::new(Config { endpoint: None, quota_scale: 1.0 }).meter;
    (Session::new(without_sdk_retries(config.build()), meter, &region(), identity), script)
}

async fn read(session: &Session, query: Query) -> Result<Answer, CloudError> {
    session.read(&Read { place: Place::new(&region(), "api"), query }, Priority::Rollout).await
}

async fn write(session: &Session, action: Action) -> Result<(), CloudError> {
    let write = Write { place: Place::new(&region(), "api"), action };
    session.write(&write, Priority::Rollout, &|| Ok(())).await.map(drop)
}

#[test]
fn a_quota_scale_is_a_positive_number_and_by_default_one() {
    assert_eq!(quota_scale(""), Ok(1.0));
    assert_eq!(quota_scale(" 0.5\n"), Ok(0.5));
    for text in ["0", "-1", "NaN", "inf", "50%", "0,5"] {
        assert_eq!(quota_scale(text), Err(BadQuotaScale(text.to_owned())));
    }
}

#[tokio::test(start_paused = true)]
async fn throttling_is_waited_out_for_a_minute() {
    let ((session, _), start) = (session((0..100).map(|_| reply(429, "{}"))), Instant::now());
    assert_eq!(write(&session, Action::DeleteFunction).await.unwrap_err().kind, ErrorKind::Throttled);
    assert!((60..66).contains(&start.elapsed().as_secs()), "{:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_write_that_gets_no_answer_times_out_and_is_not_sent_again() {
    let (session, script) = session([]);
    let error = write(&session, Action::DeleteFunction).await.unwrap_err();
    assert_eq!((error.kind, &*error.message), (ErrorKind::Unavailable, "no answer in 30 s"));
    assert_eq!(script.requests.lock().len(), 1);
}

#[tokio::test]
async fn unreadable_tags_and_variables_are_denied_and_left_out_of_the_listing() {
    let error = json!({ "ErrorCode": "AccessDeniedException", "Message": "no" });
    let locked = json!({ "FunctionName": "locked", "CodeSha256": "a", "Environment": { "Error": error } });
    let open = json!({ "FunctionName": "open", "CodeSha256": "a" });
    let replies = [
        json!({ "Configuration": open, "TagsError": error }),
        json!({ "Configuration": locked }),
        json!({ "Functions": [locked, open] }),
    ];
    let (session, _) = session(replies.map(|body| reply(200, body)));
    for action in ["lambda:ListTags", "kms:Decrypt"] {
        let error = read(&session, Query::Function(Qualifier::Latest)).await.unwrap_err();
        assert_eq!((error.kind, &*error.action), (ErrorKind::Denied, action));
    }
    let listed = session.list_functions(&region(), Priority::Check).await.unwrap();
    assert_eq!(Vec::from_iter(listed.keys()), ["open"]);
}

fn assumed(key: &str, minutes: i64) -> HttpResponse {
    let expiry = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(minutes);
    let body = format!(
        "<AssumeRoleResponse><AssumeRoleResult><AssumedRoleUser><AssumedRoleId>id</AssumedRoleId>\
         <Arn>arn:aws:sts::222222222222:assumed-role/deploy/driftless-ci</Arn></AssumedRoleUser><Credentials>\
         <AccessKeyId>{key}</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>\
         <Expiration>{expiry:.0}</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"
    );
    reply(200, body)
}

fn refused() -> HttpResponse {
    reply(403, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>")
}

async fn deploy_role(caller: Session) -> Session {
    sign_in::as_role(caller.into(), &region(), "arn:aws:iam::222222222222:role/deploy").await.unwrap()
}

fn lambda_error(status: u16, code: &'static str) -> HttpResponse {
    with_header(reply(status, "{}"), "x-amzn-errortype", code)
}

#[tokio::test]
async fn a_session_that_cannot_be_renewed_is_used_while_it_lasts() {
    let (caller, script) = session([assumed("old", 10), refused(), reply(204, "")]);
    write(&deploy_role(caller).await, Action::DeleteFunction).await.unwrap();
    assert!(script.header(2, "authorization").contains("Credential=old/"));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_is_refused_for_its_signature_is_signed_once_more_by_the_servers_clock() {
    let skewed =
        || with_header(lambda_error(403, "InvalidSignatureException"), "date", "Thu, 01 Jan 2099 12:00:00 GMT");
    let (session, script) = session([skewed(), reply(204, ""), skewed(), skewed()]);
    write(&session, Action::DeleteFunction).await.unwrap();
    assert!(script.header(1, "x-amz-date").starts_with("20990101"));
    assert_eq!(write(&session, Action::DeleteFunction).await.unwrap_err().kind, ErrorKind::Credentials);
}

#[tokio::test]
async fn a_log_group_is_found_after_an_empty_page_and_a_token_that_repeats_ends_the_list() {
    let empty = || json!({ "logGroups": [], "nextToken": "more" });
    let found = json!({ "logGroups": [{ "logGroupName": "shop", "retentionInDays": 7 }], "nextToken": "rest" });
    let (session, _) = session([empty(), found, empty(), empty()].map(|body| reply(200, body)));
    for expected in [Some(LogGroup { retention: Some(7) }), None] {
        assert_eq!(read(&session, Query::LogGroup("shop".into())).await, Ok(Answer::LogGroup(expected)));
    }
}

#[tokio::test]
async fn a_log_alarm_has_a_state_too() {
    // CBOR, in which a text of under 24 bytes starts with 0x60 and its length.
    let alarms = b"\xa1\x69LogAlarms\x81\xa2\x69AlarmName\x66errors\x6aStateValue\x65ALARM";
    let cbor = |body: &[u8]| {
        with_header(HttpResponse::new(200.try_into().unwrap(), body.into()), "smithy-protocol", "rpc-v2-cbor")
    };
    let (session, script) = session([cbor(b"\xa0"), cbor(alarms)]);
    let states = session.alarms(&region(), &["errors".into()]).await;
    assert_eq!(states, Ok([("errors".into(), AlarmState::Firing)].into()));
    assert!(String::from_utf8_lossy(script.requests.lock()[1].body().bytes().unwrap()).contains("LogAlarm"));
}

#[tokio::test]
async fn a_role_is_assumed_again_before_it_expires_and_a_refusal_is_reported() {
    let replies = [assumed("old", -60), refused(), assumed("new", 60), reply(204, ""), reply(204, "")];
    let (caller, script) = session(replies);
    let role = deploy_role(caller).await;
    let error = write(&role, Action::DeleteFunction).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Credentials);
    assert!(error.message.starts_with("sts:AssumeRole on arn:aws:iam::222222222222:role/deploy"), "{error}");
    for _ in 0..2 {
        write(&role, Action::DeleteFunction).await.unwrap();
    }
    assert!(script.header(2, "authorization").contains("Credential=own/"));
    assert!(script.header(4, "authorization").contains("Credential=new/"));
    assert!(script.requests.lock()[0].body().bytes().unwrap().ends_with(b"RoleSessionName=driftless-ci"));
}

#[tokio::test]
async fn a_download_follows_its_bucket_to_another_region_and_remembers_it() {
    let moved =
        with_header(reply(301, "<Error><Code>PermanentRedirect</Code></Error>"), "x-amz-bucket-region", "us-west-2");
    let (session, script) = session([moved, reply(200, "zip"), reply(404, "<Error><Code>NoSuchKey</Code></Error>")]);
    let (object, file) =
        (Object { bucket: "builds".into(), key: "api.zip".into() }, tempfile::NamedTempFile::new().unwrap());
    assert_eq!(session.download(&object, file.path(), 3).await, Ok(true));
    assert_eq!(std::fs::read(&file).unwrap(), b"zip");
    assert_eq!(session.download(&object, file.path(), 3).await, Ok(false));
    assert!(script.header(2, "authorization").contains("/us-west-2/s3/"));
}

#[tokio::test]
async fn every_call_on_our_bucket_names_its_owner() {
    let (session, script) = session((0..5).map(|_| reply(403, "<Error><Code>AccessDenied</Code></Error>")));
    let (bucket, file) = (&Bucket { name: "ours".into(), region: region() }, tempfile::NamedTempFile::new().unwrap());
    let errors = [
        session.get(bucket, "key", None).await.err(),
        session.put(bucket, "key", "".into(), &Condition::Absent).await.err(),
        session.upload(bucket, "key", file.path()).await.err(),
        session.list(bucket, "").await.err(),
        session.delete(bucket, &["key".into()]).await.err(),
    ];
    for (index, error) in errors.into_iter().enumerate() {
        assert_eq!(error.unwrap().kind, ErrorKind::Denied);
        assert_eq!(script.header(index, "x-amz-expected-bucket-owner"), ACCOUNT);
    }
}

#[tokio::test]
async fn a_version_that_cannot_start_fails_its_check_and_one_that_is_not_ready_is_waited_for() {
    for (status, code, is_broken) in [
        (502, "KMSAccessDeniedException", true),
        (403, "EFSMountFailureException", true),
        (408, "EFSMountTimeoutException", true),
        (400, "SnapStartException", true),
        (502, "ResourceNotReadyException", false),
        (502, "EC2ThrottledException", false),
        (409, "SnapStartNotReadyException", false),
        (409, "ResourceConflictException", false),
    ] {
        let (session, _) = session([lambda_error(status, code)]);
        let invocation = session.invoke(&Place::new(&region(), "api"), driftless_core::Version(1), "{}").await;
        let expected = if is_broken { Ok(Some(code.to_owned())) } else { Err(ErrorKind::Unavailable) };
        assert_eq!(invocation.map(|it| it.error).map_err(|error| error.kind), expected, "{code}");
    }
}

#[tokio::test]
async fn a_kafka_mapping_reads_back_as_it_was_sent_with_its_encrypted_filters() {
    let mapping: Mapping = serde_json::from_value(json!({
        "source": "kafka://a:9092,b:9092", "topic": "orders", "filters": [{ "value": ["new"] }],
        "access": { "VPC_SUBNET": ["subnet:1", "subnet:2"] },
    }))
    .unwrap();
    let (session, script) = session([reply(202, "{}")]);
    write(&session, Action::CreateMapping { alias: "live".into(), mapping: mapping.clone().into() }).await.unwrap();
    let mut live = script.json(0);
    assert_eq!((&live["StartingPosition"], &live["ParallelizationFactor"]), (&json!("LATEST"), &Value::Null));

    let filters = json!({ "FilterCriteria": live["FilterCriteria"].take() });
    live["UUID"] = json!("id");
    live["State"] = json!("Creating");
    live["KMSKeyArn"] = json!("arn:key");
    live["FunctionArn"] = json!(format!("arn:aws:lambda:eu-west-1:{ACCOUNT}:function:api:live"));
    live["SelfManagedKafkaEventSourceConfig"] = json!({ "ConsumerGroupId": "id" });
    live["SelfManagedEventSource"]["Endpoints"]["KAFKA_BOOTSTRAP_SERVERS"].as_array_mut().unwrap().reverse();
    script.replies.lock().extend([reply(200, json!({ "EventSourceMappings": [live] })), reply(200, filters)]);
    let expected = driftless_core::cloud::LiveMapping { id: "id".into(), mapping, busy: true };
    assert_eq!(read(&session, Query::Mappings(Some("live".into()))).await, Ok(Answer::Mappings(vec![expected])));
}

#[tokio::test]
async fn a_kafka_option_that_leaves_git_is_reset_and_one_that_was_never_set_is_not_sent() {
    let resets = json!({
        "MaximumBatchingWindowInSeconds": 0, "MaximumRetryAttempts": -1, "MaximumRecordAgeInSeconds": -1,
        "BisectBatchOnFunctionError": false, "FunctionResponseTypes": [],
    });
    let set = json!({
        "MaximumBatchingWindowInSeconds": 5, "MaximumRetryAttempts": 2, "MaximumRecordAgeInSeconds": 60,
        "BisectBatchOnFunctionError": true, "FunctionResponseTypes": ["ReportBatchItemFailures"],
    });
    for (mut live, expected) in [(set, &resets), (resets.clone(), &Value::Null)] {
        live["UUID"] = json!("id");
        live["FunctionArn"] = json!(format!("arn:aws:lambda:eu-west-1:{ACCOUNT}:function:api:live"));
        let (session, script) = session([reply(200, json!({ "EventSourceMappings": [live] })), reply(202, "{}")]);
        let mapping = Mapping { source: "kafka://a:9092".into(), ..Mapping::default() }.into();
        write(&session, Action::UpdateMapping { id: "id".into(), alias: "live".into(), mapping }).await.unwrap();
        for option in resets.as_object().unwrap().keys() {
            assert_eq!(script.json(1)[option], expected[option], "{option}");
        }
    }
}

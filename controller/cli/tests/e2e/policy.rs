//! `iam-policy`, held to its word by an endpoint that enforces IAM.

use std::process::Command;
use std::sync::Arc;

use driftless_aws::{Aws, Config, Endpoint};
use driftless_e2e::Options;
use driftless_engine::ports::{Cloud, Connector};

use crate::rig::*;

/// An IAM user who has nothing but one printed policy.
pub struct User<'a> {
    rig: &'a Rig,
    keys: [(&'static str, String); 2],
}

impl<'a> User<'a> {
    pub async fn new(rig: &'a Rig, name: &str, arguments: &str) -> Self {
        let policy = rig.ok(&format!("iam-policy --account 000000000000 {arguments}")).stdout;
        rig.aws.query("iam", &[("Action", "CreateUser"), ("UserName", name)]).await;
        let attach =
            [("Action", "PutUserPolicy"), ("UserName", name), ("PolicyName", "driftless"), ("PolicyDocument", &policy)];
        rig.aws.query("iam", &attach).await;
        let reply = rig.aws.query("iam", &[("Action", "CreateAccessKey"), ("UserName", name)]).await;
        let field = |tag: &str| reply.split(&format!("{tag}>")).nth(1).unwrap().trim_end_matches("</").to_owned();
        Self {
            rig,
            keys: [("AWS_ACCESS_KEY_ID", field("AccessKeyId")), ("AWS_SECRET_ACCESS_KEY", field("SecretAccessKey"))],
        }
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.rig.command(line);
        command.envs(self.keys.clone());
        command
    }

    pub async fn cloud(&self) -> Arc<dyn Cloud> {
        let [access_key, secret_key] = self.keys.clone().map(|(_, value)| value);
        let endpoint = Endpoint { url: self.rig.aws.url().to_owned(), access_key, secret_key: secret_key.into() };
        let aws = Aws::new(Config { endpoint: Some(endpoint), quota_scale: 1.0 });
        aws.connect(&REGION.into(), None).await.unwrap()
    }
}

pub async fn create_role(rig: &Rig, name: &str, principal: &str) {
    let statement = format!(r#"{{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {principal}}}"#);
    let trust = format!(r#"{{"Version": "2012-10-17", "Statement": [{statement}]}}"#);
    rig.aws.query("iam", &[("Action", "CreateRole"), ("RoleName", name), ("AssumeRolePolicyDocument", &trust)]).await;
}

#[tokio::test]
async fn the_shop_lives_its_whole_life_under_the_printed_policies() {
    let rig = Rig::with(Options { iam: true, ..Options::QUICK });
    rig.copy("examples/shop");
    rig.commit();
    let test = User::new(&rig, "test", "--env test").await;
    let reader = User::new(&rig, "reader", "--env test --read-only").await;
    let approver = User::new(&rig, "approver", "--env prod --approver").await;
    let (preprod, prod) =
        (User::new(&rig, "preprod", "--env preprod").await, User::new(&rig, "prod", "--env prod").await);

    expect(0, &mut test.command("apply --env test"));
    rig.write("layers/common/python/extra.py", "");
    rig.code("services/worker/src", "2");
    let commit = rig.commit();
    expect(3, &mut reader.command("plan --env test --exit-code"));
    assert!(expect(1, &mut reader.command("apply --env test")).says("allow s3:PutObject"));
    expect(0, &mut test.command("apply --env test"));
    assert!(expect(1, &mut test.command("apply --env preprod")).says("allow s3:GetObject"));
    expect(0, &mut preprod.command("apply --env preprod"));

    expect(3, &mut prod.command("apply --env prod"));
    expect(0, &mut approver.command(&format!("approve prod {commit}")));
    expect(0, &mut prod.command(&format!("promote prod {commit} --now --reason test")));
    expect(1, &mut approver.command("apply --env prod"));
    expect(0, &mut prod.command("apply --env prod"));

    rig.lambda.update_function_configuration().function_name("shop-test-api").timeout(77).send().await.unwrap();
    for line in ["apply --env test", "rollback test", "status --env test", "destroy test --yes"] {
        expect(0, &mut test.command(line));
    }
    assert_eq!(rig.answer("test", "api").await, None);
}

#[tokio::test]
async fn every_kind_of_wiring_is_made_changed_and_deleted_under_the_printed_policy() {
    let rig = Rig::with(Options { iam: true, ..Options::QUICK });
    rig.write(
        "data.yaml",
        "Resources:
  Queue: { Type: AWS::SQS::Queue, Properties: { QueueName: orders } }
  Bucket: { Type: AWS::S3::Bucket, Properties: { BucketName: uploads } }",
    );
    create_role(&rig, "app", r#"{"Service": "lambda.amazonaws.com"}"#).await;
    let declare = |number: u32| {
        let project = format!(
            "stacks: {{ data: {{ template: data.yaml, terminationProtection: true }} }}
layers: {{ lib: {{ code: api }} }}
parameters: {{ mode: {{ name: /mode, value: v{number}, tags: {{ tag{number}: x }} }} }}
functions:
  api:
    code: api
    name: fixed
    dependsOn: [stack:data]
    layers: ['${{layer:lib}}']
    tags: {{ tag{number}: x }}
    reservedConcurrency: {number}
    provisionedConcurrency: {number}
    async: {{ retries: {number} }}
    url: {{ auth: NONE, cors: {{ maxAge: {number} }} }}
    permissions: [{{ principal: '11111111111{number}' }}]
    logging: {{ retention: {days} }}
    triggers: [{{ source: 'arn:aws:sqs:eu-west-1:000000000000:orders', batchSize: {number} }}, {{ s3: uploads }}]",
            days = number * 7
        );
        rig.declare("test: { region: eu-west-1, keep: 1 }", &project);
        rig.code("api", &number.to_string());
        rig.commit();
    };
    declare(1);
    let deployer = User::new(&rig, "deployer", "--env test").await;
    let reader = User::new(&rig, "reader", "--env test --read-only").await;
    expect(0, &mut deployer.command("apply"));
    expect(0, &mut reader.command("plan --exit-code"));
    declare(2);
    expect(0, &mut deployer.command("apply"));

    rig.declare(TEST, "stacks: { data: { template: data.yaml, terminationProtection: true } }\nfunctions: { api: { code: api, name: fixed } }");
    let commit = rig.commit();
    for line in [&format!("approve test {commit} --destructive"), "apply", "destroy test --yes"] {
        expect(0, &mut deployer.command(line));
    }
    let calls = rig.aws.calls().await;
    assert!(!calls.iter().any(|call| call.status == 403 && call.op.starts_with("lambda:")), "{calls:#?}");
    assert_eq!(rig.lambda.list_functions().send().await.unwrap().functions(), []);
}

#[tokio::test]
async fn the_only_iam_action_is_passing_the_role_and_no_action_is_a_wildcard() {
    let rig = Rig::new();
    rig.copy("examples/shop");
    let policy = rig.ok("iam-policy --env prod --account 000000000000").json();
    let statements = policy["Statement"].as_array().unwrap();
    let actions: Vec<&str> =
        statements.iter().flat_map(|it| it["Action"].as_array().unwrap()).flat_map(|it| it.as_str()).collect();
    assert_eq!(
        actions.iter().filter(|it| it.starts_with("iam:") || it.contains('*')).collect::<Vec<_>>(),
        [&"iam:PassRole"]
    );
    let unscoped = statements.iter().filter(|it| it["Resource"][0] == "*" && it["Condition"].is_null());
    let is_read = |action: &&str| [":List", ":Describe", ":BatchDescribe"].iter().any(|verb| action.contains(verb));
    let unscoped = unscoped.flat_map(|it| it["Action"].as_array().unwrap()).flat_map(|it| it.as_str());
    assert_eq!(unscoped.filter(|action| !is_read(action)).collect::<Vec<_>>(), [""; 0]);
    assert!(policy.to_string().contains("/shop/prod/*"), "a Kubernetes resource claims its environment");
    assert!(policy.to_string().len() < 6_144, "IAM's limit for a managed policy");
    assert_eq!(rig.aws.calls().await.len(), 0);
}

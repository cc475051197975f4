//! What the printed policies refuse, on an endpoint that enforces IAM.

use driftless_core::cloud::{Action, CloudError, ErrorKind, Qualifier, Query, Read, StackAction, Write};
use driftless_core::{Place, Version};
use driftless_e2e::Options;
use driftless_engine::ports::{Bucket, Condition, Priority};
use serde_json::json;

use crate::policy::{User, create_role};
use crate::rig::*;

async fn rig() -> Rig {
    let rig = Rig::with(Options { iam: true, ..Options::QUICK });
    create_role(&rig, "app", r#"{"Service": "lambda.amazonaws.com"}"#).await;
    rig
}

fn is_denied<T>(outcome: Result<T, CloudError>) -> bool {
    outcome.is_err_and(|error| error.kind == ErrorKind::Denied)
}

#[tokio::test]
async fn an_approver_can_only_approve_and_only_in_their_own_name() {
    let rig = rig().await;
    rig.declare("prod: { region: eu-west-1, gates: { approval: true } }", "functions: { api: { code: api } }");
    rig.code("api", "1");
    let commit = rig.commit();
    rig.expect(3, "apply --env prod");
    let alice = User::new(&rig, "alice", "--env prod --approver").await;
    let bob = User::new(&rig, "bob", "--env prod --approver").await;
    expect(0, &mut alice.command(&format!("approve prod {commit}")));
    for line in ["pin prod HEAD", "promote prod HEAD --reason x", "rollback prod HEAD", "pause prod", "retry prod"] {
        assert!(expect(1, &mut bob.command(line)).says("s3:PutObject"), "{line}");
    }

    let (cloud, name) = (bob.cloud().await, "driftless-000000000000-eu-west-1".to_owned());
    let bucket = Bucket { name, region: REGION.into() };
    let given = cloud.list(&bucket, "shop/prod/controls/").await.unwrap();
    assert!(given.len() == 1 && is_denied(cloud.delete(&bucket, &given).await));
    let in_her_name = format!("shop/prod/controls/approvals/{}/alice/1.json", cloud.identity().user_id);
    for key in [&given[0], &in_her_name, "shop/prod/controls.json", "shop/prod/last-command", "shop/prod/state.json"] {
        assert!(is_denied(cloud.put(&bucket, key, "{}".into(), &Condition::Absent).await), "{key}");
    }

    // A role's session has no user name.
    create_role(&rig, "approvers", r#"{"AWS": "arn:aws:iam::000000000000:root"}"#).await;
    let policy = rig.ok("iam-policy --env prod --approver").stdout;
    let attach =
        [("Action", "PutRolePolicy"), ("RoleName", "approvers"), ("PolicyName", "p"), ("PolicyDocument", &policy)];
    rig.aws.query("iam", &attach).await;
    let role = "arn:aws:iam::000000000000:role/approvers";
    rig.ok(&format!("approve prod {commit} --project shop --region eu-west-1 --role {role}"));

    rig.ok("apply --env prod");
    let history = rig.ok("history prod --format json").json();
    let commands = history["history"].as_array().unwrap().iter().filter(|entry| entry["userId"].is_string());
    assert_eq!(
        commands.map(|entry| entry["by"].as_str().unwrap()).collect::<Vec<_>>(),
        ["arn:aws:iam::000000000000:user/alice", "arn:aws:sts::000000000000:assumed-role/approvers/driftless-root"]
    );
}

#[tokio::test]
async fn an_operator_gives_commands_that_others_carry_out() {
    let rig = rig().await;
    rig.declare(TEST, "functions: { api: { code: api } }");
    for version in ["1", "2", "3"] {
        rig.code("api", version);
        rig.ship().await;
    }
    let operator = User::new(&rig, "operator", "--env test --operator").await;
    expect(1, &mut operator.command("destroy test --yes"));
    assert!(expect(1, &mut operator.command("rollback test")).says("it stands"));
    assert_eq!(rig.answer("test", "api").await, Some(json!(3)));

    let _controller = rig.run("");
    rig.until_answer("test", "api", 2).await;
    until("the controller is at rest", async || {
        let status = rig.status("test");
        status["controller"].is_string() && status["rollingOut"].is_null()
    })
    .await;
    expect(0, &mut operator.command("rollback test"));
    assert_eq!(rig.answer("test", "api").await, Some(json!(1)));
    for line in ["pause test", "resume test", "retry test", "unpin test", "history test"] {
        expect(0, &mut operator.command(line));
    }
}

#[tokio::test]
async fn a_policy_reaches_no_environment_sandbox_or_project_whose_name_continues_its_own() {
    let rig = rig().await;
    let resources = "stacks: { data: { template: data.yaml } }
layers: { lib: { code: api } }
parameters: { mode: { value: x } }
functions:
  api: { code: api, logging: { retention: 7 } }";
    rig.write("data.yaml", "Resources: { Queue: { Type: AWS::SQS::Queue } }");
    rig.code("api", "1");
    let region = "{ region: eu-west-1";
    rig.declare(&format!("prod: {region} }}\nprod-eu: {region} }}\ndev: {region}, sandbox: true }}"), resources);
    rig.ship().await;
    rig.ok("apply --env dev --as alice");
    let other = format!(
        "project: shop-prod\nenvironments: {{ us: {region} }} }}\n\
         functions: {{ api: {{ code: ../api, runtime: python3.12, handler: app.handler, role: '{ROLE}' }} }}"
    );
    rig.write("other/driftless.yaml", other);
    rig.commit();
    rig.ok("apply --path other");

    for (env, neighbour) in [("prod", "prod-eu"), ("dev", "dev-alice"), ("prod", "prod-us")] {
        let user = User::new(&rig, neighbour, &format!("--env {env}")).await;
        expect(0, &mut user.command(&format!("apply --env {env}")));
        let (cloud, place) = (user.cloud().await, |name: String| Place::new(&REGION.into(), name));
        let function = format!("shop-{neighbour}-api");
        let read = Read { place: place(function.clone()), query: Query::Function(Qualifier::Latest) };
        assert!(is_denied(cloud.read(&read, Priority::Check).await), "{neighbour}");
        let mut writes = vec![
            ("api", Action::DeleteFunction),
            ("api", Action::DeleteVersion(Version(1))),
            ("api", Action::UntagFunction(["driftless:owner".to_owned()].into())),
        ];
        if neighbour != "prod-us" {
            writes.extend([
                ("api", Action::SetRetention { group: format!("/aws/lambda/{function}"), days: Some(1) }),
                ("lib", Action::DeleteLayer(Version(1))),
                ("mode", Action::DeleteParameter),
                ("data", Action::Stack(StackAction::Delete { id: format!("shop-{neighbour}-data") })),
            ]);
        }
        for (key, action) in writes {
            let write = Write { place: place(format!("shop-{neighbour}-{key}")), action };
            assert!(is_denied(cloud.write(&write, Priority::Rollout, &|| Ok(())).await), "{write:?}");
        }
    }
}

#[tokio::test]
async fn a_policy_covers_a_new_function_what_has_left_git_and_every_upstream() {
    let rig = rig().await;
    let environments =
        "a: { region: eu-west-1 }\na-b: { region: eu-west-1, after: a }\nc: { region: eu-west-1, after: a-b }";
    rig.declare(
        environments,
        "functions: { api: { code: api, async: { retries: 1 } }, old: { code: api, name: old } }",
    );
    rig.code("api", "1");
    rig.commit();
    rig.ok("apply --env a");
    assert!(rig.ok("iam-policy --env c").stdout.contains("/shop/a/state.json"));

    rig.declare(environments, "functions: { api: { code: api } }");
    rig.commit();
    assert!(!rig.ok("iam-policy --env a --commits 0").stdout.contains("function:old"));
    let user = User::new(&rig, "a", "--env a").await;
    rig.declare(environments, "functions: { api: { code: api }, billing: { code: api } }");
    rig.commit();
    for line in ["apply --env a", "rollback a"] {
        expect(0, &mut user.command(line));
    }
}

#[tokio::test]
async fn a_renamed_project_waits_under_its_new_policy_until_the_command_that_it_names_has_run() {
    let rig = rig().await;
    rig.declare(TEST, "functions: { api: { code: api } }");
    rig.code("api", "1");
    rig.ship().await;
    let text = std::fs::read_to_string(rig.git.path().join("driftless.yaml")).unwrap();
    rig.write("driftless.yaml", text.replace("project: shop", "project: store"));
    let destroy = "destroy test --project shop --region eu-west-1";
    assert!(rig.expect(3, "plan --exit-code").says(destroy));
    rig.commit();
    let user = User::new(&rig, "store", "--env test").await;
    assert!(expect(3, &mut user.command("apply")).says("still runs function shop-test-api"));
    expect(1, &mut user.command("apply --env test --move"));
    assert_eq!(rig.ok("invoke api").stdout.trim(), "1");

    rig.ok(&format!("{destroy} --yes"));
    expect(0, &mut user.command("apply"));
    let functions = rig.lambda.list_functions().send().await.unwrap();
    assert_eq!(functions.functions().iter().flat_map(|it| it.function_name()).collect::<Vec<_>>(), ["store-test-api"]);
}

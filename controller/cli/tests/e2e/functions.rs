//! `apply`, `plan` and `destroy` on functions.

use driftless_e2e::{Fault, Options};
use serde_json::json;

use crate::rig::*;

const API: &str = "shop-test-api";
const ONE_FUNCTION: &str = "functions: { api: { code: api } }";

async fn deployed(options: Options) -> Rig {
    let rig = Rig::with(options);
    rig.declare(TEST, ONE_FUNCTION);
    rig.code("api", "1");
    assert_eq!(rig.ship().await, ["CreateFunction", "CreateAlias"]);
    rig.aws.clear_calls().await;
    rig
}

#[tokio::test]
async fn each_kind_of_change_reaches_the_alias_with_the_fewest_writes() {
    let rig = deployed(Options::REALISTIC).await;
    assert_eq!(rig.answer("test", "api").await, Some(json!(1)));
    rig.ok("apply");
    assert_eq!(rig.aws.writes("").await, [""; 0]);

    rig.code("api", "os.environ.get('MODE', 2)");
    assert_eq!(rig.ship().await, ["UpdateFunctionCode", "UpdateAlias"]);
    assert_eq!(rig.answer("test", "api").await, Some(json!(2)));

    rig.declare(TEST, "functions: { api: { code: api, environment: { MODE: 1.10 } } }");
    assert_eq!(rig.ship().await, ["UpdateFunctionConfiguration", "PublishVersion", "UpdateAlias"]);
    assert_eq!(rig.answer("test", "api").await, Some(json!("1.10")));

    rig.declare(TEST, "functions: { api: { code: api, environment: { MODE: yes } } }");
    rig.code("api", "os.environ['MODE'] + '!'");
    assert_eq!(rig.ship().await, ["UpdateFunctionConfiguration", "UpdateFunctionCode", "UpdateAlias"]);
    assert_eq!(rig.answer("test", "api").await, Some(json!("yes!")));

    rig.declare(TEST, ONE_FUNCTION);
    rig.code("api", "1");
    assert_eq!(rig.ship().await[0], "UpdateAlias");
    assert_eq!(rig.answer("test", "api").await, Some(json!(1)));
    let versions = rig.lambda.list_versions_by_function().function_name(API).send().await.unwrap();
    assert_eq!(versions.versions().len(), 1 + 4);
}

#[tokio::test]
async fn every_setting_reads_back_as_it_was_written_and_is_cleared_again() {
    let rig = deployed(Options::QUICK).await;
    rig.declare(
        TEST,
        "functions:
  api:
    code: api
    description: Grüße
    architecture: arm64
    memory: 512
    timeout: 20
    ephemeralStorage: 1024
    vpc: { subnets: [subnet-0b, subnet-0a], securityGroups: [sg-01] }
    deadLetter: arn:aws:sqs:eu-west-1:000000000000:dead
    tracing: Active
    logging: { format: JSON, applicationLevel: WARN }
    reservedConcurrency: 3
    tags: { team: shop }",
    );
    for _ in 0..2 {
        assert!(rig.ship().await.contains(&"UpdateAlias".to_owned()));
        rig.ok("plan --exit-code");
        rig.declare(TEST, ONE_FUNCTION);
    }
}

#[tokio::test]
async fn plan_shows_an_uncommitted_change_and_drift_and_apply_heals() {
    let rig = deployed(Options::QUICK).await;
    rig.ok("plan --exit-code");
    rig.lambda.update_function_configuration().function_name(API).timeout(77).send().await.unwrap();
    rig.declare(TEST, "functions: { api: { code: api, memory: 333 } }");
    let plan = rig.expect(3, "plan --exit-code");
    assert!(plan.says("333") && plan.says("77"), "{plan:#?}");
    assert!(rig.expect(1, "apply").says("driftless.yaml"));
    assert_eq!(rig.aws.writes("").await, [""; 0]);

    rig.declare(TEST, ONE_FUNCTION);
    assert_eq!(rig.status("test")["drift"][0]["field"], "timeout");
    assert_eq!(rig.ship().await, ["UpdateFunctionConfiguration"]);
    assert_eq!(rig.status("test")["phase"], "Ready");
}

#[tokio::test]
async fn a_package_too_large_to_send_inline_is_deployed() {
    let rig = Rig::new();
    rig.declare(TEST, ONE_FUNCTION);
    rig.code("api", "os.path.getsize(os.path.join(os.path.dirname(__file__), 'model.bin'))");
    let (mut model, size) = (vec![0; 55 << 20], 55 << 20);
    fastrand::Rng::with_seed(1).fill(&mut model);
    rig.write("api/model.bin", model);
    rig.ship().await;
    assert_eq!(rig.answer("test", "api").await, Some(json!(size)));
}

#[tokio::test]
async fn a_lost_reply_makes_no_second_version() {
    let rig = deployed(Options::QUICK).await;
    for op in ["lambda:UpdateFunctionCode", "lambda:UpdateAlias", "s3:Put"] {
        rig.aws.inject(Fault { applied: true, ..Fault::on(op) }).await;
    }
    rig.code("api", "2");
    rig.ship().await;
    assert_eq!(rig.status("test")["functions"][0]["version"], 2);
}

#[tokio::test]
async fn a_denied_call_and_missing_credentials_say_what_to_do() {
    let rig = deployed(Options::QUICK).await;
    rig.aws
        .inject(Fault { status: 403, code: "AccessDeniedException", ..Fault::on("lambda:UpdateFunctionCode") })
        .await;
    rig.code("api", "2");
    rig.commit();
    let denied = rig.expect(1, "apply");
    assert!(denied.says("allow lambda:UpdateFunctionCode on") && denied.says(API), "{denied:#?}");

    let anonymous = expect(1, rig.command("apply").env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY"));
    assert!(anonymous.says("AWS_PROFILE"), "{anonymous:#?}");
}

#[tokio::test]
async fn bad_input_is_refused_all_at_once_before_any_write() {
    let rig = Rig::new();
    rig.declare(TEST, "functions:\n  api: { code: api, memroy: 256 }\n  worker: { code: nowhere }");
    rig.code("api", "1");
    rig.commit();
    let refusal = rig.expect(1, "apply");
    assert!(refusal.says("memory") && refusal.says("nowhere") && refusal.says("driftless.yaml:6"), "{refusal:#?}");

    rig.declare(TEST, ONE_FUNCTION);
    rig.write(
        "api/model.bin",
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{:064}\nsize 12345\n", 0),
    );
    rig.commit();
    assert!(rig.expect(1, "apply").says("api/model.bin"));
    assert_eq!(rig.aws.writes("").await, [""; 0]);
}

#[tokio::test]
async fn deleting_everything_waits_for_an_approval_and_destroy_asks() {
    let rig = deployed(Options::QUICK).await;
    rig.declare(TEST, "functions: { other: { code: api } }");
    let commit = rig.commit();
    assert!(rig.expect(3, "apply").says(&format!("approve test {} --destructive", commit.short())));
    rig.ok(&format!("approve test {} --destructive", commit.short()));
    rig.ok("apply");
    assert_eq!(rig.answer("test", "api").await, None);

    assert!(!rig.command("destroy test").status().unwrap().success());
    rig.ok("destroy test --yes");
    assert_eq!(rig.lambda.list_functions().send().await.unwrap().functions(), []);
}

#[tokio::test]
async fn a_shallow_clone_of_a_project_in_a_subdirectory_deploys() {
    let rig = Rig::new();
    let project = format!(
        "project: shop\nenvironments: {{ {TEST} }}\nfunctions:\n  api: {{ code: api, runtime: python3.12, handler: app.handler, role: '{ROLE}' }}"
    );
    rig.write("deploy/driftless.yaml", project);
    rig.code("deploy/api", "1");
    rig.commit();
    rig.ok("apply --path deploy");
    for answer in ["2", "3"] {
        rig.code("deploy/api", answer);
        rig.commit();
    }

    let clone = tempfile::tempdir().unwrap();
    let url = format!("file://{}", rig.git.path().display());
    expect(0, std::process::Command::new("git").args(["clone", "-q", "--depth=1", &url]).arg(clone.path()));
    expect(0, rig.command("apply --path deploy").current_dir(clone.path()));
    assert_eq!(rig.answer("test", "api").await, Some(json!(3)));
}

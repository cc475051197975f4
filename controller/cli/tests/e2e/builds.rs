//! examples/typescript, built by esbuild as CI would.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::rig::{Rig, expect, until};
use crate::triggers::boto;

fn missing(rig: &Rig) -> Vec<Value> {
    rig.ok("artifacts --missing --format json").json().as_array().unwrap().clone()
}

fn build_and_upload(rig: &Rig, artifact: &Value) {
    let key = artifact["key"].as_str().unwrap();
    expect(0, Command::new("node").args(["build.mjs", key]).current_dir(rig.git.path()));
    let (bucket, object) = artifact["url"].as_str().unwrap()["s3://".len()..].split_once('/').unwrap();
    boto(
        rig,
        &format!("aws('s3').upload_file({:?}, '{bucket}', '{object}')", rig.git.path().join(format!("dist/{key}.zip"))),
    );
}

#[tokio::test]
async fn the_controller_deploys_when_the_build_arrives_and_an_edit_needs_only_its_own() {
    let rig = Rig::new();
    rig.copy("examples/typescript");
    let modules = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/typescript/node_modules");
    let link = rig.git.path().join("node_modules");
    if !link.exists() {
        std::os::unix::fs::symlink(modules.canonicalize().expect("run scripts/setup"), link).unwrap();
    }
    rig.commit();
    let location = "CreateBucketConfiguration={'LocationConstraint': 'eu-west-1'}";
    boto(&rig, &format!("aws('s3').create_bucket(Bucket='quotes-builds-000000000000', {location})"));
    assert!(rig.ok("plan").says("not built yet"));

    let controller = rig.run("--poll 500ms");
    until("it waits", async || controller.get("/api/v1/status").await.1.contains("not built yet")).await;
    let all = missing(&rig);
    assert_eq!(all[0]["paths"], serde_json::json!(["build.mjs", "libs", "package-lock.json", "services/quote"]));
    all.iter().for_each(|artifact| build_and_upload(&rig, artifact));
    until("it is live", async || controller.get("/api/v1/status").await.1.contains("\"Ready\"")).await;
    let answer = rig.ok(r#"invoke quote --data {"pathParameters":{"count":"2"}}"#).json();
    assert_eq!(answer["body"], r#"{"cents":500}"#);

    let keys = || missing(&rig).iter().map(|it| it["key"].as_str().unwrap().to_owned()).collect::<Vec<_>>();
    assert!(keys().is_empty());
    rig.write("services/receipt/more.ts", "");
    assert_eq!(keys(), ["receipt"]);
    rig.write("libs/more.ts", "");
    assert_eq!(keys(), ["quote", "receipt"]);
}

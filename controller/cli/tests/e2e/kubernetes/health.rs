//! The status as Flux and Argo CD read it.

use std::process::Command;

use itertools::Itertools as _;
use serde_json::{Value, json};

use super::{Namespace, inline, plain};
use crate::rig::expect;

const ARGO_PATCH: &str = include_str!("../../../../../docs/argocd-health.yaml");

/// The rules of kstatus, which Flux's health checks use, for a kind that it does not know.
fn flux(resource: &Value) -> &'static str {
    let status = &resource["status"];
    let conditions = || status["conditions"].as_array().into_iter().flatten();
    let is = |kind: &str, truth: &str| conditions().any(|it| it["type"] == kind && it["status"] == truth);
    let is_behind = status.get("observedGeneration").is_some_and(|it| *it != resource["metadata"]["generation"]);
    match () {
        () if is_behind || is("Reconciling", "True") => "InProgress",
        () if is("Stalled", "True") => "Failed",
        () if is("Ready", "False") => "InProgress",
        () => "Current",
    }
}

/// Runs the script in Argo CD's version of Lua, with no more of the library than it gets there.
fn argo(resource: &Value) -> String {
    let patch: Value = serde_saphyr::from_str(ARGO_PATCH).unwrap();
    let script = patch["data"]["resource.customizations.health.driftless.dev_Environment"].as_str().unwrap();
    let globals = format!("{{ obj = {}, ipairs = ipairs }}", lua(resource));
    let program = format!("io.write(setfenv(function() {script} end, {globals})().status)");
    expect(0, Command::new("lua5.1").args(["-e", &program])).stdout
}

fn lua(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("{{ {} }}", items.iter().map(lua).format(", ")),
        Value::Object(map) => {
            format!("{{ {} }}", map.iter().map(|(key, it)| format!("[{key:?}] = {}", lua(it))).format(", "))
        }
        scalar => scalar.to_string(),
    }
}

#[tokio::test]
async fn flux_and_argo_cd_call_it_healthy_only_while_what_it_asks_for_is_live() {
    let own = Namespace::new("health");
    let release = own.install("");
    let reads_as = |by_flux: &str, by_argo: &str| {
        let resource = own.get("environment/test");
        assert_eq!((flux(&resource), argo(&resource).as_str()), (by_flux, by_argo), "{resource:#}");
    };
    own.apply("test", &plain("1"));
    reads_as("InProgress", "Progressing");
    let controller = release.start("");
    own.ready("test");
    reads_as("Current", "Healthy");

    assert_eq!(controller.terminate(), Some(0));
    own.apply("test", &inline("2", json!({ "paused": true })));
    reads_as("InProgress", "Progressing");
    let _controller = release.start("--drift-interval 1s");
    own.phase("test", "Paused");
    reads_as("InProgress", "Suspended");

    own.apply("test", &inline("2", json!({ "drift": "report" })));
    own.ready("test");
    release.rig.lambda.delete_alias().function_name("shop-test-api").name("live").send().await.unwrap();
    own.phase("test", "Drifted");
    reads_as("InProgress", "Degraded");

    own.apply("test", &inline("3", json!({ "gates": { "approval": true } })));
    own.becomes("test", "Reconciling", "Approval");
    reads_as("InProgress", "Progressing");

    own.apply("test", &inline("3", json!({ "account": "999999999999" })));
    own.becomes("test", "Stalled", "its definition moves it");
    reads_as("Failed", "Degraded");
}

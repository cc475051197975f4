//! The chart on a real API server, and the binary with its ServiceAccount's token. Each test has a namespace.

mod chart;
mod credentials;
mod health;
mod inline;
mod moving;
mod replicas;
mod source;
mod tenants;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use driftless_e2e::Cluster;
use serde_json::{Value, json};

use crate::rig::{Controller, REGION, ROLE, Rig};

const PATIENCE: Duration = Duration::from_secs(120);

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start();
    for line in [
        "helm install driftless charts/driftless",
        "kubectl wait --for=condition=Established --timeout=120s crd/environments.driftless.dev",
    ] {
        cluster.run(line.split(' '), "").unwrap();
    }
    cluster
});

#[derive(Clone, Copy)]
struct Namespace(&'static str);

/// A release of the chart, and an emulated AWS.
struct Release {
    rig: Rig,
    kubeconfig: PathBuf,
}

impl Release {
    fn start(&self, arguments: &str) -> Controller {
        Controller::start(&mut self.command(arguments))
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command =
            self.rig.command(format!("run --kubernetes --listen 127.0.0.1:0 --poll 1s {arguments}").trim());
        command.env("KUBECONFIG", &self.kubeconfig);
        command
    }
}

impl Namespace {
    fn new(name: &'static str) -> Self {
        CLUSTER.run(["kubectl", "create", "namespace", name], "").unwrap();
        Self(name)
    }

    /// `line` is split at its spaces.
    fn attempt(self, line: &str, input: &str) -> Result<String, String> {
        CLUSTER.run(line.split_whitespace().chain(["-n", self.0]), input)
    }

    #[track_caller]
    fn run(self, line: &str) -> String {
        self.attempt(line, "").unwrap()
    }

    fn install(self, values: &str) -> Release {
        self.run(&format!("helm install driftless charts/driftless {values}"));
        Release { rig: Rig::new(), kubeconfig: CLUSTER.kubeconfig_of(self.0, "driftless") }
    }

    fn offer(self, name: &str, spec: &Value) -> Result<String, String> {
        let metadata = json!({ "name": name });
        let resource = json!({ "apiVersion": "driftless.dev/v1alpha1", "kind": "Environment", "metadata": metadata, "spec": spec });
        self.attempt("kubectl apply -f -", &resource.to_string())
    }

    #[track_caller]
    fn apply(self, name: &str, spec: &Value) {
        self.offer(name, spec).unwrap();
    }

    fn set_secret(self, name: &str, data: Value) {
        let secret = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": data });
        self.attempt("kubectl apply -f -", &secret.to_string()).unwrap();
    }

    fn get(self, what: &str) -> Value {
        serde_json::from_str(&self.run(&format!("kubectl get {what} -o json"))).unwrap()
    }

    #[track_caller]
    fn until(self, what: &str, is_met: impl Fn(&Value) -> bool) -> Value {
        let start = Instant::now();
        loop {
            let found = self.get(what);
            if is_met(&found) {
                return found;
            }
            assert!(start.elapsed() < PATIENCE, "gave up waiting at {found:#}");
            std::thread::sleep(Duration::from_millis(400));
        }
    }

    /// Waits until the condition `kind` is true of the latest generation and says `words`. Returns the status. Every
    /// status that it sees on the way must be free of contradictions.
    #[track_caller]
    fn becomes(self, name: &str, kind: &str, words: &str) -> Value {
        let mut resource = self.until(&format!("environment/{name}"), |resource| {
            let status = &resource["status"];
            let all = status["conditions"].as_array().map_or(&[][..], Vec::as_slice);
            let holding: Vec<_> = all.iter().filter(|it| it["status"] == "True").collect();
            assert!(holding.len() <= 1, "{status:#}");
            assert!(all.iter().all(|it| it["observedGeneration"] == status["observedGeneration"]), "{status:#}");
            status["observedGeneration"] == resource["metadata"]["generation"]
                && holding.iter().any(|it| it["type"] == kind && it.to_string().contains(words))
        });
        resource["status"].take()
    }

    #[track_caller]
    fn ready(self, name: &str) -> Value {
        self.becomes(name, "Ready", "")
    }

    #[track_caller]
    fn phase(self, name: &str, phase: &str) {
        self.until(&format!("environment/{name}"), |resource| resource["status"]["phase"] == phase);
    }

    #[track_caller]
    fn event(self, name: &str, reason: &str) {
        let events = format!("events --field-selector involvedObject.name={name},reason={reason}");
        self.until(&events, |events| events["items"].get(0).is_some());
    }

    fn annotate(self, name: &str, annotation: &str, value: &str) {
        self.run(&format!("kubectl annotate --overwrite environment/{name} driftless.dev/{annotation}={value}"));
    }
}

/// The project `shop`, whose function `api` returns a Python expression, with `more` fields.
fn inline(expression: &str, more: Value) -> Value {
    let mut spec = json!({
        "project": "shop",
        "region": REGION,
        "defaults": { "runtime": "python3.12", "handler": "app.handler", "role": ROLE },
        "functions": { "api": { "code": "api" } },
        "files": { "api/app.py": format!("import os\n\ndef handler(event, context):\n    return {expression}\n") },
    });
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    spec
}

fn plain(expression: &str) -> Value {
    inline(expression, json!({}))
}

fn attempted(status: &Value) -> &str {
    status["attemptedRevision"].as_str().unwrap()
}

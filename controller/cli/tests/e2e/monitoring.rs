//! A real Prometheus, promtool and Grafana's schema, against the metrics, the rules and the dashboard.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use driftless_e2e::{ACCOUNT, Fault};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::rig::*;

const DASHBOARD: &str = "charts/driftless/files/dashboard.json";
const RULES: &str = "charts/driftless/files/rules.yaml";
pub const EDITOR: &str = "arn:aws:sts::000000000000:assumed-role/admin/console";

fn path(from_root: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(from_root)
}

fn read(from_root: &str) -> String {
    fs::read_to_string(path(from_root)).unwrap()
}

/// One that scripts/setup has installed.
fn tool(from_target: &str) -> Command {
    let program = path("target").join(from_target);
    assert!(program.exists(), "there is no {}: run scripts/setup", program.display());
    Command::new(program)
}

struct Prometheus {
    process: Child,
    address: String,
    directory: TempDir,
}

impl Prometheus {
    fn scraping(target: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let job = json!({ "job_name": "driftless", "static_configs": [{ "targets": [target] }] });
        let config =
            json!({ "global": { "scrape_interval": "1s" }, "scrape_configs": [job], "rule_files": [path(RULES)] });
        fs::write(directory.path().join("prometheus.yml"), config.to_string()).unwrap();
        let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut command = tool("prometheus/usr/bin/prometheus");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address", &address]);
        Self { process: command.current_dir(&directory).stderr(Stdio::null()).spawn().unwrap(), address, directory }
    }

    /// Each series' value by its labels, written `name=value name=value`. Empty until Prometheus is up.
    async fn query(&self, query: &str) -> BTreeMap<String, f64> {
        let url = url::Url::parse_with_params(&format!("http://{}/api/v1/query", self.address), [("query", query)]);
        let reply = match client().get(url.unwrap()).send().await {
            Ok(reply) if reply.status() != 503 => reply.json::<Value>().await.unwrap(),
            _ => return BTreeMap::new(),
        };
        let series = |series: &Value| {
            let labels = series["metric"].as_object().unwrap().iter();
            let mut labels: Vec<_> =
                labels.map(|(name, value)| format!("{name}={}", value.as_str().unwrap())).collect();
            labels.sort();
            (labels.join(" "), series["value"][1].as_str().unwrap().parse().unwrap())
        };
        reply["data"]["result"].as_array().unwrap_or_else(|| panic!("{query}: {reply}")).iter().map(series).collect()
    }

    async fn until(&self, query: &str) {
        until(query, async || !self.query(query).await.is_empty()).await;
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        drop((self.process.kill(), self.process.wait()));
    }
}

pub fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

impl Rig {
    /// Deploys the template that users get, whose queue is `driftless-events`.
    pub fn deploy_event_queue(&self) {
        self.write("base/events.yaml", read("deploy/events.yaml"));
        self.write(
            "base/driftless.yaml",
            format!("project: base\nenvironments:\n  {TEST}\nstacks:\n  events: {{ template: events.yaml }}\n"),
        );
        self.commit();
        self.ok("apply --path base");
    }

    /// Changes a function's memory, and tells of that as CloudTrail would.
    pub async fn edit_in_console(&self, function: &str) {
        self.lambda.update_function_configuration().function_name(function).memory_size(999).send().await.unwrap();
        let detail = json!({
            "eventSource": "lambda.amazonaws.com",
            "eventName": "UpdateFunctionConfiguration20150331v2",
            "eventTime": jiff::Timestamp::now(),
            "awsRegion": REGION,
            "userIdentity": { "arn": EDITOR },
            "requestParameters": { "functionName": function },
        });
        let queue =
            self.aws.call(ACCOUNT, REGION, "sqs:AmazonSQS.GetQueueUrl", json!({ "QueueName": "driftless-events" }));
        let message =
            json!({ "QueueUrl": queue.await["QueueUrl"], "MessageBody": json!({ "detail": detail }).to_string() });
        self.aws.call(ACCOUNT, REGION, "sqs:AmazonSQS.SendMessage", message).await;
    }
}

/// The queries of each panel and annotation, with the variables filled in.
fn dashboard_queries() -> BTreeMap<String, Vec<String>> {
    let variables = [("$project", "shop"), ("$environment", ".*"), ("$__range_s", "3600"), ("$__range", "1h")];
    let intervals = [("$__rate_interval", "5m"), ("$__interval", "5m")];
    let text =
        variables.iter().chain(&intervals).fold(read(DASHBOARD), |text, (name, value)| text.replace(name, value));
    let dashboard: Value = serde_json::from_str(&text).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let panels = dashboard["panels"].as_array().unwrap().iter().filter_map(|panel| {
        Some((text(&panel["title"]), panel["targets"].as_array()?.iter().map(|target| text(&target["expr"])).collect()))
    });
    let annotations = dashboard["annotations"]["list"].as_array().unwrap().iter();
    panels.chain(annotations.map(|it| (format!("@{}", text(&it["name"])), vec![text(&it["target"]["expr"])]))).collect()
}

#[tokio::test]
async fn prometheus_sees_a_rollout_and_a_drift_through_every_query_of_the_dashboard() {
    let rig = Rig::new();
    rig.deploy_event_queue();
    let environments = "\
test: { region: eu-west-1, events: driftless-events, notify: [{ slack: unset }], rollout: { checks: [{ invoke: api }] } }
prod: { region: eu-west-1, events: driftless-events, after: test, drift: report, rollout: { canary: [{ weight: 10, for: 1h }] } }
gated: { region: eu-west-1, gates: { approval: true } }";
    rig.declare(environments, "functions: { api: { code: api }, worker: { code: worker } }");
    ["api", "worker"].iter().for_each(|key| rig.code(key, "1"));
    let first = rig.commit();
    // Only an event can tell of drift within the hour.
    let controller = rig.run("--drift-interval 1h");
    let prometheus = Prometheus::scraping(&controller.address);
    prometheus.until("count(driftless_last_check_timestamp_seconds > 0) == 2").await;

    rig.aws
        .inject(Fault { status: 429, code: "TooManyRequestsException", count: 1, ..Fault::on("lambda:GetAlias") })
        .await;
    rig.edit_in_console("shop-test-worker").await;
    rig.edit_in_console("shop-prod-worker").await;
    prometheus.until("driftless_drift_healed_total == 1").await;
    rig.code("api", "2");
    let second = rig.commit();
    prometheus.until("driftless_canary_weight_ratio == 0.1").await;
    rig.code("api", "1 / 0");
    rig.commit();
    prometheus.until(r#"driftless_environment_waiting{reason="rejected"} == 1"#).await;
    prometheus.until(r#"driftless_rollouts_total{result="rejected"} == 1"#).await;

    let [test, prod] = ["test", "prod"].map(|name| format!("environment={name}"));
    let live = |commit: &driftless_core::CommitId, env: &str| format!("commit={} {env}", commit.short());
    let (exactly, some) = (|value: f64| value..=value, 1e-9..=f64::MAX);
    let expected = [
        ("Drifted resources", "", exactly(1.0)),
        ("Oldest check", "", 0.0..=600.0),
        ("Approvals waiting", "", exactly(1.0)),
        ("Deployments a day", "", some.clone()),
        ("Median lead time", "", some.clone()),
        ("Failure rate", "", 0.1..=0.9),
        ("Commit by environment", &format!("{} phase=Progressing", live(&first, &prod)), exactly(1.0)),
        ("Commit by environment", &live(&second, &test), exactly(1.0)),
        ("What waits, and why", "environment=gated project=shop reason=approval", exactly(1.0)),
        ("Versions", "function=api place=shop/test", exactly(2.0)),
        ("Versions", "function=api place=shop/prod", exactly(1.0)),
        ("Canary traffic", &prod, exactly(0.1)),
        ("Commits behind", &prod, exactly(2.0)),
        ("Drift now", "environment=prod kind=function name=worker", exactly(1.0)),
        ("Drift over time", &test, exactly(0.0)),
        ("Detected and healed", "", some.clone()),
        ("Rollouts", "result=rejected", some.clone()),
        ("Lead time", &test, some.clone()),
        ("Quota use", "quota=lambda region", some.clone()),
        ("Throttling", "service=lambda", some.clone()),
        ("Calls", "result=ok", some.clone()),
        ("@Rollouts", &test, some.clone()),
        ("@Failures and rollbacks", "environment=test project=shop result=rejected", some),
    ];
    let queries = dashboard_queries();
    assert_eq!(BTreeSet::from_iter(expected.iter().map(|it| it.0)), queries.keys().map(String::as_str).collect());
    for (panel, labels, range) in expected {
        for query in &queries[panel] {
            let is_right = async || {
                let found = prometheus.query(query).await;
                found.iter().any(|(series, value)| series.contains(labels) && range.contains(value))
            };
            until(&format!("{panel} has {labels} in {range:?}"), is_right).await;
        }
    }
    let (_, status) = controller.get("/api/v1/status").await;
    assert!(status.contains(EDITOR), "{status}");

    let (_, metrics) = controller.get("/metrics").await;
    let scraped = prometheus.directory.path().join("scraped");
    fs::write(&scraped, &metrics).unwrap();
    expect(0, tool("prometheus/usr/bin/promtool").args(["check", "metrics"]).stdin(fs::File::open(scraped).unwrap()));
    assert!(metrics.contains("\nprocess_resident_memory_bytes "));
    assert_eq!(documented_metrics(), exposed_metrics(&metrics), "docs/metrics.md differs from /metrics");
    for name in words(&read(RULES)).into_iter().filter(|word| word.starts_with("driftless_")) {
        assert!(exposed_metrics(&metrics).contains_key(&name), "a rule reads {name}");
    }
}

type Reference = BTreeMap<String, (String, BTreeSet<String>)>;

fn words(text: &str) -> BTreeSet<String> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The type and labels of each, without those of an environment.
fn exposed_metrics(text: &str) -> Reference {
    let families = text.split("# TYPE ").filter(|family| family.starts_with("driftless_")).map(|family| {
        let (head, sample) = family.lines().zip(family.lines().skip(1)).next().unwrap();
        let (name, kind) = head.split_once(' ').unwrap();
        let labels = sample.split(['{', ',']).filter_map(|pair| Some(pair.split_once('=')?.0.to_owned()));
        let labels = labels.filter(|label| !["project", "environment", "le"].contains(&label.as_str()));
        (name.to_owned(), (kind.to_owned(), labels.collect()))
    });
    families.collect()
}

fn documented_metrics() -> Reference {
    let row = |line: &str| {
        let cells: Vec<_> = line.split('|').map(|cell| cell.trim_matches([' ', '`'])).collect();
        (cells[1].to_owned(), (cells[2].to_owned(), words(cells[3])))
    };
    read("docs/metrics.md").lines().filter(|line| line.starts_with("| `driftless_")).map(row).collect()
}

#[tokio::test]
async fn a_check_that_cannot_run_is_not_shown_as_no_drift() {
    let rig = Rig::new();
    rig.declare(TEST, "functions: { api: { code: api }, worker: { code: worker } }");
    ["api", "worker"].iter().for_each(|key| rig.code(key, "1"));
    rig.commit();
    let controller = rig.run("--drift-interval 1s");
    let drift = async || controller.metric("driftless_drift", &[r#"name="api""#]).await;
    until("api is known to have no drift", async || drift().await == Some(0.0)).await;

    let denial =
        Fault { status: 403, code: "AccessDeniedException", count: u32::MAX, ..Fault::on("lambda:GetFunction") };
    rig.aws.inject(denial).await;
    until("that is no longer known", async || drift().await.is_none()).await;
    assert_eq!(controller.metric("driftless_environment_problem", &[r#"reason="denied""#]).await, Some(1.0));
    rig.aws.clear_faults().await;
    until("it is known again", async || drift().await == Some(0.0)).await;

    rig.declare("other: { region: eu-west-1 }", "functions: { worker: { code: worker } }");
    rig.commit();
    until("the series of test are gone", async || !controller.get("/metrics").await.1.contains(r#""test""#)).await;
}

#[test]
fn every_alert_passes_its_unit_test_and_has_its_paragraph() {
    let tests = "e2e/monitoring/rules_test.yaml";
    expect(0, tool("prometheus/usr/bin/promtool").args(["test", "rules"]).arg(path(tests)));
    let alerts = |file| words(&read(file)).into_iter().filter(|word| word.starts_with("Driftless")).collect::<Vec<_>>();
    assert_eq!(alerts(RULES), alerts(tests));
    assert_eq!(alerts(RULES), alerts("docs/monitoring.md"));
}

#[test]
fn the_dashboard_fits_grafanas_schema() {
    // As a literal, since only there does TypeScript object to unknown fields. `Json` makes strings of enums.
    let check = format!(
        "import type {{ AnnotationQuery, Dashboard, DataQuery }} from '@grafana/schema';
         type Json<T> = T extends string ? `${{T}}` : T extends object ? {{ [K in keyof T]: Json<T[K]> }} : T;
         type Annotation = AnnotationQuery<DataQuery & {{ expr: string, interval: string }}>;
         export const dashboard: Json<Omit<Dashboard, 'annotations'> & {{ annotations: {{ list: Annotation[] }} }}> = {};",
        read(DASHBOARD)
    );
    let mut tsc = tool("grafana/node_modules/.bin/tsc");
    fs::write(path("target/grafana/check.ts"), check).unwrap();
    tsc.args(["--noEmit", "--strict", "--skipLibCheck", "--module", "preserve", "check.ts"]);
    expect(0, tsc.current_dir(path("target/grafana")));
}

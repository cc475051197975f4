//! Prometheus metrics. Gauges are made afresh from the statuses at each scrape, so none outlives its resource.

use std::collections::BTreeSet;
use std::sync::Arc;

use driftless_core::Kind;
use driftless_core::cloud::ErrorKind;
use driftless_core::model::Home;
use driftless_core::report::WaitReason;
use driftless_core::state::{Cause, Event, Happening};
use driftless_core::status::{Phase, Status};
use driftless_engine::ports::{Notice, Reporter};
use prometheus::core::{Collector, MetricVec, MetricVecBuilder};
use prometheus::{GaugeVec, HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry, Result, TextEncoder};
use strum::VariantArray;

/// In seconds, from a commit that goes straight out to one that waits a week at a gate.
const LEAD_TIMES: [f64; 14] =
    [1., 2., 5., 10., 30., 60., 300., 900., 1800., 3600., 14_400., 86_400., 259_200., 604_800.];
/// The failures that are worth an alert, which needs a 0 before the first of them.
const ALARMING: [ErrorKind; 4] =
    [ErrorKind::Throttled, ErrorKind::Unavailable, ErrorKind::Denied, ErrorKind::Credentials];

#[derive(Clone, Copy, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
enum Ending {
    Succeeded,
    Failed,
    Rejected,
    Superseded,
    RolledBack,
}

pub struct Metrics {
    registry: Registry,
    detected: IntCounterVec,
    healed: IntCounterVec,
    rollouts: IntCounterVec,
    lead_time: HistogramVec,
    calls: IntCounterVec,
}

fn per_environment<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&["project", "environment"], more].concat()
}

fn registered<C: Collector + Clone + 'static>(registry: &Registry, collector: Result<C>) -> Result<C> {
    let collector = collector?;
    registry.register(Box::new(collector.clone())).map(|()| collector)
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let registry = Registry::new();
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let counter =
            |name, help, labels: &[&str]| registered(&registry, IntCounterVec::new(Opts::new(name, help), labels));
        let lead_time = HistogramOpts::new("driftless_lead_time_seconds", "From a commit to its being live.");
        let lead_time = HistogramVec::new(lead_time.buckets(LEAD_TIMES.into()), &per_environment(&[]));
        let by_kind = per_environment(&["kind"]);
        Ok(Self {
            detected: counter(
                "driftless_drift_detected_total",
                "Resources that were found to have drifted.",
                &by_kind,
            )?,
            healed: counter("driftless_drift_healed_total", "Resources whose drift was healed.", &by_kind)?,
            rollouts: counter("driftless_rollouts_total", "Rollouts that ended.", &per_environment(&["result"]))?,
            calls: counter("driftless_aws_calls_total", "Attempts to call AWS.", &["service", "operation", "result"])?,
            lead_time: registered(&registry, lead_time)?,
            registry,
        })
    }

    pub fn count_call(&self, service: &str, operation: &str, result: &str) {
        for result in ALARMING.map(<&str>::from).into_iter().chain(["ok"]) {
            self.calls.with_label_values(&[service, operation, result]);
        }
        self.calls.with_label_values(&[service, operation, result]).inc();
    }

    pub fn scrape(&self, statuses: &[Arc<Status>]) -> Result<String> {
        let gauges = Gauges::new()?;
        statuses.iter().for_each(|status| gauges.show(status));
        TextEncoder::new().encode_to_string(&[gauges.registry.gather(), self.registry.gather()].concat())
    }

    fn count_rollout(&self, [project, environment]: [&str; 2], event: &Event) {
        let ending = match &event.what {
            Happening::Deployed { cause: Cause::Rollback, .. } => Ending::RolledBack,
            Happening::Deployed { commit, cause, .. } => {
                // A pin can name a commit of any age, which says nothing of the pipeline.
                if matches!(cause, Cause::Pipeline | Cause::Promotion) {
                    let seconds = event.at.duration_since(commit.time).as_secs_f64().max(0.0);
                    self.lead_time.with_label_values(&[project, environment]).observe(seconds);
                }
                Ending::Succeeded
            }
            Happening::Failed { rejected: true, .. } => Ending::Rejected,
            Happening::Failed { .. } => Ending::Failed,
            Happening::Superseded { .. } => Ending::Superseded,
            _ => return,
        };
        self.rollouts.with_label_values(&[project, environment, ending.into()]).inc();
    }

    /// Starts an environment's counters at 0, or removes them.
    fn keep(&self, [project, environment]: [&str; 2], is_followed: bool) {
        fn keep<B: MetricVecBuilder>(family: &MetricVec<B>, labels: &[&str], is_wanted: bool) {
            if is_wanted { drop(family.with_label_values(labels)) } else { drop(family.remove_label_values(labels)) }
        }
        for kind in Kind::VARIANTS {
            keep(&self.detected, &[project, environment, kind.into()], is_followed);
            keep(&self.healed, &[project, environment, kind.into()], is_followed);
        }
        for ending in Ending::VARIANTS {
            keep(&self.rollouts, &[project, environment, ending.into()], is_followed);
        }
        keep(&self.lead_time, &[project, environment], is_followed);
    }
}

impl Reporter for Metrics {
    fn report(&self, home: &Home, notice: Notice<'_>) {
        let labels @ [project, environment] = [home.project.as_str(), home.name.as_str()];
        let count =
            |family: &IntCounterVec, kind: Kind| family.with_label_values(&[project, environment, kind.into()]).inc();
        match notice {
            Notice::Status(_) => self.keep(labels, true),
            Notice::Dropped => self.keep(labels, false),
            Notice::Happened(event) => self.count_rollout(labels, event),
            Notice::DriftDetected(resource) => count(&self.detected, resource.kind),
            Notice::DriftHealed(resource) => count(&self.healed, resource.kind),
            _ => {}
        }
    }
}

struct Gauges {
    registry: Registry,
    info: GaugeVec,
    phase: GaugeVec,
    waiting: GaugeVec,
    behind: GaugeVec,
    checked: GaugeVec,
    version: GaugeVec,
    function: GaugeVec,
    canary: GaugeVec,
    drift: GaugeVec,
}

impl Gauges {
    fn new() -> Result<Self> {
        let registry = Registry::new();
        let gauge = |name: &str, labels: &[&str], help: &str| {
            registered(&registry, GaugeVec::new(Opts::new(name, help).namespace("driftless"), &per_environment(labels)))
        };
        Ok(Self {
            info: gauge("environment_info", &["revision", "account", "region"], "The commit that is live, and where.")?,
            phase: gauge("environment_phase", &["phase"], "1 for the phase that the environment is in.")?,
            waiting: gauge("environment_waiting", &["reason"], "1 for each reason for which it waits.")?,
            behind: gauge("commits_behind", &[], "Commits between the branch and what is live.")?,
            checked: gauge(
                "last_check_timestamp_seconds",
                &[],
                "When the last whole check ended. 0 before the first.",
            )?,
            version: gauge("function_version", &["function"], "The version behind the alias.")?,
            function: gauge("function_info", &["function", "revision"], "The commit that last changed the function.")?,
            canary: gauge("canary_weight_ratio", &["function"], "The share of the traffic that a canary has.")?,
            drift: gauge("drift", &["kind", "name"], "1 while the resource differs from its release.")?,
            registry,
        })
    }

    fn show(&self, status: &Status) {
        let set = |gauge: &GaugeVec, labels: &[&str], value: f64| {
            gauge.with_label_values(&[&[status.project.as_str(), status.name.as_str()], labels].concat()).set(value);
        };
        let revision = status.revision.as_ref().map_or("", |id| id.as_str());
        let account = status.account.as_ref().map_or("", |id| id.as_str());
        set(&self.info, &[revision, account, status.region.as_str()], 1.0);
        for phase in Phase::VARIANTS {
            set(&self.phase, &[phase.into()], (status.phase == *phase).into());
        }
        for reason in WaitReason::VARIANTS {
            set(&self.waiting, &[reason.into()], status.waiting.iter().any(|wait| wait.reason == *reason).into());
        }
        if let Some(commits) = status.behind {
            set(&self.behind, &[], commits as f64);
        }
        set(&self.checked, &[], status.checked.unwrap_or_default().as_duration().as_secs_f64());

        for function in &status.functions {
            let key = function.key.as_str();
            if let Some(version) = function.version {
                set(&self.version, &[key], version.0 as f64);
            }
            set(&self.function, &[key, function.revision.as_str()], 1.0);
            set(&self.canary, &[key], function.canary.map_or(0.0, |canary| canary.weight));
        }
        let drifted: BTreeSet<_> = status.drift.iter().map(|drift| (drift.kind, &drift.name)).collect();
        for (kind, key) in &status.resources {
            set(&self.drift, &[kind.into(), key.as_str()], drifted.contains(&(*kind, key)).into());
        }
    }
}

#[cfg(test)]
mod tests {
    use driftless_core::ResourceKey;
    use driftless_core::model::Environment;
    use driftless_core::report::Findings;
    use driftless_core::state::State;
    use jiff::Timestamp;

    use super::*;
    use crate::serve::{Audience, Board};

    const HEALED: &str = r#"driftless_drift_healed_total{environment="test",kind="function",project="shop"}"#;

    #[test]
    fn series_start_at_zero_and_leave_with_what_they_describe() {
        let (project, name, region) = ("shop".into(), "test".into(), "eu-west-1".into());
        let home = Home { project, name, region, account: None, role: None, bucket: None };
        let environment = Environment::at(home.clone());
        let empty = Status::new(&environment, &State::default(), &Findings::default(), Timestamp::UNIX_EPOCH);
        let (metrics, board) = (Arc::new(Metrics::new().unwrap()), Arc::new(Board::default()));
        let scrape_after = |notice| {
            Audience(vec![metrics.clone(), board.clone()]).report(&home, notice);
            metrics.scrape(&board.statuses()).unwrap()
        };

        let with_api = Status { resources: vec![(Kind::Function, "api".into())], ..empty.clone() };
        let first = scrape_after(Notice::Status(&with_api));
        assert!(first.contains(&format!("{HEALED} 0")) && first.contains(r#"name="api",project="shop"} 0"#), "{first}");
        let api = ResourceKey::new(Kind::Function, "api");
        assert!(scrape_after(Notice::DriftHealed(&api)).contains(&format!("{HEALED} 1")));
        let pruned = scrape_after(Notice::Status(&empty));
        assert!(pruned.contains(&format!("{HEALED} 1")) && !pruned.contains("api"), "{pruned}");
        assert!(!scrape_after(Notice::Dropped).contains("shop"));
    }
}

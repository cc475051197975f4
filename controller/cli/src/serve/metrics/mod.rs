//! Prometheus metrics. What is counted is kept here, and [`gauges`] follow from the statuses.

mod gauges;

use std::collections::BTreeSet;
use std::sync::Arc;

use driftless_core::Kind;
use driftless_core::cloud::ErrorKind;
use driftless_core::model::Home;
use driftless_core::notify::Delivery;
use driftless_core::state::{Cause, Event, Happening};
use driftless_core::status::Status;
use driftless_engine::budget::Budgets;
use driftless_engine::ports::{Notice, Reporter};
use itertools::Itertools;
use parking_lot::Mutex;
use prometheus::core::{Collector, MetricVec, MetricVecBuilder};
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts, Registry, Result, TextEncoder};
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
    budgets: Arc<Budgets>,
    detected: IntCounterVec,
    healed: IntCounterVec,
    rollouts: IntCounterVec,
    lead_time: HistogramVec,
    notifications: IntCounterVec,
    listening: IntGaugeVec,
    calls: IntCounterVec,
    /// Every receiver's name so far, to find an environment's series by.
    receivers: Mutex<BTreeSet<String>>,
}

fn registered<C: Collector + Clone + 'static>(registry: &Registry, collector: Result<C>) -> Result<C> {
    let collector = collector?;
    registry.register(Box::new(collector.clone())).map(|()| collector)
}

/// Starts a series at 0, or removes it.
fn keep<B: MetricVecBuilder>(family: &MetricVec<B>, labels: &[&str], is_wanted: bool) {
    if is_wanted { drop(family.with_label_values(labels)) } else { drop(family.remove_label_values(labels)) }
}

impl Metrics {
    pub fn new(budgets: Arc<Budgets>) -> Result<Self> {
        let registry = Registry::new();
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let own = ["project", "environment"];
        let counter = |name, help, labels: &[&str]| {
            registered(&registry, IntCounterVec::new(Opts::new(name, help), &[&own, labels].concat()))
        };
        let lead_time = HistogramOpts::new("driftless_lead_time_seconds", "From a commit to its being live.");
        let listening = Opts::new("driftless_events_up", "1 while the queue of events can be read.");
        let calls = Opts::new("driftless_aws_calls_total", "Attempts to call AWS.");
        Ok(Self {
            detected: counter("driftless_drift_detected_total", "Resources found to have drifted.", &["kind"])?,
            healed: counter("driftless_drift_healed_total", "Resources whose drift was healed.", &["kind"])?,
            rollouts: counter("driftless_rollouts_total", "Rollouts that ended.", &["result"])?,
            notifications: counter("driftless_notifications_total", "Attempts to notify.", &["receiver", "result"])?,
            lead_time: registered(&registry, HistogramVec::new(lead_time.buckets(LEAD_TIMES.into()), &own))?,
            listening: registered(&registry, IntGaugeVec::new(listening, &own))?,
            calls: registered(&registry, IntCounterVec::new(calls, &["service", "operation", "result"]))?,
            receivers: Mutex::default(),
            registry,
            budgets,
        })
    }

    pub fn count_call(&self, service: &str, operation: &str, result: &str) {
        for result in ALARMING.map(<&str>::from).into_iter().chain(["ok"]) {
            keep(&self.calls, &[service, operation, result], true);
        }
        self.calls.with_label_values(&[service, operation, result]).inc();
    }

    pub fn scrape(&self, statuses: &[Arc<Status>]) -> Result<String> {
        let families = [
            gauges::of_environments(&statuses.iter().map(Arc::as_ref).collect_vec()),
            gauges::of_quotas(&self.budgets.usage()),
            gauges::of_process(statuses.len()),
            self.registry.gather(),
        ];
        let filled = families.into_iter().flatten().filter(|family| !family.get_metric().is_empty());
        TextEncoder::new().encode_to_string(&filled.collect_vec())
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

    fn keep_counters(&self, [project, environment]: [&str; 2], is_followed: bool) {
        for kind in Kind::VARIANTS {
            keep(&self.detected, &[project, environment, kind.into()], is_followed);
            keep(&self.healed, &[project, environment, kind.into()], is_followed);
        }
        for ending in Ending::VARIANTS {
            keep(&self.rollouts, &[project, environment, ending.into()], is_followed);
        }
        keep(&self.lead_time, &[project, environment], is_followed);
    }

    fn keep_receiver(&self, [project, environment]: [&str; 2], receiver: &str, is_wanted: bool) {
        for delivery in Delivery::VARIANTS {
            keep(&self.notifications, &[project, environment, receiver, delivery.into()], is_wanted);
        }
    }
}

impl Reporter for Metrics {
    fn report(&self, home: &Home, notice: Notice<'_>) {
        let labels @ [project, environment] = [home.project.as_str(), home.name.as_str()];
        let count =
            |family: &IntCounterVec, kind: Kind| family.with_label_values(&[project, environment, kind.into()]).inc();
        match notice {
            Notice::Status(_) => self.keep_counters(labels, true),
            Notice::Dropped => {
                self.keep_counters(labels, false);
                self.receivers.lock().iter().for_each(|receiver| self.keep_receiver(labels, receiver, false));
                keep(&self.listening, &labels, false);
            }
            Notice::Happened(event) => self.count_rollout(labels, event),
            Notice::DriftDetected(resource) => count(&self.detected, resource.kind),
            Notice::DriftHealed(resource) => count(&self.healed, resource.kind),
            Notice::Notified { receiver, delivery } => {
                let receiver = receiver.to_string();
                self.keep_receiver(labels, &receiver, true);
                self.notifications.with_label_values(&[project, environment, &receiver, delivery.into()]).inc();
                self.receivers.lock().insert(receiver);
            }
            Notice::Listening(Some(is_up)) => self.listening.with_label_values(&labels).set(is_up.into()),
            Notice::Listening(None) => keep(&self.listening, &labels, false),
            Notice::Step { .. } | Notice::Progress { .. } => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use driftless_core::ResourceKey;
    use driftless_core::model::Environment;
    use driftless_core::report::Findings;
    use driftless_core::state::{State, Sweep};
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
        let (metrics, board) =
            (Arc::new(Metrics::new(Arc::new(Budgets::new(1.0))).unwrap()), Arc::new(Board::default()));
        let scrape_after = |notice| {
            Audience(vec![metrics.clone(), board.clone()]).report(&home, notice);
            metrics.scrape(&board.statuses()).unwrap()
        };

        let with_api = Status { resources: vec![(Kind::Function, "api".into())], ..empty.clone() };
        assert!(!scrape_after(Notice::Status(&with_api)).contains("api"), "nothing is known before a check");
        let checked = with_api.clone().with_checks([(&Sweep::Listing, &Timestamp::UNIX_EPOCH)]);
        let first = scrape_after(Notice::Status(&checked));
        assert!(first.contains(&format!("{HEALED} 0")) && first.contains(r#"name="api",project="shop"} 0"#), "{first}");
        let api = ResourceKey::new(Kind::Function, "api");
        assert!(scrape_after(Notice::DriftHealed(&api)).contains(&format!("{HEALED} 1")));
        let pruned = scrape_after(Notice::Status(&empty));
        assert!(pruned.contains(&format!("{HEALED} 1")) && !pruned.contains("api"), "{pruned}");
        assert!(!scrape_after(Notice::Dropped).contains("shop"));
    }
}

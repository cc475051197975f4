//! The series that are made afresh at each scrape, so that none outlives what it describes.

use std::collections::BTreeSet;

use driftless_core::report::{Reason, WaitReason};
use driftless_core::status::{Phase, Status};
use driftless_engine::budget::Usage;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};
use strum::VariantArray;

/// A family, filled directly: a registry would hash and sort thousands of label sets that are in order already.
struct Family(MetricFamily);

impl Family {
    fn new(name: &str, help: &str) -> Self {
        let mut family = MetricFamily::default();
        family.set_name(format!("driftless_{name}"));
        family.set_help(help.to_owned());
        family.set_field_type(if name.ends_with("_total") { MetricType::COUNTER } else { MetricType::GAUGE });
        Self(family)
    }

    fn add(&mut self, labels: &[(&str, &str)], value: impl Into<f64>) {
        let pair = |(name, value): &(&str, &str)| {
            let mut pair = LabelPair::default();
            pair.set_name((*name).to_owned());
            pair.set_value((*value).to_owned());
            pair
        };
        let mut labels: Vec<_> = labels.iter().map(pair).collect();
        labels.sort();
        let mut metric = Metric::from_label(labels);
        if self.0.get_field_type() == MetricType::COUNTER {
            let mut counter = Counter::default();
            counter.set_value(value.into());
            metric.set_counter(counter);
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(value.into());
            metric.set_gauge(gauge);
        }
        self.0.mut_metric().push(metric);
    }
}

/// Adds a series of one environment.
type Add<'a> = &'a mut dyn FnMut(&[(&str, &str)], f64);

pub fn of_environments(statuses: &[&Status]) -> Vec<MetricFamily> {
    let family = |name, help, fill: fn(&Status, Add<'_>)| {
        let mut family = Family::new(name, help);
        for status in statuses {
            let own = [("project", status.project.as_str()), ("environment", status.name.as_str())];
            fill(status, &mut |labels, value| family.add(&[&own, labels].concat(), value));
        }
        family.0
    };
    vec![
        family("environment_info", "The commit that is live, and where.", |status, add| {
            let revision = status.revision.as_ref().map_or("", |id| id.as_str());
            let account = status.account.as_ref().map_or("", |id| id.as_str());
            add(&[("revision", revision), ("account", account), ("region", status.region.as_str())], 1.0);
        }),
        family("environment_phase", "1 for the phase that the environment is in.", |status, add| {
            for phase in Phase::VARIANTS {
                add(&[("phase", phase.into())], (status.phase == *phase).into());
            }
        }),
        family("environment_waiting", "1 for each reason for which it waits.", |status, add| {
            for reason in WaitReason::VARIANTS {
                add(&[("reason", reason.into())], status.waiting.iter().any(|it| it.reason == *reason).into());
            }
        }),
        family("environment_problem", "1 for each kind of problem that it has.", |status, add| {
            for reason in Reason::VARIANTS {
                add(&[("reason", reason.into())], status.problems.iter().any(|it| it.reason == *reason).into());
            }
        }),
        family("commits_behind", "Commits between the branch and what is live.", |status, add| {
            status.behind.into_iter().for_each(|commits| add(&[], commits as f64));
        }),
        family(
            "last_check_timestamp_seconds",
            "When the last whole check ended. 0 before the first.",
            |status, add| {
                add(&[], status.checked.unwrap_or_default().as_duration().as_secs_f64());
            },
        ),
        family("function_version", "The version behind the alias.", |status, add| {
            for it in &status.functions {
                it.version.into_iter().for_each(|version| add(&[("function", it.key.as_str())], version.0 as f64));
            }
        }),
        family("function_info", "The commit that last changed the function.", |status, add| {
            for it in &status.functions {
                add(&[("function", it.key.as_str()), ("revision", it.revision.as_str())], 1.0);
            }
        }),
        family("canary_weight_ratio", "The share of the traffic that a canary has.", |status, add| {
            for it in &status.functions {
                add(&[("function", it.key.as_str())], it.canary.map_or(0.0, |canary| canary.weight));
            }
        }),
        family("drift", "1 while the resource differs from its release. Absent while that is not known.", drift),
    ]
}

fn drift(status: &Status, add: Add<'_>) {
    let drifted: BTreeSet<_> = status.drift.iter().map(|drift| (drift.kind, &drift.name)).collect();
    let unchecked: BTreeSet<_> =
        status.problems.iter().flat_map(|it| &it.resource).map(|it| (it.kind, &it.key)).collect();
    // A key has two resources while the one with its former name waits to be deleted.
    for resource @ (kind, key) in status.resources.iter().map(|(kind, key)| (*kind, key)).collect::<BTreeSet<_>>() {
        let has_drifted = drifted.contains(&resource);
        if has_drifted || (status.is_watched() && !unchecked.contains(&resource)) {
            add(&[("kind", kind.into()), ("name", key.as_str())], has_drifted.into());
        }
    }
}

pub fn of_quotas(usage: &[Usage]) -> Vec<MetricFamily> {
    let family = |name, help, value: fn(&Usage) -> f64| {
        let mut family = Family::new(name, help);
        for it in usage {
            family.add(
                &[("account", it.account.as_str()), ("region", it.region.as_str()), ("quota", it.quota)],
                value(it),
            );
        }
        family.0
    };
    vec![
        family("quota_limit", "The calls a second that a quota is taken to allow.", |it| it.per_second),
        family("quota_calls_total", "Calls that drew on the quota.", |it| it.admitted as f64),
        family("quota_queued_calls", "Calls that wait for the quota.", |it| it.waiting as f64),
    ]
}

pub fn of_process(environments: usize) -> Vec<MetricFamily> {
    let mut build = Family::new("build_info", "The version of driftless.");
    build.add(&[("version", env!("CARGO_PKG_VERSION"))], 1);
    let mut followed = Family::new("environments", "How many environments this process follows.");
    followed.add(&[], environments as f64);
    vec![build.0, followed.0]
}

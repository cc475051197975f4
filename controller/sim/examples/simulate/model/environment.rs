//! An environment's own fields.

use std::time::Duration;

use driftless_core::CommitId;
use serde_json::{Value, json};

use super::Id;

pub const PROJECT: &str = "shop";
pub const REGIONS: [&str; 2] = ["eu-west-1", "eu-central-1"];
/// The region of the resources that have one of their own.
pub const ABROAD: &str = "us-east-1";
/// The process's own, and one that a role leads to.
pub const ACCOUNTS: [&str; 2] = [driftless_sim::ACCOUNT, "111111111111"];
/// The name that `apply --as` gives.
pub const SANDBOX: &str = "alice";

/// Each step's percentage, and how long it lasts.
pub const CANARY: [(u32, Duration); 2] = [(10, Duration::from_secs(4)), (50, Duration::from_secs(6))];
pub const BAKE: Duration = Duration::from_secs(4);
pub const SOAK: Duration = Duration::from_secs(40);
/// How long after the start of a run the window opens.
pub const WINDOW_OPENS: Duration = Duration::from_mins(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Env {
    Test,
    Stage,
    Perf,
    Early,
    Prod,
}

impl Env {
    /// The environment that a physical name or a key in the bucket belongs to.
    pub fn of(name: &str) -> Option<Self> {
        name.split(['-', '/']).nth(1)?.parse().ok()
    }
}

/// Where an environment runs, and where its state is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub project: &'static str,
    pub account: &'static str,
    pub region: &'static str,
    pub has_own_bucket: bool,
}

impl Default for Location {
    fn default() -> Self {
        Self { project: PROJECT, account: ACCOUNTS[0], region: REGIONS[0], has_own_bucket: false }
    }
}

impl Location {
    pub fn bucket(&self) -> String {
        format!("{}-{}-{}", if self.has_own_bucket { "own" } else { "driftless" }, self.account, self.region)
    }

    pub fn role(&self) -> Option<String> {
        (self.account != ACCOUNTS[0]).then(|| format!("arn:aws:iam::{}:role/deployer", self.account))
    }

    pub fn region_of(&self, id: Id) -> &'static str {
        if id.is_abroad() { ABROAD } else { self.region }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Environment {
    pub location: Location,
    pub names_account: bool,
    pub keep: usize,
    pub after: Vec<Env>,
    pub approval: bool,
    pub soak: bool,
    pub window: bool,
    pub canary: bool,
    pub checks: bool,
    /// With a bake.
    pub alarm: bool,
    pub paused: bool,
    pub pin: Option<CommitId>,
    pub only_reports_drift: bool,
    pub notifies: bool,
    pub has_events: bool,
    pub has_sandboxes: bool,
}

/// Of the commit that is made with this number.
pub fn commit_id(number: usize) -> CommitId {
    format!("c{number:06}{:033}", 0).into()
}

impl Environment {
    /// Its entry in driftless.yaml, but for `ignore`.
    pub fn json(&self) -> Value {
        let span = |span: Duration| format!("{}s", span.as_secs());
        let steps = CANARY.map(|(weight, length)| json!({ "weight": weight, "for": span(length) }));
        let window = json!({ "timezone": "UTC", "allow": ["Mon 10:02-23:00"], "deny": ["2027-12-24"] });
        let checks = json!([
            { "invoke": "api", "payload": { "order": 42 }, "timeout": "5m" },
            { "http": "https://shop.example/health", "timeout": "5m" },
        ]);
        let receivers = json!([
            { "slack": "ops", "about": ["rollbacks"] }, { "webhook": "ops" }, { "github": "ops" }, { "gitlab": "ops" },
        ]);
        let location = &self.location;
        without_nulls(json!({
            "region": location.region,
            "account": self.names_account.then_some(location.account),
            "role": location.role(),
            "bucket": location.has_own_bucket.then(|| location.bucket()),
            "keep": self.keep,
            "after": (!self.after.is_empty()).then(|| self.after.iter().map(Env::to_string).collect::<Vec<_>>()),
            "gates": without_nulls(json!({
                "approval": self.approval.then_some(true),
                "soak": self.soak.then(|| span(SOAK)),
                "window": self.window.then_some(window),
            })),
            "rollout": without_nulls(json!({
                "canary": self.canary.then_some(steps),
                "checks": self.checks.then_some(checks),
                "alarms": self.alarm.then_some(["errors-${env}"]),
                "bake": self.alarm.then(|| span(BAKE)),
            })),
            "paused": self.paused.then_some(true),
            "pin": self.pin,
            "drift": self.only_reports_drift.then_some("report"),
            "notify": self.notifies.then_some(receivers),
            "events": self.has_events.then_some("trail"),
            "sandbox": self.has_sandboxes.then_some(true),
            "vars": { "memory": 384 },
        }))
    }
}

fn without_nulls(mut map: Value) -> Value {
    map.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    map
}

impl std::fmt::Display for Environment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Location { project, account, region, .. } = self.location;
        write!(f, "{project} {account} {region}, keep {}, after {:?}", self.keep, self.after)?;
        let flags = [
            (self.location.has_own_bucket, "bucket"),
            (self.names_account, "account"),
            (self.approval, "approval"),
            (self.soak, "soak"),
            (self.window, "window"),
            (self.canary, "canary"),
            (self.checks, "checks"),
            (self.alarm, "alarm"),
            (self.paused, "paused"),
            (self.only_reports_drift, "reports drift"),
        ];
        flags.iter().filter(|(is_set, _)| *is_set).try_for_each(|(_, flag)| write!(f, ", {flag}"))?;
        self.pin.iter().try_for_each(|pin| write!(f, ", pin {}", pin.short()))
    }
}

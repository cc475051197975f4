//! How a release takes traffic, and what it must pass.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use crate::{Key, Templated};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RolloutPolicy {
    pub canary: Vec<CanaryStep>,
    pub checks: Vec<Check>,
    /// Names or ARNs of CloudWatch alarms.
    pub alarms: Vec<Templated<String>>,
    pub bake: SignedDuration,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CanaryStep {
    /// Percent, above 0 and below 100.
    pub weight: f64,
    #[serde(rename = "for")]
    pub duration: SignedDuration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Check {
    /// Passes when the function returns without an error. The payload is JSON.
    Invoke { function: Key, payload: Option<String>, timeout: SignedDuration },
    /// Passes on a 2xx answer to a GET.
    Http { url: Templated<String>, timeout: SignedDuration },
}

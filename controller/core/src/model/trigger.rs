//! What invokes a function's alias.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cors, Mapping, Pattern};

/// Each kind is told by its key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename = "ToldByKey", rename_all = "camelCase")]
#[schemars(untagged, rename = "Trigger")]
pub enum Trigger {
    Source(Box<Mapping>),
    Http(HttpTrigger),
    Schedule(ScheduleTrigger),
    Sns(SnsTrigger),
    S3(S3Trigger),
    EventPattern(EventTrigger),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HttpTrigger {
    /// A method and a path, such as `GET /orders/{id}`; or `$default` for what no other route takes.
    pub http: String,
    /// Who may call it. By default what the top-level `http` block says.
    pub auth: Option<Auth>,
    /// With a JWT: the token must have one of these.
    #[serde(default)]
    pub scopes: BTreeSet<String>,
    /// Always `${http:id}`, which driftless fills in.
    #[serde(default)]
    #[schemars(skip)]
    pub api: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Auth {
    /// Requests are signed by someone who is allowed `execute-api:Invoke`.
    Iam,
    /// Anyone may call.
    None,
    /// Requests carry a token in their `Authorization` header.
    Jwt(Jwt),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Jwt {
    /// The identity provider's https URL.
    pub issuer: String,
    /// The token must be meant for one of these.
    pub audience: BTreeSet<String>,
}

/// The environment's HTTP API.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct HttpSettings {
    /// Who may call the routes that do not say so themselves.
    pub auth: Option<Auth>,
    /// Which browsers' pages may call it.
    pub cors: Option<Cors>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ScheduleTrigger {
    /// Such as `rate(5 minutes)` or `cron(0 9 ? * MON-FRI *)`.
    pub schedule: String,
    /// An IANA name. By default UTC.
    pub timezone: Option<String>,
    /// The event that the function gets, as a map or JSON text.
    pub input: Option<serde_json::Value>,
    /// With a time zone: a role that trusts scheduler.amazonaws.com. By default the function's.
    pub role: Option<String>,
    /// Set to false to stop it.
    pub enabled: Option<bool>,
}

impl ScheduleTrigger {
    /// An EventBridge rule needs no role, but knows only UTC. Any other zone takes EventBridge Scheduler.
    pub fn is_zoned(&self) -> bool {
        let is_utc = |zone: &str| ["UTC", "Etc/UTC"].iter().any(|utc| utc.eq_ignore_ascii_case(zone));
        self.schedule.trim().starts_with("cron") && self.timezone.as_deref().is_some_and(|zone| !is_utc(zone))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SnsTrigger {
    /// The ARN of a topic.
    pub sns: String,
    /// A filter policy, as a map or JSON text.
    pub filter: Option<Pattern>,
    /// What the filter looks at.
    #[serde(default)]
    pub filter_scope: FilterScope,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum FilterScope {
    #[default]
    Attributes,
    Body,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct S3Trigger {
    /// The name or ARN of a bucket in the function's account and region.
    pub s3: String,
    /// By default `s3:ObjectCreated:*`.
    #[serde(default)]
    pub events: BTreeSet<String>,
    /// Only keys that start with this.
    #[serde(default)]
    pub prefix: String,
    /// Only keys that end with this.
    #[serde(default)]
    pub suffix: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EventTrigger {
    /// An EventBridge pattern, as a map or JSON text.
    pub event_pattern: Pattern,
    /// The name or ARN of an event bus in the function's account and region. By default the default one.
    pub bus: Option<String>,
    /// Set to false to stop it.
    pub enabled: Option<bool>,
}

//! The `Environment` resource.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use driftless_core::model::{Definer, Home};
use driftless_core::spec::{self, Overlay};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub const FINALIZER: &str = "driftless.dev/destroy";
pub const APPROVE: &str = "driftless.dev/approve";
pub const APPROVE_DESTRUCTIVE: &str = "driftless.dev/approve-destructive";
pub const MOVE: &str = "driftless.dev/move";
pub const TAKE_OVER: &str = "driftless.dev/take-over";

pub static WORKLOAD_KEYS: LazyLock<Vec<String>> =
    LazyLock::new(|| spec::workload_fields().into_iter().map(|(key, _)| key).collect());

/// What to deploy, and where. Its fields override the repository's entry with this resource's name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "driftless.dev", version = "v1alpha1", kind = "Environment", namespaced)]
#[kube(status = "EnvironmentStatus", schema = "disabled")]
#[serde(default, rename_all = "camelCase")]
pub struct EnvironmentSpec {
    /// The git repository to follow. Without it, the workloads are written here.
    pub source: Option<Source>,
    /// For workloads that are written here: templates and calendars, by path.
    pub files: BTreeMap<String, String>,
    /// A Secret in this namespace, whose `DRIFTLESS_NOTIFY_*` keys say where the receivers under `notify` are.
    pub notify_secret_ref: Option<SecretRef>,
    /// What deleting this resource does in AWS. By default nothing.
    pub deletion_policy: DeletionPolicy,
    /// The fields of driftless.yaml. They stay as they are written, for its parser to read.
    #[serde(flatten)]
    #[schemars(skip)]
    pub fields: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// An https://, http://, ssh:// or git:// URL, or `user@host:path`.
    #[schemars(length(min = 1, max = 2048))]
    pub url: String,
    /// By default the repository's default branch.
    pub branch: Option<String>,
    /// The directory that holds driftless.yaml. By default the root.
    #[schemars(length(max = 1024))]
    pub path: Option<String>,
    /// A Secret in this namespace, with `username` and `password`, or with `identity` and `known_hosts`.
    pub secret_ref: Option<SecretRef>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct SecretRef {
    /// The Secret's name.
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Orphan,
    Delete,
}

/// What the controller last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct EnvironmentStatus {
    /// The generation that this status is about.
    pub observed_generation: i64,
    /// `Ready` is the summary, `Reconciling` means that work is under way, and `Stalled` that it needs a person.
    pub conditions: Vec<Condition>,
    /// Ready, Progressing, Waiting, Drifted, Paused or Failed.
    pub phase: Option<String>,
    /// The revision that is live.
    pub applied_revision: Option<String>,
    /// The revision that is rolling out, or else the newest of the source.
    pub attempted_revision: Option<String>,
    /// How many resources have drifted.
    pub drifted: usize,
    /// The environments that it comes after, by the spec or by the live release.
    pub after: Vec<String>,
    /// Where its state is. It is set once this resource has claimed the environment.
    pub home: Option<HomeStatus>,
    /// The approval annotations that have been recorded, as `name=revision`.
    pub approvals: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HomeStatus {
    /// For `--project`.
    pub project: String,
    /// For `--region`.
    pub region: String,
    /// The account that it is held to.
    pub account: Option<String>,
    /// For `--role`.
    pub role: Option<String>,
    /// Set where it is not the bucket that driftless creates.
    pub bucket: Option<String>,
}

impl From<&Home> for HomeStatus {
    fn from(home: &Home) -> Self {
        Self {
            project: home.project.to_string(),
            region: home.region.to_string(),
            account: home.account.as_ref().map(ToString::to_string),
            role: home.role.clone(),
            bucket: home.bucket.clone(),
        }
    }
}

impl Environment {
    /// `namespace/name`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.namespace().unwrap_or_default(), self.name_any())
    }

    /// As its status has it.
    pub fn home(&self) -> Option<Home> {
        let HomeStatus { project, region, account, role, bucket } = self.status.as_ref()?.home.clone()?;
        let (name, account) = (self.name_any().into(), account.map(Into::into));
        Some(Home { project: project.into(), name, region: region.into(), account, role, bucket })
    }

    pub fn overlay(&self) -> Overlay {
        let definer = if self.spec.source.is_some() { Definer::Overlay } else { Definer::Inline };
        Overlay { environment: self.name_any().into(), entry: self.spec.yaml(false), label: "spec".into(), definer }
    }

    /// Whether a keeper has anything to do about the difference. It writes the status itself.
    pub fn asks_other_than(&self, other: &Self) -> bool {
        let (new, old) = (&self.metadata, &other.metadata);
        (new.generation, &new.annotations, &new.finalizers, &new.deletion_timestamp)
            != (old.generation, &old.annotations, &old.finalizers, &old.deletion_timestamp)
    }
}

impl EnvironmentSpec {
    /// The workloads, or else the fields of the entry under `environments`.
    pub fn yaml(&self, workloads: bool) -> String {
        let fields = self.fields.iter().filter(|(key, _)| WORKLOAD_KEYS.contains(key) == workloads);
        format!("{:#}", fields.map(|(key, value)| (key.clone(), value.clone())).collect::<Value>())
    }
}

//! Writes the status when it has changed, and Events.

use std::time::Duration;

use driftless_core::status::Status;
use itertools::Itertools as _;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Resource as _, ResourceExt as _};
use serde_json::json;

use super::Keeper;
use crate::conditions::{Verdict, clip};
use crate::relay::Note;
use crate::resource::EnvironmentStatus;

const TIMEOUT: Duration = Duration::from_secs(15);
/// The most that an Event's `reportingInstance` may have.
const LONGEST_INSTANCE: usize = 128;

impl Keeper {
    /// A status that cannot be written is tried again after the next step. An Event is not.
    pub(super) async fn publish(&mut self) {
        let notes = std::mem::take(&mut self.inbox.news.lock().notes);
        if let Some(status) = self.status().filter(|status| !self.is_standby && *status != self.published) {
            let patch = Patch::Merge(json!({ "metadata": { "uid": self.resource.uid() }, "status": status }));
            let (api, name) = (self.api(), self.resource.name_any());
            if self.write("status", api.patch_status(&name, &PatchParams::default(), &patch)).await {
                self.published = status;
            }
        }
        let events = Api::namespaced(self.context.client.clone(), &self.namespace);
        for note in notes {
            self.write("Event", events.create(&PostParams::default(), &self.event(note))).await;
        }
    }

    async fn write<T>(&self, what: &str, call: impl Future<Output = kube::Result<T>>) -> bool {
        let _permit = self.context.writes.acquire().await;
        let why = match tokio::time::timeout(TIMEOUT, call).await {
            Ok(Ok(_)) => return true,
            Ok(Err(kube::Error::Api(status))) if status.code == 404 => return false,
            Ok(Err(error)) => error.to_string(),
            Err(elapsed) => elapsed.to_string(),
        };
        tracing::warn!(resource = self.inbox.owner, "cannot write the {what}: {why}");
        false
    }

    /// `None` while nothing is known of this generation, which `observedGeneration` then shows.
    fn status(&self) -> Option<EnvironmentStatus> {
        let news = self.inbox.news.lock();
        let reported = news.status.as_deref();
        let verdict = match &self.obstacle {
            Some(obstacle) => Verdict::of_problem(obstacle),
            None => Verdict::of(reported.filter(|_| self.definition.head().is_some())?),
        };
        let (earlier, generation) = (&self.published, self.resource.metadata.generation.unwrap_or_default());
        // A follower that has not reached its state knows less than the status does.
        let reported =
            reported.filter(|it| it.revision.is_some() || it.problems.is_empty() || earlier.applied_revision.is_none());
        let attempted = reported.and_then(|it| Some(&it.rolling_out.as_ref()?.id)).or(self.definition.head());
        let drifted = |status: &Status| status.drift.iter().unique_by(|drift| (drift.kind, &drift.name)).count();
        Some(EnvironmentStatus {
            observed_generation: generation,
            conditions: verdict.conditions(generation, &earlier.conditions, Timestamp::now()),
            phase: Some(verdict.phase.to_string()),
            applied_revision: reported
                .map_or_else(|| earlier.applied_revision.clone(), |it| it.revision.as_ref().map(ToString::to_string)),
            attempted_revision: attempted.map(ToString::to_string).or_else(|| earlier.attempted_revision.clone()),
            drifted: reported.map_or(earlier.drifted, drifted),
            after: reported
                .map_or_else(|| earlier.after.clone(), |it| it.after.iter().map(ToString::to_string).collect()),
            home: self.claimed.as_ref().map(|(home, _)| home.into()).or_else(|| earlier.home.clone()),
            approvals: self.approvals.clone(),
        })
    }

    /// Not through kube's recorder, which folds Events with one reason into the first, whatever they say.
    fn event(&self, Note { is_warning, reason, text }: Note) -> Event {
        let engine = &self.context.engine;
        Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{}-", self.resource.name_any())),
                ..Default::default()
            },
            regarding: Some(self.resource.object_ref(&())),
            type_: Some(if is_warning { "Warning" } else { "Normal" }.to_owned()),
            action: Some("Reconcile".to_owned()),
            reason: Some(reason.to_owned()),
            note: Some(clip(&text)),
            event_time: Some(MicroTime(Timestamp::now())),
            reporting_controller: Some("driftless.dev/controller".to_owned()),
            reporting_instance: Some(engine.name.chars().take(LONGEST_INSTANCE).collect()),
            ..Event::default()
        }
    }
}

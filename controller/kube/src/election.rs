//! One replica leads, by holding a Lease. The environments' own leases, not this one, are what keeps a second writer
//! out of AWS: this one keeps replicas from doing the same work twice.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use tokio::time::{Instant, sleep, timeout, timeout_at};

pub struct Election {
    pub api: Api<Lease>,
    pub name: String,
    pub identity: String,
    pub duration: Duration,
}

impl Election {
    /// Waits until this replica leads.
    pub async fn win(&self) {
        let mut seen = (None, Instant::now());
        loop {
            match timeout(self.duration / 2, self.contend(&mut seen)).await {
                Ok(Ok(true)) => return,
                Ok(Err(error)) if !is_conflict(&error) => tracing::warn!("cannot use the Lease {}: {error}", self.name),
                _ => {}
            }
            sleep(self.duration / 8).await;
        }
    }

    /// Clocks differ, so a Lease has lapsed when it has been `seen` unchanged for its duration.
    async fn contend(&self, seen: &mut (Option<String>, Instant)) -> kube::Result<bool> {
        let Some(lease) = self.api.get_opt(&self.name).await? else {
            let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
            return self
                .api
                .create(&PostParams::default(), &self.signed(Lease { metadata, spec: None }))
                .await
                .map(|_| true);
        };
        if seen.0 != lease.metadata.resource_version {
            *seen = (lease.metadata.resource_version.clone(), Instant::now());
        }
        let seconds = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds).unwrap_or_default();
        let has_lapsed = seen.1.elapsed() >= Duration::from_secs(seconds.unsigned_abs().into());
        if self.is_anothers(&lease) && !has_lapsed {
            return Ok(false);
        }
        self.replace(&self.signed(lease)).await.map(|()| true)
    }

    /// Renews the Lease, and returns when it is lost.
    pub async fn hold(&self) {
        let mut renewed = Instant::now();
        loop {
            sleep(self.duration / 8).await;
            let sent = Instant::now();
            match timeout_at(renewed + self.duration * 3 / 4, self.contend(&mut (None, sent))).await {
                Ok(Ok(true)) => renewed = sent,
                Ok(Err(error)) if renewed.elapsed() < self.duration * 3 / 4 => {
                    tracing::warn!("cannot renew the Lease {}: {error}", self.name);
                }
                _ => return,
            }
        }
    }

    /// So that the next leader need not wait. If this fails, the Lease runs out.
    pub async fn resign(&self) {
        let resigned = async {
            let mut lease = self.api.get(&self.name).await.ok().filter(|lease| !self.is_anothers(lease))?;
            lease.spec.as_mut()?.holder_identity = None;
            self.replace(&lease).await.ok()
        };
        drop(timeout(self.duration / 4, resigned).await);
    }

    fn is_anothers(&self, lease: &Lease) -> bool {
        let holder = lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_ref());
        holder.is_some_and(|holder| !holder.is_empty() && *holder != self.identity)
    }

    fn signed(&self, mut lease: Lease) -> Lease {
        let (spec, now) = (lease.spec.get_or_insert_default(), Some(MicroTime(Timestamp::now())));
        if spec.holder_identity.replace(self.identity.clone()).as_ref() != Some(&self.identity) {
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(self.duration.as_secs().max(1).try_into().unwrap_or(i32::MAX));
        lease
    }

    /// It carries the `resourceVersion` that was read, so of two contenders one gets a conflict.
    async fn replace(&self, lease: &Lease) -> kube::Result<()> {
        self.api.replace(&self.name, &PostParams::default(), lease).await.map(drop)
    }
}

fn is_conflict(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 409)
}

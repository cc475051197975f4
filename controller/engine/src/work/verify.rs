//! Runs a rollout's checks, and reads its alarms.

use std::collections::BTreeMap;

use driftless_core::cloud::{AlarmState, CloudError};
use driftless_core::graph::Node;
use driftless_core::planner::{self, Alarm, Probe, ProbeTarget, Redactor};
use driftless_core::report::Problem;
use driftless_core::{Place, ResourceKey, Version};
use itertools::Itertools;

use super::{Halt, Halts, Work};
use crate::retry::patiently;
use crate::session::Session;

impl Work {
    /// Runs every check that needs nothing `pending`.
    pub async fn run_checks(
        &self,
        staged: &BTreeMap<ResourceKey, Version>,
        pending: &(impl Fn(&Node) -> bool + Sync),
    ) -> Result<(), Halts> {
        let probes = self.run(None, |cx| planner::probes(cx, staged, pending)).await?;
        self.each("verifying", probes, async |probe: Probe| self.probe(&probe).await).await.1.into_result()
    }

    async fn probe(&self, probe: &Probe) -> Result<(), Halt> {
        let (cloud, timeout) = (self.session.cloud(), probe.timeout.unsigned_abs());
        let attempt = || async {
            let failure = async {
                Ok::<_, CloudError>(match &probe.target {
                    ProbeTarget::Invoke { function, version, payload } => cloud
                        .invoke(function, *version, payload)
                        .await?
                        .error
                        .map(|it| format!("version {version} raised {it}")),
                    ProbeTarget::Http(url) => match cloud.probe(url.expose()).await {
                        Ok(200..300) => None,
                        Ok(status) => Some(format!("the answer was HTTP {status}")),
                        Err(why) => Some(why),
                    },
                })
            };
            let late = |_| Ok(Some(format!("there was no answer within {:#}", probe.timeout)));
            tokio::time::timeout(timeout, failure).await.unwrap_or_else(late)
        };
        match self.unless_interrupted(patiently(attempt)).await?.map_err(Problem::from)? {
            Some(why) => Err(self.fit_to_print(probe.failed(why), None).into()),
            None => Ok(()),
        }
    }
}

impl Session {
    pub async fn read_alarms(&self, alarms: &[Alarm]) -> Result<BTreeMap<Place, AlarmState>, Problem> {
        let by_region = alarms.iter().map(|Alarm { place, .. }| (&place.region, place.name.clone())).into_group_map();
        let mut states = BTreeMap::new();
        for (region, names) in by_region {
            let read = patiently(|| self.cloud().alarms(region, &names)).await.map_err(|error| {
                // A name may come from a secret, and AWS quotes it when it denies the call.
                let mut redactor = Redactor::default();
                names.iter().for_each(|name| redactor.add(name));
                CloudError { target: redactor.redact(&error.target), message: redactor.redact(&error.message), ..error }
            })?;
            states.extend(read.into_iter().map(|(name, state)| (Place::new(region, name), state)));
        }
        Ok(states)
    }
}

//! `apply`: one pass over some environments.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;

use driftless_core::pipeline::{Apply, Caller};
use driftless_core::report::WaitReason;
use driftless_core::status::Status;
use futures::FutureExt;
use futures::future::join_all;

use crate::Engine;
use crate::catalog::Catalog;
use crate::runner::{Brief, Runner, TICK};

impl Engine {
    /// Deploys each environment as far as its gates allow, after its upstreams, and only then checks them all for drift.
    /// `briefs` has each environment after its upstreams.
    pub async fn apply(self: &Arc<Self>, catalog: &Arc<Catalog>, briefs: Vec<Brief>, apply: &Apply) -> Vec<Status> {
        let Ok(statuses) = self.apply_when(catalog, briefs, async { Ok::<_, Infallible>(apply.clone()) }).await;
        statuses
    }

    /// The same, once `terms` has checked the commit. Meanwhile it signs in and reads, and writes nothing.
    pub async fn apply_when<E>(
        self: &Arc<Self>,
        catalog: &Arc<Catalog>,
        briefs: Vec<Brief>,
        terms: impl Future<Output = Result<Apply, E>>,
    ) -> Result<Vec<Status>, E> {
        let names: BTreeSet<_> = briefs.iter().map(|brief| brief.environment.home.name.clone()).collect();
        let open = async |brief: Brief| {
            let environment = brief.environment.clone();
            let runner = Runner::open(self, Some(catalog.clone()), brief, Caller::Apply(Apply::default())).await;
            let mut runner = runner.map_err(|problem| Status::unreachable(&environment, problem, self.clock.now()))?;
            if environment.admission.after.is_disjoint(&names) {
                runner.look_ahead().await;
            }
            Ok(runner)
        };
        let (apply, mut runners) = tokio::try_join!(biased; terms, join_all(briefs.into_iter().map(open)).map(Ok))?;
        for runner in runners.iter_mut().filter(|_| apply.moves) {
            let Some(brief) = runner.as_ref().ok().map(|it| it.brief.clone()).filter(|it| it.moved.is_some()) else {
                continue;
            };
            *runner = match self.carry(brief.clone()).await {
                Ok(brief) => open(brief).await,
                Err(problem) => Err(Status::unreachable(&brief.environment, problem, self.clock.now())),
            };
        }
        runners.iter_mut().flatten().for_each(|runner| runner.caller = Caller::Apply(apply.clone()));

        let mut waiting: Vec<&mut Runner> = runners.iter_mut().flatten().collect();
        while !waiting.is_empty() {
            let names: BTreeSet<_> = waiting.iter().map(|runner| runner.session.home.name.clone()).collect();
            let (ready, later): (Vec<_>, Vec<_>) =
                waiting.into_iter().partition(|runner| runner.brief.environment.admission.after.is_disjoint(&names));
            // Only a cycle leaves none ready, and the spec refuses those.
            waiting = if ready.is_empty() { Vec::new() } else { later };
            join_all(ready.into_iter().map(|runner| runner.see_through())).await;
        }

        let finish = async |runner: Result<Runner, Status>| match runner {
            Ok(runner) => runner.finish_apply(!apply.only.is_empty()).await,
            Err(status) => status,
        };
        Ok(join_all(runners.into_iter().map(finish)).await)
    }
}

impl Runner {
    /// Deploys, and sits out canary steps, the bake, and anyone else's turn with the lease.
    pub(crate) async fn see_through(&mut self) {
        let shutdown = self.session.engine.shutdown.clone();
        loop {
            self.deploy().await;
            let goes_on = self.is_waiting_for(&[WaitReason::Canary, WaitReason::Bake, WaitReason::Lease]);
            if !goes_on || shutdown.run_until_cancelled(tokio::time::sleep(self.rest(TICK))).await.is_none() {
                return;
            }
        }
    }

    pub(crate) async fn finish_apply(mut self, is_partial: bool) -> Status {
        if !self.session.engine.shutdown.is_cancelled() && !self.is_stopped() {
            self.tidy(pending()).await;
            if !is_partial {
                self.check().await;
            }
        }
        let status = self.status();
        self.retire().await;
        status
    }
}

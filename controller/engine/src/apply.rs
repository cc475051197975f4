//! `apply`: one pass over some environments.

use std::collections::BTreeSet;
use std::future::pending;
use std::sync::Arc;

use driftless_core::pipeline::{Apply, Caller};
use driftless_core::report::{Problem, WaitReason};
use driftless_core::status::Status;
use futures::future::join_all;

use crate::Engine;
use crate::catalog::Catalog;
use crate::runner::{Brief, Runner, TICK};

impl Engine {
    /// Deploys each environment as far as its gates allow, after its upstreams, and only then checks them all for drift.
    /// `briefs` has each environment after its upstreams.
    pub async fn apply(self: &Arc<Self>, catalog: &Arc<Catalog>, briefs: Vec<Brief>, apply: &Apply) -> Vec<Status> {
        let open = async |brief: Brief| {
            let environment = brief.environment.clone();
            let runner = Runner::open(self, Some(catalog.clone()), brief, Caller::Apply(apply.clone())).await;
            runner.map_err(|problem: Problem| Status::unreachable(&environment, problem, self.clock.now()))
        };
        let mut runners = join_all(briefs.into_iter().map(open)).await;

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
        join_all(runners.into_iter().map(finish)).await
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

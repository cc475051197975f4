//! The annotations that approve. Each is recorded once, as `driftless approve` would record it.

use std::sync::Arc;

use driftless_core::report::{Problem, Reason};
use driftless_engine::{Brief, Catalog, Order};
use kube::ResourceExt as _;

use super::Keeper;
use crate::resource::{APPROVE, APPROVE_DESTRUCTIVE};

const SHORTEST_REVISION: usize = 7;

impl Keeper {
    /// One that is refused is tried again: its revision may not have been verified upstream yet.
    pub(super) async fn approve(&mut self, catalog: &Arc<Catalog>, brief: &Brief) {
        let (mut recorded, mut refused) = (Vec::new(), Vec::new());
        for name in [APPROVE, APPROVE_DESTRUCTIVE] {
            let Some(revision) = self.resource.annotations().get(name).map(|it| it.trim()) else { continue };
            let annotation = format!("{name}={revision}");
            if self.approvals.contains(&annotation) {
                recorded.push(annotation);
                continue;
            }
            match self.record(catalog, brief, name, revision).await {
                Ok(()) => {
                    self.inbox.note(false, "Approved", annotation.clone());
                    recorded.push(annotation);
                }
                Err(problem) => {
                    if !self.refused_approvals.contains(&annotation) {
                        self.inbox.note(true, "ApprovalRefused", format!("{annotation}: {problem}"));
                    }
                    refused.push(annotation);
                }
            }
        }
        (self.approvals, self.refused_approvals) = (recorded, refused);
    }

    async fn record(&self, catalog: &Arc<Catalog>, brief: &Brief, name: &str, revision: &str) -> Result<(), Problem> {
        // A branch's name would approve whatever it meant by the time that it was read.
        if revision.len() < SHORTEST_REVISION || !revision.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Problem::new(Reason::Refused, "give at least seven digits of a revision's id"));
        }
        let order = Order::Approve { revision: revision.to_owned(), destructive: name == APPROVE_DESTRUCTIVE };
        let mut desk = self.context.engine.desk(Some(catalog.clone()), brief.clone()).await?;
        desk.give(order, Some(format!("annotation on {}", self.inbox.owner))).await.map(drop)
    }
}

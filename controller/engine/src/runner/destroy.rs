//! `destroy`: prunes against a release that has nothing in it.

use std::sync::Arc;

use driftless_core::pipeline::{Apply, Caller};
use driftless_core::planner::Purpose;
use driftless_core::report::{Problem, Reason};
use driftless_core::state::State;

use super::{Brief, Runner, TICK};
use crate::Engine;
use crate::ledger::Abort;
use crate::work::Halts;

impl Engine {
    /// Deletes all that the environment owns, consumers first, and then its state. Asking is the caller's job.
    pub async fn destroy(self: &Arc<Self>, brief: Brief) -> Result<(), Vec<Problem>> {
        self.destroy_as(brief, Caller::Apply(Apply::default())).await
    }

    pub(crate) async fn destroy_as(self: &Arc<Self>, brief: Brief, caller: Caller) -> Result<(), Vec<Problem>> {
        let mut runner = Runner::open(self, None, brief, caller).await.map_err(|it| vec![it])?;
        let problems = loop {
            match runner.destroy().await {
                Ok(problems) if problems.is_empty() => return Ok(()),
                Ok(problems) => break problems,
                Err(Abort::Broken(problem)) => break vec![problem],
                Err(Abort::Interrupted) if self.shutdown.is_cancelled() => {
                    break vec![Problem::new(Reason::Refused, "interrupted").hint("run it again to delete the rest")];
                }
                Err(Abort::Interrupted) => tokio::time::sleep(TICK).await,
            }
        };
        runner.retire().await;
        Err(problems)
    }
}

impl Runner {
    async fn destroy(&mut self) -> Result<Vec<Problem>, Abort> {
        self.refresh().await?;
        let (session, state) = (self.session.clone(), self.session.ledger.state());
        if self.caller != Caller::Controller {
            state.require_unattended(session.now())?;
        }
        let Some(followed) = &state.followed else { return Ok(Vec::new()) };
        let mut work = self.empty_work(&followed.commit.id, Purpose::Rollout);
        work.terms.confirmed = true;

        let destroying = async {
            session.ledger.edit(State::drop_releases);
            session.ledger.save().await?;
            let halts = work.prune().await.unless_aborted()?;
            if halts.problems.is_empty() {
                session.clear_bucket().await.map_err(|halt| Halts::from(halt).into_abort())?;
            }
            Ok(halts.problems)
        };
        let problems = self.supervisor().watch(destroying, std::future::pending()).await?;
        if problems.is_empty() {
            session.store.erase().await?;
        }
        Ok(problems)
    }
}

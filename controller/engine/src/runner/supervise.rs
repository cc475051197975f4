//! Keeps watch while work goes on: renews the lease, and interrupts the work when a command or an alarm comes in.

use std::pin::pin;
use std::sync::Arc;

use driftless_core::planner::Alarm;
use driftless_core::state::Rollout;
use parking_lot::Mutex;

use super::{Runner, TICK};
use crate::ledger::Abort;
use crate::session::Session;

pub(super) struct Supervisor {
    session: Arc<Session>,
    alarms: Arc<Mutex<Vec<Alarm>>>,
}

impl Runner {
    pub(super) fn supervisor(&self) -> Supervisor {
        Supervisor { session: self.session.clone(), alarms: self.alarms.clone() }
    }
}

impl Supervisor {
    /// Runs `work`, which also gives way when `news` comes.
    pub async fn watch<T>(
        self,
        work: impl Future<Output = Result<T, Abort>>,
        news: impl Future<Output = ()>,
    ) -> Result<T, Abort> {
        self.session.resume();
        let mut work = pin!(work);
        let abort = tokio::select! {
            biased;
            result = &mut work => return result,
            abort = self.session.ledger.keep_alive() => abort,
            () = self.command() => Abort::Interrupted,
            () = self.alarm() => Abort::Interrupted,
            () = news => Abort::Interrupted,
        };
        self.session.interrupt().cancel();
        // Its result no longer counts, but its call in flight must land before anything else is done.
        drop(work.await);
        Err(abort)
    }

    /// Controls that cannot be read interrupt nothing: the pass that follows reports them.
    async fn command(&self) {
        loop {
            tokio::time::sleep(TICK).await;
            if self.session.poll_controls().await == Ok(true) {
                return;
            }
        }
    }

    async fn alarm(&self) {
        loop {
            tokio::time::sleep(TICK).await;
            let alarms = self.alarms.lock().clone();
            let Ok(read) = self.session.read_alarms(&alarms).await else { continue };
            let must_stop = |rollout: &Rollout| rollout.judge(&alarms, &read, false).is_err();
            if self.session.ledger.view(|state| state.rollout.as_ref().is_some_and(must_stop)) {
                return;
            }
        }
    }
}

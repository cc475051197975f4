//! The latest status of each environment that is followed.

use std::collections::BTreeMap;
use std::sync::Arc;

use driftless_core::model::Home;
use driftless_core::report::Reason;
use driftless_core::status::Status;
use driftless_core::{EnvName, ProjectName};
use driftless_engine::ports::{Notice, Reporter};
use parking_lot::Mutex;

#[derive(Default)]
pub struct Board(Mutex<BTreeMap<(ProjectName, EnvName), Arc<Status>>>);

impl Board {
    pub fn statuses(&self) -> Vec<Arc<Status>> {
        self.0.lock().values().cloned().collect()
    }

    /// A task that has crashed is started again by itself. Restarting the process for it would stop the others too.
    pub fn is_alive(&self) -> bool {
        let has_crashed = |status: &Arc<Status>| status.problems.iter().any(|problem| problem.reason == Reason::Panic);
        let all = self.0.lock();
        all.is_empty() || !all.values().all(has_crashed)
    }
}

impl Reporter for Board {
    fn report(&self, home: &Home, notice: Notice<'_>) {
        let key = || (home.project.clone(), home.name.clone());
        match notice {
            Notice::Status(status) => drop(self.0.lock().insert(key(), Arc::new(status.clone()))),
            Notice::Dropped => drop(self.0.lock().remove(&key())),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use driftless_core::model::Environment;
    use driftless_core::report::Problem;

    use super::*;

    #[test]
    fn the_process_is_alive_until_the_task_of_every_environment_has_crashed() {
        let board = Board::default();
        assert!(board.is_alive());
        for (name, reason, is_alive) in
            [("test", Reason::Git, true), ("prod", Reason::Panic, true), ("test", Reason::Panic, false)]
        {
            let (project, region) = ("shop".into(), "eu-west-1".into());
            let home = Home { project, name: name.into(), region, account: None, role: None, bucket: None };
            let status =
                Status::unreachable(&Environment::at(home.clone()), Problem::new(reason, ""), Default::default());
            board.report(&home, Notice::Status(&status));
            assert_eq!(board.is_alive(), is_alive, "{name}");
        }
    }
}

//! The latest status of each environment that is followed.

use std::collections::BTreeMap;
use std::sync::Arc;

use driftless_core::model::Home;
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

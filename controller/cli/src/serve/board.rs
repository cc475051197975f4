//! The latest status of each environment that is followed.

use std::collections::BTreeMap;
use std::sync::Arc;

use driftless_core::model::Home;
use driftless_core::status::Status;
use driftless_core::{EnvName, ProjectName};
use driftless_engine::ports::{Notice, Reporter};
use parking_lot::Mutex;

#[derive(Default)]
pub struct Board(Mutex<BTreeMap<(ProjectName, EnvName), Posting>>);

struct Posting {
    home: Home,
    status: Arc<Status>,
}

impl Board {
    pub fn statuses(&self) -> Vec<Arc<Status>> {
        self.0.lock().values().map(|posting| posting.status.clone()).collect()
    }
}

impl Reporter for Board {
    fn report(&self, home: &Home, notice: Notice<'_>) {
        let key = || (home.project.clone(), home.name.clone());
        match notice {
            Notice::Status(status) => {
                self.0.lock().insert(key(), Posting { home: home.clone(), status: Arc::new(status.clone()) });
            }
            // An environment that has moved is followed in its new home before the old one is dropped.
            Notice::Dropped => self.0.lock().retain(|_, posting| posting.home != *home),
            _ => {}
        }
    }
}

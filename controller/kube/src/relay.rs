//! Carries what the engine reports to the keeper of that environment.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use driftless_core::model::Home;
use driftless_core::state::{Cause, Happening};
use driftless_core::status::Status;
use driftless_core::{EnvName, ProjectName};
use driftless_engine::ports::{Notice, Reporter};
use parking_lot::Mutex;
use tokio::sync::Notify;

/// Events that wait for a slow API server. Later ones are dropped.
const MOST_NOTES: usize = 64;

type Name = (ProjectName, EnvName);

#[derive(Default)]
pub struct Relay(Mutex<HashMap<Name, Arc<Inbox>>>);

pub struct Inbox {
    /// The resource, as `namespace/name`.
    pub owner: String,
    pub news: Mutex<News>,
    pub bell: Notify,
}

#[derive(Default)]
pub struct News {
    /// The follower's latest.
    pub status: Option<Box<Status>>,
    pub notes: Vec<Note>,
}

/// What becomes an Event.
pub struct Note {
    pub is_warning: bool,
    pub reason: &'static str,
    pub text: String,
}

/// While it lasts, no other resource in this process has the project and the environment.
pub struct Subscription {
    relay: Arc<Relay>,
    name: Name,
}

impl Relay {
    /// An error is the resource that has it.
    pub fn subscribe(self: &Arc<Self>, home: &Home, inbox: &Arc<Inbox>) -> Result<Subscription, String> {
        let name = (home.project.clone(), home.name.clone());
        match self.0.lock().entry(name.clone()) {
            Entry::Occupied(taken) => return Err(taken.get().owner.clone()),
            Entry::Vacant(free) => free.insert(inbox.clone()),
        };
        Ok(Subscription { relay: self.clone(), name })
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.relay.0.lock().remove(&self.name);
    }
}

impl Inbox {
    pub fn note(&self, is_warning: bool, reason: &'static str, text: String) {
        let notes = &mut self.news.lock().notes;
        if notes.len() < MOST_NOTES {
            notes.push(Note { is_warning, reason, text });
        }
    }
}

impl Reporter for Relay {
    fn report(&self, home: &Home, notice: Notice<'_>) {
        let Some(inbox) = self.0.lock().get(&(home.project.clone(), home.name.clone())).cloned() else { return };
        match notice {
            Notice::Status(status) => inbox.news.lock().status = Some(Box::new(status.clone())),
            Notice::Happened(event) => {
                let (is_warning, reason) = classify(&event.what);
                inbox.note(is_warning, reason, event.what.to_string());
            }
            Notice::DriftDetected(resource) => inbox.note(true, "DriftDetected", format!("{resource} has drifted")),
            _ => return,
        }
        inbox.bell.notify_one();
    }
}

fn classify(what: &Happening) -> (bool, &'static str) {
    match what {
        Happening::Started { cause: Cause::Rollback, .. } => (true, "RollbackStarted"),
        Happening::Started { .. } => (false, "RolloutStarted"),
        Happening::Deployed { cause: Cause::Rollback, .. } | Happening::Returned { .. } => (true, "RolledBack"),
        Happening::Deployed { .. } => (false, "RolloutSucceeded"),
        Happening::Failed { .. } => (true, "RolloutFailed"),
        Happening::Superseded { .. } => (false, "RolloutSuperseded"),
        Happening::Healed(_) => (false, "DriftHealed"),
        Happening::Refreshed(_) => (false, "Refreshed"),
        Happening::Deleted(_) | Happening::LetGo(_) | Happening::Restored(_) => (false, "Pruned"),
    }
}

//! Say what was seen: `Ready` does not outlast its grounds.

use std::collections::BTreeMap;
use std::time::Duration;

use driftless_core::report::{Problem, Reason};
use driftless_core::status::{Phase, Status};

use super::{Checker, Property, Verdict};
use crate::model::Id;
use crate::process::Process;

/// The longest that `Ready` may outlast its grounds: an interval, a check that sits out an outage, and a margin.
const READY_LINGERS: Duration = Duration::from_secs(70);
/// Comparing the cloud with a release is dear, so it is done no more often for one process.
const COMPARED_EVERY: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Reports {
    /// What a person would see.
    pub latest: Option<Status>,
    by_process: BTreeMap<String, Said>,
}

#[derive(Default)]
struct Said {
    line: String,
    compared: Duration,
    /// Since when it has said `Ready`, in spite of what.
    doubt: Option<(Duration, String)>,
}

/// Whether the manual leaves it to a person.
pub fn needs_a_person(problem: &Problem) -> bool {
    matches!(problem.reason, Reason::StackRolledBack | Reason::NotOwned)
        || problem.message.contains("stays as it is, because")
        || problem.message.contains("ignored values are unknown")
}

impl Checker<'_> {
    pub fn check_status(&mut self, process: &Process, status: &Status) -> Verdict {
        let mut said = self.watch.reports.by_process.remove(&process.name).unwrap_or_default();
        if self.world.is_recorded() && said.line != summary(status) {
            said.line = summary(status);
            self.world.note(|| format!("{} {} is {}", process.name, self.env, said.line));
        }
        self.watch.reports.latest = Some(status.clone());
        self.require_no_secret("the status", &summary(status))?;
        self.check_waits(status)?;

        let claimed = self.watch.runs.last().filter(|live| Some(&live.intent.commit.id) == status.revision.as_ref());
        match claimed.filter(|_| status.phase == Phase::Ready && !self.watch.is_doomed) {
            Some(_) if self.now < said.compared + COMPARED_EVERY => {}
            Some(live) => {
                let doubt = match self.world.climate.lock().blind_since {
                    Some(since) if !live.release.resources.is_empty() => {
                        Some(format!("nothing could be read since {since:?}"))
                    }
                    _ => self.compare(&live.release, &[]).err().map(|violation| violation.message),
                };
                let lasting = said
                    .doubt
                    .take()
                    .filter(|(since, known)| Some(known) == doubt.as_ref() && process.has_been_awake_since(*since));
                (said.compared, said.doubt) = (self.now, lasting.or(doubt.map(|doubt| (self.now, doubt))));
                said.doubt.iter().try_for_each(|(since, doubt)| {
                    Property::SayWhatWasSeen.require(self.now - *since <= READY_LINGERS, || {
                        format!("{} has called {} Ready since {since:?}, though {doubt}", process.name, self.env)
                    })
                })?;
            }
            None => said.doubt = None,
        }
        self.watch.reports.by_process.insert(process.name.clone(), said);
        Ok(())
    }

    /// The resources that the status leaves to a person. They excuse themselves, and what refers to them.
    pub fn excused(&self) -> Vec<Id> {
        let problems = self.watch.reports.latest.iter().flat_map(|status| &status.problems);
        let keys = problems.filter(|problem| needs_a_person(problem)).flat_map(|problem| &problem.resource);
        keys.flat_map(|key| self.bearers(&key.to_string())).collect()
    }
}

fn summary(status: &Status) -> String {
    let waits = status.waiting.iter().map(|wait| wait.message.clone());
    let drift = status.drift.iter().map(|it| format!("{} has drifted in {}, to {}", it.name, it.field, it.found));
    let details: Vec<_> = waits.chain(drift).chain(status.problems.iter().map(ToString::to_string)).collect();
    format!("{}: {}", status.phase, details.join("; "))
}

//! The end of a pass: what it found is saved and told, and the lease is given back.

use driftless_core::pipeline::Caller;
use driftless_core::report::Findings;
use driftless_core::state::Heartbeat;
use driftless_core::status::{Phase, Status};

use super::Runner;
use crate::ledger::Abort;
use crate::ports::Notice;
use crate::session::Session;

/// The state keeps this many findings of each sort, so that its size does not follow the fleet's.
pub(super) const STORED_FINDINGS: usize = 200;

impl Runner {
    fn findings(&self) -> Findings {
        let mut findings = Findings::default();
        for halts in [&self.deploying, &self.pruning, &self.checking] {
            halts.waiting.iter().for_each(|waiting| waiting.clone().merge_into(&mut findings.waiting));
            findings.problems.extend(halts.problems.iter().cloned());
        }
        for (node, examined) in &self.examined {
            findings.authors.extend(examined.author.clone().map(|author| (node.resource(), author)));
            findings.drift.extend(examined.drift.iter().cloned());
            findings.problems.extend(examined.problem.clone());
        }
        findings
            .problems
            .sort_by(|left, right| (&left.resource, &left.message).cmp(&(&right.resource, &right.message)));
        findings.problems.dedup();
        findings
    }

    pub fn status(&self) -> Status {
        let (environment, findings, now) = (&self.brief.environment, self.findings(), self.session.now());
        let status = self.session.ledger.view(|state| Status::new(environment, state, &findings, now));
        let status = status.with_history(&self.session.ledger.state(), &self.session.controls());
        let account = Some(self.session.cloud().identity().account.clone());
        // No deploy vouches for an observed release, so it is not ready before all of it has been looked at.
        let phase = if self.is_unchecked && status.phase == Phase::Ready { Phase::Progressing } else { status.phase };
        Status { account, phase, behind: self.behind, check_failed: !self.checking.problems.is_empty(), ..status }
            .with_checks(&self.checked)
    }

    pub fn announce(&self) {
        self.session.report(Notice::Status(&self.status()));
    }

    /// Saves what this pass has learnt, if it has learnt anything, and gives the lease back unless a rollout needs it.
    pub(super) async fn conclude(&mut self) {
        self.behind = self.count_behind().await;
        let session = self.session.clone();
        let Session { ledger, engine, is_onlooker, .. } = session.as_ref();
        // A command that was refused before its first write leaves no trace.
        let is_refused =
            self.caller != Caller::Controller && !ledger.is_leased() && !self.deploying.problems.is_empty();
        if !is_refused && !is_onlooker && self.stranded().is_none() && ledger.is_sound() && ledger.rival().is_none() {
            self.note_findings();
            let keeps_lease = self.is_rolling() && !engine.shutdown.is_cancelled() && self.caller != Caller::Rollback;
            if let Err(Abort::Broken(problem)) = if keeps_lease { ledger.renew().await } else { ledger.close().await } {
                self.deploying.problems.push(problem);
            }
            let newest = ledger.view(|state| state.verified.offers().next().map(|(_, entry)| entry.at));
            if std::mem::replace(&mut self.offered, newest) != newest {
                engine.verified.send(()).ok();
            }
        }
        self.announce();
    }

    pub(super) fn note_findings(&self) {
        let (ledger, now) = (&self.session.ledger, self.session.now());
        let mut findings = self.findings();
        findings.drift.truncate(STORED_FINDINGS);
        findings.problems.truncate(STORED_FINDINGS);
        findings.authors.retain(|resource, _| findings.drift.iter().any(|drift| drift.resource == *resource));
        if ledger.view(|state| state.findings != findings) {
            ledger.edit(|state| state.findings = findings);
        }
        if let Some(holds) = self.session.collected_controls().map(|controls| controls.holds())
            && ledger.view(|state| state.holds != holds)
        {
            ledger.edit(|state| state.holds = holds);
        }
        if self.caller == Caller::Controller && self.owes_heartbeat() {
            let beat =
                Heartbeat { controller: self.session.engine.name.clone(), at: now, checked: self.checked.clone() };
            ledger.edit(|state| state.heartbeat = Some(beat));
        }
    }

    fn owes_heartbeat(&self) -> bool {
        let now = self.session.now();
        let is_fresh = |beat: &Heartbeat| {
            // A controller that is still there gets to renew its own, since others defer to whoever has it.
            let is_own = beat.controller == self.session.engine.name;
            let interval = if is_own { Heartbeat::INTERVAL } else { Heartbeat::INTERVAL * 3 / 2 };
            now.duration_since(beat.at) < interval && beat.checked.len() >= self.checked.len()
        };
        !self.session.ledger.view(|state| state.heartbeat.as_ref().is_some_and(is_fresh))
    }

    pub fn has_failed(&self) -> bool {
        !self.deploying.problems.is_empty()
    }

    /// Whether another pass would have nothing to do and nothing to save, unless someone has written meanwhile.
    pub fn is_settled(&self) -> bool {
        let (ledger, none) = (&self.session.ledger, Findings::default());
        let is_clear = ledger.view(|state| state.findings == none && state.lease.is_none() && state.rollout.is_none());
        is_clear && ledger.is_sound() && self.findings() == none && !self.is_untidy && !self.owes_heartbeat()
    }

    /// Gives back the lease and takes back the heartbeat. A rollout stays where it is, for whoever comes next.
    pub async fn retire(self) {
        let Session { ledger, engine, home, .. } = self.session.as_ref();
        if engine.observes {
            return;
        }
        let is_ours = |beat: &Heartbeat| beat.controller == engine.name;
        let retired = async {
            if self.caller == Caller::Controller {
                ledger.refresh().await?;
            } else if !ledger.is_leased() {
                return Ok(());
            }
            if ledger.view(|state| state.heartbeat.as_ref().is_some_and(is_ours)) {
                ledger.edit(|state| state.heartbeat = None);
            }
            ledger.close().await
        };
        if let Err(Abort::Broken(problem)) = retired.await {
            tracing::warn!(environment = %home.name, "the lease was not given back, and will run out: {problem}");
        }
        self.notifier.close().await;
    }
}

//! The pipeline proper: the newest commit that the upstreams have verified and that passes the gates.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::facts::unless_lost;
use super::{Choice, Known, Situation, Target, Unsure, admissions, upstreams};
use crate::model::{Definer, Window};
use crate::report::Waiting;
use crate::state::{Cause, Change, Deployment, Intent, KEPT_FAILURES, Soak, VerifiedLog};
use crate::time::end_of;
use crate::{Commit, CommitId, Lineage, Outline, ResourceKey};

/// How often two windows may push each other back before they are taken never to be open together.
const MOST_WINDOW_ROUNDS: usize = 1_000;

/// A commit, and where each upstream verified it.
pub(super) struct Candidate<'a> {
    commit: Commit,
    evidence: Vec<(&'a VerifiedLog, usize)>,
    /// The resources that did not run upstream as the commit has them.
    held: BTreeSet<ResourceKey>,
}

impl<'a> Situation<'a> {
    pub(super) fn pipeline(&self, choice: &mut Choice) -> Known<Option<Target>> {
        let Some(logs) = self.upstream_logs(choice) else { return Ok(None) };
        let candidates = self.candidates(&logs)?;
        let (mut approved_is_reported, mut failed) = (false, 0);
        for (rank, candidate) in candidates.iter().enumerate() {
            let mut waiting = Vec::new();
            let outcome = self.admit(candidate, rank == 0, &mut waiting);
            failed += usize::from(waiting.iter().any(Waiting::is_after_failure));
            // The newest commit's waits are told, and those of the newest that someone has approved.
            let is_approved = self.controls.approves(&candidate.commit.id) && !waiting.is_empty();
            if rank == 0 || is_approved && !approved_is_reported || matches!(outcome, Ok(Some(_))) {
                approved_is_reported |= is_approved;
                choice.waiting.extend(waiting);
            }
            match outcome {
                Ok(None) if failed >= KEPT_FAILURES => break,
                Ok(None) => {}
                Err(Unsure::Problem(problem)) => choice.problems.extend((rank == 0).then_some(problem)),
                outcome => return outcome,
            }
        }
        let is_behind =
            self.head.is_some_and(|head| self.state.live().is_none_or(|live| live.intent.commit.id != head.id));
        if candidates.is_empty() && is_behind {
            choice.waiting.push(self.awaiting_upstreams());
        }
        Ok(None)
    }

    /// A commit that someone has named, under the gates.
    pub(super) fn gated(&self, commit: Commit, choice: &mut Choice) -> Known<Option<Target>> {
        let Some(logs) = self.upstream_logs(choice) else { return Ok(None) };
        match self.candidate(commit, &logs) {
            Some(candidate) => self.admit(&candidate, true, &mut choice.waiting),
            None => {
                choice.waiting.push(self.awaiting_upstreams());
                Ok(None)
            }
        }
    }

    fn awaiting_upstreams(&self) -> Waiting {
        Waiting::Upstream { environments: upstreams(self.environment, self.state).into_iter().cloned().collect() }
    }

    /// `None` when one cannot be read, which holds the gate.
    fn upstream_logs(&self, choice: &mut Choice) -> Option<Vec<&'a VerifiedLog>> {
        let mut read = |name| {
            let why = match self.upstreams.get(name) {
                Some(Ok(state)) => return Some(&state.verified),
                Some(Err(why)) => why.clone(),
                None => "the live release comes after it, and it is no longer defined".to_owned(),
            };
            choice.waiting.push(Waiting::UpstreamUnreadable { environment: Clone::clone(name), why });
            None
        };
        let logs = upstreams(self.environment, self.state).into_iter().map(&mut read).collect::<Option<_>>()?;
        // One further up is only asked what it has withdrawn, which it cannot say once it has left the project.
        let mut unreadable = self.upstreams.iter().filter(|(_, state)| state.is_err());
        unreadable.try_for_each(|(name, _)| read(name).map(drop)).map(|()| logs)
    }

    /// Whether an environment anywhere upstream has rejected the commit, rolled it back or reverted a part of it.
    fn is_withdrawn_upstream(&self, commit: &CommitId) -> bool {
        self.upstreams.values().flatten().any(|state| {
            let mut rejections = state.rejections.iter().filter(|rejection| rejection.commit.id == *commit);
            match state.verified.offer(commit) {
                Some((position, _)) => rejections.any(|it| !it.mixed) || state.verified.is_withdrawn(position),
                None => rejections.next().is_some(),
            }
        })
    }

    /// Newest first, and none that is older than what is live.
    fn candidates(&self, logs: &[&'a VerifiedLog]) -> Known<Vec<Candidate<'a>>> {
        let Some(head) = self.head else { return Ok(Vec::new()) };
        let is_exact = self.caller.apply().is_some_and(|apply| apply.exact);
        let commits = match logs.first() {
            _ if is_exact || self.environment.definer == Definer::Inline => vec![head.clone()],
            None => [head.clone()].into_iter().chain(self.approved_ancestors(head)?).collect(),
            Some(log) => self.new_offers(head, log)?,
        };
        Ok(commits.into_iter().filter_map(|commit| self.candidate(commit, logs)).collect())
    }

    /// `None` unless every upstream has verified the commit and stands by it.
    fn candidate(&self, commit: Commit, logs: &[&'a VerifiedLog]) -> Option<Candidate<'a>> {
        let mut candidate = Candidate { commit, evidence: Vec::new(), held: BTreeSet::new() };
        for log in logs {
            let (position, entry) = log.offer(&candidate.commit.id)?;
            candidate.evidence.push((log, position));
            candidate.held.extend(entry.held.iter().cloned());
        }
        (!self.is_withdrawn_upstream(&candidate.commit.id)).then_some(candidate)
    }

    fn new_offers(&self, head: &Commit, log: &VerifiedLog) -> Known<Vec<Commit>> {
        let offers = log.offers().map(|(_, entry)| &entry.commit);
        let Some(live) = self.state.live() else { return Ok(offers.cloned().collect()) };
        let is_passed = |commit: &Commit| commit.id == live.intent.commit.id;
        let mut commits = Vec::new();
        let was_offered = log.offer(&live.intent.commit.id).is_some();
        for commit in offers {
            if is_passed(commit) {
                // It is on offer still, so that what was held back from it, pinned to it or laid over it can follow.
                let may_differ = !live.intent.held.is_empty()
                    || live.intent.cause != Cause::Pipeline
                    || self.environment.definer == Definer::Overlay;
                commits.extend(may_differ.then(|| commit.clone()));
                break;
            }
            // The upstreams can only catch up with a commit that is on the branch.
            if !was_offered
                && self.facts.lineage(&commit.id, &live.intent.commit.id)? == Lineage::Behind
                && matches!(self.facts.lineage(&head.id, &live.intent.commit.id)?, Lineage::Same | Lineage::Ahead(_))
            {
                break;
            }
            commits.push(commit.clone());
        }
        Ok(commits)
    }

    /// Where there is no upstream, an approved commit stays a candidate when the branch moves on.
    fn approved_ancestors(&self, head: &Commit) -> Known<Vec<Commit>> {
        let live = self.state.live().map(|live| &live.intent.commit.id);
        if live == Some(&head.id) {
            return Ok(Vec::new());
        }
        let has_run = |commit: &CommitId| self.state.verified.offer(commit).is_some();
        let mut ancestors = BTreeMap::new();
        for approval in self.controls.approvals.iter().map(|it| &it.what).filter(|it| !has_run(&it.commit)) {
            let is_new = match live {
                Some(live) => self.facts.lineage(&approval.commit, live).or_else(lost)? != Lineage::Behind,
                None => true,
            };
            if is_new && let Lineage::Ahead(distance) = self.facts.lineage(&head.id, &approval.commit).or_else(lost)? {
                ancestors.insert(distance, self.facts.revision(approval.commit.as_str())?);
            }
        }
        Ok(ancestors.into_values().collect())
    }

    /// The candidate as a target if it may be deployed now, and otherwise why not. Only the newest is worth rendering
    /// before it has passed the gates that need no rendering.
    fn admit(&self, candidate: &Candidate, is_newest: bool, waiting: &mut Vec<Waiting>) -> Known<Option<Target>> {
        let Some(mut closed) = self.closed_gates(candidate) else {
            waiting.extend(is_newest.then(|| self.awaiting_upstreams()));
            return Ok(None);
        };
        if !is_newest && !closed.is_empty() {
            waiting.extend(closed);
            return Ok(None);
        }

        let intent = Intent::new(candidate.commit.clone(), Cause::Pipeline);
        let target = Target { intent, outline: self.facts.outline(&candidate.commit.id)? };
        let mut deletions = Vec::new();
        let target = self.deferring_removals(self.with_holds(target, &candidate.held)?, &mut deletions)?;
        match self.state.live() {
            Some(live) if live.content == target.outline.content => {
                waiting.extend(deletions);
                return Ok(Some(target));
            }
            Some(live) if live.intent.cause == Cause::Promotion && !self.has_caught_up(live, &target)? => {
                waiting.push(Waiting::Promoted { commit: live.intent.commit.id.clone() });
                return Ok(None);
            }
            _ => {}
        }
        if let Some(until) = self.soak_of_what_never_ran(candidate, &target.outline)?.filter(|until| self.now < *until)
        {
            closed.retain(|gate| !matches!(gate, Waiting::Soak { .. }));
            closed.insert(0, Waiting::Soak { commit: candidate.commit.id.clone(), until });
        }
        if self.outgrew_its_approval(&target) {
            Waiting::Approval { commit: candidate.commit.id.clone() }.merge_into(&mut closed);
        }
        closed.extend(self.blocked_by_failure(&target));
        let is_open = closed.is_empty();
        // What is kept until its deletion is approved may be why the rollout fails.
        let is_past_gates = closed.iter().all(|gate| matches!(gate, Waiting::Retry { .. }));
        waiting.extend(closed.into_iter().chain(deletions.into_iter().filter(|_| is_past_gates)));
        Ok(is_open.then_some(target))
    }

    /// `None` for a commit that can never pass.
    fn closed_gates(&self, candidate: &Candidate) -> Option<Vec<Waiting>> {
        let commit = || candidate.commit.id.clone();
        let mut closed = Vec::new();
        if let Some(duration) = self.soak() {
            let mut until = Timestamp::MIN;
            for (log, position) in &candidate.evidence {
                let Soak::At(at) = log.soak(*position, duration) else { return None };
                until = until.max(at);
            }
            closed.extend((self.now < until).then(|| Waiting::Soak { commit: commit(), until }));
        }
        if self.needs_approval() && !self.controls.approves(&candidate.commit.id) {
            closed.push(Waiting::Approval { commit: commit() });
        }
        let windows: Vec<&Window> = admissions(self.environment, self.state).flat_map(|it| &it.window).collect();
        let until = next_open(&windows, self.now);
        closed.extend((until != Some(self.now)).then(|| Waiting::Window { commit: commit(), until }));
        Some(closed)
    }

    fn needs_approval(&self) -> bool {
        admissions(self.environment, self.state).any(|admission| admission.approval)
    }

    /// Other fields laid over the live commit make another release, which the approval of the live one does not cover.
    fn outgrew_its_approval(&self, target: &Target) -> bool {
        let commit = &target.intent.commit.id;
        let live =
            self.state.live().filter(|live| live.intent.commit.id == *commit && live.intent.held == target.intent.held);
        let is_stale =
            |live: &Deployment| self.controls.approvals.iter().all(|it| it.what.commit != *commit || it.at <= live.at);
        self.environment.definer != Definer::Repository && self.needs_approval() && live.is_some_and(is_stale)
    }

    fn soak(&self) -> Option<SignedDuration> {
        admissions(self.environment, self.state).filter_map(|admission| admission.soak).max()
    }

    /// A change that no upstream had to make, such as one to this environment's `vars`, soaks with its commit.
    fn soak_of_what_never_ran(&self, candidate: &Candidate, outline: &Arc<Outline>) -> Known<Option<Timestamp>> {
        let Some(duration) = self.soak() else { return Ok(None) };
        let live = self.live_release().or_else(unless_lost)?;
        let changes = outline.as_committed().changes_since(live.map(|live| live.outline.as_committed()).as_deref());
        let since = self.state.live().map(|live| &live.intent.commit.id);
        let verified = candidate.evidence.iter().filter_map(|(log, position)| {
            let ran = log.changed_between(since, *position);
            let (_, entry) = log.offer(&candidate.commit.id)?;
            changes.iter().any(|key| !ran.contains(key)).then_some(entry.at)
        });
        Ok(verified.max().map(|at| end_of(at, duration)))
    }

    /// A promoted commit holds until a candidate has it: as an ancestor, or as a cherry-pick. `unpin` ends the hold.
    fn has_caught_up(&self, promoted: &Deployment, target: &Target) -> Known<bool> {
        if self.controls.promotion.is_none() {
            return Ok(true);
        }
        if matches!(
            self.facts.lineage(&target.intent.commit.id, &promoted.intent.commit.id)?,
            Lineage::Same | Lineage::Ahead(_)
        ) {
            return Ok(true);
        }
        let Some((_, entry)) = self.state.verified.offer(&promoted.intent.commit.id) else { return Ok(false) };
        let is_kept = |(key, change): (_, &Change)| target.outline.resource_digest(key) == change.1;
        Ok(!entry.changed.is_empty() && entry.changed.iter().all(is_kept))
    }
}

/// An approval of a commit that a force-push has dropped must not hold up the branch.
fn lost(unsure: Unsure) -> Known<Lineage> {
    match unsure {
        Unsure::Problem(_) => Ok(Lineage::Unknown),
        need => Err(need),
    }
}

fn next_open(windows: &[&Window], now: Timestamp) -> Option<Timestamp> {
    let mut at = now;
    for _ in 0..MOST_WINDOW_ROUNDS {
        let next = windows.iter().try_fold(at, |at, window| window.next_open(at))?;
        if next == at {
            return Some(at);
        }
        at = next;
    }
    None
}

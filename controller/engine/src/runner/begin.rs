//! Turns a target into a release, and records it with all that it is about to own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use driftless_core::graph::Node;
use driftless_core::pipeline::{Caller, Target};
use driftless_core::planner::{self, Purpose};
use driftless_core::report::{Problem, Reason};
use driftless_core::state::{Address, Cause, Few, Happening, Intent, Record, Rejection, Rollout, Serial};
use driftless_core::{Digest, Release, ResourceKey};
use itertools::Itertools;

use super::Runner;
use super::conclude::STORED_FINDINGS;
use crate::rebuild::unless_lost;
use crate::work::{Halts, Work};

pub(super) fn purpose_of(intent: &Intent) -> Purpose {
    if intent.cause == Cause::Rollback { Purpose::Return } else { Purpose::Rollout }
}

impl Runner {
    /// What goes back, where the environment as a whole stays at its commit.
    fn parts_rolled_back(&self, intent: &Intent) -> Option<Few<String>> {
        let stays = self.session.ledger.view(|state| state.live().is_some_and(|it| it.intent.commit == intent.commit));
        let controls = self.session.controls();
        let state = self.session.ledger.state();
        let pins = controls.pinned(&state).filter(|(_, pin)| pin.what.rollback && intent.obeys.contains(&pin.serial));
        let parts: Few<String> = pins.map(|(held, pin)| format!("{} to {}", held.key, pin.what.commit)).collect();
        (intent.cause == Cause::Rollback && stays && parts.total > 0).then_some(parts)
    }

    pub(super) async fn begin(&mut self, target: Target) -> Result<(), Halts> {
        // Planners count the writes that they see, and those of the rollout before are not this one's.
        self.sight = Arc::default();
        let Target { intent, outline } = &target;
        let unpackaged = Arc::new(Release::new(outline.clone(), &BTreeMap::new()));
        let sequence = self.session.ledger.view(|state| state.next_sequence());
        let work = self.work(unpackaged, &intent.commit.id, sequence, purpose_of(intent));

        let (release, (records, mut halts), way_back) =
            tokio::join!(self.package(&work, &target), work.admit(), self.read_way_back(intent));
        match unless_lost(way_back)? {
            Some(live) => self.facts.releases.extend(live.map(|live| (live.id, Ok(live)))),
            None => halts.absorb(
                work.run(None, planner::require_deletions_approved).await.err().map(Halts::from).unwrap_or_default(),
            ),
        }
        if intent.cause == Cause::Rollback && !halts.is_hopeless() {
            // What cannot go back must not keep the rest from it. It is reported when its turn comes.
            halts = Halts::default();
        }
        release.as_ref().err().cloned().into_iter().for_each(|halt| halts.add(halt));
        let release = match (release, halts.into_result()) {
            (Ok(release), Ok(())) => Arc::new(release),
            (_, halts) => return self.fail_or_wait(intent, outline.content, halts.err().unwrap_or_default()).await,
        };

        if !self.session.ledger.view(|state| state.deployments.iter().any(|kept| kept.release == release.id)) {
            self.session.store.save_release(&release).await.map_err(Problem::from)?;
        }
        self.facts.releases.insert(release.id, Ok(release.clone()));
        self.session.ledger.edit(|state| {
            state.inventory.extend(records);
            state.begin(intent.clone(), &release, self.session.now());
        });
        let only = self.parts_rolled_back(intent);
        self.session.log(Happening::Started { commit: intent.commit.clone(), cause: intent.cause, only });
        let halts = self.expect_first_versions(&Work { release, ..work }).await;
        self.session.ledger.save().await?;
        self.deploying = Halts::default();
        self.announce();
        halts.into_result()
    }

    /// The live release, unless it is known. No traffic moves while only an outage keeps it from being read.
    async fn read_way_back(&self, intent: &Intent) -> Result<Option<Arc<Release>>, Problem> {
        let live = self.session.ledger.view(|state| state.live().map(|live| live.release));
        match live.filter(|id| intent.cause != Cause::Rollback && self.facts.release(*id).is_err()) {
            Some(id) => self.rebuilder().release(id, true).await.map(Some),
            None => Ok(None),
        }
    }

    /// The versions that wait for nothing else are recorded with the rollout, which spares them a save of their own.
    async fn expect_first_versions(&self, work: &Work) -> Halts {
        let Some(rollout) = self.rollout().filter(Rollout::is_verified) else { return Halts::default() };
        let nodes = rollout.nodes(&work.release);
        let scope: BTreeSet<&Node> = nodes.iter().collect();
        let is_first = |node: &&Node| !work.release.graph.producers_of(node).any(|producer| scope.contains(producer));
        work.expect_versions(&nodes.iter().filter(is_first).collect_vec()).await.1
    }

    /// What is to stay out, if these problems reject the rollout in hand.
    fn rejection(&self, problems: &[Problem], after: Serial) -> Option<Rejection> {
        let (target, live) =
            (self.rollout()?.target, self.session.ledger.view(|state| state.live().map(|it| it.release)));
        let outline = |id| self.facts.release(id).ok().map(|release| release.outline.clone());
        let (bad, before) = (outline(target.release)?, live.and_then(outline));
        let mut rejection = Rejection::by_failure(&target.intent, &bad, before.as_ref(), problems, after)?;
        rejection.alarm = planner::fired(&bad.blueprint.rollout, problems);
        Some(rejection)
    }

    /// Throttling and outages are waits, as are approvals and builds. Any other problem fails the release.
    pub(super) async fn fail_or_wait(&mut self, intent: &Intent, content: Digest, halts: Halts) -> Result<(), Halts> {
        let is_fault = |problem: &&Problem| !problem.reason.passes() && problem.reason != Reason::Git;
        let mut faults: Vec<Problem> = halts.problems.iter().filter(is_fault).cloned().collect();
        faults.sort_by_key(|problem| (!problem.reason.rejects(), problem.resource.clone()));
        let Some(first) = faults.first().filter(|_| halts.abort.is_none()) else { return Err(halts) };
        let has_begun = self.session.ledger.view(|state| state.rollout.is_some());
        if !has_begun && self.caller != Caller::Controller {
            return Err(halts);
        }

        let (commit, rejected, why) = (intent.commit.clone(), first.reason.rejects(), first.to_string());
        faults.truncate(STORED_FINDINGS);
        // A `retry` given before this failure is not for it. The failure is recorded even if this read fails.
        self.session.refresh_controls().await.ok();
        let (after, now) = (self.session.controls().latest(), self.session.now());
        let rejection = self.rejection(&faults, after);
        self.session.ledger.edit(|state| {
            state.fail(intent, content, faults, after, now);
            rejection.into_iter().for_each(|rejection| state.reject(rejection));
        });
        self.session.log(Happening::Failed { commit, rejected, why });
        self.failed = (self.caller != Caller::Controller).then_some(content);
        self.end_rollout().await
    }
}

impl Work {
    /// The records of the resources that the release changes.
    pub(super) async fn admit(&self) -> (Vec<(Address, Box<Record>)>, Halts) {
        let unsettled = self.session.ledger.view(|state| state.unsettled(&self.release));
        self.admit_each(unsettled.iter().map(Node::resource).collect()).await
    }

    /// A rollback goes ahead without what needs an approval to be adopted. Once that has a record, healing deploys it.
    pub(super) async fn admit_latecomers(&self) -> Halts {
        let keys = self.release.blueprint.resources.keys();
        let unrecorded = self
            .session
            .ledger
            .view(|state| keys.filter(|key| state.record(&self.release, key).is_none()).cloned().collect());
        let (records, halts) = self.admit_each(unrecorded).await;
        if !records.is_empty() {
            self.session.ledger.edit(|state| state.inventory.extend(records));
        }
        halts
    }

    async fn admit_each(&self, resources: BTreeSet<ResourceKey>) -> (Vec<(Address, Box<Record>)>, Halts) {
        let job = |key: ResourceKey| async move { self.run(Some(&key), |cx| planner::admit(cx, &key)).await };
        self.each("reading", resources.into_iter().collect(), job).await
    }
}

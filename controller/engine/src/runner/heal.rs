//! Takes a second look at what a survey has found, and heals, refreshes or reports it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use driftless_core::ResourceKey;
use driftless_core::graph::Node;
use driftless_core::model::DriftPolicy;
use driftless_core::planner::Verdict;
use driftless_core::report::{Drift, Findings, Problem, Shown, WaitReason};
use driftless_core::state::{Happening, Stamp, State, Sweep};
use driftless_core::trail::Author;
use itertools::Itertools;

use super::Runner;
use crate::ledger::Abort;
use crate::ports::{Notice, Priority};
use crate::work::{Depth, Halts, Work};

#[derive(Clone, Debug)]
pub(crate) struct Suspect {
    pub node: Node,
    pub depth: Depth,
    /// As it was when the node was looked at. If it has been deployed since, the suspicion is void.
    pub stamp: Option<Stamp>,
    pub author: Option<Author>,
}

/// What is known to be wrong with a node.
#[derive(Clone, Debug, Default)]
pub(super) struct Examined {
    pub drift: Vec<Drift>,
    pub problem: Option<Problem>,
    pub author: Option<Author>,
    /// Only a look as deep as the one that found it can clear it.
    depth: Depth,
}

impl Runner {
    /// Looks at everything, and deals with what it finds.
    pub async fn check(&mut self) {
        let surveyed = async {
            let Some(survey) = self.survey(Priority::Check).await? else { return Ok(None) };
            let inspect = |node| survey.inspect(node, Depth::StackResources);
            let (suspects, halts) = survey.work.each("checking", survey.nodes.iter().cloned().collect(), inspect).await;
            halts.into_result().map(|()| Some(suspects.into_iter().flatten().collect::<Vec<_>>()))
        };
        match surveyed.await {
            Ok(None) => {}
            Ok(Some(suspects)) => {
                self.note_check(Sweep::Whole);
                while !self.heal(&suspects, std::future::pending()).await
                    && !self.session.engine.shutdown.is_cancelled()
                {}
            }
            Err(halts) => self.note_failed_check(halts),
        }
    }

    pub fn note_check(&mut self, sweep: Sweep) {
        self.checked.insert(sweep, self.session.now());
        if sweep == Sweep::Whole {
            (self.checking, self.is_unchecked) = (Halts::default(), false);
        }
    }

    /// A check that could not run is a problem until one has. It never reads as "no drift".
    pub fn note_failed_check(&mut self, halts: impl Into<Halts>) {
        self.checking.problems = halts.into().problems.into_iter().take(1).collect();
    }

    /// False when it was interrupted, by `news` or otherwise, and the suspects are still to be dealt with.
    pub async fn heal(&mut self, suspects: &[Suspect], news: impl Future<Output = ()>) -> bool {
        if suspects.is_empty() {
            return true;
        }
        self.sight = Arc::default();
        let outcome = match self.refresh_own().await {
            Ok(()) => self.supervisor().watch(self.confirm_and_heal(suspects, None), news).await,
            Err(problem) => Err(problem.into()),
        };
        if let Err(Abort::Broken(problem)) = &outcome {
            self.note_failed_check(problem.clone());
        }
        self.conclude().await;
        outcome != Err(Abort::Interrupted)
    }

    /// `in_hand` is for a [second runner](Self::second).
    pub(super) async fn confirm_and_heal(
        &mut self,
        suspects: &[Suspect],
        in_hand: Option<&BTreeSet<Node>>,
    ) -> Result<(), Abort> {
        // What differs while someone else deploys is their work in progress.
        let work = self.healing_work().await?.filter(|_| self.session.ledger.rival().is_none());
        let Some(work) = work else { return Ok(()) };
        let mut at_rest = self.session.ledger.view(|state| state.at_rest(&work.release));
        at_rest.retain(|node| in_hand.is_none_or(|in_hand| self.is_free(&work, node, in_hand)));
        let mut depths = BTreeMap::new();
        for Suspect { node, depth, .. } in
            suspects.iter().filter(|it| at_rest.contains(&it.node) && work.stamp(&it.node) == it.stamp)
        {
            depths.entry(node.clone()).and_modify(|known: &mut Depth| *known = (*known).max(*depth)).or_insert(*depth);
        }
        self.examined.retain(|node, _| work.release.digest(node).is_some());

        let verdicts = self.examine(&Work { priority: Priority::Check, ..work.clone() }, depths.clone()).await?;
        for Suspect { node, author, .. } in suspects {
            // Events come in any order, and the latest call counts.
            if let Some(examined) = self.examined.get_mut(node).filter(|it| !it.drift.is_empty() && it.author < *author)
            {
                examined.author.clone_from(author);
            }
        }
        let is_drifted = |node: &&Node| matches!(verdicts.get(node), Some(Verdict::Drifted(_))) && self.heals(node);
        let is_stale = |node: &&Node| verdicts.get(node) == Some(&Verdict::Stale) && self.may_touch(node);
        let drifted: BTreeSet<Node> = verdicts.keys().filter(is_drifted).cloned().collect();
        let mut nodes = work.release.graph.downstream_of(drifted.iter().chain(verdicts.keys().filter(is_stale)));
        nodes.retain(|node| at_rest.contains(node));
        if nodes.is_empty() {
            return Ok(());
        }
        self.announce();

        self.replenish(&work, &nodes).await?;
        let mut healed = self.examined.clone();
        let (worked, halts) = work.converge(&nodes, &drifted).await;
        let problems = halts.unless_aborted()?.problems;
        let failed: BTreeSet<&ResourceKey> = problems.iter().flat_map(|problem| &problem.resource).collect();
        let worked: BTreeSet<Node> = worked.into_iter().filter(|node| !failed.contains(&node.resource())).collect();
        // CloudFormation's detection takes minutes, and is not repeated to confirm an update that has succeeded.
        for node in &worked {
            self.examined.entry(node.clone()).and_modify(|examined| examined.depth = Depth::Ordinary);
        }
        let unsure =
            nodes.into_iter().filter(|node| self.examined.contains_key(node) && !failed.contains(&node.resource()));
        let unsure = unsure.map(|node| (node, Depth::Ordinary)).collect();
        self.examine(&work, unsure).await?;

        healed.retain(|node, _| drifted.contains(node) && !self.examined.contains_key(node));
        self.log_healing(&healed, worked.difference(&drifted).map(Node::resource).collect());
        self.note_problems(problems);
        self.is_untidy = true;
        Ok(())
    }

    /// Examines the nodes, and keeps what it finds.
    async fn examine(&mut self, work: &Work, depths: BTreeMap<Node, Depth>) -> Result<BTreeMap<Node, Verdict>, Abort> {
        let mut verdicts = BTreeMap::new();
        for (node, depth, result) in work.examine(depths).await.map_err(Halts::into_abort)? {
            let (resource, known) = (node.resource(), self.examined.get(&node));
            let drift = match &result {
                Ok(Verdict::Equal) if known.is_some_and(|known| known.depth > depth) => continue,
                Ok(Verdict::Drifted(drift)) => drift.clone(),
                Ok(Verdict::Stale) if !self.may_touch(&node) => {
                    vec![Drift::new(
                        &resource,
                        "references",
                        Shown::text("current values"),
                        Shown::text("earlier values"),
                    )]
                }
                // What kept it from being brought up to date stands until it has been.
                Ok(Verdict::Stale) if known.is_some_and(|known| known.problem.is_some()) => {
                    verdicts.insert(node, Verdict::Stale);
                    continue;
                }
                Ok(_) => Vec::new(),
                Err(_) => known.map(|known| known.drift.clone()).unwrap_or_default(),
            };
            if !drift.is_empty() && known.is_none_or(|known| known.drift.is_empty()) {
                self.session.report(Notice::DriftDetected(&resource));
            }
            if drift.is_empty() && result.is_ok() {
                self.examined.remove(&node);
            } else {
                let depth = if resource.kind == driftless_core::Kind::Stack && !drift.is_empty() {
                    depth
                } else {
                    Depth::Ordinary
                };
                // Drift that has changed since is someone else's doing, or at least another call's.
                let author = known.filter(|known| known.drift == drift).and_then(|known| known.author.clone());
                self.examined.insert(node.clone(), Examined { drift, problem: result.clone().err(), author, depth });
            }
            verdicts.extend(result.map(|verdict| (node, verdict)));
        }
        Ok(verdicts)
    }

    fn log_healing(&self, healed: &BTreeMap<Node, Examined>, refreshed: BTreeSet<ResourceKey>) {
        let describe = |(node, found): (&Node, &Examined)| {
            Findings::describe(
                &node.resource(),
                found.drift.iter().map(|drift| &drift.field).join(", "),
                found.author.as_ref(),
            )
        };
        healed.keys().for_each(|node| self.session.report(Notice::DriftHealed(&node.resource())));
        if !healed.is_empty() {
            self.session.log(Happening::Healed(healed.iter().map(describe).collect()));
        }
        if !refreshed.is_empty() {
            self.session.log(Happening::Refreshed(refreshed.into_iter().collect()));
        }
    }

    pub(super) fn note_problems(&mut self, problems: Vec<Problem>) {
        for problem in problems {
            match problem.resource.clone() {
                Some(resource) => self.examined.entry(Node::Resource(resource)).or_default().problem = Some(problem),
                None => self.checking.problems.push(problem),
            }
        }
    }

    /// Until it has looked for itself, a runner goes by what the last one found.
    pub(super) fn recall_findings(&mut self) {
        let state = self.session.ledger.state();
        self.recall_drift(&[]);
        self.recall_problems();
        if state.leftovers() > 0 {
            self.pruning.waiting =
                state.findings.waiting.iter().filter(|it| it.reason() == WaitReason::Destructive).cloned().collect();
        }
    }

    /// Takes over the problems of the resources that could not be brought to the live release.
    pub(super) fn recall_problems(&mut self) {
        let state = self.session.ledger.state();
        if state.live().is_some() && state.rollout.is_none() && !state.returning && !state.findings.problems.is_empty()
        {
            let unreturned = state.inventory.iter().filter(|(_, record)| record.deployed.is_none());
            let mut unreturned: BTreeSet<_> = unreturned.map(|(address, record)| record.resource(address)).collect();
            let live = state.live().and_then(|live| self.facts.release(live.release).ok());
            unreturned.extend(live.iter().flat_map(|live| state.unsettled(live)).map(|node| node.resource()));
            let is_open = |problem: &&Problem| problem.resource.as_ref().is_some_and(|it| unreturned.contains(it));
            self.note_problems(state.findings.problems.iter().filter(is_open).cloned().collect());
        }
    }

    /// Takes over what another process has found, or found gone, so that replicas do not undo each other's findings.
    pub(super) fn recall_drift(&mut self, before: &[Drift]) {
        let state = self.session.ledger.state();
        let by_resource = |drift: &[Drift]| drift.iter().cloned().into_group_map_by(|drift| drift.resource.clone());
        let (before, now) = (by_resource(before), by_resource(&state.findings.drift));
        self.examined.retain(|node, _| before.get(&node.resource()) == now.get(&node.resource()));
        for (resource, drift) in now.into_iter().filter(|(resource, drift)| before.get(resource) != Some(drift)) {
            let author = state.findings.authors.get(&resource).cloned();
            self.examined.insert(Node::Resource(resource), Examined { drift, author, ..Examined::default() });
        }
    }

    fn may_touch(&self, node: &Node) -> bool {
        let (controls, key) = (self.session.controls(), node.resource());
        let is_held = |state: &State| state.address_of(&key).is_some_and(|address| controls.pauses(state, address));
        !self.session.is_onlooker
            && !self.is_paused()
            && (controls.paused_only.is_empty() || !self.session.ledger.view(is_held))
    }

    pub(super) fn heals(&self, node: &Node) -> bool {
        self.brief.environment.drift == DriftPolicy::Heal && self.may_touch(node)
    }
}

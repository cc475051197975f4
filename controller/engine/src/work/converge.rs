//! Brings nodes to the release: stage, shift and settle, wave by wave.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use driftless_core::graph::Node;
use driftless_core::planner::{self, Purpose, Share, Traffic};
use driftless_core::state::Sequence;
use driftless_core::{Kind, ResourceKey, Version};
use futures::stream::{FuturesUnordered, StreamExt};

use super::{Halt, Halts, MOST_AT_ONCE, Tally, Work};

/// The outcome of staging one wave.
#[derive(Default)]
pub(crate) struct Staged {
    /// The functions that now have a version ready for traffic.
    pub functions: Vec<ResourceKey>,
    /// Every node that had something to do, and did it.
    pub nodes: Vec<Node>,
    pub halts: Halts,
}

impl Work {
    /// Stages each node as soon as its producers are staged. One that is current is passed over, unless it is `forced`.
    pub async fn stage(&self, nodes: &[Node], forced: &BTreeSet<Node>) -> Staged {
        let graph = &self.release.graph;
        let members: BTreeSet<&Node> = nodes.iter().collect();
        let unstaged_producers = |node| graph.producers_of(node).filter(|producer| members.contains(producer)).count();
        let mut blocked: BTreeMap<&Node, usize> = nodes.iter().map(|node| (node, unstaged_producers(node))).collect();
        let mut ready: Vec<&Node> = nodes.iter().filter(|node| blocked.get(node) == Some(&0)).collect();

        // A rollout is all or nothing. Healing and going back do as much as they can.
        let is_all_or_nothing = self.terms.purpose == Purpose::Rollout;
        let mut tally = Tally::new(&self.session, "staging", nodes.len());
        let (mut staged, mut running) = (Staged::default(), FuturesUnordered::new());
        let (mut preparing, mut prepared) = (FuturesUnordered::new(), VecDeque::new());
        loop {
            let is_lost = staged.halts.is_hopeless() || is_all_or_nothing && !staged.halts.problems.is_empty();
            if !is_lost {
                if !ready.is_empty() {
                    preparing.push(self.prepare(std::mem::take(&mut ready)));
                }
                let due = prepared.drain(..prepared.len().min(MOST_AT_ONCE - running.len()));
                running.extend(due.map(|node| self.stage_node(node, forced.contains(node))));
            }
            let (node, result) = tokio::select! {
                biased;
                Some((nodes, halts)) = preparing.next() => {
                    prepared.extend(nodes);
                    staged.halts.absorb(halts);
                    continue;
                }
                Some(ended) = running.next() => ended,
                else => return staged,
            };
            tally.count();
            match result {
                Ok(false) => {}
                Ok(true) => {
                    staged.functions.extend(planner::has_alias(node).then(|| node.resource()));
                    staged.nodes.push(node.clone());
                }
                Err(halt) => {
                    staged.halts.add(halt);
                    if is_all_or_nothing {
                        continue;
                    }
                }
            }
            for consumer in graph.consumers_of(node) {
                if let Some(left) = blocked.get_mut(consumer) {
                    *left -= 1;
                    ready.extend((*left == 0).then_some(consumer));
                }
            }
        }
    }

    async fn prepare<'a>(&self, nodes: Vec<&'a Node>) -> (Vec<&'a Node>, Halts) {
        let (has_noted, mut halts) = self.expect_versions(&nodes).await;
        if has_noted && let Err(abort) = self.session.ledger.save().await {
            halts.add(abort.into());
        }
        (nodes, halts)
    }

    /// Notes the versions that the nodes are about to publish, so that one save serves them all, and says whether there
    /// are any. What is wrong with a single node is left for its turn.
    pub async fn expect_versions(&self, nodes: &[&Node]) -> (bool, Halts) {
        let functions = nodes.iter().filter(|node| planner::has_alias(node)).map(|node| (*node).clone()).collect();
        let job = async |node: Node| self.run(Some(&node.resource()), |cx| planner::coming_version(cx, &node)).await;
        let (coming, mut halts) = self.each("preparing", functions, job).await;
        halts.problems.retain(|problem| problem.reason.passes());
        let has_noted = coming.iter().any(Option::is_some);
        for (address, fingerprint) in coming.into_iter().flatten() {
            self.session
                .ledger
                .edit(|state| state.inventory.get_mut(&address).map(|it| it.versions.expect(fingerprint)));
        }
        (has_noted, halts)
    }

    /// Says whether it had anything to do.
    async fn stage_node<'a>(&self, node: &'a Node, is_forced: bool) -> (&'a Node, Result<bool, Halt>) {
        let resource = node.resource();
        let staging = async {
            let is_due = |cx: &planner::Context| {
                Ok(!planner::is_frozen(cx, node) && (is_forced || !planner::is_current(cx, node)?))
            };
            if !self.run(Some(&resource), is_due).await? {
                return Ok(false);
            }
            self.run(Some(&resource), |cx| planner::stage(cx, node)).await.map(|()| true)
        };
        (node, staging.await)
    }

    /// Whether any of the functions can take a canary step.
    pub async fn can_split(&self, functions: &[ResourceKey]) -> Result<bool, Halts> {
        let job = async |key: ResourceKey| self.run(Some(&key), |cx| planner::traffic(cx, &key)).await;
        let (traffic, halts) = self.each("preparing", functions.to_vec(), job).await;
        halts.into_result().map(|()| traffic.iter().any(|traffic| matches!(traffic, Traffic::Splits(_))))
    }

    /// Returns the staged version of each function that got its share.
    pub async fn shift(&self, functions: &[ResourceKey], share: Share) -> (BTreeMap<ResourceKey, Version>, Halts) {
        let job = async |key: ResourceKey| {
            let version = self.run(Some(&key), |cx| planner::shift(cx, &key, share)).await?;
            Ok((key, version))
        };
        let (versions, halts) = self.each("shifting", functions.to_vec(), job).await;
        (versions.into_iter().collect(), halts)
    }

    pub async fn settle(&self, functions: Vec<ResourceKey>) -> Halts {
        let job =
            async |key: ResourceKey| self.run(Some(&key), |cx| planner::settle(cx, &Node::Resource(key.clone()))).await;
        self.each("settling", functions, job).await.1
    }

    /// Takes aliases back before anything else returns. What cannot go back this way goes the ordinary way.
    pub async fn retreat(&self, returning: &BTreeSet<Node>, sequence: Option<Sequence>) -> Halts {
        let functions = returning.iter().filter(|node| planner::has_alias(node)).map(Node::resource).collect();
        let job =
            async |key: ResourceKey| self.run(Some(&key), |cx| planner::retreat(cx, &key, returning, sequence)).await;
        Halts { abort: self.each("returning", functions, job).await.1.abort, ..Halts::default() }
    }

    /// Brings `nodes` to the release in one step, unchecked. Returns those that had something to do.
    pub async fn converge(&self, nodes: &BTreeSet<Node>, forced: &BTreeSet<Node>) -> (Vec<Node>, Halts) {
        let graph = &self.release.graph;
        // A stack can take hours, so what needs none goes first.
        let slow = graph.downstream_of(nodes.iter().filter(|node| node.resource().kind == Kind::Stack));
        let mut waves: BTreeMap<(bool, usize), Vec<Node>> = BTreeMap::new();
        for node in nodes {
            waves.entry((slow.contains(node), graph.wave(node))).or_default().push(node.clone());
        }
        *self.sight.in_hand.lock() = slow;
        let (mut worked, mut halts) = (Vec::new(), Halts::default());
        for wave in waves.values() {
            let staged = self.stage(wave, forced).await;
            halts.absorb(staged.halts);
            let (shifted, shift_halts) = self.shift(&staged.functions, Share::All).await;
            halts.absorb(shift_halts);
            halts.absorb(self.settle(shifted.into_keys().collect()).await);
            worked.extend(staged.nodes);
            if halts.is_hopeless() {
                break;
            }
        }
        self.sight.in_hand.lock().clear();
        (worked, halts)
    }
}

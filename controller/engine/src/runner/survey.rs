//! A copy of one moment, to look for drift in while the environment gets on with its work.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use driftless_core::Kind;
use driftless_core::graph::Node;
use driftless_core::planner::{Purpose, Verdict};
use driftless_core::report::{Drift, Problem};
use driftless_core::trail::Change;

use super::heal::Examined;
use super::{Runner, Suspect};
use crate::ports::Priority;
use crate::rebuild::unless_lost;
use crate::work::{Depth, Halt, Work};

#[derive(Clone)]
pub(crate) struct Survey {
    pub work: Work,
    /// All but those that a rollout has in hand.
    pub nodes: Arc<BTreeSet<Node>>,
    /// The nodes with findings, each with its drift if that is all, and is only to be reported.
    known: Arc<BTreeMap<Node, Option<Vec<Drift>>>>,
}

impl Runner {
    /// `None` while there is no release to compare with.
    pub async fn survey(&mut self, priority: Priority) -> Result<Option<Survey>, Problem> {
        let Some(work) = self.healing_work().await? else { return Ok(None) };
        let nodes = self.session.ledger.view(|state| state.at_rest(&work.release));
        let reported = |node, examined: &Examined| {
            (examined.problem.is_none() && !self.heals(node)).then(|| examined.drift.clone())
        };
        let known = self.examined.iter().map(|(node, examined)| (node.clone(), reported(node, examined))).collect();
        let work = Work { session: Arc::new(self.session.onlooker()), priority, ..work };
        Ok(Some(Survey { work, nodes: Arc::new(nodes), known: Arc::new(known) }))
    }

    /// Work on the live release, and on what has left it and waits to be deleted.
    pub(super) async fn healing_work(&mut self) -> Result<Option<Work>, Problem> {
        let Some(work) = self.live_work(Purpose::Heal).await? else { return Ok(None) };
        let departed: Vec<_> =
            self.session.ledger.view(|state| state.departing().map(|(at, id)| (at.clone(), id)).collect());
        if departed.is_empty() {
            return Ok(Some(work));
        }
        let mut departing = Vec::new();
        for (address, id) in departed {
            // One whose release is lost goes unhealed.
            departing.extend(unless_lost(self.release(id).await)?.map(|release| (address, release)));
        }
        // Definitions from different commits can form a cycle, and then what is leaving goes unhealed.
        let release = work.release.with_departing(&departing).map_or(work.release.clone(), Arc::new);
        Ok(Some(Work { release, ..work }))
    }
}

impl Survey {
    /// The same, with nothing read yet.
    pub fn afresh(&self) -> Self {
        Self { work: Work { sight: Arc::default(), ..self.work.clone() }, ..self.clone() }
    }

    /// The node, if what is found differs from what is known of it, or is to be healed.
    pub async fn inspect(&self, node: Node, depth: Depth) -> Result<Option<Suspect>, Halt> {
        let is_news = match (self.work.examine_node(&node, depth).await, self.known.get(&node)) {
            (Err(Halt::Fail(problem)), _) if !problem.reason.passes() => true,
            (Err(halt), _) => return Err(halt),
            (Ok(Verdict::Equal), known) => known.is_some(),
            (Ok(Verdict::Drifted(drift)), Some(Some(reported))) => drift != *reported,
            (Ok(_), _) => true,
        };
        Ok(is_news.then(|| self.suspect(&node, depth)))
    }

    /// The node, unless it is being reported already.
    pub fn unreported(&self, node: Node) -> Option<Suspect> {
        (!matches!(self.known.get(&node), Some(Some(_)))).then(|| self.suspect(&node, Depth::Ordinary))
    }

    /// The nodes of the resources that an event names, as far as they are this environment's.
    pub fn named_by(&self, change: &Change) -> Vec<Suspect> {
        let state = self.work.session.ledger.state();
        let resources =
            change.addresses.iter().filter_map(|address| Some(state.inventory.get(address)?.resource(address)));
        let nodes = resources.flat_map(|resource| {
            let wiring = (resource.kind == Kind::Function).then(|| Node::Wiring(resource.key.clone()));
            [Some(Node::Resource(resource)), wiring]
        });
        let suspect = |node: Node| Suspect { author: change.author.clone(), ..self.suspect(&node, Depth::Ordinary) };
        nodes.flatten().filter(|node| self.nodes.contains(node)).map(suspect).collect()
    }

    fn suspect(&self, node: &Node, depth: Depth) -> Suspect {
        Suspect { node: node.clone(), depth, stamp: self.work.stamp(node), author: None }
    }
}

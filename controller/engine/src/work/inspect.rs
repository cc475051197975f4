//! Looks for drift. Nothing here writes.

use std::collections::{BTreeMap, BTreeSet};

use driftless_core::graph::Node;
use driftless_core::planner::{self, Context, Decided, Verdict};
use driftless_core::report::Problem;
use driftless_core::state::Stamp;
use driftless_core::{Kind, Region};
use tokio::time::Instant;

use super::{Halt, Halts, Work};
use crate::retry::patiently;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Depth {
    #[default]
    Ordinary,
    /// With CloudFormation's own drift detection, which takes minutes.
    StackResources,
}

impl Work {
    /// A verdict or a problem for each node. An outage ends the whole check, as it says nothing about any one.
    pub async fn examine(
        &self,
        nodes: BTreeMap<Node, Depth>,
    ) -> Result<Vec<(Node, Depth, Result<Verdict, Problem>)>, Halts> {
        let job = async |(node, depth): (Node, Depth)| match self.examine_node(&node, depth).await {
            Ok(verdict) => Ok((node, depth, Ok(verdict))),
            Err(Halt::Fail(problem)) if !problem.reason.passes() => Ok((node, depth, Err(problem))),
            Err(halt) => Err(halt),
        };
        let (verdicts, halts) = self.each("confirming", nodes.into_iter().collect(), job).await;
        halts.into_result().map(|()| verdicts)
    }

    pub async fn examine_node(&self, node: &Node, depth: Depth) -> Result<Verdict, Halt> {
        let resource = node.resource();
        let verdict = self.run(Some(&resource), |cx| planner::examine(cx, node)).await?;
        if (&verdict, resource.kind, depth) != (&Verdict::Equal, Kind::Stack, Depth::StackResources) {
            return Ok(verdict);
        }
        let drift = self.run(Some(&resource), |cx| planner::detect_stack_drift(cx, &resource)).await?;
        Ok(if drift.is_empty() { Verdict::Equal } else { Verdict::Drifted(drift) })
    }

    /// The nodes that deserve a closer look, going by one listing of each region and one read of each referenced value.
    pub async fn glance(&self, nodes: &BTreeSet<Node>, not_before: Instant) -> Result<BTreeSet<Node>, Halt> {
        let place = |node: &Node| self.release.definition(&node.resource()).map(|definition| &definition.place);
        let regions: BTreeSet<&Region> =
            nodes.iter().filter(|it| planner::has_alias(it)).filter_map(place).map(|it| &it.region).collect();
        let mut listings = BTreeMap::new();
        for region in regions {
            let list = || self.session.engine.listing(self.session.cloud(), region, not_before, self.priority);
            listings.insert(region, self.unless_interrupted(patiently(list)).await?.map_err(Problem::from)?);
        }

        let mut suspects = BTreeSet::new();
        for node in nodes {
            let listed = place(node).and_then(|place| listings.get(&place.region)?.get(&place.name));
            let differs = |cx: &Context| {
                Ok(!planner::is_current(cx, node)?
                    || planner::has_alias(node) && planner::listing_differs(cx, &node.resource(), listed)?)
            };
            suspects.extend(self.suspect(node, differs).await?);
        }
        Ok(suspects)
    }

    pub fn stamp(&self, node: &Node) -> Option<Stamp> {
        self.session.ledger.view(|state| state.record(&self.release, &node.resource())?.stamp(node))
    }

    /// The node, if `differs` says so or cannot tell.
    pub async fn suspect(
        &self,
        node: &Node,
        differs: impl Fn(&Context) -> Decided<bool>,
    ) -> Result<Option<Node>, Halt> {
        match self.run(None, differs).await {
            Ok(differs) => Ok(differs.then(|| node.clone())),
            Err(Halt::Fail(problem)) if !problem.reason.passes() => Ok(Some(node.clone())),
            Err(halt) => Err(halt),
        }
    }
}

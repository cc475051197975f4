//! Closes routes, URLs and permissions before another version answers on them.

use std::collections::BTreeSet;
use std::sync::Arc;

use driftless_core::graph::Node;
use driftless_core::model::Source;
use driftless_core::pipeline::Target;
use driftless_core::restrict::{Closing, restricted};
use driftless_core::state::Address;
use driftless_core::template::LARGEST_INLINE_TEMPLATE;
use driftless_core::{Release, ReleaseId, ResourceKey, planner};

use super::Runner;
use crate::work::{Halts, Work};

impl Runner {
    /// `running` is the release whose wiring is in AWS.
    pub(super) async fn restrict(
        &mut self,
        work: &Work,
        running: Option<ReleaseId>,
        closing: Closing,
    ) -> Result<(), Halts> {
        let Some(running) = running.filter(|id| *id != work.release.id) else { return Ok(()) };
        let running = match self.release(running).await {
            Ok(running) => running,
            Err(problem) if problem.reason.passes() => return Err(problem.into()),
            // What it had open cannot be known.
            Err(_) => return Ok(()),
        };
        let unsettled = self.session.ledger.view(|state| state.unsettled(&work.release));
        let moving = work.release.graph.downstream_of(&unsettled);
        let is_moving = |key: &ResourceKey| moving.contains(&Node::Resource(key.clone()));
        let Some((outline, nodes)) = restricted(&running, &work.release, is_moving, closing) else { return Ok(()) };

        let outline = Arc::new(outline);
        let is_large = |node: &Node| {
            let source = outline.definition(&node.resource()).and_then(|definition| definition.source());
            matches!(source, Some(Source::Template(it)) if it.text.len() > LARGEST_INLINE_TEMPLATE)
        };
        let release = match self.rollout().filter(|_| nodes.iter().any(is_large)) {
            Some(rollout) => self.package(work, &Target { intent: rollout.target.intent, outline }).await?,
            None => Release::new(outline, &running.artifacts),
        };
        let work = Work { release: Arc::new(release), ..work.clone() };
        work.stage(&Vec::from_iter(nodes.iter().cloned()), &BTreeSet::new()).await.halts.into_result()?;
        work.revoke_permissions(&nodes).await.into_result()?;
        // A stack cannot be empty, so it goes with its last route.
        let emptied =
            running.addresses().filter(|(key, _)| key.key.holds_triggers() && work.release.definition(key).is_none());
        let delete = async |address: Address| work.run(None, |cx| planner::remove(cx, &address)).await;
        work.each("restricting", emptied.map(|(_, address)| address).collect(), delete).await.1.into_result()
    }
}

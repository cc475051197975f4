//! The controller's checks for drift. They only look, on the quota that is left over, and each sort keeps its own pace,
//! so that the cheap ones are never held up by the dear ones.

use std::sync::Arc;
use std::time::Duration;

use driftless_core::graph::Node;
use driftless_core::state::Sweep;
use driftless_core::{Kind, planner};
use futures::future::try_join_all;
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use super::Schedule;
use super::crowd::Crowd;
use crate::runner::{Survey, Suspect};
use crate::work::{Depth, Halt};

/// How many nodes are looked at together. What was read of them is dropped after each batch.
const BATCH: usize = 16;
/// Up to this many functions are checked in full as quickly as in part, unless a crowd shares the quota.
const FEW: usize = 3;

pub(super) enum Sighting {
    Suspects(Vec<Suspect>),
    Swept(Sweep),
    Failed(Box<Halt>),
}

struct Sweeper {
    crowd: Arc<Crowd>,
    surveys: watch::Receiver<Option<Survey>>,
    sightings: mpsc::UnboundedSender<Sighting>,
}

pub(super) async fn sweep(
    crowd: Arc<Crowd>,
    surveys: watch::Receiver<Option<Survey>>,
    sightings: mpsc::UnboundedSender<Sighting>,
    schedule: Schedule,
) {
    let sweeper = Sweeper { crowd, surveys, sightings };
    tokio::join!(
        // A little early, so that an edit is confirmed, and not only listed, within the interval.
        sweeper.repeat(Sweep::Listing, schedule.drift_interval * 5 / 6),
        sweeper.repeat(Sweep::References, schedule.drift_interval),
        sweeper.repeat(Sweep::Aliases, schedule.drift_interval),
        sweeper.repeat(Sweep::Whole, schedule.drift_interval),
        sweeper.repeat(Sweep::StackResources, schedule.stack_drift_interval),
    );
}

impl Sweeper {
    async fn repeat(&self, sort: Sweep, interval: Duration) {
        let mut ticks = tokio::time::interval(interval);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        while self.surveys.clone().wait_for(Option::is_some).await.is_ok() {
            ticks.tick().await;
            if sort == Sweep::Listing {
                self.crowd.gather(interval).await;
            }
            // Environments in one region share a listing that is recent enough.
            let recent = Instant::now().checked_sub(interval / 4).unwrap_or_else(Instant::now);
            match self.crowd.turn(sort).await.spend(self.once(sort, recent)).await {
                Ok(true) => self.tell(Sighting::Swept(sort)),
                Ok(false) => {}
                Err(halt) => self.tell(Sighting::Failed(halt.into())),
            }
        }
    }

    /// False where this sort of check has nothing to do.
    async fn once(&self, sort: Sweep, recent: Instant) -> Result<bool, Halt> {
        let Some(survey) = self.survey() else { return Ok(false) };
        let functions: Vec<Node> = survey.nodes.iter().filter(|node| planner::has_alias(node)).cloned().collect();
        let found = |node| self.tell(Sighting::Suspects(Vec::from_iter(survey.unreported(node))));
        let is_small = functions.len() <= FEW && !self.crowd.is_large();
        let nodes: Vec<Node> = match sort {
            Sweep::Listing | Sweep::References | Sweep::Aliases if is_small => return Ok(false),
            Sweep::Listing => return survey.work.glance(&survey.nodes, recent, found).await.map(|()| true),
            Sweep::References => return survey.work.find_stale(&survey.nodes, found).await.map(|()| true),
            Sweep::Aliases => functions,
            Sweep::Whole => survey.nodes.iter().cloned().collect(),
            Sweep::StackResources => {
                survey.nodes.iter().filter(|node| node.resource().kind == Kind::Stack).cloned().collect()
            }
        };
        drop(survey);

        for batch in nodes.chunks(BATCH) {
            let Some(survey) = self.survey() else { return Ok(false) };
            let looks: Vec<_> =
                batch.iter().filter(|node| survey.nodes.contains(node)).map(|node| look(&survey, node, sort)).collect();
            self.tell(Sighting::Suspects(try_join_all(looks).await?.into_iter().flatten().collect()));
        }
        Ok(sort == Sweep::Whole || !nodes.is_empty())
    }

    fn survey(&self) -> Option<Survey> {
        self.surveys.borrow().as_ref().map(Survey::afresh)
    }

    fn tell(&self, sighting: Sighting) {
        if !matches!(&sighting, Sighting::Suspects(suspects) if suspects.is_empty()) {
            // The follower is only gone when this is about to be dropped too.
            drop(self.sightings.send(sighting));
        }
    }
}

async fn look(survey: &Survey, node: &Node, sort: Sweep) -> Result<Option<Suspect>, Halt> {
    match sort {
        Sweep::Aliases => {
            let moved = survey.work.suspect(node, |cx| planner::alias_differs(cx, &node.resource())).await?;
            Ok(moved.and_then(|node| survey.unreported(node)))
        }
        Sweep::StackResources => survey.inspect(node.clone(), Depth::StackResources).await,
        Sweep::Listing | Sweep::References | Sweep::Whole => survey.inspect(node.clone(), Depth::Ordinary).await,
    }
}

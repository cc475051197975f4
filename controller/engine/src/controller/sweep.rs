//! The controller's checks for drift. They only look, on the quota that is left over, and each sort keeps its own pace,
//! so that the cheap ones are never held up by the dear ones.

use std::time::Duration;

use driftless_core::Kind;
use driftless_core::graph::Node;
use driftless_core::planner;
use futures::future::try_join_all;
use tokio::sync::{RwLock, mpsc, watch};
use tokio::time::Instant;

use super::Schedule;
use crate::runner::{Survey, Suspect};
use crate::work::{Depth, Halt};

/// How many nodes are looked at together. What was read of them is dropped after each batch.
const BATCH: usize = 16;
/// Up to this many functions are checked in full as quickly as in part.
const FEW: usize = 3;

pub(super) enum Sighting {
    Suspects(Vec<Suspect>),
    /// Every resource has been looked at in full.
    Swept,
    Failed(Halt),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    /// Code, settings and referenced values: one call for every 50 functions.
    Listing,
    /// Where each alias leads: one call each, from the large quota.
    Aliases,
    /// Everything, weights and wiring included: one call or more each, from the small quota.
    Whole,
    StackResources,
}

struct Sweeper {
    surveys: watch::Receiver<Option<Survey>>,
    sightings: mpsc::UnboundedSender<Sighting>,
    /// The listing shares its quota with the whole check, and goes first.
    turn: RwLock<()>,
}

pub(super) async fn sweep(
    surveys: watch::Receiver<Option<Survey>>,
    sightings: mpsc::UnboundedSender<Sighting>,
    schedule: Schedule,
) {
    let sweeper = Sweeper { surveys, sightings, turn: RwLock::new(()) };
    tokio::join!(
        sweeper.repeat(Sort::Listing, schedule.drift_interval),
        sweeper.repeat(Sort::Aliases, schedule.drift_interval),
        sweeper.repeat(Sort::Whole, schedule.drift_interval),
        sweeper.repeat(Sort::StackResources, schedule.stack_drift_interval),
    );
}

impl Sweeper {
    async fn repeat(&self, sort: Sort, interval: Duration) {
        let mut ticks = tokio::time::interval(interval);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        while self.surveys.clone().wait_for(Option::is_some).await.is_ok() {
            ticks.tick().await;
            match self.once(sort, interval).await {
                Ok(()) if sort == Sort::Whole => self.tell(Sighting::Swept),
                Ok(()) => {}
                Err(halt) => self.tell(Sighting::Failed(halt)),
            }
        }
    }

    async fn once(&self, sort: Sort, interval: Duration) -> Result<(), Halt> {
        let Some(survey) = self.survey() else { return Ok(()) };
        let functions: Vec<Node> = survey.nodes.iter().filter(|node| planner::has_alias(node)).cloned().collect();
        let nodes: Vec<Node> = match sort {
            Sort::Listing | Sort::Aliases if functions.len() <= FEW => return Ok(()),
            Sort::Listing => {
                let _turn = self.turn.write().await;
                // Environments in one region share a listing that is recent enough.
                let recent = Instant::now().checked_sub(interval / 4).unwrap_or_else(Instant::now);
                self.tell(Sighting::Suspects(survey.suspects(survey.work.glance(&survey.nodes, recent).await?)));
                return Ok(());
            }
            Sort::Aliases => functions,
            Sort::Whole => survey.nodes.iter().cloned().collect(),
            Sort::StackResources => {
                survey.nodes.iter().filter(|node| node.resource().kind == Kind::Stack).cloned().collect()
            }
        };
        drop(survey);

        for batch in nodes.chunks(BATCH) {
            let _turn = if sort == Sort::Whole { Some(self.turn.read().await) } else { None };
            let Some(survey) = self.survey() else { return Ok(()) };
            let looks: Vec<_> =
                batch.iter().filter(|node| survey.nodes.contains(node)).map(|node| look(&survey, node, sort)).collect();
            self.tell(Sighting::Suspects(try_join_all(looks).await?.into_iter().flatten().collect()));
        }
        Ok(())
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

async fn look(survey: &Survey, node: &Node, sort: Sort) -> Result<Option<Suspect>, Halt> {
    match sort {
        Sort::Aliases => {
            let moved = survey.work.suspect(node, |cx| planner::alias_differs(cx, &node.resource())).await?;
            Ok(survey.suspects(moved.into_iter().collect()).pop())
        }
        Sort::StackResources => survey.inspect(node.clone(), Depth::StackResources).await,
        Sort::Listing | Sort::Whole => survey.inspect(node.clone(), Depth::Ordinary).await,
    }
}

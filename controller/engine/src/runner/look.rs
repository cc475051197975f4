//! `status`: looks at an environment, and changes nothing.

use std::sync::Arc;
use std::time::Duration;

use driftless_core::pipeline::{self, Apply, Caller, Direction};
use driftless_core::planner::Move;
use driftless_core::report::{Problem, Reason, WaitReason, Waiting};
use driftless_core::state::Sweep;
use driftless_core::status::Status;
use futures::StreamExt;
use tokio::time::Instant;

use super::{Brief, Runner};
use crate::Engine;
use crate::catalog::Catalog;
use crate::ports::{Head, Priority};
use crate::work::{Depth, Halt, Halts};

/// How long `status` checks for drift itself, where no controller does.
const QUICK_CHECK: Duration = Duration::from_secs(2);
const QUICK_AT_ONCE: usize = 16;

impl Engine {
    pub async fn status(self: &Arc<Self>, catalog: Option<Arc<Catalog>>, brief: Brief) -> Status {
        let environment = brief.environment.clone();
        let status = async { Runner::onlooker(self, catalog, brief).await?.look().await };
        status.await.unwrap_or_else(|problem| Status::unreachable(&environment, problem, self.clock.now()))
    }
}

impl Runner {
    pub(super) async fn onlooker(
        engine: &Arc<Engine>,
        catalog: Option<Arc<Catalog>>,
        brief: Brief,
    ) -> Result<Self, Problem> {
        let Self { session, catalog, brief, caller, .. } =
            Self::open(engine, catalog, brief, Caller::Controller).await?;
        let mut runner = Self::new(session.onlooker(), catalog, brief, caller);
        runner.refresh().await?;
        Ok(runner)
    }

    async fn look(&mut self) -> Result<Status, Problem> {
        let state = self.session.ledger.state();
        // A checkout that is behind the branch, or on another, says nothing of what is due.
        self.caller = Caller::Apply(Apply { is_branch_head: true, ..Apply::default() });
        let (head, _) = self.follow().await;
        self.caller = Caller::Controller;
        if head.is_none() {
            let followed = state.followed.clone().filter(|_| self.brief.head.is_some());
            self.brief.head = followed.map(|followed| Ok(Head { branch: followed.branch, commit: followed.commit }));
        }
        let choice = self.choose(head.as_ref()).await;
        let (mut waiting, mut problems) = (choice.waiting, choice.problems);

        // What only a deploy can find out, or only a repository tell, stands as the last pass left it.
        let is_told_afresh = |reason| match reason {
            WaitReason::Paused | WaitReason::Pinned | WaitReason::Canary | WaitReason::Bake => true,
            WaitReason::Destructive | WaitReason::Artifact | WaitReason::Alarm => false,
            WaitReason::Moved => self.brief.moved.is_some() || head.is_some(),
            _ => head.is_some(),
        };
        waiting.retain(|it| is_told_afresh(it.reason()));
        waiting.extend(state.findings.waiting.iter().filter(|it| !is_told_afresh(it.reason())).cloned());
        problems.retain(|problem| head.is_some() || problem.reason != Reason::Git);
        problems.extend(state.findings.problems.iter().cloned());
        match (pipeline::direct(&state, choice.target.as_ref()), &state.rollout) {
            (Direction::Begin(target), _)
                if !waiting.iter().any(|it| it.commit() == Some(&target.intent.commit.id)) =>
            {
                waiting.push(Waiting::Undeployed { commit: target.intent.commit.id });
            }
            (_, Some(rollout)) => {
                let release = self.release(rollout.target.release).await?;
                if let Move::Hold(hold) = rollout.next_move(&release.blueprint.rollout, self.session.now()) {
                    waiting.push(hold);
                }
            }
            _ => {}
        }
        (self.deploying, self.pruning) = (Halts { waiting, problems, abort: None }, Halts::default());

        // Without the repository it is not known what is under `ignore`.
        if state.controller(self.session.now()).is_none()
            && self.session.ledger.rival().is_none()
            && self.catalog.is_some()
        {
            self.check_quickly().await?;
        }
        self.behind = self.count_behind().await;
        Ok(self.status())
    }

    /// The listing, and then as many resources in full as there is time for.
    async fn check_quickly(&mut self) -> Result<(), Problem> {
        let deadline = Instant::now() + QUICK_CHECK;
        let Some(survey) = self.survey(Priority::Check).await? else { return Ok(()) };
        let mut suspects = Vec::new();
        let inspected = async {
            let mut found = |node| suspects.extend(survey.unreported(node));
            survey.work.glance(&survey.nodes, Instant::now(), &mut found).await?;
            survey.work.find_stale(&survey.nodes, found).await?;
            let nodes = futures::stream::iter(survey.nodes.as_ref().clone());
            let mut found = nodes.map(|node| survey.inspect(node, Depth::Ordinary)).buffer_unordered(QUICK_AT_ONCE);
            while let Some(suspect) = found.next().await {
                suspects.extend(suspect?);
            }
            Ok::<_, Halt>(())
        };
        match tokio::time::timeout_at(deadline, inspected).await {
            Ok(Ok(())) => self.note_check(Sweep::Whole),
            Ok(Err(halt)) => self.note_failed_check(halt),
            Err(_) => {}
        }
        self.heal(&suspects, std::future::pending()).await;
        Ok(())
    }
}

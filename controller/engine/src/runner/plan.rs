//! `plan`: goes through the start of a rollout in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use driftless_core::model::{Body, DriftPolicy};
use driftless_core::planner::{self, Change, Plan, Purpose, Verb, Verdict};
use driftless_core::report::{Problem, Reason};
use driftless_core::state::{BranchIgnore, Sequence};
use driftless_core::{CommitId, Key, Kind, Outline, Release, ResourceKey, Secret, pipeline};

use super::{Brief, Runner};
use crate::catalog::Checkout;
use crate::ledger::Abort;
use crate::ports::Priority;
use crate::work::{Depth, Halt, Halts, Work};
use crate::{Engine, Move};

impl Engine {
    /// What deploying `checkout`, as the commit `commit`, would change. The brief comes from [`Engine::locate`].
    pub async fn plan(self: &Arc<Self>, brief: Brief, checkout: &Checkout, commit: &CommitId) -> Result<Plan, Problem> {
        Runner::onlooker(self, None, brief).await?.plan(checkout, commit).await
    }

    /// A function's variables as `checkout` defines them, with the values that their references have now.
    pub async fn variables(
        self: &Arc<Self>,
        brief: Brief,
        checkout: &Checkout,
        commit: &CommitId,
        function: &Key,
    ) -> Result<BTreeMap<String, Secret>, Problem> {
        let runner = Runner::onlooker(self, None, brief).await?;
        let outline =
            checkout.outline(&runner.brief.environment, &runner.session.cloud().identity().account, commit)?;
        let key = ResourceKey::new(Kind::Function, function.clone());
        let work =
            runner.work(Arc::new(Release::new(outline, &BTreeMap::new())), commit, Sequence::default(), Purpose::Heal);
        work.run(Some(&key), |cx| planner::variables(cx, &key)).await.map_err(|halt| {
            match Halts::from(halt).into_abort() {
                Abort::Broken(problem) => problem,
                Abort::Interrupted => Problem::new(Reason::Refused, "interrupted"),
            }
        })
    }
}

impl Runner {
    async fn plan(&mut self, checkout: &Checkout, commit: &CommitId) -> Result<Plan, Problem> {
        let environment = self.brief.environment.clone();
        let outline = checkout.outline(&environment, &self.session.cloud().identity().account, commit)?;
        self.session
            .ledger
            .edit(|state| state.follow_ignore(BranchIgnore::new(&environment.ignore, Some(&outline), state)));
        let survey = self.survey(Priority::Check).await?;
        let live = self.live_work(Purpose::Heal).await?.map(|work| work.release);
        let before = live.as_ref().map(|live| live.outline.as_ref());

        let examined = async {
            let Some(survey) = &survey else { return Ok(Vec::new()) };
            survey.work.examine(survey.nodes.iter().map(|node| (node.clone(), Depth::StackResources)).collect()).await
        };
        let (examined, (work, mut halts)) = tokio::join!(examined, self.rehearse(checkout, commit, outline.clone()));
        let (mut drift, mut stale) = (Vec::new(), BTreeSet::new());
        for (node, _, verdict) in examined.map_err(|stopped| halts.absorb(stopped)).unwrap_or_default() {
            match verdict {
                Ok(Verdict::Equal) => {}
                Ok(Verdict::Stale) => stale.extend([node]),
                Ok(Verdict::Drifted(found)) => drift.extend(found),
                // What the commit changes or removes is not held to the live release's references.
                Err(_) if outline.digest(&node) != before.and_then(|before| before.digest(&node)) => {}
                Err(problem) => halts.problems.push(problem),
            }
        }
        drift.sort_by(|left, right| (&left.resource, &left.field).cmp(&(&right.resource, &right.field)));

        let mut changes = self.session.ledger.view(|state| planner::changes(state, before, &outline, &stale));
        let (held, comparing) = work.compare_adoptions(&mut changes).await;
        halts.absorb(comparing);
        // Until something is deployed, a plan is a look at another tool's work. Their changes say that they are held.
        let is_held = |it: &Problem| it.reason == Reason::NotOwned && it.resource.iter().any(|key| held.contains(key));
        halts.problems.retain(|problem| live.is_some() || !is_held(problem));
        let (mut changes, detail_halts) = work.detail(changes, before).await;
        halts.absorb(detail_halts);
        planner::note_replacements(&mut changes, &outline);
        planner::note_successors(&mut changes, &outline);
        let (state, controls) = (self.session.ledger.state(), self.session.controls());
        planner::note_returning(&mut changes, &outline, &state, &controls);
        halts.waiting.extend(pipeline::rejected(&state, &controls, &outline, commit));
        if let Err(halt) = work.run(None, |cx| planner::require_approved(cx, &changes)).await {
            halts.add(halt);
        }

        self.session.ledger.edit(|state| live.iter().for_each(|live| state.depart(live, &outline, commit, false)));
        match work.run(None, planner::pruning).await {
            Ok(pruning) => pruning.waiting.into_iter().for_each(|waiting| halts.add(waiting.into())),
            Err(halt) => halts.add(halt),
        }
        halts.waiting.extend(self.brief.moved.as_ref().map(Move::waiting));
        halts.waiting.extend(pipeline::holds(&environment, &state, &controls));
        halts.problems.sort_by_key(|problem| problem.resource.clone());
        halts.problems.dedup();
        Ok(Plan {
            live: self.session.ledger.view(|state| state.live().map(|live| live.intent.commit.clone())),
            heals: environment.drift == DriftPolicy::Heal && !self.is_paused(),
            name: environment.home.name,
            changes,
            drift,
            waiting: halts.waiting,
            problems: halts.problems,
        })
    }

    async fn rehearse(&self, checkout: &Checkout, commit: &CommitId, outline: Arc<Outline>) -> (Work, Halts) {
        let (release, halt) = self.package_dry(&outline, checkout, commit).await;
        let (session, mut halts) = (&self.session, halt.map(Halts::from).unwrap_or_default());
        let sequence = session.ledger.view(|state| state.next_sequence());
        let work = Work { priority: Priority::Check, ..self.work(release, commit, sequence, Purpose::Rollout) };

        let (records, refused) = work.admit().await;
        session.ledger.edit(|state| state.inventory.extend(records));
        halts.absorb(refused);
        if let Err(halt) = work.run(None, planner::early_stacks).await {
            halts.add(halt);
        }
        (work, halts)
    }
}

impl Work {
    /// Adds what only AWS can tell: which versions would be published, and what would become of a stack's resources.
    async fn detail(&self, changes: Vec<Change>, before: Option<&Outline>) -> (Vec<Change>, Halts) {
        let job = |(position, mut change): (usize, Change)| async move {
            let halt = self.detail_one(&mut change, before).await.err();
            Ok((position, (change, halt)))
        };
        let (detailed, mut halts) = self.each("planning", changes.into_iter().enumerate().collect(), job).await;
        let in_order = detailed.into_iter().collect::<BTreeMap<_, _>>().into_values();
        let (changes, stopped): (Vec<Change>, Vec<Option<Halt>>) = in_order.unzip();
        stopped.into_iter().flatten().for_each(|halt| halts.add(halt));
        (changes, halts)
    }

    async fn detail_one(&self, change: &mut Change, before: Option<&Outline>) -> Result<(), Halt> {
        let key = change.resource.clone();
        let is_plain_adoption = change.verb == Verb::Adopt && (key.kind == Kind::Function || change.fields.is_empty());
        let Some(definition) = self
            .release
            .definition(&key)
            .filter(|_| !is_plain_adoption && !matches!(change.verb, Verb::Delete | Verb::LetGo))
        else {
            return Ok(());
        };
        let is_admitted = self.session.ledger.view(|state| state.record(&self.release, &key).is_some());
        let is_known = !change.awaits_values && is_admitted && self.release.artifact(definition).is_some();
        if key.kind == Kind::Function && is_known {
            change.notes.extend(self.run(Some(&key), |cx| planner::forecast(cx, &key)).await?);
        }
        if let Body::Stack(stack) = &definition.body
            && !key.key.is_generated()
        {
            let old = before.and_then(|before| match &before.definition(&key)?.body {
                Body::Stack(old) => Some(old),
                _ => None,
            });
            let preview = if !change.awaits_values {
                Some(self.run(Some(&key), |cx| planner::preview_stack(cx, &key)).await)
            } else {
                None
            };
            change.stack = Some(match preview {
                None => planner::estimate_stack(old, stack, "its parameters are known after apply"),
                Some(Err(Halt::Fail(problem))) if problem.reason == Reason::Denied => {
                    planner::estimate_stack(old, stack, "these credentials may not create change sets")
                }
                Some(preview) => preview?,
            });
        }
        Ok(())
    }
}

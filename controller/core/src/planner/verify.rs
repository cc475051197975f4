//! Takes a rollout through its canary steps, and judges its checks and alarms.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{Context, Decided, Share, fail, wait};
use crate::cloud::AlarmState;
use crate::graph::Node;
use crate::model::{Check, RolloutPolicy};
use crate::report::{Problem, Reason, Waiting};
use crate::state::{Address, Cause, Progress, Rejection, Rollout};
use crate::time::end_of;
use crate::{Kind, Outline, Place, Reference, ResourceKey, Secret, Version};

/// What a rollout does next.
#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    /// Stage the wave. If any of its functions can split its traffic, take this canary step; else give them all of it.
    Advance {
        wave: usize,
        step: Option<usize>,
    },
    /// Only watch the alarms.
    Hold(Waiting),
    Finish,
}

impl Rollout {
    /// A rollback, and a rollout that changes no resource, are not verified.
    pub fn is_verified(&self) -> bool {
        self.target.intent.cause != Cause::Rollback && !self.changed.is_empty()
    }

    pub fn next_move(&self, policy: &RolloutPolicy, now: Timestamp) -> Move {
        let is_gradual = self.is_verified() && !self.target.intent.hurried;
        let commit = self.target.intent.commit.id.clone();
        let step = |step: usize| (is_gradual && step < policy.canary.len()).then_some(step);
        match self.progress {
            Progress::Staging { wave } => Move::Advance { wave, step: step(0) },
            Progress::Canary { wave, step: taken, since } => match policy.canary.get(taken) {
                Some(canary) if is_gradual && now < end_of(since, canary.duration) => Move::Hold(Waiting::Canary {
                    commit,
                    step: taken + 1,
                    steps: policy.canary.len(),
                    weight: canary.weight,
                    until: end_of(since, canary.duration),
                }),
                _ => Move::Advance { wave, step: step(taken + 1) },
            },
            Progress::Baking { since } if is_gradual && now < end_of(since, policy.bake) => {
                Move::Hold(Waiting::Bake { commit, until: end_of(since, policy.bake) })
            }
            Progress::Baking { .. } => Move::Finish,
        }
    }

    /// The nodes that it may have to deploy, producers first.
    pub fn nodes(&self, outline: &Outline) -> Vec<Node> {
        let scope = outline.graph.downstream_of(self.changed.iter().map(|(node, _)| node));
        outline.graph.nodes().filter(|node| scope.contains(node)).cloned().collect()
    }

    /// The excuses as they stand after this reading, or why the rollout must stop. An alarm that has been firing
    /// since it was first read is excused, so that it does not block its own fix.
    pub fn judge(
        &self,
        alarms: &[Alarm],
        read: &BTreeMap<Place, AlarmState>,
        must_exist: bool,
    ) -> Result<Vec<(usize, bool)>, Problem> {
        let mut excused: BTreeMap<usize, bool> = self.excused_alarms.iter().copied().collect();
        for Alarm { index, name, place } in alarms {
            let Some(state) = read.get(place) else {
                if !must_exist {
                    continue;
                }
                let problem = Problem::new(Reason::AlarmMissing, format!("the alarm {name} does not exist"));
                return Err(problem.hint("correct it under `rollout.alarms`, or create it"));
            };
            let is_firing = *state == AlarmState::Firing;
            let is_excused = excused.entry(*index).or_insert(is_firing);
            if is_firing && !*is_excused {
                return Err(Problem::new(Reason::AlarmFired, firing(name)));
            }
            *is_excused = is_firing;
        }
        Ok(excused.into_iter().collect())
    }
}

/// One of the policy's alarms.
#[derive(Clone, Debug, PartialEq)]
pub struct Alarm {
    /// Its place in the policy.
    pub index: usize,
    /// As git has it, since the name itself may be a secret.
    pub name: String,
    pub place: Place,
}

fn firing(name: &str) -> String {
    format!("the alarm {name} is firing")
}

/// The alarm, as git has it, that one of these problems is about.
pub fn fired(policy: &RolloutPolicy, problems: &[Problem]) -> Option<String> {
    policy.alarms.iter().map(ToString::to_string).find(|name| problems.iter().any(|it| it.message == firing(name)))
}

/// Waits while an alarm fires that ended a rollout which this one repeats a part of. Any other that is firing before
/// the rollout is excused.
pub fn require_quiet(cx: &Context, alarms: &[Alarm], read: &BTreeMap<Place, AlarmState>) -> Decided<()> {
    let Some(rollout) = &cx.state.rollout else { return Ok(()) };
    for alarm in alarms.iter().filter(|alarm| read.get(&alarm.place) == Some(&AlarmState::Firing)) {
        let outline = cx.release.outline.as_committed();
        let is_due = |address: &Address| {
            // What a failed first rollout made has kept its traffic, so only a new release can quiet the alarm.
            let has_stayed = cx.state.live().is_none() && cx.owned(address).is_some_and(|it| !it.record.adopted);
            match rollout.excused_alarms.iter().find(|(index, _)| *index == alarm.index) {
                None => !has_stayed,
                Some((_, is_excused)) => {
                    *is_excused && has_stayed && matches!(rollout.progress, Progress::Baking { .. })
                }
            }
        };
        let stands = |it: &&Rejection| rollout.target.intent.obeys.iter().all(|serial| *serial <= it.after);
        let mut ended = cx
            .state
            .rejections_in_force(cx.controls)
            .filter(stands)
            .filter(|it| it.alarm.as_ref() == Some(&alarm.name));
        if ended.any(|rejection| {
            rejection.parts_in(&outline).any(|address| rollout.scope.contains(address) && is_due(address))
        }) {
            return wait(Waiting::Alarm { commit: cx.terms.commit.clone(), alarm: alarm.name.clone() });
        }
    }
    Ok(())
}

impl RolloutPolicy {
    pub fn share(&self, step: Option<usize>) -> Share {
        step.and_then(|step| self.canary.get(step)).map_or(Share::All, |step| Share::Percent(step.weight))
    }
}

/// Whether everything that `references` need has been deployed. `pending` tells the nodes that have not.
fn is_available(
    cx: &Context,
    references: impl IntoIterator<Item = Reference>,
    pending: impl Fn(&Node) -> bool,
) -> bool {
    references.into_iter().all(|reference| match (&reference, cx.release.graph.producer(&reference)) {
        // The API answers as git has it once its routes are there. New code alone leaves them in place.
        (_, Some(api)) if reference.is_to_api() => {
            let routes = cx.release.blueprint.resources.keys().filter(|key| key.key.holds_routes());
            let is_deployed = |node: &Node| cx.state.is_settled(cx.release, node);
            routes.cloned().chain([api]).map(Node::Resource).all(|node| !pending(&node) || is_deployed(&node))
        }
        (Reference::Function { key, attribute: crate::Attribute::Url }, _) => !pending(&Node::Wiring(key.clone())),
        (_, Some(producer)) => !pending(&Node::Resource(producer)),
        (_, None) => true,
    })
}

/// The alarms whose names are known by now.
pub fn alarms(cx: &Context, pending: impl Fn(&Node) -> bool) -> Decided<Vec<Alarm>> {
    let alarms = cx.release.blueprint.rollout.alarms.iter().enumerate();
    let known = alarms.filter(|(_, alarm)| is_available(cx, alarm.references(), &pending));
    super::all(known.map(|(index, alarm)| {
        let name = cx.resolve(alarm)?;
        let place = match name.splitn(7, ':').collect::<Vec<_>>()[..] {
            ["arn", _, "cloudwatch", region, _, "alarm", name] => Place::new(&region.into(), name),
            _ => Place::new(&cx.terms.environment.home.region, name),
        };
        Ok(Alarm { index, name: alarm.to_string(), place })
    }))
}

/// A check, ready to run.
#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    /// As git has it.
    pub label: String,
    /// The function that it invokes.
    pub function: Option<ResourceKey>,
    pub target: ProbeTarget,
    pub timeout: SignedDuration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ProbeTarget {
    Invoke { function: Place, version: Version, payload: String },
    Http(Secret),
}

impl Probe {
    pub fn failed(&self, why: impl std::fmt::Display) -> Problem {
        let problem = Problem::new(Reason::CheckFailed, format!("the check `{}` failed: {why}", self.label));
        Problem { resource: self.function.clone(), ..problem }
    }
}

/// The checks that can run by now. `staged` has the new versions that do not have all of their traffic yet.
pub fn probes(
    cx: &Context,
    staged: &BTreeMap<ResourceKey, Version>,
    pending: impl Fn(&Node) -> bool,
) -> Decided<Vec<Probe>> {
    let probe = |check: &Check| match check {
        Check::Invoke { function, .. } if pending(&Node::function(function)) => Ok(None),
        Check::Invoke { function, payload, timeout } => {
            let subject = cx.subject(&ResourceKey::new(Kind::Function, function.clone()))?;
            let Some(version) = staged.get(subject.key).copied().or(subject.record.versions.serving) else {
                return fail(Problem::new(Reason::CheckFailed, format!("{function} has no version to invoke")));
            };
            let (place, payload) = (subject.place().clone(), payload.clone().unwrap_or_else(|| "{}".to_owned()));
            let target = ProbeTarget::Invoke { function: place, version, payload };
            Ok(Some(Probe {
                label: format!("invoke: {function}"),
                function: Some(subject.key.clone()),
                target,
                timeout: *timeout,
            }))
        }
        Check::Http { url, .. } if !is_available(cx, url.references(), &pending) => Ok(None),
        Check::Http { url, timeout } => {
            let target = ProbeTarget::Http(cx.resolve(url)?.into());
            Ok(Some(Probe { label: format!("http: {url}"), function: None, target, timeout: *timeout }))
        }
    };
    Ok(super::all(cx.release.blueprint.rollout.checks.iter().map(probe))?.into_iter().flatten().collect())
}

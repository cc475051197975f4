//! Moves the alias.

use std::collections::BTreeSet;

use super::Goal;
use crate::cloud::{Action, Alias, Canary, LiveFunction, Qualifier, Query, Read, Readiness};
use crate::graph::Node;
use crate::planner::{Context, Decided, Mark, Owned, Poll, Purpose, function_mark, poll, write};
use crate::state::{Address, Part, Progress, Sequence, Wire};
use crate::{AliasName, Kind, ResourceKey, Version};

/// How much of the traffic the staged version is to have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Share {
    Percent(f64),
    All,
}

/// How a function's traffic can get to its staged version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    /// It is there already.
    Stays,
    /// Step by step, from this version.
    Splits(Version),
    /// In one step, after the other functions' canary: Lambda cannot split it, or there is nothing to split from.
    Last,
    /// In one step, at once: a stack has replaced something that the live version uses, or no release has it.
    First,
}

pub fn traffic(cx: &Context, key: &ResourceKey) -> Decided<Traffic> {
    let goal = Goal::new(cx, key)?;
    goal.traffic(goal.stage()?)
}

/// Gives the staged version its share, and returns it.
pub fn shift(cx: &Context, key: &ResourceKey, share: Share) -> Decided<Version> {
    let goal = Goal::new(cx, key)?;
    let version = goal.stage()?;
    match share {
        Share::All => goal.point_alias(version, None)?,
        Share::Percent(percent) => match goal.traffic(version)? {
            Traffic::Splits(from) => goal.point_alias(from, Some(Canary { version, weight: percent / 100.0 }))?,
            Traffic::First => goal.point_alias(version, None)?,
            Traffic::Stays | Traffic::Last => {}
        },
    }
    Ok(version)
}

/// Takes the alias back with one write, ahead of everything else that must return, where a kept version will do.
/// `returning` is all that has yet to return, and `sequence` the rollout in which the release was last live.
pub fn retreat(cx: &Context, key: &ResourceKey, returning: &BTreeSet<Node>, sequence: Option<Sequence>) -> Decided<()> {
    let subject = cx.subject(key)?;
    let Some(function) = subject.definition.function() else { return Ok(()) };
    let versions = &subject.record.versions;
    let is_waiting_for_values = cx.release.graph.producers_of(&subject.node()).any(|node| returning.contains(node));
    let version = if is_waiting_for_values {
        // Its references do not have their old values yet, so go by the record, unless that means a stale secret.
        let mut outside = function.settings.references();
        outside.retain(|reference| cx.release.graph.producer(reference).is_none());
        let outside = cx.fingerprint(outside)?;
        let served = sequence.and_then(|sequence| versions.served_at(sequence));
        served.filter(|version| versions.get(*version).is_some_and(|kept| kept.outside == outside))
    } else {
        Goal::new(cx, key)?.forecast()?
    };
    let Some(version) = version else { return Ok(()) };
    let Some(latest) = cx.seen.function(subject.place(), Qualifier::Latest)? else { return Ok(()) };
    cx.require_title(&subject, cx.mark_in(Some(&latest.tags)))?;
    point_alias(cx, &subject, &function.alias, version, None)
}

/// Takes the alias back to the version that it had in the rollout of the terms, whose release is lost.
pub fn retreat_by_record(cx: &Context, address: &Address) -> Decided<()> {
    let Some(owned) = cx.owned(address) else { return Ok(()) };
    match owned.record.function.alias.as_ref().zip(owned.record.versions.served_at(cx.terms.sequence)) {
        Some((alias, version)) if function_mark(cx, &owned)? == Mark::Ours => {
            point_alias(cx, &owned, &alias.name, version, None)
        }
        _ => Ok(()),
    }
}

impl Goal<'_> {
    fn traffic(&self, staged: Version) -> Decided<Traffic> {
        let versions = &self.subject.record.versions;
        let Some(serving) = versions.serving.filter(|serving| *serving != staged) else { return Ok(Traffic::Stays) };

        let has_replaced = |stack: ResourceKey| {
            let record = self.cx.state.record(self.cx.release, &stack);
            record.is_some_and(|record| record.stack.replaced_in == Some(self.cx.terms.sequence))
        };
        let stacks = self.references_from(Some(Kind::Stack));
        if stacks.iter().filter_map(|reference| self.cx.release.graph.producer(reference)).any(has_replaced)
            && let Some(used) = versions.get(serving).and_then(|kept| kept.outputs)
            && Some(used) != self.outputs()?
        {
            return Ok(Traffic::First);
        }

        let good = versions.served_at(self.cx.terms.sequence);
        // Someone has pointed the alias at a version of their own, and no canary keeps traffic on that.
        if versions.get(serving).is_some_and(|kept| kept.foreign)
            && good != Some(serving)
            && !self.subject.record.adopted
        {
            return Ok(Traffic::First);
        }

        // A version that no good rollout had, and that has lost its traffic since it was recorded, gets none back.

        if good.map_or(!self.subject.record.adopted, |good| good != serving) {
            let alias = self.cx.seen.alias(self.place(), &self.function.alias)?;
            let is_starting =
                self.cx.state.rollout.as_ref().is_some_and(|it| matches!(it.progress, Progress::Staging { .. }));
            let has_moved = self.cx.seen.attempts(self.place()).any(|it| matches!(it.action, Action::MoveAlias { .. }));
            let has_lost_a_share = is_starting && !has_moved && alias.is_some_and(|alias| alias.canary.is_some());
            match alias.and_then(|alias| alias.version) {
                Some(found) if found == serving && !has_lost_a_share => {}
                Some(found) if Some(found) == good => self.subject.note(|record| record.versions.serving = good)?,
                _ => return Ok(Traffic::First),
            }
        }

        let can_split = self.can_split_from(self.read(Qualifier::Version(serving))?);
        Ok(if can_split { Traffic::Splits(serving) } else { Traffic::Last })
    }

    pub(in crate::planner) fn can_split_from(&self, serving: Option<&LiveFunction>) -> bool {
        serving.is_some_and(|serving| {
            let (old, new) = (&serving.content.settings, self.over(&serving.content).settings);
            (&old.role, &old.dead_letter) == (&new.role, &new.dead_letter)
        })
    }

    pub(super) fn point_alias(&self, version: Version, canary: Option<Canary>) -> Decided<()> {
        let record = self.subject.record;
        let was_left_there = record.function.alias.as_ref().is_some_and(|alias| {
            (&alias.name, alias.version, alias.canary) == (&self.function.alias, Some(version), canary)
        });
        if was_left_there && self.ignored.has("alias") {
            return Ok(());
        }
        point_alias(&self.cx, &self.subject, &self.function.alias, version, canary)
    }
}

fn point_alias(
    cx: &Context,
    subject: &Owned,
    name: &AliasName,
    version: Version,
    canary: Option<Canary>,
) -> Decided<()> {
    let place = subject.place();
    let is_there = |alias: &Alias| alias.version == Some(version) && same_weights(alias.canary, canary);
    let Some(alias) = current_alias(cx, subject, name, is_there)? else {
        subject.claim(|record| record.function.expect_alias(&cx.terms.commit, name))?;
        return write(place, Action::CreateAlias { alias: name.clone(), version });
    };
    // Going back where nothing seems to have moved, a write gives the alias a revision that no late move has.
    let is_move = |action: &Action| matches!(action, Action::MoveAlias { .. } | Action::CreateAlias { .. });
    let must_fence = subject.record.function.unfenced
        && cx.terms.purpose == Purpose::Return
        && cx.seen.successes(place, is_move) == 0;
    if !is_there(alias) || must_fence {
        if canary.is_none() && alias.version == Some(version) && is_lambda_weighting(cx, subject, alias)? {
            let mut waiting =
                Poll::lambda(place, Query::Alias(name.clone()), "Lambda to move the provisioned concurrency");
            waiting.reads.push(Read { place: place.clone(), query: Query::Provisioned(name.clone()) });
            return poll(waiting);
        }
        let revision = alias.revision.clone();
        return write(place, Action::MoveAlias { alias: name.clone(), version, canary, revision });
    }
    subject.note(|record| {
        record.function.untie(&Wire { alias: name.clone(), part: Part::Alias });
        let former = record.function.alias.replace(alias.clone());
        if let Some(former) = former.filter(|former| former.name != *name && !record.adopted) {
            let loose = record.function.loose.entry(cx.terms.commit.clone()).or_default();
            loose.insert(Wire { alias: former.name, part: Part::Alias });
        }
        (record.versions.serving, record.function.unfenced) = (Some(version), false);
    })
}

/// Reading an alias costs as much quota as moving it, so the record stands in for the read where a move follows:
/// if the record is wrong, the move is refused. It is never grounds for not moving.
fn current_alias<'a>(
    cx: &Context<'a>,
    subject: &Owned<'a>,
    name: &AliasName,
    is_there: impl Fn(&Alias) -> bool,
) -> Decided<Option<&'a Alias>> {
    let place = subject.place();
    let is_alias_write = |action: &Action| matches!(action, Action::CreateAlias { .. } | Action::MoveAlias { .. });
    let is_untouched = !cx.seen.knows(&Read { place: place.clone(), query: Query::Alias(name.clone()) })
        && !cx.seen.attempts(place).any(|attempt| is_alias_write(&attempt.action));
    match &subject.record.function.alias {
        Some(recorded) if is_untouched && recorded.name == *name && !is_there(recorded) => Ok(Some(recorded)),
        None if is_untouched && cx.seen.successes(place, |it| matches!(it, Action::CreateFunction { .. })) > 0 => {
            Ok(None)
        }
        _ => cx.seen.alias(place, name),
    }
}

/// While it moves provisioned concurrency, Lambda keeps traffic on the old version with weights of its own.
pub(super) fn is_lambda_weighting(cx: &Context, subject: &Owned, alias: &Alias) -> Decided<bool> {
    if alias.canary.is_none() {
        return Ok(false);
    }
    let provisioned = cx.seen.provisioned(subject.place(), &alias.name)?;
    Ok(provisioned.is_some_and(|provisioned| provisioned.readiness == Readiness::Busy))
}

fn same_weights(left: Option<Canary>, right: Option<Canary>) -> bool {
    match (left, right) {
        (Some(left), Some(right)) => left.version == right.version && (left.weight - right.weight).abs() < 1e-6,
        (left, right) => left == right,
    }
}

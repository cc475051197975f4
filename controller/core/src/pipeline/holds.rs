//! Puts into a target the resources that must not follow it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Known, Situation, Target};
use crate::mix::Mix;
use crate::report::{Problem, Reason};
use crate::state::{Cause, Intent, Selected};
use crate::{Outline, ResourceKey, Unmixable};

/// A target in the making.
struct Holding<'a> {
    base: &'a Outline,
    mix: Mix<'a>,
    intent: Intent,
}

impl<'a> Holding<'a> {
    /// Has the resource as `from` has it, or lacks it.
    fn hold(&mut self, held: &Selected, from: Option<&'a Target>) {
        let (base, other) = (self.base, from.map(|from| from.outline.as_ref()));
        let by_address = |outline: &'a Outline| outline.key_of(held.address.as_ref()?);
        let by_key = |outline: &'a Outline| outline.blueprint.resources.get_key_value(&held.key).map(|(key, _)| key);
        let from_here = |key: &'a ResourceKey| (Some(key), other.and_then(|other| other.counterpart(base, key)));
        let from_there = |key: &'a ResourceKey| (other.and_then(|other| base.counterpart(other, key)), Some(key));
        let found = by_address(base).map(from_here).or_else(|| other.and_then(by_address).map(from_there));
        let found = found.or_else(|| by_key(base).map(from_here)).or_else(|| other.and_then(by_key).map(from_there));
        let (here, there) = found.unwrap_or_default();

        here.into_iter().for_each(|key| self.mix.remove(key));
        let key = match other.zip(there) {
            Some((other, there)) if here.is_none() && held.address.is_none() => self.mix.keep(other, there),
            Some((other, there)) => self.mix.take(other, there),
            None => here.unwrap_or(&held.key).clone(),
        };
        let intent = from.map_or(&self.intent, |from| &from.intent);
        let commit = there.and_then(|there| intent.held.get(there)).unwrap_or(&intent.commit.id).clone();
        self.intent.held.insert(key, commit);
    }
}

impl Situation<'_> {
    /// Those are the ones that are pinned or paused, those that an upstream held back, and with `apply --only` all the
    /// others.
    pub(super) fn with_holds(&self, target: Target, held_upstream: &BTreeSet<ResourceKey>) -> Known<Target> {
        let only = self.caller.apply().map(|apply| &apply.only).filter(|only| !only.is_empty());
        let only = only.filter(|_| target.intent.cause == Cause::Pipeline);
        let is_rolling_back = target.intent.cause == Cause::Rollback;
        // Names differ between environments, so an upstream's holds go by the commit's keys.
        let by_key = |key: &ResourceKey| Selected { key: key.clone(), address: target.outline.address(key) };
        let paused = self.controls.paused(self.state).map(|(held, _)| held);
        let staying: Vec<Selected> =
            held_upstream.iter().map(by_key).chain(paused).filter(|_| !is_rolling_back).collect();
        if only.is_none() && staying.is_empty() && self.controls.pinned_only.is_empty() {
            return Ok(target);
        }

        let live = self.live_target()?;
        let (mut pins, mut obeys) = (Vec::new(), Vec::new());
        for (held, pin) in self.controls.pinned(self.state) {
            let is_due = self.is_unspent(pin.serial);
            // `pause` outranks a pin and `rollback` outranks both, and a new pin is not for a rollback to carry out.
            let is_paused = held.address.as_ref().is_some_and(|address| self.controls.pauses(self.state, address));
            let waits = if is_rolling_back { is_due && !pin.what.rollback } else { is_paused };
            if is_rolling_back && !is_due {
                // If it was rejected, it is not what is live, and a rollback would send it out unchecked.
                pins.push((held, live.clone()));
            } else if !waits {
                pins.push((held, Some(self.pinned(pin, Cause::Pin)?)));
                obeys.extend(is_due.then_some(pin.serial));
            }
        }

        let (base, intent) = match only {
            None => (target.outline.clone(), target.intent.clone()),
            Some(_) => {
                let intent = live.as_ref().map_or(&target.intent, |live| &live.intent).clone();
                (
                    partial_base(&target.outline, live.as_ref()).map_err(unmixable)?,
                    Intent { cause: Cause::Partial, ..intent },
                )
            }
        };
        let mut holding = Holding { base: &base, mix: Mix::new(&base), intent };
        only.into_iter().flatten().for_each(|key| holding.hold(&by_key(key), Some(&target)));
        staying.iter().for_each(|held| holding.hold(held, live.as_ref()));
        pins.iter().for_each(|(held, from)| holding.hold(held, from.as_ref()));
        holding.intent.obeys.extend(obeys);
        Ok(Target { intent: holding.intent, outline: Arc::new(holding.mix.finish().map_err(unmixable)?) })
    }
}

/// What is live, under the chosen commit's rollout policy.
fn partial_base(chosen: &Outline, live: Option<&Target>) -> Result<Arc<Outline>, Unmixable> {
    let mut base = chosen.blueprint.clone();
    base.resources.clear();
    if let Some(live) = live.map(|live| live.outline.blueprint.clone()) {
        (base.resources, base.admission, base.deferred) = (live.resources, live.admission, live.deferred);
    }
    Ok(Arc::new(Outline::new(base)?))
}

pub(super) fn unmixable(why: Unmixable) -> Problem {
    Problem::new(Reason::InvalidCommit, format!("the resources of different commits do not fit together: {why}"))
        .hint("name the other resource with `--only` too, or lift the pin or the pause")
}

//! What a choice means for the rollout in hand.

use super::Target;
use crate::state::{Cause, Intent, State};

#[derive(Clone, Debug)]
pub enum Direction {
    Rest,
    /// The target is what is live, under another commit or for another reason.
    Relabel(Intent),
    Begin(Target),
    /// Go on with the rollout, which now carries out this intent.
    Continue(Intent),
    /// End the rollout. With `then_return`, what it touched goes back to the live release before anything else.
    GiveWay {
        then_return: bool,
    },
    /// Finish going back to the live release.
    Return,
}

/// A rollout that is moving finishes before the next begins, unless a command says otherwise.
pub fn direct(state: &State, target: Option<&Target>) -> Direction {
    let live = state.live();
    let is_live = |target: &Target| live.is_some_and(|live| live.content == target.outline.content);
    // A rollback to another release starts with the aliases itself, so going by way of the live one only costs time.
    let goes_further_back = |target: &Target| target.intent.cause == Cause::Rollback && !is_live(target);

    if let Some(rollout) = &state.rollout {
        let current = &rollout.target.intent;
        let Some(target) = target else { return Direction::Continue(current.clone()) };
        let is_commanded = !target.intent.obeys.is_subset(&current.obeys);
        if target.outline.content == rollout.target.content {
            return Direction::Continue(if is_commanded { &target.intent } else { current }.clone());
        }
        let holds_more = target.intent.held.keys().any(|key| !current.held.contains_key(key));
        return match is_commanded || holds_more || rollout.parked {
            true => {
                Direction::GiveWay { then_return: !goes_further_back(target) && (!rollout.parked || is_live(target)) }
            }
            false => Direction::Continue(current.clone()),
        };
    }

    match (target, live) {
        (Some(target), _) if goes_further_back(target) => Direction::Begin(target.clone()),
        _ if state.returning => Direction::Return,
        (Some(target), Some(live)) if is_live(target) => {
            let (new, old) = (&target.intent, &live.intent);
            let is_released = new.cause == Cause::Pipeline && old.cause != Cause::Pipeline;
            let is_news =
                new.commit.id != old.commit.id || new.held != old.held || !new.obeys.is_empty() || is_released;
            if is_news { Direction::Relabel(new.clone()) } else { Direction::Rest }
        }
        (Some(target), _) => Direction::Begin(target.clone()),
        (None, _) => Direction::Rest,
    }
}

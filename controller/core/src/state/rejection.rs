//! What was rejected or rolled back. It gets no traffic again until it or something that it reads changes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Address, Controls, Deployment, Few, Intent, KEPT_FAILURES, Serial, State, is_default, push};
use crate::report::{Problem, Reason, Repeat};
use crate::{Commit, Digest, Outline, ResourceKey};

/// Older rejections are forgotten once all of them together name more resources than this.
const KEPT_RESOURCES: usize = 20_000;

/// Resources, each with its [`Outline::identity`], or `None` if the release lacks it.
type Definitions = BTreeMap<Address, Option<Digest>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rejection {
    pub commit: Commit,
    /// `None` for a rollback.
    reason: Option<Reason>,
    /// The latest command at the time. A later `retry`, `pin` or `promote` overrules it.
    pub after: Serial,
    /// Some of its resources were as other commits have them, so the fault may not be this commit's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mixed: bool,
    /// What its rollout changed.
    changed: Definitions,
    /// A release that has one of these unchanged stays out.
    suspects: Vec<Suspects>,
    /// The alarm that ended the rollout, as git has it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub alarm: Option<String>,
}

/// The resource that the cause names, or all that the rollout changed, together with all that these read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Suspects {
    /// Those that the rollout changed.
    keys: Few<ResourceKey>,
    definitions: Definitions,
    /// In place of the definitions, where the release is lost.
    #[serde(default, skip_serializing_if = "is_default")]
    content: Option<Digest>,
}

impl Suspects {
    fn are_in(&self, outline: &Outline) -> bool {
        self.content.is_none_or(|content| content == outline.content)
            && self.definitions.iter().all(|it| is_in(outline, it))
    }
}

impl Rejection {
    /// For a rollout of `bad` over `before` that these problems ended. `None` unless they reject it.
    pub fn by_failure(
        intent: &Intent,
        bad: &Arc<Outline>,
        before: Option<&Arc<Outline>>,
        problems: &[Problem],
        after: Serial,
    ) -> Option<Self> {
        let rejecting = || problems.iter().filter(|problem| problem.reason.rejects());
        let culprits = rejecting().filter_map(|problem| problem.resource.as_ref()).collect();
        let (reason, difference) = (Some(rejecting().next()?.reason), Difference::new(bad, before));
        let mut suspects = difference.suspects_for(&culprits);
        if suspects.is_empty() {
            suspects.extend(difference.suspects(difference.changed.keys().cloned()));
        }
        difference.rejection(intent, reason, after, suspects)
    }

    /// For a rollback from `bad` to `before`, of the `culprits` if there are any.
    pub fn by_rollback(
        intent: &Intent,
        bad: &Arc<Outline>,
        before: Option<&Arc<Outline>>,
        culprits: &BTreeSet<&ResourceKey>,
        after: Serial,
    ) -> Option<Self> {
        let difference = Difference::new(bad, before);
        let suspects = match culprits.is_empty() {
            true => Vec::from_iter(difference.suspects(difference.changed.keys().cloned())),
            false => difference
                .suspects_for(&culprits.iter().copied().filter(|key| difference.changed.contains_key(key)).collect()),
        };
        difference.rejection(intent, None, after, suspects)
    }

    /// For a rollback from a release that is lost, so that it is only known as a whole.
    pub fn of_lost(bad: &Deployment, state: &State, after: Serial) -> Self {
        let Deployment { intent, content, .. } = bad;
        let changed =
            state.inventory.iter().filter(|(_, it)| it.commit == intent.commit.id && !it.key.holds_triggers());
        let keys = changed.map(|(address, record)| record.resource(address)).collect();
        let suspects = vec![Suspects { keys, definitions: Definitions::new(), content: Some(*content) }];
        Self::new(intent, None, after, Definitions::new(), suspects)
    }

    fn new(
        intent: &Intent,
        reason: Option<Reason>,
        after: Serial,
        changed: Definitions,
        suspects: Vec<Suspects>,
    ) -> Self {
        Self {
            commit: intent.commit.clone(),
            mixed: !intent.held.is_empty(),
            reason,
            after,
            changed,
            suspects,
            alarm: None,
        }
    }

    pub fn is_rollback(&self) -> bool {
        self.reason.is_none()
    }

    /// `outline` is as its commit has it.
    pub fn repeated_by(&self, outline: &Outline) -> Option<Repeat> {
        let resources = self.suspects.iter().find(|it| it.are_in(outline))?.keys.clone();
        Some(Repeat { commit: self.commit.id.clone(), rolled_back: self.is_rollback(), resources })
    }

    /// The changes of its rollout that `outline` has too.
    pub fn parts_in<'a>(&'a self, outline: &'a Outline) -> impl Iterator<Item = &'a Address> {
        self.changed.iter().filter(|it| is_in(outline, *it)).map(|(address, _)| address)
    }

    pub fn verb(&self) -> &'static str {
        if self.is_rollback() { "rolled back" } else { "rejected" }
    }

    fn size(&self) -> usize {
        self.changed.len() + self.suspects.iter().map(|it| it.definitions.len()).sum::<usize>()
    }
}

fn is_in(outline: &Outline, (address, identity): (&Address, &Option<Digest>)) -> bool {
    outline.key_of(address).and_then(|key| outline.identity(key)) == *identity
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let condition = |Suspects { keys, .. }: &Suspects| match keys.total {
            1 => format!("{keys} changes"),
            _ => format!("one of {keys} changes, and then the others return as they were"),
        };
        let conditions = itertools::join(self.suspects.iter().map(condition), " and ");
        write!(f, "{} was {}, and stays out until {conditions}", self.commit, self.verb())
    }
}

/// How a bad release differs from the one before it.
struct Difference {
    bad: Arc<Outline>,
    changed: BTreeMap<ResourceKey, Definitions>,
}

impl Difference {
    fn new(bad: &Arc<Outline>, before: Option<&Arc<Outline>>) -> Self {
        let (bad, before) = (bad.as_committed(), before.map(|before| before.as_committed()));
        // The stacks of triggers follow from the functions.
        let keys = bad.changes_since(before.as_deref()).into_iter().filter(|key| !key.key.holds_triggers());
        let change = |key: ResourceKey| {
            let removed =
                before.as_ref().and_then(|it| it.address(&key)).filter(|address| bad.key_of(address).is_none());
            let definitions =
                removed.map(|address| (address, None)).into_iter().chain(definition(&bad, &key)).collect();
            (key, definitions)
        };
        Self { changed: keys.map(change).collect(), bad }
    }

    fn suspects_for(&self, culprits: &BTreeSet<&ResourceKey>) -> Vec<Suspects> {
        let written = culprits.iter().filter(|key| !key.key.holds_triggers());
        written.filter_map(|key| self.suspects([(*key).clone()])).collect()
    }

    /// `None` if the rollout changed none of them, nor anything that they read.
    fn suspects(&self, keys: impl IntoIterator<Item = ResourceKey>) -> Option<Suspects> {
        let all = self.bad.with_all_read(keys, |_| true);
        let changed = || all.iter().filter_map(|key| self.changed.get_key_value(key));
        let unchanged = all.iter().filter_map(|key| definition(&self.bad, key));
        let definitions = changed().flat_map(|(_, it)| it.clone()).chain(unchanged).collect();
        changed().next().map(|_| Suspects {
            keys: changed().map(|(key, _)| key.clone()).collect(),
            definitions,
            content: None,
        })
    }

    fn rejection(
        self,
        intent: &Intent,
        reason: Option<Reason>,
        after: Serial,
        suspects: Vec<Suspects>,
    ) -> Option<Rejection> {
        let changed = self.changed.into_values().flatten().collect();
        (!suspects.is_empty()).then(|| Rejection::new(intent, reason, after, changed, suspects))
    }
}

fn definition(outline: &Outline, key: &ResourceKey) -> Option<(Address, Option<Digest>)> {
    Some((outline.address(key)?, outline.identity(key)))
}

impl State {
    pub fn reject(&mut self, rejection: Rejection) {
        self.rejections.retain(|earlier| earlier.suspects != rejection.suspects);
        push(&mut self.rejections, rejection, KEPT_FAILURES);
        while self.rejections.len() > 1 && self.rejections.iter().map(Rejection::size).sum::<usize>() > KEPT_RESOURCES {
            self.rejections.pop_front();
        }
    }

    /// Those that no `retry` has overruled, oldest first.
    pub fn rejections_in_force<'a>(&'a self, controls: &'a Controls) -> impl DoubleEndedIterator<Item = &'a Rejection> {
        self.rejections.iter().filter(|rejection| controls.retry.is_none_or(|retry| retry <= rejection.after))
    }

    /// What a command has made live in spite of its rejection is rejected no longer.
    pub(super) fn acquit(&mut self, live: &Arc<Outline>) {
        if self.rejections.is_empty() {
            return;
        }
        let live = live.as_committed();
        self.rejections.retain_mut(|rejection| {
            rejection.suspects.retain(|suspects| !suspects.are_in(&live));
            !rejection.suspects.is_empty()
        });
    }
}

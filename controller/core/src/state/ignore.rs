//! What the state remembers of `ignore`, so that no command depends on a repository to leave a field alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Address, Record, State};
use crate::field::Field;
use crate::model::{Definition, IgnoreRule};
use crate::{Key, Outline, ResourceKey};

/// The rules of the branch's head, and the resources that its keys stand for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BranchIgnore {
    pub rules: Vec<IgnoreRule>,
    keys: BTreeMap<Address, Key>,
}

impl BranchIgnore {
    /// A key that `head` lacks means what the inventory has under it.
    pub fn new(rules: &[IgnoreRule], head: Option<&Outline>, state: &State) -> Self {
        let locate = |rule: &IgnoreRule| {
            let key = ResourceKey::new(rule.kind, rule.key.clone()?);
            let address = head.and_then(|head| head.address(&key)).or_else(|| state.address_of(&key).cloned())?;
            Some((address, key.key))
        };
        Self { rules: rules.to_vec(), keys: rules.iter().filter_map(locate).collect() }
    }

    pub fn fields(&self, address: &Address) -> impl Iterator<Item = &Field> {
        let key = self.keys.get(address);
        let applies =
            move |rule: &&IgnoreRule| rule.kind == address.kind && (rule.key.is_none() || rule.key.as_ref() == key);
        self.rules.iter().filter(applies).map(|rule| &rule.field)
    }
}

impl State {
    pub fn follow_ignore(&mut self, ignore: BranchIgnore) {
        for (address, record) in &mut self.inventory {
            record.ignored.extend(ignore.fields(address).cloned());
        }
        self.ignore = Some(ignore);
    }
}

impl Record {
    /// Git has the last word on the fields that a live release gives a value, unless they are still under `ignore`.
    pub(super) fn reclaim(&mut self, address: &Address, definition: &Definition, branch: Option<&BranchIgnore>) {
        let on_branch = |field: &Field| branch.is_some_and(|branch| branch.fields(address).any(|it| it == field));
        let is_declared = |field: &Field| definition.ignore.contains(field) || on_branch(field);
        let (declared, former): (BTreeSet<_>, BTreeSet<_>) =
            std::mem::take(&mut self.ignored).into_iter().partition(is_declared);
        self.ignored = declared;
        self.ignored.extend(former.iter().flat_map(|it| definition.parts_of(it)).filter(|it| !definition.gives(it)));
        (self.overridden, self.function.backup) = Default::default();
    }

    /// For the overridden fields that have their values again, and so are someone else's.
    pub fn give_back(&mut self, is_restored: impl Fn(&Field) -> bool) {
        let restored: BTreeSet<Field> = self.overridden.extract_if(.., |field| is_restored(field)).collect();
        self.original.iter_mut().for_each(|original| original.fields.retain(|field| !restored.contains(field)));
        self.function.backup.take_if(|_| self.overridden.is_empty());
    }
}

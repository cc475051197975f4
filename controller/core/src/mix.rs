//! One outline, with some resources as other commits have them. Their keys may differ, so all goes by address.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::graph::Cycle;
use crate::model::{Blueprint, Deferred};
use crate::state::Address;
use crate::triggers::{Clash, yield_triggers};
use crate::{Outline, ResourceKey};

/// Why the definitions of two commits cannot be combined.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unmixable {
    #[error("they would form a cycle: {0}")]
    Cycle(#[from] Cycle),
    #[error("{consumer} needs {producer}, which would not be deployed")]
    Dangling { consumer: ResourceKey, producer: ResourceKey },
    #[error("{consumer} needs the output {output}, which {stack} would not have")]
    MissingOutput { consumer: ResourceKey, stack: ResourceKey, output: String },
    #[error("{0} and {1} would have the same name")]
    SameName(ResourceKey, ResourceKey),
    #[error(transparent)]
    Triggers(#[from] Clash),
}

pub(crate) struct Mix<'a> {
    base: &'a Outline,
    pub blueprint: Blueprint,
    /// Where each resource that is not the base's came from.
    origins: BTreeMap<ResourceKey, &'a Outline>,
    /// Those of them that the base has dropped.
    leaving: BTreeSet<ResourceKey>,
}

impl<'a> Mix<'a> {
    pub fn new(base: &'a Outline) -> Self {
        Self { base, blueprint: base.blueprint.clone(), origins: BTreeMap::new(), leaving: BTreeSet::new() }
    }

    pub fn remove(&mut self, key: &ResourceKey) {
        self.blueprint.resources.remove(key);
        self.blueprint.deferred.remove(key);
        self.origins.remove(key);
    }

    /// Puts what `from` has under `key` in the place of its counterpart, and returns its key here.
    pub fn take(&mut self, from: &'a Outline, key: &ResourceKey) -> ResourceKey {
        let here = self.base.counterpart(from, key).cloned().unwrap_or_else(|| self.vacant_key(from, key));
        self.put(here, from, key)
    }

    /// Adds a resource that the base has dropped, beside any successor, which gets the triggers that it claims.
    pub fn keep(&mut self, from: &'a Outline, key: &ResourceKey) -> ResourceKey {
        let here = self.put(self.vacant_key(from, key), from, key);
        self.leaving.insert(here.clone());
        here
    }

    fn put(&mut self, here: ResourceKey, from: &'a Outline, key: &ResourceKey) -> ResourceKey {
        self.remove(&here);
        self.blueprint.resources.extend(from.blueprint.resources.get(key).map(|it| (here.clone(), it.clone())));
        self.origins.insert(here.clone(), from);
        // What came before the first release does not say where triggers go.
        self.blueprint.site = self.blueprint.site.take().or_else(|| from.blueprint.site.clone());
        here
    }

    /// Its own key, or its name where the base has given that key to another resource.
    fn vacant_key(&self, from: &Outline, key: &ResourceKey) -> ResourceKey {
        match from.definition(key).filter(|_| self.base.definition(key).is_some()) {
            Some(definition) => {
                let place = &definition.place;
                ResourceKey::new(key.kind, format!("{}_{}", place.name, place.region))
            }
            None => key.clone(),
        }
    }

    /// With the stacks of triggers as the base has them, and unchecked.
    pub fn into_blueprint(mut self) -> Blueprint {
        let resources = self.blueprint.resources.iter();
        let keys: BTreeMap<Address, ResourceKey> =
            resources.map(|(key, it)| (Address { kind: key.kind, place: it.place.clone() }, key.clone())).collect();
        for (here, from) in &self.origins {
            let rename = |key: &ResourceKey| {
                let same = from.address(key).and_then(|address| keys.get(&address));
                same.or_else(|| self.base.counterpart(from, key)).cloned().unwrap_or_else(|| self.vacant_key(from, key))
            };
            let renamed = self.blueprint.resources.get(here).map(|definition| definition.renaming(&rename));
            self.blueprint.resources.extend(renamed.map(|definition| (here.clone(), Arc::new(definition))));
        }
        let mut by_origin = BTreeMap::new();
        for (key, from) in self.leaving.iter().filter_map(|key| self.origins.get_key_value(key)) {
            by_origin.entry(from.content).or_insert((*from, Vec::new())).1.push(key);
        }
        for (from, leaving) in by_origin.into_values() {
            yield_triggers(&mut self.blueprint, &leaving, from, self.base);
        }
        self.blueprint
    }

    pub fn finish(self) -> Result<Outline, Unmixable> {
        Outline::checked(self.into_blueprint())
    }
}

impl Outline {
    /// Of a blueprint that no single commit has.
    pub fn checked(mut blueprint: Blueprint) -> Result<Self, Unmixable> {
        if let Some(clash) = blueprint.compile_triggers().into_iter().next() {
            return Err(clash.into());
        }
        let mixed = Self::new(blueprint)?;
        for node in mixed.graph.nodes() {
            let mut producers = mixed.references(node).into_iter().filter_map(|it| mixed.graph.producer(&it));
            if let Some(producer) = producers.find(|producer| mixed.definition(producer).is_none()) {
                return Err(Unmixable::Dangling { consumer: node.resource(), producer });
            }
        }
        for (key, address) in mixed.addresses() {
            if let Some(other) = mixed.key_of(&address).filter(|other| *other != key) {
                return Err(Unmixable::SameName(key.clone(), other.clone()));
            }
        }
        Ok(mixed)
    }

    /// With each of these resources as another outline has it, or lacks it.
    pub fn holding<'a>(&'a self, held: Vec<(&ResourceKey, &'a Outline)>) -> Result<Self, Unmixable> {
        let mut mix = Mix::new(self);
        for (key, from) in held {
            mix.remove(key);
            let there = from.counterpart(self, key).or(from.definition(key).map(|_| key));
            there.map(|there| mix.take(from, there));
        }
        mix.finish()
    }

    /// With all that is deferred carried out. It stays as it is where a hold needs some of that.
    pub fn as_committed(self: &Arc<Self>) -> Arc<Self> {
        if self.blueprint.deferred.is_empty() {
            return self.clone();
        }
        let mut blueprint = self.blueprint.clone();
        for (key, deferred) in std::mem::take(&mut blueprint.deferred) {
            match deferred {
                Deferred::Deletion { .. } => blueprint.resources.remove(&key),
                Deferred::Update(definition) => blueprint.resources.insert(key, definition),
            };
        }
        Self::checked(blueprint).map_or_else(|_| self.clone(), Arc::new)
    }
}

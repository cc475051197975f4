//! A commit as one environment runs it: definitions, their order, and their artifacts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use derive_more::{Deref, Display};
use serde::{Deserialize, Serialize};

use crate::graph::{Cycle, Graph, Node};
use crate::model::{Artifact, Blueprint, Body, Definition, Source, SourceId};
use crate::state::{Address, Document};

use crate::mix::Mix;
use crate::{Digest, Kind, Reference, Region, ResourceKey};

/// A blueprint with its graph and digests. Nothing has been packaged yet, so it is cheap to make and to compare.
#[derive(Debug)]
pub struct Outline {
    pub blueprint: Blueprint,
    pub graph: Graph,
    /// Equal for two commits that ask the same of this environment.
    pub content: Digest,
    digests: BTreeMap<Node, Digest>,
    keys: OnceLock<BTreeMap<Address, ResourceKey>>,
}

impl Outline {
    pub fn new(blueprint: Blueprint) -> Result<Self, Cycle> {
        let graph = Graph::of(&blueprint)?;
        Ok(Self::with_graph(blueprint, graph))
    }

    fn with_graph(blueprint: Blueprint, graph: Graph) -> Self {
        let digest = |node: &Node| Some((node.clone(), digest_of(node, blueprint.resources.get(&node.resource())?)));
        let digests: BTreeMap<Node, Digest> = graph.nodes().filter_map(digest).collect();
        let content = Digest::of(&(digests.iter().collect::<Vec<_>>(), &blueprint.rollout, &blueprint.admission));
        let content = if blueprint.deferred.is_empty() { content } else { Digest::of(&(content, &blueprint.deferred)) };
        Self { blueprint, graph, content, digests, keys: OnceLock::new() }
    }

    /// With no resources.
    pub fn empty() -> Self {
        Self::with_graph(Blueprint::default(), Graph::default())
    }

    pub fn definition(&self, key: &ResourceKey) -> Option<&Definition> {
        self.blueprint.resources.get(key).map(Arc::as_ref)
    }

    pub fn address(&self, key: &ResourceKey) -> Option<Address> {
        self.definition(key).map(|definition| Address { kind: key.kind, place: definition.place.clone() })
    }

    pub fn addresses(&self) -> impl Iterator<Item = (&ResourceKey, Address)> {
        self.blueprint.resources.keys().filter_map(|key| Some((key, self.address(key)?)))
    }

    pub fn key_of(&self, address: &Address) -> Option<&ResourceKey> {
        self.keys.get_or_init(|| self.addresses().map(|(key, address)| (address, key.clone())).collect()).get(address)
    }

    /// The key here of what `other` has under `key`: the same resource, or else one with another name that has taken
    /// its place.
    pub fn counterpart(&self, other: &Outline, key: &ResourceKey) -> Option<&ResourceKey> {
        self.key_of(&other.address(key)?).or_else(|| {
            let address = self.address(key)?;
            self.key_of(&address).filter(|_| other.key_of(&address).is_none())
        })
    }

    /// The keys that `before` has for resources that have another here, each with the new one.
    pub(crate) fn renames_since(&self, before: &Outline) -> BTreeMap<ResourceKey, ResourceKey> {
        let renamed = |(old, address): (&ResourceKey, Address)| {
            self.key_of(&address).filter(|new| *new != old).map(|new| (old.clone(), new.clone()))
        };
        before.addresses().filter_map(renamed).collect()
    }

    /// A digest of the resource's definition that no change of a key alters, its own or one that it refers to.
    pub fn identity(&self, key: &ResourceKey) -> Option<Digest> {
        let by_name = |key: &ResourceKey| {
            self.address(key).map_or(key.clone(), |it| ResourceKey::new(key.kind, String::from(it)))
        };
        let definition = self.definition(key)?.renaming(&by_name);
        Some(Digest::of(
            &[Node::Resource(key.clone()), Node::Wiring(key.key.clone())].map(|node| digest_of(&node, &definition)),
        ))
    }

    /// The resources of this project that one refers to or depends on, directly.
    pub fn read_by(&self, key: &ResourceKey) -> BTreeSet<ResourceKey> {
        let wiring = (key.kind == Kind::Function).then(|| Node::Wiring(key.key.clone()));
        let mut read = BTreeSet::new();
        for node in [Node::Resource(key.clone())].into_iter().chain(wiring) {
            read.extend(self.graph.producers_of(&node).map(Node::resource));
            read.extend(self.references(&node).iter().filter_map(|reference| self.graph.producer(reference)));
        }
        read.remove(key);
        read
    }

    /// `keys`, and all that they read, however indirectly, as far as `follow` lets the search go.
    pub fn with_all_read(
        &self,
        keys: impl IntoIterator<Item = ResourceKey>,
        follow: impl Fn(&ResourceKey) -> bool,
    ) -> BTreeSet<ResourceKey> {
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(keys));
        while let Some(key) = pending.pop() {
            if found.insert(key.clone()) {
                pending.extend(self.read_by(&key).into_iter().filter(&follow));
            }
        }
        found
    }

    pub fn digest(&self, node: &Node) -> Option<Digest> {
        self.digests.get(node).copied()
    }

    /// Covers a function's wiring too.
    pub fn resource_digest(&self, key: &ResourceKey) -> Option<Digest> {
        let own = self.digest(&Node::Resource(key.clone()))?;
        let wiring = self.definition(key)?.function().and_then(|_| self.digest(&Node::Wiring(key.key.clone())));
        Some(wiring.map_or(own, |wiring| Digest::of(&(own, wiring))))
    }

    /// The resources that are added, removed or defined otherwise than in `before`, each under its latest key.
    pub(crate) fn changes_since(&self, before: Option<&Outline>) -> BTreeSet<ResourceKey> {
        let Some(before) = before else { return self.blueprint.resources.keys().cloned().collect() };
        let differs = |key: &ResourceKey, address: &Address| {
            before.key_of(address).is_none_or(|old| {
                before.resource_digest(old) != self.resource_digest(key) && before.identity(old) != self.identity(key)
            })
        };
        let changed = self.addresses().filter(|(key, address)| differs(key, address));
        let removed = before.addresses().filter(|(_, address)| self.key_of(address).is_none());
        changed.chain(removed).map(|(key, _)| key.clone()).collect()
    }

    /// False for the wiring of a function that has none.
    pub fn has_substance(&self, node: &Node) -> bool {
        let function = self.definition(&node.resource()).and_then(Definition::function);
        matches!(node, Node::Resource(_)) || function.is_some_and(|function| !function.wiring.written().is_empty())
    }

    pub fn references(&self, node: &Node) -> BTreeSet<Reference> {
        let Some(definition) = self.definition(&node.resource()) else { return BTreeSet::new() };
        match (node, definition.function()) {
            (Node::Wiring(_), Some(function)) => function.wiring.references(),
            _ => definition.references(),
        }
    }

    /// What must be packaged, and for which region.
    pub fn sources(&self) -> impl Iterator<Item = (&ResourceKey, &Region, &Source)> {
        let resources = self.blueprint.resources.iter();
        resources.filter_map(|(key, definition)| Some((key, &definition.place.region, definition.source()?)))
    }
}

/// Leaves out the key and the code's path: renaming the one or moving the other changes nothing in AWS.
fn digest_of(node: &Node, definition: &Definition) -> Digest {
    let Definition { place, tags, depends_on, adopt, retain, ignore, body } = definition;
    let shared = (place, tags, depends_on, adopt, retain, definition.source().map(|source| source.id(&place.region)));
    let digest = match (node, body) {
        (Node::Wiring(_), Body::Function(function)) => Digest::of(&(place, &function.alias, &function.wiring)),
        (_, Body::Function(function)) => {
            Digest::of(&(shared, &function.alias, &function.settings, &function.concurrency))
        }
        (_, Body::Layer(layer)) => Digest::of(&(shared, &layer.settings)),
        (_, Body::Stack(stack)) => Digest::of(&(shared, &stack.settings)),
        (_, Body::Parameter(parameter)) => Digest::of(&(shared, parameter)),
    };
    if ignore.is_empty() { digest } else { Digest::of(&(digest, ignore)) }
}

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ReleaseId(Digest);

/// An outline and its artifacts: all that healing and rollback need, without git.
#[derive(Debug, Deref)]
pub struct Release {
    pub id: ReleaseId,
    #[deref]
    pub outline: Arc<Outline>,
    pub artifacts: BTreeMap<SourceId, Artifact>,
}

/// A release as it is stored.
#[derive(Debug, Serialize, Deserialize)]
pub struct StoredRelease {
    pub blueprint: Blueprint,
    pub artifacts: BTreeMap<SourceId, Artifact>,
}

impl Document for StoredRelease {
    const FORMAT: u32 = 1;
}

impl Release {
    /// Takes what it needs from the artifacts that are `available`.
    pub fn new(outline: Arc<Outline>, available: &BTreeMap<SourceId, Artifact>) -> Self {
        let mut pending: Vec<(&Region, &Source)> =
            outline.sources().map(|(_, region, source)| (region, source)).collect();
        let mut artifacts = BTreeMap::new();
        while let Some((region, source)) = pending.pop() {
            artifacts.extend(available.get_key_value(&source.id(region)).map(|(id, artifact)| (*id, artifact.clone())));
            pending.extend(source.parts().into_iter().map(|part| (region, part)));
        }
        Self { id: ReleaseId(Digest::of(&(outline.content, &artifacts))), outline, artifacts }
    }

    pub fn open(id: ReleaseId, stored: StoredRelease) -> Result<Self, Cycle> {
        Ok(Self { id, outline: Arc::new(Outline::new(stored.blueprint)?), artifacts: stored.artifacts })
    }

    pub fn stored(&self) -> StoredRelease {
        StoredRelease { blueprint: self.blueprint.clone(), artifacts: self.artifacts.clone() }
    }

    pub fn artifact(&self, definition: &Definition) -> Option<&Artifact> {
        self.artifacts.get(&definition.source()?.id(&definition.place.region))
    }

    /// This release, and the resources at `departing` as earlier releases had them, so that what waits to be
    /// deleted can be healed meanwhile.
    pub fn with_departing(&self, departing: &[(Address, Arc<Release>)]) -> Result<Self, Cycle> {
        let (mut mix, mut artifacts) = (Mix::new(self), self.artifacts.clone());
        for (address, earlier) in departing.iter().filter(|(address, _)| self.key_of(address).is_none()) {
            earlier.key_of(address).map(|key| mix.keep(earlier, key));
        }
        let earlier: BTreeMap<ReleaseId, &Release> = departing.iter().map(|(_, it)| (it.id, it.as_ref())).collect();
        for (source, artifact) in earlier.values().flat_map(|release| &release.artifacts) {
            artifacts.entry(*source).or_insert_with(|| artifact.clone());
        }
        Ok(Self { id: self.id, outline: Arc::new(Outline::new(mix.into_blueprint())?), artifacts })
    }
}

//! The order of a rollout, inferred from references.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use petgraph::Direction;
use petgraph::algo::{astar, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, EdgeRef};
use serde::{Deserialize, Serialize};

use crate::model::{Blueprint, Body, Definition};
use crate::{Attribute, Key, Kind, Place, Reference, ResourceKey};

/// A function's wiring is a node of its own, so that a function may read a queue's URL and be triggered by it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Node {
    Resource(ResourceKey),
    Wiring(Key),
}

impl Node {
    pub fn function(key: &Key) -> Self {
        Self::Resource(ResourceKey::new(Kind::Function, key.clone()))
    }

    /// The resource that it is, or belongs to.
    pub fn resource(&self) -> ResourceKey {
        match self {
            Self::Resource(resource) => resource.clone(),
            Self::Wiring(key) => ResourceKey::new(Kind::Function, key.clone()),
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resource(resource) => resource.fmt(f),
            Self::Wiring(key) => write!(f, "wiring:{key}"),
        }
    }
}

/// How far a producer must have come before its consumer may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needs {
    Staged,
    /// Its alias has moved, which puts the consumer in a later wave.
    Shifted,
}

/// Each node needs the next, and the last needs the first.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", itertools::join(self.0.iter().chain(self.0.first()), " → "))]
pub struct Cycle(pub Vec<Node>);

#[derive(Debug, Default)]
pub struct Graph {
    /// Edges run from producer to consumer.
    edges: DiGraph<Node, Needs>,
    index: BTreeMap<Node, NodeIndex>,
    order: Vec<NodeIndex>,
    waves: Vec<usize>,
    /// The resource behind each reference whose value this project decides.
    producers: Producers,
}

impl Graph {
    pub fn of(blueprint: &Blueprint) -> Result<Self, Cycle> {
        let mut edges = DiGraph::new();
        let mut index = BTreeMap::new();
        for key in blueprint.resources.keys() {
            let wiring = (key.kind == Kind::Function).then(|| Node::Wiring(key.key.clone()));
            for node in [Node::Resource(key.clone())].into_iter().chain(wiring) {
                index.insert(node.clone(), edges.add_node(node));
            }
        }
        let producers = Producers::of(blueprint);
        for (node, &consumer) in &index {
            let Some(definition) = blueprint.resources.get(&node.resource()) else { continue };
            for (producer, needs) in producers.needed_by(node, definition) {
                if let Some(&producer) = index.get(&producer) {
                    edges.update_edge(producer, consumer, needs);
                }
            }
        }

        let order = toposort(&edges, None).map_err(|_| shortest_cycle(&edges))?;
        let mut waves = vec![0; order.len()];
        for &node in &order {
            let after = edges.edges_directed(node, Direction::Incoming);
            let earliest =
                after.map(|edge| waves[edge.source().index()] + usize::from(*edge.weight() == Needs::Shifted));
            waves[node.index()] = earliest.max().unwrap_or(0);
        }
        Ok(Self { edges, index, order, waves, producers })
    }

    /// Every node, producers first.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = &Node> {
        self.order.iter().map(|&node| &self.edges[node])
    }

    /// What `node` needs directly.
    pub fn producers_of(&self, node: &Node) -> impl Iterator<Item = &Node> {
        self.neighbours(node, Direction::Incoming)
    }

    /// What needs `node` directly.
    pub fn consumers_of(&self, node: &Node) -> impl Iterator<Item = &Node> {
        self.neighbours(node, Direction::Outgoing)
    }

    fn neighbours(&self, node: &Node, direction: Direction) -> impl Iterator<Item = &Node> {
        let neighbours = self.index.get(node).map(|&node| self.edges.neighbors_directed(node, direction));
        neighbours.into_iter().flatten().map(|node| &self.edges[node])
    }

    /// `nodes`, and all that needs them, however indirectly.
    pub fn downstream_of<'a>(&self, nodes: impl IntoIterator<Item = &'a Node>) -> BTreeSet<Node> {
        let mut walk = Dfs::empty(&self.edges);
        walk.stack.extend(nodes.into_iter().filter_map(|node| self.index.get(node)));
        std::iter::from_fn(|| walk.next(&self.edges)).map(|node| self.edges[node].clone()).collect()
    }

    /// How many shifts of traffic must come before it.
    pub fn wave(&self, node: &Node) -> usize {
        self.index.get(node).map_or(0, |node| self.waves[node.index()])
    }

    /// The resource of this project that gives `reference` its value, if there is one.
    pub fn producer(&self, reference: &Reference) -> Option<ResourceKey> {
        self.producers.behind(reference)
    }
}

fn shortest_cycle(edges: &DiGraph<Node, Needs>) -> Cycle {
    let tangled = petgraph::algo::kosaraju_scc(edges).into_iter().flat_map(|members| {
        let start = members.into_iter().min()?;
        let ways_back =
            edges.neighbors(start).filter_map(|next| astar(edges, next, |node| node == start, |_| 1, |_| 0));
        ways_back.min_by_key(|(length, _)| *length)
    });
    let path = tangled.min_by_key(|(length, _)| *length).map(|(_, path)| path).unwrap_or_default();
    Cycle(path.into_iter().rev().map(|node| edges[node].clone()).collect())
}

/// Finds the project's own resources by the physical names that others know them by.
#[derive(Debug, Default)]
struct Producers {
    stacks: BTreeMap<Place, ResourceKey>,
    exports: BTreeMap<Place, ResourceKey>,
    parameters: BTreeMap<Place, ResourceKey>,
}

impl Producers {
    fn of(blueprint: &Blueprint) -> Self {
        let mut found = Self::default();
        for (key, definition) in &blueprint.resources {
            let made = |place: Place| (place, key.clone());
            match &definition.body {
                Body::Stack(stack) => {
                    let region = &definition.place.region;
                    found.stacks.extend([made(definition.place.clone())]);
                    found.exports.extend(stack.links.exports.iter().map(|name| made(Place::new(region, name))));
                    found.parameters.extend(stack.links.writes_parameters.iter().cloned().map(made));
                }
                Body::Parameter(_) => found.parameters.extend([made(definition.place.clone())]),
                Body::Function(_) | Body::Layer(_) => {}
            }
        }
        found
    }

    fn behind(&self, reference: &Reference) -> Option<ResourceKey> {
        match reference {
            Reference::ForeignStack { stack, .. } => self.stacks.get(stack).cloned(),
            Reference::Parameter(place) => self.parameters.get(place).cloned(),
            _ => reference.resource(),
        }
    }

    fn needed_by(&self, node: &Node, definition: &Definition) -> BTreeMap<Node, Needs> {
        let staged = |key: &ResourceKey| (Node::Resource(key.clone()), Needs::Staged);
        let mut needed = Vec::new();
        let references = match (node, &definition.body) {
            (Node::Wiring(key), Body::Function(function)) => {
                needed.push((Node::function(key), Needs::Shifted));
                function.wiring.references()
            }
            _ => {
                // A stack of triggers follows the permissions that let them invoke their functions.
                let wired = |key: &ResourceKey| (Node::Wiring(key.key.clone()), Needs::Staged);
                let holds_triggers = node.resource().key.holds_triggers();
                needed.extend(
                    definition.depends_on.iter().map(|key| if holds_triggers { wired(key) } else { staged(key) }),
                );
                definition.references()
            }
        };

        // An ARN follows from a name, so only what AWS checks for existence has to wait for the function.
        let checks_existence = matches!((node, &definition.body), (Node::Wiring(_), _) | (_, Body::Stack(_)));
        for reference in &references {
            needed.extend(match reference {
                Reference::Function { key, attribute } => match attribute {
                    Attribute::Arn | Attribute::AliasArn => {
                        checks_existence.then(|| (Node::function(key), Needs::Staged))
                    }
                    Attribute::Url => Some((Node::Wiring(key.clone()), Needs::Staged)),
                    Attribute::Version | Attribute::VersionArn => Some((Node::function(key), Needs::Shifted)),
                },
                _ => self.behind(reference).as_ref().map(staged),
            });
        }

        if let Body::Stack(stack) = &definition.body {
            let links = &stack.links;
            let imported =
                links.imports.iter().map(|name| self.exports.get(&Place::new(&definition.place.region, name)));
            let outputs = links.reads_outputs.iter().map(|(stack, _)| self.stacks.get(stack));
            let parameters = links.reads_parameters.iter().map(|place| self.parameters.get(place));
            needed.extend(imported.chain(outputs).chain(parameters).flatten().map(staged));
        }

        // Sorted so that the stronger need on a producer is the one that stays.
        needed.sort();
        needed.into_iter().collect()
    }
}

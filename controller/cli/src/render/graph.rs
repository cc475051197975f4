//! The order of a rollout. Arrows lead from a producer to what needs it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use driftless_core::Outline;
use driftless_core::graph::Node;
use driftless_core::model::Definition;
use driftless_core::state::Few;
use driftless_core::triggers::labels;
use itertools::Itertools;
use serde::Serialize;
use termtree::Tree;

use crate::ui::{Line, Page, Tone};

/// A longer chain starts again at the margin, so that lines stay short.
const DEEPEST: usize = 20;

/// It leaves out the wiring of functions that have none, and the stacks that triggers become.
pub struct Drawing<'a> {
    outline: &'a Outline,
    consumers: BTreeMap<&'a Node, BTreeSet<&'a Node>>,
}

#[derive(Serialize)]
pub struct Data {
    nodes: Vec<String>,
    edges: Vec<Edge>,
}

#[derive(Serialize)]
struct Edge {
    from: String,
    to: String,
}

impl<'a> Drawing<'a> {
    pub fn of(outline: &'a Outline) -> Self {
        let graph = &outline.graph;
        let is_shown = |node: &&Node| outline.has_substance(node) && !node.resource().key.holds_triggers();
        let consumers = |node| (node, graph.consumers_of(node).filter(is_shown).collect());
        Self { outline, consumers: graph.nodes().filter(is_shown).map(consumers).collect() }
    }

    fn edges(&self) -> impl Iterator<Item = (&'a Node, &'a Node)> {
        self.consumers.iter().flat_map(|(from, consumers)| consumers.iter().map(|to| (*from, *to)))
    }

    pub fn tree(&self, title: Line) -> Page {
        let consumers: BTreeSet<&Node> = self.edges().map(|(_, to)| to).collect();
        let (mut tree, mut drawn) = (Tree::new(title), BTreeSet::new());
        let mut roots: VecDeque<&Node> = self.consumers.keys().copied().filter(|it| !consumers.contains(it)).collect();
        while let Some(root) = roots.pop_front() {
            tree.push(self.branch(root, 1, &mut drawn, &mut roots));
        }
        Page::tree(&tree)
    }

    /// What needs a node is drawn once, however many producers the node has.
    fn branch(
        &self,
        node: &'a Node,
        depth: usize,
        drawn: &mut BTreeSet<&'a Node>,
        roots: &mut VecDeque<&'a Node>,
    ) -> Tree<Line> {
        if depth > DEEPEST && !drawn.contains(node) {
            roots.push_back(node);
            return Tree::new(Line::new().dim(format!("{node} (see below)")));
        }
        if !drawn.insert(node) {
            return Tree::new(Line::new().dim(format!("{node} (see above)")));
        }
        let consumers = self.consumers.get(node).into_iter().flatten();
        Tree::new(self.label(node))
            .with_leaves(consumers.map(|consumer| self.branch(consumer, depth + 1, drawn, roots)))
    }

    fn label(&self, node: &Node) -> Line {
        let function = self.outline.definition(&node.resource()).and_then(Definition::function);
        let triggers = function.filter(|_| matches!(node, Node::Wiring(_))).map(labels).unwrap_or_default();
        let line = Line::new().plain(node);
        if triggers.is_empty() { line } else { line.dim(format!("  {}", triggers.into_iter().collect::<Few<_>>())) }
    }

    pub fn mermaid(&self) -> Page {
        // A key may be a word that Mermaid reserves, or hold what it reads as an arrow.
        let ids: BTreeMap<&Node, usize> = self.consumers.keys().copied().zip(1..).collect();
        let nodes = ids.iter().map(|(node, id)| format!("  n{id}[\"{node}\"]"));
        let edges = self.edges().filter_map(|(from, to)| Some(format!("  n{} --> n{}", ids.get(from)?, ids.get(to)?)));
        Page::text(Tone::Plain, format!("flowchart LR\n{}", nodes.chain(edges).join("\n")))
    }

    pub fn dot(&self) -> Page {
        let nodes = self.consumers.keys().map(|node| format!("  \"{node}\";\n"));
        let edges = self.edges().map(|(from, to)| format!("  \"{from}\" -> \"{to}\";\n"));
        let statements: String = nodes.chain(edges).collect();
        Page::text(Tone::Plain, format!("digraph driftless {{\n  rankdir=LR;\n  node [shape=box];\n{statements}}}"))
    }

    pub fn data(&self) -> Data {
        let edges = self.edges().map(|(from, to)| Edge { from: from.to_string(), to: to.to_string() });
        Data { nodes: self.consumers.keys().map(ToString::to_string).collect(), edges: edges.collect() }
    }
}

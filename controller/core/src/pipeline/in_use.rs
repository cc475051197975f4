//! Defers what a commit takes away while it is still in use: a resource whose deletion waits for an approval, with all
//! that it reads, and a stack's outputs until their consumers have left or moved on. A later rollout carries these out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use super::facts::unless_lost;
use super::holds::unmixable;
use super::{Known, Situation, Target};
use crate::mix::Mix;
use crate::model::{Body, Deferred, Definition, Source, Stack};
use crate::report::Waiting;
use crate::state::{Address, Part, is_mass_deletion};
use crate::template::Interface;
use crate::templated::tree::{Node, Pair, Value};
use crate::{CommitId, Kind, Outline, Reference, ResourceKey, Templated};

impl Situation<'_> {
    /// Adds to `waiting` the approval that the deletions need.
    pub(super) fn deferring_removals(&self, target: Target, waiting: &mut Vec<Waiting>) -> Known<Target> {
        // An environment whose release is lost must still be able to take a new one.
        let Some(live) = self.live_release().or_else(unless_lost)? else { return Ok(target) };
        if live.content == target.outline.content && live.blueprint.deferred.is_empty() {
            return Ok(target);
        }
        let Target { mut intent, outline } = target;
        let committed = outline.as_committed();
        let (deletions, losses) = self.unapproved_deletions(&live, &committed, &intent.commit.id);
        if !losses.is_empty() {
            waiting
                .push(Waiting::Destructive { commit: intent.commit.id.clone(), changes: losses.into_iter().collect() });
        }
        // The traffic of this commit has been watched already.
        let is_live = self.state.live().is_some_and(|live| live.intent.commit == intent.commit);
        intent.hurried |= is_live && live.outline.as_committed().content == committed.content;

        let mut outline = committed.clone();
        if !deletions.is_empty() {
            let mut mix = Mix::new(&committed);
            for (key, deletion) in deletions {
                let key = mix.keep(&live, &key);
                mix.blueprint.deferred.insert(key, deletion);
            }
            outline = Arc::new(mix.finish().map_err(unmixable)?);
        }
        Ok(Target { intent, outline: self.with_outputs_in_use(&live, outline) })
    }

    /// The resources of `live` that must stay, and what deleting them would lose.
    fn unapproved_deletions(
        &self,
        live: &Outline,
        target: &Outline,
        commit: &CommitId,
    ) -> (BTreeMap<ResourceKey, Deferred>, Vec<String>) {
        let size = live.blueprint.resources.keys().filter(|key| !key.key.is_generated()).count();
        let departure = |key: &ResourceKey| match live.blueprint.deferred.get(key) {
            Some(Deferred::Deletion { commit, among }) => (commit.clone(), *among),
            _ => (commit.clone(), size),
        };
        let is_dropped = |key: &ResourceKey| live.address(key).is_some_and(|address| target.key_of(&address).is_none());
        let dropped = live.addresses().filter(|(key, _)| is_dropped(key));
        let dropped: Vec<_> =
            dropped.filter_map(|(key, address)| Some((key, self.state.inventory.get_key_value(&address)?))).collect();
        let counted = dropped.iter().filter(|(_, (_, record))| record.counts_as_deletion());
        let is_mass_deletion = is_mass_deletion(counted.map(|(key, _)| departure(key).1));

        let (mut staying, mut losses) = (Vec::new(), Vec::new());
        for (key, (address, record)) in dropped {
            let is_approved = || self.controls.approves_destruction(self.state, [commit, &departure(key).0]);
            if let Some(loss) = record.loss(address, true, is_mass_deletion).filter(|_| !is_approved()) {
                staying.push(key.clone());
                losses.push(loss);
            }
        }
        let deletion = |key: ResourceKey| {
            let (commit, among) = departure(&key);
            (key, Deferred::Deletion { commit, among })
        };
        (live.with_all_read(staying, is_dropped).into_iter().map(deletion).collect(), losses)
    }

    fn with_outputs_in_use(&self, live: &Outline, target: Arc<Outline>) -> Arc<Outline> {
        let stacks = target.addresses().take_while(|(key, _)| key.kind == Kind::Stack);
        let widen = |(key, address): (&ResourceKey, Address)| {
            let old = live
                .key_of(&address)
                .filter(|old| !old.key.is_generated() && live.resource_digest(old) != target.resource_digest(key))?;
            let rename = |key: &ResourceKey| target.counterpart(live, key).unwrap_or(key).clone();
            let (before, after) = (live.definition(old)?.renaming(&rename), target.blueprint.resources.get(key)?);
            let dropped = &outputs_of(&before)? - &outputs_of(after)?;
            let is_imported = is_imported_by_deferred(&before, &target);
            let read = if dropped.is_empty() { BTreeSet::new() } else { outputs_read(live, old) };
            let is_whole = is_imported || live.blueprint.deferred.contains_key(old) && self.awaits_pruning(&address);
            let kept = if is_whole { dropped } else { &dropped & &read };
            Some((key.clone(), after.clone(), with_outputs(after, &before, &kept, is_imported)?))
        };
        let widened: Vec<_> = stacks.filter_map(widen).collect();
        if widened.is_empty() {
            return target;
        }
        let mut blueprint = target.blueprint.clone();
        for (key, committed, definition) in widened {
            blueprint.deferred.insert(key.clone(), Deferred::Update(committed));
            blueprint.resources.insert(key, Arc::new(definition));
        }
        // What is kept may itself need something that is gone, and then there is no order that spares the consumers.
        Outline::checked(blueprint).map_or(target, Arc::new)
    }

    /// Whether something that left with the last rollout, and may read this stack, is not deleted yet.
    fn awaits_pruning(&self, stack: &Address) -> bool {
        self.state.inventory.values().any(|record| {
            let mut loose = record.function.loose.values().flatten();
            record.departed.is_some() && record.needs.contains(stack)
                || loose.any(|wire| matches!(wire.part, Part::Mapping { .. } | Part::Bucket(_)))
        })
    }
}

/// Whether a stack whose deletion waits imports one of this stack's exports.
fn is_imported_by_deferred(exporter: &Definition, target: &Outline) -> bool {
    let mut waiting = target.blueprint.deferred.keys().filter_map(|key| stack_of(target.definition(key)?));
    stack_of(exporter).is_some_and(|it| waiting.any(|importer| !importer.links.imports.is_disjoint(&it.links.exports)))
}

fn stack_of(definition: &Definition) -> Option<&Stack> {
    if let Body::Stack(stack) = &definition.body { Some(stack) } else { None }
}

/// `None` where the template does not tell.
fn outputs_of(stack: &Definition) -> Option<BTreeSet<String>> {
    let Source::Template(template) = stack.source()? else { return None };
    Interface::of(template)?.outputs
}

fn outputs_read(outline: &Outline, stack: &ResourceKey) -> BTreeSet<String> {
    let references = outline.graph.nodes().flat_map(|node| outline.references(node));
    let by_templates =
        outline.blueprint.resources.values().filter_map(|it| stack_of(it)).flat_map(|it| &it.links.reads_outputs);
    let by_templates = by_templates.cloned().map(|(stack, output)| Reference::ForeignStack { stack, output });
    let output = |reference: Reference| match reference {
        Reference::Stack { output, .. } | Reference::ForeignStack { output, .. } => Some(output),
        _ => None,
    };
    references
        .chain(by_templates)
        .filter(|it| outline.graph.producer(it).as_ref() == Some(stack))
        .filter_map(output)
        .collect()
}

/// `after`, with these outputs of `before` and the resources that it has dropped. `None` if there are no outputs.
fn with_outputs(
    after: &Definition,
    before: &Definition,
    outputs: &BTreeSet<String>,
    exports: bool,
) -> Option<Definition> {
    let (new, old) = (stack_of(after).filter(|_| !outputs.is_empty())?, stack_of(before)?);
    let (Source::Template(template), Source::Template(earlier)) = (&new.template, &old.template) else { return None };
    let (union, parameters) = template.with_dropped(earlier, outputs, exports)?;

    let (given, given_before) = (new.settings.tree(), old.settings.tree());
    let arguments =
        given_before.get("parameters").cloned().unwrap_or_default().select(|name| parameters.contains(name));
    let mut settings = given
        .with(Pair::new("parameters", given.get("parameters").map_or(arguments.clone(), |it| it.over(&arguments))));
    let capabilities =
        [given, given_before].into_iter().filter_map(|it| it.get("capabilities")).flat_map(|it| it.items());
    let capabilities = Value::List(capabilities.unique_by(|it| it.written()).cloned().collect());
    settings = settings.with(Pair::new("capabilities", Node::unplaced(capabilities)));

    let mut links = new.links.clone();
    links.exports.extend(old.links.exports.iter().filter(|_| exports).cloned());
    let stack = Stack { template: Source::Template(Arc::new(union)), settings: Templated::new(settings), links };
    Some(Definition { body: Body::Stack(stack), ..after.clone() })
}

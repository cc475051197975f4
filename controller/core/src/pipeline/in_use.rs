//! Keeps a stack's outputs and resources until their consumers have left or moved on. A later rollout drops them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use super::holds::unmixable;
use super::{Known, Situation, Target};
use crate::mix::Unmixable;
use crate::model::{Body, Deferred, Definition, Source, Stack};
use crate::state::{Address, Part};
use crate::template::Interface;
use crate::templated::tree::{Node, Pair, Value};
use crate::{Kind, Outline, Reference, ResourceKey, Templated};

impl Situation<'_> {
    pub(super) fn with_outputs_in_use(&self, live: &Outline, Target { intent, outline }: Target) -> Known<Target> {
        let outline = self.widened(live, outline);
        if !intent.held.is_empty() {
            require_outputs(&outline).map_err(unmixable)?;
        }
        Ok(Target { intent, outline })
    }

    fn widened(&self, live: &Outline, target: Arc<Outline>) -> Arc<Outline> {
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
            let is_whole = is_imported || self.awaits_pruning(&address, live.blueprint.deferred.contains_key(old));
            let kept = if is_whole { dropped } else { &dropped & &read };
            if kept.is_empty() && !is_whole && !has_leaving_dependant(live, old, &target) {
                return None;
            }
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

    /// Whether something that has left git, and may read this stack, is not deleted yet. A trigger does not say what it
    /// reads, so it counts where the stack `is_deferred` already.
    fn awaits_pruning(&self, stack: &Address, is_deferred: bool) -> bool {
        self.state.inventory.values().any(|record| {
            let mut loose = record.function.loose.values().flatten();
            !record.is_withdrawn() && record.needs.contains(stack)
                || is_deferred && loose.any(|wire| matches!(wire.part, Part::Mapping { .. } | Part::Bucket(_)))
        })
    }
}

/// Resources from different commits may read an output that their stack, as it is held, does not have.
fn require_outputs(outline: &Outline) -> Result<(), Unmixable> {
    match missing_outputs(outline, outline).next() {
        Some((consumer, stack, output)) => Err(Unmixable::MissingOutput { consumer, stack, output }),
        None => Ok(()),
    }
}

/// The functions that going back from `running` to `earlier` takes out, and an output of theirs with them, such as a role.
pub fn stranded(running: &Outline, earlier: &Outline) -> Vec<Address> {
    let consumers = missing_outputs(running, earlier).filter_map(|(consumer, ..)| running.address(&consumer));
    consumers.filter(|it| it.kind == Kind::Function && earlier.key_of(it).is_none()).unique().collect()
}

/// Each resource of `readers` with a stack and an output that it reads, and that the stack lacks as `stacks` has it.
fn missing_outputs(readers: &Outline, stacks: &Outline) -> impl Iterator<Item = (ResourceKey, ResourceKey, String)> {
    let references =
        readers.graph.nodes().flat_map(|node| readers.references(node).into_iter().map(move |it| (node, it)));
    let mut outputs = BTreeMap::new();
    references.filter_map(move |(node, reference)| {
        let stack = readers.graph.producer(&reference)?;
        let output = output_of(reference)?;
        let declared = outputs
            .entry(stack.clone())
            .or_insert_with(|| outputs_of(stacks.definition(stacks.key_of(&readers.address(&stack)?)?)?));
        (!declared.as_ref()?.contains(&output)).then(|| (node.resource(), stack, output))
    })
}

fn output_of(reference: Reference) -> Option<String> {
    match reference {
        Reference::Stack { output, .. } | Reference::ForeignStack { output, .. } => Some(output),
        _ => None,
    }
}

/// Whether a resource that the commit drops has the stack in `dependsOn`, and so may use any part of it by name.
fn has_leaving_dependant(live: &Outline, stack: &ResourceKey, target: &Outline) -> bool {
    let stays = |key: &&ResourceKey| !matches!(target.blueprint.deferred.get(*key), Some(Deferred::Deletion { .. }));
    live.addresses().any(|(key, address)| {
        live.definition(key).is_some_and(|it| it.depends_on.contains(stack))
            && target.key_of(&address).filter(stays).is_none()
    })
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

    references
        .chain(by_templates)
        .filter(|it| outline.graph.producer(it).as_ref() == Some(stack))
        .filter_map(output_of)
        .collect()
}

/// `after`, with these outputs of `before` and the resources that it has dropped. `None` if that adds nothing.
fn with_outputs(
    after: &Definition,
    before: &Definition,
    outputs: &BTreeSet<String>,
    exports: bool,
) -> Option<Definition> {
    let (new, old) = (stack_of(after)?, stack_of(before)?);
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

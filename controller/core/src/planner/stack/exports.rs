//! Keeps strong references safe: CloudFormation lets no export change or go while a stack imports it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::ask::Remote;
use super::changes::ResourceChange;
use super::converge::Attempt;
use super::delete::{delete, may_go};
use super::estimate::mentions;
use super::goal::{Goal, inputs, stack_of};
use crate::cloud::{Effect, LiveStack, stack_name};
use crate::field::Field;
use crate::graph::Node;
use crate::model::Stack;
use crate::planner::{Context, Decided, Owned, all, fail};
use crate::report::{Problem, Reason};
use crate::state::{Address, StackRecord};
use crate::template::{Document, Inputs, Interface, Live, Resource, Scope, Template, is_stack};
use crate::{Kind, Place, Reference, ResourceKey};

/// A stack that imports an export now.
pub enum Importer<'a> {
    /// In this release it no longer does.
    Relenting(&'a ResourceKey),
    /// It has left git, and is to be deleted.
    Leaving(Owned<'a>),
    Staying,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Removed,
    Changed,
}

/// By the name of the top stack. One that this pass has seen deleted is left out.
pub fn importers<'a>(cx: &Context<'a>, exporter: &Place, export: &str) -> Decided<BTreeMap<String, Importer<'a>>> {
    let mut found = BTreeMap::new();
    for name in (Remote { seen: cx.seen, place: exporter }).importers(export)? {
        let place = Place::new(&exporter.region, name);
        let Some(live) = cx.seen.stack(&place)? else { continue };
        let place = live.root.as_ref().map_or(place, |root| Place::new(&exporter.region, stack_name(root)));
        if place == *exporter || cx.seen.stack(&place)?.is_none() {
            continue;
        }
        let mut resources = cx.release.blueprint.resources.iter();
        let in_release = resources.find(|(key, it)| key.kind == Kind::Stack && it.place == place);
        let name = place.name.clone();
        let importer = match in_release.and_then(|(key, definition)| Some((key, stack_of(definition)?))) {
            Some((key, (stack, template)))
                if template.document().is_some() && !stack.links.imports.contains(export) =>
            {
                Importer::Relenting(key)
            }
            Some(_) => Importer::Staying,
            None => {
                let owned = cx.owned(&Address { kind: Kind::Stack, place }).filter(|it| !it.record.outlives_git());
                owned.map_or(Importer::Staying, Importer::Leaving)
            }
        };
        found.insert(name, importer);
    }
    Ok(found)
}

/// The live exports that `template` is known to remove or to give another value.
fn doomed(
    remote: Remote,
    live: &LiveStack,
    record: Option<&StackRecord>,
    template: &Template,
    inputs: &Inputs,
) -> Decided<BTreeMap<String, Fate>> {
    let exported: BTreeSet<&String> = live.exports.keys().chain(record.iter().flat_map(|it| &it.exports)).collect();
    let Some(document) = template.document().filter(|_| !exported.is_empty()) else { return Ok(BTreeMap::new()) };
    let mut kept = BTreeSet::new();
    template.visit_scopes(inputs, &mut |scope| kept.extend(scope.exports().map(|export| export.name)));
    let is_remote = |resource: Resource| is_stack(resource.kind) && template.nested(resource.id).is_none();
    let has_all_names = !kept.contains(&None) && Interface::of(template).is_some_and(|it| it.outputs.is_some());
    let is_gone = |name: &&&String| {
        let may_be_remote = !live.exports.contains_key(**name) && document.resources().any(is_remote);
        has_all_names && !may_be_remote && !kept.contains(&Some((**name).clone()))
    };
    let mut doomed: BTreeMap<_, _> = exported.iter().filter(is_gone).map(|it| ((*it).clone(), Fate::Removed)).collect();

    let scope = Scope::offline(document, inputs);
    for export in scope.exports() {
        let Some((name, found)) = export.name.and_then(|name| live.exports.get_key_value(&name)) else { continue };
        let changes = match scope.text(export.value) {
            Some(value) => !value.contains("{{resolve:") && value != *found,
            None => {
                let before = remote.template(&live.id)?.and_then(|text| Document::parse(text).ok());
                let given = live.parameters.iter().map(|(name, it)| (name.clone(), Some(it.value.expose().to_owned())));
                let old_inputs = Inputs { parameters: given.collect(), ..*inputs };
                let old = before.and_then(|before| outline(&before, &old_inputs, name));
                old.zip(outline(document, inputs, name)).is_some_and(|(old, new)| old != new)
            }
        };
        doomed.extend(changes.then(|| (name.clone(), Fate::Changed)));
    }
    Ok(doomed)
}

/// An export's value, with each resource and attribute standing for itself.
fn outline(document: &Document, inputs: &Inputs, name: &str) -> Option<String> {
    let symbol = |live| matches!(live, Live::Resource { .. }).then(|| format!("{live:?}"));
    let scope = Scope::new(document, inputs, &symbol);
    let export = scope.exports().find(|export| export.name.as_deref() == Some(name))?;
    let is_secret = |name: &str| document.parameters().any(|(it, declared)| it == name && declared.no_echo);
    scope.text(export.value).filter(|_| !mentions(export.value, false, &is_secret))
}

fn in_use(exporter: &ResourceKey, export: &str, fate: Fate, importers: &[String]) -> Problem {
    let verb = if fate == Fate::Removed { "removed" } else { "changed" };
    let message = format!("the export {export} cannot be {verb} while it is imported by {}", importers.join(", "));
    let hint = format!(
        "have each importer take the value as a parameter, set to `${{stack:{}.OUTPUT}}`, in place of \
         Fn::ImportValue: such a reference follows the value instead of locking it",
        exporter.key
    );
    Problem::new(Reason::CannotConverge, message).hint(hint).about(exporter)
}

/// Refuses a release that changes an export in use. Returns the resources that must be updated ahead of their turn, in
/// order: the stacks that give up an import whose export goes, and what they need.
pub fn early_stacks(cx: &Context) -> Decided<Vec<ResourceKey>> {
    let unsettled = cx.state.unsettled(cx.release);
    let stacks = unsettled.iter().map(Node::resource).filter(|key| key.kind == Kind::Stack).collect_vec();
    let relenting = all(stacks.iter().map(|key| relenting_importers(cx, key)))?;
    let blocked: BTreeMap<_, _> = stacks.iter().zip(relenting).filter(|(_, first)| !first.is_empty()).collect();

    let mut order = Order { cx, blocked: &blocked, unsettled: &unsettled, seen: BTreeSet::new(), early: Vec::new() };
    blocked.values().flatten().try_for_each(|key| order.add(key))?;
    Ok(order.early)
}

fn relenting_importers(cx: &Context, key: &ResourceKey) -> Decided<Vec<ResourceKey>> {
    let (_, definition) = cx.definition(key)?;
    let remote = Remote { seen: cx.seen, place: &definition.place };
    let Some(((stack, template), live)) = stack_of(definition).zip(remote.stack()?) else { return Ok(Vec::new()) };
    let inputs = inputs(cx, &definition.place, known_from_git(stack));
    let record = cx.state.record(cx.release, key).map(|record| &record.stack);

    let mut relenting = Vec::new();
    for (export, fate) in doomed(remote, live, record, template, &inputs)? {
        let mut staying = Vec::new();
        for (name, importer) in importers(cx, remote.place, &export)? {
            match importer {
                Importer::Relenting(key) => relenting.push(key.clone()),
                Importer::Leaving(_) => {}
                Importer::Staying => staying.push(name),
            }
        }
        if !staying.is_empty() {
            return fail(in_use(key, &export, fate, &staying));
        }
    }
    Ok(relenting)
}

/// The parameters, less the live values, which may be about to change.
fn known_from_git(stack: &Stack) -> BTreeMap<String, Option<String>> {
    let stand_ins = stack.settings.references().into_iter().map(|it| (it, "unknown".into())).collect();
    let resolved = stack.settings.resolve(&stand_ins).unwrap_or_default().parameters;
    let known = |(field, text): (Field, String)| {
        let name = field.as_str().strip_prefix("parameters.")?;
        let value = resolved.get(name).filter(|_| !text.contains("${"));
        Some((name.to_owned(), value.map(|value| value.expose().to_owned())))
    };
    stack.settings.written().into_iter().filter_map(known).collect()
}

struct Order<'a> {
    cx: &'a Context<'a>,
    /// Each exporter, with the importers that must go before it.
    blocked: &'a BTreeMap<&'a ResourceKey, Vec<ResourceKey>>,
    unsettled: &'a BTreeSet<Node>,
    seen: BTreeSet<ResourceKey>,
    early: Vec<ResourceKey>,
}

impl Order<'_> {
    fn add(&mut self, key: &ResourceKey) -> Decided<()> {
        if !self.seen.insert(key.clone()) {
            return Ok(());
        }
        self.blocked.get(key).into_iter().flatten().try_for_each(|importer| self.add(importer))?;
        let (graph, node) = (&self.cx.release.graph, Node::Resource(key.clone()));
        for producer in graph.producers_of(&node).filter(|it| self.unsettled.contains(it)).map(Node::resource) {
            if self.blocked.contains_key(&producer) {
                self.require_live_values(key, &producer)?;
            } else if producer.kind != Kind::Function {
                self.add(&producer)?;
            }
        }
        self.early.push(key.clone());
        Ok(())
    }

    /// A stack that goes before its producer can use only what that has already.
    fn require_live_values(&self, key: &ResourceKey, producer: &ResourceKey) -> Decided<()> {
        let ((_, definition), (_, source)) = (self.cx.definition(key)?, self.cx.definition(producer)?);
        let Some(live) = self.cx.seen.stack(&source.place)? else { return Ok(()) };
        let outputs = definition.references().into_iter().filter_map(|reference| match reference {
            Reference::Stack { key, output } if key == producer.key => Some(output),
            _ => None,
        });
        let links = stack_of(definition).zip(stack_of(source)).map(|((it, _), (source, _))| (&it.links, &source.links));
        let imports = links.into_iter().flat_map(|(it, source)| it.imports.intersection(&source.exports));
        let known = self.cx.state.record(self.cx.release, producer).map(|record| &record.stack.exports);
        let is_new = |name: &&String| !live.exports.contains_key(*name) && known.is_none_or(|it| !it.contains(*name));
        let mut missing = outputs.filter(|it| !live.outputs.contains_key(it)).chain(imports.filter(is_new).cloned());
        let Some(name) = missing.next() else { return Ok(()) };
        let message =
            format!("it must give up an import before {producer} changes, but needs {name}, which is new there");
        let hint = format!("add {name} in one commit, and remove the old export in the next");
        fail(Problem::new(Reason::CannotConverge, message).hint(hint).about(key))
    }
}

impl Attempt<'_> {
    /// Passes once nothing imports what is about to go or change. An importer that has left git is deleted now.
    pub fn free_exports(&self, live: &LiveStack) -> Decided<()> {
        let mut leaving = Vec::new();
        for (export, fate) in doomed(self.remote, live, Some(self.record()), self.template, &self.inputs)? {
            let mut staying = Vec::new();
            for (name, importer) in importers(self.cx, self.remote.place, &export)? {
                match importer {
                    Importer::Leaving(owned) => leaving.push(owned),
                    _ => staying.push(name),
                }
            }
            if !staying.is_empty() {
                return fail(in_use(self.subject.key, &export, fate, &staying));
            }
        }
        let losses = leaving.iter().filter(|owned| !may_go(self.cx, owned));
        self.require_approval(losses.map(|owned| format!("delete {}", owned.address)).unique().collect())?;
        leaving.iter().try_for_each(|owned| delete(self.cx, owned))
    }
}

impl Goal<'_> {
    /// Why these changes cannot be made, if they replace a resource behind an export in use.
    pub fn replaced_exports(&self, live: &LiveStack, changes: &[ResourceChange]) -> Decided<Option<Problem>> {
        let Some(document) = self.template.document() else { return Ok(None) };
        let is_replaced = |id: &str| changes.iter().any(|it| it.logical_id == id && it.effect == Effect::Replace);
        let scope = Scope::offline(document, &self.inputs);
        let affected = scope.exports().filter(|export| mentions(export.value, false, &is_replaced));
        for export in affected.filter_map(|export| export.name).filter(|name| live.exports.contains_key(name)) {
            let importers = importers(self.cx, self.remote.place, &export)?;
            let staying = importers.into_iter().filter(|(_, it)| matches!(it, Importer::Staying)).map(|it| it.0);
            let staying = staying.collect_vec();
            if !staying.is_empty() {
                return Ok(Some(in_use(self.subject.key, &export, Fate::Changed, &staying)));
            }
        }
        Ok(None)
    }
}

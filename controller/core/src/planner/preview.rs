//! What `plan` shows. A commit's change is the difference between two releases, so it holds nothing but what is in git.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::function::Goal;
use super::{Context, Decided, StackPreview};
use crate::cloud::Qualifier;
use crate::field::{self, Field};
use crate::graph::Node;
use crate::model::{Body, Definition, Source};
use crate::report::{Drift, Problem, Waiting};
use crate::state::{Address, Controls, Few, State};
use crate::triggers::{API, trigger_changes};
use crate::{Commit, EnvName, Kind, Outline, Reference, ResourceKey};

/// Ends the note about a reference whose value the rollout itself brings.
pub const KNOWN_AFTER_APPLY: &str = " is known after apply";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Plan {
    pub name: EnvName,
    /// What the environment runs now.
    pub live: Option<Commit>,
    pub changes: Vec<Change>,
    /// How AWS differs from the live release.
    pub drift: Vec<Drift>,
    /// Whether `apply` would heal the drift, or only report it.
    pub heals: bool,
    /// What would hold the changes up.
    pub waiting: Vec<Waiting>,
    /// What would make them fail.
    pub problems: Vec<Problem>,
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.drift.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub resource: ResourceKey,
    /// The name in AWS.
    pub name: String,
    pub verb: Verb,
    pub fields: Vec<FieldChange>,
    /// What it means for versions and traffic, in a few words each.
    pub notes: Vec<String>,
    /// A value that it refers to is known only after apply.
    #[serde(rename = "awaitsValues")]
    pub awaits_values: bool,
    pub stack: Option<StackPreview>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    Create,
    Adopt,
    Update,
    /// Its definition stays, and a value that it refers to changes, or may.
    Refresh,
    Delete,
    #[strum(serialize = "let go")]
    LetGo,
}

/// As git has it. `None` is a field that is not set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FieldChange {
    pub field: Field,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Change {
    fn new(resource: &ResourceKey, address: &Address, verb: Verb, fields: Vec<FieldChange>) -> Self {
        Self {
            resource: resource.clone(),
            name: address.place.name.clone(),
            verb,
            fields,
            notes: Vec::new(),
            awaits_values: false,
            stack: None,
        }
    }
}

/// Every resource that would be touched, in the order of the rollout. `state` has the records of the resources that
/// would be admitted, and `stale` the nodes whose references have changed in AWS.
pub fn changes(state: &State, live: Option<&Outline>, target: &Outline, stale: &BTreeSet<Node>) -> Vec<Change> {
    let before: BTreeMap<Address, &Definition> = live
        .iter()
        .flat_map(|live| live.addresses().filter_map(|(key, it)| Some((it, live.definition(key)?))))
        .collect();
    let edited: BTreeSet<ResourceKey> = state.unsettled(target).iter().map(Node::resource).collect();
    let mut changes = Vec::new();
    let mut changing = BTreeSet::new();
    // The API keeps its id and address whatever changes in it, and that routes need the id goes without saying.
    let has_api = live.is_some_and(|live| live.definition(&ResourceKey::new(Kind::Stack, API)).is_some());

    for node in target.graph.nodes() {
        let key = node.resource();
        let Some((address, definition)) = target.address(&key).zip(target.definition(&key)) else { continue };
        let unknown = target.references(node).into_iter().filter(|it| may_change(it, target, &changing));
        let unknown = unknown.filter(|it| !it.is_to_api() || !has_api && matches!(node, Node::Resource(_)));
        let mut notes: Vec<String> = unknown.map(|reference| format!("{reference}{KNOWN_AFTER_APPLY}")).collect();
        let awaits_values = !notes.is_empty();
        notes.extend(stale.contains(node).then(|| "a value that it refers to has changed".to_owned()));

        let old = before.get(&address).copied();
        let verb = match (old, state.inventory.get(&address)) {
            _ if !edited.contains(&key) && notes.is_empty() => continue,
            _ if !edited.contains(&key) => Verb::Refresh,
            (Some(_), _) => Verb::Update,
            (None, Some(record)) if record.deployed.is_some() => Verb::Update,
            (None, Some(record)) if record.adopted => Verb::Adopt,
            (None, _) => Verb::Create,
        };
        if changing.insert(key.clone()) {
            changes.push(Change {
                notes,
                awaits_values,
                ..Change::new(&key, &address, verb, field_changes(old, definition))
            });
        } else if let Some(change) = changes.iter_mut().rfind(|change| change.resource == key) {
            notes.retain(|note| !change.notes.contains(note));
            change.notes.extend(notes);
        }
    }

    let wanted: BTreeSet<Address> = target.addresses().map(|(_, address)| address).collect();
    for (address, record) in state.inventory.iter().filter(|(address, _)| !wanted.contains(address)) {
        let verb = if record.outlives_git() { Verb::LetGo } else { Verb::Delete };
        changes.push(Change::new(&record.resource(address), address, verb, Vec::new()));
    }
    // Their functions' changes say it in git's words.
    if changes.iter().any(|change| change.resource.kind == Kind::Function) {
        changes.retain(|change| !change.resource.key.holds_triggers());
    }
    for change in changes.iter_mut().filter(|change| change.resource.key.is_generated()) {
        change.fields = if change.resource.key.holds_triggers() { Vec::new() } else { api_changes(live, target) };
    }
    changes
}

fn api_changes(before: Option<&Outline>, after: &Outline) -> Vec<FieldChange> {
    let cors = |outline: &Outline| {
        let mut written = outline.blueprint.site.as_ref()?.http.as_ref()?.written();
        written.retain(|field, _| Field::from("cors").covers(field));
        Some(written)
    };
    compare(&before.and_then(cors).unwrap_or_default(), &cors(after).unwrap_or_default())
}

/// An ARN follows from a name, and a URL stays what it is.
fn may_change(reference: &Reference, outline: &Outline, changing: &BTreeSet<ResourceKey>) -> bool {
    use crate::Attribute::{AliasArn, Arn, Url};
    let is_fixed = matches!(reference, Reference::Function { attribute: Arn | AliasArn | Url, .. });
    !is_fixed && outline.graph.producer(reference).is_some_and(|producer| changing.contains(&producer))
}

fn field_changes(before: Option<&Definition>, after: &Definition) -> Vec<FieldChange> {
    let mut changes = compare(&before.map(written).unwrap_or_default(), &written(after));
    changes.retain(|change| change.field.as_str() != "triggers");
    changes.extend(trigger_changes(before, after));
    changes
}

fn compare(before: &BTreeMap<Field, String>, after: &BTreeMap<Field, String>) -> Vec<FieldChange> {
    let differences = field::compare(after, before);
    differences.into_iter().map(|it| FieldChange { field: it.field, before: it.found, after: it.wanted }).collect()
}

fn written(definition: &Definition) -> BTreeMap<Field, String> {
    let mut fields = match &definition.body {
        Body::Function(function) => {
            let alias = (function.alias.as_str() != "live").then(|| ("alias".into(), function.alias.to_string()));
            let parts = [function.settings.written(), function.concurrency.written(), function.wiring.written()];
            parts.into_iter().flatten().chain(alias).collect()
        }
        Body::Layer(layer) => layer.settings.written(),
        Body::Stack(stack) => stack.settings.written(),
        Body::Parameter(parameter) => parameter.settings.written(),
    };
    fields.extend(
        definition.tags.written().into_iter().map(|(key, text)| (Field::from("tags").child(key.as_str()), text)),
    );
    if !definition.ignore.is_empty() {
        fields.insert("ignore".into(), itertools::join(&definition.ignore, ", "));
    }
    let flags = [("adopt", definition.adopt), ("retain", definition.retain)];
    fields.extend(flags.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| (name.into(), "true".to_owned())));
    if !definition.depends_on.is_empty() {
        fields.insert("dependsOn".into(), itertools::join(&definition.depends_on, ", "));
    }
    fields.extend(definition.source().map(|source| match source {
        Source::Directory { path, content, .. } | Source::Zip { path, content } => {
            ("code".into(), format!("{path} ({:.7})", content.as_str()))
        }
        Source::S3(object) => ("code".into(), object.to_string()),
        Source::Image { uri } => ("code".into(), uri.clone()),
        Source::Template(template) => {
            ("template".into(), format!("{} ({:.7})", template.path, crate::Digest::of(template).short()))
        }
    }));
    fields
}

/// What a change to a function means for its versions and traffic. Its references must have their final values.
pub fn forecast(cx: &Context, key: &ResourceKey) -> Decided<Vec<String>> {
    let subject = cx.subject(key)?;
    let serving = subject.record.versions.serving;
    let mut notes = vec![match Goal::new(cx, key)?.forecast()? {
        Some(version) if Some(version) == serving => return Ok(vec![format!("stays on version {version}")]),
        Some(version) => format!("returns to version {version}, and publishes nothing"),
        None if serving.is_none() => return Ok(Vec::new()),
        None => "publishes a version".to_owned(),
    }];
    let live =
        serving.map(|version| cx.seen.function(subject.place(), Qualifier::Version(version))).transpose()?.flatten();
    if !cx.release.blueprint.rollout.canary.is_empty() && !Goal::new(cx, key)?.can_split_from(live) {
        notes
            .push("moves in one step: Lambda cannot split traffic between two roles or dead-letter targets".to_owned());
    }
    Ok(notes)
}

/// Tells the functions that have a new alias, or take over from another under a new name, that they will not get a canary.
pub fn note_successors(changes: &mut [Change], target: &Outline) {
    let is_function =
        |change: &Change, verbs: &[Verb]| change.resource.kind == Kind::Function && verbs.contains(&change.verb);
    let leaving = changes.iter().filter(|it| is_function(it, &[Verb::Delete, Verb::LetGo]));
    let leaving: Few<String> = leaving.map(|change| change.name.clone()).collect();
    if target.blueprint.rollout.canary.is_empty() {
        return;
    }
    let has_new_alias = |it: &Change| {
        it.fields.iter().any(|it| it.field.as_str() == "alias") && (it.fields.len() > 1 || it.awaits_values)
    };
    for change in changes.iter_mut().filter(|it| is_function(it, &[Verb::Update]) && has_new_alias(it)) {
        change.notes.push(
            "moves in one step: a new alias has no traffic to split; change the alias in a commit of its own"
                .to_owned(),
        );
    }
    for change in changes.iter_mut().filter(|it| is_function(it, &[Verb::Create]) && leaving.total > 0) {
        change
            .notes
            .push(format!("takes its traffic in one step: a new function has no canary, also in place of {leaving}"));
    }
}

/// Names the changes that were part of a rollout which was rejected or rolled back, and that would return.
pub fn note_returning(changes: &mut [Change], target: &Outline, state: &State, controls: &Controls) {
    for rejection in state.rejections_in_force(controls) {
        let keys: BTreeSet<&ResourceKey> = rejection.parts_in(target).filter_map(|it| target.key_of(it)).collect();
        for change in changes.iter_mut().filter(|change| keys.contains(&change.resource)) {
            change.notes.push(format!("as it was in {}, which was {}", rejection.commit.id.short(), rejection.verb()));
        }
    }
}

/// Waits where a rollout would stop at a stack's change that can lose data.
pub fn require_approved(cx: &Context, changes: &[Change]) -> Decided<()> {
    let losses = changes.iter().flat_map(|change| {
        change.stack.iter().flat_map(|stack| &stack.changes).filter_map(|resource| resource.loss(&change.name))
    });
    let others = changes.iter().flat_map(|change| &change.stack).flat_map(|stack| stack.losses.clone());
    cx.approved(&cx.terms.commit, losses.chain(others).collect())
}

/// Tells the functions that use a stack which replaces a resource that they will not get a canary.
pub fn note_replacements(changes: &mut [Change], target: &Outline) {
    let replaces = |change: &&Change| {
        let mut effects = change.stack.iter().flat_map(|stack| &stack.changes).map(|it| it.effect);
        effects.any(|effect| matches!(effect, super::Effect::Replace | super::Effect::MayReplace))
    };
    let stacks: BTreeSet<Node> =
        changes.iter().filter(replaces).map(|it| Node::Resource(it.resource.clone())).collect();
    for change in changes.iter_mut().filter(|change| change.verb != Verb::Create) {
        let node = Node::Resource(change.resource.clone());
        let stack = target.graph.producers_of(&node).find(|producer| stacks.contains(producer));
        if let Some(stack) = stack.filter(|_| super::has_alias(&node) && !target.blueprint.rollout.canary.is_empty()) {
            change.notes.push(format!(
                "moves in one step if {stack} replaces what it uses; `UpdateReplacePolicy: Retain` allows a canary"
            ));
        }
    }
}

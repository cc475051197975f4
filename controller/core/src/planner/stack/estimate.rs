//! Compares two templates, for when CloudFormation cannot be asked. In doubt, a resource may be replaced.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::cloud::{Effect, LiveChange};
use crate::model::{Artifact, Object, Source};
use crate::planner::Context;
use crate::template::{Document, Resource, Template, entries, may_hold_data, replaces};
use crate::{Digest, Region};

/// The template's text, with a made-up place that follows from the content for each asset that is not packaged.
pub fn assembled(template: &Template, region: &Region, cx: Option<&Context>) -> String {
    let locate = |source: &Source| {
        let id = source.id(region);
        let shelved = cx.and_then(|cx| Some(&cx.state.artifacts.get(&id)?.artifact));
        Some(match cx.and_then(|cx| cx.release.artifacts.get(&id)).or(shelved) {
            Some(Artifact::Stored { object, .. }) => object.clone(),
            _ => Object { bucket: "unpackaged".to_owned(), key: Digest::of(&id).to_string() },
        })
    };
    template.assemble_with(region, locate).unwrap_or_default()
}

/// `parameter` tells the parameters that get another value, and `is_stale` the expressions that do.
pub fn estimate(
    before: Option<&Document>,
    after: &Document,
    parameter: &dyn Fn(&str) -> bool,
    is_stale: &dyn Fn(&Value) -> bool,
) -> Vec<LiveChange> {
    let Some(before) = before else { return after.resources().map(|it| change(it, Effect::Add, false)).collect() };
    let mut comparison = Comparison { before, after, is_stale, changed: BTreeSet::new() };
    comparison.changed.extend(after.section("Parameters").map(|(name, _)| name).filter(|name| parameter(name)));

    // A change spreads to whatever mentions what has changed, until it reaches nothing new.
    let mut changes = BTreeMap::new();
    loop {
        let known = comparison.changed.len();
        for section in ["Parameters", "Mappings", "Conditions"] {
            for (name, body) in after.section(section) {
                let old = &before[section][name];
                let differs = match section {
                    "Parameters" => old["Type"] != body["Type"] || is_stale(body),
                    _ => comparison.differs(old, body),
                };
                comparison.changed.extend(differs.then_some(name));
            }
        }
        for resource in after.resources() {
            let Some(change) = comparison.resource(resource) else { continue };
            comparison.changed.extend((change.effect != Effect::Modify).then_some(resource.id));
            changes.insert(resource.id, change);
        }
        if comparison.changed.len() == known {
            break;
        }
    }
    let removed = before.resources().filter(|old| after.resource(old.id).is_none());
    changes
        .into_values()
        .chain(removed.map(|old| change(old, Effect::Remove, old.is_retained_by("DeletionPolicy"))))
        .collect()
}

struct Comparison<'a> {
    before: &'a Document,
    after: &'a Document,
    is_stale: &'a dyn Fn(&Value) -> bool,
    /// The parameters, mappings, conditions and resources that may stand for something else now.
    changed: BTreeSet<&'a str>,
}

impl Comparison<'_> {
    fn resource(&self, new: Resource) -> Option<LiveChange> {
        let Some(old) = self.before.resource(new.id) else { return Some(change(new, Effect::Add, false)) };
        let names = entries(&old.body["Properties"]).chain(entries(&new.body["Properties"])).map(|(name, _)| name);
        let mut properties: BTreeSet<&str> =
            names.filter(|name| self.differs(old.property(name), new.property(name))).collect();
        if let Some(kind) = new.kind.strip_prefix("AWS::Serverless::") {
            let (old_globals, globals) = (&self.before["Globals"][kind], &self.after["Globals"][kind]);
            let names = entries(old_globals).chain(entries(globals)).map(|(name, _)| name);
            properties.extend(names.filter(|name| self.differs(&old_globals[name], &globals[name])));
        }

        let effect_of = |name: &&str| match replaces(new.kind, name) {
            Some(true) if old.property(name) != new.property(name) => Effect::Replace,
            Some(true) => Effect::MayReplace,
            None if *name != "Tags" && may_hold_data(new.kind) => Effect::MayReplace,
            _ => Effect::Modify,
        };
        let condition = &new.body["Condition"];
        let may_go =
            old.body["Condition"] != *condition || condition.as_str().is_some_and(|it| self.changed.contains(it));
        let whole = [(old.kind != new.kind).then_some(Effect::Replace), may_go.then_some(Effect::MayReplace)];
        let effect = properties.iter().map(effect_of).chain(whole.into_iter().flatten()).max()?;
        let properties = properties.into_iter().map(str::to_owned).collect();
        Some(LiveChange { properties, ..change(new, effect, new.is_retained_by("UpdateReplacePolicy")) })
    }

    fn differs(&self, old: &Value, new: &Value) -> bool {
        old != new || (self.is_stale)(new) || mentions(new, false, &|name| self.changed.contains(name))
    }
}

/// Whether a function in `value` uses one of these names.
pub fn mentions(value: &Value, in_function: bool, is_named: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => in_function && text.split(|c: char| !c.is_ascii_alphanumeric()).any(is_named),
        Value::Array(items) => items.iter().any(|item| mentions(item, in_function, is_named)),
        value => entries(value).any(|(key, value)| {
            mentions(value, in_function || matches!(key, "Ref" | "Condition") || key.starts_with("Fn::"), is_named)
        }),
    }
}

fn change(resource: Resource, effect: Effect, retains: bool) -> LiveChange {
    let (logical_id, resource_type) = (resource.id.to_owned(), resource.kind.to_owned());
    LiveChange { logical_id, resource_type, effect, properties: BTreeSet::new(), retains, nested: None }
}

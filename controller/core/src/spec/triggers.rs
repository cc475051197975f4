//! The top-level `http` block, and what triggers take from around them.

use std::collections::BTreeMap;

use super::problem::Flaws;
use super::scope::Scope;
use crate::model::{Blueprint, Definition, HttpSettings, Trigger};
use crate::templated::Flaw;
use crate::templated::syntax::Part;
use crate::templated::tree::{Node, Pair, Value};
use crate::triggers::{API, Site};
use crate::{Kind, Reference, Region, ResourceKey, Templated};

/// The fields of a trigger in which `5` is a number.
const JSON_FIELDS: [&str; 4] = ["filters", "filter", "input", "eventPattern"];

/// As a list, also where one trigger stands for it.
pub(super) fn typed(triggers: &Node) -> Node {
    let typed = |json: &Node| if json.is_null() { json.clone() } else { json.with_json_types() };
    let trigger = |trigger: &Node| JSON_FIELDS.iter().fold(trigger.clone(), |it, field| it.update(field, typed));
    match &triggers.value {
        Value::List(_) | Value::Map(_) => {
            Node::new(Value::List(triggers.items().iter().map(trigger).collect()), triggers.at)
        }
        _ => triggers.clone(),
    }
}

pub(super) fn site(scope: &Scope<'_>, region: &Region, flaws: &mut Flaws) -> Site {
    let http = scope.document.http.as_ref().map(|http| scope.expand(http, None).without_nulls());
    http.iter().for_each(|http| drop(flaws.inspect(http, |at| at.checked::<HttpSettings>())));
    let name = format!("{}-{}", scope.project, scope.name);
    Site { name, region: region.clone(), http: http.map(Templated::new) }
}

/// Writes into a function's triggers what they inherit, so that its definition says all there is to say of them.
pub(super) fn complete(function: Node, site: &Site) -> Node {
    let inherit = |trigger: Node, key: &str, value: Option<&Node>| match (trigger.get(key), value) {
        (None, Some(value)) => trigger.with(Pair::new(key, value.clone())),
        _ => trigger,
    };
    let trigger = |trigger: &Node| {
        if trigger.get("http").is_some() {
            let id = Part::Live(Reference::Stack { key: API.into(), output: "id".to_owned() });
            let api = match trigger.pair("api") {
                Some(own) => Node::broken(Flaw::new(own.key_at, "`api` cannot be set: an environment has one API")),
                None => Node::new(Value::Live([id].into()), trigger.at),
            };
            let shared = site.http.as_ref().and_then(|http| http.tree().get("auth"));
            return inherit(trigger.with(Pair::new("api", api)), "auth", shared);
        }
        let is_zoned = || matches!(trigger.sketch(), Some(Trigger::Schedule(it)) if it.is_zoned());
        let role = function.get("role").filter(|_| trigger.get("timezone").is_some() && is_zoned());
        inherit(trigger.clone(), "role", role)
    };
    function.update("triggers", |triggers| triggers.map_children(trigger))
}

/// Adds the stacks of triggers, and checks what concerns more than one function.
pub(super) fn compile(blueprint: &mut Blueprint, fields: &BTreeMap<&ResourceKey, Node>, flaws: &mut Flaws) {
    for clash in blueprint.compile_triggers() {
        let function = fields.get(&ResourceKey::new(Kind::Function, clash.function));
        let trigger = function.and_then(|function| function.get("triggers")?.items().get(clash.index));
        let at = trigger.and_then(|it| it.get("http").or(it.get("s3")).or(Some(it))).map(|it| it.at);
        flaws.add(Flaw::new(at.unwrap_or_default(), clash.message).hint(clash.hint));
    }

    let mut retentions = BTreeMap::new();
    for (key, definition) in &blueprint.resources {
        let Some((group, days)) = retention(definition) else { continue };
        let (first, theirs) = *retentions.entry((&definition.place.region, group)).or_insert((&key.key, days));
        if let Some(logging) = fields.get(key).and_then(|it| it.get("logging")).filter(|_| days != theirs) {
            let message = format!("`{first}` and `{}` share a log group, but not its `retention`", key.key);
            flaws.add(Flaw::new(logging.at, message).hint("set it once, under `defaults`"));
        }
    }
}

/// Goes by what is written too, so that a route that is at fault is not missed as well.
pub(super) fn has_api(blueprint: &Blueprint, fields: &BTreeMap<&ResourceKey, Node>) -> bool {
    let mut triggers = fields.values().filter_map(|function| function.get("triggers")).flat_map(Node::items);
    blueprint.resources.contains_key(&ResourceKey::new(Kind::Stack, API)) || triggers.any(|it| it.get("http").is_some())
}

/// The group, if it is not the function's own, and the days as they are written.
fn retention(definition: &Definition) -> Option<(&str, &Node)> {
    let logging = definition.function()?.wiring.tree().get("logging")?;
    Some((logging.get("group")?.text()?, logging.get("retention")?))
}

//! Writes driftless.yaml: only what differs from a default, and what functions share only once.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Described;
use crate::model::Home;
use crate::planner::Decided;
use crate::report::{Problem, Reason};
use crate::{AccountId, Kind};

pub(super) type Entry = Map<String, Value>;

/// These lead an entry, and the rest follow by name.
const LEADING: [&str; 8] = ["name", "adopt", "template", "code", "runtime", "handler", "role", "alias"];
/// These say which resource it is and what invokes it, so a new function must not inherit them.
const PERSONAL: [&str; 10] = [
    "name",
    "adopt",
    "code",
    "description",
    "triggers",
    "permissions",
    "url",
    "environment",
    "reservedConcurrency",
    "provisionedConcurrency",
];

/// Sets the field, unless the value is null or empty.
pub(super) fn set(entry: &mut Entry, field: &str, value: &impl Serialize) {
    let value = json!(value);
    if ![Value::Null, json!([]), json!({})].contains(&value) {
        entry.insert(field.to_owned(), value);
    }
}

/// The fields of `value` that `default` has otherwise.
pub(super) fn without(value: &impl Serialize, default: &impl Serialize) -> Entry {
    let (Value::Object(fields), default) = (json!(value), json!(default)) else { return Entry::new() };
    let differing = fields.into_iter().filter(|(name, value)| *value != default[name]);
    let trimmed = |(name, value): (String, Value)| match value.is_object() && default[&name].is_object() {
        true => (name.clone(), without(&value, &default[&name]).into()),
        false => (name, value),
    };
    differing.map(trimmed).collect()
}

pub(super) fn project<'a>(
    home: &Home,
    account: &AccountId,
    resources: impl IntoIterator<Item = &'a Described>,
) -> Decided<String> {
    let (stacks, functions): (Vec<_>, Vec<_>) = resources.into_iter().partition(|it| it.kind == Kind::Stack);
    let mut text = format!("{}\nenvironments:\n", line(0, "project", &json!(home.project))?);
    let mut environment = Entry::new();
    set(&mut environment, "region", &home.region);
    set(&mut environment, "account", account);
    set(&mut environment, "role", &home.role);
    text += &entry(1, home.name.as_str(), &environment)?;

    let rules =
        |it: &&Described| it.ignored.iter().map(|field| format!("{}s.{}.{field}", it.kind, it.key)).collect_vec();
    let rules = stacks.iter().chain(&functions).flat_map(rules).collect_vec();
    if !rules.is_empty() {
        text += "    # These keep the values that they have in AWS. To manage one here, store it in SSM, give it as\n";
        text += "    # ${ssm:/its/path}, and delete its line. Until then, what is deleted cannot be made again.\n";
        text += &line(2, "ignore", &json!(rules))?;
    }

    let defaults = shared(&functions);
    if !defaults.is_empty() {
        text += &format!("\n{}", entry(0, "defaults", &defaults)?);
    }
    for (section, resources, defaults) in [("stacks", stacks, &Entry::new()), ("functions", functions, &defaults)] {
        if !resources.is_empty() {
            text += &format!("\n{section}:\n");
        }
        for resource in resources.into_iter().sorted_by_key(|it| &it.key) {
            let mut own = resource.entry.clone();
            own.retain(|field, value| defaults.get(field) != Some(value));
            text += &entry(1, &resource.key, &own)?;
        }
    }
    Ok(text)
}

/// For each field that all functions set, the value that most have. Maps merge, so those must be equal in all.
fn shared(functions: &[&Described]) -> Entry {
    let fields = functions.first().into_iter().flat_map(|first| first.entry.keys());
    let commonest = |field: &String| {
        let values: Vec<&Value> = functions.iter().map(|it| it.entry.get(field)).collect::<Option<_>>()?;
        let runs = values.into_iter().sorted_by_cached_key(ToString::to_string).dedup_with_count();
        let (count, value) = runs.max_by_key(|(count, _)| *count)?;
        (count > 1 && (!value.is_object() || count == functions.len())).then(|| (field.clone(), value.clone()))
    };
    fields.filter(|field| !PERSONAL.contains(&field.as_str())).filter_map(commonest).collect()
}

fn entry(depth: usize, key: &str, fields: &Entry) -> Decided<String> {
    let rank = |field: &String| LEADING.iter().position(|it| it == field).unwrap_or(LEADING.len());
    let lines = fields.iter().sorted_by_key(|(field, _)| (rank(field), *field));
    let lines = lines.map(|(field, value)| line(depth + 1, field, value)).collect::<Decided<String>>()?;
    Ok(format!("{}{}:\n{lines}", "  ".repeat(depth), to_yaml(&key)?.trim_end()))
}

fn line(depth: usize, field: &str, value: &Value) -> Decided<String> {
    let text = to_yaml(&BTreeMap::from([(field, escaped(value))]))?;
    Ok(text.split_inclusive('\n').map(|line| "  ".repeat(depth) + line).collect())
}

fn to_yaml(value: &impl Serialize) -> Decided<String> {
    Ok(serde_saphyr::to_string(value)
        .map_err(|_| Problem::new(Reason::Refused, "a value cannot be written as YAML"))?)
}

/// What AWS has is text, however much it looks like a reference.
fn escaped(value: &Value) -> Value {
    match value {
        Value::String(text) if text.contains("$${") => text.replace('$', "${$}").into(),
        Value::String(text) => text.replace("${", "$${").into(),
        Value::Array(items) => items.iter().map(escaped).collect(),
        Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), escaped(value))).collect(),
        value => value.clone(),
    }
}

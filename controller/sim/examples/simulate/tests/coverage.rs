//! Each field of the schema, each command and each property is covered, or is listed here with a reason.

use std::collections::BTreeSet;

use driftless_core::spec::{Project, schema};
use fastrand::Rng;
use serde_json::Value;
use strum::VariantArray;

use crate::checker::Property;
use crate::model::Model;

const FIELDS_LEFT_OUT: [(&str, &str); 2] = [
    ("layers.*.code.image", "it is refused: a layer is a zip"),
    ("layers.*.tags", "it is refused: Lambda keeps no tags on layers"),
];

const COMMANDS_LEFT_OUT: [(&str, &str); 8] = [
    ("demo", "it has a simulated cloud of its own"),
    ("init", "it only writes files"),
    ("validate", "it needs no AWS; every generated project is validated below"),
    ("graph", "it needs no AWS"),
    ("artifacts", "the CLI asks whether objects exist, without the engine"),
    ("iam-policy", "it needs no AWS, and the simulated cloud has no IAM"),
    ("schema", "it needs no AWS"),
    ("completions", "it needs no AWS"),
];

#[track_caller]
fn assert_covers(all: &BTreeSet<String>, covered: &BTreeSet<String>, left_out: &[(&str, &str)]) {
    let missing: BTreeSet<&str> = all.difference(covered).map(String::as_str).collect();
    assert_eq!(missing, left_out.iter().map(|(name, _)| *name).collect(), "generate these, or list them with a reason");
}

/// The reference is a snapshot of the CLI's own help.
pub fn assert_every_command_is_among(run: &BTreeSet<&str>) {
    let headings = include_str!("../../../../../docs/commands.md").lines();
    let all = headings.filter_map(|line| Some(line.strip_prefix("### `driftless ")?.trim_end_matches('`').to_owned()));
    assert_covers(&all.collect(), &run.iter().map(|command| (*command).to_owned()).collect(), &COMMANDS_LEFT_OUT);
}

/// Adds the path of each field that the schema has: all of them, or with a `value` those that it sets.
fn add_paths(root: &Value, schema: &Value, path: &str, value: Option<&Value>, paths: &mut BTreeSet<String>) {
    let child = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    let named = schema["$ref"].as_str().and_then(|pointer| root.pointer(&pointer[1..]));
    let forms = ["anyOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    forms.chain(named).for_each(|form| add_paths(root, form, path, value, paths));

    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let Some(value) = value.map_or(Some(None), |value| value.get(name).map(Some)) else { continue };
        paths.insert(child(name));
        // These have a resource's fields once more.
        if !matches!(name.as_str(), "overrides" | "defaults") {
            add_paths(root, field, &child(name), value, paths);
        }
    }
    for (inner, name) in [(&schema["additionalProperties"], "*"), (&schema["items"], "[]")] {
        let values: Vec<_> = match value {
            None => vec![None],
            Some(Value::Object(map)) => map.values().map(Some).collect(),
            Some(other) => other.as_array().into_iter().flatten().map(Some).collect(),
        };
        for value in values.into_iter().filter(|_| inner.is_object()) {
            add_paths(root, inner, &child(name), value, paths);
        }
    }
}

/// The projects that seeds begin with, and what their commits could make of them.
fn projects(seeds: u64) -> impl Iterator<Item = Model> {
    (0..seeds).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let mut model = Model::random(&mut rng);
        (0..20).for_each(|_| model.edit(&mut rng));
        model
    })
}

#[test]
fn every_field_of_the_schema_is_generated() {
    let (schema, mut all, mut generated) = (schema(), BTreeSet::new(), BTreeSet::new());
    add_paths(&schema, &schema, "", None, &mut all);
    projects(1000).for_each(|model| add_paths(&schema, &schema, "", Some(&model.json()), &mut generated));
    assert_covers(&all, &generated, &FIELDS_LEFT_OUT);
}

#[test]
fn every_generated_project_is_valid() {
    for model in projects(150) {
        let files = model.files();
        let validated = Project::load(&files, "").and_then(|project| project.validate(&files));
        assert!(validated.is_ok(), "{}{model}", validated.unwrap_err());
    }
}

#[test]
fn every_property_is_in_the_manual() {
    let manual = include_str!("../../../../../docs/simulation.md");
    assert_eq!(Property::VARIANTS.iter().find(|property| !manual.contains(&format!("| `{property}` |"))), None);
}

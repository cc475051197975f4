//! JSON Schemas, made from the types that driftless.yaml is read into.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::EnvironmentEntry;
use super::code::CodeEntry;
use super::document::section;
use super::resource::Common;
use crate::Kind;
use crate::model::{Concurrency, HttpSettings, LayerSettings, ParameterSettings, Settings, StackSettings, Wiring};

/// Text with a reference in it.
pub const REFERENCE_PATTERN: &str = r"\$\{";

type Fields = Map<String, Value>;

/// For editors: driftless.yaml, or a file that it includes. It takes all that the parser takes.
pub fn schema() -> Value {
    let mut definitions = Fields::new();
    let mut fields = workloads(|kind, resource| {
        definitions.insert(kind.to_string(), loosen(resource, false));
        json!({ "$ref": format!("#/definitions/{kind}") })
    });
    fields.insert("include".into(), list("Paths or globs of files with more resources."));
    fields.insert("vars".into(), json!({ "description": "Values for `${var:name}`.", "type": "object" }));
    let environments = keyed("The places that commits are deployed to.", schema_of::<EnvironmentEntry>());
    fields.insert("environments".into(), environments);
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "driftless.yaml",
        "type": "object",
        "properties": fields.into_iter().map(|(key, field)| (key, loosen(field, false))).collect::<Fields>(),
        "patternProperties": { "^x-": { "description": "Not read: a place for YAML anchors." } },
        "additionalProperties": false,
        "definitions": definitions,
    })
}

/// The keys that say what is deployed, each with the one type that it has once it is read.
pub fn workload_fields() -> Fields {
    workloads(|_, resource| resource)
}

/// With no `$ref` in it.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

fn workloads(mut embed: impl FnMut(Kind, Value) -> Value) -> Fields {
    let mut fields = Fields::new();
    fields.insert("project".into(), text("The project's name. Default names in AWS start with it."));
    fields.insert("http".into(), schema_of::<HttpSettings>());
    for (kind, description) in [
        (Kind::Stack, "CloudFormation stacks, by key."),
        (Kind::Layer, "Lambda layers, by key."),
        (Kind::Function, "Lambda functions, by key."),
        (Kind::Parameter, "SSM parameters, by key."),
    ] {
        let mut resource = embed(kind, resource(kind));
        fields.insert(section(kind).into(), keyed(description, resource.clone()));
        if kind == Kind::Function {
            resource["description"] = "Fields for every function. Maps merge, and other values are replaced.".into();
            fields.insert("defaults".into(), resource);
        }
    }
    fields
}

/// No field is required, since `defaults` or `overrides` may give it.
fn resource(kind: Kind) -> Value {
    let code = json!({
        "description": "A directory, a committed zip, `s3://bucket/key`, or a map with `path` or `image`.",
        "anyOf": [{ "type": "string" }, schema_of::<CodeEntry>()],
    });
    let (own, parts) = match kind {
        Kind::Function => (
            json!({ "code": code, "alias": text("The alias that takes traffic. By default `live`.") }),
            vec![schema_of::<Settings>(), schema_of::<Concurrency>(), schema_of::<Wiring>()],
        ),
        Kind::Layer => (json!({ "code": code }), vec![schema_of::<LayerSettings>()]),
        Kind::Stack => (json!({ "template": text("The path of its template.") }), vec![schema_of::<StackSettings>()]),
        Kind::Parameter => (json!({}), vec![schema_of::<ParameterSettings>()]),
    };
    let parts = parts.into_iter().chain([schema_of::<Common>()]).map(|mut part| part["properties"].take());
    let mut fields: Fields = parts.chain([own]).filter_map(|part| part.as_object().cloned()).flatten().collect();
    fields.insert("tags".into(), keyed("Tags in AWS.", json!({ "type": "string" })));
    let overrides = keyed("Fields that differ, by environment.", closed(fields.clone()));
    fields.insert("overrides".into(), overrides);
    fields.insert("only".into(), list("The environments that have it. By default all."));
    closed(fields)
}

fn text(description: &str) -> Value {
    json!({ "description": description, "type": "string" })
}

fn list(description: &str) -> Value {
    json!({ "description": description, "type": "array", "items": { "type": "string" } })
}

fn keyed(description: &str, entry: Value) -> Value {
    json!({ "description": description, "type": "object", "additionalProperties": entry })
}

fn closed(fields: Fields) -> Value {
    json!({ "type": "object", "properties": fields, "additionalProperties": false })
}

/// Allows what the parser converts: a reference for any value, any scalar for text, one item for a list, and nothing.
/// Maps merge with their defaults, so only one that is in a list must be whole.
fn loosen(schema: Value, is_in_list: bool) -> Value {
    let Value::Object(mut schema) = schema else { return schema };
    if let Some(reference) = schema.remove("$ref") {
        // Draft 7 ignores what stands beside a `$ref`.
        schema.insert("allOf".into(), json!([{ "$ref": reference }]));
        return schema.into();
    }
    let in_place = |child: &mut Value, is_in_list| *child = loosen(child.take(), is_in_list);
    schema.remove("format");
    schema.retain(|key, value| !value.is_null() && (is_in_list || key != "required"));
    if let Some(forms) = schema.remove("oneOf") {
        schema.insert("anyOf".into(), forms);
    }
    for (key, child) in &mut schema {
        match (key.as_str(), child) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(|it| in_place(it, is_in_list)),
            ("anyOf", Value::Array(forms)) => forms.iter_mut().for_each(|it| in_place(it, is_in_list)),
            ("additionalProperties", child) => in_place(child, is_in_list),
            ("items", child) => in_place(child, true),
            _ => {}
        }
    }

    let Some(kind) = type_of(&schema) else { return schema.into() };
    let words = schema.remove("enum").or_else(|| Some(json!([schema.remove("const")?])));
    let converted = |text: &str| json!(format!("{REFERENCE_PATTERN}{text}"));
    let (types, pattern) = match kind.as_str() {
        "string" if words.is_some() => {
            schema.remove("type");
            schema.insert(
                "anyOf".into(),
                json!([{ "enum": words }, { "type": ["string", "null"], "pattern": converted("") }]),
            );
            return schema.into();
        }
        "string" => (json!(["string", "number", "boolean", "null"]), None),
        "integer" | "number" => (json!([kind, "string", "null"]), Some(converted("|^[0-9.]+$"))),
        "boolean" => (json!([kind, "string", "null"]), Some(converted("|^(true|false|yes|no|on|off)$"))),
        "array" => (json!([kind, "string", "number", "null"]), None),
        _ => (json!([kind, "string", "null"]), Some(converted(""))),
    };
    schema.insert("type".into(), types);
    schema.extend(pattern.map(|pattern| ("pattern".into(), pattern)));
    schema.into()
}

/// The type of a schema's values, apart from null.
pub fn type_of(schema: &Fields) -> Option<String> {
    let types = schema.get("type")?;
    let types = types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice);
    types.iter().filter_map(Value::as_str).find(|kind| *kind != "null").map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use strum::VariantArray as _;

    use super::*;
    use crate::spec::document::{ROOT_SECTIONS, SECTIONS};
    use crate::spec::resource::keys;

    fn fields(schema: &Value) -> BTreeSet<&str> {
        schema["properties"].as_object().unwrap().keys().map(String::as_str).collect()
    }

    fn undescribed(schema: &Value, found: &mut BTreeSet<String>) {
        let fields = schema["properties"].as_object().into_iter().flatten();
        found.extend(fields.filter(|(_, field)| field.get("description").is_none()).map(|(key, _)| key.clone()));
        let children = schema.as_object().into_iter().flat_map(Map::values);
        children.chain(schema.as_array().into_iter().flatten()).for_each(|child| undescribed(child, found));
    }

    #[test]
    fn schema_has_the_keys_that_the_parser_reads() {
        let schema = schema();
        assert_eq!(fields(&schema), ROOT_SECTIONS.into_iter().chain(SECTIONS).collect());
        for kind in Kind::VARIANTS {
            assert_eq!(fields(&schema["definitions"][kind.to_string()]), keys(*kind).iter().copied().collect());
        }
    }

    #[test]
    fn every_field_is_described() {
        let mut found = BTreeSet::new();
        undescribed(&schema(), &mut found);
        // The key of an enum's variant is described by the variant.
        assert_eq!(found, ["jwt".to_owned()].into());
    }

    #[test]
    fn number_may_be_a_reference() {
        let memory = &schema()["definitions"]["function"]["properties"]["memory"];
        assert_eq!(memory["type"], json!(["integer", "string", "null"]));
        let pattern = regex::Regex::new(memory["pattern"].as_str().unwrap()).unwrap();
        assert!(pattern.is_match("${var:memory}") && !pattern.is_match("much"));
    }
}

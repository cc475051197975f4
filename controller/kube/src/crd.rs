//! The CustomResourceDefinition, from the types that driftless.yaml and the resource are read into.

use driftless_core::spec::{EnvironmentEntry, REFERENCE_PATTERN, schema_of, type_of, workload_fields};
use itertools::Itertools as _;
use kube::Resource as _;
use serde_json::{Map, Value, json};

use crate::resource::{Environment, EnvironmentSpec, EnvironmentStatus, WORKLOAD_KEYS};

const ANY_TYPE: &str = "x-kubernetes-preserve-unknown-fields";
const RULES: &str = "x-kubernetes-validations";
/// What a structural schema may say, and needs no change. A `default` would override the repository's entry.
const KEPT: [&str; 9] =
    ["description", "type", "enum", "required", "pattern", "minimum", "maximum", "minLength", "maxLength"];

pub fn crd() -> Value {
    let (group, plural) = (Environment::group(&()), Environment::plural(&()));
    let ready = r#".status.conditions[?(@.type=="Ready")]"#;
    let mut status = structural(&schema_of::<EnvironmentStatus>(), false);
    // Tells Flux and kstatus that a new resource has not been looked at.
    status["default"] = json!({ "observedGeneration": -1 });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("{plural}.{group}") },
        "spec": {
            "group": group,
            "names": { "kind": Environment::kind(&()), "plural": plural, "singular": "environment", "shortNames": ["env"] },
            "scope": "Namespaced",
            "versions": [{
                "name": Environment::version(&()),
                "served": true,
                "storage": true,
                "subresources": { "status": {} },
                "additionalPrinterColumns": [
                    { "name": "Phase", "type": "string", "jsonPath": ".status.phase" },
                    { "name": "Revision", "type": "string", "jsonPath": ".status.appliedRevision" },
                    { "name": "Drift", "type": "integer", "jsonPath": ".status.drifted" },
                    { "name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp" },
                    { "name": "Status", "type": "string", "jsonPath": format!("{ready}.message"), "priority": 1 },
                ],
                "schema": { "openAPIV3Schema": {
                    "description": "A place in AWS that driftless keeps equal to a git commit, or to workloads written here.",
                    "type": "object",
                    "required": ["spec"],
                    "properties": { "spec": spec(), "status": status },
                    RULES: [rule(
                        "self.metadata.name.matches('^[a-z0-9-]{1,64}$')",
                        "the name is the environment's: use up to 64 letters, digits and `-`",
                    )],
                }},
            }],
        },
    })
}

fn spec() -> Value {
    let mut spec = structural(&schema_of::<EnvironmentSpec>(), false);
    for fields in [schema_of::<EnvironmentEntry>(), json!({ "properties": workload_fields() })] {
        for (key, field) in fields["properties"].as_object().into_iter().flatten() {
            spec["properties"][key] = structural(field, true);
        }
    }
    let inline = WORKLOAD_KEYS.iter().map(String::as_str).chain(["files"]).map(|key| format!("has(self.{key})"));
    spec[RULES] = json!([
        rule("has(self.source) || has(self.project)", "give either `source`, or `project` and its workloads"),
        rule(
            &format!("!has(self.source) || !({})", inline.format(" || ")),
            "with `source`, the project and its workloads come from the repository"
        ),
        rule("has(self.source) || has(self.region)", "without `source`, `region` is required"),
    ]);

    let fields = &mut spec["properties"];
    fields["source"]["properties"]["url"][RULES] = json!([rule(
        "self.matches('^(https?|ssh|git)://') || !self.contains('://') && self.matches('^[^/:]+:')",
        "must be a remote repository: an https://, http://, ssh:// or git:// URL, or user@host:path",
    )]);
    fields["source"]["properties"]["path"][RULES] =
        json!([rule("!self.matches('(^|/)[.][.](/|$)')", "must not lead out of the repository")]);
    let rollout = &mut fields["rollout"]["properties"];
    rollout["checks"]["items"][RULES] =
        json!([rule("has(self.invoke) != has(self.http)", "must have one of `invoke` and `http`")]);
    rollout["canary"]["items"]["properties"]["weight"][RULES] =
        json!([rule("self > 0.0 && self < 100.0", "must be a percentage above 0 and below 100")]);
    for (pointer, pattern) in [
        ("/region", "^[a-z]+(-[a-z]+)+-[0-9]+$"),
        ("/account", "^[0-9]{12}$"),
        ("/role", "^arn:[a-z-]+:iam::[0-9]{12}:role/.+$"),
        ("/gates/properties/soak", "^[0-9P]"),
        ("/rollout/properties/bake", "^[0-9P]"),
        ("/rollout/properties/canary/items/properties/for", "^[0-9P]"),
    ] {
        if let Some(field) = fields.pointer_mut(pointer) {
            field["pattern"] = format!("{pattern}|{REFERENCE_PATTERN}").into();
        }
    }
    spec
}

fn rule(rule: &str, message: &str) -> Value {
    json!({ "rule": rule, "message": message })
}

/// Kubernetes wants one type for each value, or none. With `converts`, it must also let through what the parser of
/// driftless.yaml converts: a reference for a number or a list of names, and any scalar among a map's values.
fn structural(schema: &Value, converts: bool) -> Value {
    let schema = one_form(schema);
    let mut kept: Map<String, Value> = schema.clone().into_iter().filter(|(key, _)| KEPT.contains(&&**key)).collect();
    let mut set = |key: &str, value: Value| drop(kept.insert(key.to_owned(), value));
    let is_text = |child: &Value| child["type"] == "string";
    let mut kind = type_of(&schema);
    if let Some(fields) = schema.get("properties").and_then(Value::as_object) {
        set("properties", fields.iter().map(|(key, field)| (key.clone(), structural(field, converts))).collect());
    } else if let Some(entry) = schema.get("additionalProperties") {
        set(
            "additionalProperties",
            structural(if converts && is_text(entry) { &Value::Null } else { entry }, converts),
        );
    }
    if let Some(item) = schema.get("items") {
        set("items", structural(item, converts));
        if converts && is_text(item) {
            set("maxProperties", 0.into());
            kind = None;
        }
    }
    match kind.as_deref() {
        Some("integer") if converts => {
            set("x-kubernetes-int-or-string", true.into());
            set("pattern", REFERENCE_PATTERN.into());
            kept.remove("type");
        }
        Some(kind) => set("type", kind.into()),
        None => {
            set(ANY_TYPE, true.into());
            kept.remove("type");
        }
    }
    if let Some(Value::Array(words)) = kept.get_mut("enum") {
        words.retain(|word| !word.is_null());
    }
    kept.into()
}

/// Maps that are alternatives become one map with all their keys. Other alternatives become any value.
fn one_form(schema: &Value) -> Map<String, Value> {
    let mut merged = schema.as_object().cloned().unwrap_or_default();
    let Some(Value::Array(mut forms)) = merged.remove("anyOf").or_else(|| merged.remove("oneOf")) else {
        return merged;
    };
    forms.retain(|form| form["type"] != "null");
    if let [only] = &forms[..] {
        return one_form(only).into_iter().chain(merged).collect();
    }
    if forms.iter().all(|form| form["properties"].is_object()) {
        let fields = forms.iter().rev().filter_map(|form| form["properties"].as_object().cloned()).flatten();
        merged.extend([("type".into(), "object".into()), ("properties".into(), fields.collect())]);
    }
    merged
}

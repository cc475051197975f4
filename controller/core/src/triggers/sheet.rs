//! A stack that is being written.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::Entry;
use crate::model::{Body, Definition, Links, Source, Stack};
use crate::template::{LARGEST_TEMPLATE, Template};
use crate::templated::syntax::{Part, Parts};
use crate::templated::tree::{Node, Pair, Span, Value};
use crate::{Digest, Place, Reference, ResourceKey, Templated};

const MOST_RESOURCES: usize = 500;
const MOST_PARAMETERS: usize = 200;
/// For the parameters, and for what stands around each resource.
const SPARE_BYTES: usize = 100_000;

pub(super) struct Sheet {
    pub place: Place,
    pub outputs: BTreeMap<&'static str, Json>,
    resources: BTreeMap<String, Json>,
    /// Live values reach the template through parameters.
    parameters: BTreeMap<String, Reference>,
    functions: BTreeSet<ResourceKey>,
    bytes: usize,
}

impl Sheet {
    pub fn new(place: Place) -> Self {
        let (outputs, resources, parameters, functions) = Default::default();
        Self { place, outputs, resources, parameters, functions, bytes: 0 }
    }

    /// Puts the stack after the function's wiring.
    pub fn serve(&mut self, function: &ResourceKey) {
        self.functions.insert(function.clone());
    }

    /// Leaves out the properties that are null, and returns a `Ref` to the resource.
    pub fn add(&mut self, id: &str, kind: &str, mut properties: Json) -> Json {
        if let Some(properties) = properties.as_object_mut() {
            properties.retain(|_, value| !value.is_null());
        }
        if !self.resources.contains_key(id) {
            self.bytes += id.len() + properties.to_string().len();
            self.resources.insert(id.to_owned(), json!({ "Type": kind, "Properties": properties }));
        }
        json!({ "Ref": id })
    }

    pub fn is_overfull(&self) -> bool {
        self.resources.len() > MOST_RESOURCES
            || self.parameters.len() > MOST_PARAMETERS
            || self.bytes + SPARE_BYTES > LARGEST_TEMPLATE
    }

    /// A text that may hold live values. Null where there is none.
    pub fn text(&mut self, node: Option<&Node>) -> Json {
        let parts = match node.map(|node| &node.value) {
            Some(Value::Text(text)) => return text.as_ref().into(),
            Some(Value::Live(parts)) => parts,
            _ => return Json::Null,
        };
        let piece = |part: &Part| match part {
            Part::Text(text) => json!(text),
            Part::Live(reference) => {
                let name = logical_id(&reference.to_string(), reference);
                self.parameters.insert(name.clone(), reference.clone());
                json!({ "Ref": name })
            }
        };
        match parts.iter().map(piece).collect_vec() {
            mut pieces if pieces.len() == 1 => pieces.remove(0),
            pieces => json!({ "Fn::Join": ["", pieces] }),
        }
    }

    /// A list of texts. A live value is split at commas.
    pub fn list(&mut self, node: Option<&Node>) -> Json {
        match node {
            None => Json::Null,
            Some(node) if node.items().iter().all(|item| item.text().is_some()) => {
                node.items().iter().filter_map(Node::text).sorted().dedup().collect()
            }
            Some(node) => json!({ "Fn::Split": [",", self.text(Some(&node.joined()))] }),
        }
    }

    /// JSON as text, so that CloudFormation takes none of its keys for a function of its own.
    pub fn json(&mut self, node: Option<&Node>) -> Json {
        let Some(node) = node else { return Json::Null };
        let mut parts = Parts::default();
        match &node.value {
            Value::Text(text) if text.parse::<Json>().is_ok() => parts.text(&inert(text)),
            Value::Live(live) if node.is_json_text() => live.iter().for_each(|part| match part {
                Part::Text(text) => parts.text(&inert(text)),
                live => parts.push(live),
            }),
            _ => write_json(node, &mut parts),
        }
        self.text(Some(&Node::unplaced(parts.finish())))
    }

    pub fn finish(self) -> Definition {
        let declare = |(name, reference): (&String, &Reference)| {
            let is_private = matches!(reference, Reference::Parameter(_) | Reference::Secret { .. });
            (name.clone(), json!({ "Type": "String", "NoEcho": is_private }))
        };
        let mut template = json!({
            "Description": "Triggers, which driftless writes from driftless.yaml",
            "Resources": self.resources,
        });
        if !self.parameters.is_empty() {
            template["Parameters"] = self.parameters.iter().map(declare).collect();
        }
        if !self.outputs.is_empty() {
            template["Outputs"] = self.outputs.iter().map(|(name, value)| (*name, json!({ "Value": value }))).collect();
        }

        let argument = |(name, reference): (String, Reference)| {
            Pair::new(&name, Node::unplaced(Value::Live([Part::Live(reference)].into())))
        };
        let arguments = Node::map(Span::default(), self.parameters.into_iter().map(argument));
        let stack = Stack {
            template: Source::Template(Template::new("triggers", template.to_string()).into()),
            settings: Templated::new(Node::map(Span::default(), [Pair::new("parameters", arguments)])),
            links: Links::default(),
        };
        Definition {
            place: self.place,
            tags: Templated::default(),
            depends_on: self.functions,
            adopt: false,
            retain: false,
            ignore: Vec::new(),
            body: Body::Stack(stack),
        }
    }
}

/// `PostOrders`, to be read in CloudFormation's events, and then a hash that tells it from all others.
pub(super) fn logical_id(words: &str, identity: &impl serde::Serialize) -> String {
    let words = words.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(|word| word.split_at_checked(1));
    let label: String = words.map(|(first, rest)| first.to_uppercase() + &rest.to_lowercase()).collect();
    format!("{label:.100}{}", Digest::of(identity).short())
}

impl Entry<'_> {
    pub(super) fn alias_arn(&self) -> Json {
        let Place { region, name } = self.place;
        let (partition, alias) = (region.partition(), &self.function.alias);
        json!({ "Fn::Sub": format!("arn:{partition}:lambda:{region}:${{AWS::AccountId}}:function:{name}:{alias}") })
    }
}

/// In JSON, `{{` can only be inside a string. Escaped, it is no dynamic reference to CloudFormation.
fn inert(json: &str) -> String {
    json.replace("{{", r"{\u007b")
}

fn write_json(node: &Node, parts: &mut Parts) {
    let quoted = |text: &str| inert(&Json::from(text).to_string());
    match &node.value {
        Value::Text(text) => parts.text(&quoted(text)),
        Value::Typed(json) => parts.text(&json.to_string()),
        Value::Live(live) => {
            parts.text("\"");
            for part in live.iter() {
                match part {
                    Part::Text(text) => {
                        let quoted = quoted(text);
                        parts.text(&quoted[1..quoted.len() - 1]);
                    }
                    live => parts.push(live),
                }
            }
            parts.text("\"");
        }
        Value::List(items) => {
            parts.text("[");
            for (index, item) in items.iter().enumerate() {
                parts.text(if index == 0 { "" } else { "," });
                write_json(item, parts);
            }
            parts.text("]");
        }
        Value::Map(_) => {
            parts.text("{");
            for (index, pair) in node.pairs().iter().enumerate() {
                parts.text(&format!("{}{}:", if index == 0 { "" } else { "," }, quoted(&pair.key)));
                write_json(&pair.node, parts);
            }
            parts.text("}");
        }
        Value::Reset | Value::Broken(_) => parts.text("null"),
    }
}

impl Node {
    /// Whether it is an object written as JSON text, with live values in it.
    pub(super) fn is_json_text(&self) -> bool {
        let Value::Live(parts) = &self.value else { return false };
        matches!(parts.first(), Some(Part::Text(text)) if text.trim_start().starts_with('{'))
    }
}

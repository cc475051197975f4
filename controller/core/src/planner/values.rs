//! Gives references their values.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools as _;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Context, Decided, all, fail};
use crate::graph::Node;
use crate::report::{Problem, Reason};
use crate::state::Stamp;
use crate::{Attribute, Digest, Key, Kind, Limited, Place, Reference, ResourceKey, Secret, Templated, Values, Version};

impl Context<'_> {
    pub fn resolve<T: Limited>(&self, templated: &Templated<T>) -> Decided<T> {
        let values = self.values(templated.references())?;
        templated.resolve(&values).map_err(|unfit| Problem::new(Reason::Reference, unfit).into())
    }

    pub fn values(&self, references: BTreeSet<Reference>) -> Decided<Values> {
        let values = all(references.iter().map(|reference| self.value(reference)))?;
        Ok(references.into_iter().zip(values).collect())
    }

    /// `None` where there are no references.
    pub fn fingerprint(&self, references: BTreeSet<Reference>) -> Decided<Option<Digest>> {
        let values = self.values(references)?;
        Ok((!values.is_empty()).then(|| Digest::of(&values.iter().collect::<Vec<_>>())))
    }

    /// What the node's stamp will be once it is deployed with the values of this moment.
    pub fn stamp(&self, node: &Node) -> Decided<Option<Stamp>> {
        let mut references = self.release.references(node);
        references.extend(super::stack::implied_references(self, node)?);
        let values = self.fingerprint(references)?;
        Ok(self.release.digest(node).map(|definition| Stamp { definition, values }))
    }

    fn value(&self, reference: &Reference) -> Decided<Secret> {
        let value = match reference {
            Reference::Stack { key, output } => self.output(self.place(Kind::Stack, key)?, output)?,
            Reference::ForeignStack { stack, output } => self.output(stack, output)?,
            Reference::Parameter(place) => self.seen.parameter(place)?.map(|it| it.value.expose().to_owned()),
            Reference::Secret { id, field } => self.seen.secret(id)?.and_then(|secret| match field {
                None => Some(secret.expose().to_owned()),
                Some(field) => json_fields(secret.expose()).remove(field).map(json_text),
            }),
            Reference::Layer(key) => {
                let place = self.place(Kind::Layer, key)?;
                self.serving(Kind::Layer, key)?.map(|version| place.layer_arn(&self.terms.account, version))
            }
            Reference::Function { key, attribute } => self.attribute(key, *attribute)?,
        };
        match value {
            Some(value) => Ok(value.into()),
            None => fail(
                Problem::new(Reason::Reference, format!("{reference} has no value"))
                    .hint("check its name and region, or create it; what is running stays as it is"),
            ),
        }
    }

    fn attribute(&self, key: &Key, attribute: Attribute) -> Decided<Option<String>> {
        let (_, definition) = self.definition(&ResourceKey::new(Kind::Function, key.clone()))?;
        let Some(function) = definition.function() else { return Ok(None) };
        let arn = definition.place.function_arn(&self.terms.account);
        Ok(match attribute {
            Attribute::Arn => Some(arn),
            Attribute::AliasArn => Some(format!("{arn}:{}", function.alias)),
            Attribute::Url => self.seen.url(&definition.place, Some(&function.alias))?.map(|url| url.address.clone()),
            Attribute::Version => self.serving(Kind::Function, key)?.map(|version| version.to_string()),
            Attribute::VersionArn => self.serving(Kind::Function, key)?.map(|version| format!("{arn}:{version}")),
        })
    }

    fn output(&self, stack: &Place, output: &str) -> Decided<Option<String>> {
        Ok(self.seen.stack(stack)?.and_then(|stack| stack.outputs.get(output).cloned()))
    }

    fn place(&self, kind: Kind, key: &Key) -> Decided<&Place> {
        Ok(&self.definition(&ResourceKey::new(kind, key.clone()))?.1.place)
    }

    fn serving(&self, kind: Kind, key: &Key) -> Decided<Option<Version>> {
        self.serving_version(&self.subject(&ResourceKey::new(kind, key.clone()))?)
    }
}

pub fn variables(cx: &Context, function: &ResourceKey) -> Decided<BTreeMap<String, Secret>> {
    let settings = cx.definition(function)?.1.function().map(|function| cx.resolve(&function.settings));
    Ok(settings.transpose()?.unwrap_or_default().environment)
}

/// The fields of a JSON object. Anything else has none.
pub(super) fn json_fields(text: &str) -> BTreeMap<String, &RawValue> {
    // Only this parse limits the depth, which those who walk the fields rely on.
    let is_object = serde_json::from_str::<serde_json::Map<_, _>>(text).is_ok();
    is_object.then(|| serde_json::from_str(text).ok()).flatten().unwrap_or_default()
}

/// A JSON string without its quotes, and anything else as JSON.
pub(super) fn json_text(value: &RawValue) -> String {
    serde_json::from_str(value.get()).unwrap_or_else(|_| compact(value))
}

/// As serde_json writes it, but with each number as it was written: `2.10` is a version, and a long one an id.
fn compact(value: &RawValue) -> String {
    let text = value.get();
    if let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text) {
        let fields = fields.into_iter().map(|(name, value)| format!("{}:{}", Value::String(name), compact(value)));
        format!("{{{}}}", fields.format(","))
    } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) {
        format!("[{}]", items.into_iter().map(compact).format(","))
    } else {
        serde_json::from_str(text).map_or_else(|_| text.to_owned(), |text| Value::String(text).to_string())
    }
}

//! Rewrites a template twice, so that its functions leave the stack and go on running: first they are retained, and
//! then removed. CloudFormation goes by the policy that it has, so one update cannot do both.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde_json::{Value, json};

use super::ask::Remote;
use crate::planner::Decided;
use crate::template::{Document, Resource};
use crate::{AccountId, AliasName, Place};

pub(crate) const FUNCTION: &str = "AWS::Lambda::Function";
/// In the second template's `Metadata`: the logical ids of the functions that must outlive their removal.
pub(crate) const DETACHED: &str = "DriftlessDetached";

/// What leaves with a function, and the property that names it. An alias comes before what may name the alias.
const ATTACHMENTS: [(&str, &str); 6] = [
    ("AWS::Lambda::Version", "FunctionName"),
    ("AWS::Lambda::Alias", "FunctionName"),
    ("AWS::Lambda::Permission", "FunctionName"),
    ("AWS::Lambda::EventSourceMapping", "FunctionName"),
    ("AWS::Lambda::EventInvokeConfig", "FunctionName"),
    ("AWS::Lambda::Url", "TargetFunctionArn"),
];

/// The value of an attribute, given a resource's type and physical id.
type Attributes<'a> = &'a dyn Fn(&str, &str, &str) -> Decided<Option<String>>;

pub(crate) struct Parting<'a> {
    document: &'a Document,
    /// The type and physical id of each resource that leaves, by logical id.
    leaving: BTreeMap<&'a str, (&'a str, &'a str)>,
}

impl<'a> Parting<'a> {
    /// `document` has no transform left to run. `physical` lacks the resources whose condition is false.
    pub fn new(document: &'a Document, physical: &'a BTreeMap<String, String>) -> Self {
        let made = |it: Resource<'a>| Some((it.id, (it.kind, physical.get(it.id)?.as_str())));
        // The function behind a custom resource is part of the stack's own machinery.
        let providers: BTreeSet<String> =
            document.resources().flat_map(|it| named(it.property("ServiceToken"))).collect();
        let functions = document.resources().filter(|it| it.kind == FUNCTION && !providers.contains(it.id));
        let mut leaving: BTreeMap<_, _> = functions.filter_map(made).collect();
        for (kind, property) in ATTACHMENTS {
            let is_attached = |target: &Value| {
                let name = target.as_str().and_then(|it| it.rsplit("function:").next()?.split(':').next());
                named(target).iter().any(|id| leaving.contains_key(id.as_str()))
                    || leaving.values().any(|(kind, id)| *kind == FUNCTION && name == Some(id))
            };
            let attached = document.resources().filter(|it| it.kind == kind && is_attached(it.property(property)));
            let attached = attached.filter_map(made).collect_vec();
            leaving.extend(attached);
        }
        Self { document, leaving }
    }

    /// Of all that `next` lacks.
    pub fn toward(document: &'a Document, next: &Document, physical: &'a BTreeMap<String, String>) -> Self {
        let gone = document.resources().filter(|it| next.resource(it.id).is_none());
        Self {
            document,
            leaving: gone.filter_map(|it| Some((it.id, (it.kind, physical.get(it.id)?.as_str())))).collect(),
        }
    }

    /// Logical ids, by the functions' names.
    pub fn functions(&self) -> BTreeMap<String, String> {
        let functions = self.leaving.iter().filter(|(_, (kind, _))| *kind == FUNCTION);
        functions.map(|(id, (_, name))| ((*name).to_owned(), (*id).to_owned())).collect()
    }

    pub fn retained(&self) -> Value {
        let mut template = Value::clone(self.document);
        for id in self.leaving.keys() {
            for policy in ["DeletionPolicy", "UpdateReplacePolicy"] {
                template["Resources"][*id][policy] = "Retain".into();
            }
        }
        template
    }

    /// What stays gets the values that its references had, so none of it changes. The error is a reference whose
    /// value is not known.
    pub fn removed(&self, attributes: Attributes) -> Decided<Result<Value, String>> {
        let mut template = Value::clone(self.document);
        if let Some(resources) = template["Resources"].as_object_mut() {
            resources.retain(|id, _| !self.leaving.contains_key(id.as_str()));
            resources.values_mut().filter_map(Value::as_object_mut).for_each(|resource| {
                let needed = resource.remove("DependsOn").map(|it| it.as_array().cloned().unwrap_or(vec![it]));
                let stays = |id: &Value| id.as_str().is_none_or(|id| !self.leaving.contains_key(id));
                let needed = needed.into_iter().flatten().filter(stays).collect_vec();
                resource.extend((!needed.is_empty()).then(|| ("DependsOn".to_owned(), needed.into())));
            });
            if resources.is_empty() {
                // A stack cannot be empty.
                resources.insert("Nothing".into(), json!({ "Type": "AWS::CloudFormation::WaitConditionHandle" }));
            }
        }
        let mut unknown = None;
        substitute(&mut template, &mut |id, attribute| {
            let Some((kind, physical)) = self.leaving.get(id) else { return Ok(None) };
            let Some(attribute) = attribute else { return Ok(Some((*physical).to_owned())) };
            let value = attributes(kind, physical, attribute)?;
            if value.is_none() {
                unknown = Some(format!("{id}.{attribute}"));
            }
            Ok(value)
        })?;
        Ok(unknown.map_or(Ok(template), Err))
    }
}

impl Remote<'_> {
    /// What `Fn::GetAtt` gives for the resource with this physical id. `None` for an attribute that is not known.
    pub fn attribute(&self, account: &AccountId, kind: &str, id: &str, attribute: &str) -> Decided<Option<String>> {
        let region = &self.place.region;
        Ok(match (kind.trim_start_matches("AWS::Lambda::"), attribute) {
            ("Function", "Arn") => Some(Place::new(region, id).function_arn(account)),
            ("Version", "Version") => id.rsplit(':').next().map(str::to_owned),
            ("Version" | "Url", "FunctionArn") | ("Alias", "AliasArn") | (_, "Id") => Some(id.to_owned()),
            ("EventSourceMapping", "EventSourceMappingArn") => {
                Some(format!("arn:{}:lambda:{region}:{account}:event-source-mapping:{id}", region.partition()))
            }
            ("Url", "FunctionUrl") => {
                let target = id.rsplit(":function:").next().unwrap_or(id);
                let (name, alias) = target.split_once(':').map_or((target, None), |(name, it)| (name, Some(it)));
                let url = self.seen.url(&Place::new(region, name), alias.map(AliasName::from).as_ref())?;
                url.map(|url| url.address.clone())
            }
            _ => None,
        })
    }
}

/// The logical ids that a value refers to.
fn named(value: &Value) -> Vec<String> {
    let mut ids = Vec::new();
    let mut note = |id: &str, _: Option<&str>| {
        ids.push(id.to_owned());
        Ok(None)
    };
    substitute(&mut value.clone(), &mut note).map(|()| ids).unwrap_or_default()
}

/// Given a logical id and an attribute, the text that takes the place of that reference, if any does.
type Lookup<'a> = dyn FnMut(&str, Option<&str>) -> Decided<Option<String>> + 'a;

fn substitute(value: &mut Value, lookup: &mut Lookup) -> Decided<()> {
    let mut dotted = |text: &str| match text.split_once('.') {
        Some((id, attribute)) => lookup(id, Some(attribute)),
        None => lookup(text, None),
    };
    let call = value.as_object_mut().filter(|it| it.len() == 1).and_then(|it| it.iter_mut().next());
    let replacement = match call.map(|(name, argument)| (name.as_str(), argument)) {
        Some(("Ref" | "Fn::GetAtt", Value::String(target))) => dotted(target)?,
        Some(("Fn::GetAtt", Value::Array(steps))) => dotted(&steps.iter().filter_map(Value::as_str).join("."))?,
        Some(("Fn::Sub", argument)) => {
            let shadowed = argument[1].clone();
            if let Some(Value::String(text)) = if argument.is_array() { argument.get_mut(0) } else { Some(argument) } {
                let names = text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.to_owned()));
                for name in names.filter(|name| shadowed[name].is_null()).collect_vec() {
                    dotted(&name)?.into_iter().for_each(|it| *text = text.replace(&format!("${{{name}}}"), &it));
                }
            }
            None
        }
        _ => None,
    };
    match (replacement, value) {
        (Some(text), value) => *value = text.into(),
        (None, Value::Object(map)) => map.values_mut().try_for_each(|it| substitute(it, lookup))?,
        (None, Value::Array(items)) => items.iter_mut().try_for_each(|it| substitute(it, lookup))?,
        _ => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEMPLATE: &str = r#"
Resources:
  Api: { Type: AWS::Lambda::Function, Properties: { Timeout: 5 } }
  Live: { Type: AWS::Lambda::Alias, Properties: { FunctionName: !Ref Api } }
  Grant: { Type: AWS::Lambda::Permission, Properties: { FunctionName: !Ref Live } }
  Queue: { Type: AWS::Lambda::EventSourceMapping, Properties: { FunctionName: "api-name:live" } }
  Provider: { Type: AWS::Lambda::Function }
  Custom: { Type: Custom::Seed, Properties: { ServiceToken: !GetAtt Provider.Arn } }
  Caller:
    Type: AWS::Events::Rule
    DependsOn: [Grant, Custom]
    Properties:
      Count: 3
      Version: 1.10
      Plain: !Sub "${Api.Arn}/${Live}/${!Api}/${AWS::Region}"
      Shadowed: !Sub ["${Api}-${Name}", { Api: other, Name: !Ref Api }]
Outputs:
  Arn: { Value: !GetAtt [Api, Arn] }
"#;

    fn with_parting<T>(look: impl FnOnce(Parting) -> T) -> T {
        let document = Document::parse_typed(TEMPLATE).unwrap();
        let ids = document.resources().map(|it| (it.id.to_owned(), format!("{}-name", it.id.to_lowercase()))).collect();
        look(Parting::new(&document, &ids))
    }

    #[test]
    fn a_function_is_retained_with_all_that_is_attached_to_it_but_a_provider_stays() {
        let template = with_parting(|parting| parting.retained());
        let resources = template["Resources"].as_object().unwrap().iter();
        let retained = resources.filter(|(_, it)| it["DeletionPolicy"] == "Retain").map(|(id, _)| id).sorted();
        assert_eq!(retained.collect_vec(), ["Api", "Grant", "Live", "Queue"]);
    }

    #[test]
    fn what_stays_keeps_its_values_and_their_types() {
        let template =
            with_parting(|parting| parting.removed(&|_, id, _| Ok(Some(format!("arn:{id}"))))).unwrap().unwrap();
        let properties = json!({
            "Count": 3,
            "Version": "1.10",
            "Plain": { "Fn::Sub": "arn:api-name/live-name/${!Api}/${AWS::Region}" },
            "Shadowed": { "Fn::Sub": ["${Api}-${Name}", { "Api": "other", "Name": "api-name" }] },
        });
        let caller = json!({ "Type": "AWS::Events::Rule", "DependsOn": ["Custom"], "Properties": properties });
        assert_eq!(template["Resources"]["Caller"], caller);
        assert_eq!(template["Outputs"]["Arn"]["Value"], "arn:api-name");
    }

    #[test]
    fn an_attribute_of_unknown_value_stops_it() {
        assert_eq!(with_parting(|parting| parting.removed(&|_, _, _| Ok(None))), Ok(Err("Api.Arn".to_owned())));
    }
}

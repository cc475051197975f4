//! Works out what a request makes of a stack, and changes nothing.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use driftless_core::cloud::{ErrorKind, LiveArgument, StackRequest, TemplateBody, stack_name};
use driftless_core::model::{Object, Tags};
use driftless_core::template::{
    self, Document, Inputs, Interface, Live, Resource, Template, entries, is_stack, replaces,
};
use driftless_core::{Digest, Secret};
use serde_json::Value;

use crate::world::{Outcome, Refusal, Scope, check_tags, valid};

/// A stack's content.
#[derive(Clone, Default, PartialEq)]
pub struct Built {
    pub id: String,
    pub text: String,
    /// Each with whether it is `NoEcho`.
    pub parameters: BTreeMap<String, (LiveArgument, bool)>,
    pub resources: BTreeMap<String, Made>,
    pub outputs: BTreeMap<String, String>,
    pub exports: BTreeMap<String, String>,
    pub imports: BTreeSet<String>,
    pub role: Option<String>,
    pub tags: Tags,
}

#[derive(Clone, PartialEq)]
pub struct Made {
    pub kind: String,
    pub name: String,
    /// Rises with each replacement.
    pub generation: usize,
    /// Evaluated, but with dynamic references as they are written, which is all that a change set compares.
    pub properties: BTreeMap<String, Value>,
    pub resolved: BTreeMap<String, Value>,
    pub retained_on_delete: bool,
    pub retained_on_replace: bool,
    pub nested: Option<Box<Built>>,
    /// The properties that were changed by hand, and none if it was deleted.
    pub drift: Option<BTreeSet<String>>,
}

impl Built {
    /// It, and the stacks nested in it.
    pub fn family(&self) -> Vec<&Built> {
        let nested = self.resources.values().filter_map(|resource| resource.nested.as_deref());
        [self].into_iter().chain(nested.flat_map(Built::family)).collect()
    }
}

impl Made {
    pub fn physical_id(&self) -> &str {
        self.nested.as_ref().map_or(&self.name, |nested| &nested.id)
    }

    fn attribute(&self, scope: &Scope, attribute: Option<&str>) -> Option<String> {
        let (Self { name, kind, .. }, Scope { region, account, .. }) = (self, scope);
        if let Some(nested) = &self.nested {
            let Some(attribute) = attribute else { return Some(nested.id.clone()) };
            return nested.outputs.get(attribute.strip_prefix("Outputs.")?).cloned();
        }
        let service = kind.split("::").nth(1).unwrap_or_default().to_lowercase();
        let arn = match kind.as_str() {
            "AWS::IAM::Role" => format!("arn:aws:iam::{account}:role/{name}"),
            "AWS::S3::Bucket" => format!("arn:aws:s3:::{name}"),
            "AWS::DynamoDB::Table" => format!("arn:aws:dynamodb:{region}:{account}:table/{name}"),
            "AWS::Kinesis::Stream" => format!("arn:aws:kinesis:{region}:{account}:stream/{name}"),
            _ => format!("arn:aws:{service}:{region}:{account}:{name}"),
        };
        Some(match (kind.as_str(), attribute) {
            ("AWS::SQS::Queue", None | Some("QueueUrl")) => {
                format!("https://sqs.{region}.amazonaws.com/{account}/{name}")
            }
            ("AWS::SNS::Topic", None | Some("TopicArn")) | (_, Some("Arn")) => arn,
            (_, Some("ApiEndpoint")) => format!("https://{name}.execute-api.{region}.amazonaws.com"),
            (_, Some("StreamArn")) => format!("{arn}/stream/2027-01-01T00:00:00.000"),
            (_, Some(other)) if !other.ends_with("Name") => match self.resolved.get(other) {
                Some(Value::String(value)) => value.clone(),
                _ => format!("{name}.{other}"),
            },
            _ => name.clone(),
        })
    }
}

/// Refuses what CloudFormation refuses at once. An `Err` inside fails later, in the change set or the operation.
pub fn build(scope: &Scope, before: &Built, request: &StackRequest) -> Outcome<Result<Built, String>> {
    check_tags(&request.tags)?;
    let text = match &request.template {
        TemplateBody::Inline(text) => {
            valid(text.len() <= template::LARGEST_INLINE_TEMPLATE, "TemplateBody holds at most 51,200 bytes")?;
            text.clone()
        }
        TemplateBody::Url(url) => fetch(scope, url).map_err(invalid)?,
    };
    let template = Template::new("", text);
    let interface = Interface::of(&template).ok_or_else(|| invalid("Template format error"))?;
    if let Some((needed, _)) = interface.missing_capabilities(&request.capabilities).first() {
        return Err(invalid(format!("Requires capabilities : [{needed}]")));
    }
    let mut given = BTreeMap::new();
    for (name, value) in &request.parameters {
        let previous = || Some(before.parameters.get(name)?.0.value.clone());
        let value = value.clone().or_else(previous).ok_or_else(|| invalid(format!("{name} has no previous value")))?;
        given.insert(name.clone(), value);
    }
    let role = request.role.clone().or(before.role.clone());
    let start = begin(scope, &template, given).map_err(invalid)?;
    let start = Built { id: before.id.clone(), role, tags: request.tags.clone(), ..start };
    Ok(Builder { scope, before, built: start.into() }.run(&template))
}

fn invalid(message: impl ToString) -> Refusal {
    Refusal::new(ErrorKind::Invalid, message)
}

fn fetch(scope: &Scope, url: &str) -> Result<String, String> {
    let place = url.strip_prefix("https://").and_then(|rest| rest.split_once('/')?.1.split_once('/'));
    let body = place.and_then(|(bucket, key)| scope.buckets.object(&Object { bucket: bucket.into(), key: key.into() }));
    let body = body.filter(|body| body.len() <= template::LARGEST_TEMPLATE);
    body.and_then(|body| String::from_utf8(body.to_vec()).ok()).ok_or_else(|| format!("S3 error: cannot read {url}"))
}

/// A stack with its template and its parameters.
fn begin(scope: &Scope, template: &Template, mut given: BTreeMap<String, Secret>) -> Result<Built, String> {
    let document = template.document().filter(|it| it.resources().next().is_some());
    let document = document.ok_or("Template format error: At least one Resources member must be defined.")?;
    let mut parameters = BTreeMap::new();
    for (name, declared) in document.parameters() {
        let value = given.remove(name).or(declared.default.map(Secret::from));
        let value = value.ok_or_else(|| format!("Parameters: [{name}] must have values"))?;
        let resolved = declared.from_ssm.then(|| parameter(scope, value.expose())).transpose()?;
        parameters.insert(name.to_owned(), (LiveArgument { value, resolved }, declared.no_echo));
    }
    match given.keys().next() {
        Some(name) => Err(format!("Parameters: [{name}] do not exist in the template")),
        None => Ok(Built { text: template.text.clone(), parameters, ..Built::default() }),
    }
}

fn parameter(scope: &Scope, name: &str) -> Result<Secret, String> {
    let found = scope.here.parameters.get(name).map(|parameter| parameter.value);
    found.ok_or_else(|| format!("Unable to fetch parameters [{name}] from parameter store"))
}

struct Builder<'a> {
    scope: &'a Scope<'a>,
    before: &'a Built,
    built: RefCell<Built>,
}

impl Builder<'_> {
    fn run(self, template: &Template) -> Result<Built, String> {
        let document = template.document().ok_or("Template format error")?;
        let Built { id, parameters, .. } = self.built.borrow().clone();
        let parameters = parameters.into_iter().map(|(name, (it, _))| (name, Some(it.value.expose().to_owned())));
        let (region, account) = (self.scope.region, self.scope.account);
        let inputs = Inputs { region, account, stack_name: Some(stack_name(&id)), parameters: parameters.collect() };
        let (is_early, fault) = (Cell::new(false), RefCell::new(None));
        let look_up = |live| match self.look_up(document, live) {
            Ok(value) => {
                is_early.set(is_early.get() || value.is_none());
                value
            }
            Err(reason) => fault.replace(Some(reason)).and(None),
        };
        let functions = template::Scope::new(document, &inputs, &look_up);

        let mut waiting: Vec<Resource> =
            document.resources().filter(|it| functions.includes(it.body) != Some(false)).collect();
        while !waiting.is_empty() {
            let count = waiting.len();
            for resource in std::mem::take(&mut waiting) {
                // A function that is not simulated, such as Fn::GetAZs, stays as it is written.
                let evaluate = |(name, value): (&str, &Value)| {
                    (name.to_owned(), functions.evaluate(value).unwrap_or(value.clone()))
                };
                let properties =
                    entries(&resource.body["Properties"]).map(evaluate).filter(|it| !it.1.is_null()).collect();
                fault.take().map_or(Ok(()), Err)?;
                if is_early.take() {
                    waiting.push(resource);
                } else {
                    let made = self.make(resource, properties)?;
                    self.built.borrow_mut().resources.insert(resource.id.to_owned(), made);
                }
            }
            if waiting.len() == count {
                return Err("Circular dependency between resources".to_owned());
            }
        }

        for (name, body) in document.section("Outputs").filter(|(_, body)| functions.includes(body) != Some(false)) {
            let unknown = || fault.take().unwrap_or_else(|| format!("the output {name} has no value"));
            let value = functions.text(&body["Value"]).ok_or_else(unknown)?;
            let export = body.get("Export").map(|it| functions.text(&it["Name"]).ok_or_else(unknown)).transpose()?;
            let mut built = self.built.borrow_mut();
            built.exports.extend(export.map(|export| (export, value.clone())));
            built.outputs.insert(name.to_owned(), value);
        }
        Ok(self.built.take())
    }

    /// `None` for a resource that is still to be made.
    fn look_up(&self, document: &Document, live: Live) -> Result<Option<String>, String> {
        let scope = self.scope;
        let value = match live {
            Live::Resource { id, attribute } => {
                document.resource(&id).ok_or_else(|| format!("Unresolved resource dependencies [{id}]"))?;
                let built = self.built.borrow();
                let Some(made) = built.resources.get(&id) else { return Ok(None) };
                made.attribute(scope, attribute.as_deref()).ok_or_else(|| format!("{id} has no such attribute"))?
            }
            Live::Import(name) => {
                let value = scope.here.stacks.all().find_map(|(_, built)| built.exports.get(&name));
                let value = value.ok_or_else(|| format!("No export named {name} found"))?.clone();
                self.built.borrow_mut().imports.insert(name);
                value
            }
            Live::Output(stack, output) => {
                let elsewhere = || scope.elsewhere.get(&(scope.account.clone(), stack.region.clone()));
                let regional = if stack.region == *scope.region { Some(&*scope.here) } else { elsewhere() };
                let value = regional.and_then(|it| it.stacks.find(&stack.name)?.1.outputs.get(&output));
                value.ok_or_else(|| format!("the stack {} has no output {output}", stack.name))?.clone()
            }
            Live::Parameter(name) => parameter(scope, &name)?.expose().to_owned(),
        };
        Ok(Some(value))
    }

    fn make(&self, resource: Resource, properties: BTreeMap<String, Value>) -> Result<Made, String> {
        let old = self.before.resources.get(resource.id);
        // Dynamic references are read again only when the template or a parameter has changed.
        let is_repeat =
            |built: &Built| (&built.text, &built.parameters) == (&self.before.text, &self.before.parameters);
        let resolved = match old.filter(|old| old.properties == properties && is_repeat(&self.built.borrow())) {
            Some(old) => old.resolved.clone(),
            None => {
                let resolved = properties.iter().map(|(name, value)| Ok((name.clone(), self.resolve(value)?)));
                resolved.collect::<Result<BTreeMap<_, _>, String>>()?
            }
        };
        let is_replaced = |old: &Made| {
            let differs = |name: &&String| old.resolved.get(*name) != resolved.get(*name);
            let mut changed = old.resolved.keys().chain(resolved.keys()).filter(differs);
            old.kind != resource.kind || changed.any(|name| replaces(resource.kind, name) == Some(true))
        };
        let generation = old.map_or(0, |old| old.generation + usize::from(is_replaced(old)));
        let kept = old.filter(|old| old.generation == generation);

        let stack = self.built.borrow().id.clone();
        let is_name = |name: &str| name.ends_with("Name") && replaces(resource.kind, name) == Some(true);
        let chosen = resolved.iter().find(|(name, _)| is_name(name)).and_then(|(_, name)| name.as_str());
        let suffix = Digest::of(&(&stack, resource.id, generation)).short();
        let name = chosen.map(str::to_owned).unwrap_or_else(|| match resource.kind {
            "AWS::ApiGatewayV2::Api" => suffix,
            "AWS::S3::Bucket" => format!("{}-{}-{suffix}", stack_name(&stack), resource.id).to_lowercase(),
            _ => format!("{}-{}-{suffix}", stack_name(&stack), resource.id),
        });
        let nested = is_stack(resource.kind).then(|| self.nest(&name, &resolved, kept)).transpose()?;
        Ok(Made {
            kind: resource.kind.to_owned(),
            name,
            generation,
            properties,
            resolved,
            retained_on_delete: resource.is_retained_by("DeletionPolicy"),
            retained_on_replace: resource.is_retained_by("UpdateReplacePolicy"),
            nested: nested.map(Box::new),
            drift: kept.and_then(|old| old.drift.clone()),
        })
    }

    fn nest(&self, name: &str, properties: &BTreeMap<String, Value>, old: Option<&Made>) -> Result<Built, String> {
        let url = ["TemplateURL", "Location"].into_iter().find_map(|name| properties.get(name)?.as_str());
        let template = Template::new("", fetch(self.scope, url.unwrap_or_default())?);
        let given = properties.get("Parameters").into_iter().flat_map(entries);
        let given = given.map(|(name, value)| (name.to_owned(), value.as_str().unwrap_or_default().into())).collect();
        let (id, tags) = (stack_id(self.scope, name, "nested"), self.built.borrow().tags.clone());
        let built = Built { id, tags, ..begin(self.scope, &template, given)? }.into();
        let none = Built::default();
        Builder { scope: self.scope, before: old.and_then(|old| old.nested.as_deref()).unwrap_or(&none), built }
            .run(&template)
    }

    /// Fills in `{{resolve:ssm:…}}`.
    fn resolve(&self, value: &Value) -> Result<Value, String> {
        Ok(match value {
            Value::String(text) => {
                let mut pieces = text.split("{{resolve:ssm:");
                let mut resolved = pieces.next().unwrap_or_default().to_owned();
                for piece in pieces {
                    let (name, rest) = piece.split_once("}}").ok_or("Incorrect format of a dynamic reference")?;
                    resolved.extend([parameter(self.scope, name.split(':').next().unwrap_or(name))?.expose(), rest]);
                }
                resolved.into()
            }
            Value::Array(items) => items.iter().map(|item| self.resolve(item)).collect::<Result<_, _>>()?,
            Value::Object(_) => {
                entries(value).map(|(key, it)| Ok((key, self.resolve(it)?))).collect::<Result<_, String>>()?
            }
            other => other.clone(),
        })
    }
}

pub fn stack_id(scope: &Scope, name: &str, unique: &str) -> String {
    format!("arn:aws:cloudformation:{}:{}:stack/{name}/{unique}", scope.region, scope.account)
}

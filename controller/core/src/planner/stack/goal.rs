//! What git asks of one stack, with every value filled in.

use std::collections::{BTreeMap, BTreeSet};

use super::ask::Remote;
use crate::cloud::{Concealed, LiveStack, StackRequest, TemplateBody};
use crate::field::Field;
use crate::graph::Node;
use crate::model::{Artifact, Body, Definition, Links, Source, Stack, StackSettings, Tags};
use crate::planner::{Context, Decided, Ignored, OWNER_TAG, Retagging, Subject, all, fail};
use crate::report::{Problem, Reason};
use crate::state::{StackContent, StackRecord};
use crate::template::{Declared, Document, Inputs, KEEP, LARGEST_INLINE_TEMPLATE, Template, template_url};
use crate::{Digest, Place, Reference, Secret};

pub struct Goal<'a> {
    pub cx: &'a Context<'a>,
    pub subject: &'a Subject<'a>,
    pub remote: Remote<'a>,
    pub stack: &'a Stack,
    pub template: &'a Template,
    /// The template as it is sent.
    pub text: String,
    pub settings: StackSettings,
    pub declared: BTreeMap<&'a str, Declared>,
    pub inputs: Inputs<'a>,
    pub links: Links,
    pub tags: Tags,
    pub ignored: Ignored,
    /// The parameters that keep their values, besides those under `ignore`.
    pub previous: BTreeSet<String>,
    pub content: StackContent,
    pub concealed: Concealed,
    /// It follows a value through `{{resolve:ssm:…}}`.
    pub resolves_ssm: bool,
}

pub fn stack_of(definition: &Definition) -> Option<(&Stack, &Template)> {
    match &definition.body {
        Body::Stack(stack @ Stack { template: Source::Template(template), .. }) => Some((stack, template)),
        _ => None,
    }
}

pub fn parameter_field(name: &str) -> Field {
    Field::from("parameters").child(name)
}

pub fn inputs<'a>(cx: &Context<'a>, place: &'a Place, parameters: BTreeMap<String, Option<String>>) -> Inputs<'a> {
    Inputs { region: &place.region, account: &cx.terms.account, stack_name: Some(&place.name), parameters }
}

fn exposed(settings: &StackSettings) -> BTreeMap<String, Option<String>> {
    settings.parameters.iter().map(|(name, value)| (name.clone(), Some(value.expose().to_owned()))).collect()
}

/// The names in git's links cannot depend on live values. These can.
fn live_links(cx: &Context, definition: &Definition) -> Decided<Links> {
    let Some((stack, template)) = stack_of(definition) else { return Ok(Links::default()) };
    if stack.settings.references().is_empty() {
        return Ok(stack.links.clone());
    }
    Ok(template.links(&inputs(cx, &definition.place, exposed(&cx.resolve(&stack.settings)?))))
}

/// Live values that a template reads by itself, and that must refresh it when they change.
pub fn implied_references(cx: &Context, node: &Node) -> Decided<Vec<Reference>> {
    let Some(definition) = cx.release.definition(&node.resource()) else { return Ok(Vec::new()) };
    followed(cx, &live_links(cx, definition)?)
}

/// One that has no value is left for CloudFormation to complain of, if it is used at all.
fn followed(cx: &Context, links: &Links) -> Decided<Vec<Reference>> {
    let parameters = links
        .follows_parameters
        .iter()
        .map(|place| Ok(cx.seen.parameter(place)?.map(|_| Reference::Parameter(place.clone()))));
    let outputs = links.reads_outputs.iter().map(|(stack, output)| {
        let exists = cx.seen.stack(stack)?.is_some_and(|live| live.outputs.contains_key(output));
        Ok(exists.then(|| Reference::ForeignStack { stack: stack.clone(), output: output.clone() }))
    });
    Ok(all(parameters.chain(outputs))?.into_iter().flatten().collect())
}

impl<'a> Goal<'a> {
    pub fn new(cx: &'a Context<'a>, subject: &'a Subject<'a>) -> Decided<Self> {
        let region = &subject.place().region;
        match stack_of(subject.definition).and_then(|(_, template)| template.assemble(region, &cx.release.artifacts)) {
            Some(text) => Self::with_text(cx, subject, text),
            None => fail(Problem::new(Reason::State, "the release lacks an artifact that the template names")),
        }
    }

    pub fn with_text(cx: &'a Context<'a>, subject: &'a Subject<'a>, text: String) -> Decided<Self> {
        let Some((stack, template)) = stack_of(subject.definition) else {
            return fail(Problem::new(Reason::State, format!("{} is not a stack", subject.key)));
        };
        let settings = cx.resolve(&stack.settings)?;
        let mut goal = Self {
            cx,
            subject,
            remote: Remote { seen: cx.seen, place: subject.place() },
            stack,
            template,
            text,
            declared: template.document().into_iter().flat_map(Document::parameters).collect(),
            inputs: inputs(cx, subject.place(), exposed(&settings)),
            settings,
            links: live_links(cx, subject.definition)?,
            tags: cx.wanted_tags(subject.definition)?,
            ignored: cx.ignored(subject.key),
            previous: BTreeSet::new(),
            content: StackContent::default(),
            concealed: Concealed::default(),
            resolves_ssm: false,
        };
        goal.fingerprint()?;
        if goal.text.contains(KEEP) {
            goal.keep_values()?;
        }
        Ok(goal)
    }

    fn fingerprint(&mut self) -> Decided<()> {
        let typed_names: BTreeSet<&str> =
            self.declared.iter().filter(|(_, it)| it.from_ssm).filter_map(|(name, _)| self.argument(name)).collect();
        let (typed, dynamic): (BTreeSet<_>, BTreeSet<_>) = followed(self.cx, &self.links)?
            .into_iter()
            .partition(|it| matches!(it, Reference::Parameter(place) if typed_names.contains(place.name.as_str())));

        self.resolves_ssm = dynamic.iter().any(|it| matches!(it, Reference::Parameter(_)));

        let given = self.settings.parameters.iter().filter(|(name, _)| !self.ignores_parameter(name));
        let (secret, plain): (Vec<_>, Vec<_>) = given.partition(|(name, _)| self.is_no_echo(name));
        let (typed, role) = (self.cx.fingerprint(typed)?, &self.settings.role);
        let has_hidden = !secret.is_empty() || typed.is_some() || role.is_some();
        self.content = StackContent {
            visible: Some(Digest::of(&(&self.text, plain, &self.tags, &*self.ignored))),
            hidden: has_hidden.then(|| Digest::of(&(self.subject.place(), secret, typed, role))),
            dynamic: self.cx.fingerprint(dynamic)?,
        };

        let written = self.stack.settings.written();
        let is_live = |name: &str| written.get(&parameter_field(name)).is_none_or(|text| text.contains("${"));
        let private = self.settings.parameters.iter().filter(|(name, _)| self.is_no_echo(name) || is_live(name));
        let mut concealed: Vec<Secret> = private.map(|(_, value)| value.clone()).collect();
        for place in &self.links.follows_parameters {
            concealed.extend(self.cx.seen.parameter(place)?.map(|parameter| parameter.value.clone()));
        }
        self.concealed = Concealed(concealed);
        Ok(())
    }

    pub fn record(&self) -> &'a StackRecord {
        &self.subject.owned.record.stack
    }

    /// What git gives for a parameter, or else its default.
    pub fn argument(&self, name: &str) -> Option<&str> {
        self.settings.parameters.get(name).map(Secret::expose).or_else(|| self.declared.get(name)?.default.as_deref())
    }

    /// In a template that cannot be analysed, any parameter may be.
    pub fn is_no_echo(&self, name: &str) -> bool {
        self.declared.get(name).is_none_or(|declared| declared.no_echo)
    }

    pub fn ignores_parameter(&self, name: &str) -> bool {
        self.ignored.covers(&parameter_field(name)) || self.previous.contains(name)
    }

    /// Whether git has yet to be deployed to the stack. One that was let go still has the tag.
    pub fn is_adopting(&self, live: &LiveStack) -> bool {
        let record = self.subject.record;
        let is_new = record.original.is_some() && !record.is_restoring() && record.stack.revision.is_none();
        is_new || !live.tags.contains_key(OWNER_TAG)
    }

    pub fn retagging(&self, live: &LiveStack) -> Retagging {
        Retagging::new(self.subject, &self.tags, &live.tags, &self.ignored)
    }

    /// Makes one of CloudFormation's messages fit to print.
    pub fn quote(&self, message: &Secret) -> String {
        self.cx.seen.redact(&self.concealed.blank(message.expose()))
    }

    pub fn is_inline(&self) -> bool {
        self.text.len() <= LARGEST_INLINE_TEMPLATE
    }

    pub fn request(&self, live: Option<&LiveStack>) -> Decided<Box<StackRequest>> {
        let template = if self.is_inline() {
            TemplateBody::Inline(self.text.clone())
        } else if let Artifact::Stored { object, .. } = self.cx.artifact(self.subject.definition)? {
            TemplateBody::Url(template_url(&self.subject.place().region, object))
        } else {
            return fail(Problem::new(Reason::State, "the release has an image in place of the template"));
        };
        let mut parameters: BTreeMap<_, _> =
            self.settings.parameters.iter().map(|(name, value)| (name.clone(), Some(value.clone()))).collect();
        let mut tags = self.tags.clone();
        if let Some(live) = live {
            let is_kept = |name: &&String| self.declared.contains_key(name.as_str()) && self.ignores_parameter(name);
            parameters.extend(live.parameters.keys().filter(is_kept).map(|name| (name.clone(), None)));
            let Retagging { set, remove } = self.retagging(live);
            tags = live.tags.clone();
            tags.retain(|key, _| !remove.contains(key) && !key.starts_with("aws:"));
            tags.extend(set);
        }
        Ok(Box::new(StackRequest {
            template,
            parameters,
            capabilities: self.settings.capabilities.clone(),
            role: self.settings.role.clone(),
            tags,
            concealed: self.concealed.clone(),
        }))
    }
}

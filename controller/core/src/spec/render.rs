//! Makes one environment's blueprint, and checks what concerns more than one resource.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::code::Contents;
use super::parameter::Plain;
use super::problem::Flaws;
use super::resource::{self, Head};
use super::scope::{Scope, named_by};
use super::stack::{Templates, stacks};
use super::{function, rollout, sandbox, triggers};
use crate::graph::Graph;
use crate::model::{Admission, Blueprint, Body};
use crate::templated::Flaw;
use crate::templated::tree::{Node, Span};
use crate::{Attribute, Kind, Place, Reference, Region, ResourceKey, Templated};

/// What lasts from one environment to the next.
#[derive(Debug, Default)]
pub(super) struct Renderer {
    pub flaws: Flaws,
    contents: Contents,
    templates: Templates,
}

/// Each resource's fields, merged and expanded.
pub(super) type Fields<'a> = BTreeMap<&'a ResourceKey, Node>;

impl Renderer {
    pub fn new(flaws: Flaws) -> Self {
        Self { flaws, ..Self::default() }
    }

    /// Resources that are at fault may be left out.
    pub fn render(&mut self, scope: &Scope<'_>, region: &Region, admission: Admission) -> Blueprint {
        let present = scope.document.resources.iter().filter(|(_, declared)| declared.is_in(scope.environment));
        let site = triggers::site(scope, region, &mut self.flaws);
        let merge = |(key, declared)| (key, triggers::complete(resource::merge(key, declared, scope), &site));
        let fields: Fields<'_> = present.map(merge).collect();
        let rollout = rollout::expand(scope);
        if let Some(flaw) = scope.exhausted() {
            self.flaws.add(flaw.clone());
            return Blueprint::default();
        }

        let head = |(key, node)| (key, node, self.flaws.inspect(node, |at| Head::read(key, region, scope, at)));
        let heads: Vec<(&ResourceKey, &Node, Head)> = fields.iter().map(|(key, node)| (*key, node)).map(head).collect();
        self.check_names(&heads);
        let parameters = heads.iter().filter(|(key, ..)| key.kind == Kind::Parameter);
        let plain = Plain::among(parameters.map(|(_, node, head)| (&head.place, *node)));

        let mut resources = BTreeMap::new();
        for (key, node, head) in heads {
            let body = self.flaws.inspect(node, |at| match key.kind {
                Kind::Function => function::function(self.contents.function_source(scope, at), at).map(Body::Function),
                Kind::Layer => function::layer(self.contents.source(scope, &at.field("code")), at).map(Body::Layer),
                Kind::Stack => self.templates.stack(key, &head.place, scope, at).map(Body::Stack),
                Kind::Parameter => plain.parameter(at).map(Body::Parameter),
            });
            resources.extend(body.map(|body| (key.clone(), Arc::new(head.with(body)))));
        }
        let (policy, http) = (rollout::policy(&rollout, scope, &mut self.flaws), site.http.clone());
        let mut blueprint =
            Blueprint { resources, rollout: policy, admission, site: Some(site), deferred: BTreeMap::new() };
        triggers::compile(&mut blueprint, &fields, &mut self.flaws);
        if scope.sandbox().is_some() {
            sandbox::hurry(&mut blueprint);
        }

        self.templates.report(&mut self.flaws);
        for node in fields.values().chain([&rollout]).chain(http.as_ref().map(Templated::tree)) {
            node.walk(&mut |value| {
                // A file that is left out may have the routes.
                for reference in value.references().filter(|it| !it.is_to_api() || scope.document.gap.is_none()) {
                    self.flaws.keep(check_reference(reference, value.at, &self.templates, &blueprint, &fields));
                }
            });
        }
        self.check_links(&blueprint, &fields);
        if let Err(cycle) = Graph::of(&blueprint) {
            self.flaws.add(super::cycle::explain(&cycle, &fields));
        }
        blueprint
    }

    fn check_names(&mut self, heads: &[(&ResourceKey, &Node, Head)]) {
        let mut taken = BTreeMap::new();
        for (key, node, head) in
            heads.iter().filter(|(_, node, _)| node.get("name").is_none_or(|name| name.text().is_some()))
        {
            let Some((first, first_node)) = taken.insert((key.kind, &head.place), (key, node)) else { continue };
            let name = node.get("name").or(first_node.get("name")).unwrap_or(node);
            let flaw = Flaw::new(name.at, format!("two {}s have the same name: ", key.kind));
            let flaw = flaw.detail(format!("`{}` and `{}` are both {}", first.key, key.key, head.place.name));
            self.flaws.add(flaw.hint("give each its own `name`; ${key} stands for the resource's key"));
        }
    }

    /// What templates say to each other.
    fn check_links(&mut self, blueprint: &Blueprint, fields: &Fields<'_>) {
        let mut exporters = BTreeMap::new();
        for (key, place, stack) in stacks(blueprint) {
            let at = fields.get(key).and_then(|node| node.get("template")).map(|path| path.at).unwrap_or_default();
            for (producer, output) in &stack.links.reads_outputs {
                self.flaws.keep(check_output_at(producer, output, at, &self.templates, blueprint));
            }
            for export in &stack.links.exports {
                if let Some(first) = exporters.insert((&place.region, export), &key.key) {
                    let flaw = Flaw::new(at, format!("stacks `{first}` and `{}` both export ", key.key));
                    self.flaws.add(flaw.detail(format!("`{export}`")).hint("an export's name is unique in its region"));
                }
            }
        }
    }
}

fn check_reference(
    reference: &Reference,
    at: Span,
    templates: &Templates,
    blueprint: &Blueprint,
    fields: &Fields<'_>,
) -> Result<(), Flaw> {
    match (reference, named_by(reference)) {
        _ if reference.is_to_api() && !triggers::has_api(blueprint, fields) => {
            Err(Flaw::new(at, "there is no HTTP API").hint("give a function an `http` trigger, or add an `http` block"))
        }
        (Reference::Stack { output, .. }, Some(stack)) => templates.check_output(&stack, output, blueprint, at),
        (Reference::ForeignStack { stack, output }, _) => check_output_at(stack, output, at, templates, blueprint),
        (Reference::Function { key, attribute: Attribute::Url }, Some(function))
            if fields.get(&function).is_some_and(|node| node.get("url").is_none()) =>
        {
            Err(Flaw::new(at, format!("function `{key}` has no URL")).hint("give it one with `url: { auth: AWS_IAM }`"))
        }
        _ => Ok(()),
    }
}

/// A stack that is named by its place may still be one of this project's.
fn check_output_at(
    stack: &Place,
    output: &str,
    at: Span,
    templates: &Templates,
    blueprint: &Blueprint,
) -> Result<(), Flaw> {
    let own = stacks(blueprint).find(|(_, place, _)| *place == stack);
    own.map_or(Ok(()), |(key, ..)| templates.check_output(key, output, blueprint, at))
}

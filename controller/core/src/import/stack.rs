//! A live stack as an entry of driftless.yaml, and its template.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde_json::Value;

use super::yaml::set;
use super::{Described, Importer};
use crate::Kind;
use crate::cloud::{LiveStack, Standing, stack_name};
use crate::model::Capability;
use crate::planner::{Decided, FUNCTION, Parting, Remote, fail};
use crate::report::{Problem, Reason};
use crate::template::{Document, Interface, SAM_FUNCTION, Template, is_stack};

pub(super) struct Stack {
    pub described: Described,
    pub path: String,
    pub template: String,
    /// The template of the second step, where functions are detached.
    pub without_functions: Option<String>,
    /// The logical ids of those functions, by name.
    pub detached: BTreeMap<String, String>,
}

impl Importer<'_> {
    pub(super) fn stack(&self, name: &str, key: &str) -> Decided<Stack> {
        let place = self.place(name);
        let remote = Remote { seen: self.seen, place: &place };
        let Some(live) = remote.stack()? else { return self.missing(Kind::Stack, name) };
        require_adoptable(live, name)?;
        let text = if self.selection.detach { remote.processed(&live.id)? } else { remote.template(&live.id)? };
        let Some(text) = text else { return self.missing(Kind::Stack, name) };
        let document = Document::parse(text).map_err(|why| unreadable(name, why))?;

        let mut described = self.described(Kind::Stack, name, key, &live.tags);
        self.guard_values(&document, &mut described)?;
        self.give_parameters(&document, live, &mut described);
        let (mut template, mut without_functions, mut detached) = (text.to_owned(), None, BTreeMap::new());
        if self.selection.detach {
            let typed = Document::parse_typed(text).map_err(|why| unreadable(name, why))?;
            let parting = Parting::new(&typed, remote.resources(&live.id)?);
            detached = parting.functions();
            if detached.is_empty() {
                let problem = Problem::new(Reason::Reference, format!("the stack {name} has no function to detach"));
                return fail(problem.hint("leave out --detach; functions in nested stacks cannot be detached"));
            }
            let removed =
                parting.removed(&|kind, id, attribute| remote.attribute(self.account, kind, id, attribute))?;
            let removed = removed.map_err(|reference| {
                Problem::new(Reason::Reference, format!("the value of {reference} cannot be worked out"))
                    .hint("take that reference out of the template, deploy it, and import again")
            })?;
            (template, without_functions) = (format!("{:#}\n", parting.retained()), Some(format!("{removed:#}\n")));
        }

        let extension = if template.trim_start().starts_with('{') { "json" } else { "yaml" };
        let path = format!("stacks/{key}.{extension}");
        let entry = &mut described.entry;
        set(entry, "template", &path);
        set(entry, "capabilities", &capabilities(&Template::new(&path, &template)));
        set(entry, "role", &live.role);
        set(entry, "terminationProtection", &live.protected.then_some(true));
        Ok(Stack { described, path, template, without_functions, detached })
    }

    /// A template cannot be deployed without the values that it spells out. Those of SAM and CDK were typed in some
    /// source, but Serverless fills in secrets from SSM as it writes the template.
    fn guard_values(&self, document: &Document, described: &mut Described) -> Decided<()> {
        let variables = variables(document).filter_map(Value::as_object).flatten();
        let spelt = variables.filter(|(_, value)| value.as_str().is_some_and(|it| !it.contains("{{resolve:")));
        let names = spelt.map(|(name, _)| name).sorted().dedup().join(", ");
        if names.is_empty() || self.selection.with_values {
            return Ok(());
        }
        if document["Outputs"]["ServerlessDeploymentBucketName"].is_null() {
            described.notes.push(format!("its template spells out the values of {names}: read it before you commit"));
            return Ok(());
        }
        let message = format!("Serverless wrote the values of {names} into the template of {}", described.name);
        fail(Problem::new(Reason::Refused, message).hint(
            "if none is secret, give --with-values; otherwise deploy those as {{resolve:secretsmanager:…}} first",
        ))
    }

    fn give_parameters(&self, document: &Document, live: &LiveStack, described: &mut Described) {
        let count = |text: &str, name: &str| text.matches(name).count();
        let in_variables = variables(document).join(" ");
        let in_all = ["Globals", "Conditions", "Resources", "Outputs"].map(|it| &document[it]).iter().join(" ");
        let mut given = BTreeMap::new();
        for (name, declared) in document.parameters() {
            let value = live.parameters.get(name).map(|it| it.value.expose());
            let is_variable = count(&in_variables, name) > 0 && count(&in_variables, name) == count(&in_all, name);
            if !declared.no_echo && value == declared.default.as_deref() {
                continue;
            } else if declared.no_echo || is_variable && !self.selection.with_values {
                described.ignored.push(format!("parameters.{name}"));
            } else {
                given.extend(value.map(|value| (name, value)));
            }
        }
        set(&mut described.entry, "parameters", &given);
    }
}

fn require_adoptable(live: &LiveStack, name: &str) -> Decided<()> {
    let refuse = |why: String, hint: &str| fail(Problem::new(Reason::NotOwned, format!("{name} {why}")).hint(hint));
    match (&live.root, live.status.standing()) {
        (Some(root), _) => refuse(format!("is nested in {}", stack_name(root)), "import that stack instead"),
        (_, standing) if !matches!(standing, Standing::Sound | Standing::RolledBack) => {
            refuse(format!("is in {}", live.status), "import it once it is at rest, and complete")
        }
        _ => Ok(()),
    }
}

fn unreadable(name: &str, why: impl std::fmt::Display) -> Problem {
    Problem::new(Reason::Refused, format!("the template of {name} cannot be analysed: {why}"))
        .hint("write its entry by hand, with `adopt: true`")
}

/// The `Variables` of each function in a template.
fn variables(document: &Document) -> impl Iterator<Item = &Value> {
    let functions = document.resources().filter(|it| [FUNCTION, SAM_FUNCTION].contains(&it.kind));
    let environments = functions.map(|it| it.property("Environment"));
    environments.chain([&document["Globals"]["Function"]["Environment"]]).map(|it| &it["Variables"])
}

fn capabilities(template: &Template) -> BTreeSet<Capability> {
    // A nested template is in S3, and may need any.
    if template.document().is_some_and(|it| it.resources().any(|resource| is_stack(resource.kind))) {
        return [Capability::NamedIam, Capability::AutoExpand].into();
    }
    Interface::of(template).into_iter().flat_map(|it| it.capabilities.into_keys()).collect()
}

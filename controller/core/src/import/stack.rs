//! A live stack as an entry of driftless.yaml, and its template.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::yaml::set;
use super::{Described, Importer};
use crate::Kind;
use crate::cloud::{LiveStack, Qualifier, stack_name};
use crate::model::Capability;
use crate::planner::{DETACHED, Decided, Parting, Remote, all, fail};
use crate::report::{Problem, Reason};
use crate::template::{
    Document, Interface, KEEP, LARGEST_INLINE_TEMPLATE, Template, Variables, fill, is_function, is_stack, withhold,
};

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
        let variables = Variables::of(&document);
        self.give_parameters(&document, &variables, live, &mut described);
        let is_withheld = |path: &[&str], text: &str| !self.selection.with_values && variables.is_private(path, text);
        let mut template = withhold(text, is_withheld).map_err(|why| unreadable(name, why))?;
        let (mut without_functions, mut detached) = (None, BTreeMap::new());
        if self.selection.detach {
            let nested = document.resources().filter(|it| is_stack(it.kind)).map(|it| it.id).join(", ");
            let stay = (!nested.is_empty())
                .then(|| format!("functions in its nested stacks ({nested}) cannot be detached, and stay there"));
            let typed = Document::parse_typed(&template).map_err(|why| unreadable(name, why))?;
            let parting = Parting::new(&typed, remote.resources(&live.id)?);
            detached = parting.functions();
            if detached.is_empty() {
                let problem = Problem::new(Reason::Reference, format!("the stack {name} has no function to detach"));
                return fail(
                    stay.into_iter().fold(problem, |problem, it| problem.hint(format!("{it}: leave out --detach"))),
                );
            }
            described.notes.extend(stay);
            let removed =
                parting.removed(&|kind, id, attribute| remote.attribute(self.account, kind, id, attribute))?;
            let mut removed = removed.map_err(|reference| {
                Problem::new(Reason::Reference, format!("the value of {reference} cannot be worked out"))
                    .hint("take that reference out of the template, deploy it, and import again")
            })?;
            removed["Metadata"][DETACHED] = detached.values().sorted().cloned().collect();
            (template, without_functions) = (format!("{:#}\n", parting.retained()), Some(format!("{removed:#}\n")));
        }
        if template.contains(KEEP) {
            self.require_fillable(&template, text, &document, remote.resources(&live.id)?, name)?;
            described.notes.push(format!(
                "its template has {KEEP} in place of variables and passwords, which stay as the stack has them. To \
                 manage one, pass it as a `NoEcho` parameter, with ${{ssm:/its/path}}"
            ));
        }

        let extension = if template.trim_start().starts_with('{') { "json" } else { "yaml" };
        let path = format!("stacks/{key}.{extension}");
        let entry = &mut described.entry;
        set(entry, "template", &path);
        set(entry, "capabilities", &capabilities(&Template::new(&path, &template)));
        set(entry, "role", &live.role);
        // Detached functions still use its roles and its API, which the other tool's command to delete it would take.
        set(entry, "terminationProtection", &(live.protected || self.selection.detach).then_some(true));
        Ok(Stack { described, path, template, without_functions, detached })
    }

    /// Whether each update can take the kept values from `live`, and send them back unharmed.
    fn require_fillable(
        &self,
        template: &str,
        live: &str,
        document: &Document,
        physical: &BTreeMap<String, String>,
        name: &str,
    ) -> Decided<()> {
        let refuse = |why: &str| {
            let message =
                format!("the template of {name} spells out values of variables, which cannot stay in it: {why}");
            fail(Problem::new(Reason::Refused, message).hint(
                "if none is secret, give --with-values; otherwise deploy them as {{resolve:secretsmanager:…}} first",
            ))
        };
        let Ok(filled) = fill(template, live) else { return refuse("not all of them can be found again") };
        if filled.text.len() > LARGEST_INLINE_TEMPLATE {
            return refuse("it has more than 51,200 bytes, and would carry them into the bucket");
        }
        let doubtful = filled.values.iter().filter(|value| value.contains('?')).collect_vec();
        let functions = document.resources().filter(|it| is_function(it.kind) && !doubtful.is_empty());
        let read = |name: &String| self.seen.function(&self.place(name), Qualifier::Latest);
        let functions = all(functions.filter_map(|it| physical.get(it.id)).map(read))?;
        for (variable, value) in functions.into_iter().flatten().flat_map(|it| &it.content.settings.environment) {
            let mangled = value.expose().replace(|c: char| !c.is_ascii(), "?");
            if doubtful.iter().any(|it| mangled.contains(*it) && !value.expose().contains(*it)) {
                return refuse(&format!("CloudFormation gives `?` for some characters of {variable}"));
            }
        }
        Ok(())
    }

    fn give_parameters(&self, document: &Document, variables: &Variables, live: &LiveStack, described: &mut Described) {
        let mut given = BTreeMap::new();
        for (name, declared) in document.parameters() {
            // Unless both are shown, what stands for the name of an SSM parameter is its value.
            let shown = live.parameters.get(name).filter(|it| !declared.from_ssm || it.resolved.is_some());
            let value = shown.map(|it| it.value.expose());
            let is_variable = !declared.from_ssm && variables.are_fed_by(name);
            if declared.no_echo || is_variable && !self.selection.with_values {
                described.ignored.push(format!("parameters.{name}"));
            } else if value != declared.default.as_deref() {
                given.extend(value.map(|value| (name, value)));
            }
        }
        set(&mut described.entry, "parameters", &given);
    }
}

fn require_adoptable(live: &LiveStack, name: &str) -> Decided<()> {
    let refuse = |why: String, hint: &str| fail(Problem::new(Reason::NotOwned, format!("{name} {why}")).hint(hint));
    match (&live.root, live.status.standing()) {
        (Some(root), _) => refuse(
            format!("is nested in {}", stack_name(root)),
            "import that stack instead; nested functions cannot be detached",
        ),
        (_, standing) if !standing.is_complete() => {
            refuse(format!("is in {}", live.status), "import it once it is at rest, and complete")
        }
        _ => Ok(()),
    }
}

fn unreadable(name: &str, why: impl std::fmt::Display) -> Problem {
    Problem::new(Reason::Refused, format!("the template of {name} cannot be analysed: {why}"))
        .hint("write its entry by hand, with `adopt: true`")
}

fn capabilities(template: &Template) -> BTreeSet<Capability> {
    // A nested template is in S3, and may need any.
    if template.document().is_some_and(|it| it.resources().any(|resource| is_stack(resource.kind))) {
        return [Capability::NamedIam, Capability::AutoExpand].into();
    }
    Interface::of(template).into_iter().flat_map(|it| it.capabilities.into_keys()).collect()
}

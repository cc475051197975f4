//! Fills in the values that stay in the live stack and out of git.

use super::goal::Goal;
use crate::Place;
use crate::cloud::{LiveStack, Qualifier};
use crate::planner::{Decided, Purpose, all, fail};
use crate::report::{Problem, Reason};
use crate::template::{Document, KEEP, fill_with, is_function, paths_of};

impl Goal<'_> {
    /// Comes after the fingerprint, so that the state holds no trace of them.
    pub(super) fn keep_values(&mut self) -> Decided<()> {
        let refuse = |why: &str| {
            let problem = Problem::new(Reason::CannotConverge, format!("{KEEP} cannot be filled in: {why}"));
            fail(problem.hint("write the value in its place, or pass it as a `NoEcho` parameter"))
        };
        let Some(live) = self.remote.stack()? else { return refuse("the stack does not exist") };
        let from = |live: Option<&str>, others: &[_]| fill_with(&self.text, live.unwrap_or_default(), others);
        let template = self.remote.template(&live.id)?;
        let mut filled = from(template, &[]);
        if filled.is_err() {
            // `import --detach` writes a template with its transforms expanded.
            filled = from(self.remote.processed(&live.id)?, &[]);
        }
        // Healing must not spell out a secret that someone has just taken out of the template.
        if filled.is_err() && matches!(self.cx.terms.purpose, Purpose::Rollout | Purpose::Return) {
            filled = from(template, &self.computed_variables(live, template.unwrap_or_default())?).or(filled);
        }
        let filled = match filled {
            Ok(filled) => filled,
            Err(place) => return refuse(&format!("the stack has no value at {place}")),
        };
        self.concealed.0.extend(filled.values.iter().map(|value| value.as_str().into()));
        self.text = filled.text;
        if self.is_inline() { Ok(()) } else { refuse("the template has more than 51,200 bytes") }
    }

    /// The kept variables that the live template computes, as from a parameter, or has moved out of `Globals`, with the
    /// values that their functions have.
    fn computed_variables(&self, live: &LiveStack, template: &str) -> Decided<Vec<(Vec<String>, String)>> {
        let (Ok(document), Some(own)) = (Document::parse(template), self.template.document()) else {
            return Ok(Vec::new());
        };
        let value = |path: Vec<String>| {
            let Some((id, name)) = variable(if document.at(&path).is_null() { own } else { &document }, &path) else {
                return Ok(None);
            };
            let Some(function) = self.remote.resources(&live.id)?.get(id) else { return Ok(None) };
            let function = self.cx.seen.function(&Place::new(self.inputs.region, function), Qualifier::Latest)?;
            let value = function.and_then(|it| it.content.settings.environment.get(name));
            Ok(value.map(|value| (path.clone(), value.expose().to_owned())))
        };
        let computed = kept_paths(&self.text)
            .into_iter()
            .filter(|path| document.at(path).is_object() || is_expanded(own, path, &document));
        Ok(all(computed.map(value))?.into_iter().flatten().collect())
    }
}

pub fn kept_paths(text: &str) -> Vec<Vec<String>> {
    if text.contains(KEEP) { paths_of(text, |_, text| text == KEEP) } else { Vec::new() }
}

/// Whether a placeholder at `path` could be filled in from a stack with this template.
pub fn can_fill(template: &Document, path: &[String]) -> bool {
    let value = template.at(path);
    value.is_string() || value.is_object() && variable(template, path).is_some()
}

/// Whether a variable from the `Globals` of `template` is with its function in `expanded`, as after SAM's transform.
pub fn is_expanded(template: &Document, path: &[String], expanded: &Document) -> bool {
    let function = variable(template, path).and_then(|(id, name)| Some((expanded.resource(id)?, name)));
    expanded.at(path).is_null()
        && function.is_some_and(|(it, name)| !it.property("Environment")["Variables"][name].is_null())
}

/// Where `path` is a whole variable: the logical id of a function that has it, and its name.
fn variable<'a>(template: &'a Document, path: &'a [String]) -> Option<(&'a str, &'a str)> {
    let mut functions = template.resources().filter(|it| is_function(it.kind));
    match Vec::from_iter(path.iter().map(String::as_str))[..] {
        ["Resources", id, "Properties", "Environment", "Variables", name] => Some((id, name)),
        ["Globals", "Function", "Environment", "Variables", name] => {
            let inherits = functions
                .find(|it| it.kind != super::FUNCTION && it.property("Environment")["Variables"][name].is_null());
            Some((inherits?.id, name))
        }
        _ => None,
    }
}

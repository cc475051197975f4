//! How a live stack differs from git, as far as can be told without a change set.

use std::collections::BTreeSet;

use super::ask::Remote;
use super::goal::{Goal, parameter_field};
use super::mark;
use crate::cloud::{LiveStack, Standing};
use crate::field::{Difference, Field};
use crate::planner::{Context, Decided, Subject, drift};
use crate::report::{Drift, Shown};
use crate::template::Document;

/// One read, unless someone else has updated the stack.
pub fn examine(cx: &Context, subject: &Subject) -> Decided<Vec<Drift>> {
    let Some(live) = (Remote { seen: cx.seen, place: subject.place() }).stack()? else {
        return Ok(vec![Drift::deleted(subject.key)]);
    };
    if live.status.standing() == Standing::Busy {
        return Ok(Vec::new());
    }
    cx.title(subject.address, subject.definition, mark(cx, subject.place())?)?;
    let goal = Goal::new(cx, subject)?;
    let mut found = goal.differences(live)?;
    found.extend(
        (goal.lags() && !cx.is_observing())
            .then(|| goal.drift("dynamicReferences", "their current values", "earlier values")),
    );
    found.extend(goal.protection(live).map(|wanted| goal.drift("terminationProtection", wanted, !wanted)));
    Ok(found)
}

impl Goal<'_> {
    /// Those that an update mends.
    pub fn differences(&self, live: &LiveStack) -> Decided<Vec<Drift>> {
        if !live.status.standing().is_complete() {
            return Ok(vec![self.drift("status", "complete", &live.status)]);
        }
        let applied = self.record().applied;
        let is_untouched = self.record().revision == live.revision();
        let mut found = Vec::new();
        if !is_untouched || applied.visible != self.content.visible {
            found.extend((!self.has_template(live)?).then(|| self.drift("template", "as in git", "another")));
            found.extend(self.parameter_differences(live));
            found.extend(self.retagging(live).drift(self.subject, &live.tags));
        }
        if let Some(wanted) = self.settings.role.as_ref().filter(|_| !self.ignored.has("role")) {
            let other = live.role.as_ref().filter(|role| *role != wanted);
            found.extend(other.map(|role| self.difference("role".into(), Some(wanted), Some(role))));
        }

        let is_secret = |name: &&String| self.is_no_echo(name) && !self.ignores_parameter(name);
        let secret = live.parameters.keys().find(is_secret).filter(|_| !is_untouched && applied.visible.is_some());
        if applied.hidden != self.content.hidden && !self.cx.is_observing() {
            found.push(Drift::new(self.subject.key, "parameters", Shown::Hidden, Shown::Hidden));
        } else if let Some(name) = secret.filter(|_| found.is_empty()) {
            let unknown = Shown::text("unknown since an update outside git");
            found.push(Drift::new(self.subject.key, parameter_field(name).as_str(), Shown::Hidden, unknown));
        }
        Ok(found)
    }

    /// Whether a value that the template reads by itself has changed since the last update.
    pub fn lags(&self) -> bool {
        self.content.dynamic != self.record().applied.dynamic
    }

    /// What termination protection must become. Protection that git never asked for is someone else's, and stays.
    pub fn protection(&self, live: &LiveStack) -> Option<bool> {
        let wanted = self.settings.termination_protection;
        let is_managed = (wanted || self.record().protected) && !self.ignored.has("terminationProtection");
        (is_managed && live.protected != wanted).then_some(wanted)
    }

    /// The names of the parameters whose values are known to change.
    pub fn changed_parameters<'a>(&'a self, live: &'a LiveStack) -> impl Iterator<Item = &'a str> {
        let names: BTreeSet<&str> =
            live.parameters.keys().chain(self.settings.parameters.keys()).map(String::as_str).collect();
        names.into_iter().filter(|name| !self.is_no_echo(name) && !self.ignores_parameter(name)).filter(|name| {
            let is_typed = self.declared.get(name).is_some_and(|declared| declared.from_ssm);
            match live.parameters.get(*name) {
                // Which name it was given is not shown.
                Some(found) if is_typed && found.resolved.is_none() => false,
                found => found.map(|found| found.value.expose()) != self.argument(name),
            }
        })
    }

    fn parameter_differences(&self, live: &LiveStack) -> Vec<Drift> {
        let found = |name: &str| live.parameters.get(name).map(|found| found.value.expose());
        let difference = |name| self.difference(parameter_field(name), self.argument(name), found(name));
        self.changed_parameters(live).map(difference).collect()
    }

    pub fn has_template(&self, live: &LiveStack) -> Decided<bool> {
        let Some(found) = self.remote.template(&live.id)? else { return Ok(false) };
        // GetTemplate may give `?` for every character outside ASCII.
        let mangled = self.text.replace(|c: char| !c.is_ascii(), "?");
        let is_ours = self.record().applied.visible == self.content.visible || self.record().revision.is_none();
        let found_document = || Document::parse(found).ok();
        let equals = |text: &str| text == found || found_document().is_some_and(|it| Document::parse(text) == Ok(it));
        Ok(equals(&self.text) || is_ours && mangled != self.text && equals(&mangled))
    }

    fn difference(&self, field: Field, wanted: Option<impl ToString>, found: Option<impl ToString>) -> Drift {
        let (wanted, found) = (wanted.map(|it| it.to_string()), found.map(|it| it.to_string()));
        drift(self.subject.key, &self.stack.settings.written(), Difference { field, wanted, found })
    }

    fn drift(&self, field: &str, wanted: impl ToString, found: impl ToString) -> Drift {
        Drift::new(self.subject.key, field, Shown::text(wanted), Shown::text(found))
    }
}

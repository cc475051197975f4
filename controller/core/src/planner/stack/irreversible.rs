//! What an update of a stack does that no other can undo.

use std::collections::BTreeSet;

use super::changes::ResourceChange;
use super::goal::Goal;
use super::kept::{can_fill, kept_paths};
use super::parting::DETACHED;
use crate::cloud::{Effect, LiveStack};
use crate::planner::{Decided, Purpose};
use crate::report::{Problem, Reason};
use crate::state::Irreplaceable;
use crate::template::Document;

/// Tools retain these at every deploy, and another one is as good.
const VERSIONS: [&str; 3] = ["AWS::Lambda::Version", "AWS::Lambda::LayerVersion", "AWS::Serverless::LayerVersion"];

impl Goal<'_> {
    /// The values that the live stack has and git does not.
    pub fn irreplaceable(&self, live: &LiveStack) -> BTreeSet<Irreplaceable> {
        let mut found = self.record().irreplaceable.clone();
        if self.record().revision != live.revision() {
            let ignored = live.parameters.keys().filter(|name| self.ignores_parameter(name));
            found.extend(ignored.cloned().map(Irreplaceable::Parameter));
        }
        found
    }

    /// The same, once the stack is as git has it.
    pub fn irreplaceable_once_deployed(&self, live: &LiveStack) -> BTreeSet<Irreplaceable> {
        let is_ignored = |name: &String| live.parameters.contains_key(name) && self.ignores_parameter(name);
        let mut found = self.irreplaceable(live);
        found.retain(|it| matches!(it, Irreplaceable::Parameter(name) if is_ignored(name)));
        found.extend(kept_paths(&self.template.text).into_iter().map(Irreplaceable::Value));
        found
    }

    /// Whether git's template has it.
    pub fn has(&self, part: &Irreplaceable) -> bool {
        self.template.document().is_some_and(|document| match part {
            Irreplaceable::Value(path) => can_fill(document, path),
            part => part.is_needed_by(document, |_| false),
        })
    }

    /// What these changes drop for good.
    pub fn dropping(&self, live: &LiveStack, changes: &[ResourceChange]) -> BTreeSet<Irreplaceable> {
        let retained = changes.iter().filter(|it| it.effect == Effect::Remove && !it.discards);
        let retained = retained.filter(|it| !VERSIONS.contains(&it.resource_type.as_str()));
        let retained: BTreeSet<&String> = retained.map(|it| &it.logical_id).collect();
        let leaves_with_its_resource = |part: &Irreplaceable| matches!(part, Irreplaceable::Value(path) if path.get(1).is_some_and(|id| retained.contains(id)));
        let mut dropped = self.irreplaceable(live);
        dropped.retain(|part| self.template.document().is_some() && !self.has(part) && !leaves_with_its_resource(part));
        // What a failed rollout added and its return leaves behind is nothing that an earlier release needs.
        if self.cx.terms.purpose == Purpose::Rollout {
            dropped.extend(retained.into_iter().cloned().map(Irreplaceable::Resource));
        }
        dropped
    }

    /// What the update loses that its change set does not show as a loss. Each reads after "needs an approval to".
    pub fn unlisted_losses(&self, live: &LiveStack, changes: &[ResourceChange]) -> Decided<Vec<String>> {
        let stack = self.subject.address;
        let values = self.dropping(live, changes).into_iter().filter(|it| !matches!(it, Irreplaceable::Resource(_)));
        let mut losses: Vec<String> =
            values.map(|it| format!("drop {it} from {stack}, which git does not hold")).collect();
        if self.is_adopting(live) {
            let lost = self.original(live)?.and_then(|original| original.lost);
            losses.extend(lost.map(|what| format!("overwrite {what} in {stack}, which git does not hold")));
            let mangled = self.mangled(live, changes)?.into_iter();
            losses.extend(mangled.map(|it| format!("write `?` where {it} in {stack} has characters outside ASCII")));
        }
        Ok(losses)
    }

    /// What git's template counts on, and the stack has dropped. Each reads after "needs an approval to".
    pub fn returning(&self, live: &LiveStack) -> Decided<Vec<String>> {
        let (stack, mut losses) = (self.subject.address, Vec::new());
        let is_given = |name: &str| self.settings.parameters.contains_key(name);
        let is_needed =
            |part: &&Irreplaceable| self.template.document().is_some_and(|it| part.is_needed_by(it, is_given));
        for part in self.record().dropped.iter().filter(is_needed) {
            match part {
                Irreplaceable::Resource(id) if !self.remote.resources(&live.id)?.contains_key(id) => {
                    losses
                        .push(format!("create {id} in {stack} again, though the one that it retained was not deleted"));
                }
                Irreplaceable::Parameter(name) if !live.parameters.contains_key(name) => {
                    losses.push(format!("give the parameter {name} of {stack} its default, as its value is gone"));
                }
                _ => {}
            }
        }
        Ok(losses)
    }

    /// GetTemplate may give `?` for each character outside ASCII. Where git has a property just as that shows it, and
    /// CloudFormation still finds it changed, git has the `?` for real.
    fn mangled(&self, live: &LiveStack, changes: &[ResourceChange]) -> Decided<Vec<String>> {
        if !self.text.contains('?') || self.changed_parameters(live).next().is_some() {
            return Ok(Vec::new());
        }
        let shown = [self.remote.template(&live.id)?, self.remote.processed(&live.id)?];
        let shown: Vec<Document> = shown.into_iter().filter_map(|text| Document::parse(text?).ok()).collect();
        let Ok(sent) = Document::parse(&self.text) else { return Ok(Vec::new()) };
        let properties = changes.iter().filter(|it| it.effect != Effect::Add && it.effect != Effect::Remove);
        let properties = properties.flat_map(|it| it.properties.iter().map(move |name| (&it.logical_id, name)));
        let is_mangled = |(id, name): &(&String, &String)| {
            let path = ["Resources", id, "Properties", name];
            let value = sent.at(&path);
            *name != "Tags" && value.to_string().contains('?') && shown.iter().any(|it| it.at(&path) == value)
        };
        Ok(properties.filter(is_mangled).map(|(id, name)| format!("{id}.{name}")).collect())
    }

    /// No approval lets the second step of `import --detach` delete a function that the first was to retain.
    pub fn skipped_retention(&self, changes: &[ResourceChange]) -> Option<Problem> {
        let detached = self.template.document()?["Metadata"][DETACHED].as_array()?;
        let is_deleted = |it: &&ResourceChange| it.effect == Effect::Remove && it.discards;
        let deleted = changes.iter().filter(is_deleted).find(|it| detached.iter().any(|id| *id == it.logical_id))?;
        let message =
            format!("this would delete {}, which is to be detached and is not retained yet", deleted.logical_id);
        let hint = "first deploy the template that retains it, in a commit of its own";
        Some(Problem::new(Reason::CannotConverge, message).hint(hint))
    }
}

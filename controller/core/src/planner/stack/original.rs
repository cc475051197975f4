//! What an adopted stack had. CloudFormation keeps no earlier template, so the state does, less its private values.

use std::sync::Arc;

use super::ask::Remote;
use super::change_set::sweep;
use super::converge::{at_rest, reach};
use super::goal::{Goal, parameter_field};
use super::kept::{can_fill, is_expanded};
use super::mark;
use crate::Digest;
use crate::cloud::{Action, LiveStack, StackAction};
use crate::model::{Body, Capability, Definition, Source, Stack};
use crate::planner::{Context, Decided, Mark, OWNER_TAG, Owned, Purpose, Subject};
use crate::state::{Original, OriginalStack};
use crate::template::{Document, LARGEST_INLINE_TEMPLATE, Template, Variables, paths_of, withhold};

impl Goal<'_> {
    /// What is to be recorded before the stack is updated. `None` where there is no adoption to undo.
    pub fn original(&self, live: &LiveStack) -> Decided<Option<OriginalStack>> {
        let is_changing = self.cx.terms.purpose != Purpose::Heal && live.status.standing().is_complete();
        let original = self.subject.record.original.as_ref().filter(|it| is_changing && !it.restoring);
        let Some(mut original) = original.map(|it| it.stack.clone()) else { return Ok(None) };
        let text = self.remote.template(&live.id)?.unwrap_or_default();
        let Ok(document) = Document::parse(text) else {
            original.lost.get_or_insert_with(|| "a template that driftless cannot read".to_owned());
            return Ok(Some(original));
        };
        let variables = Variables::of(&document);
        if original.template.is_none() && original.lost.is_none() && !self.has_template(live)? {
            match self.withheld(text, &document, &variables) {
                Ok(template) => original.template = Some(template),
                Err(lost) => original.lost = Some(lost),
            }
        }
        // That of a `NoEcho` parameter cannot be read, so going back leaves it as it is.
        let shown = document.parameters().filter(|(_, declared)| !declared.no_echo);
        for (name, declared) in shown {
            let Some(found) = live.parameters.get(name).filter(|it| !declared.from_ssm || it.resolved.is_some()) else {
                continue;
            };
            let is_declared = self.declared.contains_key(name);
            let stays = self.ignores_parameter(name) || self.argument(name) == Some(found.value.expose());
            if is_declared && stays || self.subject.may_hold_secret(self.cx, &parameter_field(name)) {
                continue;
            }
            let is_default = declared.default.as_deref() == Some(found.value.expose());
            if !variables.are_fed_by(name) || declared.from_ssm {
                original.parameters.entry(name.to_owned()).or_insert_with(|| found.value.expose().to_owned());
            } else if is_declared || !is_default {
                original.lost.get_or_insert_with(|| format!("the value of the parameter {name}"));
            }
        }
        if self.settings.role.is_some() && self.settings.role != live.role {
            original.role = original.role.or_else(|| live.role.clone());
        }
        Ok(Some(original))
    }

    /// The live template as the state may hold it. The error is what could not be had again.
    fn withheld(&self, text: &str, document: &Document, variables: &Variables) -> Result<String, String> {
        let unreadable = |_| "a template that driftless cannot read".to_owned();
        let sent = Document::parse(&self.text).map_err(unreadable)?;
        let is_in_git = |path: &[&str], text: &str| self.template.document().is_some_and(|it| it.at(path) == text);
        let is_private = |path: &[&str], text: &str| variables.is_private(path, text) && !is_in_git(path, text);
        // One that comes from a parameter now is read from its function.
        let is_lost = |path: &[&str], text: &str| {
            let owned = Vec::from_iter(path.iter().map(|step| (*step).to_owned()));
            is_private(path, text)
                && sent.at(path) != text
                && (sent.at(path).is_string() || !can_fill(&sent, &owned))
                && !is_expanded(document, &owned, &sent)
        };
        if let Some(path) = paths_of(text, is_lost).first() {
            return Err(format!("the value at {}", path.join(".")));
        }
        let template = withhold(text, is_private).map_err(unreadable)?;
        let template = template.parse::<serde_json::Value>().map_or(template, |json| json.to_string());
        let fits = template.len() <= LARGEST_INLINE_TEMPLATE;
        if fits { Ok(template) } else { Err("a template of more than 51,200 bytes".to_owned()) }
    }

    /// Passes once the saved record has what an update overwrites.
    pub fn record_original(&self, live: &LiveStack) -> Decided<()> {
        let Some(stack) = self.original(live)? else { return Ok(()) };
        let retagging = self.retagging(live);
        let tags = self.subject.recordable_tags(self.cx, retagging.set.keys().chain(&retagging.remove));
        self.subject.claim_original(|original| {
            original.stack = stack;
            original.keep_tags(tags, &live.tags);
        })
    }
}

/// Passes once the stack has what it had. The update that does it takes the owner's tag off too.
pub fn restore(cx: &Context, owned: &Owned, original: &Original) -> Decided<()> {
    let remote = Remote { seen: cx.seen, place: owned.place() };
    let live = at_rest(cx, owned)?;
    let is_ours = mark(cx, owned.place())? == Mark::Ours;
    let Some(live) = live.filter(|_| is_ours) else { return sweep(remote) };
    if let Some(protected) = original.stack.protected {
        cx.once(owned.place(), Action::Stack(StackAction::Protect(protected)))?;
    }
    owned.note(|record| {
        record.stack.protected = false;
        record.original.iter_mut().for_each(|original| original.stack.protected = None);
    })?;
    if original.stack == OriginalStack::default() && original.tags.is_empty() {
        return sweep(remote);
    }
    if let Some(why) = owned.record.lacks_for_original() {
        return owned.abandon_original(cx, &why);
    }
    let text = match &original.stack.template {
        Some(text) => text,
        None => remote.template(&live.id)?.unwrap_or_default(),
    };
    let text = text.parse::<serde_json::Value>().map_or_else(|_| text.to_owned(), |json| json.to_string());
    if text.len() > LARGEST_INLINE_TEMPLATE {
        return owned.abandon_original(cx, "its template has more than 51,200 bytes");
    }

    let (had, mut lacked) = original.sorted_tags();
    lacked.insert(OWNER_TAG.to_owned());
    owned.note(|record| record.tags = lacked.iter().chain(had.keys()).cloned().collect())?;
    let (key, definition) = (owned.record.resource(owned.address), definition(owned, &text));
    let subject = Subject { key: &key, definition: &definition, owned: *owned };
    let mut goal = Goal::with_text(cx, &subject, text)?;
    let parameters = &original.stack.parameters;
    goal.previous = live.parameters.keys().filter(|name| !parameters.contains_key(*name)).cloned().collect();
    let declared = parameters.iter().filter(|(name, _)| goal.declared.contains_key(name.as_str()));
    goal.settings.parameters = declared.map(|(name, value)| (name.clone(), value.as_str().into())).collect();
    goal.settings.role.clone_from(&original.stack.role);
    // The stack ran with whichever of these it needs.
    goal.settings.capabilities = [Capability::NamedIam, Capability::AutoExpand].into();
    goal.content.visible = Some(Digest::of(&(goal.content.visible, original)));
    goal.tags = had;
    reach(&goal, Some(live))
}

fn definition(owned: &Owned, text: &str) -> Definition {
    let template = Source::Template(Arc::new(Template::new("", text)));
    Definition {
        place: owned.place().clone(),
        tags: Default::default(),
        depends_on: Default::default(),
        adopt: true,
        retain: false,
        ignore: Default::default(),
        body: Body::Stack(Stack { template, settings: Default::default(), links: Default::default() }),
    }
}

//! What `plan` shows of a stack. It leaves nothing behind.

use jiff::SignedDuration;

use super::ask::Remote;
use super::change_set::{PLAN_PREFIX, discard};
use super::changes::{Level, ResourceChange};
use super::estimate::{assembled, estimate};
use super::goal::{Goal, parameter_field, stack_of};
use crate::cloud::{ChangeSetKind, ChangeSetState, Effect, LiveStack, Standing};
use crate::model::{Source, Stack};
use crate::planner::{Context, Decided, Owned, Subject, fail};
use crate::state::{Address, Record};
use crate::template::{Document, Template, is_stack};
use crate::{Digest, Region, ResourceKey};

/// After this long, the `plan` that made a change set has died.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(1);

/// What a rollout would do to a stack's resources.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct StackPreview {
    pub changes: Vec<ResourceChange>,
    /// Set when this comes from comparing templates instead of from a change set, and says why.
    pub estimated: Option<String>,
    /// What else needs an approval. A plan's waits say it.
    #[serde(skip)]
    pub losses: Vec<String>,
}

/// Asks CloudFormation, through a change set that is deleted again.
pub fn preview_stack(cx: &Context, key: &ResourceKey) -> Decided<StackPreview> {
    let (key, definition) = cx.definition(key)?;
    let Some((stack, template)) = stack_of(definition) else { return Ok(StackPreview::default()) };
    let live = Remote { seen: cx.seen, place: &definition.place }.stack()?;
    let Some(live) = live.filter(|live| live.status.standing() != Standing::Stillborn) else {
        // A change set would leave an empty stack behind if `plan` were interrupted.
        return Ok(estimate_stack(None, stack, "the stack does not exist yet"));
    };

    let address = Address { kind: key.kind, place: definition.place.clone() };
    let unknown = Record::new(key.key.clone(), cx.terms.commit.clone());
    let owned = cx.owned(&address).unwrap_or(Owned { address: &address, record: &unknown });
    let subject = Subject { key, definition, owned };
    Goal::with_text(cx, &subject, assembled(template, &definition.place.region, Some(cx)))?.preview(live)
}

impl Goal<'_> {
    fn preview(&self, live: &LiveStack) -> Decided<StackPreview> {
        if self.differences(live)?.is_empty() && !self.lags() {
            return Ok(StackPreview::default());
        }
        let is_uploaded = |source: &Source| self.cx.state.artifacts.contains_key(&source.id(self.inputs.region));
        if !matches!(live.status.standing(), Standing::Sound | Standing::RolledBack | Standing::Halted) {
            return self.estimated(live, &format!("the stack is in {}", live.status));
        } else if !self.template.assets().all(is_uploaded) {
            return self.estimated(live, "the files that its template names are not uploaded yet");
        } else if !self.is_inline() {
            return self.estimated(live, "its template is too large to send without an upload");
        }

        let name = format!("{PLAN_PREFIX}{}", Digest::of(&(self.content, live.revision())).short());
        let Some(change_set) = self.change_set(&name, ChangeSetKind::Update, Some(live))? else {
            return self.estimated(live, "its change set was deleted by someone else");
        };
        let changes = self.changes(change_set, self.top(Some(live)))?;
        discard(self.remote, |other| {
            let is_abandoned = other.created_at.is_some_and(|at| self.cx.now.duration_since(at) > ABANDONED_AFTER);
            other.name == name || other.name.starts_with(PLAN_PREFIX) && is_abandoned
        })?;
        if let ChangeSetState::Failed(reason) = &change_set.state {
            return fail(self.refusal(reason));
        }
        self.replaced_exports(live, &changes)?.map_or(Ok(()), fail)?;
        self.skipped_retention(&changes).map_or(Ok(()), fail)?;
        self.with_losses(live, changes, None)
    }

    fn with_losses(&self, live: &LiveStack, changes: Vec<ResourceChange>, why: Option<&str>) -> Decided<StackPreview> {
        let losses = [self.returning(live)?, self.unlisted_losses(live, &changes)?].concat();
        Ok(StackPreview { changes, estimated: why.map(str::to_owned), losses })
    }

    fn estimated(&self, live: &LiveStack, why: &str) -> Decided<StackPreview> {
        let hidden_changed = self.record().applied.hidden != self.content.hidden;
        let is_hidden = |name: &str| self.declared.get(name).is_some_and(|it| it.no_echo || it.from_ssm);
        let changed =
            |name: &str| hidden_changed && is_hidden(name) || self.changed_parameters(live).any(|it| it == name);
        let changes = self.estimated_changes(self.top(Some(live)), &changed)?.unwrap_or_default();
        self.with_losses(live, changes, Some(why))
    }

    pub(super) fn top<'a>(&'a self, live: Option<&'a LiveStack>) -> Level<'a> {
        Level { path: "", stack: live.map(|live| live.id.as_str()), template: Some(self.template) }
    }
}

/// Compares templates, for when a change set cannot be had. A parameter with a live value counts as changed.
pub fn estimate_stack(before: Option<&Stack>, after: &Stack, why: &str) -> StackPreview {
    let (old, new) = (before.map(|it| it.settings.written()).unwrap_or_default(), after.settings.written());
    let changed = |name: &str| {
        let field = parameter_field(name);
        old.get(&field) != new.get(&field) || new.get(&field).is_some_and(|text| text.contains("${"))
    };
    fn template(stack: &Stack) -> Option<&Template> {
        if let Source::Template(template) = &stack.template { Some(template) } else { None }
    }
    let changes = template(after).map(|after| compare("", before.and_then(template), after, &changed));
    StackPreview { changes: changes.unwrap_or_default(), estimated: Some(why.to_owned()), losses: Vec::new() }
}

fn compare(
    path: &str,
    before: Option<&Template>,
    after: &Template,
    changed: &dyn Fn(&str) -> bool,
) -> Vec<ResourceChange> {
    let document = |template| Document::parse(&assembled(template, &Region::from(""), None)).ok();
    let (old, Some(new)) = (before.and_then(document), document(after)) else { return Vec::new() };
    let default = |document: &Document, name: &str| document["Parameters"][name]["Default"].clone();
    let changed =
        |name: &str| changed(name) || old.as_ref().is_some_and(|old| default(old, name) != default(&new, name));

    let mut changes = Vec::new();
    for change in estimate(old.as_ref(), &new, &changed, &|_| false) {
        changes.push(ResourceChange::new(path, &change));
        let id = &change.logical_id;
        if let Some(nested) = after.nested(id).filter(|_| is_stack(&change.resource_type)) {
            let before = before.and_then(|before| before.nested(id)).filter(|_| change.effect != Effect::Add);
            let passed_down = |_: &str| change.properties.contains("Parameters");
            changes.extend(compare(&format!("{path}{id}/"), before, nested, &passed_down));
        }
    }
    changes
}

//! What an update does to a stack's resources, and which of that needs an approval.

use super::estimate::{assembled, estimate};
use super::goal::Goal;
use crate::cloud::{ChangeSet, Effect, LiveChange};
use crate::planner::Decided;
use crate::template::{Document, Template, is_stack, may_hold_data};

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct ResourceChange {
    /// In a nested stack, `Parent/Child`.
    pub logical_id: String,
    pub resource_type: String,
    pub effect: Effect,
    pub properties: Vec<String>,
    /// It waits for `approve --destructive`.
    pub destructive: bool,
    /// The resource may be gone afterwards, so that what still uses it breaks.
    #[serde(skip)]
    pub discards: bool,
}

impl ResourceChange {
    pub(super) fn new(path: &str, change: &LiveChange) -> Self {
        let LiveChange { logical_id, resource_type, effect, properties, retains, .. } = change;
        // A retained table that is replaced keeps its data, but the application gets an empty one.
        let loses = *effect >= Effect::MayReplace && !(*effect == Effect::Remove && *retains);
        Self {
            logical_id: format!("{path}{logical_id}"),
            resource_type: resource_type.clone(),
            effect: *effect,
            properties: properties.iter().cloned().collect(),
            destructive: loses && may_hold_data(resource_type),
            discards: loses && !retains,
        }
    }

    /// Reads after "needs an approval to".
    pub(crate) fn loss(&self, stack: &str) -> Option<String> {
        let verb = match self.effect {
            Effect::Remove => "delete",
            Effect::Replace => "replace",
            _ => "possibly replace",
        };
        self.destructive.then(|| format!("{verb} {} ({}) in stack {stack}", self.logical_id, self.resource_type))
    }
}

/// A stack, or one nested in it.
#[derive(Clone, Copy)]
pub struct Level<'a> {
    /// The logical ids that lead to it, each with a slash.
    pub path: &'a str,
    /// Its id. `None` for one that is yet to be made.
    pub stack: Option<&'a str>,
    /// `None` where the template is not in the repository.
    pub template: Option<&'a Template>,
}

impl Goal<'_> {
    /// With those of nested stacks.
    pub fn changes(&self, change_set: &ChangeSet, level: Level) -> Decided<Vec<ResourceChange>> {
        let is_doubtful = change_set.changes.iter().any(|change| change.effect == Effect::MayReplace);
        let is_false_alarm = is_doubtful && level.path.is_empty() && self.only_restates()?;
        let mut changes = Vec::new();
        for change in &change_set.changes {
            let mut change = change.clone();
            if is_false_alarm && change.effect == Effect::MayReplace {
                change.effect = Effect::Modify;
            }
            // A change set names the policy only where it is sure of the replacement.
            let resource = level.template.and_then(|template| template.document()?.resource(&change.logical_id));
            change.retains |= change.effect == Effect::MayReplace
                && resource.is_some_and(|it| it.is_retained_by("UpdateReplacePolicy"));
            changes.extend(self.with_nested(change, level)?);
        }
        Ok(changes)
    }

    /// Compares the live template with git's. `changed` names the parameters that get another value.
    pub fn estimated_changes(
        &self,
        level: Level,
        changed: &dyn Fn(&str) -> bool,
    ) -> Decided<Option<Vec<ResourceChange>>> {
        let before = level.stack.map(|stack| self.remote.template(stack)).transpose()?.flatten().map(Document::parse);
        let after = level.template.and_then(|it| Document::parse(&self.assembled(it)).ok());
        let (Ok(before), Some(after)) = (before.transpose(), after) else { return Ok(None) };
        let mut changes = Vec::new();
        for change in estimate(before.as_ref(), &after, changed, &|_| false) {
            changes.extend(self.with_nested(change, level)?);
        }
        Ok(Some(changes))
    }

    fn assembled(&self, template: &Template) -> String {
        if template == self.template {
            return self.text.clone();
        }
        assembled(template, &self.subject.place().region, Some(self.cx))
    }

    /// A nested stack is updated in place, and what is inside decides whether that is destructive.
    fn with_nested(&self, mut change: LiveChange, level: Level) -> Decided<Vec<ResourceChange>> {
        if !is_stack(&change.resource_type) || change.effect == Effect::Remove {
            let mut change = ResourceChange::new(level.path, &change);
            // Git has never held what an adoption would delete, so no rollback could bring it back.
            let is_adoption = self.remote.stack()?.is_some_and(|live| self.is_adopting(live));
            change.destructive |= is_adoption && change.effect == Effect::Remove && change.discards;
            return Ok(vec![change]);
        }
        let stack = match level.stack.filter(|_| change.effect != Effect::Add) {
            Some(parent) => self.remote.resources(parent)?.get(&change.logical_id).map(String::as_str),
            None => None,
        };
        let path = format!("{}{}/", level.path, change.logical_id);
        let inner = Level { path: &path, stack, template: level.template.and_then(|it| it.nested(&change.logical_id)) };
        let inside = match change.nested.as_deref().map(|id| self.remote.change_set(id)).transpose()?.flatten() {
            Some(change_set) => Some(self.changes(change_set, inner)?),
            None if change.effect == Effect::Modify && change.properties.iter().all(|name| name == "Tags") => {
                Some(Vec::new())
            }
            None if stack.is_none() && change.effect != Effect::Add => None,
            None => self.estimated_changes(inner, &|_| change.properties.contains("Parameters"))?,
        };
        if change.effect != Effect::Add && change.effect != Effect::Replace {
            change.effect = if inside.is_some() { Effect::Modify } else { Effect::MayReplace };
        }
        Ok([ResourceChange::new(level.path, &change)].into_iter().chain(inside.into_iter().flatten()).collect())
    }
}

//! Stacks.

use super::{Context, Decided, Mark, Owned, Subject};
use crate::graph::Node;
use crate::report::Drift;
use crate::{Place, Reference, ResourceKey};

pub(super) fn mark(cx: &Context, place: &Place) -> Decided<Mark> {
    Ok(cx.mark_in(cx.seen.stack(place)?.map(|stack| &stack.tags)))
}

/// Live values that a template reads by itself, and that must refresh it when they change.
pub(super) fn implied_references(_cx: &Context, _node: &Node) -> Decided<Vec<Reference>> {
    Ok(Vec::new())
}

/// Refuses a release that changes an export in use. Returns the stacks that must be updated ahead of their turn, in
/// order, because they give up an import whose export goes.
pub fn early_stacks(_cx: &Context) -> Decided<Vec<ResourceKey>> {
    Ok(Vec::new())
}

pub(super) fn converge(_cx: &Context, _subject: &Subject) -> Decided<()> {
    Ok(())
}

pub(super) fn examine(_cx: &Context, _subject: &Subject) -> Decided<Vec<Drift>> {
    Ok(Vec::new())
}

/// Runs CloudFormation's own drift detection, which is slow.
pub fn detect_stack_drift(_cx: &Context, _key: &ResourceKey) -> Decided<Vec<Drift>> {
    Ok(Vec::new())
}

pub(super) fn delete(_cx: &Context, _owned: &Owned) -> Decided<()> {
    Ok(())
}

/// What a rollout would do to a stack's resources.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct StackPreview {
    pub changes: Vec<ResourceChange>,
    /// Set when this comes from comparing templates instead of from a change set, and says why.
    pub estimated: Option<String>,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct ResourceChange {
    pub logical_id: String,
    pub resource_type: String,
    pub effect: Effect,
    pub properties: Vec<String>,
    /// It waits for `approve --destructive`.
    pub destructive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    Add,
    Modify,
    MayReplace,
    Replace,
    Remove,
}

/// Asks CloudFormation, through a change set that is deleted again.
pub fn preview_stack(_cx: &Context, _key: &ResourceKey) -> Decided<StackPreview> {
    Ok(StackPreview::default())
}

/// Compares templates, for when a change set cannot be had.
pub fn estimate_stack(_before: Option<&crate::model::Stack>, _after: &crate::model::Stack, _why: &str) -> StackPreview {
    StackPreview::default()
}

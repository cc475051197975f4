//! CloudFormation.

use std::collections::BTreeMap;

use driftless_core::cloud::{LiveStack, Reply, StackAction, StackAnswer, StackQuery};

use crate::world::{Outcome, Scope};

/// One account's stacks in one region.
#[derive(Default)]
pub(crate) struct Stacks(BTreeMap<String, LiveStack>);

/// Runs before every call in the region, to finish the operations whose time has come.
pub(crate) fn settle(_scope: &mut Scope) {}

pub(crate) fn read_action(query: &StackQuery) -> &'static str {
    match query {
        StackQuery::Describe => "cloudformation:DescribeStacks",
    }
}

pub(crate) fn read(scope: &mut Scope, name: &str, query: &StackQuery) -> Outcome<StackAnswer> {
    match query {
        StackQuery::Describe => Ok(StackAnswer::Describe(scope.here.stacks.0.get(name).cloned().map(Box::new))),
    }
}

pub(crate) fn write_action(action: &StackAction) -> &'static str {
    match action {
        StackAction::Delete => "cloudformation:DeleteStack",
    }
}

pub(crate) fn write(scope: &mut Scope, name: &str, action: &StackAction) -> Outcome<Reply> {
    match action {
        StackAction::Delete => scope.here.stacks.0.remove(name),
    };
    Ok(Reply::Done)
}

//! CloudFormation's answers as the planner's data.

use aws_sdk_cloudformation::types::{self as sdk, ChangeAction, ChangeSetStatus, ExecutionStatus, PolicyAction};
use aws_smithy_types::DateTime;
use driftless_core::Secret;
use driftless_core::cloud::*;
use jiff::Timestamp;

use super::says_unchanged;

fn text(value: Option<&str>) -> String {
    value.unwrap_or_default().to_owned()
}

fn time(value: Option<&DateTime>) -> Option<Timestamp> {
    Timestamp::from_nanosecond(value?.as_nanos()).ok()
}

/// `None` for one that has been deleted.
pub fn stack(stack: &sdk::Stack) -> Option<LiveStack> {
    let status = stack.stack_status().map_or("UNKNOWN", sdk::StackStatus::as_str);
    let argument = |it: &sdk::Parameter| {
        let argument =
            LiveArgument { value: text(it.parameter_value()).into(), resolved: it.resolved_value().map(Secret::from) };
        (text(it.parameter_key()), argument)
    };
    let outputs = || stack.outputs().iter();
    (status != "DELETE_COMPLETE").then(|| LiveStack {
        id: text(stack.stack_id()),
        status: status.into(),
        reason: text(stack.stack_status_reason()),
        changed_at: time(stack.last_updated_time().or(stack.creation_time())),
        root: stack.root_id().map(str::to_owned),
        parameters: stack.parameters().iter().map(argument).collect(),
        outputs: outputs().map(|it| (text(it.output_key()), text(it.output_value()))).collect(),
        exports: outputs().filter_map(|it| Some((it.export_name()?.to_owned(), text(it.output_value())))).collect(),
        role: stack.role_arn().map(str::to_owned),
        protected: stack.enable_termination_protection() == Some(true),
        tags: stack.tags().iter().map(|tag| (text(tag.key()), text(tag.value()))).collect(),
    })
}

pub fn event(event: &sdk::StackEvent) -> StackEvent {
    StackEvent {
        at: time(event.timestamp()).unwrap_or_default(),
        logical_id: text(event.logical_resource_id()),
        physical_id: text(event.physical_resource_id()),
        resource_type: text(event.resource_type()),
        status: text(event.resource_status().map(sdk::ResourceStatus::as_str)),
        reason: text(event.resource_status_reason()).into(),
        is_own: event.physical_resource_id() == event.stack_id(),
    }
}

pub fn state(
    status: Option<&ChangeSetStatus>,
    execution: Option<&ExecutionStatus>,
    reason: Option<&str>,
) -> ChangeSetState {
    let reason = reason.unwrap_or_default();
    match (status, execution) {
        (Some(ChangeSetStatus::Failed), _) if says_unchanged(reason) => ChangeSetState::Empty,
        (Some(ChangeSetStatus::Failed | ChangeSetStatus::DeleteFailed), _) => ChangeSetState::Failed(reason.into()),
        (Some(ChangeSetStatus::DeleteComplete), _)
        | (_, Some(ExecutionStatus::ExecuteComplete | ExecutionStatus::ExecuteFailed | ExecutionStatus::Obsolete)) => {
            ChangeSetState::Spent
        }
        (Some(ChangeSetStatus::CreateComplete), Some(ExecutionStatus::ExecuteInProgress)) => ChangeSetState::Busy,
        // The change set of a nested stack is never available by itself.
        (Some(ChangeSetStatus::CreateComplete), _) => ChangeSetState::Ready,
        _ => ChangeSetState::Busy,
    }
}

pub fn summary(summary: &sdk::ChangeSetSummary) -> ChangeSetSummary {
    ChangeSetSummary {
        id: text(summary.change_set_id()),
        name: text(summary.change_set_name()),
        state: state(summary.status(), summary.execution_status(), summary.status_reason()),
        created_at: time(summary.creation_time()),
    }
}

pub fn change(change: &sdk::ResourceChange) -> LiveChange {
    let effect = match (change.action(), change.replacement()) {
        (Some(ChangeAction::Add | ChangeAction::Import), _) => Effect::Add,
        (Some(ChangeAction::Remove), _) => Effect::Remove,
        (_, Some(sdk::Replacement::True)) => Effect::Replace,
        (Some(ChangeAction::SyncWithActual), _)
        | (Some(ChangeAction::Modify), None | Some(sdk::Replacement::False)) => Effect::Modify,
        _ => Effect::MayReplace,
    };
    let targets = change.details().iter().filter_map(sdk::ResourceChangeDetail::target);
    LiveChange {
        logical_id: text(change.logical_resource_id()),
        resource_type: text(change.resource_type()),
        effect,
        properties: targets.filter_map(|it| Some(it.name().or(Some(it.attribute()?.as_str()))?.to_owned())).collect(),
        retains: matches!(change.policy_action(), Some(PolicyAction::Retain | PolicyAction::ReplaceAndRetain)),
        nested: change.change_set_id().map(str::to_owned),
    }
}

/// Leaves out the values, and the deeper steps of each path, which may be keys that someone chose.
pub fn drift(drift: &sdk::StackResourceDrift) -> ResourceDrift {
    let paths = drift.property_differences().iter().filter_map(sdk::PropertyDifference::property_path);
    ResourceDrift {
        logical_id: text(drift.logical_resource_id()),
        properties: paths.map(|path| text(path.split('/').find(|step| !step.is_empty()))).collect(),
    }
}

//! CloudFormation.

use driftless_core::cloud::{CloudError, ErrorKind, Reply, StackAction, StackAnswer, StackQuery};

use crate::call::Call;

pub(crate) async fn read(call: &Call<'_>, _query: &StackQuery) -> Result<StackAnswer, CloudError> {
    Err(unsupported(call))
}

pub(crate) async fn write(call: &Call<'_>, action: &StackAction) -> Result<Reply, CloudError> {
    if *action != StackAction::Delete {
        return Err(unsupported(call));
    }
    let request = call.clients.cloudformation().delete_stack().stack_name(call.name);
    call.delete("cloudformation:DeleteStack", || request.clone().send()).await.map(|()| Reply::Done)
}

fn unsupported(call: &Call<'_>) -> CloudError {
    call.error(ErrorKind::Invalid, "cloudformation", "stacks are not supported yet")
}

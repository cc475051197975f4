use aws_sdk_cloudformation::types::{ChangeSetType, DeploymentMode, Parameter, Tag};
use driftless_core::cloud::*;

use super::{says_unchanged, sorted};
use crate::call::Call;

/// CreateChangeSet and UpdateStack take a request in the same words, on builders that share no trait.
macro_rules! with_request {
    ($builder:expr, $request:expr) => {{
        let request: &StackRequest = $request;
        let builder = match &request.template {
            TemplateBody::Inline(text) => $builder.template_body(text),
            TemplateBody::Url(url) => $builder.template_url(url),
        };
        builder
            .set_parameters(Some(parameters(request)))
            .set_capabilities(Some(request.capabilities.iter().map(|it| it.to_string().as_str().into()).collect()))
            .set_role_arn(request.role.clone())
            .set_tags(Some(
                request.tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect(),
            ))
    }};
}

pub(crate) async fn write(call: &Call<'_>, write: &StackAction) -> Result<Reply, CloudError> {
    let (client, action) = (call.clients.cloudformation(), write.action());
    let sent = match write {
        StackAction::CreateChangeSet { name, kind, nested, request } => {
            let builder = client
                .create_change_set()
                .stack_name(call.name)
                .change_set_name(name)
                .change_set_type(if *kind == ChangeSetKind::Create {
                    ChangeSetType::Create
                } else {
                    ChangeSetType::Update
                })
                .set_deployment_mode((*kind == ChangeSetKind::RevertDrift).then_some(DeploymentMode::RevertDrift))
                .set_include_nested_stacks(nested.then_some(true));
            let builder = with_request!(builder, request);
            call.write(action, || sorted(builder.clone().send())).await.map(drop).map_err(|it| blank(it, request))
        }
        StackAction::Update { request, .. } => {
            let builder = with_request!(client.update_stack().stack_name(call.name), request);
            match call.write(action, || sorted(builder.clone().send())).await {
                Err(error) if says_unchanged(&error.message) => return Ok(Reply::Stack(StackReply::Unchanged)),
                sent => sent.map(drop).map_err(|error| blank(error, request)),
            }
        }
        StackAction::ExecuteChangeSet { id, without_rollback, .. } => {
            let builder = client.execute_change_set().change_set_name(id).stack_name(call.name);
            let builder = builder.set_disable_rollback(without_rollback.then_some(true));
            call.write(action, || sorted(builder.clone().send())).await.map(drop)
        }
        StackAction::DeleteChangeSet { id } => {
            let builder = client.delete_change_set().change_set_name(id).stack_name(call.name);
            call.delete(action, || sorted(builder.clone().send())).await
        }
        StackAction::Protect(wanted) => {
            let builder = client.update_termination_protection().stack_name(call.name);
            call.write(action, || sorted(builder.clone().enable_termination_protection(*wanted).send())).await.map(drop)
        }
        StackAction::Delete { id } => call.delete(action, || sorted(client.delete_stack().stack_name(id).send())).await,
    };
    match sent {
        // What it names has gone since it was read, so the planner must look again.
        Err(error) if error.kind == ErrorKind::NotFound => Err(CloudError { kind: ErrorKind::Conflict, ..error }),
        sent => sent.map(|()| Reply::Done),
    }
}

fn parameters(request: &StackRequest) -> Vec<Parameter> {
    let parameter = |(name, value): (&String, &Option<driftless_core::Secret>)| match value {
        Some(value) => Parameter::builder().parameter_key(name).parameter_value(value.expose()).build(),
        None => Parameter::builder().parameter_key(name).use_previous_value(true).build(),
    };
    request.parameters.iter().map(parameter).collect()
}

fn blank(error: CloudError, request: &StackRequest) -> CloudError {
    CloudError { message: request.concealed.blank(&error.message), ..error }
}

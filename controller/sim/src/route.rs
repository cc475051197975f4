//! Each query and action: its IAM name, and the code that answers it.

use driftless_core::Version;
use driftless_core::cloud::{Action, Answer, Query, Reply};

use crate::code::Code;
use crate::lambda::function::{self, Change};
use crate::lambda::{alias, layer, mapping, wiring};
use crate::world::{Outcome, Scope, add_tags, remove_tags};
use crate::{s3, stack};

pub(crate) fn read_action(query: &Query) -> &'static str {
    match query {
        Query::Function(_) | Query::Code(_) => "lambda:GetFunction",
        Query::Alias(_) => "lambda:GetAlias",
        Query::Aliases => "lambda:ListAliases",
        Query::Statements(_) => "lambda:GetPolicy",
        Query::Mappings(_) => "lambda:ListEventSourceMappings",
        Query::Url(_) => "lambda:GetFunctionUrlConfig",
        Query::AsyncSettings(_) => "lambda:GetFunctionEventInvokeConfig",
        Query::Provisioned(_) => "lambda:GetProvisionedConcurrencyConfig",
        Query::Notifications(_) => "s3:GetBucketNotification",
        Query::LogGroup(_) => "logs:DescribeLogGroups",
        Query::NewestLayer => "lambda:ListLayerVersions",
        Query::Layer(_) => "lambda:GetLayerVersion",
        Query::Parameter => "ssm:GetParameter",
        Query::ParameterHistory => "ssm:GetParameterHistory",
        Query::ParameterTags => "ssm:ListTagsForResource",
        Query::Secret => "secretsmanager:GetSecretValue",
        Query::Stack(query) => query.action(),
    }
}

pub(crate) fn read(scope: &mut Scope, name: &str, query: &Query) -> Outcome<Answer> {
    Ok(match query {
        Query::Function(qualifier) => Answer::Function(function::get(scope, name, qualifier).map(Box::new)),
        Query::Code(qualifier) => Answer::Code(function::code(scope, name, qualifier)),
        Query::Alias(wanted) => Answer::Alias(alias::list(scope, name).into_iter().find(|it| it.name == *wanted)),
        Query::Aliases => Answer::Aliases(alias::list(scope, name)),
        Query::Statements(alias) => Answer::Statements(wiring::statements(scope, name, alias.as_ref())),
        Query::Mappings(alias) => Answer::Mappings(mapping::list(scope, name, alias.as_ref())),
        Query::Url(alias) => Answer::Url(wiring::of(scope, name, alias.as_ref()).ok().and_then(|it| it.url.clone())),
        Query::AsyncSettings(alias) => {
            Answer::AsyncSettings(wiring::of(scope, name, Some(alias)).ok().and_then(|it| it.asynchronous.clone()))
        }
        Query::Provisioned(alias) => Answer::Provisioned(alias::provisioned(scope, name, alias)),
        Query::Notifications(bucket) => Answer::Notifications(s3::notifications(scope, bucket)?),
        Query::LogGroup(group) => Answer::LogGroup(scope.here.logs.group(group)),
        Query::NewestLayer => Answer::NewestLayer(layer::versions(scope, name).pop()),
        Query::Layer(version) => Answer::Layer(layer::get(scope, name, *version)),
        Query::Parameter => Answer::Parameter(scope.here.parameters.get(name)),
        Query::ParameterHistory => Answer::ParameterHistory(scope.here.parameters.history(name)),
        Query::ParameterTags => Answer::ParameterTags(scope.here.parameters.tags(name).ok().cloned()),
        Query::Secret => Answer::Secret(scope.here.secrets.get(name).cloned()),
        Query::Stack(query) => Answer::Stack(stack::read(scope, name, query)?),
    })
}

pub(crate) fn write_action(action: &Action) -> &'static str {
    match action {
        Action::CreateFunction { .. } => "lambda:CreateFunction",
        Action::UpdateCode { .. } => "lambda:UpdateFunctionCode",
        Action::UpdateSettings { .. } => "lambda:UpdateFunctionConfiguration",
        Action::PublishVersion { .. } => "lambda:PublishVersion",
        Action::DeleteVersion(_) | Action::DeleteFunction => "lambda:DeleteFunction",
        Action::TagFunction(_) => "lambda:TagResource",
        Action::UntagFunction(_) => "lambda:UntagResource",
        Action::SetConcurrency(Some(_)) => "lambda:PutFunctionConcurrency",
        Action::SetConcurrency(None) => "lambda:DeleteFunctionConcurrency",
        Action::CreateAlias { .. } => "lambda:CreateAlias",
        Action::MoveAlias { .. } | Action::MoveAliasToLatest { .. } => "lambda:UpdateAlias",
        Action::DeleteAlias(_) => "lambda:DeleteAlias",
        Action::AddPermission { .. } => "lambda:AddPermission",
        Action::RemovePermission { .. } => "lambda:RemovePermission",
        Action::CreateMapping { .. } => "lambda:CreateEventSourceMapping",
        Action::UpdateMapping { .. } | Action::RetargetMapping { .. } => "lambda:UpdateEventSourceMapping",
        Action::DeleteMapping(_) => "lambda:DeleteEventSourceMapping",
        Action::CreateUrl { .. } => "lambda:CreateFunctionUrlConfig",
        Action::UpdateUrl { .. } => "lambda:UpdateFunctionUrlConfig",
        Action::DeleteUrl(_) => "lambda:DeleteFunctionUrlConfig",
        Action::SetAsyncSettings { settings: Some(_), .. } => "lambda:PutFunctionEventInvokeConfig",
        Action::SetAsyncSettings { settings: None, .. } => "lambda:DeleteFunctionEventInvokeConfig",
        Action::SetProvisioned { instances: Some(_), .. } => "lambda:PutProvisionedConcurrencyConfig",
        Action::SetProvisioned { instances: None, .. } => "lambda:DeleteProvisionedConcurrencyConfig",
        Action::EditNotifications { .. } => "s3:PutBucketNotification",
        Action::CreateLogGroup(_) => "logs:CreateLogGroup",
        Action::SetRetention { days: Some(_), .. } => "logs:PutRetentionPolicy",
        Action::SetRetention { days: None, .. } => "logs:DeleteRetentionPolicy",
        Action::PublishLayer { .. } => "lambda:PublishLayerVersion",
        Action::DeleteLayer(_) => "lambda:DeleteLayerVersion",
        Action::CreateParameter { .. } | Action::UpdateParameter(_) => "ssm:PutParameter",
        Action::DeleteParameter => "ssm:DeleteParameter",
        Action::TagParameter(_) => "ssm:AddTagsToResource",
        Action::UntagParameter(_) => "ssm:RemoveTagsFromResource",
        Action::Stack(action) => action.action(),
    }
}

pub(crate) fn write(scope: &mut Scope, name: &str, action: &Action) -> Outcome<Reply> {
    match action {
        Action::CreateFunction { code, settings, tags } => {
            function::create(scope, name, Code::fetch(scope, code)?, settings, tags)?;
            return function::publish_pending(scope, name).map(Reply::Published);
        }
        Action::UpdateCode { code, architecture, publish, revision } => {
            function::update(scope, name, Change::Code(Code::fetch(scope, code)?, *architecture), revision)?;
            if *publish {
                return function::publish_pending(scope, name).map(Reply::Published);
            }
        }
        Action::UpdateSettings { settings, revision } => {
            function::update(scope, name, Change::Settings(settings), revision)?;
        }
        Action::PublishVersion { code, revision } => {
            return function::publish(scope, name, code, revision).map(Reply::Published);
        }
        Action::DeleteVersion(version) => function::delete_version(scope, name, *version)?,
        Action::DeleteFunction => function::delete(scope, name),
        Action::TagFunction(tags) => add_tags(&mut function::find(scope, name)?.tags, tags)?,
        Action::UntagFunction(keys) => remove_tags(&mut function::find(scope, name)?.tags, keys)?,
        Action::SetConcurrency(reserved) => function::reserve(scope, name, *reserved)?,
        Action::CreateAlias { alias, version } => return alias::create(scope, name, alias, *version).map(Reply::Alias),
        Action::MoveAlias { alias, version, canary, revision } => {
            return alias::update(scope, name, alias, *version, *canary, revision).map(Reply::Alias);
        }
        Action::MoveAliasToLatest { alias, revision } => {
            return alias::follow_latest(scope, name, alias, revision).map(Reply::Alias);
        }
        Action::DeleteAlias(alias) => alias::delete(scope, name, alias),

        Action::AddPermission { alias, id, permission } => wiring::permit(scope, name, Some(alias), id, permission)?,
        Action::RemovePermission { alias, id } => wiring::clear(scope, name, alias, |it| it.statements.remove(id)),
        Action::CreateMapping { alias, mapping } => mapping::create(scope, name, Some(alias), mapping)?,
        Action::UpdateMapping { id, alias, mapping } => mapping::update(scope, name, id, Some(alias), Some(mapping))?,
        Action::RetargetMapping { id, alias } => mapping::update(scope, name, id, alias.as_ref(), None)?,
        Action::DeleteMapping(id) => mapping::delete(scope, id)?,
        Action::CreateUrl { alias, url } => wiring::create_url(scope, name, Some(alias), url)?,
        Action::UpdateUrl { alias, url } => wiring::update_url(scope, name, alias, url)?,
        Action::DeleteUrl(alias) => wiring::clear(scope, name, alias, |it| it.url.take()),
        Action::SetAsyncSettings { alias, settings: Some(settings) } => {
            wiring::set_async(scope, name, alias, settings)?
        }
        Action::SetAsyncSettings { alias, settings: None } => {
            wiring::clear(scope, name, alias, |it| it.asynchronous.take());
        }
        Action::SetProvisioned { alias, instances: Some(count) } => alias::provision(scope, name, alias, *count)?,
        Action::SetProvisioned { alias, instances: None } => {
            wiring::clear(scope, name, alias, |it| it.provisioned.take());
        }
        Action::EditNotifications { bucket, remove, add } => s3::edit_notifications(scope, bucket, remove, add)?,
        Action::CreateLogGroup(group) => scope.here.logs.create(group),
        Action::SetRetention { group, days } => scope.here.logs.retain(group, *days)?,

        Action::PublishLayer { code, settings } => {
            return layer::publish(scope, name, Code::fetch(scope, code)?, settings).map(Reply::Published);
        }
        Action::DeleteLayer(version) => layer::delete(scope, name, *version),

        Action::CreateParameter { settings, tags } => scope.here.parameters.create(name, settings, tags)?,
        Action::UpdateParameter(settings) => {
            scope.here.parameters.put(name, settings)?;
            let written = scope.here.parameters.get(name).map_or(0, |live| live.version);
            return Ok(Reply::Published(Version(written)));
        }
        Action::DeleteParameter => scope.here.parameters.delete(name),
        Action::TagParameter(tags) => add_tags(scope.here.parameters.tags(name)?, tags)?,
        Action::UntagParameter(keys) => remove_tags(scope.here.parameters.tags(name)?, keys)?,

        Action::Stack(action) => return stack::write(scope, name, action),
    }
    Ok(Reply::Done)
}

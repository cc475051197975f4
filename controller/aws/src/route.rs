//! The code that answers each query and carries out each action.

use driftless_core::cloud::{Action, Answer, CloudError, Query, Reply};

use crate::call::Call;
use crate::lambda::{alias, code, function, layer, mapping, policy, wiring};
use crate::{logs, notifications, ssm, stack};

pub(crate) async fn read(call: &Call<'_>, query: &Query) -> Result<Answer, CloudError> {
    Ok(match query {
        Query::Function(qualifier) => Answer::Function(function::get(call, qualifier).await?.map(Box::new)),
        Query::Code(qualifier) => Answer::Code(code::get(call, qualifier).await?),
        Query::Alias(alias) => Answer::Alias(alias::get(call, alias).await?),
        Query::Aliases => Answer::Aliases(alias::list(call).await?),
        Query::Statements(alias) => Answer::Statements(policy::statements(call, alias.as_ref()).await?),
        Query::Mappings(alias) => Answer::Mappings(mapping::list(call, alias.as_ref()).await?),
        Query::Url(alias) => Answer::Url(wiring::url(call, alias.as_ref()).await?),
        Query::AsyncSettings(alias) => Answer::AsyncSettings(wiring::async_settings(call, alias).await?),
        Query::Provisioned(alias) => Answer::Provisioned(wiring::provisioned(call, alias).await?),
        Query::Notifications(bucket) => Answer::Notifications(notifications::list(&call.about(bucket)).await?),
        Query::LogGroup(group) => Answer::LogGroup(logs::group(&call.about(group)).await?),
        Query::NewestLayer => Answer::NewestLayer(layer::newest(call).await?),
        Query::Layer(version) => Answer::Layer(layer::get(call, *version).await?),
        Query::Parameter => Answer::Parameter(ssm::get(call).await?),
        Query::ParameterHistory => Answer::ParameterHistory(ssm::history(call).await?),
        Query::ParameterTags => Answer::ParameterTags(ssm::tags(call).await?),
        Query::Secret => Answer::Secret(ssm::secret(call).await?),
        Query::Stack(query) => Answer::Stack(stack::read(call, query).await?),
    })
}

pub(crate) async fn write(call: &Call<'_>, action: &Action) -> Result<Reply, CloudError> {
    match action {
        Action::CreateFunction { code, settings, tags } => return function::create(call, code, settings, tags).await,
        Action::UpdateCode { code, architecture, publish, revision } => {
            return function::update_code(call, code, *architecture, *publish, revision).await;
        }
        Action::UpdateSettings { settings, revision } => function::update_settings(call, settings, revision).await,
        Action::PublishVersion { code, revision } => return function::publish(call, code, revision).await,
        Action::DeleteVersion(version) => function::delete(call, Some(*version)).await,
        Action::DeleteFunction => function::delete(call, None).await,
        Action::TagFunction(tags) => function::tag(call, tags).await,
        Action::UntagFunction(keys) => function::untag(call, keys).await,
        Action::SetConcurrency(reserved) => function::reserve(call, *reserved).await,
        Action::CreateAlias { alias, version } => return alias::create(call, alias, *version).await.map(Reply::Alias),
        Action::MoveAlias { alias, version, canary, revision } => {
            return alias::update(call, alias, Some(*version), *canary, revision).await.map(Reply::Alias);
        }
        Action::MoveAliasToLatest { alias, revision } => {
            return alias::update(call, alias, None, None, revision).await.map(Reply::Alias);
        }
        Action::DeleteAlias(alias) => alias::delete(call, alias).await,

        Action::AddPermission { alias, id, permission } => policy::add(call, alias, id, permission).await,
        Action::RemovePermission { alias, id } => policy::remove(call, alias, id).await,
        Action::CreateMapping { alias, mapping } => mapping::create(call, alias, mapping).await,
        Action::UpdateMapping { id, alias, mapping } => mapping::update(call, id, Some(alias), Some(mapping)).await,
        Action::RetargetMapping { id, alias } => mapping::update(call, id, alias.as_ref(), None).await,
        Action::DeleteMapping(id) => mapping::delete(call, id).await,
        Action::CreateUrl { alias, url } => wiring::create_url(call, alias, url).await,
        Action::UpdateUrl { alias, url } => wiring::update_url(call, alias, url).await,
        Action::DeleteUrl(alias) => wiring::delete_url(call, alias).await,
        Action::SetAsyncSettings { alias, settings } => wiring::set_async(call, alias, settings.as_ref()).await,
        Action::SetProvisioned { alias, instances } => wiring::provision(call, alias, *instances).await,
        Action::EditNotifications { bucket, remove, add } => {
            notifications::edit(&call.about(bucket), remove, add).await
        }
        Action::CreateLogGroup(group) => logs::create(&call.about(group)).await,
        Action::SetRetention { group, days } => logs::retain(&call.about(group), *days).await,

        Action::PublishLayer { code, settings } => {
            return layer::publish(call, code, settings).await.map(Reply::Published);
        }
        Action::DeleteLayer(version) => layer::delete(call, *version).await,

        Action::CreateParameter { settings, tags } => ssm::put(call, settings, Some(tags)).await.map(drop),
        Action::UpdateParameter(settings) => return ssm::put(call, settings, None).await.map(Reply::Published),
        Action::DeleteParameter => ssm::delete(call).await,
        Action::TagParameter(tags) => ssm::tag(call, tags).await,
        Action::UntagParameter(keys) => ssm::untag(call, keys).await,

        Action::Stack(action) => return stack::write(call, action).await,
    }?;
    Ok(Reply::Done)
}

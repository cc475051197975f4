use aws_sdk_lambda::types::AliasRoutingConfiguration;
use driftless_core::cloud::{Alias, Canary, CloudError, LATEST};
use driftless_core::{AliasName, RevisionId, Version};

use super::number;
use crate::call::Call;

/// Four SDK types have these fields, and no trait in common.
macro_rules! alias_of {
    ($reply:expr) => {
        Alias {
            name: $reply.name().unwrap_or_default().into(),
            version: number($reply.function_version()),
            canary: $reply.routing_config().and_then(canary_of),
            revision: $reply.revision_id().unwrap_or_default().into(),
        }
    };
}

fn canary_of(routing: &AliasRoutingConfiguration) -> Option<Canary> {
    let (version, weight) = routing.additional_version_weights()?.iter().next()?;
    Some(Canary { version: number(Some(version))?, weight: *weight })
}

pub(crate) async fn get(call: &Call<'_>, alias: &AliasName) -> Result<Option<Alias>, CloudError> {
    let request = call.lambda().get_alias().function_name(call.name).name(alias.as_str());
    Ok(call.find("lambda:GetAlias", || request.clone().send()).await?.map(|reply| alias_of!(reply)))
}

pub(crate) async fn list(call: &Call<'_>) -> Result<Vec<Alias>, CloudError> {
    let send = |marker| call.lambda().list_aliases().function_name(call.name).set_marker(marker).send();
    let pages = call.pages("lambda:ListAliases", send, |page| page.next_marker()).await?;
    let mut aliases: Vec<_> = pages.iter().flat_map(|page| page.aliases()).map(|alias| alias_of!(alias)).collect();
    aliases.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(aliases)
}

pub(crate) async fn create(call: &Call<'_>, alias: &AliasName, version: Version) -> Result<Alias, CloudError> {
    let request = call.lambda().create_alias().function_name(call.name).name(alias.as_str());
    let reply =
        call.write("lambda:CreateAlias", || request.clone().function_version(version.to_string()).send()).await?;
    Ok(alias_of!(reply))
}

pub(crate) async fn update(
    call: &Call<'_>,
    alias: &AliasName,
    version: Option<Version>,
    canary: Option<Canary>,
    revision: &RevisionId,
) -> Result<Alias, CloudError> {
    // Only an empty map clears the weights.
    let weights = canary.iter().map(|canary| (canary.version.to_string(), canary.weight)).collect();
    let request = (call.lambda().update_alias().function_name(call.name).name(alias.as_str()))
        .function_version(version.map_or_else(|| LATEST.to_owned(), |version| version.to_string()))
        .routing_config(AliasRoutingConfiguration::builder().set_additional_version_weights(Some(weights)).build())
        .revision_id(revision.as_str());
    let reply = call.write("lambda:UpdateAlias", || request.clone().send()).await?;
    Ok(alias_of!(reply))
}

pub(crate) async fn delete(call: &Call<'_>, alias: &AliasName) -> Result<(), CloudError> {
    let request = call.lambda().delete_alias().function_name(call.name).name(alias.as_str());
    call.delete("lambda:DeleteAlias", || request.clone().send()).await
}

//! Parameters and secrets.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ssm::types::{ParameterHistory, ParameterTier, ResourceTypeForTagging, Tag};
use driftless_core::cloud::{CloudError, ErrorKind, LiveParameter};
use driftless_core::model::{ParameterKind, ParameterSettings, Tags};
use driftless_core::{Secret, Version};

use crate::call::Call;
use crate::convert::{filled, from_sdk, list, to_sdk};

const PARAMETER: ResourceTypeForTagging = ResourceTypeForTagging::Parameter;
/// What SSM reports for a `SecureString` that was given no key.
const DEFAULT_KEY: &str = "alias/aws/ssm";

pub(crate) async fn get(call: &Call<'_>) -> Result<Option<LiveParameter>, CloudError> {
    let request = call.clients.ssm().get_parameter().name(call.name).with_decryption(true);
    let reply = call.find("ssm:GetParameter", || request.clone().send()).await?;
    Ok(reply.and_then(|reply| reply.parameter).map(|parameter| LiveParameter {
        value: parameter.value.unwrap_or_default().into(),
        kind: parameter.r#type.and_then(from_sdk).unwrap_or(ParameterKind::SecureString),
        version: parameter.version.unsigned_abs(),
    }))
}

pub(crate) async fn history(call: &Call<'_>) -> Result<BTreeMap<u64, ParameterSettings>, CloudError> {
    let request = call.clients.ssm().get_parameter_history().name(call.name).with_decryption(true).max_results(50);
    let send = |token| request.clone().set_next_token(token).send();
    let pages = call.pages("ssm:GetParameterHistory", send, |page| page.next_token()).await?;
    let entry = |version: ParameterHistory| {
        let settings = ParameterSettings {
            value: version.value.unwrap_or_default().into(),
            kind: version.r#type.and_then(from_sdk).unwrap_or(ParameterKind::SecureString),
            description: version.description.unwrap_or_default(),
            kms_key: filled(version.key_id).filter(|key| key != DEFAULT_KEY),
        };
        (version.version.unsigned_abs(), settings)
    };
    Ok(pages.into_iter().filter_map(|page| page.parameters).flatten().map(entry).collect())
}

pub(crate) async fn tags(call: &Call<'_>) -> Result<Option<Tags>, CloudError> {
    let request = call.clients.ssm().list_tags_for_resource().resource_type(PARAMETER).resource_id(call.name);
    let reply = call.find("ssm:ListTagsForResource", || request.clone().send()).await?;
    let Some(reply) = reply else { return Ok(None) };
    let tags: Tags = reply.tag_list.into_iter().flatten().map(|tag| (tag.key, tag.value)).collect();
    if !tags.is_empty() {
        return Ok(Some(tags));
    }
    // Some endpoints list no tags for a parameter that does not exist, which would pass for someone else's.
    let found = call.find("ssm:GetParameter", || call.clients.ssm().get_parameter().name(call.name).send()).await?;
    Ok(found.map(|_| tags))
}

/// With `tags` it creates, and without them it overwrites. SSM allows no mix of the two.
pub(crate) async fn put(
    call: &Call<'_>,
    settings: &ParameterSettings,
    tags: Option<&Tags>,
) -> Result<Version, CloudError> {
    let request = (call.clients.ssm().put_parameter().name(call.name))
        .value(settings.value.expose())
        .r#type(to_sdk(settings.kind))
        .description(&settings.description)
        .set_key_id(settings.kms_key.clone())
        // Advanced only when the value needs it, and no error for a parameter that is Advanced already.
        .tier(ParameterTier::IntelligentTiering)
        .overwrite(tags.is_none())
        .set_tags(tags.filter(|tags| !tags.is_empty()).map(tag_list));
    Ok(Version(call.write("ssm:PutParameter", || request.clone().send()).await?.version.unsigned_abs()))
}

pub(crate) async fn delete(call: &Call<'_>) -> Result<(), CloudError> {
    call.delete("ssm:DeleteParameter", || call.clients.ssm().delete_parameter().name(call.name).send()).await
}

pub(crate) async fn tag(call: &Call<'_>, tags: &Tags) -> Result<(), CloudError> {
    let request = call.clients.ssm().add_tags_to_resource().resource_type(PARAMETER).resource_id(call.name);
    call.write("ssm:AddTagsToResource", || request.clone().set_tags(Some(tag_list(tags))).send()).await.map(drop)
}

pub(crate) async fn untag(call: &Call<'_>, keys: &BTreeSet<String>) -> Result<(), CloudError> {
    let request = call.clients.ssm().remove_tags_from_resource().resource_type(PARAMETER).resource_id(call.name);
    call.write("ssm:RemoveTagsFromResource", || request.clone().set_tag_keys(list(keys)).send()).await.map(drop)
}

fn tag_list(tags: &Tags) -> Vec<Tag> {
    tags.iter().flat_map(|(key, value)| Tag::builder().key(key).value(value).build()).collect()
}

pub(crate) async fn secret(call: &Call<'_>) -> Result<Option<Secret>, CloudError> {
    let action = "secretsmanager:GetSecretValue";
    let reply = call.find(action, || call.clients.secrets().get_secret_value().secret_id(call.name).send()).await?;
    let binary = || call.error(ErrorKind::Invalid, action, "the secret is binary, and only text can be referred to");
    reply.map(|reply| reply.secret_string.map(Secret::from).ok_or_else(binary)).transpose()
}

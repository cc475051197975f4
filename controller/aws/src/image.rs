//! Container images in ECR, the only registry that Lambda pulls from.

use aws_sdk_ecr::types::{ImageFailureCode, ImageIdentifier};
use driftless_core::cloud::{CloudError, ErrorKind};
use driftless_engine::ports::Priority;

use crate::session::Session;

/// Whoever deploys an image needs this action anyway.
const ACTION: &str = "ecr:BatchGetImage";

pub(crate) async fn resolve(session: &Session, uri: &str) -> Result<Option<String>, CloudError> {
    if uri.contains("@sha256:") {
        return Ok(Some(uri.to_owned()));
    }
    let (host, path) = uri.split_once('/').unwrap_or_default();
    let ([account, "dkr", "ecr" | "ecr-fips", region, ..] | [account, "dkr-ecr" | "dkr-ecr-fips", region, ..]) =
        host.split('.').collect::<Vec<_>>()[..]
    else {
        let message = "Lambda takes images only from ECR: ACCOUNT.dkr.ecr.REGION.amazonaws.com/REPOSITORY:TAG";
        return Err(CloudError::new(ErrorKind::Invalid, ACTION, uri, message));
    };
    let (repository, tag) = path.split_once(':').unwrap_or((path, "latest"));

    let region = region.into();
    let call = session.call(&region, uri, Priority::Rollout);
    let id = ImageIdentifier::builder().image_tag(tag).build();
    let request = call.clients.ecr().batch_get_image().registry_id(account).repository_name(repository).image_ids(id);
    let Some(reply) = call.find(ACTION, || request.clone().send()).await? else { return Ok(None) };
    if let Some(failure) = reply.failures().iter().find(|it| it.failure_code != Some(ImageFailureCode::ImageNotFound)) {
        return Err(call.error(ErrorKind::Invalid, ACTION, failure.failure_reason().unwrap_or("it cannot be read")));
    }
    let digest = reply.images().first().and_then(|image| image.image_id()?.image_digest());
    Ok(digest.map(|digest| format!("{host}/{repository}@{digest}")))
}

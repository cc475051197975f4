use aws_sdk_lambda::types::{LayerVersionContentInput, Runtime};
use driftless_core::Version;
use driftless_core::cloud::{CloudError, ErrorKind, LiveLayer};
use driftless_core::model::{Artifact, LayerSettings};

use super::function::CODE_TIMEOUT;
use crate::call::Call;
use crate::convert::{from_sdk, to_sdk};

fn signed(version: Version) -> i64 {
    version.0.try_into().unwrap_or(i64::MAX)
}

/// The order of the list is not documented, so all of it is read.
pub(crate) async fn newest(call: &Call<'_>) -> Result<Option<Version>, CloudError> {
    let send = |marker| call.lambda().list_layer_versions().layer_name(call.name).set_marker(marker).send();
    let pages = call.pages("lambda:ListLayerVersions", send, |page| page.next_marker()).await?;
    Ok(pages.iter().flat_map(|page| page.layer_versions()).map(|layer| Version(layer.version.unsigned_abs())).max())
}

pub(crate) async fn get(call: &Call<'_>, version: Version) -> Result<Option<LiveLayer>, CloudError> {
    let request = call.lambda().get_layer_version().layer_name(call.name).version_number(signed(version));
    Ok(call.find("lambda:GetLayerVersion", || request.clone().send()).await?.map(|live| LiveLayer {
        code: live.content().and_then(|content| content.code_sha256()).unwrap_or_default().into(),
        settings: LayerSettings {
            description: live.description().unwrap_or_default().to_owned(),
            runtimes: live.compatible_runtimes().iter().map(|runtime| runtime.as_str().to_owned()).collect(),
            architectures: live.compatible_architectures().iter().filter_map(from_sdk).collect(),
        },
    }))
}

pub(crate) async fn publish(call: &Call<'_>, code: &Artifact, settings: &LayerSettings) -> Result<Version, CloudError> {
    let action = "lambda:PublishLayerVersion";
    let Artifact::Stored { object, .. } = code else {
        return Err(call.error(ErrorKind::Invalid, action, "a layer is a zip, and cannot be an image"));
    };
    let mut request = (call.lambda().publish_layer_version().layer_name(call.name).description(&settings.description))
        .content(LayerVersionContentInput::builder().s3_bucket(&object.bucket).s3_key(&object.key).build());
    for runtime in &settings.runtimes {
        request = request.compatible_runtimes(Runtime::from(runtime.as_str()));
    }
    for architecture in &settings.architectures {
        request = request.compatible_architectures(to_sdk(architecture));
    }
    let reply = call.within(CODE_TIMEOUT).write(action, || request.clone().send()).await?;
    Ok(Version(reply.version.unsigned_abs()))
}

pub(crate) async fn delete(call: &Call<'_>, version: Version) -> Result<(), CloudError> {
    let request = call.lambda().delete_layer_version().layer_name(call.name).version_number(signed(version));
    call.delete("lambda:DeleteLayerVersion", || request.clone().send()).await
}

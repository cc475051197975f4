//! The code that a function runs.

use driftless_core::cloud::{CloudError, ErrorKind, LiveCode, Qualifier};

use super::function::{GET, request};
use crate::call::{Call, TRANSFER_TIMEOUT};

pub(crate) async fn get(call: &Call<'_>, qualifier: &Qualifier) -> Result<Option<LiveCode>, CloudError> {
    let request = request(call, qualifier);
    let Some(code) = call.find(GET, || request.clone().send()).await?.and_then(|it| it.code) else { return Ok(None) };
    if let Some(uri) = code.resolved_image_uri.or(code.image_uri) {
        return Ok(Some(LiveCode::Image(uri)));
    }
    let link = code.location.ok_or_else(|| call.error(ErrorKind::Invalid, GET, "Lambda gives no link to its code"))?;
    let download = async {
        let client = reqwest::Client::builder().timeout(TRANSFER_TIMEOUT).build()?;
        client.get(link).send().await?.error_for_status()?.bytes().await
    };
    // The link is as good as a credential for the code.
    let failed = |error: reqwest::Error| format!("its code cannot be downloaded: {}", error.without_url());
    let zip = download.await.map_err(|error| call.error(ErrorKind::Unavailable, GET, failed(error)))?;
    Ok(Some(LiveCode::Zip(zip.into())))
}

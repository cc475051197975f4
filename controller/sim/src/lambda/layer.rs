use driftless_core::Version;
use driftless_core::cloud::{ErrorKind, LiveLayer};
use driftless_core::model::LayerSettings;

use super::limits;
use crate::code::Code;
use crate::world::{Outcome, Refusal, Scope, valid};

pub(crate) struct Layer {
    live: LiveLayer,
    code: Code,
}

fn find<'a>(scope: &'a Scope, name: &str, version: Version) -> Option<&'a Layer> {
    scope.here.lambda.layers.get(name)?.get(&version)
}

pub(crate) fn get(scope: &Scope, name: &str, version: Version) -> Option<LiveLayer> {
    Some(find(scope, name, version)?.live.clone())
}

pub(crate) fn code<'a>(scope: &'a Scope, name: &str, version: Version) -> Option<&'a Code> {
    Some(&find(scope, name, version)?.code)
}

pub(crate) fn versions(scope: &Scope, name: &str) -> Vec<Version> {
    scope.here.lambda.layers.get(name).into_iter().flat_map(|versions| versions.keys().copied()).collect()
}

/// Always makes a version, whatever its content.
pub(crate) fn publish(scope: &mut Scope, name: &str, code: Code, settings: &LayerSettings) -> Outcome<Version> {
    limits::check_name(name, 140)?;
    limits::check_description(&settings.description)?;
    valid(!code.is_image(), "a layer is a zip")?;
    let lambda = &mut scope.here.lambda;
    let version = lambda.layer_numbers.next(name);
    let layer = Layer { live: LiveLayer { code: code.sha.clone(), settings: settings.clone() }, code };
    lambda.layers.entry(name.to_owned()).or_default().insert(version, layer);
    Ok(version)
}

pub(crate) fn delete(scope: &mut Scope, name: &str, version: Version) {
    if let Some(versions) = scope.here.lambda.layers.get_mut(name) {
        versions.remove(&version);
    }
}

/// The unzipped size of a layer that may be attached. Those of other accounts are taken to exist, and to be empty.
pub(super) fn attachable(scope: &Scope, arn: &str) -> Outcome<u128> {
    let refusal = || Refusal::new(ErrorKind::Invalid, format!("the layer version {arn} does not exist"));
    let ["arn", _, "lambda", region, account, "layer", name, number] = arn.split(':').collect::<Vec<_>>()[..] else {
        return Err(refusal());
    };
    valid(region == scope.region.as_str(), "a layer must be in the function's region")?;
    if account != scope.account.as_str() {
        return Ok(0);
    }
    let version = Version(number.parse().map_err(|_| refusal())?);
    Ok(find(scope, name, version).ok_or_else(refusal)?.code.unzipped)
}

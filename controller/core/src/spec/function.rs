//! Functions and layers.

use super::resource::part;
use crate::Cursor;
use crate::model::{Concurrency, Function, Layer, Settings, Source, Wiring, names};
use crate::templated::tree::Node;

const DEFAULT_ALIAS: &str = "live";

/// `code` is `None` where it is at fault.
pub(super) fn function(code: Option<Source>, at: &Cursor<'_>) -> Option<Function> {
    // A retention is the log group's, and no version's.
    let fields = at.node()?;
    let versioned =
        fields.update("logging", |it| if it.is_map() { it.select(|key| key != "retention") } else { it.clone() });
    let retains = fields.get("logging").is_some_and(|logging| logging.get("retention").is_some());
    let wired = fields.select(|key| retains || key != "logging");
    let wired = wired.update("logging", |logging| logging.select(|key| matches!(key, "retention" | "group")));
    let (settings, _) = part::<Settings>(&at.instead(&versioned));
    let (concurrency, reserved) = part::<Concurrency>(at);
    let (wiring, wired) = part::<Wiring>(&at.instead(&wired));

    if !at.field("role").is_set() {
        at.field("role").refuse("is missing", Some("give the ARN of its execution role, here or under `defaults`"));
    }
    check_package_type(code.as_ref(), at);
    let reserved = reserved.and_then(|concurrency| concurrency.reserved_concurrency);
    if let (Some(reserved), Some(provisioned)) = (reserved, wired.and_then(|wiring| wiring.provisioned_concurrency)) {
        let fine = provisioned <= reserved || !at.field("reservedConcurrency").is_known();
        at.field("provisionedConcurrency").require(fine, "must not exceed `reservedConcurrency`");
    }

    let field = at.field("alias");
    field.fixed();
    let alias = field.read::<Option<String>>().flatten().unwrap_or_else(|| DEFAULT_ALIAS.to_owned());
    field.require(names::is_alias(&alias), "must be up to 128 letters, digits, `-` and `_`, and not digits alone");
    Some(Function { code: code?, alias: alias.into(), settings, concurrency, wiring })
}

/// What only a zip can have. An image function does not inherit these from `defaults`.
pub(super) const ZIP_ONLY: [&str; 3] = ["runtime", "handler", "layers"];

pub(super) fn is_image(function: &Node) -> bool {
    function.get("code").is_some_and(|code| code.get("image").is_some())
}

fn check_package_type(code: Option<&Source>, at: &Cursor<'_>) {
    if at.node().is_some_and(is_image) {
        let given = |field: &Cursor<'_>| field.node().is_some_and(|node| !node.items().is_empty());
        for field in ZIP_ONLY.iter().map(|name| at.field(name)).filter(given) {
            field.refuse("is not for a container image", Some("the image brings its own; see `imageConfig`"));
        }
    } else if code.is_some() || at.field("code").node().is_some_and(|code| code.text().is_some()) {
        for field in ["runtime", "handler"].map(|name| at.field(name)).iter().filter(|field| !field.is_set()) {
            field.refuse("is missing", Some("a function that is not an image needs it, here or under `defaults`"));
        }
        if at.field("imageConfig").is_set() {
            at.field("imageConfig").refuse("is only for a container image", None);
        }
    }
}

pub(super) fn layer(code: Option<Source>, at: &Cursor<'_>) -> Option<Layer> {
    let (settings, _) = part(at);
    if let Some(Source::Image { .. }) = code {
        at.field("code").refuse("of a layer cannot be an image", None);
    }
    Some(Layer { code: code?, settings })
}

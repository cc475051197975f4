pub(crate) mod alias;
pub(crate) mod code;
pub(crate) mod function;
pub(crate) mod layer;
pub(crate) mod mapping;
pub(crate) mod policy;
mod settings;
pub(crate) mod wiring;

use aws_sdk_lambda::Client;
use driftless_core::{AliasName, Version};

use crate::call::Call;

impl Call<'_> {
    fn lambda(&self) -> &Client {
        self.clients.lambda()
    }
}

/// `None` for `$LATEST` and `$LATEST.PUBLISHED`.
fn number(version: Option<&str>) -> Option<Version> {
    version?.parse().ok().map(Version)
}

/// Whether a function's ARN has this alias at its end, or has no qualifier.
fn is_qualified_by(arn: &str, alias: Option<&AliasName>) -> bool {
    arn.split(':').nth(7).filter(|qualifier| *qualifier != "$LATEST") == alias.map(AliasName::as_str)
}

//! What hangs on one qualifier, and goes with it.

use std::collections::BTreeMap;

use driftless_core::cloud::{ErrorKind, LiveUrl, Statement};
use driftless_core::model::{AsyncSettings, Permission, Url};
use driftless_core::{AliasName, to_json};

use super::alias::{self, Allocation};
use super::function::find;
use super::limits;
use crate::world::{Outcome, Refusal, Scope, require, valid};

const POLICY_BYTES: usize = 20_480;
/// About what a statement's id, effect and resource add to its permission.
const STATEMENT_OVERHEAD: usize = 150;

#[derive(Default)]
pub(crate) struct Wiring {
    pub statements: BTreeMap<String, Permission>,
    pub url: Option<LiveUrl>,
    pub asynchronous: Option<AsyncSettings>,
    pub provisioned: Option<Allocation>,
}

pub(crate) fn of<'a>(scope: &'a mut Scope, name: &str, alias: Option<&AliasName>) -> Outcome<&'a mut Wiring> {
    let function = find(scope, name)?;
    match alias {
        Some(alias) => Ok(&mut alias::named(function, alias)?.wiring),
        None => Ok(&mut function.wiring),
    }
}

/// Takes something away, if there is anything to take it from.
pub(crate) fn clear<T>(scope: &mut Scope, name: &str, alias: &AliasName, take: impl FnOnce(&mut Wiring) -> Option<T>) {
    if let Ok(wiring) = of(scope, name, Some(alias)) {
        take(wiring);
    }
}

pub(crate) fn statements(scope: &mut Scope, name: &str, alias: Option<&AliasName>) -> Vec<Statement> {
    let statements = of(scope, name, alias).into_iter().flat_map(|wiring| &wiring.statements);
    statements.map(|(id, permission)| Statement { id: id.clone(), permission: Some(permission.clone()) }).collect()
}

pub(crate) fn permit(
    scope: &mut Scope,
    name: &str,
    alias: Option<&AliasName>,
    id: &str,
    permission: &Permission,
) -> Outcome {
    limits::check_name(&id.replace('.', "-"), 100)?;
    let is_for_url = permission.action == "lambda:InvokeFunctionUrl";
    valid(permission.url_auth.is_none() || is_for_url, "FunctionUrlAuthType needs lambda:InvokeFunctionUrl")?;
    let is_invoke = permission.action == Permission::invoke();
    valid(!permission.via_url || is_invoke, "InvokedViaFunctionUrl needs lambda:InvokeFunction")?;
    let statements = &mut of(scope, name, alias)?.statements;
    require(!statements.contains_key(id), ErrorKind::Conflict, "the statement id exists already")?;
    let size: usize = statements.values().chain([permission]).map(|it| to_json(it).len() + STATEMENT_OVERHEAD).sum();
    valid(size <= POLICY_BYTES, "the policy would be larger than 20480 bytes")?;
    statements.insert(id.to_owned(), permission.clone().normalised());
    if alias.is_none() {
        let revision = scope.ids.next();
        find(scope, name)?.latest.revision = revision;
    }
    Ok(())
}

pub(crate) fn create_url(scope: &mut Scope, name: &str, alias: Option<&AliasName>, url: &Url) -> Outcome {
    let address = format!("https://{}.lambda-url.{}.on.aws/", scope.ids.next::<String>(), scope.region);
    let wiring = of(scope, name, alias)?;
    require(wiring.url.is_none(), ErrorKind::Conflict, "the URL exists already")?;
    wiring.url = Some(LiveUrl { address, url: url.clone() });
    Ok(())
}

pub(crate) fn update_url(scope: &mut Scope, name: &str, alias: &AliasName, url: &Url) -> Outcome {
    of(scope, name, Some(alias))?.url.as_mut().ok_or_else(|| Refusal::missing("URL"))?.url = url.clone();
    Ok(())
}

pub(crate) fn set_async(scope: &mut Scope, name: &str, alias: &AliasName, settings: &AsyncSettings) -> Outcome {
    valid(settings.retries <= 2, "there are at most 2 retries")?;
    valid((60..=21_600).contains(&settings.max_age), "the maximum age is from 60 to 21600 seconds")?;
    of(scope, name, Some(alias))?.asynchronous = Some(settings.clone());
    Ok(())
}

//! Permissions, which are written as fields and read back as an IAM policy.

use driftless_core::AliasName;
use driftless_core::cloud::{CloudError, ErrorKind, Statement};
use driftless_core::model::Permission;
use serde_json::Value;

use super::is_qualified_by;
use crate::call::Call;
use crate::convert::{from_sdk, to_sdk};

pub(crate) async fn statements(call: &Call<'_>, alias: Option<&AliasName>) -> Result<Vec<Statement>, CloudError> {
    let action = "lambda:GetPolicy";
    let request = call.lambda().get_policy().function_name(call.name).set_qualifier(alias.map(ToString::to_string));
    let Some(text) = call.find(action, || request.clone().send()).await?.and_then(|reply| reply.policy) else {
        return Ok(Vec::new());
    };
    let policy = serde_json::from_str(&text);
    Ok(parse(&policy.map_err(|_| call.error(ErrorKind::Unavailable, action, "the policy is not JSON"))?, alias))
}

fn parse(policy: &Value, alias: Option<&AliasName>) -> Vec<Statement> {
    let is_elsewhere = |arn: &str| !arn.contains('*') && !is_qualified_by(arn, alias);
    let mut statements: Vec<_> = (items(&policy["Statement"]).iter())
        .filter(|statement| !only_text(&statement["Resource"]).is_some_and(is_elsewhere))
        .map(|it| Statement { id: it["Sid"].as_str().unwrap_or_default().to_owned(), permission: permission_of(it) })
        .collect();
    statements.sort_by(|a, b| a.id.cmp(&b.id));
    statements
}

/// IAM writes a list of one either way.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        single => std::slice::from_ref(single),
    }
}

fn only_text(value: &Value) -> Option<&str> {
    if let [only] = items(value) { only.as_str() } else { None }
}

fn permission_of(statement: &Value) -> Option<Permission> {
    let principal = match &statement["Principal"] {
        Value::Object(kinds) if kinds.len() == 1 => kinds.get("Service").or(kinds.get("AWS"))?,
        everyone => everyone,
    };
    let mut permission = Permission {
        principal: only_text(principal)?.to_owned(),
        action: only_text(&statement["Action"])?.to_owned(),
        source_arn: None,
        source_account: None,
        organization: None,
        url_auth: None,
        via_url: false,
    };
    for (operator, tests) in statement["Condition"].as_object().into_iter().flatten() {
        for (key, value) in tests.as_object()? {
            let text = || only_text(value).map(str::to_owned);
            match (operator.as_str(), key.to_ascii_lowercase().as_str()) {
                ("ArnLike", "aws:sourcearn") => permission.source_arn = Some(text()?),
                ("StringEquals", "aws:sourceaccount") => permission.source_account = Some(text()?),
                ("StringEquals", "aws:principalorgid") => permission.organization = Some(text()?),
                ("StringEquals", "lambda:functionurlauthtype") => permission.url_auth = Some(from_sdk(text()?)?),
                ("Bool", "lambda:invokedviafunctionurl") if value == "true" || value == true => {
                    permission.via_url = true
                }
                _ => return None,
            }
        }
    }
    (statement["Effect"] == "Allow").then(|| permission.normalised())
}

pub(crate) async fn add(
    call: &Call<'_>,
    alias: &AliasName,
    id: &str,
    permission: &Permission,
) -> Result<(), CloudError> {
    let Permission { principal, action, source_arn, source_account, organization, url_auth, via_url } = permission;
    let request = (call.lambda().add_permission().function_name(call.name).qualifier(alias.as_str()).statement_id(id))
        .principal(principal)
        .action(action)
        .set_source_arn(source_arn.clone())
        .set_source_account(source_account.clone())
        .set_principal_org_id(organization.clone())
        .set_function_url_auth_type(url_auth.map(to_sdk))
        .set_invoked_via_function_url(via_url.then_some(true));
    call.write("lambda:AddPermission", || request.clone().send()).await.map(drop)
}

pub(crate) async fn remove(call: &Call<'_>, alias: &AliasName, id: &str) -> Result<(), CloudError> {
    let request = call.lambda().remove_permission().function_name(call.name).qualifier(alias.as_str()).statement_id(id);
    call.delete("lambda:RemovePermission", || request.clone().send()).await
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(change: Value) -> Option<Permission> {
        let mut statement = json!({
            "Sid": "one",
            "Effect": "Allow",
            "Principal": { "AWS": ["arn:aws:iam::111111111111:root"] },
            "Action": "lambda:InvokeFunction",
            "Resource": "arn:aws:lambda:eu-west-1:000000000000:function:api:live",
        });
        statement.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        parse(&json!({ "Statement": statement }), Some(&"live".into())).remove(0).permission
    }

    #[test]
    fn an_accounts_root_reads_as_its_id() {
        assert_eq!(read(json!({})).unwrap().principal, "111111111111");
    }

    #[test]
    fn what_add_permission_cannot_write_is_not_mistaken_for_a_permission() {
        assert_eq!(read(json!({ "Effect": "Deny" })), None);
        assert_eq!(read(json!({ "Action": ["lambda:InvokeFunction", "lambda:GetFunction"] })), None);
        assert_eq!(read(json!({ "Condition": { "IpAddress": { "aws:SourceIp": "192.0.2.0/24" } } })), None);
        assert_eq!(read(json!({ "Condition": { "Bool": { "lambda:InvokedViaFunctionUrl": "false" } } })), None);
    }
}

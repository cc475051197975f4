//! The HTTP API, and its routes.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::sheet::{Sheet, logical_id};
use super::{API, Clash, Entry, Route, Site};
use crate::model::{Auth, Cors, HttpTrigger, Trigger};
use crate::templated::tree::Node;

/// It names no function, so a function may read its address and be behind one of its routes.
pub(super) fn api(site: &Site) -> Sheet {
    let mut sheet = Sheet::new(site.place(API, &site.region));
    let cors = site.http.as_ref().and_then(|http| cors(&mut sheet, http.tree().get("cors")?));
    let name = format!("{:.128}", site.name);
    let properties = json!({ "Name": name, "ProtocolType": "HTTP", "CorsConfiguration": cors });
    let api = sheet.add("Api", "AWS::ApiGatewayV2::Api", properties);
    let stage = json!({ "ApiId": api, "StageName": "$default", "AutoDeploy": true });
    sheet.add("Stage", "AWS::ApiGatewayV2::Stage", stage);
    sheet.outputs.extend([("id", api), ("url", json!({ "Fn::GetAtt": ["Api", "ApiEndpoint"] }))]);
    sheet
}

fn cors(sheet: &mut Sheet, written: &Node) -> Option<Json> {
    let Cors { credentials, max_age, .. } = written.sketch()?;
    // A page that may call the API and is told nothing more could not even post JSON.
    let mut list = |key: &str, default: &[&str]| written.get(key).map_or(json!(default), |it| sheet.list(Some(it)));
    Some(json!({
        "AllowOrigins": list("origins", &[]),
        "AllowMethods": list("methods", &["DELETE", "GET", "HEAD", "PATCH", "POST", "PUT"]),
        "AllowHeaders": list("headers", &["authorization", "content-type"]),
        "ExposeHeaders": list("exposeHeaders", &[]),
        "AllowCredentials": credentials,
        "MaxAge": max_age,
    }))
}

impl Entry<'_> {
    pub(super) fn route(&self) -> Option<(&HttpTrigger, Route<'_>)> {
        let Trigger::Http(trigger) = &self.trigger else { return None };
        Some((trigger, Route::parse(&trigger.http).ok()?))
    }
}

impl Route<'_> {
    /// It goes by shape alone, so a route that passes to another function is changed in place and is never gone.
    pub(super) fn logical_id(&self) -> String {
        let shape = self.shape();
        logical_id(&format!("route {shape}"), &shape)
    }
}

/// Routes share their stack's integrations and authorizers, of which an API may have few.
pub(super) fn add(sheet: &mut Sheet, entry: &Entry<'_>) {
    let Some((trigger, route)) = entry.route() else { return };
    let api = sheet.text(entry.written.get("api"));
    let integration = sheet.add(
        &logical_id(&format!("integration {}", entry.place.name), entry.place),
        "AWS::ApiGatewayV2::Integration",
        json!({
            "ApiId": api,
            "IntegrationType": "AWS_PROXY",
            "IntegrationUri": entry.alias_arn(),
            "PayloadFormatVersion": "2.0",
        }),
    );
    let jwt = entry.written.get("auth").and_then(|auth| auth.pairs().first());
    let properties = json!({
        "ApiId": api,
        "RouteKey": route.to_string(),
        "Target": { "Fn::Join": ["/", ["integrations", integration]] },
        "AuthorizationType": match trigger.auth {
            Some(Auth::None) => "NONE",
            Some(Auth::Jwt(_)) => "JWT",
            Some(Auth::Iam) | None => "AWS_IAM",
        },
        "AuthorizerId": jwt.map(|jwt| authorizer(sheet, &api, &jwt.node)),
        "AuthorizationScopes": sheet.list(entry.written.get("scopes")),
    });
    sheet.add(&route.logical_id(), "AWS::ApiGatewayV2::Route", properties);
}

fn authorizer(sheet: &mut Sheet, api: &Json, jwt: &Node) -> Json {
    let id = logical_id("jwt", &(&sheet.place.name, jwt));
    let properties = json!({
        "ApiId": api,
        "Name": id,
        "AuthorizerType": "JWT",
        "IdentitySource": ["$request.header.Authorization"],
        "JwtConfiguration": { "Issuer": sheet.text(jwt.get("issuer")), "Audience": sheet.list(jwt.get("audience")) },
    });
    sheet.add(&id, "AWS::ApiGatewayV2::Authorizer", properties)
}

pub(super) fn clashes(entries: &[Entry<'_>]) -> Vec<Clash> {
    let mut taken = BTreeMap::new();
    let clash = |entry: &Entry<'_>| {
        let (_, route) = entry.route()?;
        let (first, second) = (taken.insert(route.shape(), entry.key.key.clone())?, &entry.key.key);
        let message = match first == *second {
            true => format!("function `{first}` has the route {route} twice"),
            false => format!("functions `{first}` and `{second}` both have the route {route}"),
        };
        Some(entry.clash(message, "a route leads to one function, whatever its parameters are called"))
    };
    entries.iter().filter_map(clash).collect()
}

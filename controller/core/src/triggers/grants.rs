//! The narrowest permission that lets each trigger invoke its alias.

use super::Route;
use super::events::rule_name;
use crate::model::names::Arn;
use crate::model::{Function, Permission, Trigger};
use crate::{AccountId, Place, Region};

/// An alias's policy holds 20 KB, which is about 45 statements. With more routes than this, one covers the whole API.
const MOST_ROUTE_GRANTS: usize = 20;

/// `triggers` are the function's, with their live values. `home` is the API's region.
pub(crate) fn grants(
    place: &Place,
    function: &Function,
    triggers: &[Trigger],
    account: &AccountId,
    home: &Region,
) -> Vec<Permission> {
    let arn = |service: &str, region: &Region, resource: String| {
        format!("arn:{}:{service}:{region}:{account}:{resource}", region.partition())
    };
    let of = |service: &str, source: String| Permission {
        source_arn: Some(source),
        ..Permission::to_invoke(format!("{service}.amazonaws.com"))
    };
    let rule = |bus: Option<&str>, written| {
        let bus = bus.map(|bus| Arn::parse(bus).map_or(bus, |arn| arn.resource.trim_start_matches("event-bus/")));
        let bus = bus.filter(|bus| *bus != "default").map(|bus| format!("{bus}/")).unwrap_or_default();
        of("events", arn("events", &place.region, format!("rule/{bus}{}", rule_name(place, written))))
    };
    let routes = triggers.iter().filter(|trigger| matches!(trigger, Trigger::Http(_))).count();

    let grant = |(trigger, written): (&Trigger, _)| match trigger {
        Trigger::Source(_) => None,
        Trigger::Http(trigger) => {
            let route = Route::parse(&trigger.http).ok()?;
            let requests = if routes > MOST_ROUTE_GRANTS { "*".to_owned() } else { route.arn_pattern() };
            Some(of("apigateway", arn("execute-api", home, format!("{}/*/{requests}", trigger.api))))
        }
        Trigger::Schedule(trigger) if trigger.is_zoned() => trigger.role.clone().map(Permission::to_invoke),
        Trigger::Schedule(_) => Some(rule(None, written)),
        Trigger::EventPattern(trigger) => Some(rule(trigger.bus.as_deref(), written)),
        Trigger::Sns(trigger) => Some(of("sns", trigger.sns.clone())),
        // A bucket's ARN names no account, and once the bucket is deleted anyone may take its name.
        Trigger::S3(trigger) => Some(Permission {
            source_account: Some(account.to_string()),
            ..of("s3", format!("arn:{}:s3:::{}", place.region.partition(), trigger.bucket()))
        }),
    };
    triggers.iter().zip(function.written_triggers()).filter_map(grant).collect()
}

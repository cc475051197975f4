//! Schedules, event rules and subscriptions.

use serde_json::{Value as Json, json};

use super::sheet::{Sheet, logical_id};
use super::{Entry, schedule};
use crate::model::{FilterScope, ScheduleTrigger, Trigger};
use crate::templated::tree::Node;
use crate::{Digest, Place};

/// Known from git, so that the rule can have its permission before it exists.
pub(super) fn rule_name(function: &Place, written: &Node) -> String {
    format!("{:.47}-{:.16}", function.name, identity(function, written).to_string())
}

/// What a trigger is, apart from what can change in place. A topic takes one subscription of an alias.
pub(super) fn identity(function: &Place, written: &Node) -> Digest {
    Digest::of(&(function, written.select(|key| !matches!(key, "enabled" | "role" | "filter" | "filterScope"))))
}

impl Entry<'_> {
    pub(super) fn event_id(&self) -> Option<String> {
        let kind = match self.trigger {
            Trigger::Schedule(_) => "schedule",
            Trigger::Sns(_) => "subscription",
            Trigger::EventPattern(_) => "rule",
            Trigger::Source(_) | Trigger::Http(_) | Trigger::S3(_) => return None,
        };
        Some(logical_id(&format!("{kind} {}", self.place.name), &identity(self.place, self.written)))
    }
}

pub(super) fn add(sheet: &mut Sheet, entry: &Entry<'_>) {
    let Some(id) = entry.event_id() else { return };
    let field = |key: &str| entry.written.get(key);
    let (kind, properties) = match &entry.trigger {
        Trigger::Schedule(trigger) => timer(sheet, entry, trigger),
        Trigger::EventPattern(trigger) => (
            "AWS::Events::Rule",
            json!({
                "Name": rule_name(entry.place, entry.written),
                "EventBusName": sheet.text(field("bus")),
                "EventPattern": sheet.json(field("eventPattern")),
                "State": state(trigger.enabled),
                "Targets": [{ "Id": "alias", "Arn": entry.alias_arn() }],
            }),
        ),
        Trigger::Sns(trigger) => {
            let topic = sheet.text(field("sns"));
            let scope = match trigger.filter_scope {
                FilterScope::Attributes => "MessageAttributes",
                FilterScope::Body => "MessageBody",
            };
            let properties = json!({
                "TopicArn": topic,
                "Region": { "Fn::Select": [3, { "Fn::Split": [":", topic] }] },
                "Protocol": "lambda",
                "Endpoint": entry.alias_arn(),
                "FilterPolicy": sheet.json(field("filter")),
                "FilterPolicyScope": field("filter").map(|_| scope),
            });
            ("AWS::SNS::Subscription", properties)
        }
        Trigger::Source(_) | Trigger::Http(_) | Trigger::S3(_) => return,
    };
    sheet.add(&id, kind, properties);
}

fn timer(sheet: &mut Sheet, entry: &Entry<'_>, trigger: &ScheduleTrigger) -> (&'static str, Json) {
    let mut properties = json!({
        "Name": rule_name(entry.place, entry.written),
        "ScheduleExpression": schedule::parse(&trigger.schedule).ok(),
        "State": state(trigger.enabled),
    });
    let mut target = json!({ "Arn": entry.alias_arn() });
    if let input @ Some(_) = entry.written.get("input") {
        target["Input"] = sheet.json(input);
    }
    if !trigger.is_zoned() {
        target["Id"] = "alias".into();
        properties["Targets"] = json!([target]);
        return ("AWS::Events::Rule", properties);
    }
    // Names are looked up without regard to case here, but not in AWS.
    let zone = trigger.timezone.as_deref().and_then(|name| jiff::tz::TimeZone::get(name).ok());
    target["RoleArn"] = sheet.text(entry.written.get("role"));
    properties["Target"] = target;
    properties["ScheduleExpressionTimezone"] = json!(zone.as_ref().and_then(|zone| zone.iana_name()));
    properties["FlexibleTimeWindow"] = json!({ "Mode": "OFF" });
    ("AWS::Scheduler::Schedule", properties)
}

fn state(enabled: Option<bool>) -> &'static str {
    if enabled == Some(false) { "DISABLED" } else { "ENABLED" }
}

//! What triggers and log retention need. The stacks of triggers have no role, so their resources are granted here too.

use driftless_core::Place;
use driftless_core::model::{Function, Trigger};
use driftless_core::triggers::sketches;

use super::Grants;
use super::role::PassedTo;

/// A rule's name starts with this much of its function's.
const FUNCTION_IN_RULE_NAME: usize = 47;

impl Grants<'_> {
    pub(super) fn triggers(&mut self, place: &Place, function: &Function) {
        let (region, partition) = (&place.region, place.region.partition());
        let pattern = self.narrow_pattern(place);
        let start = pattern.strip_suffix('*').map_or_else(|| format!("{pattern}-"), str::to_owned);
        let rule = format!("{start:.FUNCTION_IN_RULE_NAME$}*");
        for (trigger, written) in sketches(function) {
            // What only AWS knows could be anything.
            let known = |key: &str| written.get(&key.into()).filter(|text| !text.contains("${"));
            let (sid, reads, writes, resources) = match trigger {
                Trigger::Source(_) | Trigger::Http(_) => continue,
                Trigger::Schedule(schedule) if schedule.is_zoned() => {
                    if let Some(role) = written.get(&"role".into()).filter(|_| self.writes) {
                        self.pass_role(self.role(role, function.wiring.references()), PassedTo::Scheduler);
                    }
                    let arn = self.arn("scheduler", region, &format!("schedule/default/{rule}"));
                    ("Schedules", "scheduler: GetSchedule", "CreateSchedule UpdateSchedule DeleteSchedule", vec![arn])
                }
                Trigger::Schedule(_) | Trigger::EventPattern(_) => (
                    "Rules",
                    "events: DescribeRule ListTargetsByRule ListTagsForResource",
                    "PutRule DeleteRule PutTargets RemoveTargets TagResource UntagResource",
                    ["", "*/"].map(|bus| self.arn("events", region, &format!("rule/{bus}{rule}"))).into(),
                ),
                Trigger::Sns(_) => (
                    "Subscriptions",
                    "sns: GetSubscriptionAttributes",
                    "Subscribe Unsubscribe SetSubscriptionAttributes",
                    vec![known("sns").cloned().unwrap_or_else(|| format!("arn:{partition}:sns:*:*:*"))],
                ),
                Trigger::S3(trigger) => (
                    "Notifications",
                    "s3: GetBucketNotification",
                    "PutBucketNotification",
                    vec![self.s3(known("s3").map_or("*", |_| trigger.bucket()))],
                ),
            };
            let actions = self.operations(reads, writes);
            match sid {
                // A rule has the tags of its stack.
                "Rules" => self.allow_own(sid, &actions, resources),
                _ => drop(self.policy.allow(sid, &actions, resources)),
            }
        }

        let written = function.wiring.written();
        if written.contains_key(&"logging.retention".into()) {
            let own = format!("/aws/lambda/{}", self.narrow_pattern(place));
            let group = written.get(&"logging.group".into()).unwrap_or(&own);
            let group = group.split_once("${").map_or_else(|| group.clone(), |(known, _)| format!("{known}*"));
            let arns = ["", ":*"].map(|streams| self.arn("logs", region, &format!("log-group:{group}{streams}")));
            let actions = self.operations("logs:", "CreateLogGroup PutRetentionPolicy DeleteRetentionPolicy");
            self.policy.allow("LogRetention", &actions, arns);
            self.policy.allow_unscoped("logs: DescribeLogGroups");
        }
    }

    /// An API's ARN has only its id, which AWS chooses. AWS checks `TagResource`, though its reference omits it.
    pub(super) fn http_api(&mut self, place: &Place) {
        let arn = |path| format!("arn:{}:apigateway:{}::{path}", place.region.partition(), place.region);
        let actions = self.operations("apigateway: GET", "POST PUT PATCH DELETE TagResource UntagResource");
        self.allow_own("HttpApi", &actions, ["/apis", "/apis/*", "/tags/*"].map(arn));
    }
}

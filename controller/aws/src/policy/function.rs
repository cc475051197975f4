//! What functions and their wiring need.

use driftless_core::field::Field;
use driftless_core::model::{Definition, Function, Trigger};
use driftless_core::planner::OWNER_TAG;
use driftless_core::triggers::sketches;

use super::Grants;
use super::role::PassedTo;

/// For each field of a function: the reads and the writes that it adds, on the function itself.
const BY_FIELD: [(&str, &str, &str); 6] = [
    ("triggers", "GetPolicy", "AddPermission RemovePermission"),
    ("reservedConcurrency", "", "PutFunctionConcurrency DeleteFunctionConcurrency"),
    ("permissions", "GetPolicy", "AddPermission RemovePermission"),
    (
        "url",
        "GetFunctionUrlConfig GetPolicy",
        "CreateFunctionUrlConfig UpdateFunctionUrlConfig DeleteFunctionUrlConfig AddPermission RemovePermission",
    ),
    ("async", "GetFunctionEventInvokeConfig", "PutFunctionEventInvokeConfig DeleteFunctionEventInvokeConfig"),
    ("provisionedConcurrency", "", "PutProvisionedConcurrencyConfig DeleteProvisionedConcurrencyConfig"),
];
const READS: &str = "lambda: GetFunction GetAlias ListAliases ListTags GetProvisionedConcurrencyConfig";
const WRITES: &str = "UpdateFunctionCode UpdateFunctionConfiguration PublishVersion DeleteFunction CreateAlias \
                      UpdateAlias DeleteAlias TagResource UntagResource";

impl Grants<'_> {
    pub(super) fn function(&mut self, definition: &Definition, function: &Function) {
        let place = &definition.place;
        let arn_of = |it: &Self, name: &str| it.arn("lambda", &place.region, &format!("function:{name}"));
        let [arns, narrow_arns] = [self.pattern(place), self.narrow_pattern(place)].map(|name| {
            let arn = arn_of(self, &name);
            if arn.ends_with('*') { vec![arn] } else { vec![format!("{arn}:*"), arn] }
        });
        let mut written = function.settings.written();
        written.extend(function.concurrency.written().into_iter().chain(function.wiring.written()));
        let has = |name: &str| written.keys().any(|field| Field::from(name).covers(field));

        let mut actions = self.operations(READS, WRITES);
        for (_, reads, writes) in BY_FIELD.iter().filter(|(field, ..)| has(field)) {
            actions = format!("{actions} {}", self.operations(reads, writes));
        }
        // Adoption looks for whatever calls the function without its alias.
        actions += if definition.adopt { " GetPolicy GetFunctionUrlConfig" } else { "" };
        self.allow_own("Functions", &actions, arns.clone());
        self.deny_squatting("lambda: CreateFunction TagResource", arn_of);
        self.policy.allow_unscoped("lambda: ListFunctions");
        self.triggers(place, function);
        if sketches(function).any(|(trigger, _)| matches!(trigger, Trigger::Source(_))) || definition.adopt {
            self.policy.allow_unscoped("lambda: ListEventSourceMappings");
            let writes = "CreateEventSourceMapping UpdateEventSourceMapping DeleteEventSourceMapping";
            let actions = self.operations("lambda: GetEventSourceMapping", writes);
            let mappings = self.policy.allow("Triggers", &actions, ["*".to_owned()]);
            mappings.when("ArnLikeIfExists", "lambda:FunctionArn", narrow_arns);
        }
        if definition.adopt {
            // Any stack may turn out to hold it.
            let stacks = self.arn("cloudformation", &place.region, "stack/*");
            self.policy.allow("FindHolders", "cloudformation: ListStackResources", [stacks]);
        }
        if let Some(key) = written.get(&"kmsKey".into()) {
            let key = if key.contains("${") { self.arn("kms", &place.region, "key/*") } else { key.clone() };
            let actions = self.operations("kms: Decrypt", "Encrypt CreateGrant");
            self.policy.allow("FunctionKeys", &actions, [key]);
        }
        if !self.writes {
            return;
        }

        let owner = self.owner();
        let create = self.policy.allow("CreateFunctions", "lambda: CreateFunction", arns);
        create.when("StringEquals", &format!("aws:RequestTag/{OWNER_TAG}"), [owner]);
        let role = self.role(written.get(&"role".into()).map_or("", String::as_str), function.settings.references());
        self.pass_role(role, PassedTo::Lambda);
        // Lambda checks a network with the caller's rights, and every update of settings names one, if only to clear it.
        self.policy.allow_unscoped("ec2: DescribeSecurityGroups DescribeSubnets DescribeVpcs");
        if has("vpc") {
            let networks = format!("arn:{}:ec2:{}:*:vpc/*", place.region.partition(), place.region);
            self.policy.allow("CheckNetworks", "ec2: GetSecurityGroupsForVpc", [networks]);
        }
        if has("fileSystems") {
            let mounts = format!("arn:{}:elasticfilesystem:{}:*:*", place.region.partition(), place.region);
            self.policy.allow("CheckFileSystems", "elasticfilesystem: DescribeMountTargets", [mounts]);
        }
        let layers: Vec<String> =
            written.get(&"layers".into()).and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
        for layer in layers.into_iter().filter(|layer| !layer.starts_with("${layer:")) {
            let layer = if layer.contains("${") {
                format!("arn:{}:lambda:{}:*:layer:*", place.region.partition(), place.region)
            } else {
                layer
            };
            self.policy.allow("AttachLayers", "lambda: GetLayerVersion", [layer]);
        }
    }
}

//! What functions and their wiring need.

use driftless_core::field::Field;
use driftless_core::model::{Body, Capability, Definition, Function, Trigger};
use driftless_core::planner::OWNER_TAG;
use driftless_core::triggers::sketches;
use driftless_core::{Kind, Reference, ResourceKey};

use super::Grants;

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
/// CloudFormation starts the name of a role with this much of its stack's.
const STACK_IN_ROLE_NAME: usize = 25;

impl Grants<'_> {
    pub(super) fn function(&mut self, definition: &Definition, function: &Function) {
        let place = &definition.place;
        let arn = self.arn("lambda", &place.region, &format!("function:{}", self.pattern(place)));
        let arns = if arn.ends_with('*') { vec![arn] } else { vec![format!("{arn}:*"), arn] };
        let mut written = function.settings.written();
        written.extend(function.concurrency.written().into_iter().chain(function.wiring.written()));
        let has = |name: &str| written.keys().any(|field| Field::from(name).covers(field));
        let anything = || ["*".to_owned()];

        let mut actions = self.operations(READS, WRITES);
        for (_, reads, writes) in BY_FIELD.iter().filter(|(field, ..)| has(field)) {
            actions = format!("{actions} {}", self.operations(reads, writes));
        }
        // Adoption looks for whatever calls the function without its alias.
        actions += if definition.adopt { " GetPolicy GetFunctionUrlConfig" } else { "" };
        self.policy.allow("Functions", &actions, arns.clone());
        self.policy.allow("List", "lambda: ListFunctions", anything());
        self.triggers(place, function);
        if sketches(function).any(|(trigger, _)| matches!(trigger, Trigger::Source(_))) || definition.adopt {
            self.policy.allow("List", "lambda: ListEventSourceMappings", anything());
            let writes = "CreateEventSourceMapping UpdateEventSourceMapping DeleteEventSourceMapping";
            let actions = self.operations("lambda: GetEventSourceMapping", writes);
            self.policy.allow("Triggers", &actions, anything()).when("ArnLikeIfExists", "lambda:FunctionArn", arns);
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

        let owner = format!("{}/{}", self.home.project, self.home.name);
        let create = self.policy.allow("CreateFunctions", "lambda: CreateFunction", anything());
        create.when("StringEquals", &format!("aws:RequestTag/{OWNER_TAG}"), [owner]);
        let role = self.role(written.get(&"role".into()).map_or("", String::as_str), function.settings.references());
        self.pass_role(role, "lambda");
        if has("vpc") {
            self.policy.allow("List", "ec2: DescribeSecurityGroups DescribeSubnets DescribeVpcs", anything());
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

    /// The ARN of a role as git has it, or the narrowest pattern for one that only AWS knows.
    pub(super) fn role(&self, written: &str, references: impl IntoIterator<Item = Reference>) -> String {
        if !written.contains("${") {
            return written.to_owned();
        }
        let unnamed_in = |reference: Reference| {
            let Reference::Stack { key, .. } = &reference else { return None };
            let definition = self.outline.definition(&ResourceKey::new(Kind::Stack, key.clone()))?;
            let Body::Stack(stack) = &definition.body else { return None };
            let capabilities = stack.settings.written().remove(&"capabilities".into())?;
            let is_unnamed = capabilities.contains(&Capability::Iam.to_string())
                && !capabilities.contains(&Capability::NamedIam.to_string());
            (is_unnamed && reference.to_string() == written)
                .then(|| format!("{:.STACK_IN_ROLE_NAME$}*", definition.place.name))
        };
        let name = references.into_iter().find_map(unnamed_in).unwrap_or_default();
        format!("arn:{}:iam::{}:role/*{name}", self.home.region.partition(), self.account)
    }

    pub(super) fn pass_role(&mut self, role: String, service: &str) {
        let service = format!("{service}.amazonaws.com");
        self.policy.allow("PassRoles", "iam: PassRole", [role]).when("StringEquals", "iam:PassedToService", [service]);
    }
}

//! The least IAM policy under which this crate's calls succeed for one environment.

mod document;
mod function;
mod role;
mod stack;
mod triggers;

use std::collections::BTreeSet;

use driftless_core::model::{Body, Check, Definition, Home, Source};
use driftless_core::trail::Queue;
use driftless_core::{AccountId, Kind, Outline, Place, Reference, Region, ResourceKey};
use driftless_engine::layout::Layout;

pub use self::document::Policy;
use crate::image::Image;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// `apply`, `run`, the controls and `destroy`.
    Deploy,
    /// `plan`, `status`, `history` and `env`.
    Read,
    /// `approve`. It has the right to write the controls, so the other controls work too.
    Approve,
}

struct Grants<'a> {
    policy: Policy,
    home: &'a Home,
    account: &'a AccountId,
    outline: &'a Outline,
    writes: bool,
}

/// The policy for the identity that acts in `home`. Of its `upstreams`, those without a role of their own are read by
/// the process's own identity, which is the same one unless `home` has a role.
pub fn least_policy(
    access: Access,
    home: &Home,
    account: &AccountId,
    outline: &Outline,
    upstreams: &[&Home],
) -> Policy {
    let mut grants = Grants { policy: Policy::default(), home, account, outline, writes: access == Access::Deploy };
    grants.documents(access, upstreams);
    if access != Access::Approve {
        for (key, definition) in &outline.blueprint.resources {
            grants.resource(key, definition);
        }
        let rollout = &outline.blueprint.rollout;
        let in_checks = rollout.checks.iter().flat_map(|check| match check {
            Check::Http { url, .. } => url.references(),
            Check::Invoke { .. } => [].into(),
        });
        let in_resources = outline.graph.nodes().flat_map(|node| outline.references(node));
        for reference in in_resources.chain(in_checks).chain(rollout.alarms.iter().flat_map(|alarm| alarm.references()))
        {
            grants.reference(&reference);
        }
        grants.verification();
    }
    grants.policy
}

impl Policy {
    /// Lets the controller read CloudTrail's events from a queue.
    pub fn allow_events(&mut self, Queue { account, place }: &Queue, own: &AccountId) {
        let (region, account) = (&place.region, account.as_ref().unwrap_or(own));
        let arn = format!("arn:{}:sqs:{region}:{account}:{}", region.partition(), place.name);
        self.allow("ReadEvents", "sqs: GetQueueUrl ReceiveMessage DeleteMessage", [arn]);
    }
}

impl Grants<'_> {
    fn arn(&self, service: &str, region: &Region, resource: &str) -> String {
        format!("arn:{}:{service}:{region}:{}:{resource}", region.partition(), self.account)
    }

    fn s3(&self, path: impl std::fmt::Display) -> String {
        format!("arn:{}:s3:::{path}", self.home.region.partition())
    }

    /// Default names are granted by their prefix. That keeps the policy within IAM's size limit, and lets a resource
    /// be added or removed without a new one.
    fn pattern(&self, place: &Place) -> String {
        let prefix = format!("{}-{}-", self.home.project, self.home.name);
        if place.name.starts_with(&prefix) { format!("{prefix}*") } else { place.name.clone() }
    }

    /// The operations that the access has: the reads, and for a deploy the writes.
    fn operations(&self, reads: &str, writes: &str) -> String {
        if self.writes { format!("{reads} {writes}") } else { reads.to_owned() }
    }

    fn documents(&mut self, access: Access, upstreams: &[&Home]) {
        let layout = Layout::new(self.home, self.account);
        let in_home = |key: String| self.s3(format!("{}/{key}", layout.home().name));
        let documents = [layout.state(), layout.controls()].map(in_home);
        let (releases, controls) = (in_home(format!("{}*", layout.releases())), in_home(layout.controls()));
        let (outboxes, claim) = (in_home(format!("{}*", layout.outboxes())), in_home(layout.claim()));
        let mut buckets = vec![self.s3(&layout.home().name)];

        self.policy.allow("ReadState", "s3: GetObject", documents.clone());
        match access {
            Access::Approve => {
                self.policy.allow("GiveCommands", "s3: PutObject", [controls]);
            }
            Access::Read => {
                self.policy.allow("ReadState", "s3: GetObject", [releases]);
            }
            Access::Deploy => {
                let regional: BTreeSet<String> =
                    self.outline.sources().map(|(_, region, _)| layout.bucket_in(region).name).collect();
                let artifacts: Vec<_> =
                    regional.iter().map(|bucket| self.s3(format!("{bucket}/{}*", layout.artifacts()))).collect();
                buckets.extend(regional.iter().map(|bucket| self.s3(bucket)));
                let objects = documents.into_iter().chain([releases, outboxes, claim]).chain(artifacts);
                self.policy.allow("KeepState", "s3: GetObject PutObject DeleteObject", objects);
                self.policy.allow("CreateBuckets", "s3: CreateBucket", buckets.clone());
            }
        }

        for upstream in upstreams.iter().filter(|upstream| upstream.role == self.home.role) {
            let layout = Layout::new(upstream, self.account);
            buckets.push(self.s3(&layout.home().name));
            let state = self.s3(format!("{}/{}", layout.home().name, layout.state()));
            self.policy.allow("ReadState", "s3: GetObject", [state]);
        }
        for upstream in upstreams.iter().filter(|upstream| upstream.role != self.home.role) {
            match (&upstream.role, &self.home.role) {
                (Some(role), None) => {
                    self.policy.allow("AssumeUpstreamRoles", "sts: AssumeRole", [role.clone()]);
                }
                _ => self
                    .policy
                    .caveats
                    .push(format!("the state of {} is read with that environment's credentials", upstream.name)),
            }
        }
        // Without it, S3 answers "denied" for an object that is merely missing.
        self.policy.allow("ListBuckets", "s3: ListBucket", buckets);
    }

    fn resource(&mut self, key: &ResourceKey, definition: &Definition) {
        let place = &definition.place;
        match &definition.body {
            Body::Function(function) => self.function(definition, function),
            Body::Stack(stack) => {
                self.stack(key, place, stack);
                if definition.adopt && self.writes {
                    // Going back to a kept value that a parameter has replaced reads it from its function.
                    let functions = self.arn("lambda", &place.region, "function:*");
                    self.policy.allow("ReadKeptValues", "lambda: GetFunction ListTags", [functions]);
                }
            }
            Body::Layer(_) => {
                let layer = self.arn("lambda", &place.region, &format!("layer:{}", self.pattern(place)));
                let actions = self.operations("lambda: GetLayerVersion", "PublishLayerVersion DeleteLayerVersion");
                self.policy.allow("Layers", &actions, [format!("{layer}:*"), layer]);
                self.policy.allow_unscoped("lambda: ListLayerVersions");
            }
            Body::Parameter(parameter) => {
                let writes = "PutParameter DeleteParameter AddTagsToResource RemoveTagsFromResource";
                let (actions, arn) = (
                    self.operations("ssm: GetParameter GetParameterHistory ListTagsForResource", writes),
                    self.parameter(place, true),
                );
                self.policy.allow("Parameters", &actions, [arn]);
                // An adopted one keeps the key that it has.
                if definition.adopt || parameter.settings.written().contains_key(&"kmsKey".into()) {
                    self.key_through("ssm", &place.region, "Encrypt GenerateDataKey");
                }
            }
        }
        match definition.source() {
            Some(Source::S3(object)) => {
                // A key holds a commit or a tree, so the next build has another.
                let (objects, bucket) = (self.s3(format!("{}/*", object.bucket)), self.s3(&object.bucket));
                self.policy.allow("ReadBuilds", "s3: GetObject", [objects]);
                self.policy.allow("ListBuckets", "s3: ListBucket", [bucket]);
            }
            Some(Source::Image { uri }) => self.image(uri),
            _ => {}
        }
    }

    fn parameter(&self, place: &Place, by_prefix: bool) -> String {
        let name = if by_prefix { self.pattern(place) } else { place.name.clone() };
        if name.starts_with("arn:") {
            name
        } else {
            self.arn("ssm", &place.region, &format!("parameter/{}", name.trim_start_matches('/')))
        }
    }

    fn image(&mut self, uri: &str) {
        let Some(Image { account, region, repository, .. }) = Image::parse(uri) else { return };
        let arn = format!("arn:{}:ecr:{region}:{account}:repository/{repository}", region.partition());
        let actions = self.operations("ecr: BatchGetImage", "GetDownloadUrlForLayer");
        self.policy.allow("ReadImages", &actions, [arn]);
    }

    fn reference(&mut self, reference: &Reference) {
        if self.outline.graph.producer(reference).is_some_and(|producer| producer.kind != Kind::Stack) {
            return;
        }
        match reference {
            Reference::ForeignStack { stack, .. } => self.foreign_stack(stack),
            Reference::Parameter(place) => self.foreign_parameter(place),
            Reference::Secret { id, .. } => {
                // Secrets Manager ends each ARN with six random characters, which a reference may leave out.
                let arns = match &id.name {
                    arn if arn.starts_with("arn:") => vec![arn.clone(), format!("{arn}-??????")],
                    name => vec![self.arn("secretsmanager", &id.region, &format!("secret:{name}-??????"))],
                };
                self.policy.allow("ReadSecrets", "secretsmanager: GetSecretValue", arns);
                self.key_through("secretsmanager", &id.region, "");
            }
            Reference::Stack { .. } | Reference::Layer(_) | Reference::Function { .. } => {}
        }
    }

    fn foreign_parameter(&mut self, place: &Place) {
        let arn = self.parameter(place, false);
        self.policy.allow("ReadParameters", "ssm: GetParameter GetParameters", [arn]);
        self.key_through("ssm", &place.region, "");
    }

    /// Which customer key protects a value is not in git, so any may be used, but only by way of that service.
    fn key_through(&mut self, service: &str, region: &Region, writes: &str) {
        let (actions, keys) = (self.operations("kms: Decrypt", writes), self.arn("kms", region, "key/*"));
        let via = format!("{service}.{region}.amazonaws.com");
        self.policy.allow("UseKeysThroughServices", &actions, [keys]).when("StringEquals", "kms:ViaService", [via]);
    }

    fn verification(&mut self) {
        let rollout = &self.outline.blueprint.rollout;
        if !self.writes {
            return;
        }
        if !rollout.alarms.is_empty() {
            // CloudWatch shows composite alarms only to those who may read all.
            self.policy.allow_unscoped("cloudwatch: DescribeAlarms");
        }
        for check in &rollout.checks {
            let Check::Invoke { function, .. } = check else { continue };
            let Some(definition) = self.outline.definition(&ResourceKey::new(Kind::Function, function.clone())) else {
                continue;
            };
            let arn = definition.place.function_arn(self.account);
            self.policy.allow("RunChecks", "lambda: InvokeFunction", [format!("{arn}:*"), arn]);
        }
    }
}

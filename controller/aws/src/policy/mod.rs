//! The least IAM policy under which this crate's calls succeed for one environment.

mod document;
mod documents;
mod function;
mod names;
mod role;
mod stack;
mod triggers;

use std::collections::BTreeSet;
use std::sync::Arc;

use driftless_core::model::{Body, Check, Definition, Home, Source};
use driftless_core::state::Right;
use driftless_core::trail::Queue;
use driftless_core::{AccountId, Kind, Outline, Place, Reference, Region, ResourceKey};

pub use self::document::Policy;
pub use self::names::Neighbours;
use crate::image::Image;

/// In characters, without white space.
const LARGEST_MANAGED: usize = 6_144;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// `apply`, `run`, the controls and `destroy`.
    Deploy,
    /// `plan`, `status`, `history` and `env`.
    Read,
    /// Every control command, in the caller's own name.
    Operate,
    /// `approve`, in the caller's own name.
    Approve,
}

impl Access {
    /// The commands that it may give and that someone else must collect.
    fn rights(self) -> &'static [Right] {
        match self {
            Self::Deploy | Self::Read => &[],
            Self::Operate => &Right::ALL,
            Self::Approve => &[Right::Approve],
        }
    }
}

/// What a policy is for.
pub struct Reach<'a> {
    pub home: &'a Home,
    pub account: &'a AccountId,
    pub outline: &'a Outline,
    /// Of earlier commits, which may still run or be gone back to.
    pub earlier_outlines: &'a [Arc<Outline>],
    pub earlier_homes: &'a [Home],
    /// Indirect ones too.
    pub upstreams: &'a [&'a Home],
    pub neighbours: &'a Neighbours,
}

struct Grants<'a> {
    policy: Policy,
    home: &'a Home,
    account: &'a AccountId,
    outline: &'a Outline,
    neighbours: &'a Neighbours,
    own_names: BTreeSet<&'a str>,
    writes: bool,
}

/// The policy for the identity that acts in an environment.
pub fn least_policy(access: Access, reach: &Reach) -> Policy {
    let &Reach { home, account, outline, earlier_outlines, earlier_homes, upstreams, neighbours } = reach;
    let definitions =
        earlier_outlines.iter().map(Arc::as_ref).chain([outline]).flat_map(|it| it.blueprint.resources.values());
    let (own_names, writes) = (definitions.map(|it| it.place.name.as_str()).collect(), access == Access::Deploy);
    let mut grants = Grants { policy: Policy::default(), home, account, outline, neighbours, own_names, writes };
    upstreams.iter().for_each(|upstream| grants.upstream(upstream));
    earlier_homes.iter().for_each(|home| grants.earlier_home(home));
    grants.release(access);

    let (caveats, size) = (std::mem::take(&mut grants.policy.caveats), grants.policy.size());
    for earlier in earlier_outlines {
        grants.outline = earlier;
        grants.release(access);
    }
    let mut policy = grants.policy;
    policy.caveats = caveats;
    if policy.size() > size {
        policy.caveats.push("some rights are only for what earlier commits had; `--commits 0` leaves them out".into());
    }
    if policy.size() > LARGEST_MANAGED {
        policy.caveats.push("it is too large for one managed policy: split its statements among several".into());
    }
    policy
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

    /// The operations that the access has: the reads, and for a deploy the writes.
    fn operations(&self, reads: &str, writes: &str) -> String {
        if self.writes { format!("{reads} {writes}") } else { reads.to_owned() }
    }

    fn release(&mut self, access: Access) {
        self.documents(access);
        if !matches!(access, Access::Deploy | Access::Read) {
            return;
        }
        let outline = self.outline;
        for (key, definition) in &outline.blueprint.resources {
            self.resource(key, definition);
        }
        let rollout = &outline.blueprint.rollout;
        let in_checks = rollout.checks.iter().flat_map(|check| match check {
            Check::Http { url, .. } => url.references(),
            Check::Invoke { .. } => [].into(),
        });
        let in_resources = outline.graph.nodes().flat_map(|node| outline.references(node));
        for reference in in_resources.chain(in_checks).chain(rollout.alarms.iter().flat_map(|alarm| alarm.references()))
        {
            self.reference(&reference);
        }
        self.verification();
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
                let layer = self.arn("lambda", &place.region, &format!("layer:{}", self.narrow_pattern(place)));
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
                self.allow_own("Parameters", &actions, [arn]);
                self.deny_squatting("ssm: PutParameter AddTagsToResource", |it, name| {
                    it.parameter(&Place::new(&place.region, name), false)
                });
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

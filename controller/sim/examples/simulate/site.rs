//! One environment's place in AWS, and what can be seen there.

use std::collections::BTreeSet;

use driftless_core::cloud::{Alias, Answer, LiveMapping, LiveParameter, Query};
use driftless_core::model::{AsyncSettings, Home, LayerSettings, Permission, Tags, Url};
use driftless_core::triggers::Selection;
use driftless_core::{Kind, Version};
use driftless_engine::ports::Bucket;
use driftless_sim::{Console, Sim, Snapshot};
use parking_lot::Mutex;
use serde_json::Value;

use crate::checker::Watch;
use crate::model::{ABROAD, Code, Env, Environment, Id, Location};

pub const OWNER: &str = "driftless:owner";
pub const ALIASES: [&str; 2] = ["live", "current"];
/// The name of other people's tags and aliases.
pub const THEIRS: &str = "theirs";
/// Every value that must not get out has this in it.
pub const SECRET_MARK: &str = "s3cr3t";

pub struct Site {
    pub env: Env,
    pub location: Location,
    pub has_alarm: bool,
    pub watch: Mutex<Watch>,
    /// Held while a command is being given.
    pub desk: tokio::sync::Mutex<()>,
    near: Console,
    abroad: Console,
}

/// A route, a schedule, a subscription or a rule.
pub struct Trigger {
    /// The field that it comes from.
    pub path: &'static str,
    pub id: Id,
    pub alias: String,
    /// Its authorisation, its state, or the scope of its filter.
    pub setting: String,
}

/// The percentage of the traffic that each version has.
pub fn shares(alias: &Alias) -> impl Iterator<Item = (Version, f64)> + use<> {
    let canary = alias.canary.map(|canary| (canary.version, canary.percent()));
    alias.version.map(|main| (main, 100.0 - canary.map_or(0.0, |(_, share)| share))).into_iter().chain(canary)
}

/// The field that a mapping from this source comes from.
pub fn trigger_of(source: &str) -> &'static str {
    let paths = ["triggers.queue", "triggers.stream", "triggers.kafka"];
    paths.into_iter().find(|path| source.contains(&path.replace("triggers.", "-"))).unwrap_or("none")
}

/// The answer to a query, where it has the form `$answer`.
macro_rules! ask {
    ($site:expr, $id:expr, $query:expr, $answer:path) => {
        match $site.aws($id).read(&$site.name($id), $query) {
            Ok($answer(found)) => found,
            other => panic!("{other:?}"),
        }
    };
}

impl Site {
    pub fn new(sim: &Sim, env: Env, environment: &Environment) -> Self {
        let location = environment.location;
        let [near, abroad] = [location.region, ABROAD].map(|region| sim.console(region).in_account(location.account));
        Self {
            env,
            location,
            has_alarm: environment.alarm,
            watch: Mutex::default(),
            desk: Default::default(),
            near,
            abroad,
        }
    }

    /// What `--project`, `--region`, `--role` and `--bucket` say.
    pub fn home(&self) -> Home {
        let location = self.location;
        Home {
            project: location.project.into(),
            name: self.env.to_string().into(),
            region: location.region.into(),
            account: None,
            role: location.role(),
            bucket: location.has_own_bucket.then(|| location.bucket()),
        }
    }

    pub fn is_home(&self, bucket: &Bucket, key: &str) -> bool {
        bucket.name == self.location.bucket() && key.starts_with(self.location.project)
    }

    pub fn aws(&self, id: Id) -> &Console {
        if id.is_abroad() { &self.abroad } else { &self.near }
    }

    pub fn name(&self, id: Id) -> String {
        id.name(self.location.project, self.env)
    }

    /// Fills in the references whose values never change.
    pub fn expand(&self, text: &str) -> String {
        if !text.contains("${") {
            return text.to_owned();
        }
        text.replace("${stack:data.Role}", "arn:aws:iam::${account}:role/shop-${env}-data")
            .replace(r#""${var:memory}""#, "384")
            .replace("${account}", self.location.account)
            .replace("${region}", self.location.region)
            .replace("${env}", &self.env.to_string())
    }

    pub fn exists(&self, id: Id) -> bool {
        let (aws, name) = (self.aws(id), self.name(id));
        match id.kind() {
            Kind::Function => aws.has_function(&name),
            Kind::Layer => !aws.layer_versions(&name).is_empty(),
            Kind::Stack => aws.stack(&name).is_some(),
            Kind::Parameter => aws.parameter(&name).is_some(),
        }
    }

    pub fn tags(&self, id: Id) -> Tags {
        match id.kind() {
            Kind::Function => self.aws(id).tags(&self.name(id)),
            Kind::Layer => Tags::new(),
            Kind::Stack => self.aws(id).stack(&self.name(id)).map(|stack| stack.tags).unwrap_or_default(),
            Kind::Parameter => ask!(self, id, Query::ParameterTags, Answer::ParameterTags).unwrap_or_default(),
        }
    }

    pub fn is_marked(&self, id: Id) -> bool {
        self.tags(id).contains_key(OWNER)
    }

    /// What is in its [`Id::hand_set_field`].
    pub fn hand_set_value(&self, id: Id) -> Option<String> {
        let (aws, name) = (self.aws(id), self.name(id));
        match id.kind() {
            Kind::Function => aws.serves(&name, "$LATEST")?.variable("PASSWORD").map(str::to_owned),
            Kind::Stack => aws.stack_parameter(&name, "Password"),
            _ => aws.parameter(&name),
        }
    }

    pub fn parameter(&self, id: Id) -> Option<LiveParameter> {
        ask!(self, id, Query::Parameter, Answer::Parameter)
    }

    pub fn layer(&self, id: Id, version: u64) -> Option<(LayerSettings, Code)> {
        let layer = ask!(self, id, Query::Layer(Version(version)), Answer::Layer)?;
        Some((layer.settings, Code::parse(&self.aws(id).layer_file(&self.name(id), version, "app.py")?)?))
    }

    /// The keys of its objects, in its own bucket.
    pub fn objects(&self) -> Vec<String> {
        self.near.keys(&self.location.bucket(), &format!("{}/{}/", self.location.project, self.env)).unwrap()
    }

    pub fn uploads(&self) -> String {
        format!("uploads-{}", self.env)
    }
}

/// Functions.
impl Site {
    pub fn function_arn(&self, id: Id) -> String {
        let location = self.location;
        format!("arn:aws:lambda:{}:{}:function:{}", location.region_of(id), location.account, self.name(id))
    }

    pub fn alias(&self, id: Id, alias: &str) -> Option<Alias> {
        self.aws(id).alias(&self.name(id), alias)
    }

    pub fn version(&self, id: Id, version: Version) -> Option<Snapshot> {
        self.aws(id).serves(&self.name(id), &version.to_string())
    }

    fn aliases(&self, id: Id) -> Vec<Alias> {
        ask!(self, id, Query::Aliases, Answer::Aliases)
    }

    pub fn is_behind_an_alias(&self, id: Id, version: u64) -> bool {
        self.aliases(id).iter().flat_map(shares).any(|(it, _)| it.0 == version)
    }

    /// The versions that have traffic through driftless's aliases, each with the alias.
    pub fn served(&self, id: Id) -> impl Iterator<Item = (&'static str, Snapshot)> {
        let aliases = self.aliases(id).into_iter();
        let aliases = aliases.filter_map(|it| Some((ALIASES.into_iter().find(|name| *name == it.name.as_str())?, it)));
        let versions = aliases.flat_map(|(name, it)| shares(&it).map(move |(version, _)| (name, version)));
        versions.filter_map(move |(name, version)| Some((name, self.version(id, version)?)))
    }

    pub fn url(&self, id: Id, alias: &str) -> Option<Url> {
        ask!(self, id, Query::Url(Some(alias.into())), Answer::Url).map(|live| live.url)
    }

    pub fn has_url(&self, id: Id) -> bool {
        ALIASES.iter().any(|alias| self.url(id, alias).is_some())
    }

    pub fn permissions(&self, id: Id, alias: &str) -> Vec<Permission> {
        let statements = ask!(self, id, Query::Statements(Some(alias.into())), Answer::Statements);
        statements.into_iter().filter_map(|statement| statement.permission).collect()
    }

    pub fn async_settings(&self, id: Id, alias: &str) -> Option<AsyncSettings> {
        ask!(self, id, Query::AsyncSettings(alias.into()), Answer::AsyncSettings)
    }

    pub fn provisioned(&self, id: Id, alias: &str) -> Option<u32> {
        ask!(self, id, Query::Provisioned(alias.into()), Answer::Provisioned).map(|it| it.instances)
    }

    /// Each with the alias that it leads to.
    pub fn mappings(&self, id: Id) -> Vec<(&'static str, LiveMapping)> {
        let of = |alias| self.aws(id).mappings(&self.name(id), Some(alias)).into_iter().map(move |it| (alias, it));
        ALIASES.into_iter().flat_map(of).collect()
    }

    /// The events of the environment's bucket that go to the alias.
    pub fn selections(&self, id: Id, alias: &str) -> Vec<Selection> {
        let all =
            ask!(self, Id::Api, Query::Notifications(self.uploads()), Answer::Notifications).into_iter().flatten();
        all.filter(|it| it.target == format!("{}:{alias}", self.function_arn(id))).map(|it| it.selection).collect()
    }
}

/// Stacks.
impl Site {
    /// The name of the queue in `data`.
    pub fn queue(&self) -> Option<String> {
        self.near.stack_property(&self.name(Id::Data), "Queue", "QueueName")
    }

    pub fn has_role(&self) -> bool {
        self.near.stack_property(&self.name(Id::Data), "Role", "RoleName").is_some()
    }

    /// The one property that commits mostly change.
    pub fn stack_setting(&self, id: Id) -> Option<String> {
        let (resource, property) = match id {
            Id::Data => ("Queue", "VisibilityTimeout"),
            Id::Monitor => ("Depth", "Threshold"),
            _ => ("Store", "VisibilityTimeout"),
        };
        self.aws(id).stack_property(&self.name(id), resource, property)
    }

    fn is_own(&self, name: &str) -> bool {
        Env::of(name) == Some(self.env) && !name.contains(crate::model::SANDBOX)
    }

    pub fn own_stacks(&self) -> BTreeSet<String> {
        [&self.near, &self.abroad].into_iter().flat_map(Console::stacks).filter(|name| self.is_own(name)).collect()
    }

    pub fn stacked_triggers(&self) -> Vec<Trigger> {
        let of = |kind| {
            let all = [&self.near, &self.abroad].into_iter().flat_map(move |aws| aws.stack_resources(kind));
            all.filter(|(stack, ..)| self.is_own(stack))
        };
        let trigger = |path, arn: &Value, setting: &Value| {
            let (name, alias) = arn.as_str().unwrap().split_once(":function:").unwrap().1.split_once(':').unwrap();
            let setting = setting.as_str().unwrap_or_default().to_owned();
            Trigger { path, id: Id::of(name).unwrap(), alias: alias.to_owned(), setting }
        };
        let routes = of("AWS::ApiGatewayV2::Route").map(|(stack, _, route)| {
            let mut integrations = of("AWS::ApiGatewayV2::Integration").filter(|it| it.0 == stack);
            let (.., target) = integrations.find(|(_, id, _)| route["Target"].as_str().unwrap().contains(id)).unwrap();
            let path = if route["RouteKey"] == "GET /orders" { "triggers.orders" } else { "triggers.health" };
            trigger(path, &target["IntegrationUri"], &route["AuthorizationType"])
        });
        let rules = of("AWS::Events::Rule").map(|(.., it)| {
            let path = if it.get("EventPattern").is_some() { "triggers.pattern" } else { "triggers.rate" };
            trigger(path, &it["Targets"][0]["Arn"], &it["State"])
        });
        let schedules =
            of("AWS::Scheduler::Schedule").map(|(.., it)| trigger("triggers.cron", &it["Target"]["Arn"], &it["State"]));
        let subscriptions = of("AWS::SNS::Subscription")
            .map(|(.., it)| trigger("triggers.topic", &it["Endpoint"], &it["FilterPolicyScope"]));
        routes.chain(rules).chain(schedules).chain(subscriptions).collect()
    }
}

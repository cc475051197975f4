//! A person at the AWS console.

use std::time::Duration;

use bytes::Bytes;
use driftless_core::cloud::{
    Action, AlarmState, Alias, Answer, Canary, CloudError, LiveFunction, LiveMapping, Qualifier, Query, Reply,
};
use driftless_core::model::{Mapping, Object, ParameterKind, ParameterSettings, Permission, Settings, Tags, Url};
use driftless_core::{AccountId, Digest, Region, Secret, Version};

use crate::code::{Code, Snapshot, zip};
use crate::lambda::function::{self, Change};
use crate::lambda::{alias, layer, mapping, wiring};
use crate::world::{Outcome, Scope};
use crate::{Options, Sim, route, s3};

/// Looks at and edits one account and region. Edits finish at once, meet no faults and are not logged.
/// Names are physical names.
#[derive(Clone)]
pub struct Console {
    pub(crate) sim: Sim,
    account: AccountId,
    region: Region,
}

type Edited<T = ()> = Result<T, CloudError>;

impl Console {
    pub(crate) fn new(sim: Sim, account: AccountId, region: Region) -> Self {
        Self { sim, account, region }
    }

    pub fn in_account(&self, account: &str) -> Self {
        Self { account: account.into(), ..self.clone() }
    }

    pub(crate) fn enter<T>(&self, act: impl FnOnce(&mut Scope) -> T) -> T {
        let (shared, zero) = (&self.sim.0, Duration::ZERO);
        let options = Options { update_time: zero, provisioning_time: zero, stack_time: zero, ..shared.options };
        shared.world.lock().enter(options, &self.account, &self.region, act)
    }

    pub(crate) fn edit<T>(&self, name: &str, act: impl FnOnce(&mut Scope) -> Outcome<T>) -> Edited<T> {
        self.enter(act).map_err(|refusal| refusal.of("an edit", name))
    }

    /// Anything that the engine can ask.
    pub fn read(&self, name: &str, query: Query) -> Result<Answer, CloudError> {
        self.enter(|scope| route::read(scope, name, &query)).map_err(|it| it.of(route::read_action(&query), name))
    }

    /// Anything that the engine can do.
    pub fn write(&self, name: &str, action: Action) -> Edited<Reply> {
        self.edit(name, |scope| route::write(scope, name, &action))
    }
}

/// Looking at Lambda. A `qualifier` is `$LATEST`, a version's number or an alias.
impl Console {
    pub fn functions(&self) -> Vec<String> {
        self.enter(|scope| scope.here.lambda.functions.keys().cloned().collect())
    }

    pub fn has_function(&self, name: &str) -> bool {
        self.enter(|scope| scope.here.lambda.functions.contains_key(name))
    }

    /// `$LATEST`, with the tags and the reserved concurrency.
    pub fn function(&self, name: &str) -> Option<LiveFunction> {
        self.enter(|scope| function::get(scope, name, &Qualifier::Latest))
    }

    pub fn tags(&self, name: &str) -> Tags {
        self.function(name).map(|function| function.tags).unwrap_or_default()
    }

    pub fn versions(&self, name: &str) -> Vec<u64> {
        self.enter(|scope| {
            let versions = function::find(scope, name).into_iter().flat_map(|function| function.versions.keys());
            versions.map(|version| version.0).collect()
        })
    }

    pub fn alias(&self, name: &str, alias: &str) -> Option<Alias> {
        self.enter(|scope| alias::list(scope, name)).into_iter().find(|it| it.name.as_str() == alias)
    }

    /// The number of the alias's main version.
    pub fn version(&self, name: &str, alias: &str) -> Option<u64> {
        Some(self.alias(name, alias)?.version?.0)
    }

    pub fn serves(&self, name: &str, qualifier: &str) -> Option<Snapshot> {
        let qualifier = match qualifier.parse() {
            Ok(number) => Qualifier::Version(Version(number)),
            Err(_) if qualifier == "$LATEST" => Qualifier::Latest,
            Err(_) => Qualifier::Alias(qualifier.into()),
        };
        self.enter(|scope| Some(function::find(scope, name).ok()?.edition(&qualifier)?.1.snapshot.clone()))
    }

    /// The text of a file in the code.
    pub fn file(&self, name: &str, qualifier: &str, path: &str) -> Option<String> {
        self.serves(name, qualifier)?.file(path)
    }

    pub fn mappings(&self, name: &str, alias: Option<&str>) -> Vec<LiveMapping> {
        self.enter(|scope| mapping::list(scope, name, alias.map(Into::into).as_ref()))
    }

    /// The text of a file in a version of a layer.
    pub fn layer_file(&self, name: &str, version: u64, path: &str) -> Option<String> {
        self.enter(|scope| layer::code(scope, name, Version(version))?.file(path))
    }

    pub fn layer_versions(&self, name: &str) -> Vec<u64> {
        self.enter(|scope| layer::versions(scope, name)).into_iter().map(|version| version.0).collect()
    }
}

/// Editing Lambda. `files` are paths and texts.
impl Console {
    /// With no version, alias or tag.
    pub fn create_function(&self, name: &str, files: &[(&str, &str)], settings: &Settings) -> Edited {
        self.edit(name, |scope| function::create(scope, name, Code::of_zip(zip(files))?, settings, &Tags::new()))
    }

    pub fn edit_settings(&self, name: &str, change: impl FnOnce(&mut Settings)) -> Edited {
        let mut latest = self.edit(name, |scope| idle(scope, name))?;
        change(&mut latest.snapshot.settings);
        let change = Change::Settings(&latest.snapshot.settings);
        self.edit(name, |scope| function::update(scope, name, change, &latest.revision))
    }

    pub fn edit_code(&self, name: &str, files: &[(&str, &str)]) -> Edited {
        self.edit(name, |scope| {
            let latest = idle(scope, name)?;
            let change = Change::Code(Code::of_zip(zip(files))?, latest.snapshot.settings.architecture);
            function::update(scope, name, change, &latest.revision)
        })
    }

    pub fn publish(&self, name: &str) -> Edited<u64> {
        self.edit(name, |scope| {
            let latest = idle(scope, name)?;
            Ok(function::publish(scope, name, &latest.snapshot.code.sha, &latest.revision)?.0)
        })
    }

    /// Creates or moves the alias. `canary` is a second version and its weight, from 0 to 1.
    pub fn point_alias(&self, name: &str, alias: &str, version: u64, canary: Option<(u64, f64)>) -> Edited {
        let current = self.alias(name, alias);
        let (alias, version) = (&alias.into(), Version(version));
        let canary = canary.map(|(version, weight)| Canary { version: Version(version), weight });
        self.edit(name, |scope| {
            let current = current.map_or_else(|| alias::create(scope, name, alias, version), Ok)?;
            alias::update(scope, name, alias, version, canary, &current.revision).map(drop)
        })
    }

    /// On the unqualified function, which no [`Action`] reaches.
    pub fn add_bare_mapping(&self, name: &str, mapping: &Mapping) -> Edited {
        self.edit(name, |scope| mapping::create(scope, name, None, mapping))
    }

    pub fn add_bare_permission(&self, name: &str, id: &str, permission: &Permission) -> Edited {
        self.edit(name, |scope| wiring::permit(scope, name, None, id, permission))
    }

    pub fn add_bare_url(&self, name: &str, url: &Url) -> Edited {
        self.edit(name, |scope| wiring::create_url(scope, name, None, url))
    }

    /// The function's next creation or update is accepted, and then ends `Failed`, with any version that it published.
    pub fn fail_next_update(&self, name: &str, reason: &str) {
        self.enter(|scope| scope.here.lambda.doomed.insert(name.to_owned(), reason.to_owned()));
    }
}

/// `$LATEST`, once any update in progress has been hurried to its end.
fn idle(scope: &mut Scope, name: &str) -> Outcome<function::Edition> {
    let now = scope.now;
    function::find(scope, name)?.latest.ready_at = now;
    Ok(function::find(scope, name)?.latest.clone())
}

/// The other services.
impl Console {
    pub fn parameter(&self, name: &str) -> Option<String> {
        self.enter(|scope| Some(scope.here.parameters.get(name)?.value.expose().to_owned()))
    }

    /// Keeps the type and the tags of one that exists.
    pub fn set_parameter(&self, name: &str, value: &str) -> Edited {
        self.edit(name, |scope| {
            let parameters = &mut scope.here.parameters;
            let kind = parameters.get(name).map_or(ParameterKind::String, |old| old.kind);
            let settings = ParameterSettings { value: value.into(), kind, description: String::new(), kms_key: None };
            parameters.put(name, &settings)
        })
    }

    pub fn set_secret(&self, id: &str, value: &str) {
        self.enter(|scope| scope.here.secrets.insert(id.to_owned(), Secret::from(value)));
    }

    pub fn delete_secret(&self, id: &str) {
        self.enter(|scope| scope.here.secrets.remove(id));
    }

    pub fn set_alarm(&self, name: &str, state: AlarmState) {
        self.enter(|scope| scope.here.alarms.insert(name.to_owned(), state));
    }

    pub fn delete_alarm(&self, name: &str) {
        self.enter(|scope| scope.here.alarms.remove(name));
    }

    /// Gives the tag in `uri` to an image whose digest follows from `content`, and returns the URI with that digest.
    pub fn push_image(&self, uri: &str, content: &str) -> String {
        let repository = uri.rsplit_once(':').map_or(uri, |(repository, _)| repository);
        let pinned = format!("{repository}@sha256:{}", Digest::of_bytes(content.as_bytes()));
        self.enter(|scope| scope.images.extend([uri, &pinned].map(|name| (name.to_owned(), pinned.clone()))));
        pinned
    }

    /// Creates the bucket if need be.
    pub fn put_object(&self, bucket: &str, key: &str, body: impl Into<Bytes>) -> Edited {
        self.edit(bucket, |scope| {
            s3::create(scope, bucket)?;
            s3::put(scope, bucket, key, body.into(), None).map(drop)
        })
    }

    pub fn object(&self, bucket: &str, key: &str) -> Option<Bytes> {
        self.enter(|scope| scope.buckets.object(&Object { bucket: bucket.to_owned(), key: key.to_owned() }).cloned())
    }

    pub fn keys(&self, bucket: &str, prefix: &str) -> Result<Vec<String>, CloudError> {
        self.edit(bucket, |scope| s3::list(scope, bucket, prefix))
    }

    pub fn delete_object(&self, bucket: &str, key: &str) -> Edited {
        self.edit(bucket, |scope| s3::delete(scope, bucket, &[key.to_owned()]))
    }
}

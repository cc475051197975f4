//! Functions and their versions.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use driftless_core::cloud::{Content, ErrorKind, LiveCode, LiveFunction, Qualifier, Readiness};
use driftless_core::model::{Architecture, Settings, Tags};
use driftless_core::{AliasName, CodeSha, RevisionId, Version};
use tokio::time::Instant;

use super::{alias, limits, wiring};
use crate::Options;
use crate::code::{Code, Snapshot};
use crate::world::{Ids, Outcome, Refusal, Scope, check_tags, require, valid};

/// A new account's 1,000, less the 100 that must stay unreserved.
const RESERVABLE: u64 = 900;

pub(crate) struct Function {
    pub latest: Edition,
    /// What `$LATEST` really runs. Reads show an update at once, but it only gets here by succeeding.
    in_service: Snapshot,
    updating: bool,
    /// The newest version, until the next update: even one that changes nothing.
    unchanged_since: Option<Version>,
    pub versions: BTreeMap<Version, Edition>,
    pub aliases: BTreeMap<AliasName, alias::Stored>,
    pub wiring: wiring::Wiring,
    pub tags: Tags,
    pub reserved: Option<u32>,
}

/// `$LATEST` or a version.
#[derive(Clone)]
pub(crate) struct Edition {
    pub snapshot: Snapshot,
    pub revision: RevisionId,
    pub ready_at: Instant,
    failure: Option<String>,
}

pub(crate) enum Change<'a> {
    Code(Code, Architecture),
    Settings(&'a Settings),
}

impl Edition {
    pub fn readiness(&self, now: Instant) -> Readiness {
        match &self.failure {
            _ if now < self.ready_at => Readiness::Busy,
            Some(reason) => Readiness::Failed(reason.clone()),
            None => Readiness::Ready,
        }
    }

    pub fn require_ready(&self, now: Instant) -> Outcome {
        match self.readiness(now) {
            Readiness::Ready => Ok(()),
            Readiness::Busy => Err(Refusal::new(ErrorKind::Conflict, "the version is Pending")),
            Readiness::Failed(reason) => Err(Refusal::new(ErrorKind::Invalid, format!("the version failed: {reason}"))),
        }
    }
}

impl Function {
    fn settle(&mut self, now: Instant, options: &Options, ids: &mut Ids) {
        if !self.updating || now < self.latest.ready_at {
            return;
        }
        self.updating = false;
        self.latest.revision = ids.next();
        if self.latest.failure.is_none() {
            self.in_service = self.latest.snapshot.clone();
        } else if options.failed_update_reverts {
            self.latest.snapshot = self.in_service.clone();
        }
    }

    fn require_idle(&self, revision: &RevisionId) -> Outcome {
        require(!self.updating, ErrorKind::Conflict, "an update is in progress")?;
        require(self.latest.revision == *revision, ErrorKind::Stale, "the RevisionId does not match")
    }

    pub fn version(&self, version: Version) -> Outcome<&Edition> {
        self.versions.get(&version).ok_or_else(|| Refusal::missing("version"))
    }

    pub fn edition(&self, qualifier: &Qualifier) -> Option<(Option<Version>, &Edition)> {
        let version = match qualifier {
            Qualifier::Latest => None,
            Qualifier::Version(version) => Some(*version),
            Qualifier::Alias(alias) => self.aliases.get(alias)?.version,
        };
        Some((version, version.map_or(Some(&self.latest), |version| self.versions.get(&version))?))
    }
}

pub(crate) fn find<'a>(scope: &'a mut Scope, name: &str) -> Outcome<&'a mut Function> {
    let function = scope.here.lambda.functions.get_mut(name).ok_or_else(|| Refusal::missing("function"))?;
    function.settle(scope.now, &scope.options, scope.ids);
    Ok(function)
}

pub(crate) fn code(scope: &mut Scope, name: &str, qualifier: &Qualifier) -> Option<LiveCode> {
    let code = find(scope, name).ok()?.edition(qualifier)?.1.snapshot.code.clone();
    let image = || scope.images.keys().find(|uri| uri.ends_with(code.sha.as_str())).cloned().map(LiveCode::Image);
    code.zip.as_ref().map(|zip| LiveCode::Zip(zip.to_vec())).or_else(image)
}

pub(crate) fn get(scope: &mut Scope, name: &str, qualifier: &Qualifier) -> Option<LiveFunction> {
    let now = scope.now;
    let function = find(scope, name).ok()?;
    let (version, edition) = function.edition(qualifier)?;
    Some(LiveFunction {
        version,
        content: edition.snapshot.content(),
        is_image: edition.snapshot.code.is_image(),
        readiness: edition.readiness(now),
        revision: edition.revision.clone(),
        tags: if version.is_none() { function.tags.clone() } else { Tags::new() },
        reserved_concurrency: function.reserved.filter(|_| version.is_none()),
    })
}

pub(crate) fn list(scope: &mut Scope, after: &str, count: usize) -> Vec<(String, Content)> {
    let page = scope.here.lambda.functions.range_mut::<str, _>((Excluded(after), Unbounded)).take(count);
    page.map(|(name, function)| {
        function.settle(scope.now, &scope.options, scope.ids);
        (name.clone(), function.latest.snapshot.content())
    })
    .collect()
}

pub(crate) fn runnable(scope: &mut Scope, name: &str, version: Version) -> Outcome<Snapshot> {
    let now = scope.now;
    let function = find(scope, name)?;
    let edition = function.version(version)?;
    edition.require_ready(now)?;
    require(function.reserved != Some(0), ErrorKind::Throttled, "the function's reserved concurrency is used up")?;
    Ok(edition.snapshot.clone())
}

/// `$LATEST` as an update to `snapshot` begins.
fn begin(scope: &mut Scope, mut snapshot: Snapshot) -> Edition {
    snapshot.settings = snapshot.settings.normalised(&snapshot.function);
    Edition {
        revision: scope.ids.next(),
        ready_at: scope.now + scope.options.update_time,
        failure: scope.here.lambda.doomed.remove(&snapshot.function),
        snapshot,
    }
}

pub(crate) fn create(scope: &mut Scope, name: &str, code: Code, settings: &Settings, tags: &Tags) -> Outcome {
    require(find(scope, name).is_err(), ErrorKind::Conflict, "the function exists already")?;
    limits::check_name(name, 64)?;
    limits::check_settings(scope, &code, settings)?;
    check_tags(tags)?;
    let latest = begin(scope, Snapshot { function: name.to_owned(), settings: settings.clone(), code });
    let function = Function {
        in_service: latest.snapshot.clone(),
        latest,
        updating: true,
        unchanged_since: None,
        versions: BTreeMap::new(),
        aliases: BTreeMap::new(),
        wiring: wiring::Wiring::default(),
        tags: tags.clone(),
        reserved: None,
    };
    scope.here.lambda.functions.insert(name.to_owned(), function);
    Ok(())
}

pub(crate) fn update(scope: &mut Scope, name: &str, change: Change, revision: &RevisionId) -> Outcome {
    let function = find(scope, name)?;
    function.require_idle(revision)?;
    let mut next = function.latest.snapshot.clone();
    match change {
        Change::Code(code, architecture) => {
            valid(code.is_image() == next.code.is_image(), "a function cannot change between a zip and an image")?;
            limits::check_size(scope, &code, &next.settings)?;
            (next.code, next.settings.architecture) = (code, architecture);
        }
        Change::Settings(settings) => {
            limits::check_settings(scope, &next.code, settings)?;
            next.settings = Settings { architecture: next.settings.architecture, ..settings.clone() };
        }
    }
    let latest = begin(scope, next);
    let function = find(scope, name)?;
    (function.latest, function.updating, function.unchanged_since) = (latest, true, None);
    Ok(())
}

/// `Publish=true`: the version shares the fate of the update that has just begun.
pub(crate) fn publish_pending(scope: &mut Scope, name: &str) -> Outcome<Version> {
    let edition = find(scope, name)?.latest.clone();
    freeze(scope, name, edition)
}

pub(crate) fn publish(scope: &mut Scope, name: &str, code: &CodeSha, revision: &RevisionId) -> Outcome<Version> {
    let (now, update_time) = (scope.now, scope.options.update_time);
    let function = find(scope, name)?;
    function.require_idle(revision)?;
    require(function.in_service.code.sha == *code, ErrorKind::Stale, "the CodeSha256 does not match")?;
    if let Some(newest) = function.unchanged_since.filter(|newest| function.versions.contains_key(newest)) {
        return Ok(newest);
    }
    let snapshot = function.in_service.clone();
    let ready_at = if snapshot.settings.snap_start { now + update_time } else { now };
    freeze(scope, name, Edition { snapshot, revision: revision.clone(), ready_at, failure: None })
}

fn freeze(scope: &mut Scope, name: &str, edition: Edition) -> Outcome<Version> {
    let version = scope.here.lambda.function_numbers.next(name);
    let (revision, latest_revision) = (scope.ids.next(), scope.ids.next());
    let function = find(scope, name)?;
    function.versions.insert(version, Edition { revision, ..edition });
    function.latest.revision = latest_revision;
    function.unchanged_since = Some(version);
    Ok(version)
}

pub(crate) fn delete_version(scope: &mut Scope, name: &str, version: Version) -> Outcome {
    let now = scope.now;
    let Ok(function) = find(scope, name) else { return Ok(()) };
    let is_used = function.aliases.values().any(|alias| alias.uses(version, now));
    require(!is_used, ErrorKind::Conflict, "an alias refers to the version")?;
    function.versions.remove(&version);
    Ok(())
}

pub(crate) fn delete(scope: &mut Scope, name: &str) {
    scope.here.lambda.functions.remove(name);
}

pub(crate) fn reserve(scope: &mut Scope, name: &str, reserved: Option<u32>) -> Outcome {
    if reserved.is_none() && find(scope, name).is_err() {
        return Ok(());
    }
    let others = scope.here.lambda.functions.iter().filter(|(other, _)| *other != name);
    let total: u64 = others.filter_map(|(_, function)| function.reserved).chain(reserved).map(u64::from).sum();
    valid(total <= RESERVABLE, "100 of the account's concurrency must stay unreserved")?;
    let function = find(scope, name)?;
    alias::check_within_reserved(function.aliases.values(), 0, reserved)?;
    function.reserved = reserved;
    Ok(())
}

//! Aliases, their weights and their provisioned concurrency.

use driftless_core::cloud::{Alias, Canary, ErrorKind, Provisioned, Readiness};
use driftless_core::{AliasName, RevisionId, Version};
use tokio::time::Instant;

use super::function::{Function, find};
use super::limits;
use super::wiring::{self, Wiring};
use crate::world::{Outcome, Refusal, Scope, require, valid};

const NOT_ON_LATEST: &str = "$LATEST cannot have provisioned concurrency";

pub(crate) struct Stored {
    /// `None` is `$LATEST`.
    pub version: Option<Version>,
    canary: Option<Canary>,
    pub revision: RevisionId,
    pub wiring: Wiring,
}

pub(crate) struct Allocation {
    instances: u32,
    ready_at: Instant,
    /// Until then, Lambda sends all traffic to the version whose instances are still warm.
    moving_from: Option<Version>,
}

impl Stored {
    fn canary(&self, now: Instant) -> Option<Canary> {
        let allocation = self.wiring.provisioned.as_ref().filter(|allocation| now < allocation.ready_at);
        let lambdas_own = allocation.and_then(|allocation| allocation.moving_from);
        self.canary.or(lambdas_own.map(|version| Canary { version, weight: 1.0 }))
    }

    pub fn uses(&self, version: Version, now: Instant) -> bool {
        self.version == Some(version) || self.canary(now).is_some_and(|canary| canary.version == version)
    }

    fn view(&self, name: &AliasName, now: Instant) -> Alias {
        let revision = self.revision.clone();
        Alias { name: name.clone(), version: self.version, canary: self.canary(now), revision }
    }
}

pub(crate) fn named<'a>(function: &'a mut Function, alias: &AliasName) -> Outcome<&'a mut Stored> {
    function.aliases.get_mut(alias).ok_or_else(|| Refusal::missing("alias"))
}

pub(crate) fn list(scope: &mut Scope, name: &str) -> Vec<Alias> {
    let now = scope.now;
    let aliases = find(scope, name).into_iter().flat_map(|function| &function.aliases);
    aliases.map(|(name, alias)| alias.view(name, now)).collect()
}

pub(crate) fn create(scope: &mut Scope, name: &str, alias: &AliasName, version: Version) -> Outcome<Alias> {
    limits::check_name(alias.as_str(), 128)?;
    valid(!alias.as_str().bytes().all(|byte| byte.is_ascii_digit()), "an alias's name is not a number")?;
    let (now, revision) = (scope.now, scope.ids.next());
    let function = find(scope, name)?;
    require(!function.aliases.contains_key(alias), ErrorKind::Conflict, "the alias exists already")?;
    function.version(version)?.require_ready(now)?;
    let stored = Stored { version: Some(version), canary: None, revision, wiring: Wiring::default() };
    Ok(function.aliases.entry(alias.clone()).or_insert(stored).view(alias, now))
}

pub(crate) fn update(
    scope: &mut Scope,
    name: &str,
    alias: &AliasName,
    version: Version,
    canary: Option<Canary>,
    revision: &RevisionId,
) -> Outcome<Alias> {
    let (now, provisioning_time, next_revision) = (scope.now, scope.options.provisioning_time, scope.ids.next());
    let function = find(scope, name)?;
    require(named(function, alias)?.revision == *revision, ErrorKind::Stale, "the RevisionId does not match")?;
    let main = function.version(version)?;
    main.require_ready(now)?;
    if let Some(canary) = canary {
        valid(canary.version != version, "a weighted alias needs two different versions")?;
        valid((0.0..=1.0).contains(&canary.weight), "a weight is from 0 to 1")?;
        let second = function.version(canary.version)?;
        second.require_ready(now)?;
        let (a, b) = (&main.snapshot.settings, &second.snapshot.settings);
        let can_split = a.role == b.role && a.dead_letter == b.dead_letter;
        valid(can_split, "the versions of a weighted alias need the same role and dead-letter target")?;
    }

    let stored = named(function, alias)?;
    if let Some(allocation) = &mut stored.wiring.provisioned
        && let Some(before) = stored.version.filter(|before| *before != version)
    {
        let warm = allocation.moving_from.filter(|_| now < allocation.ready_at).unwrap_or(before);
        allocation.moving_from = (warm != version).then_some(warm);
        allocation.ready_at = if warm == version { now } else { now + provisioning_time };
    }
    (stored.version, stored.canary, stored.revision) = (Some(version), canary, next_revision);
    Ok(stored.view(alias, now))
}

pub(crate) fn follow_latest(scope: &mut Scope, name: &str, alias: &AliasName, revision: &RevisionId) -> Outcome<Alias> {
    let (now, next_revision) = (scope.now, scope.ids.next());
    let stored = named(find(scope, name)?, alias)?;
    require(stored.revision == *revision, ErrorKind::Stale, "the RevisionId does not match")?;
    valid(stored.wiring.provisioned.is_none(), NOT_ON_LATEST)?;
    (stored.version, stored.canary, stored.revision) = (None, None, next_revision);
    Ok(stored.view(alias, now))
}

pub(crate) fn delete(scope: &mut Scope, name: &str, alias: &AliasName) {
    if let Ok(function) = find(scope, name) {
        function.aliases.remove(alias);
    }
}

pub(crate) fn provisioned(scope: &mut Scope, name: &str, alias: &AliasName) -> Option<Provisioned> {
    let now = scope.now;
    let allocation = wiring::of(scope, name, Some(alias)).ok()?.provisioned.as_ref()?;
    let readiness = if now < allocation.ready_at { Readiness::Busy } else { Readiness::Ready };
    Some(Provisioned { instances: allocation.instances, readiness })
}

pub(crate) fn provision(scope: &mut Scope, name: &str, alias: &AliasName, instances: u32) -> Outcome {
    let (now, ready_at) = (scope.now, scope.now + scope.options.provisioning_time);
    valid(instances > 0, "provisioned concurrency is at least 1")?;
    let function = find(scope, name)?;
    let stored = named(function, alias)?;
    valid(stored.canary(now).is_none(), "an alias with weights cannot be given provisioned concurrency")?;
    let version = stored.version;
    valid(version.is_some(), NOT_ON_LATEST)?;
    let others = || function.aliases.iter().filter(|(other, _)| *other != alias).map(|(_, stored)| stored);
    let is_taken = others().any(|other| other.version == version && other.wiring.provisioned.is_some());
    require(!is_taken, ErrorKind::Conflict, "the version has provisioned concurrency through another alias")?;
    check_within_reserved(others(), instances, function.reserved)?;
    named(function, alias)?.wiring.provisioned = Some(Allocation { instances, ready_at, moving_from: None });
    Ok(())
}

pub(super) fn check_within_reserved<'a>(
    aliases: impl Iterator<Item = &'a Stored>,
    more: u32,
    reserved: Option<u32>,
) -> Outcome {
    let allocations = aliases.filter_map(|alias| alias.wiring.provisioned.as_ref());
    let total = allocations.fold(more, |total, allocation| total.saturating_add(allocation.instances));
    valid(reserved.is_none_or(|reserved| total <= reserved), "provisioned concurrency cannot exceed the reserved")
}

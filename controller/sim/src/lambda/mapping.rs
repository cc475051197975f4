//! Event source mappings.

use std::collections::BTreeMap;

use driftless_core::cloud::{ErrorKind, LiveMapping};
use driftless_core::model::Mapping;
use driftless_core::{AliasName, MappingId};
use tokio::time::Instant;

use super::wiring;
use crate::world::{Outcome, Refusal, Scope, require, valid};

pub(crate) struct Stored {
    function: String,
    alias: Option<AliasName>,
    mapping: Mapping,
    busy_until: Instant,
    deleting: bool,
}

impl Stored {
    fn targets(&self, name: &str, alias: Option<&AliasName>) -> bool {
        self.function == name && self.alias.as_ref() == alias
    }

    fn begin_transition(&mut self, now: Instant, until: Instant) -> Outcome {
        require(self.busy_until <= now, ErrorKind::Conflict, "the mapping is in use")?;
        self.busy_until = until;
        Ok(())
    }
}

fn all<'a>(scope: &'a mut Scope) -> &'a mut BTreeMap<MappingId, Stored> {
    let mappings = &mut scope.here.lambda.mappings;
    mappings.retain(|_, stored| !stored.deleting || scope.now < stored.busy_until);
    mappings
}

pub(crate) fn list(scope: &mut Scope, name: &str, alias: Option<&AliasName>) -> Vec<LiveMapping> {
    let now = scope.now;
    let targeting = all(scope).iter().filter(|(_, stored)| stored.targets(name, alias));
    targeting
        .map(|(id, it)| LiveMapping { id: id.clone(), mapping: it.mapping.clone(), busy: now < it.busy_until })
        .collect()
}

pub(crate) fn create(scope: &mut Scope, name: &str, alias: Option<&AliasName>, mapping: &Mapping) -> Outcome {
    check(scope, name, alias, None, mapping)?;
    let (id, busy_until) = (scope.ids.next(), scope.now + scope.options.update_time);
    let (function, mapping) = (name.to_owned(), mapping.clone().normalised());
    all(scope).insert(id, Stored { function, alias: alias.cloned(), mapping, busy_until, deleting: false });
    Ok(())
}

/// Without `wanted`, only the target changes.
pub(crate) fn update(
    scope: &mut Scope,
    name: &str,
    id: &MappingId,
    alias: Option<&AliasName>,
    wanted: Option<&Mapping>,
) -> Outcome {
    let (now, until) = (scope.now, scope.now + scope.options.update_time);
    let missing = || Refusal::missing("mapping");
    let old = all(scope).get(id).ok_or_else(missing)?.mapping.clone();
    let options = wanted.unwrap_or(&old).clone();
    let Mapping { source, topic, consumer_group, starting_position, .. } = old;
    let mapping = Mapping { source, topic, consumer_group, starting_position, ..options }.normalised();
    check(scope, name, alias, Some(id), &mapping)?;
    let stored = all(scope).get_mut(id).ok_or_else(missing)?;
    stored.begin_transition(now, until)?;
    (stored.function, stored.alias, stored.mapping) = (name.to_owned(), alias.cloned(), mapping);
    Ok(())
}

pub(crate) fn delete(scope: &mut Scope, id: &MappingId) -> Outcome {
    let (now, until) = (scope.now, scope.now + scope.options.update_time);
    let Some(stored) = all(scope).get_mut(id) else { return Ok(()) };
    stored.begin_transition(now, until)?;
    stored.deleting = true;
    Ok(())
}

fn check(scope: &mut Scope, name: &str, alias: Option<&AliasName>, id: Option<&MappingId>, new: &Mapping) -> Outcome {
    wiring::of(scope, name, alias)?;
    let is_double = list(scope, name, alias)
        .iter()
        .any(|other| Some(&other.id) != id && other.mapping.source == new.source && other.mapping.topic == new.topic);
    require(!is_double, ErrorKind::Conflict, "a mapping from this source to this function exists already")?;
    valid(new.is_kafka() == new.topic.is_some(), "Kafka sources, and no others, have a topic")?;
    valid(new.batch_size.is_none_or(|size| (1..=10_000).contains(&size)), "the batch size is from 1 to 10000")?;
    if new.has_position() {
        return valid(new.max_concurrency.is_none(), "only a queue has a maximum concurrency");
    }
    let has_stream_options = new.starting_position.is_some()
        || new.parallelization.or(new.retries).or(new.max_age).is_some()
        || new.bisect
        || new.on_failure.is_some();
    valid(!has_stream_options, "a queue takes none of a stream's options")?;
    valid(new.batch_size <= Some(10) || new.batch_window > Some(0), "a batch of more than 10 needs a batch window")
}

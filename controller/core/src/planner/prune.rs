//! Removes what left git, and the versions that no kept release needs.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::SignedDuration;

use super::{Context, Decided, Mark, Next, Owned, all, layer, parameter, stack, wiring};
use crate::cloud::{Action, Qualifier};
use crate::graph::Node;
use crate::report::Waiting;
use crate::state::Record;

use crate::state::{Address, Happening, Part, Sequence, State, Wire, is_mass_deletion};
use crate::{CommitId, Kind, ResourceKey, Version};

/// How long a read may lag behind a write.
const READ_LAG: SignedDuration = SignedDuration::from_secs(10);

#[derive(Debug, Default, PartialEq)]
pub struct Pruning {
    /// What to remove, in rounds: a consumer is in an earlier round than what it needs.
    pub rounds: Vec<Vec<Address>>,
    /// Wiring to delete, of functions that stay.
    pub wires: BTreeMap<Address, Vec<Wire>>,
    /// The functions that were rejected or rolled back, and whose deletion waits.
    pub withdrawn: Vec<Address>,
    /// What stays for now, and what it needs.
    pub held: BTreeSet<Address>,
    pub waiting: Option<Waiting>,
}

pub fn pruning(cx: &Context) -> Decided<Pruning> {
    let wanted: BTreeMap<Address, _> = cx.release.addresses().map(|(key, address)| (address, key)).collect();
    let inventory = cx.state.inventory.iter().map(|(address, record)| Owned { address, record });
    let (staying, leaving): (Vec<Owned>, Vec<Owned>) = inventory.partition(|owned| wanted.contains_key(owned.address));

    let departures = leaving.iter().filter(|it| it.record.counts_as_deletion()).flat_map(|it| &it.record.departed);
    // What left with one release was judged together, before any of it lost its triggers.
    let departures = departures.map(|it| (it.release, it.among)).into_group_map();
    let is_mass_deletion = |owned: &Owned| {
        let together = owned.record.departed.as_ref().and_then(|departure| departures.get(&departure.release));
        is_mass_deletion(together.into_iter().flatten().copied())
    };

    let mut pruning = Pruning::default();
    let mut unapproved = Vec::new();
    let is_paused = |it: &Owned| !cx.terms.confirmed && cx.controls.pauses(cx.state, it.address);
    for (owned, loss) in leaving.iter().zip(all(leaving.iter().map(|owned| loss(cx, owned, is_mass_deletion(owned))))?)
    {
        let commit = owned.record.departed.as_ref().map_or(&cx.terms.commit, |departure| &departure.commit);
        if let Some(loss) = loss.filter(|_| !cx.may_destroy(commit)) {
            unapproved.push(loss);
            let is_withdrawn = owned.address.kind == Kind::Function && owned.record.is_withdrawn();
            pruning.withdrawn.extend((is_withdrawn && !is_paused(owned)).then(|| owned.address.clone()));
            hold(cx.state, owned.address, &mut pruning.held);
        }
    }
    // Nothing is taken from what is paused, or from what has not returned to its release and may still use it.

    let unsettled: BTreeSet<Address> =
        cx.state.unsettled(cx.release).iter().filter_map(|node| cx.release.address(&node.resource())).collect();
    let is_left_alone = |it: &Owned| is_paused(it) || unsettled.contains(it.address);
    // Nor is an adoption let go before it is undone.
    for owned in leaving.iter().filter(|it| it.record.is_to_be_restored()) {
        hold(cx.state, owned.address, &mut pruning.held);
    }
    for owned in leaving.iter().chain(&staying).filter(|it| is_left_alone(it)) {
        hold(cx.state, owned.address, &mut pruning.held);
    }
    pruning.held.retain(|address| !wanted.contains_key(address));
    pruning.rounds = rounds(leaving.into_iter().filter(|owned| !pruning.held.contains(owned.address)).collect());

    for owned in staying {
        let loose =
            || owned.record.function.loose.iter().flat_map(|(commit, wires)| wires.iter().map(move |it| (commit, it)));
        let waits = |(commit, wire): (&CommitId, &Wire)| wire.part.loss().filter(|_| !cx.may_destroy(commit));
        unapproved.extend(loose().filter_map(waits).map(|loss| format!("take from {} {loss}", owned.address)));
        let takes_more_with_it = |wire: &Wire| wire.part == Part::Alias && loose().any(|it| waits(it).is_some());
        let is_wanted = |wire: &Wire| {
            let function = wanted.get(owned.address).and_then(|key| cx.release.definition(key)?.function());
            wire.part == Part::Alias && function.is_some_and(|function| function.alias == wire.alias)
        };
        let mut wires: Vec<Wire> = loose()
            .filter(|it| waits(*it).is_none() && !takes_more_with_it(it.1) && !is_wanted(it.1))
            .map(|(_, wire)| wire.clone())
            .collect();
        wires.sort();
        if !wires.is_empty() && !is_left_alone(&owned) {
            pruning.wires.insert(owned.address.clone(), wires);
        }
    }
    let commit = cx.terms.commit.clone();
    pruning.waiting =
        (!unapproved.is_empty()).then(|| Waiting::Destructive { commit, changes: unapproved.into_iter().collect() });
    Ok(pruning)
}

/// For when the live release is lost, so that nothing can be kept as it has it until its deletion is approved.
pub fn require_deletions_approved(cx: &Context) -> Decided<()> {
    let dropped = cx.state.inventory.iter().filter(|(at, it)| it.departed.is_none() && cx.release.key_of(at).is_none());
    let among = cx.state.inventory.values().filter(|record| !record.key.is_generated()).count();
    let is_mass_deletion = is_mass_deletion(dropped.clone().filter(|(_, it)| it.counts_as_deletion()).map(|_| among));
    let losses = dropped.filter_map(|(address, record)| record.loss(address, true, is_mass_deletion));
    cx.approved(&cx.terms.commit, losses.collect())
}

/// Why deleting it needs an approval, if it does.
fn loss(cx: &Context, owned: &Owned, is_mass_deletion: bool) -> Decided<Option<String>> {
    let Owned { address, record } = owned;
    // One that no good release had holds nothing but what its rollout gave it, and may never have been created.
    let was_live = record.departed.is_some();
    let loss = record.loss(address, was_live, is_mass_deletion);
    let is_absent =
        loss.is_some() && !was_live && address.kind == Kind::Stack && stack::mark(cx, owned.place())? == Mark::Absent;
    Ok(loss.filter(|_| !is_absent))
}

/// Adds the resource to `held`, with all that it needs.
pub fn hold(state: &State, address: &Address, held: &mut BTreeSet<Address>) {
    let mut pending = vec![address];
    while let Some(address) = pending.pop() {
        if held.insert(address.clone()) {
            pending.extend(state.inventory.get(address).into_iter().flat_map(|record| &record.needs));
        }
    }
}

fn rounds(mut left: Vec<Owned>) -> Vec<Vec<Address>> {
    let mut rounds = Vec::new();
    while !left.is_empty() {
        let needed: BTreeSet<&Address> = left.iter().flat_map(|owned| &owned.record.needs).collect();
        let (mut later, mut now): (Vec<Owned>, Vec<Owned>) =
            left.iter().partition(|owned| needed.contains(owned.address));
        // Records from different commits can need each other in a circle.
        if now.is_empty() {
            now.append(&mut later);
        }
        rounds.push(now.into_iter().map(|owned| owned.address.clone()).collect());
        left = later;
    }
    rounds
}

/// Whether [`remove`] leaves the resource standing.
pub fn is_let_go(cx: &Context, address: &Address) -> Decided<bool> {
    let Some(owned) = cx.owned(address).filter(|owned| !owned.record.outlives_git()) else { return Ok(true) };
    let mark = match address.kind {
        Kind::Function => function_mark(cx, &owned)?,
        Kind::Parameter => parameter::mark(cx, address)?,
        Kind::Stack => stack::mark(cx, owned.place())?,
        Kind::Layer => Mark::Ours,
    };
    Ok(!matches!(mark, Mark::Ours | Mark::Absent))
}

/// Deletes the resource or lets it go, and drops its record. One that does not bear our mark is not touched.
pub fn remove(cx: &Context, address: &Address) -> Decided<()> {
    let Some(owned) = cx.owned(address) else { return Ok(()) };
    // A release that has it again must not take it for deployed, however far this comes. A stack may yet have to wait.
    if address.kind != Kind::Stack {
        owned.claim(Record::unsettle)?;
    }
    match address.kind {
        Kind::Function => remove_function(cx, &owned)?,
        Kind::Parameter => parameter::remove(cx, &owned)?,
        Kind::Layer | Kind::Stack if owned.record.outlives_git() => {}
        Kind::Layer => layer::delete(cx, &owned)?,
        Kind::Stack => stack::delete(cx, &owned)?,
    }
    if may_yet_show(cx, &owned) { Ok(()) } else { Err(Box::new(Next::Note(address.clone(), None))) }
}

/// What a rollout made just before it was given up can read as absent for a moment. Its record stays for the next
/// pass, or it would be left behind.
fn may_yet_show(cx: &Context, owned: &Owned) -> bool {
    let was_found = cx.seen.attempts(owned.place()).next().is_some();
    cx.has_just_given_up() && !was_found && owned.record.departed.is_none() && !cx.terms.confirmed
}

impl Context<'_> {
    /// Whether reads may still miss what a rollout made before it was given up.
    pub(super) fn has_just_given_up(&self) -> bool {
        let mut recent = self.state.history.iter().rev().take_while(|it| self.now.duration_since(it.at) < READ_LAG);
        recent.any(|event| matches!(event.what, Happening::Failed { .. } | Happening::Superseded { .. }))
    }
}

pub(super) fn function_mark(cx: &Context, owned: &Owned) -> Decided<Mark> {
    Ok(cx.mark_in(cx.seen.function(owned.place(), Qualifier::Latest)?.map(|latest| &latest.tags)))
}

fn remove_function(cx: &Context, owned: &Owned) -> Decided<()> {
    match (function_mark(cx, owned)?, owned.record.outlives_git()) {
        (Mark::Ours, true) => owned.let_go(cx, Action::UntagFunction),
        (mark @ (Mark::Ours | Mark::Absent), false) => {
            // These would outlive their function.
            let outlives = |wire: &&Wire| matches!(wire.part, Part::Mapping { .. } | Part::Bucket(_));
            for wire in owned.record.function.all_wires().filter(outlives) {
                wiring::cut(cx, owned, wire)?;
            }
            if mark == Mark::Ours { cx.once(owned.place(), Action::DeleteFunction) } else { Ok(()) }
        }
        _ => Ok(()),
    }
}

pub fn cut_wires(cx: &Context, address: &Address, wires: &[Wire]) -> Decided<()> {
    let Some(owned) = cx.owned(address) else { return Ok(()) };
    if !matches!(function_mark(cx, &owned)?, Mark::Ours | Mark::Absent) {
        return Ok(());
    }
    let is_left = |wire: &&Wire| owned.record.function.all_wires().any(|other| other == *wire);
    wires.iter().filter(is_left).try_for_each(|wire| wiring::cut(cx, &owned, wire))
}

/// The versions that no rollout from `oldest` on needs. What is leaving, has not returned, or is `troubled` may still use
/// one that no release names, so its own stay, and those of what it needs.
pub fn surplus(cx: &Context, oldest: Sequence, troubled: &BTreeSet<ResourceKey>) -> Vec<(Address, Version)> {
    let unsettled: BTreeSet<ResourceKey> = cx.state.unsettled(cx.release).iter().map(Node::resource).collect();
    let settled = cx.release.addresses().filter(|(key, _)| !troubled.contains(key) && !unsettled.contains(key));
    let settled: BTreeSet<Address> = settled.map(|(_, address)| address).collect();
    let mut held = BTreeSet::new();
    for address in cx.state.inventory.keys().filter(|address| !settled.contains(address)) {
        hold(cx.state, address, &mut held);
    }
    let records = cx.state.inventory.iter().filter(|(address, _)| !held.contains(address));
    let versions = records.flat_map(|(address, record)| {
        let surplus = record.versions.surplus(oldest, cx.terms.environment.keep);
        surplus.into_iter().map(|kept| (address.clone(), kept.version))
    });
    versions.collect()
}

/// Deletes a version that driftless made, unless an alias has it or its layer is retained, and forgets it.
pub fn delete_version(cx: &Context, address: &Address, version: Version) -> Decided<()> {
    let Some(owned) = cx.owned(address) else { return Ok(()) };
    let Some(kept) = owned.record.versions.get(version) else { return Ok(()) };
    match address.kind {
        // Functions of other projects name a layer by its version.
        Kind::Layer if owned.record.retain => {}
        Kind::Layer => layer::delete_version(cx, &owned, kept)?,
        _ if kept.foreign => {}
        _ if function_mark(cx, &owned)? != Mark::Ours || is_behind_an_alias(cx, &owned, version)? => return Ok(()),
        _ => cx.once(owned.place(), Action::DeleteVersion(version))?,
    }
    owned.note(|record| record.versions.forget(version))
}

fn is_behind_an_alias(cx: &Context, owned: &Owned, version: Version) -> Decided<bool> {
    let mut aliases = cx.seen.aliases(owned.place())?.iter();
    Ok(aliases.any(|alias| alias.version == Some(version) || alias.canary.is_some_and(|it| it.version == version)))
}

//! An alias's permissions, triggers, URL, async settings and provisioned concurrency, and the retention of its logs.
//! Only what git or the inventory names is read.

mod bare;
mod bucket;
mod disconnect;
mod mapping;
mod piece;
mod retention;

use std::collections::BTreeSet;

pub use self::disconnect::{disconnect, withdrawn};
pub(super) use self::mapping::mapping_part;
pub(crate) use self::piece::public_url_grants;
use self::piece::{Piece, pieces};
use super::{Context, Decided, Next, Owned, Poll, Subject, all, drift, fail, is_frozen, poll};
use crate::cloud::{Action, Qualifier, Query, Readiness, Write};
use crate::field::{self, Field};
use crate::model::Permission;
use crate::report::{Drift, Problem, Reason, Shown};
use crate::state::{Part, Wire};
use crate::{AliasName, Digest, Key, Kind, Place, ResourceKey};

/// How a piece differs from git, and the next step toward it.
struct Repair {
    /// The parts of it that differ. Empty when it is missing altogether.
    fields: Vec<field::Difference>,
    next: Next,
}

pub(super) struct Wires<'a> {
    cx: Context<'a>,
    subject: Subject<'a>,
    alias: &'a AliasName,
    pieces: Vec<Piece>,
}

impl<'a> Wires<'a> {
    pub(super) fn new(cx: &Context<'a>, key: &Key) -> Decided<Option<Self>> {
        let subject = cx.subject(&ResourceKey::new(Kind::Function, key.clone()))?;
        let Some(function) = subject.definition.function() else { return Ok(None) };
        Ok(Some(Self { cx: *cx, subject, alias: &function.alias, pieces: pieces(cx, subject.place(), function)? }))
    }

    pub(super) fn converge(&self) -> Decided<()> {
        let wanted: BTreeSet<Wire> = self.pieces.iter().map(|piece| self.wire(piece)).collect();
        if let Some((_, repair)) = self.repairs()?.into_iter().next() {
            let latest = self.cx.seen.function(self.place(), Qualifier::Latest)?;
            self.cx.require_title(&self.subject, self.cx.mark_in(latest.map(|it| &it.tags)))?;
            if latest.is_none() {
                super::function::require_recreatable(&self.cx, &self.subject)?;
            }
            self.subject.claim(|record| {
                record.function.wires.extend(wanted);
                record.function.buckets.extend(self.buckets());
            })?;
            return Err(Box::new(repair.next));
        }
        self.await_provisioning()?;
        self.release_claimed_mappings()?;
        self.subject.note(|record| {
            let function = &mut record.function;
            let has_moved = |wire: &Wire| {
                matches!(wire.part, Part::Mapping { .. }) && wanted.iter().any(|other| other.part == wire.part)
            };
            let dropped: Vec<Wire> = function.wires.difference(&wanted).filter(|it| !has_moved(it)).cloned().collect();
            wanted.iter().for_each(|wire| function.untie(wire));
            if !dropped.is_empty() {
                function.loose.entry(self.cx.terms.commit.clone()).or_default().extend(dropped);
            }
            function.wires = wanted;
            function.buckets.extend(self.buckets());
        })
    }

    pub(super) fn examine(&self) -> Decided<Vec<Drift>> {
        let repairs = self.repairs()?;
        let key = self.subject.key;
        let written = self.subject.definition.function().filter(|_| !repairs.is_empty()).map(|it| it.wiring.written());
        let written = written.unwrap_or_default();
        let describe = |(piece, Repair { fields, .. }): (&Piece, Repair)| -> Vec<Drift> {
            if fields.is_empty() {
                return vec![Drift::new(key, piece.field(), Shown::text("as in git"), Shown::text("missing"))];
            }
            let within = |it: field::Difference| match it.field.as_str() {
                "" => field::Difference { field: piece.field().into(), ..it },
                inner => field::Difference { field: Field::from(piece.field()).child(inner), ..it },
            };
            fields.into_iter().map(|difference| drift(key, &written, within(difference))).collect()
        };
        let mut found: Vec<Drift> = repairs.into_iter().flat_map(describe).collect();
        found.dedup();
        Ok(found)
    }

    fn place(&self) -> &'a Place {
        self.subject.place()
    }

    /// Those whose names the state may hold.
    fn buckets(&self) -> impl Iterator<Item = String> {
        let is_secret = self.subject.record.secret_fields.iter().any(|field| Field::from("triggers").covers(field));
        self.pieces.iter().filter_map(move |piece| match piece {
            Piece::Bucket(name, _) if !is_secret => Some(name.clone()),
            _ => None,
        })
    }

    fn wire(&self, piece: &Piece) -> Wire {
        let part = match piece {
            Piece::Permission(permission) | Piece::Grant(permission) => Part::Permission(self.statement_id(permission)),
            Piece::Mapping(mapping) => mapping_part(mapping),
            Piece::Bucket(name, _) => Part::bucket(name),
            Piece::Retention { group, .. } => Part::Retention(group.clone()),
            Piece::Url(_) => Part::Url,
            Piece::Async(_) => Part::Async,
            Piece::Provisioned(_) => Part::Provisioned,
        };
        Wire { alias: self.alias.clone(), part }
    }

    fn statement_id(&self, permission: &Permission) -> String {
        format!("driftless-{}", Digest::of(&(self.alias, permission)).short())
    }

    fn repairs(&self) -> Decided<Vec<(&Piece, Repair)>> {
        // An ignored piece is made when the function is, and from then on left as it is found.
        let ignored = self.cx.ignored(self.subject.key);
        let is_new = self.subject.record.versions.timeline.is_empty() && !self.subject.record.adopted;
        let pieces = self.pieces.iter().filter(|piece| is_new || !ignored.has(piece.field()));
        let repair = |piece| match self.repair(piece)? {
            Some(repair) if repair.fields.is_empty() && self.cx.is_observing() => self.on_bare_function(piece, repair),
            repair => Ok(repair),
        };
        let repairs = all(pieces.map(|piece| Ok(repair(piece)?.map(|repair| (piece, repair)))))?;
        Ok(repairs.into_iter().flatten().collect())
    }

    fn by(&self, fields: Vec<field::Difference>, action: Action) -> Repair {
        Repair { fields, next: Next::Write(Write { place: self.place().clone(), action }) }
    }

    fn repair(&self, piece: &Piece) -> Decided<Option<Repair>> {
        let (seen, place, alias) = (self.cx.seen, self.place(), self.alias.clone());
        let by = |fields, action| Ok(Some(self.by(fields, action)));
        match piece {
            Piece::Permission(permission) | Piece::Grant(permission) => {
                let (statements, id) = (seen.statements(place, Some(&alias))?, self.statement_id(permission));
                if statements.iter().any(|statement| statement.permission.as_ref() == Some(permission)) {
                    Ok(None)
                } else if statements.iter().any(|statement| statement.id == id) {
                    by(Vec::new(), Action::RemovePermission { alias, id })
                } else {
                    by(Vec::new(), Action::AddPermission { alias, id, permission: permission.clone() })
                }
            }
            Piece::Mapping(mapping) => self.repair_mapping(mapping),
            Piece::Bucket(name, selections) => self.repair_bucket(name, selections),
            Piece::Retention { group, days } => self.repair_retention(group, *days),
            Piece::Url(url) => match seen.url(place, Some(&alias))? {
                Some(live) if live.url == *url => Ok(None),
                Some(live) => by(field::differences(url, &live.url), Action::UpdateUrl { alias, url: url.clone() }),
                None => by(Vec::new(), Action::CreateUrl { alias, url: url.clone() }),
            },
            Piece::Async(settings) => match seen.async_settings(place, &alias)? {
                Some(live) if live == settings => Ok(None),
                live => by(
                    live.map(|live| field::differences(settings, live)).unwrap_or_default(),
                    Action::SetAsyncSettings { alias, settings: Some(settings.clone()) },
                ),
            },
            Piece::Provisioned(instances) => match seen.provisioned(place, &alias)?.map(|live| live.instances) {
                Some(live) if live == *instances => Ok(None),
                live => by(
                    number(*instances, live),
                    match self.provisioned_elsewhere()? {
                        Some(former) => Action::SetProvisioned { alias: former.clone(), instances: None },
                        None => Action::SetProvisioned { alias, instances: Some(*instances) },
                    },
                ),
            },
        }
    }

    /// A former alias through which driftless has provisioned the same version. Lambda allows only one.
    fn provisioned_elsewhere(&self) -> Decided<Option<&AliasName>> {
        let (seen, record) = (self.cx.seen, self.subject.owned.record);
        for wire in record.function.all_wires().filter(|it| it.part == Part::Provisioned && it.alias != *self.alias) {
            let version = seen.alias(self.place(), &wire.alias)?.and_then(|alias| alias.version);
            if version == record.versions.serving && seen.provisioned(self.place(), &wire.alias)?.is_some() {
                return Ok(Some(&wire.alias));
            }
        }
        Ok(None)
    }

    fn await_provisioning(&self) -> Decided<()> {
        if !self.pieces.iter().any(|piece| matches!(piece, Piece::Provisioned(_))) {
            return Ok(());
        }
        let query = Query::Provisioned(self.alias.clone());
        match self.cx.seen.provisioned(self.place(), self.alias)?.map(|live| &live.readiness) {
            Some(Readiness::Busy) => poll(Poll::lambda(self.place(), query, "Lambda to provision concurrency")),
            Some(Readiness::Failed(why)) => {
                fail(Problem::new(Reason::Refused, format!("Lambda could not provision concurrency: {why}")))
            }
            Some(Readiness::Ready) | None => Ok(()),
        }
    }
}

/// A piece that is one number.
fn number(wanted: u32, found: Option<u32>) -> Vec<field::Difference> {
    let (wanted, found) = (Some(wanted.to_string()), found.map(|found| found.to_string()));
    vec![field::Difference { field: "".into(), wanted, found }]
}

/// Deletes the permissions that the release does not have, without waiting for the prune.
pub fn revoke_permissions(cx: &Context, key: &ResourceKey) -> Decided<()> {
    let subject = cx.subject(key)?;
    // The bucket of a notification is found through its permission, so that goes first.
    let loose = subject.record.function.loose.values().flatten();
    let mut wires =
        Vec::from_iter(loose.filter(|wire| matches!(wire.part, Part::Bucket(_) | Part::Permission(_))).cloned());
    wires.sort();
    if wires.is_empty() || is_frozen(cx, &subject.node()) {
        Ok(())
    } else {
        super::cut_wires(cx, subject.address, &wires)
    }
}

/// Deletes one piece of wiring that the inventory lists.
pub(super) fn cut(cx: &Context, owned: &Owned, wire: &Wire) -> Decided<()> {
    let (place, alias) = (owned.place(), wire.alias.clone());
    let action = match &wire.part {
        Part::Mapping { .. } => mapping::removal(cx, place, &alias, &wire.part)?,
        Part::Bucket(_) => bucket::removal(cx, owned, &alias, &wire.part)?,
        Part::Retention(group) => retention::removal(cx, owned, group),
        Part::Url => Some(Action::DeleteUrl(alias)),
        Part::Permission(id) => Some(Action::RemovePermission { alias, id: id.clone() }),
        Part::Async => Some(Action::SetAsyncSettings { alias, settings: None }),
        Part::Provisioned => Some(Action::SetProvisioned { alias, instances: None }),
        Part::Alias => Some(Action::DeleteAlias(alias)),
    };
    if let Some(action) = action {
        cx.once(place, action)?;
    }
    owned.note(|record| record.function.untie(wire))
}

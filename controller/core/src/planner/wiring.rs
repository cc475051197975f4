//! An alias's permissions, triggers, URL, async settings and provisioned concurrency.
//! Only what git or the inventory names is read.

use std::collections::BTreeSet;

use super::{Context, Decided, Next, Owned, Poll, Subject, all, drift, fail, poll};
use crate::cloud::{Action, LiveMapping, Qualifier, Query, Readiness, Write};
use crate::field::{self, Field};
use crate::model::{AsyncSettings, Mapping, Permission, Url, UrlAuth, Wiring};
use crate::report::{Drift, Problem, Reason, Shown};
use crate::state::{Part, Wire};
use crate::{AliasName, Digest, Key, Kind, Place, ResourceKey};

/// One piece of wiring that git asks for.
enum Piece {
    Permission(Permission),
    Mapping(Box<Mapping>),
    Url(Url),
    Async(AsyncSettings),
    Provisioned(u32),
}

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
        Ok(Some(Self { cx: *cx, subject, alias: &function.alias, pieces: pieces(cx.resolve(&function.wiring)?) }))
    }

    pub(super) fn converge(&self) -> Decided<()> {
        let wanted: BTreeSet<Wire> = self.pieces.iter().map(|piece| self.wire(piece)).collect();
        if let Some((_, repair)) = self.repairs()?.into_iter().next() {
            let latest = self.cx.seen.function(self.place(), Qualifier::Latest)?;
            self.cx.require_title(&self.subject, self.cx.mark_in(latest.map(|it| &it.tags)))?;
            self.subject.claim(|record| record.function.wires.extend(wanted))?;
            return Err(Box::new(repair.next));
        }
        self.await_provisioning()?;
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
        Ok(repairs.into_iter().flat_map(describe).collect())
    }

    fn place(&self) -> &'a Place {
        self.subject.place()
    }

    fn wire(&self, piece: &Piece) -> Wire {
        let part = match piece {
            Piece::Permission(permission) => Part::Permission(self.statement_id(permission)),
            Piece::Mapping(mapping) => mapping_part(mapping),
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
        let repairs = all(pieces.map(|piece| Ok(self.repair(piece)?.map(|repair| (piece, repair)))))?;
        Ok(repairs.into_iter().flatten().collect())
    }

    fn repair(&self, piece: &Piece) -> Decided<Option<Repair>> {
        let (seen, place, alias) = (self.cx.seen, self.place(), self.alias.clone());
        let by =
            |fields, action| Ok(Some(Repair { fields, next: Next::Write(Write { place: place.clone(), action }) }));
        match piece {
            Piece::Permission(permission) => {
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
                    vec![field::Difference {
                        field: "".into(),
                        wanted: Some(instances.to_string()),
                        found: live.map(|live| live.to_string()),
                    }],
                    Action::SetProvisioned { alias, instances: Some(*instances) },
                ),
            },
        }
    }

    fn repair_mapping(&self, wanted: &Mapping) -> Decided<Option<Repair>> {
        let (place, alias, part) = (self.place(), self.alias.clone(), mapping_part(wanted));
        // One on a former alias is moved, not doubled, so that it keeps its position.
        let former = self.subject.record.function.all_wires().filter(|wire| wire.part == part).map(|wire| &wire.alias);
        for on in [self.alias].into_iter().chain(former) {
            let Some(live) = find_mapping(&self.cx, place, on, &part)? else { continue };
            // Lambda fixes these two when it creates the mapping, and picks a consumer group if none is given.
            let mapping = Box::new(Mapping {
                starting_position: live.mapping.starting_position,
                consumer_group: live.mapping.consumer_group.clone(),
                ..wanted.clone()
            });
            if wanted.consumer_group.is_some() && wanted.consumer_group != mapping.consumer_group {
                let problem = Problem::new(Reason::CannotConverge, "Lambda cannot change a trigger's consumerGroup");
                return fail(problem.hint("remove the trigger in one commit, and add it again in the next"));
            }
            if on == self.alias && *mapping == live.mapping {
                return Ok(None);
            }
            let fields = field::differences(mapping.as_ref(), &live.mapping);
            let next = if live.busy {
                Next::Poll(await_mappings(place, on))
            } else {
                let action = Action::UpdateMapping { id: live.id.clone(), alias, mapping };
                Next::Write(Write { place: place.clone(), action })
            };
            return Ok(Some(Repair { fields, next }));
        }
        let action = Action::CreateMapping { alias, mapping: Box::new(wanted.clone()) };
        Ok(Some(Repair { fields: Vec::new(), next: Next::Write(Write { place: place.clone(), action }) }))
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

impl Piece {
    fn field(&self) -> &'static str {
        match self {
            Self::Permission(_) => "permissions",
            Self::Mapping(_) => "triggers",
            Self::Url(_) => "url",
            Self::Async(_) => "async",
            Self::Provisioned(_) => "provisionedConcurrency",
        }
    }
}

fn pieces(wiring: Wiring) -> Vec<Piece> {
    let Wiring { mut permissions, triggers, url, asynchronous, provisioned_concurrency } = wiring;
    if url.as_ref().is_some_and(|url| url.auth == UrlAuth::None) {
        permissions.extend(public_url_grants());
    }
    let singles =
        [asynchronous.map(Piece::Async), provisioned_concurrency.map(Piece::Provisioned), url.map(Piece::Url)];
    let permissions = permissions.into_iter().map(|it| Piece::Permission(it.normalised()));
    let mappings = triggers.into_iter().map(|it| Piece::Mapping(Box::new(it.normalised())));
    singles.into_iter().flatten().chain(permissions).chain(mappings).collect()
}

/// A public URL needs both. Without `via_url`, the second would open plain Invoke to everyone.
fn public_url_grants() -> [Permission; 2] {
    let anyone = Permission {
        principal: "*".to_owned(),
        action: Permission::invoke(),
        source_arn: None,
        source_account: None,
        organization: None,
        url_auth: None,
        via_url: false,
    };
    let action = "lambda:InvokeFunctionUrl".to_owned();
    [Permission { action, url_auth: Some(UrlAuth::None), ..anyone.clone() }, Permission { via_url: true, ..anyone }]
}

fn mapping_part(mapping: &Mapping) -> Part {
    Part::Mapping { source: Digest::of(&(&mapping.source, &mapping.topic)), has_position: mapping.has_position() }
}

fn find_mapping<'a>(
    cx: &Context<'a>,
    place: &Place,
    alias: &AliasName,
    part: &Part,
) -> Decided<Option<&'a LiveMapping>> {
    Ok(cx.seen.mappings(place, Some(alias))?.iter().find(|live| mapping_part(&live.mapping) == *part))
}

fn await_mappings(place: &Place, alias: &AliasName) -> Poll {
    Poll::lambda(place, Query::Mappings(Some(alias.clone())), "a trigger to come to rest")
}

/// Deletes one piece of wiring that the inventory lists.
pub(super) fn cut(cx: &Context, owned: &Owned, wire: &Wire) -> Decided<()> {
    let (place, alias) = (owned.place(), wire.alias.clone());
    let action = match &wire.part {
        Part::Mapping { .. } => match find_mapping(cx, place, &alias, &wire.part)? {
            None => None,
            // Its deletion takes a while, and needs no watching.
            Some(live) if cx.seen.successes(place, |it| *it == Action::DeleteMapping(live.id.clone())) > 0 => None,
            Some(live) if live.busy => return poll(await_mappings(place, &alias)),
            Some(live) => Some(Action::DeleteMapping(live.id.clone())),
        },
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

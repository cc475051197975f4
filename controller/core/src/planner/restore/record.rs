//! Records what a write to an adopted resource is about to overwrite.

use super::{function, mapping};
use crate::cloud::{Action, Qualifier, StackAction, Write};
use crate::model::Concurrency;
use crate::planner::{Context, Decided, Owned, Purpose, parameter};
use crate::state::{Address, Attachment, Original, Part, Wire};
use crate::{AliasName, Kind, Version};

/// Passes once the write can be undone. The executor asks before every write, whichever planner wants it.
pub fn record_original(cx: &Context, Write { place, action }: &Write) -> Decided<()> {
    let address = Address { kind: action.kind(), place: place.clone() };
    let Some(owned) = cx.owned(&address) else { return Ok(()) };
    let Some(original) = owned.record.original.as_deref() else { return Ok(()) };
    // What healing overwrites is drift, or a value that is out of date, unless nothing has been deployed to it yet.
    let is_healing = cx.terms.purpose == Purpose::Heal && owned.record.deployed.is_some();
    if is_healing || original.restoring && cx.release.key_of(&address).is_none() {
        return Ok(());
    }
    let seen = cx.seen;
    match action {
        Action::TagFunction(tags) | Action::TagParameter(tags) => record_tags(cx, &owned, tags.keys()),
        Action::UntagFunction(keys) | Action::UntagParameter(keys) => record_tags(cx, &owned, keys),
        Action::UpdateCode { .. } | Action::UpdateSettings { .. } => function::record(cx, &owned, original, action),
        Action::SetConcurrency(_) if original.concurrency.is_none() => {
            let reserved_concurrency = seen.function(place, Qualifier::Latest)?.and_then(|it| it.reserved_concurrency);
            owned.claim_original(|original| original.concurrency = Some(Concurrency { reserved_concurrency }))
        }
        Action::UpdateParameter(settings) => parameter::record(cx, &owned, settings),
        Action::PublishLayer { .. } if original.version.is_none() => {
            let newest = seen.newest_layer(place)?.unwrap_or(Version(0));
            owned.claim_original(|original| original.version = Some(newest))
        }
        // An update of a stack records what it overwrites itself, as only it knows which values are private.
        Action::Stack(StackAction::Protect(_)) if original.stack.protected.is_none() => {
            let protected = seen.stack(place)?.map(|live| live.protected);
            owned.claim_original(|original| original.stack.protected = protected)
        }
        action => record_wiring(cx, &owned, original, action),
    }
}

fn record_tags<'a>(cx: &Context, owned: &Owned, keys: impl IntoIterator<Item = &'a String>) -> Decided<()> {
    let found = match owned.address.kind {
        Kind::Parameter => cx.seen.parameter_tags(owned.place())?,
        _ => cx.seen.function(owned.place(), Qualifier::Latest)?.map(|latest| &latest.tags),
    };
    let keys = owned.recordable_tags(cx, keys);
    found.map_or(Ok(()), |found| owned.claim_original(|original| original.keep_tags(keys, found)))
}

fn record_wiring(cx: &Context, owned: &Owned, original: &Original, action: &Action) -> Decided<()> {
    let (seen, place) = (cx.seen, owned.place());
    let record = |alias: &AliasName, part: Part, found: &dyn Fn() -> Decided<Option<Attachment>>| {
        let wire = Wire { alias: alias.clone(), part };
        if original.wiring.iter().any(|(known, _)| is_same(known, &wire)) {
            return Ok(());
        }
        let found = found()?;
        let field = match found {
            Some(Attachment::Permission(_)) => Some("permissions"),
            Some(Attachment::Url(_)) => Some("url"),
            Some(Attachment::Async(_)) => Some("async"),
            _ => None,
        };
        if field.is_some_and(|field| owned.may_hold_secret(cx, &field.into())) {
            return Ok(());
        }
        owned.claim_original(|original| original.wiring.push((wire, found)))
    };
    // For what Lambda keeps outside the alias.
    let own_alias = owned.record.function.alias.as_ref().map(|alias| &alias.name);
    match (action, own_alias) {
        (Action::CreateAlias { alias, .. } | Action::MoveAlias { alias, .. } | Action::DeleteAlias(alias), _) => {
            let found = || seen.alias(place, alias);
            record(alias, Part::Alias, &|| {
                Ok(found()?.map(|live| Attachment::Alias { version: live.version, canary: live.canary }))
            })
        }
        (Action::AddPermission { alias, id, .. } | Action::RemovePermission { alias, id }, _) => {
            record(alias, Part::Permission(id.clone()), &|| {
                let found = seen.statements(place, Some(alias))?.iter().find(|it| it.id == *id);
                Ok(found.and_then(|it| it.permission.clone()).map(Attachment::Permission))
            })
        }
        (Action::CreateUrl { alias, .. } | Action::UpdateUrl { alias, .. } | Action::DeleteUrl(alias), _) => {
            record(alias, Part::Url, &|| Ok(seen.url(place, Some(alias))?.map(|it| Attachment::Url(it.url.clone()))))
        }
        (Action::SetAsyncSettings { alias, .. }, _) => {
            record(alias, Part::Async, &|| Ok(seen.async_settings(place, alias)?.cloned().map(Attachment::Async)))
        }
        (Action::SetProvisioned { alias, .. }, _) => record(alias, Part::Provisioned, &|| {
            Ok(seen.provisioned(place, alias)?.map(|it| Attachment::Provisioned(it.instances)))
        }),
        (Action::SetRetention { group, .. }, Some(alias)) => record(alias, Part::Retention(group.clone()), &|| {
            Ok(seen.log_group(place, group)?.and_then(|it| it.retention).map(Attachment::Retention))
        }),
        (Action::EditNotifications { bucket, add, .. }, Some(alias)) if !add.is_empty() => {
            record(alias, Part::bucket(bucket), &|| Ok(None))
        }
        (action, _) => mapping::record(cx, owned, original, action),
    }
}

/// A mapping and a log group stay what they are whichever alias has them.
pub(super) fn is_same(left: &Wire, right: &Wire) -> bool {
    let has_no_alias = matches!(left.part, Part::Mapping { .. } | Part::Retention(_));
    left.part == right.part && (has_no_alias || left.alias == right.alias)
}

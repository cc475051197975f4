//! Takes a function's wiring apart into the pieces that AWS keeps.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::Place;
use crate::model::{AsyncSettings, Function, Mapping, Permission, Trigger, Url, UrlAuth, Wiring};
use crate::planner::{Context, Decided};
use crate::triggers::{Selection, grants};

/// One piece of wiring that git asks for.
pub(super) enum Piece {
    Permission(Permission),
    /// The permission that a trigger needs.
    Grant(Permission),
    Mapping(Box<Mapping>),
    Bucket(String, Vec<Selection>),
    Url(Url),
    Async(AsyncSettings),
    Provisioned(u32),
    Retention {
        group: String,
        days: u32,
    },
}

impl Piece {
    pub fn field(&self) -> &'static str {
        match self {
            Self::Permission(_) => "permissions",
            Self::Grant(_) | Self::Mapping(_) | Self::Bucket(..) => "triggers",
            Self::Url(_) => "url",
            Self::Async(_) => "async",
            Self::Provisioned(_) => "provisionedConcurrency",
            Self::Retention { .. } => "logging.retention",
        }
    }
}

/// In the order in which they are made: nothing invokes the alias before it may.
pub(super) fn pieces(cx: &Context, place: &Place, function: &Function) -> Decided<Vec<Piece>> {
    let Wiring { mut permissions, triggers, url, asynchronous, provisioned_concurrency, logging } =
        cx.resolve(&function.wiring)?;
    if url.as_ref().is_some_and(|url| url.auth == UrlAuth::None) {
        permissions.extend(public_url_grants());
    }
    let retention = logging.and_then(|logging| {
        let group = logging.group.unwrap_or_else(|| format!("/aws/lambda/{}", place.name));
        Some(Piece::Retention { group, days: logging.retention? })
    });
    let singles = [
        retention,
        asynchronous.map(Piece::Async),
        provisioned_concurrency.map(Piece::Provisioned),
        url.map(Piece::Url),
    ];
    let mut pieces = singles.into_iter().flatten().collect_vec();
    pieces.extend(permissions.into_iter().map(|it| Piece::Permission(it.normalised())));
    let grants = grants(place, function, &triggers, &cx.terms.account, &cx.terms.environment.home.region);
    pieces.extend(grants.into_iter().map(Piece::Grant));

    let mut buckets = BTreeMap::<String, Vec<Selection>>::new();
    for trigger in triggers {
        match trigger {
            Trigger::Source(mapping) => pieces.push(Piece::Mapping(Box::new(mapping.normalised()))),
            Trigger::S3(trigger) => buckets.entry(trigger.bucket().to_owned()).or_default().push(trigger.selection()),
            // These are in stacks.
            Trigger::Http(_) | Trigger::Schedule(_) | Trigger::Sns(_) | Trigger::EventPattern(_) => {}
        }
    }
    pieces.extend(buckets.into_iter().map(|(bucket, selections)| Piece::Bucket(bucket, selections)));
    Ok(pieces)
}

/// A public URL needs both. Without `via_url`, the second would open plain Invoke to everyone.
pub(crate) fn public_url_grants() -> [Permission; 2] {
    let (anyone, action) = (Permission::to_invoke("*".to_owned()), "lambda:InvokeFunctionUrl".to_owned());
    [Permission { action, url_auth: Some(UrlAuth::None), ..anyone.clone() }, Permission { via_url: true, ..anyone }]
}

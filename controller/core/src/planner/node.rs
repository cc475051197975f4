//! The life of a graph node, whatever its kind: it is admitted, staged, settled, and from then on examined.

use super::compare::is_about_ownership;
use super::function::{self, Goal};
use super::ignore::values_outside_git;
use super::redact::{conceal, secret_fields};
use super::wiring::Wires;
use super::{Context, Decided, Next, Purpose, Subject, Title, all, layer, parameter, stack};
use crate::graph::Node;
use crate::model::Body;
use crate::report::Drift;
use crate::state::{Address, Original, Record};
use crate::{Kind, Outline, ResourceKey};

/// Decides whether driftless may own the resource, before anything is written, and gives its record.
pub fn admit(cx: &Context, key: &ResourceKey) -> Decided<(Address, Box<Record>)> {
    let (key, definition) = cx.definition(key)?;
    let address = Address { kind: key.kind, place: definition.place.clone() };
    let title = match &definition.body {
        Body::Function(body) => function::admit(cx, key, &address, definition, body)?,
        Body::Layer(_) => cx.title(&address, definition, layer::mark(cx, &address)?)?,
        Body::Stack(_) => stack::admit(cx, &address, definition)?,
        Body::Parameter(body) => parameter::admit(cx, key, &address, definition, body)?,
    };

    let known = cx.state.inventory.get(&address).cloned();
    let mut record = known.unwrap_or_else(|| Record::new(key.key.clone(), cx.terms.commit.clone()).into());
    if title == Title::Adopted && !record.adopted {
        record.original = Some(Original::new(cx.terms.sequence).into());
    }
    record.set_restoring(false);
    record.adopted = title == Title::Adopted || title == Title::Recovered && definition.adopt;
    // A rollout that fails must not have taken the protection away, so it goes only once the definition is deployed.
    record.retain |= definition.retain;
    record.needs.extend(needs(cx.release, key));
    record.ignored.extend(cx.declared_ignored(key));
    if title == Title::Recovered {
        record.ignored.extend(values_outside_git(cx, definition)?);
    }
    // Named here, the tags need no save of their own before the resource is created.
    record.tags.extend(definition.tags.written().into_keys().map(|tag| tag.to_string()));
    record.secret_fields.extend(secret_fields(definition));
    if let Some(function) = definition.function().filter(|_| title == Title::Made && cx.owned(&address).is_none()) {
        record.function.expect_alias(&cx.terms.commit, &function.alias);
    }
    Ok((address, record))
}

fn needs<'a>(outline: &'a Outline, key: &'a ResourceKey) -> impl Iterator<Item = Address> + 'a {
    let producers = outline.graph.producers_of(&Node::Resource(key.clone())).map(Node::resource).collect::<Vec<_>>();
    producers.into_iter().filter_map(|producer| outline.address(&producer))
}

/// Whether the node is deployed as defined, with the values that its references have now.
pub fn is_current(cx: &Context, node: &Node) -> Decided<bool> {
    if cx.is_observing() {
        return Ok(true);
    }
    Ok(cx.state.is_settled(cx.release, node) && cx.state.stamp(cx.release, node) == cx.stamp(node)?)
}

/// `pause --only` holds a resource against everything but going back.
pub fn is_frozen(cx: &Context, node: &Node) -> bool {
    cx.terms.purpose != Purpose::Return
        && cx.release.address(&node.resource()).is_some_and(|it| cx.controls.pauses(cx.state, &it))
}

/// Whether the node takes traffic through an alias, so that it is shifted between staging and settling.
pub fn has_alias(node: &Node) -> bool {
    matches!(node, Node::Resource(key) if key.kind == Kind::Function)
}

/// Does all that can be done without moving traffic. For everything but a function, that is all there is.
pub fn stage(cx: &Context, node: &Node) -> Decided<()> {
    // A rollback goes ahead without what it could not admit.
    if cx.state.record(cx.release, &node.resource()).is_none() {
        let (address, record) = admit(cx, &node.resource())?;
        return Err(Box::new(Next::Claim(address, record)));
    }
    let subject = cx.subject(&node.resource())?;
    match (node, &subject.definition.body) {
        (Node::Wiring(key), _) => Wires::new(cx, key)?.map_or(Ok(()), |wires| wires.converge())?,
        (_, Body::Function(_)) => return Goal::new(cx, subject.key)?.stage().map(drop),
        (_, Body::Layer(body)) => layer::converge(cx, &subject, body)?,
        (_, Body::Stack(_)) => {
            require_fit_triggers(cx, &subject)?;
            stack::converge(cx, &subject)?;
            if subject.key.key.is_generated() {
                let url = cx.seen.stack(subject.place())?.and_then(|stack| stack.outputs.get("url").cloned());
                subject.note(|record| record.stack.url = url)?;
            }
        }
        (_, Body::Parameter(body)) => parameter::converge(cx, &subject, body)?,
    }
    stamp(cx, node)
}

/// Healing goes on where a producer has failed, but a value that a trigger cannot take must not reach its stack.
fn require_fit_triggers(cx: &Context, stack: &Subject) -> Decided<()> {
    let served = stack.definition.depends_on.iter().filter(|_| stack.key.key.holds_triggers());
    let functions = served.filter_map(|key| Some((key, cx.release.definition(key)?.function()?)));
    let resolved = functions.map(|(key, function)| {
        cx.resolve(&function.wiring).map_err(|next| match *next {
            Next::Fail(problem) => problem.about(key).into(),
            next => Box::new(next),
        })
    });
    all(resolved).map(drop)
}

/// Finishes a function once its traffic has moved.
pub fn settle(cx: &Context, node: &Node) -> Decided<()> {
    Goal::new(cx, &node.resource())?.settle()?;
    stamp(cx, node)
}

fn stamp(cx: &Context, node: &Node) -> Decided<()> {
    let (subject, stamp) = (cx.subject(&node.resource())?, cx.stamp(node)?);
    subject.note(|record| {
        record.set_stamp(node, stamp);
        if let Node::Resource(key) = node {
            record.retain = subject.definition.retain;
            record.set_restoring(false);
            record.give_back(|field| cx.ignored(key).covers(field));
            record.needs = needs(cx.release, key).collect();
        }
        if cx.terms.purpose == Purpose::Heal {
            record.versions.mark(cx.terms.sequence);
        }
    })
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Equal,
    /// A value that it refers to has changed, or it has yet to return from a rollout that was given up.
    Stale,
    Drifted(Vec<Drift>),
}

pub fn examine(cx: &Context, node: &Node) -> Decided<Verdict> {
    if !is_current(cx, node)? {
        return Ok(Verdict::Stale);
    }
    let subject = cx.subject(&node.resource())?;
    let mut drift = match (node, &subject.definition.body) {
        (Node::Wiring(key), _) => Wires::new(cx, key)?.map_or(Ok(Vec::new()), |wires| wires.examine())?,
        (_, Body::Function(_)) => Goal::new(cx, subject.key)?.examine()?,
        (_, Body::Layer(_)) => layer::examine(cx, &subject)?,
        (_, Body::Stack(_)) => stack::examine(cx, &subject)?,
        (_, Body::Parameter(body)) => parameter::examine(cx, &subject, body)?,
    };
    drift.retain(|drift| !(cx.is_observing() && is_about_ownership(drift)));
    drift.iter_mut().for_each(|drift| conceal(drift, subject.record, subject.definition));
    Ok(if drift.is_empty() { Verdict::Equal } else { Verdict::Drifted(drift) })
}

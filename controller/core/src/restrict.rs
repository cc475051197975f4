//! What restricts callers goes before new code. This is the step between: the release that runs, with each route, URL
//! and permission as strict as the next release has it, and nothing opened.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::graph::Node;
use crate::model::{Auth, Body, Function, HttpTrigger, Trigger};
use crate::templated::tree::{self, Pair, Value};
use crate::triggers::Route;
use crate::{Kind, Outline, ResourceKey, Templated};

/// What counts as a restriction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closing {
    All,
    /// Only stricter `auth`. On the way back, a route that the bad release added must not delay the aliases.
    Authorization,
}

/// The outline to deploy first, and its nodes that differ from `running`. `None` if nothing closes. `moving` tells the
/// functions of `next` that may get another version.
pub fn restricted(
    running: &Outline,
    next: &Outline,
    moving: impl Fn(&ResourceKey) -> bool,
    closing: Closing,
) -> Option<(Outline, BTreeSet<Node>)> {
    let rename = |key: &ResourceKey| running.counterpart(next, key).unwrap_or(key).clone();
    let mut routes = None;
    let mut changed = BTreeMap::new();
    for (key, address) in next.addresses().filter(|(key, _)| key.kind == Kind::Function) {
        let Some(old) = running.key_of(&address) else { continue };
        if running.digest(&Node::Wiring(old.key.clone())) == next.digest(&Node::Wiring(key.key.clone())) || !moving(key)
        {
            continue;
        }
        let (mut definition, wanted) = (running.definition(old)?.clone(), next.definition(key)?.renaming(&rename));
        let (Body::Function(function), Some(wanted)) = (&mut definition.body, wanted.function()) else { continue };
        let routes = routes.get_or_insert_with(|| routes_of(next, &rename));
        let wiring = Templated::new(restrict(function, wanted, routes, closing));
        if wiring != function.wiring {
            function.wiring = wiring;
            changed.insert(old.clone(), Arc::new(definition));
        }
    }
    if changed.is_empty() {
        return None;
    }

    let mut blueprint = running.blueprint.clone();
    blueprint.resources.extend(changed);
    // The new `auth` may read a stack that only the next release has.
    for (key, definition) in next.blueprint.resources.iter().filter(|(key, _)| key.kind == Kind::Stack) {
        blueprint.resources.entry(rename(key)).or_insert_with(|| definition.clone());
    }
    blueprint.compile_triggers();
    let outline = Outline::new(blueprint).ok()?;
    let is_wiring = |node: &Node| matches!(node, Node::Wiring(_)) || node.resource().key.holds_routes();
    let nodes = outline.graph.nodes().filter(|node| is_wiring(node) && outline.digest(node) != running.digest(node));
    let nodes = nodes.cloned().collect();
    Some((outline, nodes))
}

/// By their shape, whichever function has them.
type Routes = BTreeMap<String, (HttpTrigger, tree::Node)>;

fn routes_of(outline: &Outline, rename: &impl Fn(&ResourceKey) -> ResourceKey) -> Routes {
    let triggers =
        outline.blueprint.resources.values().filter_map(|it| it.function()).flat_map(Function::written_triggers);
    triggers
        .filter_map(|written| route(written).map(|(shape, route)| (shape, (route, written.renaming(rename)))))
        .collect()
}

fn route(written: &tree::Node) -> Option<(String, HttpTrigger)> {
    let Trigger::Http(trigger) = written.sketch()? else { return None };
    let shape = Route::parse(&trigger.http).ok()?.shape();
    Some((shape, trigger))
}

fn restrict(running: &Function, next: &Function, routes: &Routes, closing: Closing) -> tree::Node {
    let list = |items: Vec<tree::Node>| tree::Node::unplaced(Value::List(items.into()));
    let (wiring, wanted) = (running.wiring.tree(), next.wiring.tree());
    let triggers =
        |all: &tree::Node| list(all.items().iter().filter_map(|it| restrict_route(it, routes, closing)).collect());
    // A URL that is removed keeps its address until that is approved, and is closed to the public meanwhile.
    let closes_url = match wanted.get("url") {
        Some(url) => url.get("auth").and_then(tree::Node::text) != Some("NONE"),
        None => closing == Closing::All,
    };
    let url = |url: &tree::Node| match closes_url && url.get("auth").and_then(tree::Node::text) == Some("NONE") {
        true => url.with(Pair::new("auth", tree::Node::unplaced(Value::Text("AWS_IAM".into())))),
        false => url.clone(),
    };
    let permissions = |all: &tree::Node| match closing {
        Closing::All => restrict_permissions(all.items(), wanted.get("permissions").map_or(&[], tree::Node::items))
            .map_or(all.clone(), list),
        Closing::Authorization => all.clone(),
    };
    wiring.update("triggers", triggers).update("url", url).update("permissions", permissions)
}

/// `None` for a route that goes.
fn restrict_route(written: &tree::Node, routes: &Routes, closing: Closing) -> Option<tree::Node> {
    let Some((shape, old)) = route(written) else { return Some(written.clone()) };
    let Some((new, wanted)) = routes.get(&shape) else { return (closing != Closing::All).then(|| written.clone()) };
    // A token needs one of the scopes, so more of them, or none, let more callers in.
    let has_more_scopes = new.scopes.is_empty() || !old.scopes.is_empty() && new.scopes.is_superset(&old.scopes);
    if new.auth == Some(Auth::None) || wanted.get("auth") == written.get("auth") && has_more_scopes {
        return Some(written.clone());
    }
    let is_access = |key: &str| matches!(key, "auth" | "scopes");
    Some(wanted.select(is_access).over(&written.select(|key| !is_access(key))))
}

/// Those that stay, and the new ones that narrow one that goes. `None` if none goes.
fn restrict_permissions(running: &[tree::Node], next: &[tree::Node]) -> Option<Vec<tree::Node>> {
    let gone: Vec<_> = running.iter().filter(|it| !next.contains(it)).collect();
    let narrows = |new: &tree::Node| gone.iter().any(|old| covers(old, new));
    (!gone.is_empty()).then(|| next.iter().filter(|it| running.contains(it) || narrows(it)).cloned().collect())
}

/// Whether `old` lets in every caller that `new` does.
fn covers(old: &tree::Node, new: &tree::Node) -> bool {
    let is_same = |field| old.get(field) == new.get(field);
    let conditions = ["sourceArn", "sourceAccount", "organization", "urlAuth", "viaUrl"];
    (is_same("principal") || old.get("principal").and_then(tree::Node::text) == Some("*"))
        && is_same("action")
        && conditions.into_iter().all(|field| old.get(field).is_none() || is_same(field))
}

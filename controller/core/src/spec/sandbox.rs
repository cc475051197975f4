//! A private copy of an environment.

use super::Project;
use crate::model::{Admission, Blueprint, DriftPolicy, Environment, Home, names};
use crate::report::{Problem, Reason};
use crate::templated::tree::{Node, Pair, Value};
use crate::{EnvName, ResourceKey};

/// Every save is a release, and few are worth going back to.
const KEEP: usize = 3;

impl Project {
    /// The environment `<env>-<name>`, which is rendered as `original` is.
    pub fn sandbox(&self, original: &Environment, name: &str) -> Result<Environment, Problem> {
        let refuse = |message: String, hint: &str| Err(Problem::new(Reason::Refused, message).hint(hint));
        let (env, whole) = (&original.home.name, format!("{}-{name}", original.home.name));
        if !original.sandbox {
            return refuse(format!("{env} allows no sandboxes"), "give it `sandbox: true`, unless it is production");
        }
        if !names::is_word(name, "-", 63) || !names::is_key(name) || !names::is_key(&whole) {
            let hint = "use letters, digits and `-`, as in alice or pr-123; with the environment's, up to 64";
            return refuse(format!("{name:?} is not a name for a sandbox"), hint);
        }
        if self.document.environment_names().any(|declared| declared.eq_ignore_ascii_case(&whole)) {
            return refuse(format!("{whole} is an environment of its own"), "choose another name for the sandbox");
        }
        if let Some((own, other, theirs)) = self.namesake(&whole) {
            let message = format!("{own} in {whole} would have the name of {theirs} in {other}");
            return refuse(message, "choose another name for the sandbox");
        }
        Ok(Environment {
            home: Home { name: whole.into(), ..original.home.clone() },
            keep: KEEP,
            drift: DriftPolicy::Heal,
            admission: Admission::default(),
            pin: None,
            paused: false,
            sandbox: false,
            copy_of: Some(env.clone()),
            ..original.clone()
        })
    }

    /// The sandbox that has this whole name, if one can. Of `dev` and `dev-eu`, the longer has `dev-eu-alice`.
    pub fn sandbox_named(&self, whole: &str) -> Option<Environment> {
        let originals = self.environments.iter().filter(|environment| environment.sandbox);
        let split =
            originals.filter_map(|it| Some((it, whole.strip_prefix(it.home.name.as_str())?.strip_prefix('-')?)));
        let (original, name) = split.min_by_key(|(_, name)| name.len())?;
        self.sandbox(original, name).ok()
    }

    /// `api` in `dev-orders` and `orders-api` in `dev` have the same default name.
    fn namesake(&self, sandbox: &str) -> Option<(&ResourceKey, &EnvName, ResourceKey)> {
        let resources = &self.document.resources;
        self.environments.iter().map(|environment| &environment.home.name).find_map(|other| {
            resources.keys().find_map(|own| {
                let name = format!("{sandbox}-{}", own.key);
                let theirs = ResourceKey::new(own.kind, name.strip_prefix(other.as_str())?.strip_prefix('-')?);
                resources.contains_key(&theirs).then_some((own, other, theirs))
            })
        })
    }
}

/// A name that does not tell the sandbox from its original gets the sandbox's name at its end.
pub(super) fn own_name(name: &Node, sandbox: &str) -> Node {
    let Some(text) = name.text().filter(|text| !text.contains(sandbox) && !name.is_null()) else { return name.clone() };
    Node::new(Value::Text(format!("{text}-{sandbox}").into()), name.at)
}

/// A resource's fields, without those that would reach beyond the sandbox or outlast it.
pub(super) fn confine(fields: &Node, sandbox: &str) -> Node {
    let is_shared = |group: &Node| !matches!(&group.value, Value::Text(name) if name.contains(sandbox));
    let logging = |logging: &Node| match logging.get("group").is_some_and(is_shared) {
        true => logging.select(|key| key != "retention"),
        false => logging.clone(),
    };
    fields
        .select(|key| !matches!(key, "adopt" | "retain" | "terminationProtection"))
        .update("name", |name| own_name(name, sandbox))
        .update("logging", logging)
        .update("triggers", |triggers| {
            let confine = |trigger: &Node| match takes_shared_messages(trigger, sandbox) {
                true => trigger.with(Pair::new("enabled", Node::new(Value::Text("false".into()), trigger.at))),
                false => trigger.clone(),
            };
            if triggers.is_map() { confine(triggers) } else { triggers.map_children(confine) }
        })
}

/// A queue, or a Kafka consumer group, gives each message to one reader. A stream gives it to all.
fn takes_shared_messages(trigger: &Node, sandbox: &str) -> bool {
    let has = |node: &Node, part: &str| node.written().is_some_and(|text| text.contains(part));
    let is_own = |node: &Node| has(node, sandbox) || node.references().any(|it| it.resource().is_some());
    let Some(source) = trigger.get("source").filter(|source| !is_own(source)) else { return false };
    match trigger.get("topic") {
        Some(topic) => !is_own(topic) && trigger.get("consumerGroup").is_some_and(|group| !is_own(group)),
        None => trigger.get("startingPosition").is_none() && !has(source, ":kinesis:") && !has(source, ":dynamodb:"),
    }
}

/// A sandbox takes all traffic at once. Its checks still run.
pub(super) fn hurry(blueprint: &mut Blueprint) {
    let rollout = &mut blueprint.rollout;
    (rollout.canary, rollout.alarms, rollout.bake) = Default::default();
}

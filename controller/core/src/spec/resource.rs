//! One resource in one environment: its levels merged, and the fields that every kind has.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use itertools::Itertools as _;
use schemars::JsonSchema;
use serde::Deserialize;
use strum::VariantArray as _;

use super::document::Declared;
use super::fields::fields_of;
use super::function;
use super::scope::Scope;
use crate::field::Field;
use crate::model::{
    Body, Concurrency, Definition, LayerSettings, ParameterSettings, Settings, StackSettings, Tags, Wiring, names,
};
use crate::templated::Flaw;
use crate::templated::tree::{Node, Pair, Value};
use crate::wording::nearest;
use crate::{Cursor, Kind, Limited, Place, Region, ResourceKey, Templated};

/// The keys that choose environments, and so cannot differ between them.
pub(super) const SELECTORS: [&str; 2] = ["only", "overrides"];

/// What every kind of resource has, apart from `tags` and the selectors.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Common {
    /// Its name in AWS. By default `<project>-<env>-<key>`.
    name: Option<String>,
    /// By default the environment's.
    region: Option<String>,
    /// Resources that must come first, though no reference says so, as `key` or `kind:key`.
    depends_on: Vec<String>,
    /// Take over what already has this name.
    adopt: bool,
    /// Let go of it instead of deleting it.
    retain: bool,
}

/// Every key that a resource of this kind may have.
pub(super) fn keys(kind: Kind) -> &'static [&'static str] {
    fn with_common(own: &[&[&'static str]]) -> Vec<&'static str> {
        [&own.concat(), fields_of::<Common>(), &["tags"], &SELECTORS].concat().into_iter().unique().collect()
    }
    static FUNCTION: LazyLock<Vec<&str>> = LazyLock::new(|| {
        with_common(&[&["code", "alias"], fields_of::<Settings>(), fields_of::<Concurrency>(), fields_of::<Wiring>()])
    });
    static LAYER: LazyLock<Vec<&str>> = LazyLock::new(|| with_common(&[&["code"], fields_of::<LayerSettings>()]));
    static STACK: LazyLock<Vec<&str>> = LazyLock::new(|| with_common(&[&["template"], fields_of::<StackSettings>()]));
    static PARAMETER: LazyLock<Vec<&str>> = LazyLock::new(|| with_common(&[fields_of::<ParameterSettings>()]));
    match kind {
        Kind::Function => &FUNCTION,
        Kind::Layer => &LAYER,
        Kind::Stack => &STACK,
        Kind::Parameter => &PARAMETER,
    }
}

/// Its fields in this environment, with references expanded.
pub(super) fn merge(resource: &ResourceKey, declared: &Declared, scope: &Scope<'_>) -> Node {
    let known = keys(resource.kind);
    let field = |pair: &Pair| {
        if SELECTORS.contains(&&*pair.key) {
            return None;
        }
        if !known.contains(&&*pair.key) {
            // It has been reported, and the key that was meant is not to be missed as well.
            return Some(Pair::new(nearest(&pair.key, known)?, Node::new(Value::Broken(None), pair.key_at)));
        }
        let node = scope.expand(&pair.node, Some(resource.key.as_str()));
        Some(pair.with(match &*pair.key {
            "triggers" => super::triggers::typed(&node),
            "parameters" => node.as_typed().map_children(Node::joined),
            "environment" | "tags" => node.as_typed(),
            _ => node,
        }))
    };
    let levels =
        declared.levels(scope.environment).map(|level| Node::map(declared.at, level.pairs().iter().filter_map(field)));
    let merged = levels.reduce(|inherited, own| own.over(&inherited)).unwrap_or_default().without_nulls();
    let merged = scope.sandbox().map_or(merged.clone(), |sandbox| super::sandbox::confine(&merged, sandbox));
    if !function::is_image(&merged) {
        return merged;
    }
    merged.select(|key| !function::ZIP_ONLY.contains(&key) || declared.sets_itself(key, scope.environment))
}

/// The fields of a resource that make up a `T`.
pub(super) fn part<T: Limited>(at: &Cursor<'_>) -> (Templated<T>, Option<T>) {
    let fields = fields_of::<T>();
    let node = at.node().map(|node| node.select(|key| fields.contains(&key))).unwrap_or_default();
    let value = at.instead(&node).checked();
    (Templated::new(node), value)
}

impl Limited for Common {}

/// A definition without its body.
#[derive(Debug)]
pub(super) struct Head {
    pub place: Place,
    tags: Templated<Tags>,
    depends_on: BTreeSet<ResourceKey>,
    adopt: bool,
    retain: bool,
    ignore: Vec<Field>,
}

impl Head {
    pub fn read(resource: &ResourceKey, home: &Region, scope: &Scope<'_>, at: &Cursor<'_>) -> Self {
        fields_of::<Common>().iter().for_each(|name| at.field(name).fixed());
        let common = part::<Common>(at).1.unwrap_or_default();
        let name = common.name.unwrap_or_else(|| match scope.default_name(resource.key.as_str()) {
            // CloudFormation takes no `_` in a name.
            name if resource.kind == Kind::Stack => name.replace('_', "-"),
            name => name,
        });
        check_name(resource.kind, &name, &at.field("name"));
        at.field("region")
            .require(common.region.as_deref().is_none_or(names::is_region), "must be a region such as us-east-1");
        let tags = at.field("tags");
        if tags.is_set() {
            tags.checked::<Tags>();
        }
        let dependencies = at.field("dependsOn");
        let dependency = |(index, text): (usize, &String)| {
            let at = dependencies.item(index);
            dependency(text, resource, scope, &at).map_err(|flaw| at.report(flaw)).ok()
        };
        Self {
            place: Place { region: common.region.map_or_else(|| home.clone(), Into::into), name },
            tags: tags.node().cloned().map(Templated::new).unwrap_or_default(),
            depends_on: common.depends_on.iter().enumerate().filter_map(dependency).collect(),
            adopt: common.adopt,
            retain: common.retain,
            ignore: scope
                .ignore
                .iter()
                .filter(|rule| rule.applies_to(resource))
                .map(|rule| rule.field.clone())
                .collect(),
        }
    }

    pub fn with(self, body: Body) -> Definition {
        let Self { place, tags, depends_on, adopt, retain, ignore } = self;
        Definition { place, tags, depends_on, adopt, retain, ignore, body }
    }
}

fn check_name(kind: Kind, name: &str, at: &Cursor<'_>) {
    let (fine, rule) = match kind {
        Kind::Function => (names::is_word(name, "-_", 64), "up to 64 letters, digits, `-` and `_`"),
        Kind::Layer => (names::is_word(name, "-_", 140), "up to 140 letters, digits, `-` and `_`"),
        Kind::Stack => (names::is_stack(name), "up to 128 letters, digits and `-`, starting with a letter"),
        Kind::Parameter => {
            let start = name.trim_start_matches('/').to_lowercase();
            let reserved = start.starts_with("aws") || start.starts_with("ssm");
            (
                names::is_parameter_path(name) && name.matches('/').count() <= 15 && !reserved,
                "letters, digits and `_.-`, or a path of up to 15 such levels from `/`, not starting with aws or ssm",
            )
        }
    };
    if at.is_set() {
        at.require(fine, format_args!("must be {rule}"));
    } else if !fine {
        let flaw =
            Flaw::new(at.span(), format!("AWS would refuse this {kind}'s default name, ")).detail(format!("`{name}`"));
        at.report(flaw.hint(format!("set `name` to {rule}")));
    }
}

fn dependency(text: &str, of: &ResourceKey, scope: &Scope<'_>, at: &Cursor<'_>) -> Result<ResourceKey, Flaw> {
    let (all, at) = (&scope.document.resources, at.span());
    let resource = match text.split_once(':') {
        Some((kind, key)) => {
            let unknown = |_| Flaw::unknown(at, "kind", kind, Kind::VARIANTS.iter().map(Into::into));
            ResourceKey::new(kind.parse().map_err(unknown)?, key)
        }
        None => {
            let named = Kind::VARIANTS.iter().map(|kind| ResourceKey::new(*kind, text));
            let mut candidates: Vec<ResourceKey> = named.filter(|resource| all.contains_key(resource)).collect();
            if candidates.len() > 1 {
                candidates.retain(|candidate| candidate != of);
            }
            match &candidates[..] {
                [] => {
                    let explain = || Flaw::unknown(at, "resource", text, all.keys().map(|known| known.key.as_str()));
                    return Err(scope.gap_or_unknown("resource", text, at, explain));
                }
                [only] => only.clone(),
                several => {
                    let hint = format!("write {}", itertools::join(several, " or "));
                    return Err(Flaw::new(at, format!("more than one resource has the key `{text}`")).hint(hint));
                }
            }
        }
    };
    scope.find(&resource, at).map(|_| resource)
}

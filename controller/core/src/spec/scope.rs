//! Expands the references that git can answer, and parses those that only AWS can.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use super::document::{Declared, Document};
use super::paths::Lookup;
use super::problem::MAX_PROBLEMS;
use super::yaml::MAX_DEPTH;
use crate::model::{IgnoreRule, names};
use crate::templated::Flaw;
use crate::templated::syntax::{Call, Part, Parts, Token, tokens};
use crate::templated::tree::{Node, Span, Value};
use crate::wording::{excerpt, nearest};
use crate::{AccountId, CommitId, Digest, Files, Kind, ProjectName, Reference, Region, ResourceKey};

/// How much one environment may expand to. A value counts as its bytes and [`VALUE_COST`].
const MAX_EXPANSION: usize = 64 << 20;
const VALUE_COST: usize = 32;
/// The longest text that references may add up to.
const MAX_TEXT: usize = 256 << 10;

const NAMES: [&str; 6] = ["project", "env", "region", "account", "key", "commit"];
const SOURCES: [&str; 9] = ["var", "tree", "stack", "cf", "ssm", "secret", "layer", "function", "http"];

/// One environment of one commit. What is `None` is not known yet, and referring to it is an error.
pub(super) struct Scope<'a> {
    pub document: &'a Document,
    pub files: &'a dyn Files,
    pub project: &'a ProjectName,
    /// As `environments`, `only` and `overrides` have it.
    pub environment: &'a str,
    /// `${env}`. Only a sandbox's is another.
    pub name: &'a str,
    pub region: Option<Region>,
    pub account: Option<AccountId>,
    pub commit: Option<CommitId>,
    pub ignore: &'a [IgnoreRule],
    /// The paths that `${tree:…}` has named.
    pub trees: RefCell<BTreeSet<String>>,
    spent: Cell<usize>,
    exhausted: OnceCell<Flaw>,
    /// By what is unknown, and its name.
    unknown: RefCell<BTreeMap<(&'static str, String), Flaw>>,
}

/// Where an expansion is: in which resource, how deep, and by way of which variables and names.
#[derive(Clone, Copy)]
struct Frame<'a> {
    key: Option<&'a str>,
    depth: usize,
    via: Option<(&'a str, &'a Frame<'a>)>,
}

impl Frame<'_> {
    fn enter<'b>(&'b self, name: &'b str, at: Span) -> Result<Frame<'b>, Flaw> {
        let trail = || std::iter::successors(self.via, |(_, outer)| outer.via).map(|(name, _)| name);
        let Some(length) = trail().position(|entered| entered == name) else {
            return Ok(Frame { via: Some((name, self)), ..*self });
        };
        let mut cycle: Vec<&str> = trail().take(length + 1).collect();
        cycle.reverse();
        Err(Flaw::new(at, format!("references form a cycle: {} → {name}", cycle.join(" → "))))
    }
}

/// `None` is a flaw that has been reported already.
type Expanded<T> = Result<T, Option<Flaw>>;

impl<'a> Scope<'a> {
    pub fn new(document: &'a Document, files: &'a dyn Files, environment: &'a str) -> Self {
        let (region, account, commit, trees, spent, exhausted, unknown) = Default::default();
        Self {
            ignore: &[],
            document,
            files,
            project: &document.project,
            environment,
            name: environment,
            region,
            account,
            commit,
            trees,
            spent,
            exhausted,
            unknown,
        }
    }

    /// A value that cannot be expanded becomes a broken one, which carries its flaw.
    pub fn expand(&self, node: &Node, key: Option<&str>) -> Node {
        self.node(node, &Frame { key, depth: 0, via: None })
    }

    /// Why nothing more can be expanded, once the limit is reached.
    pub fn exhausted(&self) -> Option<&Flaw> {
        self.exhausted.get()
    }

    /// How much has been expanded so far.
    pub fn spent(&self) -> usize {
        self.spent.get()
    }

    /// A path that is written in the same file as `at`.
    pub fn lookup<'b>(&'b self, typed: &'b str, at: Span) -> Lookup<'b> {
        Lookup { files: self.files, directory: self.document.sources.directory(at), typed, at }
    }

    /// A resource that exists in this environment.
    pub fn find(&self, resource: &ResourceKey, at: Span) -> Result<&'a Declared, Flaw> {
        let Some(declared) = self.document.resources.get(resource) else {
            let explain = || self.document.unknown_resource(resource, at);
            return Err(self.gap_or_unknown(resource.kind.into(), resource.key.as_str(), at, explain));
        };
        if declared.is_in(self.environment) {
            return Ok(declared);
        }
        Err(Flaw::new(at, format!("`only` leaves {} `{}` out of ", resource.kind, resource.key))
            .detail(self.environment)
            .hint("give this the same `only`, or move the reference under `overrides`"))
    }

    /// For a resource, which a file that is left out may define.
    pub fn gap_or_unknown(&self, what: &'static str, name: &str, at: Span, explain: impl FnOnce() -> Flaw) -> Flaw {
        self.document.gap.clone().unwrap_or_else(|| self.unknown(what, name, at, explain))
    }

    /// A hint costs a look at every name, so each name gets one only once, and no more names do than are listed.
    fn unknown(&self, what: &'static str, name: &str, at: Span, explain: impl FnOnce() -> Flaw) -> Flaw {
        let mut unknown = self.unknown.borrow_mut();
        let is_listed = unknown.len() < MAX_PROBLEMS;
        let first = || if is_listed { explain() } else { Flaw { hint: None, ..Flaw::unknown(at, what, name, []) } };
        Flaw { at, ..unknown.entry((what, name.to_owned())).or_insert_with(first).clone() }
    }

    /// The environment's name, if it is a sandbox.
    pub fn sandbox(&self) -> Option<&'a str> {
        (self.name != self.environment).then_some(self.name)
    }

    pub fn default_name(&self, key: &str) -> String {
        format!("{}-{}-{key}", self.project, self.name)
    }

    fn spend(&self, cost: usize, at: Span) -> Result<(), Flaw> {
        self.spent.set(self.spent.get() + cost);
        if self.spent.get() <= MAX_EXPANSION {
            return Ok(());
        }
        let message = || format!("with references expanded, an environment is larger than {} MiB", MAX_EXPANSION >> 20);
        Err(self.exhausted.get_or_init(|| Flaw::new(at, message())).clone())
    }

    fn node(&self, node: &Node, frame: &Frame<'_>) -> Node {
        let frame = Frame { depth: frame.depth + 1, ..*frame };
        let keys: usize = node.pairs().iter().map(|pair| pair.key.len()).sum();
        let cost = VALUE_COST + keys + node.text().map_or(0, str::len);
        let expanded = self.spend(cost, node.at).map_err(Some).and_then(|()| match node.text() {
            Some(text) if text.contains("${") => self.text(text, node.at, &frame),
            _ => Ok(node.map_children(|child| self.node(child, &frame))),
        });
        expanded.unwrap_or_else(|flaw| Node {
            at: node.at,
            ..flaw.map_or(Node::unplaced(Value::Broken(None)), Node::broken)
        })
    }

    fn text(&self, text: &str, at: Span, frame: &Frame<'_>) -> Expanded<Node> {
        if frame.depth > 2 * MAX_DEPTH {
            return Err(Some(Flaw::new(at, format!("references are nested more than {} deep", 2 * MAX_DEPTH))));
        }
        let (mut parts, mut length) = (Parts::default(), 0);
        for token in tokens(text) {
            let call = match token {
                Token::Text(text) => {
                    parts.text(text);
                    continue;
                }
                Token::Reference(call) => call,
                Token::Unclosed => {
                    return Err(Some(Flaw::new(at, "`${` is not closed").hint("write `$${` for the text `${`")));
                }
            };
            let spent = self.spent.get();
            let value = self.reference(call, at, frame)?;
            if call.len() + "${}".len() == text.len() {
                return Ok(Node { at, ..value });
            }
            length += self.spent.get() - spent;
            match &value.value {
                _ if length > MAX_TEXT => {
                    return Err(Some(Flaw::new(at, format!("this expands to more than {} KiB", MAX_TEXT >> 10))));
                }
                Value::Text(text) => parts.text(text),
                Value::Live(live) => live.iter().for_each(|part| parts.push(part)),
                Value::Broken(flaw) => return Err(flaw.as_deref().cloned()),
                _ => {
                    let message = format!("${{{}}} is a list or a map, so it must be the whole value", excerpt(call));
                    return Err(Some(Flaw::new(at, message)));
                }
            }
        }
        Ok(Node::new(parts.finish(), at))
    }

    fn reference(&self, call: &str, at: Span, frame: &Frame<'_>) -> Expanded<Node> {
        if !call.contains("${") {
            return Ok(self.call(call, at, frame)?);
        }
        self.spend(call.len(), at)?;
        match self.text(call, at, &Frame { depth: frame.depth + 1, ..*frame })?.value {
            Value::Text(call) => Ok(self.call(&call, at, frame)?),
            Value::Broken(flaw) => Err(flaw.as_deref().cloned()),
            _ => Err(Some(Flaw::new(at, "a reference inside another must be text that is known from git"))),
        }
    }

    fn call(&self, text: &str, at: Span, frame: &Frame<'_>) -> Result<Node, Flaw> {
        let known = |value: Option<&str>, hint: &str| match value {
            Some(value) => self.known(value, at),
            None => Err(Flaw::new(at, format!("${{{}}} has no value here", text.trim())).hint(hint)),
        };
        let call = Call::parse(text);
        match (call.source, call.region, call.argument) {
            ("project", None, None) => known(Some(self.project.as_str()), ""),
            ("env", None, None) => known(Some(self.name), ""),
            ("region", None, None) => {
                known(self.region.as_ref().map(Region::as_str), "it is the environment's `region`")
            }
            ("account", None, None) => {
                known(self.account.as_ref().map(AccountId::as_str), "set the environment's `account`")
            }
            ("commit", None, None) => {
                known(self.commit.as_ref().map(CommitId::as_str), "use it in a resource or in `rollout`")
            }
            ("key", None, None) => known(frame.key, "use it in a resource or in `defaults`"),
            ("var", None, Some(name)) => self.variable(name, at, frame),
            ("tree", None, Some(paths)) => known(Some(&self.tree(paths, at)?), ""),
            ("function", None, Some(argument)) if let Some(key) = argument.strip_suffix(".name") => {
                self.function_name(key, at, frame)
            }
            _ => self.live(text, at),
        }
    }

    fn known(&self, text: &str, at: Span) -> Result<Node, Flaw> {
        self.spend(text.len(), at).map(|()| Node::new(Value::Text(text.into()), at))
    }

    fn variable(&self, name: &str, at: Span, frame: &Frame<'_>) -> Result<Node, Flaw> {
        let own = |environment: &str| self.document.environments.get(environment)?.get("vars");
        let levels = [Some(&self.document.vars), own(self.environment)];
        let label = format!("var:{name}");
        let frame = frame.enter(&label, at)?;
        let values = levels.iter().flatten().filter_map(|vars| vars.get(name)).map(|value| self.node(value, &frame));
        let value = values.reduce(|shared, own| if own.is_map() { own.over(&shared) } else { own });
        let explain = || {
            let known = levels.iter().flatten().flat_map(|vars| vars.pairs()).map(|pair| &*pair.key);
            let flaw = Flaw::unknown(at, "variable", name, known);
            match self
                .document
                .environment_names()
                .find(|other| own(other).is_some_and(|vars| vars.get(name).is_some()))
            {
                Some(other) => flaw
                    .hint(format!("{other} sets it, but {} does not; give it a value under `vars`", self.environment)),
                None => flaw,
            }
        };
        value.ok_or_else(|| self.unknown("variable", name, at, explain))
    }

    fn tree(&self, paths: &str, at: Span) -> Result<String, Flaw> {
        let found = paths.split(',').map(|path| self.lookup(path.trim(), at).find());
        let ids = found
            .map(|found| found.map(|found| (found.path, found.entry.id)))
            .collect::<Result<BTreeMap<_, _>, _>>()?;
        self.trees.borrow_mut().extend(ids.keys().cloned());
        Ok(match ids.first_key_value() {
            Some((_, id)) if ids.len() == 1 => id.to_string(),
            _ => hex::encode(&Digest::of(&ids).0[..20]),
        })
    }

    fn function_name(&self, key: &str, at: Span, frame: &Frame<'_>) -> Result<Node, Flaw> {
        let declared = self.find(&ResourceKey::new(Kind::Function, key), at)?;
        let given =
            declared.levels(self.environment).rev().find_map(|level| level.get("name").filter(|name| !name.is_blank()));
        let label = format!("function:{key}.name");
        let frame = Frame { key: Some(key), ..frame.enter(&label, at)? };
        let name = given.map(|name| self.node(name, &frame)).filter(|name| !name.is_null());
        let name = name.map(|name| self.sandbox().map_or(name.clone(), |it| super::sandbox::own_name(&name, it)));
        name.map_or_else(|| self.known(&self.default_name(key), at), Ok)
    }

    fn live(&self, text: &str, at: Span) -> Result<Node, Flaw> {
        let call = Call::parse(text);
        let shown = || format!("${{{}}}", excerpt(text));
        let reference = match call.live(self.region.as_ref()) {
            Some(Ok(reference)) => reference,
            Some(Err(_)) if self.region.is_none() => {
                return Err(Flaw::new(at, format!("this must be known from git, but {} comes from AWS", shown())));
            }
            Some(Err(form)) => {
                let hint = match call.region.filter(|region| !names::is_region(region)) {
                    Some(region) => format!("`{}` is not a region", excerpt(region)),
                    None => format!("write {form}"),
                };
                return Err(Flaw::new(at, format!("{} is not a valid reference", shown())).hint(hint));
            }
            None => return Err(Flaw::new(at, format!("unknown reference {}", shown())).hint(self.instead_of(&call))),
        };
        if let Some(resource) = named_by(&reference) {
            self.find(&resource, at)?;
        }
        self.spend(VALUE_COST + text.len(), at)?;
        Ok(Node::new(Value::Live([Part::Live(reference)].into()), at))
    }

    fn instead_of(&self, call: &Call<'_>) -> String {
        const LITERAL: &str = "write `$${` for the text `${`";
        match call.argument {
            None if self.document.vars.get(call.source).is_some() => format!("did you mean ${{var:{}}}?", call.source),
            None => match nearest(call.source, &NAMES) {
                Some(name) => format!("did you mean ${{{name}}}?"),
                None => format!("the names are {}; {LITERAL}", NAMES.join(", ")),
            },
            Some(argument) => match nearest(call.source, &SOURCES) {
                Some(source) => format!("did you mean ${{{source}:{}}}?", excerpt(argument)),
                None => format!("the sources are {}; {LITERAL}", SOURCES.join(", ")),
            },
        }
    }
}

/// The resource of driftless.yaml that a reference names, which the API's stack is not.
pub(super) fn named_by(reference: &Reference) -> Option<ResourceKey> {
    reference.resource().filter(|_| !reference.is_to_api())
}

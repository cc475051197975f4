//! driftless.yaml and its includes as one document, before any environment is chosen.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use strum::VariantArray as _;

use super::paths::{FILE_NAMES, Found, Lookup};
use super::problem::{Flaws, Sources};
use super::{Overlay, resource, yaml};
use crate::model::{Definer, names};
use crate::path::join;
use crate::templated::Flaw;
use crate::templated::tree::{Node, Pair, Span, Value};
use crate::wording::{excerpt, nearest};
use crate::{Files, Kind, ProjectName, ResourceKey};

const MAX_FILES: usize = 5_000;
const MAX_TOTAL_BYTES: usize = 16 << 20;
const MAX_ENVIRONMENTS: usize = 200;

pub(super) const ROOT_SECTIONS: [&str; 5] = ["project", "include", "vars", "environments", "http"];
pub(super) const SECTIONS: [&str; 5] = ["defaults", "stacks", "layers", "functions", "parameters"];
const KEY_HINT: &str = "use up to 64 letters, digits, `-` and `_`, and start with a letter or a digit";

pub(super) fn section(kind: Kind) -> &'static str {
    match kind {
        Kind::Stack => "stacks",
        Kind::Layer => "layers",
        Kind::Function => "functions",
        Kind::Parameter => "parameters",
    }
}

#[derive(Debug)]
pub(super) struct Document {
    pub sources: Sources,
    pub project: ProjectName,
    pub vars: Node,
    pub environments: Node,
    pub definer: Definer,
    pub http: Option<Node>,
    pub resources: BTreeMap<ResourceKey, Declared>,
    /// Why an included file is left out, if one is. It may define whatever seems to be missing, so this flaw stands in
    /// for any that would say so.
    pub gap: Option<Flaw>,
}

/// A resource as it is written.
#[derive(Debug)]
pub(super) struct Declared {
    /// Its key.
    pub at: Span,
    /// The maps that it inherits from and then its own. A later one wins.
    levels: Vec<Node>,
}

impl Declared {
    /// The maps that make it up in one environment. A later one wins.
    pub fn levels<'a>(&'a self, environment: &'a str) -> impl DoubleEndedIterator<Item = &'a Node> {
        self.levels.iter().flat_map(move |level| with_override(level, environment))
    }

    /// Whether it has this field of its own, not from `defaults`.
    pub fn sets_itself(&self, key: &str, environment: &str) -> bool {
        let own = self.levels.last().map(|own| with_override(own, environment));
        own.into_iter().flatten().any(|level| level.get(key).is_some())
    }

    pub fn is_in(&self, environment: &str) -> bool {
        let only = self.levels.iter().rev().find_map(|level| level.get("only").filter(|only| !only.is_blank()));
        only.is_none_or(|only| only.is_null() || only.items().iter().any(|name| name.text() == Some(environment)))
    }
}

fn with_override<'a>(level: &'a Node, environment: &str) -> impl DoubleEndedIterator<Item = &'a Node> + use<'a> {
    [Some(level), level.get("overrides").and_then(|overrides| overrides.get(environment))].into_iter().flatten()
}

impl Document {
    /// An error is a root file that cannot be read, or a limit that is passed. Nothing more can be checked then.
    pub fn read(
        files: &dyn Files,
        directory: &str,
        overlay: Option<&Overlay>,
        flaws: &mut Flaws,
    ) -> Result<Self, Sources> {
        let mut reader = Reader::new(files, flaws);
        let Some(root) = reader.root(directory) else { return Err(reader.sources) };
        let mut document = reader.root_sections(&root, overlay);
        let shared = reader.declare(&mut document, &root, &[]);
        let is_root_whole = reader.gaps.is_empty();
        for (found, at) in reader.includes(&root) {
            let gaps = reader.gaps.len();
            if let Some(file) = reader.file(&found, at, &SECTIONS) {
                reader.declare(&mut document, &file, &shared);
                if reader.gaps.len() > gaps {
                    document.resources.retain(|_, declared| declared.at.file != file.at.file);
                }
            }
            if reader.bytes > MAX_TOTAL_BYTES || reader.values > yaml::MAX_VALUES {
                return Err(reader.sources);
            }
        }
        let Reader { sources, mut gaps, .. } = reader;
        if is_root_whole { Ok(Self { sources, gap: gaps.pop(), ..document }) } else { Err(sources) }
    }

    /// Without its resources and includes.
    pub fn read_root(files: &dyn Files, directory: &str, flaws: &mut Flaws) -> Option<Self> {
        let mut reader = Reader::new(files, flaws);
        let root = reader.root(directory)?;
        let document = reader.root_sections(&root, None);
        Some(Self { sources: reader.sources, ..document })
    }

    pub fn environment_names(&self) -> impl Iterator<Item = &str> {
        self.environments.pairs().iter().map(|pair| &*pair.key)
    }

    pub fn unknown_environment(&self, name: &str, at: Span) -> Option<Flaw> {
        let is_unknown = self.definer == Definer::Repository && self.environments.get(name).is_none();
        is_unknown.then(|| Flaw::unknown(at, "environment", name, self.environment_names()))
    }

    pub fn unknown_resource(&self, resource: &ResourceKey, at: Span) -> Flaw {
        let known = self.resources.keys().filter(|known| known.kind == resource.kind);
        Flaw::unknown(at, resource.kind.into(), resource.key.as_str(), known.map(|known| known.key.as_str()))
    }
}

struct Reader<'a> {
    files: &'a dyn Files,
    flaws: &'a mut Flaws,
    sources: Sources,
    bytes: usize,
    values: usize,
    /// The flaws after which a file's contents are not all known.
    gaps: Vec<Flaw>,
}

impl<'a> Reader<'a> {
    fn new(files: &'a dyn Files, flaws: &'a mut Flaws) -> Self {
        Self { files, flaws, sources: Sources::default(), bytes: 0, values: 0, gaps: Vec::new() }
    }

    fn root_sections(&mut self, root: &Node, overlay: Option<&Overlay>) -> Document {
        Document {
            project: self.project(root),
            vars: self.section(root, "vars"),
            environments: self.environments(root, overlay),
            definer: overlay.map(|overlay| overlay.definer).unwrap_or_default(),
            http: root.get("http").map(|_| self.section(root, "http")),
            resources: BTreeMap::new(),
            sources: Sources::default(),
            gap: None,
        }
    }

    fn needed<T>(&mut self, result: Result<T, Flaw>) -> Option<T> {
        result.map_err(|flaw| self.add_gap(flaw)).ok()
    }

    fn add_gap(&mut self, flaw: Flaw) {
        self.flaws.add(flaw.clone());
        self.gaps.push(flaw);
    }

    fn root(&mut self, directory: &str) -> Option<Node> {
        let at = self.sources.add(&join(directory, FILE_NAMES[0]), String::new());
        let lookup = Lookup { files: self.files, directory: "", typed: FILE_NAMES[0], at };
        let found = FILE_NAMES.iter().filter_map(|name| lookup.follow(&join(directory, name)).transpose());
        let found = self.needed(found.collect::<Result<Vec<_>, _>>())?;
        let only = self.needed(match &found[..] {
            [only] => Ok(only),
            [] => Err(Flaw::new(at, format!("there is no {}", join(directory, FILE_NAMES[0])))
                .hint("add it to git, give its directory with --path, or write one with `driftless init` or `import`")),
            _ => Err(Flaw::new(at, "there is a driftless.yml beside it").hint("keep one of the two")),
        })?;
        self.file(only, at, &[&ROOT_SECTIONS[..], &SECTIONS].concat())
    }

    /// Each file once, with the place that names it.
    fn includes(&mut self, root: &Node) -> Vec<(Found, Span)> {
        let Some(patterns) = root.get("include").filter(|patterns| !patterns.is_null()) else { return Vec::new() };
        let directory = self.sources.directory(root.at).to_owned();
        let mut seen = BTreeSet::from([self.sources.path(root.at).to_owned()]);
        let mut included = Vec::new();
        for Node { at, value, .. } in patterns.items() {
            let found = match value {
                Value::Text(typed) if !typed.contains("${") => {
                    Lookup { files: self.files, directory: &directory, typed, at: *at }.glob()
                }
                _ => Err(Flaw::new(*at, "`include` takes paths and globs, without references")),
            };
            let found = found.and_then(|mut found| {
                found.retain(|found| seen.insert(found.path.clone()));
                let too_many = || Flaw::new(*at, format!("more than {MAX_FILES} files are included"));
                if seen.len() > MAX_FILES + 1 { Err(too_many()) } else { Ok(found) }
            });
            included.extend(self.needed(found).into_iter().flatten().map(|found| (found, *at)));
        }
        included
    }

    /// `at` is where the file is named.
    fn file(&mut self, found: &Found, at: Span, sections: &[&str]) -> Option<Node> {
        let text = Lookup { files: self.files, directory: "", typed: &found.path, at }.read(found).and_then(|text| {
            self.bytes += text.len();
            let too_large =
                || Flaw::new(at, format!("the files are larger than {} MiB together", MAX_TOTAL_BYTES >> 20));
            if self.bytes > MAX_TOTAL_BYTES { Err(too_large()) } else { Ok(text) }
        });
        let text = self.needed(text)?;
        let start = self.sources.add(&found.path, text);
        let node = yaml::parse(self.sources.text(start), start, &mut self.values, self.flaws).and_then(|node| {
            let hint = format!("its keys are {}", sections.join(", "));
            if node.is_map() { Ok(node) } else { Err(Flaw::new(node.at, "the file must be a map").hint(hint)) }
        });
        let node = self.needed(node)?;
        for Pair { key, key_at, .. } in node.pairs() {
            if ROOT_SECTIONS.contains(&&**key) && !sections.contains(&&**key) {
                self.flaws.add(Flaw::new(*key_at, format!("`{key}` belongs in the file that includes this one")));
            } else if !sections.contains(&&**key) && !key.starts_with("x-") {
                let flaw = Flaw::unknown(*key_at, "key", key, sections.iter().copied());
                // It may be a misspelt section, and what refers to its contents is not at fault.
                if nearest(key, sections).is_some() { self.add_gap(flaw) } else { self.flaws.add(flaw) }
            }
        }
        Some(node)
    }

    fn project(&mut self, root: &Node) -> ProjectName {
        let name = match root.get("project").filter(|name| !name.is_null()) {
            None => Err(Flaw::new(root.at, "`project` is missing").hint("add a line such as `project: shop`")),
            Some(name) => {
                let text = name.text().filter(|text| names::is_key(text));
                text.ok_or_else(|| Flaw::new(name.at, "`project` is not a valid name").hint(KEY_HINT))
            }
        };
        self.flaws.keep(name).unwrap_or("project").into()
    }

    /// A map that may be empty or left out.
    fn section(&mut self, parent: &Node, key: &str) -> Node {
        match parent.get(key) {
            Some(node) if node.is_map() => node.clone(),
            Some(node) => {
                if !node.is_null() && !node.is_unknown() && !node.items().is_empty() {
                    let flaw = Flaw::new(node.at, format!("`{}` must be a map", excerpt(key)));
                    self.add_gap(flaw.hint("write each entry below it as `key: value`, indented and without a `-`"));
                }
                Node::map(node.at, [])
            }
            None => Node::map(parent.at, []),
        }
    }

    /// A map of maps, whose keys go into names.
    fn keyed(&mut self, parent: &Node, key: &str) -> Node {
        let section = self.section(parent, key);
        let entries = section.pairs().iter().map(|pair| {
            if !names::is_key(&pair.key) {
                self.add_gap(
                    Flaw::new(pair.key_at, format!("`{}` is not a valid key", excerpt(&pair.key))).hint(KEY_HINT),
                );
            }
            pair.with(self.section(&section, &pair.key))
        });
        Node::map(section.at, entries)
    }

    fn environments(&mut self, root: &Node, overlay: Option<&Overlay>) -> Node {
        let environments = self.keyed(root, "environments");
        if let Some(overlay) = overlay {
            let overlaid = overlay.apply(root, &environments, &mut self.sources, self.flaws);
            return self.needed(overlaid).unwrap_or_default();
        }
        let counted = match environments.pairs().len() {
            0 => Err(Flaw::new(environments.at, "there is no environment")
                .hint("add one, as in `environments: { test: { region: eu-west-1 } }`")),
            1..=MAX_ENVIRONMENTS => Ok(()),
            _ => Err(Flaw::new(environments.at, format!("there are more than {MAX_ENVIRONMENTS} environments"))),
        };
        self.needed(counted);
        environments
    }

    /// Adds a file's resources, and returns the defaults that apply in it.
    fn declare(&mut self, document: &mut Document, file: &Node, inherited: &[Node]) -> Vec<Node> {
        let mut defaults = inherited.to_vec();
        if file.get("defaults").is_some() {
            let own = self.section(file, "defaults");
            self.check_level(document, &own, Kind::Function);
            defaults.push(own);
        }
        for &kind in Kind::VARIANTS {
            for Pair { key, key_at, node } in self.keyed(file, section(kind)).pairs() {
                self.check_level(document, node, kind);
                let inherited = if kind == Kind::Function { &defaults[..] } else { &[] };
                match document.resources.entry(ResourceKey::new(kind, &**key)) {
                    Entry::Vacant(slot) => {
                        slot.insert(Declared {
                            at: *key_at,
                            levels: inherited.iter().chain([node]).cloned().collect(),
                        });
                    }
                    Entry::Occupied(first) => self.flaws.add(
                        Flaw::new(*key_at, format!("{kind} `{key}` is defined twice"))
                            .hint(format!("the other is at {}", self.sources.place(first.get().at))),
                    ),
                }
            }
        }
        defaults
    }

    /// Checks the keys of a resource or of `defaults`, whether or not any environment uses them.
    fn check_level(&mut self, document: &Document, level: &Node, kind: Kind) {
        let keys = resource::keys(kind);
        self.flaws.inspect(level, |at| at.only_keys("key", keys));
        for name in level.get("only").filter(|only| !only.is_null()).map_or(&[][..], Node::items) {
            let flaw = match name.text() {
                Some(text) => document.unknown_environment(text, name.at),
                None => Some(Flaw::new(name.at, "`only` takes the names of environments")),
            };
            flaw.into_iter().for_each(|flaw| self.flaws.add(flaw));
        }
        if level.get("overrides").is_none() {
            return;
        }
        let overridable: Vec<&str> = keys.iter().copied().filter(|key| !resource::SELECTORS.contains(key)).collect();
        let overrides = self.section(level, "overrides");
        for pair in overrides.pairs() {
            document.unknown_environment(&pair.key, pair.key_at).into_iter().for_each(|flaw| self.flaws.add(flaw));
            let fields = self.section(&overrides, &pair.key);
            self.flaws.inspect(&fields, |at| at.only_keys("key", &overridable));
        }
    }
}

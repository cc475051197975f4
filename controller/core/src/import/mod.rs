//! Describes what is live as a repository. Like the planner, it asks for reads, and it never asks for a write.

mod function;
mod stack;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use self::yaml::Entry;
use crate::cloud::Qualifier;
use crate::model::{Home, Tags};
use crate::planner::{Decided, OWNER_TAG, Seen, all, fail, holder};
use crate::report::{Problem, Reason};
use crate::{AccountId, CodeSha, Kind, Place, ResourceKey};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub functions: BTreeSet<String>,
    pub stacks: BTreeSet<String>,
    /// With `tags`, these pick among the region's functions: those that have one of the prefixes, and all the tags.
    pub prefixes: Vec<String>,
    pub tags: Tags,
    /// Take the functions out of `stacks`.
    pub detach: bool,
    /// Write the values of variables.
    pub with_values: bool,
}

impl Selection {
    pub fn needs_listing(&self) -> bool {
        !self.prefixes.is_empty() || !self.tags.is_empty()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Import {
    /// Each with its name in AWS.
    pub resources: BTreeMap<ResourceKey, String>,
    /// Text files, by path.
    pub files: BTreeMap<String, String>,
    pub packages: Vec<Package>,
    /// What to know before committing.
    pub notes: Vec<String>,
    /// The commits that follow the first, when functions are detached.
    pub steps: Vec<Step>,
}

/// A zip to download.
#[derive(Clone, Debug)]
pub struct Package {
    pub path: String,
    pub function: Place,
    pub qualifier: Qualifier,
    pub sha: CodeSha,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub title: &'static str,
    /// Files that replace others.
    pub moves: Vec<(String, String)>,
}

/// One resource, as driftless.yaml will have it.
struct Described {
    kind: Kind,
    name: String,
    key: String,
    entry: Entry,
    /// The fields to put under `ignore`.
    ignored: Vec<String>,
    notes: Vec<String>,
}

struct Importer<'a> {
    seen: &'a Seen,
    home: &'a Home,
    account: &'a AccountId,
    selection: &'a Selection,
}

/// `listed` is the names of the region's functions, where the selection needs them.
pub fn describe(
    seen: &Seen,
    home: &Home,
    account: &AccountId,
    selection: &Selection,
    listed: &[String],
) -> Decided<Import> {
    let importer = Importer { seen, home, account, selection };
    let mut import = Import::default();

    let stack_keys = importer.keys(selection.stacks.iter().map(|name| (name.clone(), name.clone())));
    let stacks = all(stack_keys.iter().map(|(name, key)| importer.stack(name, key)))?;
    let detached: BTreeMap<String, String> = stacks.iter().flat_map(|it| it.detached.clone()).collect();
    let mut names = importer.pick(listed, &detached, &mut import.notes)?;
    names.extend(detached.clone());
    let (functions, packages): (Vec<_>, Vec<_>) =
        all(importer.keys(names).iter().map(|(name, key)| importer.function(name, key)))?.into_iter().unzip();
    if stacks.is_empty() && functions.is_empty() {
        let message = format!("there is no function to import in {} of account {account}", home.region);
        return fail(Problem::new(Reason::Reference, message).hint("check the region, the prefix and the tags"));
    }

    // Serverless gives all functions of a service one zip.
    let mut described = functions;
    let mut paths = BTreeMap::new();
    for (function, package) in described.iter_mut().zip(packages) {
        let Some(package) = package else { continue };
        let path = paths.entry(package.sha.clone()).or_insert_with(|| {
            import.packages.push(package.clone());
            package.path
        });
        function.entry.insert("code".into(), path.as_str().into());
    }

    let mut removals = Vec::new();
    for stack in stacks {
        if let Some(text) = stack.without_functions {
            let later = format!("detach/{}", stack.path);
            import.files.insert(later.clone(), text);
            removals.push((later, stack.path.clone()));
        }
        import.files.insert(stack.path, stack.template);
        described.push(stack.described);
    }
    let is_first = |it: &&Described| it.kind == Kind::Stack || !detached.contains_key(&it.name);
    import.files.insert("driftless.yaml".into(), yaml::project(home, account, described.iter().filter(is_first))?);
    if !removals.is_empty() {
        import.files.insert("detach/driftless.yaml".into(), yaml::project(home, account, &described)?);
        let adoption = vec![("detach/driftless.yaml".into(), "driftless.yaml".into())];
        import.steps = vec![
            Step { title: "Take the functions out of their stack", moves: removals },
            Step { title: "Adopt the functions", moves: adoption },
        ];
    }
    for Described { kind, name, key, notes, .. } in described {
        let resource = ResourceKey::new(kind, key);
        import.notes.extend(notes.into_iter().map(|note| format!("{resource}: {note}")));
        import.resources.insert(resource, name);
    }
    Ok(import)
}

impl Importer<'_> {
    fn place(&self, name: &str) -> Place {
        Place::new(&self.home.region, name)
    }

    fn missing<T>(&self, kind: Kind, name: &str) -> Decided<T> {
        let message = format!("there is no {kind} {name} in {} of account {}", self.home.region, self.account);
        fail(Problem::new(Reason::Reference, message).hint("check its name, --region and the credentials"))
    }

    /// The functions that are asked for in their own right, each with what to call it.
    fn pick(
        &self,
        listed: &[String],
        detached: &BTreeMap<String, String>,
        notes: &mut Vec<String>,
    ) -> Decided<BTreeMap<String, String>> {
        let Selection { functions, stacks, prefixes, tags, .. } = self.selection;
        let has_prefix = |name: &&String| prefixes.is_empty() || prefixes.iter().any(|it| name.starts_with(it));
        let candidates = functions.iter().chain(listed.iter().filter(has_prefix)).unique();
        let judge = |name: &String| {
            let place = self.place(name);
            let live = match (self.seen.function(&place, Qualifier::Latest)?, functions.contains(name)) {
                (Some(live), is_named) if is_named || tags.iter().all(|(key, it)| live.tags.get(key) == Some(it)) => {
                    live
                }
                (None, true) => return self.missing(Kind::Function, name),
                _ => return Ok((None, None)),
            };
            Ok(match (live.tags.get(OWNER_TAG), holder(self.seen, &place)?) {
                (_, Some(stack)) if stacks.contains(stack) => (None, None),
                (_, Some(stack)) => {
                    let note = format!(
                        "the stack {stack} holds functions: `plan` and `run --observe` compare them, and `apply` \
                         refuses them. To take them over, import with `--stack {stack} --detach`"
                    );
                    (Some(name.clone()), Some(note))
                }
                (Some(owner), None) => (None, Some(format!("{name} is left out: it belongs to {owner} already"))),
                (None, None) => (Some(name.clone()), None),
            })
        };
        let (picked, remarks): (Vec<_>, Vec<_>) =
            all(candidates.filter(|name| !detached.contains_key(*name)).map(judge))?.into_iter().unzip();
        notes.extend(remarks.into_iter().flatten().unique());
        Ok(picked.into_iter().flatten().map(|name| (name.clone(), name)).collect())
    }

    fn default_prefix(&self) -> String {
        format!("{}-{}-", self.home.project, self.home.name)
    }

    /// A key of its own for each name, made from what it would best be called.
    fn keys(&self, names: impl IntoIterator<Item = (String, String)>) -> BTreeMap<String, String> {
        let (prefix, mut taken) = (self.default_prefix(), BTreeSet::new());
        let key = |(name, called): (String, String)| {
            let stem = name.strip_prefix(&prefix).unwrap_or(&called).trim_start_matches(['-', '_']);
            let stem: String = if stem.is_empty() { "main".into() } else { stem.chars().take(58).collect() };
            let numbered = (2..).map(|number| format!("{stem}-{number}"));
            // Keys name files, and some file systems overlook case.
            let key = [stem.clone()].into_iter().chain(numbered).find(|key| taken.insert(key.to_lowercase()));
            (name, key.unwrap_or_default())
        };
        names.into_iter().map(key).collect()
    }

    fn described(&self, kind: Kind, name: &str, key: &str, tags: &Tags) -> Described {
        let mut entry = Entry::from_iter([("adopt".to_owned(), true.into())]);
        if name != format!("{}{key}", self.default_prefix()) {
            entry.insert("name".into(), name.into());
        }
        let own = tags.iter().filter(|(key, _)| !key.starts_with("aws:") && !key.starts_with("driftless:"));
        yaml::set(&mut entry, "tags", &own.collect::<BTreeMap<_, _>>());
        Described { kind, name: name.into(), key: key.into(), entry, ignored: Vec::new(), notes: Vec::new() }
    }
}

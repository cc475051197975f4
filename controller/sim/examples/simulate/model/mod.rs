//! What a commit means. The checker goes by this, and never by what the engine makes of the files.

mod edits;
mod environment;
mod fields;
mod files;
mod id;
mod resource;

use std::collections::BTreeMap;

pub use edits::one_in;
pub use environment::*;
pub use fields::*;
pub use files::BUILDS;
pub use id::*;
pub use resource::*;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    pub environments: BTreeMap<Env, Environment>,
    pub resources: BTreeMap<Id, Resource>,
    /// The top-level `http` block.
    pub http: Option<Json>,
    /// Whether the functions are in a file of their own.
    pub includes: bool,
    /// Whether every resource has `adopt: true`, as after an import.
    pub adopts: bool,
}

/// A commit as one environment runs it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Release {
    pub environment: Environment,
    pub resources: BTreeMap<Id, Resource>,
    pub http: Option<Json>,
    /// Those of them that the commit has dropped, and whose deletion waits.
    pub leaving: Vec<Id>,
}

impl Model {
    pub fn release(&self, env: Env) -> Release {
        let resources = self.resources.iter().filter_map(|(id, it)| Some((*id, it.in_environment(env)?))).collect();
        Release { environment: self.environments[&env].clone(), resources, http: self.http, leaving: Vec::new() }
    }

    /// The same places, with nothing in them and no gates.
    pub fn emptied(&self) -> Self {
        let bare = |(env, it): (&Env, &Environment)| {
            (*env, Environment { location: it.location, keep: it.keep, ..Environment::default() })
        };
        Self { environments: self.environments.iter().map(bare).collect(), ..Self::default() }
    }

    /// Direct and indirect ones.
    pub fn upstreams(&self, env: Env) -> Vec<Env> {
        let direct = self.environments[&env].after.iter();
        direct.flat_map(|upstream| [vec![*upstream], self.upstreams(*upstream)].concat()).collect()
    }
}

impl Release {
    pub fn get(&self, id: Id) -> Option<&Resource> {
        self.resources.get(&id)
    }

    pub fn has(&self, id: Id) -> bool {
        self.resources.contains_key(&id)
    }

    pub fn without_leaving(&self) -> Self {
        let mut staying = Self { leaving: Vec::new(), ..self.clone() };
        staying.resources.retain(|id, _| !self.leaving.contains(id));
        staying
    }

    pub fn has_flaw(&self, flaw: Flaw) -> bool {
        self.resources.values().any(|resource| resource.code.flaw == Some(flaw))
    }

    /// Whether both define it alike, under whatever key, or both have dropped it.
    pub fn agrees_on(&self, other: &Self, id: Id) -> bool {
        let [one, other] =
            [self, other].map(|it| it.get(id).filter(|_| !it.leaving.contains(&id)).map(Resource::definition));
        one == other
    }

    pub fn changes_since(&self, before: &Self) -> Vec<Id> {
        Id::all().filter(|id| !self.agrees_on(before, *id)).collect()
    }

    /// The resource, and all that it refers to.
    pub fn with_producers(&self, id: Id) -> Vec<Id> {
        let producers = self.get(id).into_iter().flat_map(Resource::producers);
        producers.flat_map(|producer| self.with_producers(producer)).chain([id]).collect()
    }

    /// The functions that have this trigger.
    pub fn claimants(&self, trigger: &str) -> Vec<Id> {
        self.resources.iter().filter(|(_, it)| it.field(trigger).is_some()).map(|(id, _)| *id).collect()
    }
}

impl std::fmt::Display for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.resources.iter().try_for_each(|(id, resource)| write!(f, "\n{:12}{id}: {resource}", ""))?;
        write!(f, "\n{:12}http: {}, adopts: {}", "", self.http.unwrap_or("none"), self.adopts)?;
        self.environments.iter().try_for_each(|(env, it)| write!(f, "\n{:12}{env}: {it}", ""))
    }
}

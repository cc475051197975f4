//! Reads driftless.yaml, and renders it for one environment.
//!
//! Files are parsed into trees of text ([`yaml`], [`document`]). For an environment, references that git can answer
//! are expanded ([`scope`]), each resource is merged with its defaults and overrides ([`resource`]), and the result is
//! read as the model's types and held to AWS's limits ([`render`]). Every step collects mistakes and goes on.

mod builds;
mod calendar;
mod code;
mod cycle;
mod document;
mod duration;
mod environment;
mod fields;
mod function;
mod gates;
mod homes;
mod ignore;
mod notify;
mod overlay;
mod parameter;
pub(crate) mod paths;
mod problem;
mod render;
mod resource;
mod rollout;
mod sandbox;
mod schema;
mod scope;
mod stack;
mod triggers;
mod yaml;

pub use self::builds::Build;
use self::document::Document;
pub use self::duration::parse_duration;
pub use self::environment::EnvironmentEntry;
pub(crate) use self::fields::fields_of;
pub use self::homes::{homes, homes_of, root_id};
pub use self::overlay::Overlay;
pub use self::paths::{FILE_NAMES, MAX_FILE_BYTES};
use self::problem::Flaws;
pub use self::problem::{Invalid, Problem};
use self::render::Renderer;
pub use self::schema::{REFERENCE_PATTERN, schema, schema_of, type_of, workload_fields};
use self::scope::Scope;
use crate::model::{Blueprint, Environment};
use crate::templated::Flaw;
use crate::{AccountId, CommitId, EnvName, Files, ProjectName};

/// How much all environments may expand to together, counted as one environment's limit is.
const MAX_TOTAL_EXPANSION: usize = 256 << 20;

/// driftless.yaml and its includes, parsed.
#[derive(Debug)]
pub struct Project {
    document: Document,
    environments: Vec<Environment>,
}

impl Project {
    /// Reads the project in `directory`, which is `""` at the repository's root.
    ///
    /// A project that loads may still not render. One that does not load is refused with all that `validate` would
    /// find as well.
    pub fn load(files: &dyn Files, directory: &str) -> Result<Self, Invalid> {
        Self::load_with(files, directory, None)
    }

    /// With an overlay, the project has that one environment.
    pub fn load_with(files: &dyn Files, directory: &str, overlay: Option<&Overlay>) -> Result<Self, Invalid> {
        let mut flaws = Flaws::default();
        let document = match Document::read(files, directory, overlay, &mut flaws) {
            Ok(document) => document,
            Err(sources) => return Err(flaws.into_invalid(&sources)),
        };
        let project = Self { environments: environment::read_all(&document, files, &mut flaws), document };
        if !flaws.is_empty() {
            project.render_all(files, flaws)?;
        }
        Ok(project)
    }

    pub fn name(&self) -> &ProjectName {
        &self.document.project
    }

    /// Each after its upstreams, and otherwise in the file's order.
    pub fn environments(&self) -> &[Environment] {
        &self.environments
    }

    /// Renders every environment, with stand-ins for what only a deploy knows.
    pub fn validate(&self, files: &dyn Files) -> Result<Vec<(EnvName, Blueprint)>, Invalid> {
        self.render_all(files, Flaws::default())
    }

    /// Workloads, `vars`, `ignore` and `rollout` come from this project, which may be older than `environment`. Its
    /// project, name and region are taken as given.
    pub fn render(
        &self,
        files: &dyn Files,
        environment: &Environment,
        account: &AccountId,
        commit: &CommitId,
    ) -> Result<Blueprint, Invalid> {
        let home = &environment.home;
        let mut renderer = Renderer::default();
        let blueprint = match self.environments.iter().find(|own| own.home.name == *environment.original()) {
            Some(own) => {
                let terms = if environment.copy_of.is_some() { environment } else { own };
                let mut scope = self.scope(files, environment, Some(account), commit);
                scope.ignore = &terms.ignore;
                renderer.render(&scope, &home.region, terms.admission.clone())
            }
            None => {
                let message = format!("commit {} has no environment `{}`", commit.short(), home.name);
                let hint = "an environment can run only commits that define it";
                renderer.flaws.add(Flaw::new(self.document.environments.at, message).hint(hint));
                Blueprint::default()
            }
        };
        renderer.flaws.or(&self.document.sources, blueprint)
    }

    fn render_all(&self, files: &dyn Files, flaws: Flaws) -> Result<Vec<(EnvName, Blueprint)>, Invalid> {
        let (any_account, any_commit) = (AccountId::placeholder(), CommitId::placeholder());
        let mut renderer = Renderer::new(flaws);
        let (mut blueprints, mut spent) = (Vec::new(), 0);
        for environment @ Environment { home, admission, .. } in &self.environments {
            let scope = self.scope(files, environment, home.account.as_ref().or(Some(&any_account)), &any_commit);
            blueprints.push((home.name.clone(), renderer.render(&scope, &home.region, admission.clone())));
            if scope.exhausted().is_some() {
                break;
            }
            spent += scope.spent();
            if spent > MAX_TOTAL_EXPANSION {
                let message =
                    format!("the environments expand to more than {} MiB together", MAX_TOTAL_EXPANSION >> 20);
                renderer.flaws.add(Flaw::new(self.document.environments.at, message).hint("split the project"));
                break;
            }
        }
        renderer.flaws.or(&self.document.sources, blueprints)
    }

    fn scope<'a>(
        &'a self,
        files: &'a dyn Files,
        environment: &'a Environment,
        account: Option<&AccountId>,
        commit: &CommitId,
    ) -> Scope<'a> {
        let (home, mut scope) = (&environment.home, Scope::new(&self.document, files, environment.original().as_str()));
        scope.project = &home.project;
        (scope.name, scope.region) = (home.name.as_str(), Some(home.region.clone()));
        scope.ignore = &environment.ignore;
        (scope.account, scope.commit) = (account.cloned(), Some(commit.clone()));
        scope
    }
}

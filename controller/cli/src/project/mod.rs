//! Finds the project that a command is about, and its environments.

mod directory;
mod locate;
mod scaffold;
mod uncommitted;

use std::sync::Arc;

use driftless_core::model::{Blueprint, Environment};
use driftless_core::report::Problem;
use driftless_core::spec::Project;
use driftless_core::{Commit, CommitId, EnvName};
use driftless_engine::git::{Location, Repository};
use driftless_engine::ports::{Head, Origin};
use driftless_engine::{Brief, Catalog, Checkout};
use itertools::Itertools;

pub use self::locate::{Located, Locator};
pub use self::scaffold::{Scaffold, schema_text};
use crate::args::RepositoryArgs;
use crate::{Failure, Result};

/// The repository, and the project's place in it.
#[derive(Clone)]
pub struct Workspace {
    pub repository: Arc<Repository>,
    pub catalog: Arc<Catalog>,
    /// The branch, if one was named.
    pub branch: Option<String>,
    pub directory: String,
}

/// The project as the working tree or one commit has it.
pub struct Draft {
    pub checkout: Checkout,
    /// `None` for the working tree.
    pub commit: Option<Commit>,
    /// What `${commit}` stands for.
    pub id: CommitId,
    pub blueprints: Vec<(EnvName, Blueprint)>,
}

impl Workspace {
    /// Makes no connection.
    pub fn open(args: &RepositoryArgs) -> Result<Self> {
        let [repo, branch, path] = args.given();
        let branch = branch.map(|name| name.strip_prefix("refs/heads/").unwrap_or(name));
        let repository = Arc::new(Repository::open(&Location::parse(repo.unwrap_or("."))?, branch)?);
        let directory = directory::find(&repository, path)?;
        let catalog = Arc::new(Catalog::new(repository.clone(), &directory));
        Ok(Self { repository, catalog, branch: branch.map(str::to_owned), directory })
    }

    /// Reads and validates `revision`, or else the working tree, or where there is none the branch's head.
    pub async fn draft(&self, revision: Option<&str>) -> Result<Draft> {
        let commit = match (revision, self.repository.root()) {
            (Some(revision), _) => Some(self.repository.resolve(revision).await?),
            (None, None) => Some(self.repository.head().await?.commit),
            (None, Some(_)) => None,
        };
        let checkout = match &commit {
            Some(commit) => self.catalog.checkout(&commit.id).await?,
            None => Checkout::load(self.repository.working_tree()?, &self.directory)?,
        };
        let base = commit.clone().or_else(|| Some(self.repository.checked_out()?.commit));
        let id = base.map_or_else(CommitId::placeholder, |base| base.id);
        Ok(Draft { blueprints: checkout.project.validate(checkout.files.as_ref())?, checkout, commit, id })
    }
}

impl Draft {
    /// For work that does not follow the branch.
    pub fn briefs(&self, names: &[String]) -> Result<Vec<Brief>> {
        briefs(&self.checkout.project, names, None)
    }

    /// The environment with this name, or without a name the only one.
    pub fn brief(&self, name: Option<&str>) -> Result<Brief> {
        sole(self.briefs(name.map(str::to_owned).as_slice())?)
    }

    pub fn blueprint(&self, name: &str) -> Result<&Blueprint> {
        let found = self.blueprints.iter().find(|(known, _)| known.as_str() == name);
        let unknown = || Failure::unknown("environment", name, self.blueprints.iter().map(|(name, _)| name.as_str()));
        found.map(|(_, blueprint)| blueprint).ok_or_else(unknown)
    }
}

/// The environments with these names, or with none all of them, each after its upstreams. A name may be that
/// of a sandbox.
pub fn briefs(project: &Project, names: &[String], head: Option<Result<Head, Problem>>) -> Result<Vec<Brief>> {
    let declared = project.environments();
    let peers: Vec<_> = declared.iter().map(|peer| peer.home.clone()).collect();
    let sandboxes = names.iter().unique().filter_map(|name| project.sandbox_named(name));
    let all: Vec<Environment> = declared.iter().cloned().chain(sandboxes).collect();
    // A sandbox follows no branch.
    let head = |it: &Environment| head.clone().filter(|_| it.copy_of.is_none());
    let brief = |it: &Environment| Brief {
        environment: it.clone(),
        peers: peers.clone(),
        head: head(it),
        receivers: None,
        moved: None,
    };
    Ok(select(&all, |it| it.home.name.as_str(), names)?.into_iter().map(brief).collect())
}

/// For a command that works on one environment.
fn sole(briefs: Vec<Brief>) -> Result<Brief> {
    briefs.into_iter().exactly_one().map_err(|several| {
        let names = several.map(|brief| brief.environment.home.name).join(", ");
        Failure::usage("the project has several environments", format!("name one with --env: {names}"))
    })
}

fn select<'a, T>(all: &'a [T], name_of: impl Fn(&T) -> &str, names: &[String]) -> Result<Vec<&'a T>> {
    match names.iter().find(|name| !all.iter().any(|it| name_of(it) == *name)) {
        Some(name) => Err(Failure::unknown("environment", name, all.iter().map(&name_of))),
        None => Ok(all.iter().filter(|it| names.is_empty() || names.iter().any(|name| name == name_of(it))).collect()),
    }
}

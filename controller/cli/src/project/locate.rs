//! Finds environments for the commands that must work whatever state git is in.

use std::sync::Arc;
use std::time::Duration;

use driftless_core::model::{Home, names};
use driftless_core::report::{Problem, Reason};
use driftless_engine::ports::{Head, Origin, OriginError};
use driftless_engine::{Brief, Catalog, Desk, Engine};

use super::{Workspace, briefs, select, sole};
use crate::args::{HomeArgs, RepositoryArgs};
use crate::ui::{self, Line, Page};
use crate::{Failure, Result};

/// How long a remote may take to answer when its branch has been fetched before.
const PATIENCE: Duration = Duration::from_secs(3);

pub enum Locator {
    Repository(Workspace),
    /// The environment's name is left to fill in.
    Bucket(Home),
}

pub struct Located {
    pub catalog: Option<Arc<Catalog>>,
    pub briefs: Vec<Brief>,
}

impl Located {
    /// Empty unless the branch could not be fetched.
    pub fn warning(&self) -> Page {
        let problem = self.briefs.first().and_then(|brief| brief.head.as_ref()?.as_ref().err());
        let warn = |problem| Line::new().warn("warning: ").plain(format!("going by the last fetch: {problem}"));
        problem.map(warn).into_iter().collect()
    }
}

impl Locator {
    pub fn new(repository: &RepositoryArgs, args: &HomeArgs) -> Result<Self> {
        let Some((project, region)) = args.project.as_deref().zip(args.region.as_deref()) else {
            return Workspace::open(repository).map(Self::Repository).map_err(offer_bucket);
        };
        let (project, region, role, bucket) = (project.into(), region.into(), args.role.clone(), args.bucket.clone());
        Ok(Self::Bucket(Home { project, name: "".into(), region, account: None, role, bucket }))
    }

    /// The environments with these names, or with none all of them.
    pub async fn locate(&self, engine: &Engine, names: &[String]) -> Result<Located> {
        match self {
            Self::Repository(workspace) => {
                let (known, head) = read_branch(workspace).await.map_err(offer_bucket)?;
                let project = workspace.catalog.newest_valid(&known).await?.project;
                Ok(Located { catalog: Some(workspace.catalog.clone()), briefs: briefs(&project, names, Some(head))? })
            }
            Self::Bucket(home) => {
                let stored = stored_environments(engine, home).await?;
                let briefs = select(&stored, String::as_str, names)?.into_iter().map(|name| bare(home, name));
                Ok(Located { catalog: None, briefs: briefs.collect() })
            }
        }
    }

    /// The environment with this name, or without a name the only one, in the place where it runs.
    pub async fn brief(&self, engine: &Engine, name: Option<&str>) -> Result<Brief> {
        let Located { catalog, briefs } = self.locate(engine, name.map(str::to_owned).as_slice()).await?;
        Ok(engine.locate_running(catalog.as_deref(), sole(briefs)?).await?)
    }

    /// Goes by the sandbox's state, so it is found whether or not `env` still allows sandboxes.
    pub async fn sandbox(&self, engine: &Engine, env: &str, name: &str) -> Result<Brief> {
        let whole = format!("{env}-{name}");
        if !names::is_key(&whole) {
            return Err(Failure::usage(
                format!("{name:?} is not a name for a sandbox"),
                "`driftless status` lists them",
            ));
        }
        let original = match self {
            Self::Bucket(home) => bare(home, env),
            Self::Repository(_) => sole(self.locate(engine, &[env.to_owned()]).await?.briefs)?,
        };
        let mut sandbox = bare(&original.environment.home, &whole);
        sandbox.environment.copy_of = Some(env.into());
        if let Self::Repository(workspace) = self {
            sandbox = engine.locate(&workspace.catalog, sandbox).await?;
        }
        engine.require_sandbox(&sandbox.environment).await?;
        Ok(sandbox)
    }

    /// Reads one environment's state and controls.
    pub async fn desk(&self, engine: &Arc<Engine>, name: &str) -> Result<(Brief, Desk)> {
        let names = [name.to_owned()];
        if let Self::Bucket(home) = self {
            // The bucket is only listed to explain a failure: an approver may have no right to list it.
            return match engine.desk(None, bare(home, name)).await {
                Ok(desk) => Ok((bare(home, name), desk)),
                Err(problem) if problem.reason == Reason::State => match self.locate(engine, &names).await {
                    Err(unknown @ Failure::Usage(_)) => Err(unknown),
                    _ => Err(problem.into()),
                },
                Err(problem) => Err(problem.into()),
            };
        }
        let located = self.locate(engine, &names).await?;
        ui::tell(located.warning());
        let Located { catalog, briefs } = located;
        let desk = engine.desk(catalog, sole(briefs)?).await?;
        Ok((desk.brief.clone(), desk))
    }
}

/// The newest head that is known, and the present one or why it cannot be had.
async fn read_branch(workspace: &Workspace) -> Result<(Head, Result<Head, Problem>)> {
    let origin = &workspace.repository;
    let Some(last) = origin.last_head().await else {
        let head = origin.head().await?;
        return Ok((head.clone(), Ok(head)));
    };
    let head = match tokio::time::timeout(PATIENCE, origin.head()).await {
        Ok(head) => head.map_err(Problem::from),
        Err(_) => Err(OriginError::slow().into()),
    };
    Ok((head.clone().unwrap_or(last), head))
}

async fn stored_environments(engine: &Engine, home: &Home) -> Result<Vec<String>> {
    let (store, prefix) = (engine.open(home).await?, format!("{}/", home.project));
    let keys = store.cloud.list(store.layout.home(), &prefix).await.map_err(Problem::from)?;
    let names = keys.iter().filter_map(|key| key.strip_prefix(&prefix)?.strip_suffix("/state.json"));
    let names: Vec<String> = names.filter(|name| !name.contains('/')).map(str::to_owned).collect();
    if names.is_empty() {
        let message = format!("there is no environment in s3://{}/{prefix}", store.layout.home().name);
        return Err(Failure::new(message, "check --project, --region and the credentials"));
    }
    Ok(names)
}

fn bare(home: &Home, name: &str) -> Brief {
    Brief::bare(Home { name: name.into(), ..home.clone() })
}

fn offer_bucket(mut failure: Failure) -> Failure {
    if let Failure::Failed(complaints) = &mut failure {
        for complaint in complaints {
            let earlier = complaint.hint.take().map(|hint| hint + "\n").unwrap_or_default();
            complaint.hint = Some(earlier + "with --project and --region, this command needs no repository");
        }
    }
    failure
}

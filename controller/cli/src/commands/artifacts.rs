use std::sync::Arc;

use clap::Args;
use driftless_core::EnvName;
use driftless_core::model::{Environment, Source};
use driftless_core::report::Problem;
use driftless_core::spec::Build;
use driftless_engine::Engine;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde::Serialize;

use crate::args::{Environments, Output, RepositoryArgs};
use crate::project::{Draft, Workspace};
use crate::ui::{Line, Page};
use crate::{Outcome, Result, process};

const LOOKS_AT_ONCE: usize = 32;

/// List the zips and images that CI must build
///
/// For each function or layer whose code is in S3 or ECR: its key, the paths that `${tree:…}` names, and where the
/// build must be put. As JSON it is a list, ready for a CI matrix.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless artifacts
  driftless artifacts --missing --format json")]
pub struct Artifacts {
    #[command(flatten)]
    environments: Environments,

    /// Only those that are not there yet
    #[arg(long)]
    missing: bool,

    /// For this commit, branch or tag instead of the working tree
    #[arg(long)]
    rev: Option<String>,

    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Needed {
    #[serde(flatten)]
    build: Build,
    environments: Vec<EnvName>,
    /// The first that needs it, whose credentials look for it.
    #[serde(skip)]
    by: Environment,
}

impl Artifacts {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        let (draft, engine) =
            (Workspace::open(repository)?.draft(self.rev.as_deref()).await?, process::quiet_engine()?);
        let mut all = Vec::new();
        for brief in draft.briefs(&self.environments.names)? {
            let builds = builds(&draft, &engine, &brief.environment).await?;
            all.extend(builds.into_iter().map(|build| (build.url.clone(), (build, brief.environment.clone()))));
        }
        let needed = all.into_iter().into_group_map().into_values().filter_map(|users| {
            let environments = users.iter().map(|(_, environment)| environment.home.name.clone()).dedup().collect();
            users.into_iter().next().map(|(build, by)| Needed { build, environments, by })
        });
        let needed = needed.sorted_by_key(|it| (it.build.kind, it.build.key.clone(), it.build.url.clone()));
        let keep = async |needed: Needed| {
            Result::<_>::Ok((!self.missing || !exists(&engine, &needed).await?).then_some(needed))
        };
        let listed: Vec<_> = stream::iter(needed).map(keep).buffered(LOOKS_AT_ONCE).try_collect().await?;
        let listed = listed.into_iter().flatten().collect_vec();
        self.output.print(&listed, || self.page(&listed)).map(|()| Outcome::Done)
    }

    fn page(&self, listed: &[Needed]) -> Page {
        let row = |Needed { build, .. }: &Needed| {
            [
                Line::new().bold(&build.key),
                Line::new().plain(&build.url),
                Line::new().dim(build.paths.iter().join(", ")),
            ]
        };
        match listed {
            [] if self.missing => Line::new().good("✓ ").plain("Nothing is left to build").into(),
            [] => Line::new().plain("All code is in git, so there is nothing to build").into(),
            _ => Page::table(listed.iter().map(row)),
        }
    }
}

/// Signs in only where a place depends on an account that driftless.yaml does not state.
async fn builds(draft: &Draft, engine: &Arc<Engine>, environment: &Environment) -> Result<Vec<Build>> {
    let (project, files) = (&draft.checkout.project, draft.checkout.files.as_ref());
    if let Ok(builds) = project.builds(files, environment, environment.home.account.as_ref(), &draft.id) {
        return Ok(builds);
    }
    let store = engine.open(&environment.home).await?;
    Ok(project.builds(files, environment, Some(&store.cloud.identity().account), &draft.id)?)
}

async fn exists(engine: &Engine, needed: &Needed) -> Result<bool, Problem> {
    let cloud = engine.open(&needed.by.home).await?.cloud;
    Ok(match &needed.build.source {
        Source::S3(object) => cloud.exists(object).await?,
        _ => cloud.resolve_image(&needed.build.url).await?.is_some(),
    })
}

use std::collections::BTreeSet;
use std::sync::Arc;

use clap::Args;
use driftless_core::report::WaitReason;
use driftless_core::spec::Project;
use driftless_core::status::{Phase, Status};
use driftless_core::{EnvName, Lineage, ResourceKey, pipeline};
use driftless_engine::ports::{Head, Origin};
use driftless_engine::{Brief, Checkout};

use super::sandbox::Session;
use crate::args::{Environments, Lease, Only, Output, RepositoryArgs, Sandbox};
use crate::project::{self, Workspace};
use crate::render::status::{Report, View};
use crate::{Failure, Outcome, Result, process};

const RESUME: &str = "a rollout stays where it is, a canary too: the next `apply` goes on, and `rollback` ends it";

/// Deploy HEAD as far as the gates allow, and heal drift
///
/// One pass over the environments, each after its upstreams. It sits out canary steps and the bake. Without --rev it
/// refuses uncommitted changes to what it deploys, another branch than the environment's, and a commit that does not
/// descend from the last one.
///
/// With --as it deploys the working tree instead, as a private copy of an environment that has `sandbox: true`.
///
/// Exits with 3 when a destructive change, a move or a missing build waits, or when a gate, a pause or a pin holds
/// an environment that --env names.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless apply
  driftless apply --env test --only api
  driftless apply --env dev --as alice --watch
  driftless apply --repo https://example.com/shop.git --rev v1.4.0")]
pub struct Apply {
    #[command(flatten)]
    environments: Environments,

    /// Deploy this commit, branch or tag on purpose, wherever it stands in the history
    #[arg(long, conflicts_with = "sandbox")]
    rev: Option<String>,

    #[command(flatten)]
    only: Only,

    #[command(flatten)]
    sandbox: Sandbox,

    /// With --as: deploy again on every save, until Ctrl-C
    #[arg(short, long, requires = "sandbox")]
    watch: bool,

    /// Rebuild a lost state from git and the resources' tags
    #[arg(long, conflicts_with = "sandbox")]
    recover: bool,

    /// After a change of project, region, account or bucket: go on in the new place, with the gates and controls
    #[arg(long = "move", requires = "names", conflicts_with_all = ["sandbox", "keys"])]
    moves: bool,

    #[command(flatten)]
    lease: Lease,

    #[command(flatten)]
    output: Output,
}

impl Apply {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        let (workspace, engine) = (Workspace::open(repository)?, process::attended_engine(self.lease.duration)?);
        if let Some(name) = &self.sandbox.name {
            let ([env], []) = (&self.environments.names[..], &self.only.keys[..]) else {
                let hint = format!("write `driftless apply --env ENV --as {name}`");
                return Err(Failure::usage("--as needs one --env, and takes no --only", hint));
            };
            return Session { workspace: &workspace, engine: &engine, env, name, output: self.output }
                .run(self.watch)
                .await;
        }
        let head = self.head(&workspace).await?;

        let checkout = match workspace.catalog.checkout(&head.commit.id).await {
            Ok(checkout) => checkout,
            Err(error) => return Err(blame(&workspace, &self.uncommitted(&workspace).await?, error.into())),
        };
        let governing = self.branch_project(&workspace).await.unwrap_or_else(|| checkout.project.clone());
        let briefs = project::briefs(&governing, &self.environments.names, Some(Ok(head.clone())))?;
        briefs.iter().try_for_each(refuse_sandbox)?;

        let names = briefs.iter().map(|brief| brief.environment.home.name.clone()).collect();
        let applying = engine.apply_when(&workspace.catalog, briefs, self.terms(&workspace, &head, checkout, names));
        let statuses = process::wind_down(&engine, RESUME, applying).await??;

        let report = Report::new(&statuses);
        self.output.print(&report, || report.pipeline(View::brief(engine.clock.now())))?;
        let is_named = !self.environments.names.is_empty();
        Ok(statuses.iter().map(|status| outcome(status, is_named)).max().unwrap_or_default())
    }

    /// The commit to deploy, and the branch that it is taken to be on.
    async fn head(&self, workspace: &Workspace) -> Result<Head> {
        let (origin, checked_out) = (&workspace.repository, workspace.repository.checked_out());
        if let Some(revision) = &self.rev {
            let commit = origin.resolve(revision).await?;
            return Ok(Head { commit, branch: origin.last_head().await.and_then(|head| head.branch) });
        }
        let (Some(here), Some(wanted)) = (checked_out, &workspace.branch) else { return Ok(origin.head().await?) };
        let elsewhere = match &here.branch {
            Some(branch) => (branch != wanted).then(|| format!("the branch {branch} is checked out")),
            // CI checks out a commit, and the branch may have moved on since.
            None => match origin.lineage(&here.commit.id, &origin.head().await?.commit.id).await? {
                Lineage::Same | Lineage::Behind => None,
                _ => Some(format!("{} is checked out, which is not on that branch", here.commit.id.short())),
            },
        };
        match elsewhere {
            None => Ok(Head { branch: Some(wanted.clone()), ..here }),
            Some(elsewhere) => Err(Failure::new(
                format!("--branch is {wanted}, and {elsewhere}"),
                format!("switch to {wanted}, or deploy it from here with `--rev {wanted}`"),
            )),
        }
    }

    /// Validates every environment of the commit, and refuses uncommitted changes to those in `names`.
    async fn terms(
        &self,
        workspace: &Workspace,
        head: &Head,
        Checkout { project, files }: Checkout,
        names: BTreeSet<EnvName>,
    ) -> Result<pipeline::Apply> {
        let validated = process::blocking(move || Ok(project.validate(files.as_ref())?));
        let (changed, blueprints) = tokio::join!(self.uncommitted(workspace), validated);
        let changed = changed?;
        let blueprints = blueprints.map_err(|failure| blame(workspace, &changed, failure))?;

        let chosen = blueprints.iter().filter(|(name, _)| names.contains(name));
        let only = pipeline::select(&self.only.keys, chosen.flat_map(|(_, it)| it.resources.keys().cloned()))?;
        let is_deployed =
            |name: &EnvName, key: &ResourceKey| names.contains(name) && (only.is_empty() || only.contains(key));
        workspace.refuse_uncommitted(&changed, Some(&blueprints), is_deployed)?;
        let is_branch_head = is_branch_head(workspace, head).await;
        Ok(pipeline::Apply {
            exact: self.rev.is_some(),
            is_branch_head,
            only,
            recover: self.recover,
            moves: self.moves,
        })
    }

    async fn uncommitted(&self, workspace: &Workspace) -> Result<Vec<String>> {
        let (is_exact, repository) = (self.rev.is_some(), workspace.repository.clone());
        process::blocking(move || Ok(if is_exact { Vec::new() } else { repository.uncommitted()? })).await
    }

    /// An environment's own fields, its gates among them, come from the branch, whichever commit --rev names.
    async fn branch_project(&self, workspace: &Workspace) -> Option<Arc<Project>> {
        self.rev.as_ref()?;
        let head = workspace.repository.head().await.ok()?;
        Some(workspace.catalog.newest_valid(&head).await.ok()?.project)
    }
}

fn refuse_sandbox(brief: &Brief) -> Result<()> {
    let (Some(env), whole) = (&brief.environment.copy_of, &brief.environment.home.name) else { return Ok(()) };
    let name = whole.as_str().get(env.as_str().len() + 1..).unwrap_or_default();
    let hint = format!("for a sandbox of that name, write `driftless apply --env {env} --as {name}`");
    Err(Failure::usage(format!("there is no environment `{whole}`"), hint))
}

/// The mistake in an invalid commit may have been mended, and not committed.
fn blame(workspace: &Workspace, changed: &[String], failure: Failure) -> Failure {
    match failure {
        Failure::Invalid(_) => workspace.refuse_uncommitted(changed, None, |_, _| true).err().unwrap_or(failure),
        _ => failure,
    }
}

/// A commit that has not been pushed is not the head that a controller sees.
async fn is_branch_head(workspace: &Workspace, head: &Head) -> bool {
    let origin = &workspace.repository;
    let fetched = origin.last_head().await.filter(|last| last.branch.is_some()).map(|last| last.commit.id);
    origin.published().or(fetched).as_ref() == Some(&head.commit.id)
}

/// `is_named`: someone asked for this environment, so a gate that holds it leaves their wish unmet.
pub(super) fn outcome(status: &Status, is_named: bool) -> Outcome {
    let needs_someone = |reason| matches!(reason, WaitReason::Destructive | WaitReason::Moved | WaitReason::Artifact);
    let is_held = !status.waiting.is_empty() && status.phase != Phase::Ready;
    if !status.problems.is_empty() {
        Outcome::Failed
    } else if status.waiting.iter().any(|wait| needs_someone(wait.reason)) || is_named && is_held {
        Outcome::Pending
    } else {
        Outcome::Done
    }
}

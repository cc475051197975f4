use clap::{Args, ValueEnum};
use driftless_core::report::WaitReason;
use driftless_core::{Commit, CommitId, planner};
use driftless_engine::{Brief, Engine};
use futures::future::join_all;
use serde::Serialize;

use crate::args::{Environments, RepositoryArgs};
use crate::project::Workspace;
use crate::render::markdown;
use crate::render::plan::{self, Planned};
use crate::ui::{self, Page};
use crate::{Failure, Outcome, Result, process};

/// Show what would change, drift included
///
/// Compares the working tree with each environment's live release, and that release with AWS. Changes nothing, and
/// works with read-only credentials.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless plan --env prod
  driftless plan --rev HEAD --format markdown | gh pr comment --body-file -")]
pub struct Plan {
    #[command(flatten)]
    environments: Environments,

    /// Plan this commit, branch or tag instead of the working tree
    #[arg(long)]
    rev: Option<String>,

    /// Exit with 3 if there are changes or drift
    #[arg(long)]
    exit_code: bool,

    /// How to print the plan; `markdown` is a pull-request comment
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

#[derive(Serialize)]
struct Report<'a> {
    /// `None` for the working tree.
    revision: Option<&'a CommitId>,
    environments: Vec<&'a planner::Plan>,
}

impl Plan {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        let workspace = Workspace::open(repository)?;
        let draft = workspace.draft(self.rev.as_deref()).await;
        if let (Err(failure @ Failure::Invalid(_)), Format::Markdown) = (&draft, self.format) {
            ui::print_verbatim(&markdown::refusal(&failure.page()))?;
        }
        let (draft, engine) = (draft?, process::attended_engine(Engine::DEFAULT_LEASE)?);

        let plan = async |brief: Brief| {
            let environment = brief.environment.clone();
            let plan = async {
                engine.plan(engine.locate(&workspace.catalog, brief).await?, &draft.checkout, &draft.id).await
            };
            let plan = plan.await.unwrap_or_else(|problem| plan::failed(&environment, problem));
            Planned { plan, environment, is_of_commit: draft.commit.is_some() }
        };
        let planning = join_all(draft.briefs(&self.environments.names)?.into_iter().map(plan));
        let planned = process::wind_down(&engine, "nothing was changed", planning).await?;

        self.print(draft.commit.as_ref(), &planned)?;
        Ok(planned.iter().map(|it| self.outcome(&it.plan)).max().unwrap_or_default())
    }

    fn print(&self, target: Option<&Commit>, planned: &[Planned]) -> Result<()> {
        match self.format {
            Format::Text => ui::print(plan::page(target, planned)),
            Format::Markdown => ui::print_verbatim(&markdown::comment(target, planned)),
            Format::Json => {
                let environments = planned.iter().map(|it| &it.plan).collect();
                ui::print(Page::json(&Report { revision: target.map(|commit| &commit.id), environments })?)
            }
        }
    }

    fn outcome(&self, plan: &planner::Plan) -> Outcome {
        let has_moved = plan.waiting.iter().any(|waiting| waiting.reason() == WaitReason::Moved);
        match (plan.problems.is_empty(), self.exit_code && (has_moved || !plan.is_empty())) {
            (false, _) => Outcome::Failed,
            (true, true) => Outcome::Pending,
            (true, false) => Outcome::Done,
        }
    }
}

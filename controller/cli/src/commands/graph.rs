use clap::{Args, ValueEnum};
use driftless_core::Outline;

use crate::args::RepositoryArgs;
use crate::project::Workspace;
use crate::render::graph::Drawing;
use crate::ui::{self, Line, Page};
use crate::{Failure, Outcome, Result};

/// Draw the order of a rollout, offline
///
/// Each resource leads to those that need it. A function's URL, permissions and triggers are a node of their own,
/// its `wiring`.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless graph --env prod
  driftless graph --format dot | dot -Tsvg > graph.svg")]
pub struct Graph {
    /// The environment to draw [default: the first]
    #[arg(short, long)]
    env: Option<String>,

    /// How to draw it
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
enum Format {
    #[default]
    #[value(alias = "text")]
    Tree,
    Mermaid,
    Dot,
    Json,
}

impl Graph {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        let draft = Workspace::open(repository)?.draft(None).await?;
        let first = draft.blueprints.first().map(|(name, _)| name.as_str());
        let name = self.env.as_deref().or(first).unwrap_or_default();
        let outline = Outline::new(draft.blueprint(name)?.clone()).map_err(Failure::of("there is a cycle"))?;
        let drawing = Drawing::of(&outline);
        ui::print(match self.format {
            Format::Tree => drawing.tree(Line::new().bold(draft.checkout.project.name()).dim(format!(" in {name}"))),
            Format::Mermaid => drawing.mermaid(),
            Format::Dot => drawing.dot(),
            Format::Json => Page::json(&drawing.data())?,
        })?;
        Ok(Outcome::Done)
    }
}

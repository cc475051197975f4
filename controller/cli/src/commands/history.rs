use clap::Args;

use crate::args::{HomeArgs, Output, RepositoryArgs};
use crate::project::Locator;
use crate::render::history;
use crate::{Outcome, Result, process};

/// Show who did what, when and why
///
/// The last 200 rollouts, healings and deletions, and the last 200 commands, oldest first.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless history prod
  driftless history prod --project shop --region eu-west-1 --format json")]
pub struct History {
    /// The environment
    env: String,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    home: HomeArgs,
}

impl History {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        let (_, desk) = Locator::new(repository, &self.home)?.desk(&process::quiet_engine()?, &self.env).await?;
        let history = history::History::new(&desk.state, &desk.controls.document);
        self.output.print(&history, || history.page()).map(|()| Outcome::Done)
    }
}

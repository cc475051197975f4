use clap::Args;
use driftless_engine::{Engine, Order};

use super::apply::outcome;
use super::control::{Control, Given};
use crate::args::{Only, RepositoryArgs};
use crate::render::status::{Report, View};
use crate::{Outcome, Result, process};

/// Go back to the previous good release in one step, and pin it
///
/// Aliases move first. It acts by itself, even while paused, so it needs neither the controller nor git. Newer commits
/// wait until `unpin`.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless rollback prod --reason \"checkout fails\"
  driftless rollback prod 1a2b3c4 --only api
  driftless rollback prod --project shop --region eu-west-1")]
pub struct Rollback {
    /// The commit to go back to [default: the previous good release]
    #[arg(index = 2)]
    rev: Option<String>,

    #[command(flatten)]
    only: Only,

    #[command(flatten)]
    control: Control,
}

impl Rollback {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        let engine = process::attended_engine(Engine::DEFAULT_LEASE)?;
        let order = Order::Rollback { revision: self.rev, only: self.only.keys };
        let Given { desk, command, .. } = self.control.give(&engine, repository, order).await?;

        let hint = "the rollback stands: the controller, or the next `apply`, finishes it";
        let status = process::wind_down(&engine, hint, desk.see_rollback_through(command.serial)).await??;
        let report = Report::new([&status]);
        self.control.output.print(&report, || report.pipeline(View::brief(engine.clock.now())))?;
        Ok(outcome(&status, false))
    }
}

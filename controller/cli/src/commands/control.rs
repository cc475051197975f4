//! What the control commands share.

use std::sync::Arc;

use clap::Args;
use driftless_core::model::Environment;
use driftless_core::state::{Command, Controls, Signed};
use driftless_engine::{Desk, Engine, Order};

use crate::args::{self, HomeArgs, Output, RepositoryArgs};
use crate::project::Locator;
use crate::render::control::Receipt;
use crate::render::history::Entry;
use crate::{Outcome, Result, process};

#[derive(Args, Debug)]
pub struct Control {
    /// The environment
    #[arg(index = 1)]
    env: String,

    /// Why, for the history
    #[arg(long, value_name = "TEXT", value_parser = args::reason())]
    reason: Option<String>,

    #[command(flatten)]
    pub output: Output,

    #[command(flatten)]
    home: HomeArgs,
}

/// A command that is in the environment's controls.
pub struct Given {
    pub desk: Desk,
    pub command: Signed<Command>,
    environment: Environment,
    before: Arc<Controls>,
}

impl Control {
    /// Leaves the order for the controller or the next `apply`, and says what happens next.
    pub async fn order(&self, repository: &RepositoryArgs, order: Order) -> Result<Outcome> {
        let given = self.give(&process::quiet_engine()?, repository, order).await?;
        self.output.print(&Entry::from(&given.command), || given.receipt().page()).map(|()| Outcome::Done)
    }

    pub async fn give(&self, engine: &Arc<Engine>, repository: &RepositoryArgs, order: Order) -> Result<Given> {
        let (brief, mut desk) = Locator::new(repository, &self.home)?.desk(engine, &self.env).await?;
        let before = desk.controls.document.clone();
        let command = desk.give(order, self.reason.clone()).await?;
        Ok(Given { desk, command, environment: brief.environment, before })
    }
}

impl Given {
    fn receipt(&self) -> Receipt<'_> {
        let Self { desk, command, environment, before } = self;
        let (state, after) = (&desk.state, &desk.controls.document);
        Receipt { environment, state, before, after, command: &command.what, now: command.at }
    }
}

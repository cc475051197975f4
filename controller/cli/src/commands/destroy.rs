use std::io::{self, IsTerminal};

use clap::Args;
use driftless_core::EnvName;
use driftless_engine::Engine;
use serde::Serialize;

use crate::args::{HomeArgs, Output, RepositoryArgs, Sandbox};
use crate::project::Locator;
use crate::render::{count, destroy};
use crate::ui::{self, Line};
use crate::{Failure, Outcome, Result, process};

/// Delete all that an environment owns, and its state
///
/// Consumers go before what they need. Adopted resources, and those with `retain: true`, are let go instead. It lists
/// what goes, and asks first. For an environment that has left git, give --project and --region.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless destroy test
  driftless destroy dev --as alice
  driftless destroy old --project shop --region eu-west-1 --yes")]
pub struct Destroy {
    /// The environment
    env: String,

    #[command(flatten)]
    sandbox: Sandbox,

    /// Do not ask; needed where there is no terminal
    #[arg(short, long)]
    yes: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    home: HomeArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Destroyed<'a> {
    name: &'a EnvName,
    deleted: Vec<String>,
    let_go: Vec<String>,
}

impl Destroy {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        let engine = process::attended_engine(Engine::DEFAULT_LEASE)?;
        let locator = Locator::new(repository, &self.home)?;
        let brief = match &self.sandbox.name {
            Some(name) => locator.sandbox(&engine, &self.env, name).await?,
            None => locator.desk(&engine, &self.env).await?.0,
        };
        let home = brief.environment.home.clone();
        let state = &engine.open(&home).await?.state().await?.document;
        if state.followed.is_some() {
            ui::tell(destroy::page(&home, state));
            self.confirm()?;
            process::wind_down(&engine, "run it again to delete the rest", engine.destroy(brief)).await??;
        }

        let keys = |stays: bool| {
            let records = state.inventory.iter().filter(|(_, record)| record.outlives_git() == stays);
            records.map(|(address, record)| record.resource(address).to_string()).collect()
        };
        let destroyed = Destroyed { name: &home.name, deleted: keys(false), let_go: keys(true) };
        let result = match (&state.followed, count(destroyed.deleted.len(), "resource"), destroyed.let_go.len()) {
            (None, ..) => "has nothing to destroy".to_owned(),
            (_, deleted, 0) => format!("is destroyed: {deleted} deleted"),
            (_, deleted, let_go) => format!("is destroyed: {deleted} deleted, {let_go} let go"),
        };
        self.output.print(&destroyed, || Line::new().good("✓ ").bold(&home.name).plain(format!(" {result}")).into())?;
        Ok(Outcome::Done)
    }

    fn confirm(&self) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return Err(Failure::usage("there is no terminal to ask on, so nothing was deleted", "confirm with --yes"));
        }
        ui::tell(Line::new().warn("This cannot be undone.").plain(" To go on, type ").bold(&self.env));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).map_err(Failure::of("cannot read the answer"))?;
        match answer.trim() == self.env {
            true => Ok(()),
            false => Err(Failure::new("nothing was deleted", format!("the answer must be `{}`", self.env))),
        }
    }
}

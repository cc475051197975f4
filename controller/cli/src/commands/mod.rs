//! One file for each command: its options, its help, and what it does.

mod apply;
mod approve;
mod artifacts;
mod completions;
mod control;
mod demo;
mod destroy;
mod env;
mod graph;
mod history;
mod iam_policy;
mod import;
mod init;
mod invoke;
mod kubernetes;
mod logs;
mod pause;
mod pin;
mod plan;
mod promote;
mod resume;
mod retry;
mod rollback;
mod run;
mod sandbox;
mod schema;
mod status;
mod target;
mod unpin;
mod validate;

use clap::builder::styling::{AnsiColor, Styles};
use clap::{Parser, Subcommand};
use tracing::Level;

use crate::args::{Format, RepositoryArgs};
use crate::{Outcome, Result, ui};

const STYLES: Styles = Styles::styled().literal(AnsiColor::Cyan.on_default());

/// Keeps Lambda functions, CloudFormation stacks and SSM parameters equal to a git commit.
#[derive(Debug, Parser)]
#[command(name = "driftless", version, styles = STYLES, max_term_width = 110, after_help = "\
Examples:
  driftless demo      The whole story on a simulated cloud, with no account
  driftless init      Start a project; `import` describes one that exists
  driftless plan      What the working tree would change
  driftless apply     Deploy HEAD, as far as the gates allow
  driftless run       Keep doing so, and heal drift

Exit codes: 0 done, 1 failed, 2 wrong usage, 3 pending.")]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    repository: RepositoryArgs,
}

#[derive(Debug, Subcommand)]
enum Command {
    Demo(demo::Demo),
    Init(init::Init),
    Import(import::Import),
    Validate(validate::Validate),
    Graph(graph::Graph),
    Plan(plan::Plan),
    Apply(apply::Apply),
    Run(run::Run),
    Status(status::Status),
    History(history::History),
    Env(env::Env),
    Artifacts(artifacts::Artifacts),
    Invoke(invoke::Invoke),
    Logs(logs::Logs),
    Approve(approve::Approve),
    Promote(promote::Promote),
    Rollback(rollback::Rollback),
    Pin(pin::Pin),
    Unpin(unpin::Unpin),
    Pause(pause::Pause),
    Resume(resume::Resume),
    Retry(retry::Retry),
    Destroy(destroy::Destroy),
    IamPolicy(iam_policy::IamPolicy),
    Schema(schema::Schema),
    Completions(completions::Completions),
}

impl Cli {
    pub(crate) async fn run(self) -> Result<Outcome> {
        match &self.command {
            Command::Run(run) => ui::logs::start(Level::INFO, run.log_format),
            _ => ui::logs::start(Level::WARN, Format::Text),
        }
        let repository = &self.repository;
        match self.command {
            Command::Demo(command) => command.run().await,
            Command::Init(command) => command.run(repository),
            Command::Import(command) => command.run(repository).await,
            Command::Schema(command) => command.run(),
            Command::Completions(command) => command.run(),
            Command::Validate(command) => command.run(repository).await,
            Command::Graph(command) => command.run(repository).await,
            Command::Plan(command) => command.run(repository).await,
            Command::Apply(command) => command.run(repository).await,
            Command::Run(command) => command.run(repository).await,
            Command::Status(command) => command.run(repository).await,
            Command::History(command) => command.run(repository).await,
            Command::Env(command) => command.run(repository).await,
            Command::Artifacts(command) => command.run(repository).await,
            Command::Invoke(command) => command.run(repository).await,
            Command::Logs(command) => command.run(repository).await,
            Command::Approve(command) => command.run(repository).await,
            Command::Promote(command) => command.run(repository).await,
            Command::Rollback(command) => command.run(repository).await,
            Command::Pin(command) => command.run(repository).await,
            Command::Unpin(command) => command.run(repository).await,
            Command::Pause(command) => command.run(repository).await,
            Command::Resume(command) => command.run(repository).await,
            Command::Retry(command) => command.run(repository).await,
            Command::IamPolicy(command) => command.run(repository).await,
            Command::Destroy(command) => command.run(repository).await,
        }
    }
}

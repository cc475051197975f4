//! The command line. [`commands`] do things, [`render`] turns their results into pages, and [`ui`] prints those.

mod allocator;
mod args;
mod commands;
mod failure;
mod process;
mod project;
mod render;
mod serve;
mod ui;

use std::process::ExitCode;

use clap::Parser;

pub use self::commands::Cli;
use self::failure::{Failure, Outcome, Result};

pub fn main() -> ExitCode {
    allocator::tune();
    failure::conclude(run(Cli::parse()))
}

fn run(cli: Cli) -> Result<Outcome> {
    let runtime = tokio::runtime::Runtime::new().map_err(Failure::of("cannot start"))?;
    runtime.spawn(allocator::keep_trimming());
    let outcome = runtime.block_on(cli.run());
    // A fetch from a remote that does not answer must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

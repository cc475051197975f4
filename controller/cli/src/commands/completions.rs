use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::{Cli, Outcome, Result, ui};

/// Print a script that completes commands and options in a shell
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless completions bash > ~/.local/share/bash-completion/completions/driftless
  driftless completions fish > ~/.config/fish/completions/driftless.fish")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<Outcome> {
        // The generator panics on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "driftless", &mut script);
        ui::print_verbatim(&String::from_utf8_lossy(&script)).map(|()| Outcome::Done)
    }
}

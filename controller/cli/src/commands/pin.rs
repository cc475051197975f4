use clap::Args;
use driftless_engine::Order;

use super::control::Control;
use crate::args::{Only, RepositoryArgs};
use crate::{Outcome, Result};

/// Hold an environment at a commit
///
/// The commit is rolled out with the usual canary and checks, past the gates. Drift is healed toward it, and newer
/// commits wait until `unpin`.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless pin prod v1.4.0
  driftless pin prod 1a2b3c4 --only api")]
pub struct Pin {
    /// Any commit, branch or tag that can be fetched
    #[arg(index = 2)]
    rev: String,

    #[command(flatten)]
    only: Only,

    #[command(flatten)]
    control: Control,
}

impl Pin {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        self.control.order(repository, Order::Pin { revision: self.rev, only: self.only.keys }).await
    }
}

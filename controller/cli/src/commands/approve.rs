use clap::Args;
use driftless_engine::Order;

use super::control::Control;
use crate::args::RepositoryArgs;
use crate::{Outcome, Result};

/// Open the approval gate for a commit
///
/// The approval is bound to what the commit deploys: a later commit neither cancels it nor rides on it. It needs
/// only the rights that `iam-policy --approver` prints.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless approve prod 1a2b3c4
  driftless approve prod 1a2b3c4 --destructive --reason \"the table was copied\"")]
pub struct Approve {
    /// A commit that the upstream environments have verified
    #[arg(index = 2)]
    rev: String,

    /// Also allow what it deletes or replaces, which may lose data
    #[arg(long)]
    destructive: bool,

    #[command(flatten)]
    control: Control,
}

impl Approve {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        self.control.order(repository, Order::Approve { revision: self.rev, destructive: self.destructive }).await
    }
}

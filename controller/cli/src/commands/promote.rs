use clap::Args;
use driftless_engine::Order;

use super::control::Control;
use crate::args::RepositoryArgs;
use crate::{Outcome, Result};

/// Send a commit past the upstreams and the gates, once
///
/// It holds until the pipeline has caught up with it. Checks and alarms still apply.
#[derive(Args, Debug)]
#[command(mut_arg("reason", |reason| reason.required(true)))]
#[command(after_help = "\
Examples:
  driftless promote prod hotfix/refunds --reason \"refunds fail\"
  driftless promote prod 1a2b3c4 --now --reason \"refunds fail\"")]
pub struct Promote {
    /// Any commit, branch or tag that can be fetched
    #[arg(index = 2)]
    rev: String,

    /// Skip the canary and the bake too
    #[arg(long)]
    now: bool,

    #[command(flatten)]
    control: Control,
}

impl Promote {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        self.control.order(repository, Order::Promote { revision: self.rev, now: self.now }).await
    }
}

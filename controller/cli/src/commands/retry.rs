use clap::Args;
use driftless_engine::Order;

use super::control::Control;
use crate::args::RepositoryArgs;
use crate::{Outcome, Result};

/// Try a failed or rejected release again
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless retry prod --reason \"the alarm had another cause\"")]
pub struct Retry {
    #[command(flatten)]
    control: Control,
}

impl Retry {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        self.control.order(repository, Order::Retry).await
    }
}

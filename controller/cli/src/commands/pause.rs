use clap::Args;
use driftless_engine::Order;

use super::control::Control;
use crate::args::{Only, RepositoryArgs};
use crate::{Outcome, Result};

/// Stop deploying and healing
///
/// Drift is still reported. `rollback` and a firing alarm still act.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless pause prod --reason \"database migration\"
  driftless pause prod --only worker")]
pub struct Pause {
    #[command(flatten)]
    only: Only,

    #[command(flatten)]
    control: Control,
}

impl Pause {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        self.control.order(repository, Order::Pause { only: self.only.keys }).await
    }
}

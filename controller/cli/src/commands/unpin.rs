use clap::Args;
use driftless_engine::Order;

use super::control::Control;
use crate::args::{Only, RepositoryArgs};
use crate::{Outcome, Result};

/// Lift a pin, a rollback or a promotion
///
/// Without --only it lifts the pin on the whole environment, or if there is none, all the others. A `pin` in
/// driftless.yaml stays.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless unpin prod
  driftless unpin prod --only api")]
pub struct Unpin {
    #[command(flatten)]
    only: Only,

    #[command(flatten)]
    control: Control,
}

impl Unpin {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        self.control.order(repository, Order::Unpin { only: self.only.keys }).await
    }
}

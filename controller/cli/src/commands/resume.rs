use clap::Args;
use driftless_engine::Order;

use super::control::Control;
use crate::args::{Only, RepositoryArgs};
use crate::{Outcome, Result};

/// Lift a pause
///
/// Without --only it lifts the pause of the whole environment, or if there is none, all the others. `paused` in
/// driftless.yaml stays.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless resume prod
  driftless resume prod --only worker")]
pub struct Resume {
    #[command(flatten)]
    only: Only,

    #[command(flatten)]
    control: Control,
}

impl Resume {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        self.control.order(repository, Order::Resume { only: self.only.keys }).await
    }
}

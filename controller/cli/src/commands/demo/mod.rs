mod scenes;
mod shop;
mod stage;

use clap::Args;
use tokio_util::sync::CancellationToken;

use self::stage::Stage;
use crate::{Failure, Outcome, Result, process};

/// Watch the whole story on a simulated cloud
///
/// The real controller follows a scratch git repository, against an AWS that lives in memory. It needs no account and
/// no network, and leaves nothing behind.
#[derive(Args, Debug)]
pub struct Demo {
    /// Do not pause between lines, as is the default where the output is no terminal
    #[arg(long)]
    fast: bool,
}

impl Demo {
    pub async fn run(self) -> Result<Outcome> {
        let shutdown = CancellationToken::new();
        process::stop_on_signal(&shutdown, || {})?;
        let is_paced = !self.fast && console::user_attended();
        process::blocking(move || {
            // With its clock paused, a runtime skips ahead whenever every task waits.
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
            let story = async { scenes::play(&mut Stage::new(is_paced)?).await };
            runtime.map_err(Failure::of("cannot start"))?.block_on(shutdown.run_until_cancelled(story)).transpose()
        })
        .await?;
        Ok(Outcome::Done)
    }
}

mod encore;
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
#[command(after_help = "\
Examples:
  driftless demo
  driftless demo --fast")]
pub struct Demo {
    /// Do not pause between lines, as is the default where the output is no terminal
    #[arg(long)]
    fast: bool,

    /// Go on after the story, in real time, behind the status page and /metrics
    #[arg(long)]
    serve: bool,

    /// Where to serve HTTP
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9464", requires = "serve")]
    listen: String,
}

impl Demo {
    pub async fn run(self) -> Result<Outcome> {
        let shutdown = CancellationToken::new();
        process::stop_on_signal(&shutdown, || {})?;
        let is_paced = !self.fast && console::user_attended();
        let host = tokio::runtime::Handle::current();
        process::blocking(move || {
            // With its clock paused, a runtime skips ahead whenever every task waits.
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
            let story = async {
                let mut stage = Stage::new(is_paced, self.serve)?;
                if !self.serve {
                    return scenes::play(&mut stage).await;
                }
                // Only the host's runtime has sockets, and a clock that is true.
                let site = stage.site(shutdown.clone());
                let opening = host.spawn(async move { site.open(&self.listen).await });
                let address = opening.await.map_err(Failure::of("cannot serve"))??;
                scenes::play(&mut stage).await?;
                encore::play(&mut stage, address).await
            };
            runtime.map_err(Failure::of("cannot start"))?.block_on(shutdown.run_until_cancelled(story)).transpose()
        })
        .await?;
        Ok(Outcome::Done)
    }
}

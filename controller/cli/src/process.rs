//! This process: its engine, and the signals that end it.

use std::sync::Arc;
use std::time::Duration;

use driftless_aws::Aws;
use driftless_core::notify::Keyring;
use driftless_engine::Engine;
use driftless_engine::ports::{Reporter, SystemClock};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::ui::{self, Line, Progress};
use crate::{Failure, Result};

/// What a shell reports of a process that SIGINT has ended.
const INTERRUPTED: i32 = 130;

pub fn aws() -> Result<Aws> {
    Aws::from_env().map_err(|error| Failure::usage(error, "correct it, or unset it"))
}

pub fn engine(aws: Aws, reporter: Arc<dyn Reporter>, lease: Duration) -> Engine {
    let host = hostname::get().unwrap_or_default();
    // Containers can share both a host name and a process id.
    let name = format!("{}-{}-{:08x}", host.to_string_lossy(), std::process::id(), fastrand::u32(..));
    let mut engine = Engine::new(Arc::new(aws), Arc::new(SystemClock), reporter, name);
    engine.lease = lease;
    let variables =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    engine.receivers = Keyring::new(variables);
    engine
}

/// An engine that shows its progress.
pub fn attended_engine(lease: Duration) -> Result<Arc<Engine>> {
    Ok(engine(aws()?, Arc::new(Progress::default()), lease).into())
}

/// An engine for a command that has no progress to show.
pub fn quiet_engine() -> Result<Arc<Engine>> {
    Ok(engine(aws()?, Arc::new(()), Engine::DEFAULT_LEASE).into())
}

/// From now on SIGINT and SIGTERM call `stopping` and cancel `shutdown`, and only a second one ends the process.
pub fn stop_on_signal(shutdown: &CancellationToken, stopping: fn()) -> Result<()> {
    let listen = |kind| signal(kind).map_err(Failure::of("cannot listen for signals"));
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let shutdown = shutdown.clone();
    tokio::spawn(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        stopping();
        shutdown.cancel();
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        std::process::exit(INTERRUPTED);
    });
    Ok(())
}

/// Runs work that may hold a lease, and lets it give that back after Ctrl-C. It then fails, with `hint`.
pub async fn wind_down<T>(engine: &Engine, hint: &str, work: impl Future<Output = T>) -> Result<T> {
    stop_on_signal(&engine.shutdown, || {
        ui::tell(Line::new().warn("Stopping after the calls in flight.").dim(" Ctrl-C again ends at once."));
    })?;
    let result = work.await;
    if engine.shutdown.is_cancelled() { Err(Failure::new("interrupted", hint)) } else { Ok(result) }
}

/// Runs work that reads git or parses, while the other tasks go on.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Failure::of("a thread has crashed"))?
}

//! Gives up on a server that stalls. libgit2 waits for as long as bytes trickle in, and cannot be cancelled meanwhile, so
//! it runs on a thread that can be left behind.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use crate::git::error::Result;
use crate::ports::OriginError;

/// Longer than libgit2's own limit on silence, whose error says more.
const STALL_TIMEOUT: Duration = Duration::from_secs(90);
const TOTAL_TIMEOUT: Duration = Duration::from_hours(1);
/// Each thread that is left behind keeps a socket open until the server closes it.
const MOST_THREADS: usize = 8;

/// One for each repository.
pub(in crate::git) struct Watchdog {
    stall_timeout: Duration,
    /// Each thread holds a reference.
    threads: Arc<()>,
}

/// How the thread says that the transfer has moved. It sends how long the next step may take.
pub(super) struct Progress {
    sender: Sender<Duration>,
    stall_timeout: Duration,
}

impl Progress {
    /// False once it has been given up. It must then write nothing more, since the repository is no longer locked.
    pub fn report(&self) -> bool {
        self.sender.send(self.stall_timeout).is_ok()
    }

    /// For a wait that is not the server's doing, and has a limit of its own.
    pub fn pausing<T>(&self, wait: impl FnOnce() -> T) -> T {
        let _ = self.sender.send(TOTAL_TIMEOUT);
        let result = wait();
        self.report();
        result
    }
}

impl Watchdog {
    pub fn new(stall_timeout: Option<Duration>) -> Self {
        Self { stall_timeout: stall_timeout.unwrap_or(STALL_TIMEOUT), threads: Arc::default() }
    }

    pub(super) fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(Progress) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let stalled = |why: String| OriginError::new(why).with_hint("check the server, and any proxy before it");
        if Arc::strong_count(&self.threads) > MOST_THREADS {
            return Err(stalled(format!("the server has left {MOST_THREADS} earlier connections hanging")));
        }
        let ((sender, receiver), counted) = (mpsc::channel(), self.threads.clone());
        let progress = Progress { sender, stall_timeout: self.stall_timeout };
        let thread = std::thread::Builder::new().spawn(move || {
            let _counted = counted;
            work(progress)
        })?;
        let (began, mut allowed) = (Instant::now(), self.stall_timeout);
        loop {
            let Some(left) = TOTAL_TIMEOUT.checked_sub(began.elapsed()) else {
                return Err(stalled("the transfer has not ended in an hour".to_owned()));
            };
            allowed = match receiver.recv_timeout(allowed.min(left)) {
                Ok(allowed) => allowed,
                Err(RecvTimeoutError::Timeout) if left < allowed => allowed,
                Err(RecvTimeoutError::Timeout) => return Err(stalled(format!("no progress in {allowed:?}"))),
                Err(RecvTimeoutError::Disconnected) => break,
            };
        }
        thread.join().unwrap_or_else(|_| Err(OriginError::new("the thread has crashed")))
    }
}

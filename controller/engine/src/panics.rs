//! Keeps a panic to the task that it happens in, where the runtime would end that task without a word.

use std::panic::AssertUnwindSafe;

use driftless_core::report::{Problem, Reason};
use futures::FutureExt as _;

/// The panic's own message goes to stderr only, since it may quote a secret.
pub async fn catch_panic<T>(work: impl Future<Output = T>) -> Result<T, Problem> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|_| {
        Problem::new(Reason::Panic, "a task of driftless has crashed, and is started again")
            .hint("this is a bug: report it with the lines about a panic in the log")
    })
}

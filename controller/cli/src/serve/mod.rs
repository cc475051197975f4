//! What a running controller shows over HTTP.

mod board;
mod connections;
mod hook;
pub mod http;
mod metrics;
mod page;

use std::sync::Arc;

use driftless_core::model::Home;
use driftless_engine::ports::{Notice, Reporter};

pub use self::board::Board;
pub use self::hook::Hook;
pub use self::metrics::Metrics;

/// Passes every notice on to several reporters.
pub struct Audience(pub Vec<Arc<dyn Reporter>>);

impl Reporter for Audience {
    fn report(&self, home: &Home, notice: Notice<'_>) {
        self.0.iter().for_each(|reporter| reporter.report(home, notice));
    }
}

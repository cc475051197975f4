//! CloudWatch Logs.

use jiff::Timestamp;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LogGroup {
    /// In days. `None` is for ever.
    pub retention: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct LogEvent {
    pub at: Timestamp,
    pub stream: String,
    pub message: String,
}

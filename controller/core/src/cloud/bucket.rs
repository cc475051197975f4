//! A bucket's notifications as S3 reports them.

use crate::triggers::Selection;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notification {
    pub id: String,
    /// The ARN of a function, a queue or a topic.
    pub target: String,
    pub selection: Selection,
}

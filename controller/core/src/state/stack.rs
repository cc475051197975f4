use serde::{Deserialize, Serialize};

use super::Sequence;

/// What the stack planner remembers between passes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StackRecord {
    /// The rollout in which it last replaced a resource without retaining the old one.
    pub replaced_in: Option<Sequence>,
}

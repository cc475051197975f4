//! What driftless.yaml can ask for, in the form that the planner compares with AWS.

mod closure;
mod definition;
mod environment;
mod filter;
mod function;
mod layer;
mod limits;
pub mod names;
mod parameter;
mod rollout;
mod source;
mod stack;
mod trigger;
mod window;
mod wiring;

pub use closure::*;
pub use definition::*;
pub use environment::*;
pub use filter::Selected;
pub use function::*;
pub use layer::*;
pub use parameter::*;
pub use rollout::*;
pub use source::*;
pub use stack::*;
pub use trigger::*;
pub use window::*;
pub use wiring::*;

//! Decides what to do next. Every function here returns data, and the engine carries it out.

mod context;
mod next;
mod ownership;
mod seen;
mod stack;
mod values;

pub use context::*;
pub use next::*;
pub use ownership::*;
pub use seen::*;
pub use stack::*;

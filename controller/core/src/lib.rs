//! Everything that driftless decides, as plain functions of plain data. No async, clock, AWS or Kubernetes.

pub mod cloud;
pub mod field;
pub mod graph;
pub mod import;
pub mod model;
pub mod network;
pub mod notify;
pub mod path;
pub mod pipeline;
pub mod planner;
pub mod report;
pub mod restrict;
pub mod spec;
pub mod state;
pub mod status;
pub mod template;
pub mod trail;
pub mod triggers;
pub mod wording;

mod digest;
mod files;
mod ids;
mod memory_files;
mod mix;
mod reference;
mod release;
mod secret;
mod templated;
mod time;

pub use digest::*;
pub use files::*;
pub use ids::*;
pub use memory_files::*;
pub use mix::Unmixable;
pub use reference::*;
pub use release::*;
pub use secret::*;
pub use templated::*;

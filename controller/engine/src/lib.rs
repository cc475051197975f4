//! Carries out what the planner decides. All I/O goes through the traits in [`ports`].

pub mod budget;
pub mod git;
pub mod layout;
pub mod package;
pub mod ports;

mod apply;
mod catalog;
mod claim;
mod commons;
mod controller;
mod controls;
mod deployed;
mod desk;
mod engine;
mod import;
mod ledger;
mod listing;
mod moving;
mod notifier;
mod panics;
mod rebuild;
mod retry;
mod roll;
mod runner;
mod sandbox;
mod session;
mod store;
mod turns;
mod work;

pub use catalog::{Catalog, Checkout, Unloadable};
pub use claim::{Claim, Shard};
pub use controller::Schedule;
pub use controls::Inbox;
pub use deployed::Deployed;
pub use desk::{Desk, Order};
pub use engine::Engine;
pub use moving::{Move, stated_account};
pub use panics::catch_panic;
pub use runner::Brief;
pub use sandbox::{Sandbox, WorkingTree};
pub use store::{Store, Tracked};
pub use turns::Turn;

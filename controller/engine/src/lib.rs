//! Carries out what the planner decides. All I/O goes through the traits in [`ports`].

pub mod budget;
pub mod git;
pub mod layout;
pub mod package;
pub mod ports;

//! The built binary, real git and the real SDK, against strict_aws.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a failed step is a failed test")]

mod builds;
mod controller;
mod faults;
mod functions;
mod kubernetes;
mod monitoring;
mod notifications;
mod onboarding;
mod page;
mod policy;
mod promotion;
mod rig;
mod rights;
mod sandboxes;
mod secrets;
mod shop;
mod triggers;

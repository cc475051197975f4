//! The real engine, a real git repository and the simulated cloud, on a virtual clock.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a failed step is a failed test")]

mod branches;
mod buckets;
mod collecting;
mod controller;
mod controls;
mod deploying;
mod drift;
mod events;
mod faults;
mod formats;
mod importing;
mod many_environments;
mod mishaps;
mod notifications;
mod outages;
mod ownership;
mod planning;
mod promotion;
mod references;
mod rollouts;
mod sandboxes;
mod scale;
mod secrets;
mod stacks;
mod state;
mod symlinks;
mod triggers;
mod week;
mod wiring;
mod world;
mod writers;

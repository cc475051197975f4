//! Environments as Kubernetes resources.
//!
//! The [`Operator`] watches them and gives each a keeper. A keeper turns its resource into a brief for the engine's
//! follower, and what the follower reports into status and Events. Nothing here decides what is deployed.

mod conditions;
mod crd;
mod election;
mod feed;
mod inline;
mod keeper;
mod operator;
mod relay;
mod resource;
mod secret;
mod tenancy;

pub use crd::crd;
pub use operator::{Error, Operator, Options};
pub use tenancy::Grant;

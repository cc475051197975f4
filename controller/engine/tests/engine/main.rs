//! Git against real repositories and servers on loopback, and packaging against the simulator.
#![cfg(test)]

mod clones;
mod local;
mod logins;
mod names;
mod packages;
mod remotes;
mod servers;
mod stalls;
mod support;
mod working_tree;
mod zips;

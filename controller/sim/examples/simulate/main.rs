//! Runs the real engine through seeded stories of commits, commands and faults. See docs/simulation.md.
//!
//! `simulate SEED` prints one run's transcript. `simulate FIRST COUNT` runs many, and lists those that fail.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a step of the harness that fails is a failed run")]

mod calm;
mod checker;
mod compare;
mod edits;
mod git;
mod model;
mod outside;
mod process;
mod story;
#[cfg(test)]
mod tests;
mod world;

use std::io::Write;
use std::process::ExitCode;

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(1).map(|number| number.parse()).collect();
    let has_passed = match numbers.as_deref() {
        Ok(&[seed]) => replay(seed),
        Ok(&[first, count]) => search(first, count),
        _ => {
            eprintln!("usage: simulate SEED, or simulate FIRST COUNT");
            return ExitCode::from(2);
        }
    };
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn replay(seed: u64) -> bool {
    let outcome = story::run(seed, true);
    writeln!(std::io::stdout(), "{}", outcome.transcript.join("\n")).is_ok() && outcome.result.is_ok()
}

fn search(first: u64, count: u64) -> bool {
    let mut failed = 0;
    for (done, seed) in (1..=count).zip(first..) {
        if let Err(violation) = story::run(seed, false).result {
            println!("seed {seed}: {violation}");
            failed += 1;
        }
        if done % 1000 == 0 || done == count {
            println!("{done} seeds from {first}: {failed} failed");
        }
    }
    failed == 0
}

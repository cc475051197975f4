//! Runs the real engine through seeded stories of commits, commands and faults. See docs/simulation.md.
//!
//! `simulate SEED` prints one run's transcript. `simulate FIRST COUNT` runs many, and lists those that fail.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a step of the harness that fails is a failed run")]

mod calm;
mod checker;
mod commands;
mod git;
mod link;
mod model;
mod outside;
mod process;
mod site;
mod story;
#[cfg(test)]
mod tests;
mod trials;
mod weather;
mod world;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (lag, numbers) = match &arguments[..] {
        [flag, seconds, numbers @ ..] if flag == "--lag" => (seconds.parse().map(Duration::from_secs), numbers),
        numbers => (Ok(story::LAG), numbers),
    };
    let numbers: Result<Vec<u64>, _> = numbers.iter().map(|number| number.parse()).collect();
    let has_passed = match (lag, numbers.as_deref()) {
        (Ok(lag), Ok(&[seed])) => replay(seed, lag),
        (Ok(lag), Ok(&[first, count])) => search(first, count, lag),
        _ => {
            eprintln!("usage: simulate [--lag SECONDS] SEED, or simulate [--lag SECONDS] FIRST COUNT");
            return ExitCode::from(2);
        }
    };
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn replay(seed: u64, lag: Duration) -> bool {
    let outcome = story::run(seed, lag, true);
    writeln!(std::io::stdout(), "{}", outcome.transcript.join("\n")).is_ok() && outcome.result.is_ok()
}

fn search(first: u64, count: u64, lag: Duration) -> bool {
    let mut failed = 0;
    for (done, seed) in (1..=count).zip(first..) {
        if let Err(violation) = story::run(seed, lag, false).result {
            println!("seed {seed}: {violation}");
            failed += 1;
        }
        if done % 1000 == 0 || done == count {
            println!("{done} seeds from {first}: {failed} failed");
        }
    }
    failed == 0
}

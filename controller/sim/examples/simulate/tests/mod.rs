//! The seeds that always run.

mod coverage;
mod crashes;

use std::collections::BTreeSet;

use crate::story::{self, LAG};

#[test]
fn every_property_holds_for_the_fixed_seeds_which_run_every_command() {
    let (mut failures, mut commands) = (Vec::new(), BTreeSet::new());
    for seed in 0..60 {
        let outcome = story::run(seed, LAG, false);
        failures.extend(outcome.result.err().map(|violation| format!("seed {seed}: {violation}")));
        commands.extend(outcome.commands);
    }
    assert_eq!(failures, [""; 0]);
    coverage::assert_every_command_is_among(&commands);
}

#[test]
fn a_seed_replays_line_for_line() {
    for seed in 0..12 {
        assert_eq!(story::run(seed, LAG, true).transcript, story::run(seed, LAG, true).transcript, "seed {seed}");
    }
}

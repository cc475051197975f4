//! The end of docs/commands.md is the commands' own help.

use std::fs;

use clap::{Command, CommandFactory};
use itertools::Itertools;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/commands.md");
const MARKER: &str = "<!-- The rest is generated: `INSTA_UPDATE=always cargo test --workspace --test cli` -->\n";

fn section(name: &str, command: &Command) -> String {
    let command = command.clone().bin_name(name).term_width(110).disable_help_subcommand(true);
    let about = command.get_long_about().or(command.get_about()).map(ToString::to_string).unwrap_or_default();
    let help = command.disable_help_flag(true).about(None).long_about(None).render_help().to_string();
    let (summary, more) = about.split_once("\n\n").unwrap_or((&about, ""));
    let about = format!("{summary}. {more}");
    format!(
        "\n### `{name}`\n\n{}\n\n```text\n{}\n```\n",
        about.trim(),
        help.trim().lines().map(str::trim_end).join("\n")
    )
}

#[test]
fn the_command_reference_is_current() {
    let root = driftless::Cli::command();
    root.clone().debug_assert();
    let commands = root.get_subcommands().filter(|command| !command.is_hide_set());
    let sections: String = commands.map(|it| section(&format!("driftless {}", it.get_name()), it)).collect();

    let page = fs::read_to_string(PAGE).unwrap();
    let current = [page.split_once(MARKER).unwrap().0, MARKER, &section("driftless", &root), &sections].concat();
    if std::env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
        fs::write(PAGE, current).unwrap();
    } else {
        assert!(page == current, "docs/commands.md is out of date. {MARKER}");
    }
}

//! What any command line tool is expected to do.

use std::process::{Command, Stdio};

use clap::{CommandFactory, Parser};
use driftless::Cli;

use crate::shop::{Run, Shop};

#[test]
fn version_is_that_of_the_package() {
    assert_eq!(Shop::new().run("--version").stdout, concat!("driftless ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[test]
fn every_command_has_examples_that_parse() {
    for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples: Vec<&str> = help.lines().filter_map(|line| Some(&line[line.find("driftless ")?..])).collect();
        assert!(!examples.is_empty(), "{} has no example", command.get_name());
        for example in examples {
            let typed = ["  ", " |", " >", ")", " #"].iter().fold(example, |text, end| text.split(end).next().unwrap());
            let parsed = Cli::try_parse_from(shell_words::split(typed).unwrap());
            assert!(parsed.is_ok(), "{example}\n{}", parsed.unwrap_err());
        }
    }
}

#[test]
fn completions_offer_the_options_of_a_command() {
    let shop = Shop::new();
    shop.write("completions.bash", &shop.run("completions bash").stdout);
    let script = "source completions.bash; COMP_WORDS=(driftless import --det); COMP_CWORD=2
        _driftless driftless --det import; echo $COMPREPLY";
    assert_eq!(Run::of(Command::new("bash").args(["-c", script]).current_dir(shop.git.path())).stdout, "--detach\n");
}

#[test]
fn what_is_generated_ends_quietly_on_a_closed_pipe() {
    let shop = Shop::new();
    for arguments in ["schema", "completions zsh", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Run::of(shop.command(arguments).stdout(writer).stderr(Stdio::piped())).to_string(), "--- exit 0");
    }
}

#[test]
fn no_color_takes_the_colours_off_a_terminal() {
    let shop = Shop::new();
    let on_terminal = |arguments: &str, no_color: Option<&str>| {
        let mut python = Command::new(driftless_e2e::python());
        python.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])", env!("CARGO_BIN_EXE_driftless"), arguments]);
        python.env_clear().env("TERM", "xterm").envs(no_color.map(|value| ("NO_COLOR", value)));
        Run::of(python.current_dir(shop.git.path()).stdin(Stdio::null())).stdout.contains('\x1b')
    };
    for arguments in ["--help", "validate", "init"] {
        assert_eq!((on_terminal(arguments, None), on_terminal(arguments, Some("1"))), (true, false), "{arguments}");
    }
}

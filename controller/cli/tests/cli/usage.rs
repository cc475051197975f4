use std::process::Stdio;

use insta::assert_snapshot;
use itertools::Itertools;

use crate::shop::{Run, Shop};

#[test]
fn an_unknown_environment_gets_the_nearest_one() {
    let shop = Shop::new();
    let asking = ["plan -e prd", "apply -e prd", "graph -e prd", "env api -e prd", "run -e prd --listen 127.0.0.1:0"];
    let naming = ["status prd", "history prd", "rollback prd", "pause prd", "destroy prd --yes"];
    let answers = asking.iter().chain(&naming).map(|arguments| shop.run(arguments).to_string());
    assert_snapshot!(answers.dedup().exactly_one().unwrap_or_else(|several| panic!("{}", several.format("\n"))));
}

#[test]
fn a_wrong_option_says_what_is_expected() {
    let shop = Shop::new();
    let typed = [
        "run --poll 10",
        "apply --lease 0s",
        "promote prod HEAD",
        "status --project shop",
        "status --project shop --region europe",
        "env api",
        "env apii -e test",
        "validate --path ..",
    ];
    assert_snapshot!(typed.iter().map(|arguments| format!("$ {arguments}\n{}\n", shop.run(arguments))).join("\n"));
}

#[test]
fn a_token_in_the_repository_url_is_never_echoed() {
    let shop = Shop::new();
    for arguments in ["--help", "validate"] {
        let run = Run::of(shop.command(arguments).env("DRIFTLESS_REPO", "ftp://user:t0ken@localhost/shop"));
        assert!(!run.to_string().contains("t0ken"), "{run}");
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let shop = Shop::new();
    for arguments in ["graph", "demo"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run = Run::of(shop.command(arguments).stdout(writer).stderr(Stdio::piped()));
        assert_eq!(run.to_string(), "--- exit 0");
    }
}

#[test]
fn a_broken_head_does_not_stop_the_controls() {
    let shop = Shop::new();
    shop.write("driftless.yaml", "project: [");
    shop.git.commit("Break it").unwrap();
    let run = shop.run("rollback prod");
    assert!(run.stderr.contains("aws sso login"), "{run}");
}

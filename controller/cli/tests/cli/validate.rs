use insta::assert_snapshot;

use crate::shop::{API, PROJECT, Run, Shop};

fn mistaken() -> Shop {
    let shop = Shop::new();
    shop.write("driftless.yaml", &PROJECT.replace("after: test", "after: tst"));
    shop.write("services/api/driftless.yaml", &format!("{API}    memroy: 512\n"));
    shop
}

#[test]
fn a_valid_project_is_summed_up() {
    assert_snapshot!(Shop::new().run("validate"));
}

#[test]
fn all_mistakes_are_shown_at_their_lines() {
    assert_snapshot!(mistaken().run("validate"));
}

#[test]
fn a_template_that_cannot_be_read_is_an_error_at_its_line() {
    let shop = Shop::new();
    shop.write("base.yaml", "Resources:\n  Queue:\n\tType: AWS::SQS::Queue\n");
    let run = shop.run("validate");
    assert!(run.code == 1 && run.stderr.contains("[base.yaml:3:"), "{run}");
}

#[test]
fn json_lists_the_mistakes() {
    assert_snapshot!(mistaken().run("validate --format json"));
}

#[test]
fn code_that_cannot_be_packaged_is_named_once() {
    let shop = Shop::new();
    shop.git.symlink("services/api/src/secret", "../../../../secret").unwrap();
    assert_snapshot!(shop.run("validate"));
}

#[test]
fn nothing_is_read_through_a_symlink_to_the_outside_or_from_gits_own_directory() {
    let outside = tempfile::tempdir().unwrap();
    std::fs::write(outside.path().join("base.yaml"), "private: [").unwrap();
    for (path, expected) in [("out/base.yaml", "leads outside the repository"), (".git/config", "does not exist")] {
        let shop = Shop::new();
        shop.git.symlink("out", outside.path().to_str().unwrap()).unwrap();
        shop.write("driftless.yaml", &PROJECT.replace("base.yaml", path));
        let run = shop.run("validate");
        assert!(run.code == 1 && run.stderr.contains(expected) && !run.stderr.contains("private"), "{run}");
    }
}

#[test]
fn a_mistake_far_along_a_line_is_given_by_its_column() {
    let shop = Shop::new();
    shop.write("base.yaml", &format!(r#"{{"Description": "{}", "Resources": *a}}"#, "x".repeat(100_000)));
    let run = shop.run("validate");
    assert!(run.code == 1 && run.stderr.contains("base.yaml:1:100034: this cannot be read"), "{run}");
}

#[test]
fn files_as_an_editor_on_windows_saves_them_are_valid_from_any_directory() {
    let (shop, saved) = (Shop::new(), |text: &str| format!("\u{feff}---\n{text}").replace('\n', "\r\n"));
    shop.write(
        "größe/driftless.yml",
        &saved("project: size\ninclude: süß/*.yml\nenvironments:\n  a: { region: eu-west-1 }"),
    );
    shop.write("größe/süß/driftless.yml", &saved("layers:\n  lib: { code: . }\n"));
    let run = Run::of(shop.command("validate").current_dir(shop.git.path().join("größe/süß")));
    assert_eq!(run.stdout, "✓ size is valid\n  a  1 layer\n", "{run}");
}

#[test]
fn the_project_is_found_from_beside_an_included_file() {
    let shop = Shop::new();
    let inside = Run::of(shop.command("validate").current_dir(shop.git.path().join("services/api/src")));
    assert_eq!(inside.to_string(), shop.run("validate").to_string());
}

#[test]
fn a_path_may_be_typed_in_any_usual_way() {
    let shop = Shop::new();
    shop.write("infra/driftless.yaml", "project: infra\nenvironments:\n  test: { region: eu-west-1 }\n");
    let absolute = shop.git.path().canonicalize().unwrap().join("infra");
    for path in ["infra", "infra/", "/infra", "../infra", "./../infra/driftless.yaml", absolute.to_str().unwrap()] {
        let run = Run::of(shop.command("validate --path").arg(path).current_dir(shop.git.path().join("common")));
        assert!(run.stdout.starts_with("✓ infra is valid"), "{path}: {run}");
    }
}

#[test]
fn empty_variables_count_as_unset() {
    let variables = ["DRIFTLESS_REPO", "DRIFTLESS_BRANCH", "DRIFTLESS_PATH"].map(|name| (name, ""));
    assert_eq!(Run::of(Shop::new().command("validate").envs(variables)).code, 0);
}

#[test]
fn an_escape_in_a_file_does_not_reach_the_terminal() {
    let shop = Shop::new();
    shop.write("driftless.yaml", &format!("{PROJECT}\x1b[8mhidden: \x1b]0;title\x07\n"));
    let run = Run::of(shop.command("validate").env("CLICOLOR_FORCE", "1"));
    assert!(run.stderr.contains("\x1b[31m") && run.stderr.contains(r"\u{1b}[8mhidden"), "{:?}", run.stderr);
    assert!(["\x1b[8m", "\x1b]", "\x07"].iter().all(|escape| !run.stderr.contains(escape)), "{:?}", run.stderr);
}

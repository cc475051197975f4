//! What `apply` refuses before it needs AWS. Whatever it lets through fails for want of credentials.

use insta::assert_snapshot;

use crate::shop::{API, PROJECT, Shop};

#[track_caller]
fn assert_let_through(shop: &Shop, arguments: &str) {
    let run = shop.run(arguments);
    assert!(run.code == 1 && run.stdout.contains("aws sso login"), "{run}");
}

#[track_caller]
fn assert_uncommitted(shop: &Shop, arguments: &str, paths: &str) {
    let run = shop.run(arguments);
    assert!(run.code == 1 && run.stderr.contains(&format!("uncommitted changes to {paths}\n")), "{run}");
}

#[test]
fn an_uncommitted_change_to_what_is_deployed_is_named() {
    for (path, text) in [
        ("driftless.yaml", format!("{PROJECT}# A comment\n")),
        ("driftless.yaml", "project: [".to_owned()),
        ("services/api/driftless.yaml", format!("{API}    memory: 512\n")),
        ("services/new/driftless.yaml", "functions:\n  new: { code: ../api/src }\n".to_owned()),
        ("base.yaml", "Resources: {}".to_owned()),
        ("services/api/src/app.py", "edited".to_owned()),
        ("services/api/src/new.py", String::new()),
    ] {
        let shop = Shop::new();
        shop.write(path, &text);
        shop.write("notes.txt", "");
        assert_uncommitted(&shop, "apply", path);
        assert_let_through(&shop, "apply --rev HEAD");
    }
}

#[test]
fn a_deleted_include_is_an_uncommitted_change() {
    let shop = Shop::new();
    shop.write("services/new/driftless.yaml", "functions:\n  new: { code: ../api/src }\n");
    shop.git.commit("Add a function").unwrap();
    shop.git.remove("services/new").unwrap();
    assert_uncommitted(&shop, "apply", "services/new/driftless.yaml");
}

#[test]
fn unrelated_and_excluded_files_are_let_through() {
    let shop = Shop::new();
    shop.write("notes.txt", "");
    shop.write("services/api/src/README.md", "");
    assert_let_through(&shop, "apply");
}

#[test]
fn code_counts_only_where_it_would_be_deployed() {
    let shop = Shop::new();
    shop.write("common/prices.py", "edited");
    assert_let_through(&shop, "apply --env test");
    assert_let_through(&shop, "apply --only api");
    assert_uncommitted(&shop, "apply --env prod", "common/prices.py");
}

#[test]
fn a_mistake_that_is_mended_and_not_committed_is_called_that() {
    let shop = Shop::new();
    shop.write("driftless.yaml", "project: [");
    shop.git.commit("Break it").unwrap();
    shop.write("driftless.yaml", PROJECT);
    assert_uncommitted(&shop, "apply", "driftless.yaml");
}

#[test]
fn a_mistake_in_another_environment_stops_it() {
    let shop = Shop::new();
    shop.write("services/api/driftless.yaml", &format!("{API}    overrides:\n      prod: {{ memory: 1 }}\n"));
    shop.git.commit("Shrink prod").unwrap();
    assert_snapshot!(shop.run("apply --env test"));
}

#[test]
fn a_checkout_of_another_branch_is_refused() {
    let shop = Shop::new();
    shop.git.branch("feature").unwrap();
    assert_snapshot!(shop.run("apply --branch main"));
}

#[test]
fn a_detached_checkout_must_be_on_the_branch() {
    let shop = Shop::new();
    let older = shop.git.commit("Older").unwrap();
    shop.git.commit("Newer").unwrap();
    shop.git.branch("feature").unwrap();
    let unmerged = shop.git.commit("Unmerged").unwrap();

    shop.write(".git/HEAD", &format!("{older}\n"));
    assert_let_through(&shop, "apply --branch main");
    shop.write(".git/HEAD", &format!("{unmerged}\n"));
    assert!(shop.run("apply --branch main").stderr.contains("which is not on that branch"));
}

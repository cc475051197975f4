use std::fs;

use driftless_engine::git::Scratch;

use crate::support::{files_under, git};

fn committed(paths: &[&str]) -> Scratch {
    let scratch = Scratch::new().unwrap();
    for path in paths {
        scratch.write(path, "one\ntwo\n").unwrap();
    }
    scratch.commit("first").unwrap();
    scratch
}

/// The real git is the judge.
#[track_caller]
fn assert_as_git_would_commit(scratch: &Scratch) {
    let stamps = || {
        let stamp = |file: std::path::PathBuf| (file.metadata().unwrap().modified().unwrap(), file);
        files_under(&scratch.path().join(".git")).into_iter().map(stamp).collect::<Vec<_>>()
    };
    let before = stamps();
    let repository = scratch.open().unwrap();
    let root = repository.working_tree().unwrap().entry("").unwrap().unwrap();
    repository.uncommitted().unwrap();
    assert_eq!(stamps(), before, "the repository was written to");
    git(scratch.path(), "add --all");
    assert_eq!(root.id.as_str(), git(scratch.path(), "write-tree"));
}

#[test]
fn every_kind_of_edit_gives_the_tree_that_git_would_commit() {
    let scratch = committed(&["a/x", "a.b", "a-b/x", "gone/x", "to-dir", "to-file/x", "to-link/x", "run", "staged"]);
    assert_as_git_would_commit(&scratch);
    for path in ["gone", "to-dir", "to-file", "to-link"] {
        scratch.remove(path).unwrap();
    }
    for path in ["a/x", "to-dir/x", "to-file", "staged", "new/deep/größe.py", "build/ignored"] {
        scratch.write(path, "edited").unwrap();
    }
    scratch.write("copy", "one\ntwo\n").unwrap();
    scratch.write(".gitignore", "build/").unwrap();
    scratch.symlink("to-link", "a").unwrap();
    scratch.make_executable("run").unwrap();
    git(scratch.path(), "add staged");

    let repository = scratch.open().unwrap();
    assert_eq!(
        repository.uncommitted().unwrap().join(" "),
        ".gitignore a/x copy gone/x new/deep/größe.py run staged to-dir to-dir/x to-file to-file/x to-link to-link/x"
    );
    let files = repository.working_tree().unwrap();
    assert_eq!(["a/x", "a.b", "to-link"].map(|path| files.read(path).unwrap()), [&b"edited"[..], b"one\ntwo\n", b"a"]);
    assert_as_git_would_commit(&scratch);
}

#[test]
fn line_ends_and_modes_are_as_git_sees_them() {
    let scratch = committed(&["clean", "edited"]);
    scratch.write("always-crlf", "one\r\n").unwrap();
    scratch.commit("second").unwrap();
    git(scratch.path(), "config core.autocrlf true");
    git(scratch.path(), "config core.filemode false");
    for (path, text) in [("clean", "one\r\ntwo\r\n"), ("edited", "3\r\n"), ("new", "4\r\n"), ("always-crlf", "5\r\n")] {
        scratch.write(path, text).unwrap();
        scratch.make_executable(path).unwrap();
    }
    let files = scratch.open().unwrap().working_tree().unwrap();
    assert_eq!((files.read("edited").unwrap(), files.size("new").unwrap()), (b"3\n".to_vec(), 2));
    assert_as_git_would_commit(&scratch);
}

#[test]
fn a_repository_without_commits_has_a_working_tree() {
    let scratch = Scratch::new().unwrap();
    scratch.write("driftless.yaml", "project: shop").unwrap();
    assert_as_git_would_commit(&scratch);
}

#[test]
fn a_nested_repository_is_a_submodule() {
    let scratch = committed(&["app.py", "vendor/keep"]);
    scratch.write("vendor/lib/x", "x").unwrap();
    for command in ["init", "add x", "commit -m x"] {
        git(&scratch.path().join("vendor/lib"), command);
    }
    assert_as_git_would_commit(&scratch);
}

#[test]
fn what_a_sparse_checkout_leaves_out_is_not_deleted() {
    let scratch = committed(&["in/x", "out/x"]);
    git(scratch.path(), "sparse-checkout set in");
    assert!(scratch.open().unwrap().uncommitted().unwrap().is_empty());
    assert_as_git_would_commit(&scratch);
}

#[test]
fn a_file_that_is_edited_after_it_was_hashed_is_not_passed_off_under_that_id() {
    let scratch = committed(&["app.py"]);
    scratch.write("app.py", "first edit").unwrap();
    let files = scratch.open().unwrap().working_tree().unwrap();
    fs::write(scratch.path().join("app.py"), "later edit").unwrap();
    assert!(files.read("app.py").unwrap_err().reason.contains("edited meanwhile"));
}

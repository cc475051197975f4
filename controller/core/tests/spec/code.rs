use driftless_core::model::{Filter, Source};
use driftless_core::{EntryKind, Files as _};

use super::*;

fn with_code(code: &str) -> MemoryFiles {
    repo(&format!("functions:\n  api:\n    code: {code}")).with("dist/api.zip", "PK").with("src/tests/test_app.py", "")
}

fn source(files: &MemoryFiles) -> Source {
    api(&blueprint(files)).code.clone()
}

#[test]
fn a_directory_is_known_by_its_tree() {
    let files = with_code("./src/");
    let content = files.entry("src").unwrap().unwrap().id;
    assert_eq!(source(&files), Source::Directory { path: "src".to_owned(), filter: Filter::default(), content });
}

#[test]
fn a_zip_and_an_object_are_told_from_a_directory() {
    assert!(matches!(source(&with_code("dist/api.zip")), Source::Zip { path, .. } if path == "dist/api.zip"));
    let files = with_code("s3://builds/${tree:src}.zip");
    let Source::S3(object) = source(&files) else { panic!() };
    assert_eq!(object.to_string(), format!("s3://builds/{}.zip", files.entry("src").unwrap().unwrap().id));
}

#[test]
fn a_hash_of_trees_follows_their_content_alone() {
    let files = with_code("s3://builds/${tree:src, dist}");
    assert_eq!(source(&files), source(&with_code("s3://builds/${tree:dist,src}").with("README", "")));
    assert_ne!(source(&files), source(&files.clone().with("dist/other", "")));
}

#[test]
fn only_files_that_pass_the_filter_change_the_content() {
    let files = with_code("{ path: src, exclude: tests }");
    assert_eq!(source(&files), source(&files.clone().with("src/tests/more.py", "")));
    assert_ne!(source(&files), source(&files.clone().with("src/app.py", "changed")));
    let mut executable = files.clone();
    executable.insert("src/app.py", EntryKind::Executable, "pass");
    assert_ne!(source(&files), source(&executable));
}

#[test]
fn globs_match_as_in_gitignore() {
    let paths = ["d/a.md", "d/a.py", "d/lib/b.py", "d/lib/c.md", "d/lib/tests/t.py", "d/tests"];
    let files: MemoryFiles = paths.into_iter().map(|path| (path, "")).collect();
    let select = |include: &str, exclude: &str| {
        let globs = |text: &str| text.split_whitespace().map(str::to_owned).collect();
        let selected = Filter { include: globs(include), exclude: globs(exclude) }.select(&files, "d").unwrap();
        selected.into_iter().map(|it| it.name).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(select("*.py", ""), "a.py lib/b.py lib/tests/t.py");
    assert_eq!(select("./*.py", ""), "a.py");
    assert_eq!(select("lib/*.py", ""), "lib/b.py");
    assert_eq!(select("lib", "*.md"), "lib/b.py lib/tests/t.py");
    assert_eq!(select("", "tests/ *.md"), "a.py lib/b.py tests");
    assert_eq!(select("", "lib/** /tests"), "a.md a.py");
}

#[test]
fn a_path_is_relative_to_the_file_that_has_it() {
    let files = repo("  code: src\ninclude: team/*.yaml")
        .with("team/a.yaml", "functions: { api: {}, own: { code: src } }")
        .with("team/src/app.py", "");
    let blueprint = blueprint(&files);
    let path = |key| match definition(&blueprint, key).source() {
        Some(Source::Directory { path, .. }) => path.clone(),
        other => panic!("{other:?}"),
    };
    assert_eq!([path("function:api"), path("function:own")], ["src", "team/src"]);
}

#[test]
fn symlinks_are_followed_only_inside_the_repository() {
    let linked = |target: &str| {
        let mut files = with_code("apps/link/tests");
        files.insert("apps/link", EntryKind::Symlink, target);
        files
    };
    assert!(matches!(source(&linked("../src")), Source::Directory { path, .. } if path == "src/tests"));
    assert_refused(&linked("../../src"), "leads outside the repository (apps/link is a symlink");
    assert_refused(&linked("/etc"), "leads outside the repository");
    assert_refused(&linked(&"./".repeat(3000)), "too long to be a path");
    assert_refused(&linked("link"), "more than 16 symlinks");
}

#[test]
fn code_that_cannot_be_packaged_is_refused() {
    let cases = [
        ("../src", "9: `../src` leads outside the repository"),
        ("/src", "leads outside the repository"),
        ("src/test", "does not exist (did you mean `tests`?)"),
        ("src/app.py", "neither a directory nor a zip"),
        ("''", "the path is empty"),
        ("null", "`code` is missing"),
        ("${ssm:/code}", "must be known from git"),
        ("s3://builds", "must name a bucket and an object"),
        ("{ path: src, include: '*.js' }", "has no file that passes"),
        ("{ path: src, exclude: ['[a'] }", "must be a glob"),
        ("{ paht: src }", "did you mean `path`?"),
        ("{ image: 'python:3' }", "must be an image in ECR"),
    ];
    for (code, expected) in cases {
        assert_refused(&with_code(code), expected);
    }
    let mut files = with_code("vendor");
    files.insert("vendor", EntryKind::Submodule, "");
    assert_refused(&files, "`vendor` is a submodule");
}

fn with_links(code: &str, links: &[(&str, &str)]) -> MemoryFiles {
    let mut files = with_code(code).with("shared/a.py", "").with("shared/a.md", "");
    links.iter().for_each(|(path, target)| files.insert(path, EntryKind::Symlink, *target));
    files
}

#[test]
fn a_symlink_within_the_package_leaves_it_known_by_its_tree() {
    let files = with_links("src", &[("src/tests/app.py", "../app.py")]);
    let content = files.entry("src").unwrap().unwrap().id;
    assert_eq!(source(&files), Source::Directory { path: "src".to_owned(), filter: Filter::default(), content });
}

#[test]
fn what_a_symlink_brings_in_is_filtered_by_its_name_in_the_package() {
    let files = with_links("src", &[("src/lib", "../shared"), ("shared/b.py", "a.py"), ("src/up", "..")]);
    let filter = Filter { include: vec!["lib/*.py".to_owned()], exclude: Vec::new() };
    let selected = filter.select(&files, "src").unwrap();
    let selected: Vec<_> = selected.iter().map(|it| (it.name.as_str(), it.path.as_str())).collect();
    assert_eq!(selected, [("lib/a.py", "shared/a.py"), ("lib/b.py", "shared/a.py")]);
}

#[test]
fn symlinks_that_go_round_or_bring_in_a_broken_one_are_refused() {
    assert_refused(&with_links("src", &[("src/up", "..")]), "src/up: it is a symlink that leads round in a circle");
    let broken = with_links("src", &[("src/lib", "../shared"), ("shared/gone", "nowhere")]);
    assert_refused(&broken, "shared/gone: it is a symlink to nothing");
}

#[test]
fn a_bootstrap_that_an_os_only_runtime_could_not_start_is_refused() {
    let mut files = with_api("runtime: provided.al2023").with("src/bootstrap", "#!/bin/sh");
    assert_refused(&files, "src/bootstrap is not executable (run `chmod +x src/bootstrap`");
    files.insert("src/bootstrap", EntryKind::Executable, "#!/bin/sh");
    blueprint(&files);
    blueprint(&with_api("").with("src/bootstrap", "some text"));
}

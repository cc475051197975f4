//! Names that could mean two commits.

use driftless_engine::ports::Origin;

use crate::servers::daemon;
use crate::support::{clone, fails, git, history, isolated, open};

#[test]
fn a_name_of_both_a_tag_and_a_branch_is_refused_and_its_full_name_is_not() {
    isolated(async || {
        let (scratch, ids) = history(3);
        git(scratch.path(), "branch stable HEAD~2");
        git(scratch.path(), "tag stable HEAD~1");
        let (url, path) = (daemon(scratch.path()), scratch.path().display().to_string());
        let clones = [clone(&url, "--quiet"), clone(&path, "--no-tags --single-branch")];
        let repositories = [open(&url, None), open(&path, None), open(&clones[0], None), open(&clones[1], None)];
        for repository in repositories {
            fails(repository.resolve("stable").await, "both refs/tags/stable and refs/heads/stable");
            assert_eq!(repository.resolve("refs/heads/stable").await.unwrap().id, ids[0]);
            assert_eq!(repository.resolve("refs/tags/stable").await.unwrap().id, ids[1]);
        }
    });
}

#[test]
fn a_tag_that_is_named_like_a_commit_id_does_not_stand_in_for_it() {
    isolated(async || {
        let (scratch, ids) = history(3);
        git(scratch.path(), &format!("tag {} HEAD", ids[0].short()));
        git(scratch.path(), &format!("tag {} HEAD", ids[1]));
        fails(open(daemon(scratch.path()), None).resolve(ids[0].short()).await, "ambiguous");
        assert_eq!(open(daemon(scratch.path()), None).resolve(ids[1].as_str()).await.unwrap().id, ids[1]);
    });
}

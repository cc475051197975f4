use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use driftless_core::{CommitId, EntryKind, Lineage};
use driftless_engine::git::{Location, Repository, Scratch};
use driftless_engine::ports::Origin;
use tempfile::TempDir;

use crate::support::{clone, commit, fails, git, history, noise, open, text_at, tip};

#[test]
fn a_location_is_read_as_git_reads_it_and_never_shows_a_secret() {
    for (text, shown, is_remote) in [
        ("../shop", "../shop", false),
        ("./a:b", "./a:b", false),
        ("file:///srv/my%20shop", "/srv/my shop", false),
        (" git@example.com:team/shop.git\n", "git@example.com:team/shop.git", true),
        ("git@[::1]:shop.git", "git@[::1]:shop.git", true),
        ("ssh://git:hunter2@example.com:2222/shop", "ssh://git@example.com:2222/shop", true),
        ("https://me:hunter2@example.com/shop.git", "https://example.com/shop.git", true),
        ("https://me@corp.example:hunter2@example.com/@team/shop", "https://example.com/@team/shop", true),
        ("https://hunter2@example.com/shop.git", "https://example.com/shop.git", true),
    ] {
        let location = Location::parse(text).unwrap();
        assert_eq!((location.to_string().as_str(), matches!(location, Location::Remote(_))), (shown, is_remote));
        assert!(!format!("{location:?}").contains("hunter2"));
    }
    for text in [
        "https://me:hunter2/x@example.com/shop",
        "https://hunter2/x@example.com/shop",
        "https://hunter2#x@example.com/shop",
        "https://example.com/shop?token=hunter2",
        "me:hunter2@example.com/shop",
    ] {
        assert!(!fails(Location::parse(text), "not valid").contains("hunter2"));
    }
    fails(Location::parse("ftp://example.com/shop"), "over ftp://");
}

#[test]
fn scratch_commits_have_the_same_ids_every_time() {
    let [one, other] = [(); 2].map(|()| Scratch::new().unwrap());
    let first = commit(&one, "first");
    assert_eq!(first, commit(&other, "first"));
    one.write("more/file", "x").unwrap();
    one.remove("app.py").unwrap();
    one.commit("second").unwrap();
    assert_eq!(git(one.path(), "ls-tree -r --name-only HEAD"), "more/file");
    one.revert_to(&first, "revert").unwrap();
    assert_eq!(git(one.path(), &format!("diff {first}")) + &git(one.path(), "status --short"), "");
}

#[tokio::test]
async fn a_path_inside_a_checkout_or_a_linked_worktree_gives_its_prefix_and_branch() {
    let scratch = Scratch::new().unwrap();
    scratch.write("infra/shop/driftless.yaml", "").unwrap();
    let first = scratch.commit("first").unwrap();
    assert_eq!(scratch.open().unwrap().prefix(), "");
    assert_eq!(open(scratch.path().join("infra/shop"), None).prefix(), "infra/shop");

    let linked = TempDir::new().unwrap();
    git(scratch.path(), &format!("worktree add -b side {}", linked.path().display()));
    let repository = open(linked.path().join("infra"), None);
    let head = repository.head().await.unwrap();
    assert_eq!((repository.prefix(), head.branch.as_deref(), &head.commit.id), ("infra", Some("side"), &first));
    assert_eq!(repository.checked_out(), Some(head));
    assert!(repository.uncommitted().unwrap().is_empty());
}

#[tokio::test]
async fn the_branch_of_the_time_of_opening_is_followed_when_another_is_checked_out() {
    let (scratch, ids) = history(1);
    let repository = scratch.open().unwrap();
    scratch.branch("side").unwrap();
    let side = commit(&scratch, "side");
    assert_eq!(tip(&repository).await, ids[0]);
    assert_eq!(repository.checked_out().unwrap().commit.id, side);
}

#[tokio::test]
async fn a_bare_repository_follows_its_default_branch_and_has_no_working_tree() {
    let (scratch, ids) = history(2);
    let bare = clone(scratch.path().to_str().unwrap(), "--bare");
    let repository = open(bare.path(), None);
    assert_eq!(repository.head().await.unwrap().branch.as_deref(), Some("main"));
    assert_eq!(text_at(&repository, &ids[0]).await, "0");
    assert_eq!((repository.checked_out(), repository.uncommitted()), (None, Ok(vec![])));
    fails(repository.working_tree(), "no working tree");
}

#[tokio::test]
async fn what_cannot_be_followed_is_named() {
    let directory = TempDir::new().unwrap();
    let location = Location::Path(directory.path().into());
    fails(Repository::open(&location, None), "not in a git repository");
    git(directory.path(), "init --object-format=sha256");
    fails(Repository::open(&location, None), "SHA-256");

    let scratch = Scratch::new().unwrap();
    fails(scratch.open().unwrap().head().await, "no commits yet");
    commit(&scratch, "first");
    fails(open(scratch.path(), Some("mian")).head().await, "no branch `mian`");
}

#[tokio::test]
async fn changes_rise_on_a_commit_and_not_on_reads() {
    let (scratch, ids) = history(1);
    scratch.branch("team/main").unwrap();
    // Packing removes the branch's directory, so the next commit makes a new one.
    git(scratch.path(), "pack-refs --all");
    let repository = scratch.open().unwrap();
    let mut changes = repository.changes();
    text_at(&repository, &tip(&repository).await).await;
    repository.working_tree().unwrap();
    git(scratch.path(), "status");
    assert!(tokio::time::timeout(Duration::from_millis(200), changes.changed()).await.is_err());

    let mut seen = ids[0].clone();
    for _ in 0..3 {
        git(scratch.path(), "commit --allow-empty -m next");
        let committed = git(scratch.path(), "rev-parse HEAD");
        while seen.as_str() != committed {
            tokio::time::timeout(Duration::from_secs(30), changes.changed()).await.unwrap().unwrap();
            seen = tip(&repository).await;
        }
    }
}

#[tokio::test]
async fn revisions_resolve_as_in_git() {
    let (scratch, ids) = history(4);
    git(scratch.path(), "tag -a -m release v1 HEAD~1");
    git(scratch.path(), "tag 2027 HEAD~3");
    let repository = scratch.open().unwrap();
    for (revision, index) in [("HEAD", 3), ("main~2", 1), ("v1", 2), ("v1^", 1), ("2027", 0), (ids[1].short(), 1)] {
        assert_eq!(repository.resolve(revision).await.unwrap().id, ids[index], "{revision}");
    }
    for revision in ["nothing", "HEAD~9", "abcdef123", "", "a b"] {
        fails(repository.resolve(revision).await, "there is no revision");
    }
    let log = repository.log(&ids[2], 2).await.unwrap();
    assert_eq!(log.iter().map(|commit| commit.subject.as_str()).collect::<Vec<_>>(), ["2", "1"]);
}

#[tokio::test]
async fn an_ambiguous_prefix_lists_its_commits() {
    let (scratch, ids) = history(1500);
    let mut seen = HashMap::new();
    let (one, other) = ids.iter().find_map(|id| Some((seen.insert(&id.as_str()[..4], id)?, id))).unwrap();
    let error = fails(scratch.open().unwrap().resolve(&one.as_str()[..4]).await, "ambiguous");
    assert!(error.contains(one.short()) && error.contains(other.short()), "{error}");
}

#[tokio::test]
async fn lineage_tells_every_relation_apart() {
    let (scratch, ids) = history(4);
    scratch.reset_to(&ids[1]).unwrap();
    let rewritten = commit(&scratch, "rewritten");
    scratch.orphan().unwrap();
    let stranger = commit(&scratch, "stranger");
    let repository = scratch.open().unwrap();
    for (commit, other, expected) in [
        (&ids[3], &ids[3], Lineage::Same),
        (&ids[3], &ids[0], Lineage::Ahead(3)),
        (&ids[0], &ids[3], Lineage::Behind),
        (&rewritten, &ids[3], Lineage::Diverged),
        (&stranger, &ids[3], Lineage::Unrelated),
        (&ids[3], &CommitId::from("1".repeat(40)), Lineage::Unknown),
    ] {
        assert_eq!(repository.lineage(commit, other).await, Ok(expected));
    }
}

#[tokio::test]
async fn lineage_does_not_read_history_beyond_the_distance() {
    let scratch = Scratch::new().unwrap();
    let ids: Vec<_> = (0..40).map(|number| commit(&scratch, &number.to_string())).collect();
    scratch.reset_to(&ids[37]).unwrap();
    let rewritten = commit(&scratch, "rewritten");
    let (directory, name) = ids[20].as_str().split_at(2);
    fs::remove_file(scratch.path().join(".git/objects").join(directory).join(name)).unwrap();
    let repository = scratch.open().unwrap();
    assert_eq!(repository.lineage(&ids[39], &ids[35]).await, Ok(Lineage::Ahead(4)));
    assert_eq!(repository.lineage(&rewritten, &ids[39]).await, Ok(Lineage::Diverged));
}

#[tokio::test]
async fn a_commit_lists_by_name_and_follows_no_symlink() {
    let scratch = Scratch::new().unwrap();
    scratch.write("a/x", "x").unwrap();
    scratch.write("a.sh", "run").unwrap();
    scratch.make_executable("a.sh").unwrap();
    scratch.symlink("link", "a").unwrap();
    let files = scratch.open().unwrap().files(&scratch.commit("first").unwrap()).await.unwrap();
    let listed: Vec<_> = files.list("").unwrap().into_iter().map(|(name, entry)| (name, entry.kind)).collect();
    let kinds = [("a", EntryKind::Directory), ("a.sh", EntryKind::Executable), ("link", EntryKind::Symlink)];
    assert_eq!(listed, kinds.map(|(name, kind)| (name.to_owned(), kind)));
    assert_eq!((files.entry("link/x"), files.entry("a.sh/x")), (Ok(None), Ok(None)));
    assert_eq!((files.read("link").unwrap(), files.size("a.sh").unwrap()), (b"a".to_vec(), 3));
    assert_eq!(files.read("a").unwrap_err().to_string(), "cannot read a: it is a directory");
}

#[tokio::test]
async fn large_files_read_the_same_loose_packed_and_as_deltas() {
    let scratch = Scratch::new().unwrap();
    let contents = [noise(1, 5 << 20), [noise(1, 5 << 20), b"more".to_vec()].concat()];
    scratch.write("one", &contents[0]).unwrap();
    scratch.write("two", &contents[1]).unwrap();
    let commit = scratch.commit("large").unwrap();
    for repack in ["status", "repack -adf --window=0", "repack -adf"] {
        git(scratch.path(), repack);
        let files = scratch.open().unwrap().files(&commit).await.unwrap();
        assert!([files.read("one").unwrap(), files.read("two").unwrap()] == contents, "{repack}");
    }
}

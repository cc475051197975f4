use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use driftless_core::{CommitId, Lineage};
use driftless_engine::git::{Location, Options, Repository, Scratch};
use driftless_engine::ports::Origin;

use crate::servers::{Http, daemon};
use crate::support::{commit, fails, files_under, git, history, home, isolated, open, text_at, tip};

fn cached(extension: &str) -> Vec<PathBuf> {
    files_under(&home("cache"))
        .into_iter()
        .filter(|file| file.extension().is_some_and(|own| own == extension))
        .collect()
}

fn mirror() -> PathBuf {
    cached("lock")[0].with_extension("")
}

#[test]
fn the_default_branch_is_followed_and_an_idle_poll_fetches_nothing() {
    isolated(async || {
        let (scratch, ids) = history(100);
        git(scratch.path(), "branch -m trunk");
        let server = Http::plain(scratch.path(), "");
        let repository = open(&server.url, None);
        let head = repository.head().await.unwrap();
        assert_eq!((head.branch.as_deref(), &head.commit.id), (Some("trunk"), &ids[99]));
        assert_eq!(git(&mirror(), "rev-list --count HEAD"), "1");
        assert_eq!(mirror().metadata().unwrap().permissions().mode() & 0o777, 0o700);

        server.requests();
        assert_eq!(tip(&repository).await, ids[99]);
        assert_eq!(server.requests(), ["GET /shop.git/info/refs?service=git-upload-pack 200"]);

        let next = commit(&scratch, "next");
        assert_eq!(text_at(&repository, &tip(&repository).await).await, "next");
        server.requests();
        assert_eq!(repository.lineage(&next, &ids[99]).await, Ok(Lineage::Ahead(1)));
        assert!(server.requests().is_empty());
        assert_eq!(repository.log(&next, 80).await.unwrap().len(), 80);
        assert_eq!(repository.log(&next, 500).await.unwrap().len(), 101);
    });
}

#[test]
fn a_force_push_is_followed_and_told_from_an_unrelated_history() {
    isolated(async || {
        for over_http in [false, true] {
            let (scratch, ids) = history(100);
            let server = Http::plain(scratch.path(), "");
            let repository = open(if over_http { server.url.clone() } else { daemon(scratch.path()) }, Some("main"));
            assert_eq!(tip(&repository).await, ids[99]);
            scratch.reset_to(&ids[90]).unwrap();
            let rewritten = commit(&scratch, "rewritten");
            assert_eq!(tip(&repository).await, rewritten);
            assert_eq!(repository.lineage(&rewritten, &ids[99]).await, Ok(Lineage::Diverged));

            scratch.reset_to(&ids[50]).unwrap();
            assert_eq!(tip(&repository).await, ids[50]);
            assert_eq!(repository.lineage(&ids[50], &rewritten).await, Ok(Lineage::Behind));

            scratch.orphan().unwrap();
            let stranger = commit(&scratch, "stranger");
            assert_eq!(tip(&repository).await, stranger);
            assert_eq!(repository.lineage(&stranger, &ids[50]).await, Ok(Lineage::Unrelated));
            assert_eq!(repository.lineage(&stranger, &CommitId::from("1".repeat(40))).await, Ok(Lineage::Unknown));
        }
    });
}

#[test]
fn a_branch_from_before_the_mirror_began_can_be_merged() {
    isolated(async || {
        let (scratch, ids) = history(300);
        let server = Http::plain(scratch.path(), "");
        let repository = open(&server.url, None);
        assert_eq!(repository.log(&tip(&repository).await, 50).await.unwrap().len(), 50);
        scratch.branch("old").unwrap();
        scratch.reset_to(&ids[100]).unwrap();
        scratch.write("other.py", "").unwrap();
        scratch.commit("other").unwrap();
        scratch.branch("main").unwrap();
        git(scratch.path(), "merge old");
        let merge = tip(&repository).await;
        assert_eq!(repository.lineage(&merge, &ids[299]).await, Ok(Lineage::Ahead(2)));
        assert_eq!(repository.lineage(&ids[299], &ids[50]).await, Ok(Lineage::Ahead(249)));
        git(&mirror(), "fsck --strict");
    });
}

#[test]
fn other_branches_and_tags_are_fetched_when_they_are_named() {
    isolated(async || {
        let (scratch, ids) = history(3);
        git(scratch.path(), "tag -a -m release v1 HEAD~1");
        let repository = open(daemon(scratch.path()), Some("main"));
        assert_eq!(repository.resolve("HEAD~2").await.unwrap().id, ids[0]);
        assert_eq!(repository.resolve("v1").await.unwrap().id, ids[1]);
        scratch.branch("hotfix").unwrap();
        for text in ["first fix", "second fix"] {
            let fix = commit(&scratch, text);
            assert_eq!(repository.resolve("hotfix").await.unwrap().id, fix);
        }
        let fix = commit(&scratch, "third fix");
        assert_eq!(repository.resolve(fix.short()).await.unwrap().id, fix);
        assert_eq!(tip(&repository).await, ids[2]);
        fails(repository.resolve("hotfax").await, "no revision `hotfax`");
    });
}

#[test]
fn what_was_fetched_outlives_the_server_for_the_same_tenant_only() {
    isolated(async || {
        let (scratch, ids) = history(2);
        let url = daemon(scratch.path());
        assert_eq!(open(&url, None).last_head().await, None);
        let head = open(&url, None).head().await.unwrap();
        drop(scratch);

        let later = open(&url, None);
        fails(later.head().await, "cannot fetch from git://");
        assert_eq!(later.last_head().await, Some(head));
        assert_eq!(later.resolve(ids[1].short()).await.unwrap().id, ids[1]);
        assert_eq!(text_at(&later, &ids[1]).await, "1");
        let options = Options { tenant: Some("other".into()), ..Options::default() };
        let other = Repository::open_with(&Location::parse(&url).unwrap(), None, options).unwrap();
        assert_eq!(other.last_head().await, None);
    });
}

#[test]
fn a_remote_that_cannot_be_followed_is_named() {
    isolated(async || {
        let scratch = Scratch::new().unwrap();
        let url = daemon(scratch.path());
        fails(open(&url, None).head().await, "no branches yet");
        commit(&scratch, "first");
        fails(open(&url, Some("mian")).head().await, "--branch: main");
        scratch.remove(".git").unwrap();
        for command in ["init --object-format=sha256", "commit --allow-empty -m first"] {
            git(scratch.path(), command);
        }
        fails(open(&url, None).head().await, "SHA-256");
    });
}

#[test]
fn followers_that_share_a_mirror_take_turns() {
    isolated(async || {
        let (scratch, _) = history(1);
        let url = daemon(scratch.path());
        let followers: Vec<_> = (0..6).map(|_| open(&url, None)).collect();
        for round in 0..4 {
            let next = commit(&scratch, &format!("round {round}"));
            assert_eq!(futures::future::join_all(followers.iter().map(tip)).await, vec![next; 6]);
        }
        assert_eq!(cached("pack").len(), 4);
    });
}

#[test]
fn packs_are_merged_and_what_is_in_use_stays_readable() {
    isolated(async || {
        let (scratch, ids) = history(70);
        let repository = open(daemon(scratch.path()), None);
        let early = repository.files(&tip(&repository).await).await.unwrap();
        let dropped = commit(&scratch, "dropped");
        tip(&repository).await;
        scratch.reset_to(&ids[69]).unwrap();
        for round in 0..50 {
            assert_eq!(commit(&scratch, &format!("round {round}")), tip(&repository).await);
        }
        let head = tip(&repository).await;
        assert_eq!(cached("pack").len(), 1);
        git(&mirror(), "fsck --strict");
        assert_eq!(early.read("app.py").unwrap(), b"69");
        assert_eq!(repository.lineage(&head, &dropped).await, Ok(Lineage::Diverged));
        assert_eq!(git(&mirror(), "rev-list --count HEAD"), "51");
        assert_eq!(repository.lineage(&head, &ids[0]).await, Ok(Lineage::Ahead(119)));
    });
}

#[test]
fn a_mirror_recovers_from_a_crash_and_from_being_damaged_or_deleted() {
    isolated(async || {
        let (scratch, _) = history(3);
        let repository = open(daemon(scratch.path()), None);
        tip(&repository).await;
        let mirror = mirror();
        let leftovers =
            ["shallow.lock", "refs/heads/main.lock", "objects/pack/pack_git2_0a"].map(|name| mirror.join(name));
        let accidents: [&dyn Fn(); 3] = [
            &|| leftovers.iter().for_each(|file| fs::write(file, "").unwrap()),
            &|| fs::remove_dir_all(mirror.join("objects/pack")).unwrap(),
            &|| fs::remove_dir_all(home("cache")).unwrap(),
        ];
        for (round, accident) in accidents.iter().enumerate() {
            accident();
            assert_eq!(commit(&scratch, &format!("round {round}")), tip(&repository).await);
            assert!(!leftovers.iter().any(|file| file.exists()));
        }
    });
}

#[test]
fn a_mirror_that_nobody_has_used_for_a_month_is_removed() {
    isolated(async || {
        let (scratch, _) = history(1);
        let url = daemon(scratch.path());
        tip(&open(&url, None)).await;
        for (days, stays) in [(29, true), (31, false)] {
            let used = SystemTime::now() - Duration::from_hours(24 * days);
            fs::File::open(&cached("lock")[0]).unwrap().set_modified(used).unwrap();
            open(&url, Some("other"));
            assert_eq!(mirror().exists(), stays);
        }
    });
}

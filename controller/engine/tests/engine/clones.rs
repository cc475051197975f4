//! Clones as CI systems make them.

use driftless_core::Lineage;
use driftless_engine::ports::Origin;

use crate::servers::{Http, Sshd, basic, daemon, keygen};
use crate::support::{clone, commit, fails, git, history, isolated, open, text_at, tip, write_home};

#[tokio::test]
async fn a_detached_checkout_follows_head_unless_a_branch_is_named() {
    let (scratch, ids) = history(3);
    let checkout = clone(scratch.path().to_str().unwrap(), "-q");
    git(checkout.path(), "checkout --detach HEAD~1");
    git(checkout.path(), "branch -D main");
    let head = open(checkout.path(), None).head().await.unwrap();
    assert_eq!((head.branch, &head.commit.id), (None, &ids[1]));
    assert_eq!(tip(&open(checkout.path(), Some("main"))).await, ids[2]);

    git(checkout.path(), "update-ref -d refs/remotes/origin/main");
    let next = commit(&scratch, "next");
    assert_eq!(tip(&open(checkout.path(), Some("main"))).await, next);
}

#[tokio::test]
async fn a_local_branch_that_a_reused_workspace_left_behind_is_passed_over() {
    let (scratch, _) = history(1);
    let checkout = clone(scratch.path().to_str().unwrap(), "-q");
    let next = commit(&scratch, "next");
    git(checkout.path(), "fetch");
    git(checkout.path(), "checkout --detach origin/main");
    assert_eq!(tip(&open(checkout.path(), Some("main"))).await, next);
}

#[test]
fn a_shallow_clone_is_deepened_as_far_as_a_question_needs_over_every_transport() {
    isolated(async || {
        let (scratch, ids) = history(1200);
        scratch.branch("hotfix").unwrap();
        let hotfix = commit(&scratch, "hotfix");
        scratch.branch("main").unwrap();
        let (file, http) = (format!("file://{}", scratch.path().display()), Http::plain(scratch.path(), ""));
        let ssh = Sshd::start(scratch.path(), &keygen(".ssh/id_ed25519", "ed25519", ""));
        write_home(".ssh/known_hosts", &ssh.ed25519);
        for url in [&daemon(scratch.path()), &http.url, &ssh.url, &file] {
            let checkout = clone(&file, "--depth=1");
            git(checkout.path(), &format!("remote set-url origin {url}"));
            let depth = || git(checkout.path(), "rev-list --count HEAD").parse::<usize>().unwrap();
            let refs = git(checkout.path(), "show-ref");
            let repository = open(checkout.path(), None);
            assert_eq!(text_at(&repository, &tip(&repository).await).await, "1199");
            assert_eq!((repository.log(&ids[1199], 5).await.unwrap().len(), depth()), (1, 1));

            assert_eq!(repository.lineage(&ids[1199], &ids[1190]).await, Ok(Lineage::Ahead(9)), "{url}");
            assert_eq!(depth(), if *url == file { 1200 } else { 64 });
            assert_eq!(repository.resolve("HEAD~100").await.unwrap().id, ids[1099], "{url}");
            assert_eq!(repository.resolve("hotfix").await.unwrap().id, hotfix, "{url}");
            assert_eq!(text_at(&repository, &ids[0]).await, "0");
            assert_eq!((depth(), git(checkout.path(), "show-ref")), (1200, refs));
            git(checkout.path(), "fsck --strict");
        }
    });
}

#[test]
fn deepening_sends_the_header_that_ci_left_in_the_clone() {
    isolated(async || {
        let (scratch, ids) = history(5);
        let server = Http::plain(scratch.path(), &basic("ci:hunter2"));
        let checkout = clone(&server.url_as("ci:hunter2"), "--depth=1");
        git(checkout.path(), &format!("remote set-url origin {}", server.url));
        git(checkout.path(), "checkout --detach");
        let repository = open(checkout.path(), None);
        // A remote that cannot be asked must not pass for a commit that does not exist.
        fails(repository.lineage(&ids[4], &ids[0]).await, "asks for credentials");

        let mut config = git2::Config::open(&checkout.path().join(".git/config")).unwrap();
        let header = format!("AUTHORIZATION: {}", basic("ci:hunter2"));
        config.set_str(&format!("http.http://{}/.extraheader", server.host), &header).unwrap();
        assert_eq!(repository.lineage(&ids[4], &ids[0]).await, Ok(Lineage::Ahead(4)));
    });
}

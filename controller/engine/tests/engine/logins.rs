use std::fs;
use std::process::Command;

use driftless_engine::git::{Credentials, Location, Options, Repository};
use driftless_engine::ports::Origin;

use crate::servers::{Agent, Http, Sshd, basic, keygen};
use crate::support::{fails, files_under, history, home, isolated, open, run, tip, write_home};

fn open_with(url: &str, credentials: Credentials) -> Repository {
    let options = Options { credentials: Some(credentials), ..Options::default() };
    Repository::open_with(&Location::parse(url).unwrap(), None, options).unwrap()
}

#[test]
fn a_password_in_the_url_is_used_once_and_reaches_neither_disk_nor_an_error() {
    isolated(async || {
        let (scratch, ids) = history(1);
        let server = Http::plain(scratch.path(), &basic("me:hunter2/@"));
        assert_eq!(tip(&open(server.url_as("me:hunter2%2F%40"), None)).await, ids[0]);
        for file in files_under(&home("cache")) {
            assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains("hunter2"), "{file:?}");
        }
        server.requests();
        let wrong = fails(open(server.url_as("me:hunter2"), None).head().await, "did not accept the given password");
        assert_eq!(server.requests().len(), 2);
        let missing = fails(open(server.url_as("me:hunter2%2F%40") + "x", None).head().await, "404");
        assert!(!(wrong + &missing).contains("hunter2"));
    });
}

#[test]
fn a_token_may_stand_alone_in_the_url_or_come_from_instead_of() {
    isolated(async || {
        let (scratch, ids) = history(1);
        let server = Http::plain(scratch.path(), &basic("token:"));
        assert_eq!(tip(&open(server.url_as("token"), None)).await, ids[0]);
        write_home(".gitconfig", format!("[url \"http://token@{}/\"]\ninsteadOf = git@localhost:team/", server.host));
        assert_eq!(tip(&open("git@localhost:team/shop.git", None)).await, ids[0]);
    });
}

#[test]
fn credential_helpers_are_asked_in_turn_unless_credentials_are_given() {
    isolated(async || {
        let (scratch, ids) = history(1);
        let server = Http::plain(scratch.path(), &basic("me:hunter2"));
        fails(open(&server.url, None).head().await, "asks for credentials");
        write_home(".git-credentials", format!("http://me:hunter2@{}\n", server.host));
        let wrong = "\"!echo username=me; echo password=wrong; true\"";
        let config = format!(
            "[credential]\nhelper = {wrong}\n[credential \"http://{}\"]\nhelper =\nhelper = !false\nhelper = store\n",
            server.host
        );
        write_home(".gitconfig", config);
        assert_eq!(tip(&open(&server.url, None)).await, ids[0]);

        let given = |password: &str| Credentials::Password { user: "me".into(), password: password.into() };
        fails(open_with(&server.url, given("wrong")).head().await, "did not accept");
        write_home(".gitconfig", format!("[credential]\nhelper = {wrong}"));
        fails(open(&server.url, None).head().await, "did not accept the credential helper's password");
        assert_eq!(tip(&open_with(&server.url, given("hunter2"))).await, ids[0]);
    });
}

#[test]
fn netrc_gives_a_host_its_password_unless_credentials_are_given() {
    isolated(async || {
        let (scratch, ids) = history(1);
        let server = Http::plain(scratch.path(), &basic("me:hunter2"));
        let other = "machine other.example login me password wrong\r\n";
        for entry in ["machine 127.0.0.1", "default"] {
            write_home(".netrc", format!("{other}{entry}\r\n  login me\r\n  password hunter2\r\n"));
            assert_eq!(tip(&open(&server.url, None)).await, ids[0]);
        }
        fails(open_with(&server.url, Credentials::Anonymous).head().await, "there are none");
        fails(open(server.url_as("you"), None).head().await, "did not accept the given password or token\n");
        write_home(".netrc", other);
        fails(open(&server.url, None).head().await, "there are none");
        write_home(".netrc", other.replace("other.example", "127.0.0.1"));
        fails(open(&server.url, None).head().await, "did not accept the password in ~/.netrc");
    });
}

#[test]
fn a_private_certificate_is_refused_until_git_is_told_to_trust_it() {
    isolated(async || {
        let (scratch, ids) = history(1);
        let server = Http::tls(scratch.path(), &basic("me:hunter2"));
        let repository = open(server.url_as("me:hunter2"), None);
        fails(repository.head().await, "http.sslCAInfo");
        assert!(server.requests().is_empty());
        write_home(".gitconfig", "[http]\nsslCAInfo = ~/ca.pem");
        assert_eq!(tip(&repository).await, ids[0]);
    });
}

#[test]
fn an_authority_for_one_url_is_refused_where_the_process_has_other_repositories() {
    isolated(async || {
        let (scratch, ids) = history(1);
        let server = Http::tls(scratch.path(), "");
        write_home(".gitconfig", format!("[http \"{}\"]\nsslCAInfo = ~/ca.pem", server.url));
        let options = Options { tenant: Some("shop".into()), ..Options::default() };
        let shared = Repository::open_with(&Location::parse(&server.url).unwrap(), None, options).unwrap();
        fails(shared.head().await, "every repository of this process");
        assert_eq!(tip(&open(&server.url, None)).await, ids[0]);
    });
}

#[test]
fn requests_go_through_the_configured_proxy() {
    isolated(async || {
        let (scratch, ids) = history(1);
        let (server, proxy) = (Http::tls(scratch.path(), ""), Http::plain(scratch.path(), ""));
        write_home(".gitconfig", format!("[http]\nsslCAInfo = ~/ca.pem\nproxy = {}", proxy.host));
        assert_eq!(tip(&open(&server.url, None)).await, ids[0]);
        assert_eq!(proxy.requests()[0], format!("CONNECT {} 200", server.host));
    });
}

#[test]
fn a_redirect_to_another_host_is_not_followed() {
    isolated(async || {
        let (scratch, _) = history(1);
        let server = Http::plain(scratch.path(), &basic("me:hunter2"));
        fails(open(server.url_as("me:hunter2").replace("shop", "moved"), None).head().await, "redirects to");
        assert!(server.requests().iter().all(|request| request.contains("moved")));
    });
}

#[test]
fn only_a_host_with_its_known_key_is_trusted() {
    isolated(async || {
        let (scratch, ids) = history(1);
        let server = Sshd::start(scratch.path(), &keygen(".ssh/id_ed25519", "ed25519", ""));
        let repository = open(&server.url, None);
        fails(repository.head().await, &format!("ssh-keyscan -p {} 127.0.0.1", server.port));
        write_home(".ssh/known_hosts", format!("[127.0.0.1]:{} {}\n", server.port, keygen("old", "ed25519", "")));
        fails(repository.head().await, "has changed");
        write_home(".ssh/known_hosts", format!("{0}@revoked {0}", server.ed25519));
        fails(repository.head().await, "is revoked");

        let both = server.ed25519.clone() + &server.ecdsa;
        let authority = format!("# hosts\n\n@cert-authority * {}\n{}", keygen("ca", "ed25519", ""), server.ed25519);
        for known in [&server.ecdsa, &both.replace("127.0.0.1", "127.*"), &authority, &server.ed25519] {
            write_home(".ssh/known_hosts", known);
            assert_eq!(tip(&repository).await, ids[0]);
        }
        run(Command::new("ssh-keygen").args(["-H", "-f"]).arg(home(".ssh/known_hosts")));
        assert_eq!(tip(&repository).await, ids[0]);
    });
}

#[test]
fn each_key_is_tried_once_past_a_dead_agent_and_a_locked_key() {
    isolated(async || {
        let (scratch, ids) = history(1);
        let server = Sshd::start(scratch.path(), &keygen("right", "rsa", ""));
        write_home(".ssh/known_hosts", &server.ed25519);
        keygen(".ssh/id_ed25519", "ed25519", "passphrase");
        keygen(".ssh/id_ecdsa", "ecdsa", "");
        let repository = open(&server.url, None);
        let error = fails(repository.head().await, "did not accept ssh-agent, nor ");
        assert!(error.contains("id_ed25519") && error.contains("id_ecdsa"), "{error}");

        fs::copy(home("right"), home(".ssh/id_rsa")).unwrap();
        assert_eq!(tip(&repository).await, ids[0]);
        fs::remove_file(home(".ssh/id_rsa")).unwrap();
        let _agent = Agent::holding("right");
        assert_eq!(tip(&repository).await, ids[0]);
    });
}

#[test]
fn ssh_config_gives_an_alias_its_host_port_user_and_key() {
    isolated(async || {
        let (scratch, ids) = history(1);
        let server = Sshd::start(scratch.path(), &keygen(".ssh/deploy", "ed25519", ""));
        write_home("hosts", server.ed25519.clone() + &server.ecdsa);
        let Sshd { port, user, .. } = &server;
        let config = format!(
            "Host localhost\n  HostName 127.0.0.1\n  Port {port}\n  IdentityFile ~/.ssh/deploy\n  Novel yes\n\
             Match host other\n  User nobody\nHost *\n  User {user}\n  UserKnownHostsFile ~/hosts\n"
        );
        write_home(".ssh/config", &config);
        let repository = open(format!("localhost:{}", scratch.path().display()), None);
        assert_eq!(tip(&repository).await, ids[0]);
        for proxy in ["ProxyJump localhost", "ProxyCommand nc %h %p"] {
            write_home(".ssh/config", format!("{config}  {proxy}\n"));
            fails(repository.head().await, "a ProxyJump or ProxyCommand, which is not supported");
        }
    });
}

#[test]
fn a_given_key_and_known_hosts_stand_in_for_the_users_own() {
    isolated(async || {
        let (scratch, ids) = history(1);
        let server = Sshd::start(scratch.path(), &keygen("key", "ed25519", "passphrase"));
        let given = |known_hosts: &str| Credentials::Key {
            private_key: fs::read_to_string(home("key")).unwrap().trim().into(),
            passphrase: Some("passphrase".into()),
            known_hosts: known_hosts.into(),
        };
        let both = server.ed25519.clone() + &server.ecdsa;
        assert_eq!(tip(&open_with(&server.url, given(&both))).await, ids[0]);
        write_home(".ssh/known_hosts", &both);
        fails(open_with(&server.url, given("")).head().await, "not a known host");
    });
}

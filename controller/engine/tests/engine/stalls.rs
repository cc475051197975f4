//! A server that never finishes what it is saying.

use std::io::{Write, copy};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use driftless_engine::git::{Location, Options, Repository};
use driftless_engine::ports::Origin;

use crate::servers::daemon;
use crate::support::{commit, fails, history, isolated, tip};

/// Stands before a git daemon. While it `drips`, it sends the bytes of a packet one at a time, and passes nothing on.
#[derive(Default)]
struct Relay {
    drips: AtomicBool,
    connections: AtomicUsize,
}

impl Relay {
    /// The daemon's URL, by way of the relay.
    fn start(self: Arc<Self>, url: &str) -> String {
        let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), url.split('/').nth(2).unwrap().to_owned());
        let url = url.replacen(&target, &listener.local_addr().unwrap().to_string(), 1);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                self.connections.fetch_add(1, Ordering::Relaxed);
                if self.drips.load(Ordering::Relaxed) {
                    thread::spawn(move || drip(client));
                    continue;
                }
                let server = TcpStream::connect(&target).unwrap();
                for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
                {
                    thread::spawn(move || drop((copy(&mut from, &mut to), to.shutdown(Shutdown::Write))));
                }
            }
        });
        url
    }
}

fn drip(mut client: TcpStream) -> std::io::Result<()> {
    loop {
        client.write_all(b"e")?;
        thread::sleep(Duration::from_millis(100));
    }
}

#[test]
fn a_server_that_drips_is_given_up_holds_up_no_other_request_and_is_followed_once_it_recovers() {
    isolated(async || {
        let ((scratch, ids), relay) = (history(2), Arc::<Relay>::default());
        let location = Location::parse(&relay.clone().start(&daemon(scratch.path()))).unwrap();
        let options = Options { stall_timeout: Some(Duration::from_secs(5)), ..Options::default() };
        let repository = Repository::open_with(&location, None, options).unwrap();
        assert_eq!(tip(&repository).await, ids[1]);

        relay.drips.store(true, Ordering::Relaxed);
        fails(repository.head().await, "no progress");
        fails(repository.resolve("stable").await, "no progress");
        assert_eq!(relay.connections.load(Ordering::Relaxed), 2);

        relay.drips.store(false, Ordering::Relaxed);
        assert_eq!(commit(&scratch, "next"), tip(&repository).await);
    });
}

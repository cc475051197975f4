//! Serves a bounded number of connections, so that idle clients cannot use up the files that deploys need.

use std::collections::VecDeque;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// Half of the smallest usual limit on open files, which is that of macOS.
const MOST_CONNECTIONS: usize = 128;

pub async fn serve(mut listener: TcpListener, router: Router) {
    let mut open = VecDeque::<JoinHandle<_>>::new();
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        // Or the last piece of a scrape waits for the one before it to be acknowledged.
        drop(stream.set_nodelay(true));
        open.retain(|connection| !connection.is_finished());
        // The oldest makes room, so that a probe is answered however many others have stalled.
        if open.len() >= MOST_CONNECTIONS
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
            drop(oldest.await);
        }
        // With a timer, hyper closes a connection that has sent no request for 30 seconds.
        let (io, service) = (TokioIo::new(stream), TowerToHyperService::new(router.clone()));
        open.push_back(tokio::spawn(http1::Builder::new().timer(TokioTimer::new()).serve_connection(io, service)));
    }
}

//! The endpoints. None of them changes what is deployed.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{RawQuery, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use jiff::Timestamp;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{Board, Hook, Metrics, connections, page};
use crate::render::status::Report;
use crate::{Failure, Result};

#[derive(Clone)]
pub struct Site {
    pub board: Arc<Board>,
    pub metrics: Arc<Metrics>,
    pub hook: Option<Hook>,
    /// A cluster may have no Environment, and a replica that stands by follows none.
    pub may_be_empty: bool,
    pub shutdown: CancellationToken,
}

impl Site {
    /// Serves until the process ends, so that it stays healthy while leases are given back.
    pub async fn open(self, address: &str) -> Result<SocketAddr> {
        let refused =
            |error| Failure::new(format!("cannot listen on {address}: {error}"), "name another with --listen");
        let listener = TcpListener::bind(address).await.map_err(refused)?;
        let bound = listener.local_addr().map_err(refused)?;
        let mut router = Router::new()
            .route("/", get(status_page))
            .route("/page.css", get(async || ([(CONTENT_TYPE, "text/css")], page::STYLE)))
            .route("/page.js", get(async || ([(CONTENT_TYPE, "text/javascript")], page::SCRIPT)))
            .route("/healthz", get(liveness))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics))
            .route("/api/v1/status", get(status));
        if let Some(hook) = self.hook.clone() {
            let receive = async move |headers: HeaderMap, body: Body| hook.receive(&headers, body).await;
            router = router.route("/hooks/git", post(receive));
        }
        tokio::spawn(connections::serve(listener, router.with_state(self)));
        Ok(bound)
    }
}

async fn liveness(State(site): State<Site>) -> (StatusCode, &'static str) {
    match site.board.is_alive() {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "the task of every environment has crashed\n"),
    }
}

async fn readiness(State(site): State<Site>) -> (StatusCode, &'static str) {
    if site.shutdown.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else if !site.may_be_empty && site.board.statuses().is_empty() {
        (StatusCode::SERVICE_UNAVAILABLE, "no environment has been looked at yet\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}

async fn metrics(State(site): State<Site>) -> Response {
    let (pieces, mut received) = mpsc::channel(1);
    // Not in the pool for blocking work, which readers that stall could use up.
    let scraping = std::thread::Builder::new().spawn(move || {
        let send = |piece| drop(pieces.blocking_send(piece));
        if let Err(error) = site.metrics.scrape(&site.board.statuses(), |piece| send(Ok(piece))) {
            send(Err(error));
        }
    });
    if let Err(error) = scraping {
        return (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response();
    }
    let body = Body::from_stream(futures::stream::poll_fn(move |context| received.poll_recv(context)));
    ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], body).into_response()
}

async fn status(State(site): State<Site>) -> Response {
    Json(Report::new(site.board.statuses().iter().map(Arc::as_ref))).into_response()
}

async fn status_page(State(site): State<Site>, RawQuery(query): RawQuery) -> Response {
    let query = query.unwrap_or_default();
    let (_, filter) = url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "q").unwrap_or_default();
    match page::render(&site.board.statuses(), &filter, Timestamp::now()) {
        Ok(html) => {
            ([(CONTENT_SECURITY_POLICY, page::POLICY), (CACHE_CONTROL, "no-store")], Html(html)).into_response()
        }
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

//! The endpoints. None of them changes anything.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::{Board, Metrics};
use crate::render::status::Report;
use crate::{Failure, Result};

#[derive(Clone)]
pub struct Site {
    pub board: Arc<Board>,
    pub metrics: Arc<Metrics>,
    pub shutdown: CancellationToken,
}

impl Site {
    /// Serves until the process ends, so that it stays healthy while leases are given back.
    pub async fn open(self, address: &str) -> Result<SocketAddr> {
        let refused =
            |error| Failure::new(format!("cannot listen on {address}: {error}"), "name another with --listen");
        let listener = TcpListener::bind(address).await.map_err(refused)?;
        let bound = listener.local_addr().map_err(refused)?;
        let router = Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics))
            .route("/api/v1/status", get(status))
            .with_state(self);
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok(bound)
    }
}

async fn readiness(State(site): State<Site>) -> (StatusCode, &'static str) {
    if site.shutdown.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else if site.board.statuses().is_empty() {
        (StatusCode::SERVICE_UNAVAILABLE, "no environment has been looked at yet\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}

async fn metrics(State(site): State<Site>) -> Response {
    match site.metrics.scrape(&site.board.statuses()) {
        Ok(text) => ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

async fn status(State(site): State<Site>) -> Response {
    Json(Report::new(site.board.statuses().iter().map(Arc::as_ref))).into_response()
}

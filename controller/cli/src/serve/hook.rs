//! `POST /hooks/git`. All that it can do is have git asked sooner, so nothing in the body is believed.

use std::path::Path;
use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use driftless_core::Secret;
use driftless_core::notify::signature;
use driftless_engine::Engine;
use subtle::ConstantTimeEq;

use crate::{Failure, Result};

/// The most that GitHub sends.
pub const LONGEST_BODY: usize = 25 << 20;

#[derive(Clone)]
pub struct Hook {
    secret: Secret,
    engine: Arc<Engine>,
}

impl Hook {
    pub fn new(secret_file: &Path, engine: Arc<Engine>) -> Result<Self> {
        let refuse = |why: &dyn std::fmt::Display| {
            let message = format!("cannot use the webhook secret in {}: {why}", secret_file.display());
            Failure::usage(message, "put the secret that the forge has in that file")
        };
        match std::fs::read_to_string(secret_file)
            .map_err(|error| refuse(&error))?
            .trim_start_matches('\u{feff}')
            .trim()
        {
            "" => Err(refuse(&"the file is empty")),
            secret => Ok(Self { secret: secret.into(), engine }),
        }
    }

    pub fn receive(&self, headers: &HeaderMap, body: &[u8]) -> (StatusCode, &'static str) {
        let signed = signature(&self.secret, body);
        let proofs = [
            ("x-hub-signature-256", &*format!("sha256={signed}")),
            ("x-gitea-signature", &signed),
            ("x-gitlab-token", self.secret.expose()),
        ]
        .map(|(name, right)| headers.get(name).is_some_and(|given| given.as_bytes().ct_eq(right.as_bytes()).into()));
        if !proofs.contains(&true) {
            return (StatusCode::UNAUTHORIZED, "the signature is missing or wrong\n");
        }
        self.engine.pushed();
        (StatusCode::ACCEPTED, "fetching\n")
    }
}

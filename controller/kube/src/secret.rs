//! Secrets are read by name and never watched, so the controller needs no right to list them.

use std::collections::BTreeMap;
use std::fmt::Display;

use driftless_core::report::{Problem, Reason};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};

pub async fn read_secret(client: &Client, namespace: &str, name: &str) -> Result<BTreeMap<String, String>, Problem> {
    let secret = Api::<Secret>::namespaced(client.clone(), namespace).get_opt(name).await;
    let secret = secret.map_err(|error| unusable(namespace, name, &format_args!("cannot be read: {error}")))?;
    let data = secret.ok_or_else(|| unusable(namespace, name, &"does not exist"))?.data.unwrap_or_default();
    // A value that was made with `echo` ends in a line break.
    let text = |value: &ByteString| String::from_utf8_lossy(&value.0).trim_end_matches(['\r', '\n']).to_owned();
    Ok(data.into_iter().map(|(key, value)| (key, text(&value))).collect())
}

pub fn unusable(namespace: &str, name: &str, why: &dyn Display) -> Problem {
    Problem::new(Reason::Git, format!("the Secret {namespace}/{name} {why}"))
}

//! An HTTP client for URLs that come from a repository or a resource.

use std::error::Error as _;

use driftless_core::network::{LinkLocal, refuse_link_local};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Url};

/// For `url` alone. It follows no redirect, and connects only to the addresses that it has checked.
pub(crate) fn guarded_client(url: &str) -> Result<ClientBuilder, LinkLocal> {
    // A host that is an address is never looked up.
    let literal = Url::parse(url).ok().and_then(|url| url.host_str()?.trim_matches(['[', ']']).parse().ok());
    refuse_link_local(literal)?;
    Ok(Client::builder().redirect(Policy::none()).dns_resolver(Checked))
}

pub(crate) fn has_refused(error: &reqwest::Error) -> bool {
    std::iter::successors(error.source(), |&cause| cause.source()).any(|cause| cause.is::<LinkLocal>())
}

struct Checked;

impl Resolve for Checked {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            refuse_link_local(found.iter().map(|address| address.ip()))?;
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::guarded_client;

    /// No client is built, so nothing can be sent.
    #[test]
    fn link_local_literal_is_refused_however_it_is_spelt() {
        for url in ["http://169.254.0.1/", "https://user@0xa9fe0001:8443/", "http://2851995649", "http://[fe80::1]/"] {
            assert!(guarded_client(url).is_err(), "{url}");
        }
        assert!(guarded_client("http://127.0.0.1:8080/").is_ok());
    }
}

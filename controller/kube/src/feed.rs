//! One poll of a repository, for all the Environments of a namespace that follow the same branch with the same Secret.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use driftless_core::network::refuse_link_local;
use driftless_core::report::{Problem, Reason};
use driftless_engine::git::{self, Address, Credentials, Location, Repository};
use driftless_engine::ports::{Head, Origin, OriginError};
use driftless_engine::{Schedule, catch_panic};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::resource::Source;
use crate::secret::{Secrets, unusable};

/// What the latest poll found.
#[derive(Clone)]
pub struct Fetched {
    /// The repository, and its head as it was last fetched. It is another repository when the credentials change.
    pub known: Option<(Arc<dyn Origin>, Head)>,
    /// Why that may be out of date.
    pub problem: Option<Problem>,
}

impl PartialEq for Fetched {
    fn eq(&self, other: &Self) -> bool {
        let identity = |it: &Self| it.known.as_ref().map(|(origin, head)| (Arc::as_ptr(origin).addr(), head.clone()));
        identity(self) == identity(other) && self.problem == other.problem
    }
}

/// `None` until the first poll has ended.
pub type Feed = watch::Receiver<Option<Fetched>>;

/// A namespace, and a source without its `path`.
type Key = (String, Source);

pub struct Feeds {
    secrets: Arc<Secrets>,
    own_namespace: String,
    poll: Duration,
    /// Changes when a forge says that it has news.
    pushes: watch::Receiver<()>,
    running: Mutex<HashMap<Key, watch::Sender<Option<Fetched>>>>,
}

impl Feeds {
    pub fn new(secrets: Arc<Secrets>, own_namespace: String, poll: Duration, pushes: watch::Receiver<()>) -> Arc<Self> {
        Arc::new(Self { secrets, own_namespace, poll, pushes, running: Mutex::default() })
    }

    pub fn subscribe(self: &Arc<Self>, namespace: &str, source: &Source) -> Feed {
        let key = (namespace.to_owned(), Source { path: None, ..source.clone() });
        let mut running = self.running.lock();
        let sender = running.entry(key.clone()).or_insert_with(|| {
            let sender = watch::Sender::new(None);
            tokio::spawn(self.clone().feed(key, sender.clone()));
            sender
        });
        sender.subscribe()
    }

    /// Ends when nobody listens.
    async fn feed(self: Arc<Self>, key: Key, sender: watch::Sender<Option<Fetched>>) {
        let (mut opened, mut known, mut pushes) = (None, None, self.pushes.clone());
        while self.is_wanted(&key, &sender) {
            pushes.mark_unchanged();
            let polling = catch_panic(self.poll(&key.0, &key.1, &mut opened, &mut known));
            let telling = async {
                tokio::time::sleep(Schedule::GIT_PATIENCE).await;
                // Until the first poll has ended, this lets its environments heal as they were last defined.
                let slow = Fetched { known: None, problem: Some(OriginError::slow().into()) };
                sender.send_if_modified(|current| current.is_none() && current.replace(slow).is_none());
                std::future::pending().await
            };
            let problem = tokio::select! { polled = polling => polled.flatten().err(), never = telling => never };
            let fetched = Some(Fetched { known: known.clone(), problem });
            sender.send_if_modified(|current| std::mem::replace(current, fetched) != *current);
            tokio::select! {
                Ok(()) = pushes.changed() => {}
                () = tokio::time::sleep(self.poll) => {}
            }
        }
    }

    fn is_wanted(&self, key: &Key, sender: &watch::Sender<Option<Fetched>>) -> bool {
        let mut running = self.running.lock();
        !sender.is_closed() || running.remove(key).is_none()
    }

    async fn poll(
        &self,
        namespace: &str,
        source: &Source,
        opened: &mut Option<(Option<Credentials>, Arc<Repository>)>,
        known: &mut Option<(Arc<dyn Origin>, Head)>,
    ) -> Result<(), Problem> {
        let location = Location::parse(&source.url)?;
        let Location::Remote(address) = &location else {
            return Err(Problem::new(Reason::Git, "`source.url` is a local path").hint("give a remote repository"));
        };
        let credentials = match &source.secret_ref {
            Some(secret) => Some(self.credentials(namespace, &secret.name).await?),
            None => (namespace != self.own_namespace).then_some(Credentials::Anonymous),
        };
        let repository = match opened {
            Some((used, repository)) if *used == credentials => repository.clone(),
            _ => {
                let tenant = format!("{namespace}/{}", source.secret_ref.as_ref().map_or("", |secret| &secret.name));
                let options =
                    git::Options { credentials: credentials.clone(), tenant: Some(tenant), stall_timeout: None };
                let repository = Arc::new(Repository::open_with(&location, source.branch.as_deref(), options)?);
                opened.insert((credentials, repository)).1.clone()
            }
        };
        vet(address).await?;
        let head = repository.head().await;
        if let Some(head) = head.clone().ok().or(repository.last_head().await) {
            *known = Some((repository, head));
        }
        Ok(head.map(drop)?)
    }

    /// With the keys that Flux uses, or those of Kubernetes' own basic-auth and ssh-auth types.
    async fn credentials(&self, namespace: &str, name: &str) -> Result<Credentials, Problem> {
        let data = self.secrets.read(namespace, name).await?;
        let unusable = |why: &dyn Display| unusable(namespace, name, why);
        let text = |key: &str| data.get(key).cloned();
        let password = text("password").map(Into::into);
        match (text("identity").or_else(|| text("ssh-privatekey")), text("known_hosts"), password) {
            (Some(key), Some(known_hosts), passphrase) => {
                Ok(Credentials::Key { private_key: key.into(), passphrase, known_hosts })
            }
            (Some(_), None, _) => Err(unusable(&"has a key and no `known_hosts`").hint("add what ssh-keyscan prints")),
            (None, _, Some(password)) => {
                Ok(Credentials::Password { user: text("username").unwrap_or_else(|| "git".to_owned()), password })
            }
            (None, _, None) => Err(unusable(&"has neither `password` nor `identity`")),
        }
    }
}

/// libgit2 follows no redirect, so the host's own addresses are all that it can reach.
async fn vet(address: &Address) -> Result<(), Problem> {
    let refused = |why: &dyn Display| Problem::new(Reason::Git, format!("cannot fetch from {address}: {why}"));
    match tokio::net::lookup_host((address.host(), 0)).await {
        Ok(found) => refuse_link_local(found.map(|it| it.ip())).map_err(|error| refused(&error)),
        // Only a proxy may know the name. Other URLs' hosts are not normalised, and libgit2 may read them otherwise.
        Err(_) if address.is_http() => Ok(()),
        Err(error) => Err(refused(&error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hosts are addresses, so nothing is sent, not even to a name server.
    #[tokio::test]
    async fn url_with_a_link_local_host_is_refused() {
        for (url, passes) in [
            ("https://169.254.0.1/shop.git", false),
            ("http://0xa9fe0001/shop.git", false),
            ("ssh://git@[fe80::1]/shop.git", false),
            ("git@169.254.0.1:shop.git", false),
            ("git://127.0.0.1/shop.git", true),
            ("git@10.0.0.1:shop.git", true),
        ] {
            let Ok(Location::Remote(address)) = Location::parse(url) else { unreachable!("{url}") };
            assert_eq!(vet(&address).await.is_ok(), passes, "{url}");
        }
    }
}

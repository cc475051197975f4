//! `run --kubernetes`: while it leads, watches Environments and keeps one keeper going for each.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use driftless_core::Digest;
use driftless_engine::ports::Reporter;
use driftless_engine::{Engine, Schedule, Shard};
use futures::StreamExt as _;
use itertools::Itertools as _;
use kube::api::ListParams;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::{WatchStreamExt as _, watcher};
use kube::{Api, Client, Config, ResourceExt as _};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use crate::election::Election;
use crate::feed::Feeds;
use crate::keeper::Keeper;
use crate::relay::Relay;
use crate::resource::Environment;
use crate::secret::Secrets;
use crate::tenancy::{Grant, Tenancy};

/// Each call in flight is a connection to the API server.
const WRITES_AT_ONCE: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Besides the controller's own.
    pub namespaces: Vec<String>,
    pub grants: Vec<Grant>,
    /// A label selector.
    pub shard: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot find a cluster: {0}")]
    NoCluster(Box<kube::Error>),
    #[error("the namespace {0} has no role that it may use")]
    NoRoles(String),
    #[error("roles are allowed for the namespace {0}, which is not watched")]
    NotWatched(String),
    #[error("cannot list the Environments in the namespace {0}: {1}")]
    Unlisted(String, Box<kube::Error>),
    #[error("this replica has lost the Lease {0}")]
    Deposed(String),
}

impl Error {
    pub fn hint(&self) -> &'static str {
        match self {
            Self::NoCluster(_) => "run it in a pod, or set KUBECONFIG",
            Self::NoRoles(_) => "add --allow-role NAMESPACE=ROLE",
            Self::NotWatched(_) => "add it with --namespace",
            Self::Unlisted(..) => "check that the CRD is installed, the ServiceAccount's Role, and --shard",
            Self::Deposed(_) => "start it again, and it stands by",
        }
    }
}

pub struct Operator {
    client: Client,
    cluster: Digest,
    namespaces: BTreeSet<String>,
    shard: Option<String>,
    tenancy: Tenancy,
    relay: Arc<Relay>,
}

/// What all keepers share.
pub(crate) struct Context {
    pub client: Client,
    /// Tells this cluster from others.
    pub cluster: Digest,
    pub shard: Shard,
    pub engine: Arc<Engine>,
    pub schedule: Schedule,
    pub tenancy: Tenancy,
    pub relay: Arc<Relay>,
    pub feeds: Arc<Feeds>,
    pub secrets: Arc<Secrets>,
    /// This shard's resources, by namespace.
    pub stores: BTreeMap<String, Store<Environment>>,
    pub writes: Semaphore,
}

impl Operator {
    /// Fails at once where it could never work.
    pub async fn connect(Options { namespaces, grants, shard }: Options) -> Result<Self, Error> {
        let no_cluster = |error: kube::Error| Error::NoCluster(error.into());
        let config = Config::infer().await.map_err(kube::Error::InferConfig).map_err(no_cluster)?;
        let cluster = config.root_cert.as_ref().map_or_else(|| Digest::of(&config.cluster_url.to_string()), Digest::of);
        let client = Client::try_from(config).map_err(no_cluster)?;
        let own = client.default_namespace().to_owned();
        let namespaces: BTreeSet<String> = namespaces.into_iter().chain([own.clone()]).collect();
        if let Some(grant) = grants.iter().find(|grant| !namespaces.contains(&grant.namespace)) {
            return Err(Error::NotWatched(grant.namespace.clone()));
        }
        if let Some(bare) =
            namespaces.iter().find(|it| **it != own && grants.iter().all(|grant| grant.namespace != **it))
        {
            return Err(Error::NoRoles(bare.clone()));
        }
        // Only its own: a tenant's namespace that has been deleted must not stop the others.
        let first = ListParams { label_selector: shard.clone(), ..ListParams::default().limit(1) };
        let listed = Api::<Environment>::namespaced(client.clone(), &own).list(&first).await;
        listed.map_err(|error| Error::Unlisted(own.clone(), error.into()))?;
        Ok(Self { client, cluster, namespaces, shard, tenancy: Tenancy { own, grants }, relay: Arc::default() })
    }

    /// The engine must report to this.
    pub fn reporter(&self) -> Arc<dyn Reporter> {
        self.relay.clone()
    }

    /// Runs until the engine's `shutdown`.
    pub async fn run(self, engine: Arc<Engine>, schedule: Schedule) -> Result<(), Error> {
        // Each shard has a leader of its own.
        let suffix = self.shard.iter().map(|shard| format!("-{:.10}", Digest::of(shard).to_string())).join("");
        let election = Election {
            api: Api::default_namespaced(self.client.clone()),
            name: format!("driftless{suffix}"),
            identity: engine.name.clone(),
            duration: engine.lease,
        };
        tracing::info!("standing by for the Lease {}", election.name);
        if engine.shutdown.run_until_cancelled(election.win()).await.is_none() {
            return Ok(());
        }
        tracing::info!("leading, and watching {}", self.namespaces.iter().join(", "));

        let mut work = std::pin::pin!(self.lead(engine.clone(), schedule));
        tokio::select! {
            () = &mut work => {
                election.resign().await;
                Ok(())
            }
            () = election.hold() => {
                engine.shutdown.cancel();
                work.await;
                Err(Error::Deposed(election.name.clone()))
            }
        }
    }

    async fn lead(self, engine: Arc<Engine>, schedule: Schedule) {
        let Self { client, cluster, namespaces, shard, tenancy, relay } = self;
        let config = watcher::Config { label_selector: shard.clone(), ..watcher::Config::default().page_size(100) };
        let shard = Shard { namespace: tenancy.own.clone(), selector: shard };
        let (mut stores, mut streams) = (BTreeMap::new(), Vec::new());
        for namespace in namespaces {
            let (store, writer) = reflector::store();
            let events = watcher(Api::namespaced(client.clone(), &namespace), config.clone()).default_backoff();
            streams.push((namespace.clone(), events.modify(slim).reflect(writer)));
            stores.insert(namespace, store);
        }
        let secrets = Arc::new(Secrets::new(client.clone(), schedule.poll / 2));
        let feeds = Feeds::new(secrets.clone(), tenancy.own.clone(), schedule.poll, engine.pushes());
        let (writes, tasks) = (Semaphore::new(WRITES_AT_ONCE), TaskTracker::new());
        let context = Arc::new(Context {
            client,
            cluster,
            shard,
            engine,
            schedule,
            tenancy,
            relay,
            feeds,
            secrets,
            stores,
            writes,
        });

        let watches = streams.into_iter().map(|(namespace, events)| {
            let mut keepers = Keepers { context: context.clone(), tasks: tasks.clone(), by_name: HashMap::new() };
            events.for_each(move |event| {
                match event {
                    Ok(event) => keepers.take(&namespace, event),
                    Err(error) => tracing::warn!("cannot watch the namespace {namespace}: {error}"),
                }
                std::future::ready(())
            })
        });
        context.engine.shutdown.run_until_cancelled(futures::future::join_all(watches)).await;
        tasks.close();
        tasks.wait().await;
    }
}

/// Drops what is as large as the spec, and of no use here.
fn slim(resource: &mut Environment) {
    resource.metadata.managed_fields = None;
    resource.metadata.labels = None;
    resource.annotations_mut().retain(|name, _| name.starts_with("driftless.dev/"));
}

/// The keepers of one namespace. A keeper ends when its sender is dropped.
struct Keepers {
    context: Arc<Context>,
    tasks: TaskTracker,
    by_name: HashMap<String, Kept>,
}

struct Kept {
    /// `None` once the resource is gone, or has left this shard.
    sender: Option<watch::Sender<Arc<Environment>>>,
    task: JoinHandle<()>,
}

impl Keepers {
    fn take(&mut self, namespace: &str, event: watcher::Event<Environment>) {
        let Some(store) = self.context.stores.get(namespace).cloned() else { return };
        let names = match event {
            watcher::Event::Apply(resource) | watcher::Event::Delete(resource) => vec![resource.name_any()],
            watcher::Event::InitDone => {
                store.state().iter().map(|it| it.name_any()).chain(self.by_name.keys().cloned()).collect()
            }
            watcher::Event::Init | watcher::Event::InitApply(_) => return,
        };
        for name in names {
            match store.get(&ObjectRef::new(&name).within(namespace)) {
                Some(resource) => self.keep(name, resource),
                None => {
                    self.by_name.retain(|_, kept| !kept.task.is_finished());
                    self.by_name.entry(name).and_modify(|kept| kept.sender = None);
                }
            }
        }
    }

    fn keep(&mut self, name: String, resource: Arc<Environment>) {
        let sender = self.by_name.get(&name).and_then(|kept| kept.sender.as_ref());
        if let Some(sender) = sender.filter(|sender| sender.borrow().uid() == resource.uid()) {
            sender.send_if_modified(|current| std::mem::replace(current, resource).asks_other_than(current));
            return;
        }
        let earlier = self.by_name.remove(&name).map(|kept| kept.task);
        let ((sender, receiver), context) = (watch::channel(resource), self.context.clone());
        let task = self.tasks.spawn(async move {
            // Both would write under this process's name, so no lease would keep them apart.
            if let Some(earlier) = earlier {
                drop(earlier.await);
            }
            Box::new(Keeper::new(context, receiver)).run().await;
        });
        self.by_name.insert(name, Kept { sender: Some(sender), task });
    }
}

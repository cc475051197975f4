//! An environment belongs to one resource. The claim is kept in its bucket, where other shards see it too.

use driftless_core::model::Home;
use driftless_core::report::{Problem, Reason};
use driftless_engine::{Claim, Store};
use jiff::SignedDuration;
use kube::api::ListParams;
use kube::runtime::reflector::ObjectRef;
use kube::{Api, ResourceExt as _};

use super::{Keeper, unreachable_cluster};
use crate::resource::{Environment, TAKE_OVER};

/// How long a shard that has just claimed an environment may take to leave a lease or a heartbeat in its state.
const STARTING: SignedDuration = SignedDuration::from_mins(1);

impl Keeper {
    pub(super) async fn claim(&mut self, home: &Home) -> Result<(), Problem> {
        if self.claimed.as_ref().is_some_and(|(claimed, _)| claimed == home) {
            return Ok(());
        }
        self.claimed = None;
        let taken = |holder: &str, hint: &str| {
            let message = format!("the Environment {holder} has claimed {}/{}", home.project, home.name);
            Problem::new(Reason::NotOwned, message).hint(hint)
        };
        let taken_here = |holder: String| taken(&holder, "delete one of the two, or give this one another name");
        self.rival(home).map_or(Ok(()), |rival| Err(taken_here(rival)))?;

        let store = self.context.engine.open(home).await?;
        let subscription = self.context.relay.subscribe(home, &self.inbox).map_err(taken_here)?;
        loop {
            let (read, own) = (store.claim().await?, self.own_claim());
            let found = read.document.as_ref();
            match found.holder.as_deref() {
                _ if found.has_holder_of(&own) => self.defer_to_other_shard(found, &store).await?,
                Some(holder) if !self.may_succeed(holder, &store).await? => {
                    let whose = if holder == self.inbox.owner {
                        format!("{holder} of another cluster")
                    } else {
                        holder.to_owned()
                    };
                    return Err(taken(&whose, &format!("if it is gone, annotate this one with {TAKE_OVER}={holder}")));
                }
                _ => {}
            }
            // Also where it is ours already, so that of two shards that start together only one gets it.
            let environment = found.environment.clone().filter(|_| found.has_holder_of(&own));
            if store.stake(&Claim { environment, ..own }, &read).await? {
                break;
            }
        }
        if std::mem::take(&mut self.is_standby) {
            // The other shard has recorded approvals meanwhile, and none may be recorded twice.
            self.published = self.resource.status.clone().unwrap_or_default();
            self.approvals.clone_from(&self.published.approvals);
        }
        (self.claimed, self.stored) = (Some((home.clone(), subscription)), None);
        Ok(())
    }

    pub(super) fn own_claim(&self) -> Claim {
        Claim {
            holder: Some(self.inbox.owner.clone()),
            uid: self.resource.uid(),
            cluster: Some(self.context.cluster),
            shard: Some(self.context.shard.clone()),
            at: self.context.engine.clock.now(),
            environment: None,
        }
    }

    /// Where two shards' selectors overlap, the one that has the resource keeps it for as long as it runs.
    async fn defer_to_other_shard(&mut self, claim: &Claim, store: &Store) -> Result<(), Problem> {
        let Some(shard) = claim.shard.as_ref().filter(|shard| **shard != self.context.shard) else { return Ok(()) };
        let (state, now) = (store.state().await?.document, self.context.engine.clock.now());
        let is_running = now.duration_since(claim.at) < STARTING
            || state.controller(now).is_some()
            || state.lease.as_ref().is_some_and(|lease| !lease.has_lapsed(now, SignedDuration::ZERO));
        let selected = ListParams { label_selector: shard.selector.clone(), ..ListParams::default() };
        let selected = selected.fields(&format!("metadata.name={}", self.resource.name_any()));
        if !is_running || self.api().list_metadata(&selected).await.map_err(unreachable_cluster)?.items.is_empty() {
            return Ok(());
        }
        let selector = shard.selector.as_ref().map_or("no selector".to_owned(), |it| format!("the selector {it}"));
        let message =
            format!("it is left to the controller in {} with {selector}, which selects it too", shard.namespace);
        if !std::mem::replace(&mut self.is_standby, true) {
            tracing::warn!(resource = self.inbox.owner, "{message}");
            self.inbox.note(true, "ShardsOverlap", message.clone());
        }
        Err(Problem::new(Reason::NotOwned, message))
    }

    /// A resource that had these names before this process started, perhaps in another account. Logs and metrics
    /// could not tell the two apart.
    fn rival(&self, home: &Home) -> Option<String> {
        let has_project = |it: &Environment| it.home().is_some_and(|its| its.project == home.project);
        let namesake = |namespace| ObjectRef::new(home.name.as_str()).within(namespace);
        let mut namesakes = self.context.stores.iter().filter_map(|(namespace, store)| store.get(&namesake(namespace)));
        let rival = namesakes.find(|it| has_project(it) && it.path() != self.inbox.owner);
        rival.filter(|_| !has_project(&self.resource)).map(|rival| rival.path())
    }

    /// Only once no controller follows the environment, and its holder is known to be gone or someone says so.
    async fn may_succeed(&self, holder: &str, store: &Store) -> Result<bool, Problem> {
        let (namespace, name) = holder.split_once('/').unwrap_or_default();
        let is_gone = match Api::<Environment>::namespaced(self.context.client.clone(), namespace).get_opt(name).await {
            Ok(found) if holder != self.inbox.owner => found.is_none(),
            // It is in a namespace or a cluster that this controller cannot see.
            _ => self.resource.annotations().get(TAKE_OVER).is_some_and(|named| named == holder),
        };
        Ok(is_gone && store.state().await?.document.controller(self.context.engine.clock.now()).is_none())
    }
}

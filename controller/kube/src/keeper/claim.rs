//! An environment belongs to one resource. The claim is kept in its bucket, where other shards see it too.

use driftless_core::model::Home;
use driftless_core::report::{Problem, Reason};
use driftless_engine::Store;
use kube::runtime::reflector::ObjectRef;
use kube::{Api, ResourceExt as _};

use super::Keeper;
use crate::resource::{Environment, TAKE_OVER};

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
            let claim = store.claim().await?;
            match claim.document.holder.as_deref() {
                Some(holder) if holder == self.inbox.owner => break,
                Some(holder) if !self.may_succeed(holder, &store).await? => {
                    return Err(taken(holder, &format!("if it is gone, annotate this one with {TAKE_OVER}={holder}")));
                }
                _ if store.stake(&self.inbox.owner, &claim).await? => break,
                _ => {}
            }
        }
        self.claimed = Some((home.clone(), subscription));
        Ok(())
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
            Ok(found) => found.is_none(),
            Err(_) => self.resource.annotations().get(TAKE_OVER).is_some_and(|named| named == holder),
        };
        Ok(is_gone && store.state().await?.document.controller(self.context.engine.clock.now()).is_none())
    }
}

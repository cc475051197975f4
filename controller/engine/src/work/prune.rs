//! Carries out the planner's pruning, and clears the bucket of what no release needs.

use std::collections::{BTreeMap, BTreeSet};

use driftless_core::graph::Node;
use driftless_core::model::Artifact;
use driftless_core::planner::{self, Pruning};
use driftless_core::report::Problem;
use driftless_core::state::{Address, Happening, Sequence, State, Wire};
use driftless_core::{ResourceKey, Version};

use super::{Halt, Halts, Work};
use crate::retry::patiently;
use crate::session::Session;

impl Work {
    /// Removes what is in the inventory and not in the release, as far as it is approved.
    pub async fn prune(&self) -> Halts {
        let Pruning { rounds, wires, withdrawn, waiting, .. } = match self.run(None, planner::pruning).await {
            Ok(pruning) => pruning,
            Err(halt) => return halt.into(),
        };
        let cut = async |(address, wires): (Address, Vec<Wire>)| {
            self.run(self.resource_at(&address).as_ref(), |cx| planner::cut_wires(cx, &address, &wires)).await
        };
        let (_, mut halts) = self.each("pruning", wires.into_iter().collect(), cut).await;

        halts.absorb(self.disconnect(withdrawn).await);
        let mut staying = BTreeSet::new();
        for mut round in rounds {
            round.retain(|address| !staying.contains(address));
            let remove = async |address: Address| {
                let resource = self.resource_at(&address);
                let is_let_go = self.run(resource.as_ref(), |cx| planner::is_let_go(cx, &address)).await?;
                self.run(resource.as_ref(), |cx| planner::remove(cx, &address)).await?;
                // A stack of triggers goes with its last trigger, which is its function's change.
                Ok((address, resource.is_none_or(|it| !it.key.holds_triggers()).then_some(is_let_go)))
            };
            let (removed, round_halts) = self.each("pruning", round.clone(), remove).await;
            // What a resource needs stays for as long as it does.
            let done: BTreeSet<&Address> = removed.iter().map(|(address, _)| address).collect();
            for failed in round.iter().filter(|address| !done.contains(address)) {
                self.session.ledger.view(|state| planner::hold(state, failed, &mut staying));
            }
            let mut removed: Vec<_> =
                removed.into_iter().filter_map(|(at, is_let_go)| Some((at, is_let_go?))).collect();
            removed.retain(|(address, _)| self.resource_at(address).is_none());
            removed.sort();
            for (is_let_go, happening) in [(false, Happening::Deleted as fn(_) -> _), (true, Happening::LetGo)] {
                let mut addresses = removed.iter().filter(|it| it.1 == is_let_go).map(|it| it.0.clone()).peekable();
                if addresses.peek().is_some() {
                    self.session.log(happening(addresses.collect()));
                }
            }
            halts.absorb(round_halts);
            if halts.is_hopeless() {
                break;
            }
        }
        waiting.into_iter().for_each(|waiting| halts.add(waiting.into()));
        halts
    }

    /// Closes what a release that is being taken back has opened. A pause, or the next rollout, may put off the prune.
    pub async fn shut_out(&self) -> Halts {
        let mut halts = self.revoke_permissions(self.release.graph.nodes()).await;
        match self.run(None, |cx| Ok(planner::withdrawn(cx))).await {
            Ok(withdrawn) => halts.absorb(self.disconnect(withdrawn).await),
            Err(halt) => halts.add(halt),
        }
        halts
    }

    pub async fn revoke_permissions(&self, nodes: impl IntoIterator<Item = &Node>) -> Halts {
        let functions = nodes.into_iter().filter(|node| matches!(node, Node::Wiring(_))).map(Node::resource);
        let functions = self.session.ledger.view(|state| {
            functions
                .filter(|key| state.record(&self.release, key).is_some_and(|it| !it.function.loose.is_empty()))
                .collect()
        });
        let revoke = async |key: ResourceKey| self.run(Some(&key), |cx| planner::revoke_permissions(cx, &key)).await;
        self.each("restricting", functions, revoke).await.1
    }

    pub async fn disconnect(&self, withdrawn: Vec<Address>) -> Halts {
        let job = async |address: Address| {
            self.run(self.resource_at(&address).as_ref(), |cx| planner::disconnect(cx, &address)).await
        };
        self.each("restricting", withdrawn, job).await.1
    }

    /// A version that cannot be deleted yet, such as one that Lambda@Edge still has replicas of, is tried next time.
    pub async fn delete_surplus_versions(&self, oldest: Sequence, troubled: &BTreeSet<ResourceKey>) -> Halts {
        let surplus = match self.run(None, |cx| Ok(planner::surplus(cx, oldest, troubled))).await {
            Ok(surplus) => surplus,
            Err(halt) => return halt.into(),
        };
        let job = async |(address, version): (Address, Version)| {
            self.run(self.resource_at(&address).as_ref(), |cx| planner::delete_version(cx, &address, version)).await
        };
        let (_, mut halts) = self.each("tidying", surplus, job).await;
        for problem in halts.problems.drain(..) {
            tracing::warn!(environment = %self.session.home.name, "an old version stays for now: {problem}");
        }
        halts
    }

    pub(super) fn resource_at(&self, address: &Address) -> Option<ResourceKey> {
        self.session.ledger.view(|state| state.inventory.get(address).map(|record| record.resource(address)))
    }
}

impl Session {
    /// Deletes the releases and artifacts that the state does not list.
    pub async fn clear_bucket(&self) -> Result<(), Halt> {
        // The state must stop listing them first.
        self.ledger.save().await?;
        let (layout, cloud) = (&self.store.layout, self.cloud());
        let (needed, regions) = self.ledger.view(|state| (self.needed_objects(state), state.regions.clone()));
        let mut folders: BTreeMap<_, Vec<String>> =
            regions.iter().map(|it| (layout.bucket_in(it), vec![layout.artifacts()])).collect();
        folders.insert(layout.home().clone(), vec![layout.artifacts(), layout.releases()]);
        for (bucket, prefixes) in &folders {
            for prefix in prefixes {
                let mut keys = patiently(|| cloud.list(bucket, prefix)).await.map_err(Problem::from)?;
                keys.retain(|key| !needed.contains(key));
                if !keys.is_empty() {
                    self.ledger.hold().await?;
                    patiently(|| cloud.delete(bucket, &keys)).await.map_err(Problem::from)?;
                }
            }
        }
        Ok(())
    }

    fn needed_objects(&self, state: &State) -> BTreeSet<String> {
        let releases = state.deployments.iter().map(|deployment| deployment.release).chain(state.running());
        let releases = releases.map(|release| self.store.layout.release(&release));
        let artifacts = state.artifacts.values().filter_map(|shelved| match &shelved.artifact {
            Artifact::Stored { object, .. } => Some(object.key.clone()),
            Artifact::Image { .. } => None,
        });
        releases.chain(artifacts).collect()
    }
}

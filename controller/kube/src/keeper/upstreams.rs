//! `after` names Environments in the same namespace. Their status says where their state is.

use std::collections::BTreeSet;
use std::sync::Arc;

use driftless_core::model::{self, Home};
use driftless_core::report::{Problem, Reason};
use kube::ResourceExt as _;
use kube::runtime::reflector::ObjectRef;

use super::{Keeper, unreachable_cluster};
use crate::resource::Environment;

impl Keeper {
    /// Those that can be found, and what is wrong with the others, which hold the gate.
    pub(super) async fn upstreams(&self, environment: &model::Environment) -> (Vec<Home>, Option<Problem>) {
        let wanted = environment.admission.after.iter().map(ToString::to_string);
        let names: BTreeSet<String> = wanted.chain(self.published.after.iter().cloned()).collect();
        let (mut homes, mut problem) = (Vec::new(), None);
        for name in &names {
            match self.upstream(name).await {
                Ok(home) => homes.push(home),
                Err(found) => problem = problem.or(Some(found)),
            }
        }
        // Those further up are only asked what they have withdrawn.
        let ancestors = self.ancestors(names.clone());
        for name in ancestors.difference(&names).filter(|name| **name != self.resource.name_any()) {
            homes.extend(self.upstream(name).await.ok());
        }
        (homes, self.cycle(&ancestors).or(problem))
    }

    async fn upstream(&self, name: &str) -> Result<Home, Problem> {
        let unknown = || {
            Problem::new(
                Reason::Reference,
                format!("it comes after `{name}`, and the namespace has no such Environment"),
            )
        };
        if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') || name.is_empty() {
            return Err(unknown());
        }
        let upstream = match self.neighbour(name) {
            Some(upstream) => upstream,
            // Another shard may have it.
            None => Arc::new(self.api().get_opt(name).await.map_err(unreachable_cluster)?.ok_or_else(unknown)?),
        };
        let unstarted = || Problem::new(Reason::Outage, format!("it comes after `{name}`, which has not started"));
        let home = upstream.home().ok_or_else(unstarted)?;
        // A tenant may be able to write a status.
        self.context.tenancy.admit(&self.namespace, &home).map(|()| home)
    }

    fn neighbour(&self, name: &str) -> Option<Arc<Environment>> {
        self.context.stores.get(&self.namespace)?.get(&ObjectRef::new(name).within(&self.namespace))
    }

    /// `upstreams`, and all that come before them.
    fn ancestors(&self, upstreams: BTreeSet<String>) -> BTreeSet<String> {
        let (mut pending, mut seen) = (Vec::from_iter(upstreams), BTreeSet::new());
        while let Some(name) = pending.pop() {
            let after = self.neighbour(&name).and_then(|it| Some(it.status.as_ref()?.after.clone()));
            pending.extend(after.filter(|_| !seen.contains(&name)).unwrap_or_default());
            seen.insert(name);
        }
        seen
    }

    fn cycle(&self, ancestors: &BTreeSet<String>) -> Option<Problem> {
        let own = ancestors.get(&self.resource.name_any())?;
        let problem = Problem::new(Reason::Reference, format!("`after` forms a cycle through `{own}`"));
        Some(problem.hint("one of them must have no `after`"))
    }
}

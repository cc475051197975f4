//! Gets a release its artifacts: from kept releases, from upstream, or by packaging them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use driftless_core::graph::Node;
use driftless_core::model::{Artifact, Source, SourceId};
use driftless_core::pipeline::Target;
use driftless_core::report::{Problem, Reason, Waiting};
use driftless_core::state::Cause;
use driftless_core::{CommitId, Outline, Release};
use itertools::Itertools;

use super::Runner;
use crate::catalog::Checkout;
use crate::ledger::Abort;
use crate::package::{Delivery, PackageError};
use crate::rebuild::Rebuilder;
use crate::work::{Halt, Work};

impl Runner {
    /// Packages only the sources that no kept release has.
    pub(super) async fn package(&self, work: &Work, Target { intent, outline }: &Target) -> Result<Release, Halt> {
        let mut available = self.shelved_artifacts(outline);
        // A rollback's aliases wait for no zip.
        if intent.cause != Cause::Rollback {
            let unsettled = self.session.ledger.view(|state| state.unsettled(outline));
            let nodes = outline.graph.downstream_of(&unsettled);
            available
                .extend(work.unless_interrupted(self.rebuild_artifacts(outline, &intent.commit.id, &nodes)).await??);
        }
        let new = outline.sources().filter(|(_, region, source)| !available.contains_key(&source.id(region)));
        let by_commit = new
            .map(|(key, region, source)| (intent.held.get(key).unwrap_or(&intent.commit.id), (region.clone(), source)));
        let by_commit: BTreeMap<_, _> = by_commit.into_group_map().into_iter().collect();
        for (commit, wanted) in by_commit {
            let files = self.catalog()?.origin.files(commit).await.map_err(Problem::from)?;
            let (packager, store) = (&self.session.engine.packager, &self.session.store);
            let packaging =
                packager.package(store.cloud.as_ref(), &store.layout, &files, &wanted, &available, Delivery::Upload);
            let packaged = work.unless_interrupted(packaging).await?;
            available.extend(packaged.map_err(|error| halt_of(error, &intent.commit.id))?);
        }
        let release = Release::new(outline.clone(), &available);
        self.require_upstream_builds(&release)?;
        Ok(release)
    }

    pub(super) fn rebuilder(&self) -> Rebuilder<'_> {
        let (store, state) = (&self.session.store, self.session.ledger.state());
        Rebuilder { store, catalog: self.catalog.as_deref(), environment: &self.brief.environment, state }
    }

    /// Before the nodes are healed or taken back. Whatever fails, they are tried with what the bucket has.
    pub(super) async fn replenish(&self, work: &Work, nodes: &BTreeSet<Node>) -> Result<(), Abort> {
        work.unless_interrupted(self.rebuild_artifacts(&work.release, &work.terms.commit, nodes)).await.map(drop)
    }

    async fn rebuild_artifacts(
        &self,
        outline: &Outline,
        commit: &CommitId,
        nodes: &BTreeSet<Node>,
    ) -> Result<BTreeMap<SourceId, Artifact>, Problem> {
        let resources = nodes.iter().filter(|node| matches!(node, Node::Resource(_))).map(Node::resource).collect();
        self.rebuilder().artifacts(&self.session.engine.packager, outline, commit, &resources).await
    }

    /// The release that packaging would give, with nothing uploaded. What cannot be packaged is missing from it.
    pub(super) async fn package_dry(
        &self,
        outline: &Arc<Outline>,
        checkout: &Checkout,
        commit: &CommitId,
    ) -> (Arc<Release>, Option<Halt>) {
        let (session, mut available) = (&self.session, self.shelved_artifacts(outline));
        let wanted: Vec<_> = outline.sources().map(|(_, region, source)| (region.clone(), source)).collect();
        let (packager, layout) = (&session.engine.packager, &session.store.layout);
        let packaged =
            packager.package(session.cloud(), layout, &checkout.files, &wanted, &available, Delivery::DryRun);
        let halt = packaged.await.map(|artifacts| available.extend(artifacts)).err().map(|it| halt_of(it, commit));
        (Arc::new(Release::new(outline.clone(), &available)), halt)
    }

    /// An image tag means here what it meant upstream, even if it has been moved since.
    fn shelved_artifacts(&self, outline: &Outline) -> BTreeMap<SourceId, Artifact> {
        let images = outline.sources().filter(|(_, _, source)| matches!(source, Source::Image { .. }));
        let mut available: BTreeMap<_, _> = images
            .filter_map(|(_, region, source)| Some((source.id(region), self.upstream_artifact(source)?)))
            .collect();
        self.session
            .ledger
            .view(|state| available.extend(state.artifacts.iter().map(|(id, it)| (*id, it.artifact.clone()))));
        available
    }

    fn upstream_artifact(&self, source: &Source) -> Option<Artifact> {
        self.brief.peers.iter().find_map(|peer| {
            let state = &self.upstreams.get(&peer.name)?.as_ref().ok()?.document;
            Some(state.artifacts.get(&source.id(&peer.region))?.artifact.clone())
        })
    }

    /// What was verified upstream is the zip that CI had built then, not whatever has that key now.
    fn require_upstream_builds(&self, release: &Release) -> Result<(), Problem> {
        for (key, region, source) in release.sources() {
            let Source::S3(object) = source else { continue };
            let id = source.id(region);
            let (ours, theirs) = (release.artifacts.get(&id), self.upstream_artifact(source));
            let is_new_here = self.session.ledger.view(|state| !state.artifacts.contains_key(&id));
            if is_new_here && ours.zip(theirs).is_some_and(|(ours, theirs)| ours.code_sha() != theirs.code_sha()) {
                let problem = Problem::new(
                    Reason::InvalidCommit,
                    format!("{object} was overwritten after it was deployed upstream"),
                );
                return Err(problem.about(key).hint("restore it, or give each build a key of its own with ${tree:…}"));
            }
        }
        Ok(())
    }
}

fn halt_of(error: PackageError, commit: &CommitId) -> Halt {
    match error {
        PackageError::NotBuilt(missing) => {
            Waiting::Artifact { commit: commit.clone(), missing: missing.into_iter().collect() }.into()
        }
        PackageError::Cloud(error) => Problem::from(error).into(),
        PackageError::Refused { ref hint, .. } => Problem::new(Reason::InvalidCommit, &error).hint(hint).into(),
        error => Problem::new(Reason::Refused, error).into(),
    }
}

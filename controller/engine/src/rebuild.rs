//! Makes again from git what has gone from the bucket, as under a lifecycle rule.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use driftless_core::model::{Artifact, Environment, Source, SourceId};
use driftless_core::report::{Problem, Reason};
use driftless_core::state::{Deployment, State};
use driftless_core::template::LARGEST_INLINE_TEMPLATE;
use driftless_core::{CommitId, Outline, Region, Release, ReleaseId, ResourceKey};
use itertools::Itertools;

use crate::catalog::Catalog;
use crate::package::{Delivery, Packager};
use crate::retry::patiently;
use crate::store::Store;

pub(crate) struct Rebuilder<'a> {
    pub store: &'a Store,
    pub catalog: Option<&'a Catalog>,
    pub environment: &'a Environment,
    pub state: Arc<State>,
}

impl Rebuilder<'_> {
    /// The stored release, or else the same one from git. With `save`, that is stored again.
    pub async fn release(&self, id: ReleaseId, save: bool) -> Result<Arc<Release>, Problem> {
        let lost = match self.store.release(id).await {
            Err(problem) if problem.reason == Reason::State => problem,
            stored => return stored,
        };
        let rollout = self.state.rollout.as_ref().map(|it| &it.target);
        for deployment in self.state.deployments.iter().chain(rollout).filter(|it| it.release == id).collect_vec() {
            let Some(outline) = self.outline_of(deployment).await? else { continue };
            let artifacts = self.state.artifacts.iter().map(|(id, it)| (*id, it.artifact.clone())).collect();
            let release = Release::new(outline, &artifacts);
            if release.id == id {
                if save {
                    self.store.save_release(&release).await?;
                }
                return Ok(Arc::new(release));
            }
        }
        Err(lost)
    }

    async fn outline_of(&self, deployment: &Deployment) -> Result<Option<Arc<Outline>>, Problem> {
        let intent = &deployment.intent;
        let mut outlines = BTreeMap::new();
        for commit in intent.held.values().chain([&intent.commit.id]).unique().collect_vec() {
            outlines.extend(self.render(commit).await?.map(|outline| (commit, outline)));
        }
        let held: Option<Vec<_>> =
            intent.held.iter().map(|(key, at)| Some((key, outlines.get(at)?.as_ref()))).collect();
        let Some((base, held)) = outlines.get(&intent.commit.id).zip(held) else { return Ok(None) };
        Ok(if held.is_empty() { Some(base.clone()) } else { base.holding(held).ok().map(Arc::new) })
    }

    /// `None` for a commit that cannot be had. While git is down, that is not known.
    async fn render(&self, commit: &CommitId) -> Result<Option<Arc<Outline>>, Problem> {
        if commit.is_null() {
            return Ok(Some(Arc::new(Outline::empty())));
        }
        let Some(catalog) = self.catalog else { return Ok(None) };
        let account = &self.store.cloud.identity().account;
        match catalog.checkout(commit).await {
            Ok(checkout) => Ok(checkout.outline(self.environment, account, commit).ok()),
            Err(_) => catalog.origin.head().await.map(|_| None).map_err(Problem::from),
        }
    }

    /// Packages again those of the resources' artifacts that the state lists and the bucket lacks, and returns them.
    /// `commit` is the release's. What cannot be had again is left for the write that needs it to report.
    pub async fn artifacts(
        &self,
        packager: &Packager,
        outline: &Outline,
        commit: &CommitId,
        resources: &BTreeSet<ResourceKey>,
    ) -> Result<BTreeMap<SourceId, Artifact>, Problem> {
        let mut rebuilt = BTreeMap::new();
        let Some(catalog) = self.catalog else { return Ok(rebuilt) };
        let lost = self.lost(outline, resources).await?;
        let mut known: BTreeMap<_, _> =
            self.state.artifacts.iter().map(|(id, it)| (*id, it.artifact.clone())).collect();
        known.retain(|id, _| lost.iter().all(|(_, lost)| lost != id));
        // One that is held, or waits to be deleted, is as another commit has it: mostly the one that last changed it.
        let last_changed = lost.iter().filter_map(|(key, _)| Some(&self.state.record(outline, key)?.commit));
        let kept = self.state.rollout.iter().map(|it| &it.target).chain(self.state.deployments.iter().rev());
        let kept = kept.flat_map(|it| it.intent.held.values().chain([&it.intent.commit.id]));
        for commit in [commit].into_iter().chain(last_changed).chain(kept).unique().collect_vec() {
            let missing: BTreeSet<_> = lost.iter().map(|(_, id)| id).filter(|id| !rebuilt.contains_key(id)).collect();
            if missing.is_empty() {
                break;
            }
            let (Some(there), Ok(files)) = (self.render(commit).await?, catalog.origin.files(commit).await) else {
                continue;
            };
            let sources =
                there.sources().flat_map(|(_, region, source)| uploads(source).into_iter().map(move |it| (region, it)));
            let wanted: Vec<(Region, &Source)> = sources
                .filter(|(region, it)| missing.contains(&it.id(region)))
                .map(|(at, it)| (at.clone(), it))
                .collect();
            let (cloud, layout) = (self.store.cloud.as_ref(), &self.store.layout);
            match packager.package(cloud, layout, &files, &wanted, &known, Delivery::Upload).await {
                Ok(mut packaged) => {
                    // A build's key may have been overwritten since, and that is another artifact.
                    let builds = wanted.iter().filter(|(_, source)| matches!(source, Source::S3(_)));
                    builds.for_each(|(region, source)| drop(packaged.remove(&source.id(region))));
                    rebuilt.extend(packaged);
                }
                Err(error) => tracing::warn!("an artifact that has gone from the bucket cannot be made again: {error}"),
            }
        }
        Ok(rebuilt)
    }

    async fn lost<'o>(
        &self,
        outline: &'o Outline,
        resources: &BTreeSet<ResourceKey>,
    ) -> Result<Vec<(&'o ResourceKey, SourceId)>, Problem> {
        let (layout, mut listings, mut lost) = (&self.store.layout, BTreeMap::new(), Vec::new());
        for (key, region, source) in outline.sources().filter(|(key, ..)| resources.contains(key)).collect_vec() {
            for id in uploads(source).iter().map(|source| source.id(region)).collect_vec() {
                let Some(Artifact::Stored { object, .. }) = self.state.artifacts.get(&id).map(|it| &it.artifact) else {
                    continue;
                };
                if !listings.contains_key(region) {
                    let (bucket, prefix) = (layout.bucket_in(region), layout.artifacts());
                    let keys = patiently(|| self.store.cloud.list(&bucket, &prefix)).await?;
                    listings.insert(region, BTreeSet::from_iter(keys));
                }
                lost.extend(listings.get(region).filter(|keys| !keys.contains(&object.key)).map(|_| (key, id)));
            }
        }
        Ok(lost)
    }
}

/// What AWS reads from the bucket to deploy it. A small template goes in the request.
fn uploads(source: &Source) -> Vec<&Source> {
    let is_inline =
        matches!(source, Source::Template(it) if it.text.len() <= LARGEST_INLINE_TEMPLATE && source.parts().is_empty());
    let mut pending = Vec::from_iter((!is_inline).then_some(source));
    std::iter::from_fn(move || pending.pop().inspect(|source| pending.extend(source.parts()))).collect()
}

/// Takes a release that can be neither read nor rebuilt for none.
pub(crate) fn unless_lost<T>(release: Result<T, Problem>) -> Result<Option<T>, Problem> {
    match release {
        Err(problem) if problem.reason == Reason::State => Ok(None),
        release => release.map(Some),
    }
}

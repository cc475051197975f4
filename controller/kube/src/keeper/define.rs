//! From a resource and its source to an environment.

use std::sync::Arc;

use driftless_core::report::{Problem, Reason};
use driftless_core::spec::Overlay;
use driftless_core::{CommitId, model};
use driftless_engine::{Catalog, Unloadable};

use super::{Keeper, Wanted};
use crate::feed::{Feed, Fetched};
use crate::inline::Inline;
use crate::resource::Source;

/// Each part is kept while what it was made from stays the same.
#[derive(Default)]
pub(super) struct Definition {
    generation: Option<i64>,
    inline: Option<Arc<Inline>>,
    feed: Option<(Source, Feed)>,
    catalog: Option<(Overlay, Arc<Catalog>)>,
    read: Option<(CommitId, Result<model::Environment, Problem>)>,
}

impl Definition {
    /// Comes when the repository has news.
    pub async fn changed(&mut self) {
        match &mut self.feed {
            Some((_, feed)) => drop(feed.changed().await),
            None => std::future::pending().await,
        }
    }

    /// The source's newest revision.
    pub fn head(&self) -> Option<&CommitId> {
        self.read.as_ref().map(|(head, _)| head)
    }
}

impl Keeper {
    /// `None` until the first poll of its repository has ended.
    pub(super) async fn define(&mut self) -> Result<Option<Wanted>, Problem> {
        self.take_in_spec();
        let Definition { inline, feed, catalog, read, .. } = &mut self.definition;
        let (fetched, directory) = match (feed, inline) {
            (Some((source, feed)), _) => (feed.borrow_and_update().clone(), source.path.as_deref()),
            (None, inline) => {
                let known = inline.clone().map(|inline| (inline.clone() as _, inline.head.clone()));
                (Some(Fetched { known, problem: None }), None)
            }
        };
        let Some(Fetched { known, problem }) = fetched else { return Ok(None) };
        let Some((origin, head)) = known else { return problem.map_or(Ok(None), Err) };

        let (_, catalog) = match catalog.take().filter(|(_, it)| Arc::ptr_eq(&it.origin, &origin)) {
            Some(kept) => catalog.insert(kept),
            None => {
                let steps = directory.unwrap_or_default().split('/').filter(|step| !matches!(*step, "" | "."));
                let directory = itertools::join(steps, "/");
                let overlay = self.resource.overlay();
                *read = None;
                catalog.insert((overlay.clone(), Arc::new(Catalog::new(origin, directory).with(overlay))))
            }
        };
        let (_, environment) = match read.take().filter(|(commit, _)| *commit == head.commit.id) {
            Some(kept) => read.insert(kept),
            None => {
                let environment = match catalog.newest_valid(&head).await {
                    Err(Unloadable::Origin(error)) => return Err(error.into()),
                    Err(invalid) => Err(invalid.into()),
                    Ok(checkout) => (checkout.project.environments().first().cloned())
                        .ok_or_else(|| Problem::new(Reason::InvalidCommit, "there is no environment")),
                };
                read.insert((head.commit.id.clone(), environment))
            }
        };
        let environment = environment.clone()?;
        self.context.tenancy.admit(&self.namespace, &environment.home)?;
        Ok(Some(Wanted { catalog: catalog.clone(), environment, head: problem.map_or(Ok(head), Err), moved: None }))
    }

    fn take_in_spec(&mut self) {
        let (definition, spec) = (&mut self.definition, &self.resource.spec);
        if std::mem::replace(&mut definition.generation, self.resource.metadata.generation) == definition.generation {
            return;
        }
        if definition.feed.as_ref().map(|(source, _)| source) != spec.source.as_ref() {
            let subscribe = |source: &Source| (source.clone(), self.context.feeds.subscribe(&self.namespace, source));
            (definition.feed, definition.catalog, definition.read) = (spec.source.as_ref().map(subscribe), None, None);
        }
        let inline = spec.source.is_none().then(|| Arc::new(Inline::new(spec, self.context.engine.clock.now())));
        let revision = |inline: &Option<Arc<Inline>>| inline.as_ref().map(|it| it.head.commit.id.clone());
        if revision(&inline) != revision(&definition.inline) {
            definition.inline = inline;
        }
        definition.catalog.take_if(|(overlay, _)| *overlay != self.resource.overlay());
    }
}

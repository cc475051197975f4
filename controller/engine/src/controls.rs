//! An environment's controls in S3.
//!
//! Whoever gives a command writes it as an object of its own, and then its key into a marker, which is cheaper to poll
//! than a listing. Whoever deploys collects those objects into `controls.json`, which nobody else may write.

use std::collections::BTreeMap;
use std::sync::Arc;

use driftless_core::cloud::CloudError;
use driftless_core::report::{Problem, Reason};
use driftless_core::state::{Command, Controls, Document, Right, Signed};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;

use crate::layout::Layout;
use crate::ports::{ETag, Fetched};
use crate::retry::patiently;
use crate::roll::Listed;
use crate::store::{Store, Tracked};

const READ_AT_ONCE: usize = 16;

/// The controls as they were last read.
#[derive(Clone, Debug, Default)]
pub struct Inbox {
    /// With the commands that have not been collected.
    pub document: Arc<Controls>,
    stored: Tracked<Controls>,
    /// Of those that exist.
    markers: BTreeMap<Right, ETag>,
    /// The markers do not vouch for it, so the next read lists.
    is_doubtful: bool,
}

impl Inbox {
    pub(crate) fn collected(&self) -> Option<Arc<Controls>> {
        self.stored.etag.as_ref().map(|_| self.stored.document.clone())
    }

    pub(crate) fn doubted(self) -> Self {
        Self { is_doubtful: true, ..self }
    }

    /// `None` if the listing does not have the environment.
    pub(crate) fn is_confirmed_by(&self, listed: &Listed, layout: &Layout) -> Option<bool> {
        let is_known = |right| listed.confirms(layout, &layout.marker(right), self.markers.get(&right));
        let is_stored = listed.confirms(layout, &layout.controls(), self.stored.etag.as_ref());
        listed.has(layout).then(|| !self.is_doubtful && is_stored && Right::ALL.into_iter().all(is_known))
    }
}

impl Store {
    pub async fn controls(&self, now: Timestamp) -> Result<Inbox, Problem> {
        self.reread_controls(Inbox::default(), false, now).await
    }

    /// Writes a command where its author may.
    pub(crate) async fn submit(&self, command: &Signed<Command>) -> Result<(), Problem> {
        let (key, right) = (format!("{}{}", self.layout.inbox(), command.key()), Right::of(&command.what));
        self.put(&key, command.encode().into(), None).await?;
        // If another write of the marker comes between these two, that one tells of this command too.
        let marked = async {
            let known = self.marker(right, None).await?;
            self.put(&self.layout.marker(right), key.clone().into(), known.as_ref()).await
        };
        let unmarked =
            |error| Problem::from(error).hint("the command is stored, and may be obeyed late: give it again");
        marked.await.map(drop).map_err(unmarked)
    }

    /// Whether anyone may have used one of these rights since.
    pub(crate) async fn has_news(&self, known: &Inbox, rights: &[Right]) -> bool {
        let is_known = |now: BTreeMap<_, _>| rights.iter().all(|right| now.get(right) == known.markers.get(right));
        known.is_doubtful || !self.markers(known, rights).await.is_ok_and(is_known)
    }

    async fn markers(&self, known: &Inbox, rights: &[Right]) -> Result<BTreeMap<Right, ETag>, CloudError> {
        let read = async |right: &Right| {
            Ok::<_, CloudError>(self.marker(*right, known.markers.get(right)).await?.map(|etag| (*right, etag)))
        };
        Ok(try_join_all(rights.iter().map(read)).await?.into_iter().flatten().collect())
    }

    async fn marker(&self, right: Right, known: Option<&ETag>) -> Result<Option<ETag>, CloudError> {
        let key = self.layout.marker(right);
        Ok(match patiently(|| self.cloud.get(self.layout.home(), &key, known)).await? {
            Fetched::Missing => None,
            Fetched::Unchanged => known.cloned(),
            Fetched::Found(_, etag) => Some(etag),
        })
    }

    /// With `collects`, it moves the commands that it finds into `controls.json`.
    pub(crate) async fn reread_controls(&self, known: Inbox, collects: bool, now: Timestamp) -> Result<Inbox, Problem> {
        let (markers, stored) = tokio::join!(self.markers(&known, &Right::ALL), self.stored_controls(&known.stored));
        // A marker that cannot be read costs a listing, and hides no command.
        let (markers, mut stored) = (markers.ok(), stored?);
        let has_vanished = known.stored.etag.is_some() && stored.etag.is_none();
        if !known.is_doubtful && !has_vanished && markers.as_ref() == Some(&known.markers) {
            return Ok(Inbox { document: stored.document.clone(), stored, ..known });
        }
        let (folder, markers) = (self.layout.inbox(), markers.unwrap_or_default());
        loop {
            let objects = patiently(|| self.cloud.list(self.layout.home(), &folder)).await?;
            let keys: Vec<String> = objects.iter().filter_map(|it| it.strip_prefix(&folder).map(Into::into)).collect();
            let unread = keys.iter().filter(|key| !stored.document.taken.contains(key)).cloned().collect::<Vec<_>>();
            let reads = futures::stream::iter(unread).map(|key| self.submitted(key)).buffer_unordered(READ_AT_ONCE);
            let given: Vec<_> = reads.try_collect().await?;
            // Read last, since it has whatever someone else has collected meanwhile.
            stored = self.stored_controls(&stored).await?;

            let mut controls = match stored.etag {
                Some(_) => stored.document.as_ref().clone(),
                None => self.state().await?.document.holds.as_deref().cloned().unwrap_or_default(),
            };
            let refused = controls.take(&keys, given.into_iter().flatten().collect(), now);
            let document = Arc::new(controls);
            if collects && document != stored.document {
                match self.put(&self.layout.controls(), document.encode().into(), stored.etag.as_ref()).await {
                    Ok(None) => continue,
                    Ok(etag) => stored = Tracked { document: document.clone(), etag },
                    Err(error) => tracing::debug!("the commands are obeyed, and collected later: {error}"),
                }
            }
            let is_doubtful = document != stored.document;
            if collects && !is_doubtful && !objects.is_empty() {
                refused.iter().for_each(|key| tracing::warn!("{folder}{key} is dropped: its author may not give that"));
                // What stays is not taken again.
                drop(self.cloud.delete(self.layout.home(), &objects).await);
            }
            return Ok(Inbox { document, stored, markers, is_doubtful });
        }
    }

    async fn stored_controls(&self, known: &Tracked<Controls>) -> Result<Tracked<Controls>, Problem> {
        Ok(self.newer(&self.layout.controls(), known.etag.as_ref()).await?.unwrap_or_else(|| known.clone()))
    }

    /// `None` if it is gone. An approval that cannot be read approves nothing, but such a command may be a pause.
    async fn submitted(&self, key: String) -> Result<Option<(String, Signed<Command>)>, Problem> {
        let (bucket, object) = (self.layout.home(), format!("{}{key}", self.layout.inbox()));
        let read = async {
            let Fetched::Found(bytes, _) = patiently(|| self.cloud.get(bucket, &object, None)).await? else {
                return Ok(None);
            };
            let unreadable = |why| Problem::new(Reason::State, format!("cannot use {}: {why}", bucket.url(&object)));
            Signed::decode(&bytes)
                .map(Some)
                .map_err(|why| unreadable(why).hint("delete it, and give the command again"))
        };
        match read.await {
            Err(problem) if Right::is_only_approving(&key) && !problem.reason.passes() => {
                tracing::warn!("an approval is ignored: {problem}");
                Ok(None)
            }
            read => Ok(read?.map(|command| (key, command))),
        }
    }
}

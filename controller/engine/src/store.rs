//! An environment's documents in S3.

use std::sync::Arc;

use bytes::Bytes;
use driftless_core::cloud::{CloudError, ErrorKind};
use driftless_core::report::{Problem, Reason};
use driftless_core::state::{Document, Right, State, Unreadable};
use driftless_core::{Release, ReleaseId, StoredRelease};

use crate::layout::Layout;
use crate::ports::{Cloud, Condition, ETag, Fetched};
use crate::retry::{into_bucket, patiently};

#[derive(Clone)]
pub struct Store {
    pub layout: Layout,
    pub cloud: Arc<dyn Cloud>,
}

/// A document as it was last read. One that does not exist is the default, with no ETag.
#[derive(Clone, Debug, Default)]
pub struct Tracked<T> {
    pub document: Arc<T>,
    pub etag: Option<ETag>,
}

impl Store {
    pub(crate) fn new(layout: Layout, cloud: Arc<dyn Cloud>) -> Self {
        Self { layout, cloud }
    }

    pub async fn state(&self) -> Result<Tracked<State>, Problem> {
        Ok(self.newer(&self.layout.state(), None).await?.unwrap_or_default())
    }

    /// The document, unless it is still the one with the ETag `known`, or still missing.
    pub(crate) async fn newer<T: Document + Default>(
        &self,
        key: &str,
        known: Option<&ETag>,
    ) -> Result<Option<Tracked<T>>, Problem> {
        Ok(match patiently(|| self.cloud.get(self.layout.home(), key, known)).await? {
            Fetched::Unchanged => None,
            Fetched::Missing => known.map(|_| Tracked::default()),
            Fetched::Found(bytes, etag) => {
                Some(Tracked { document: Arc::new(self.decode(key, &bytes)?), etag: Some(etag) })
            }
        })
    }

    fn decode<T: Document>(&self, key: &str, bytes: &[u8]) -> Result<T, Problem> {
        T::decode(bytes).map_err(|why| {
            let hint = match why {
                Unreadable::Newer { .. } => "upgrade driftless",
                Unreadable::Damaged(_) => {
                    "restore an earlier copy; or move it aside, and run `driftless apply --recover`"
                }
            };
            self.unreadable(key, why).hint(hint)
        })
    }

    fn unreadable(&self, key: &str, why: impl std::fmt::Display) -> Problem {
        Problem::new(Reason::State, format!("cannot use {}: {why}", self.layout.home().url(key)))
    }

    /// Replaces the document that has the ETag `known`, or creates it, and the bucket too. `None` when it is no longer
    /// that one, which can be the doing of an earlier attempt whose reply was lost.
    pub(crate) async fn put(&self, key: &str, body: Bytes, known: Option<&ETag>) -> Result<Option<ETag>, CloudError> {
        let (bucket, condition) = (self.layout.home(), known.cloned().map_or(Condition::Absent, Condition::Unchanged));
        let put = || self.cloud.put(bucket, key, body.clone(), &condition);
        let written = match known {
            Some(_) => patiently(put).await,
            None => into_bucket(put, || patiently(|| self.cloud.create_bucket(bucket))).await,
        };
        match written {
            Err(error) if error.kind == ErrorKind::Stale => Ok(None),
            Err(error) if error.kind == ErrorKind::NotFound && known.is_some() => Ok(None),
            written => written.map(Some),
        }
    }

    /// Deletes the state and the controls, so that there is no such environment any more.
    pub(crate) async fn erase(&self) -> Result<(), Problem> {
        let (layout, mut documents) = (&self.layout, Vec::new());
        for folder in [layout.outboxes(), layout.inbox()] {
            documents.extend(patiently(|| self.cloud.list(layout.home(), &folder)).await?);
        }
        documents.extend(Right::ALL.map(|right| layout.marker(right)));
        documents.extend([layout.state(), layout.controls()]);
        Ok(patiently(|| self.cloud.delete(layout.home(), &documents)).await?)
    }

    pub async fn release(&self, id: ReleaseId) -> Result<Arc<Release>, Problem> {
        let key = self.layout.release(&id);
        let Fetched::Found(bytes, _) = patiently(|| self.cloud.get(self.layout.home(), &key, None)).await? else {
            return Err(self.unreadable(&key, "it is gone").hint(
                "with the repository, driftless makes it again; failing that, deploy any commit that changes something",
            ));
        };
        let stored: StoredRelease = self.decode(&key, &bytes)?;
        Ok(Arc::new(Release::open(id, stored).map_err(|cycle| self.unreadable(&key, cycle))?))
    }

    /// Its key follows from its content, so one that is there already is the same.
    pub(crate) async fn save_release(&self, release: &Release) -> Result<(), CloudError> {
        self.put(&self.layout.release(&release.id), release.stored().encode().into(), None).await.map(drop)
    }
}

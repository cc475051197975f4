//! The project as each commit has it.

use std::num::NonZeroUsize;
use std::sync::Arc;

use driftless_core::model::Environment;
use driftless_core::report::{Problem, Reason};
use driftless_core::spec::{Invalid, Overlay, Project};
use driftless_core::{AccountId, CommitId, Files, Outline};
use lru::LruCache;
use tokio::sync::Mutex;

use crate::moving::Whereabouts;
use crate::ports::{Head, Origin, OriginError};

/// How far back to look for a valid commit when the branch's head is broken.
const LOOK_BACK: usize = 100;
/// Environments mostly want the same one or two commits, and a parsed project can be large.
const KEPT_PROJECTS: NonZeroUsize = NonZeroUsize::new(3).unwrap();

pub struct Catalog {
    pub origin: Arc<dyn Origin>,
    /// Where driftless.yaml is, from the repository's root.
    pub(crate) directory: String,
    pub(crate) whereabouts: Whereabouts,
    overlay: Option<Overlay>,
    parsed: Mutex<LruCache<CommitId, Result<Checkout, Invalid>>>,
}

/// A project and the files that it was read from.
#[derive(Clone)]
pub struct Checkout {
    pub files: Arc<dyn Files>,
    pub project: Arc<Project>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Unloadable {
    #[error(transparent)]
    Origin(#[from] OriginError),
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

impl From<OriginError> for Problem {
    fn from(error: OriginError) -> Self {
        Self { hint: error.hint, ..Self::new(Reason::Git, error.message) }
    }
}

impl From<Unloadable> for Problem {
    fn from(error: Unloadable) -> Self {
        match error {
            Unloadable::Origin(error) => error.into(),
            Unloadable::Invalid(invalid) => Self::new(Reason::InvalidCommit, invalid),
        }
    }
}

impl Checkout {
    pub fn load(files: Arc<dyn Files>, directory: &str) -> Result<Self, Invalid> {
        Ok(Self { project: Arc::new(Project::load(files.as_ref(), directory)?), files })
    }

    pub fn outline(
        &self,
        environment: &Environment,
        account: &AccountId,
        commit: &CommitId,
    ) -> Result<Arc<Outline>, Problem> {
        let blueprint =
            self.project.render(self.files.as_ref(), environment, account, commit).map_err(Unloadable::from)?;
        Ok(Arc::new(Outline::new(blueprint).map_err(|cycle| Problem::new(Reason::InvalidCommit, cycle))?))
    }
}

impl Catalog {
    pub fn new(origin: Arc<dyn Origin>, directory: impl Into<String>) -> Self {
        Self {
            origin,
            directory: directory.into(),
            whereabouts: Whereabouts::default(),
            overlay: None,
            parsed: Mutex::new(LruCache::new(KEPT_PROJECTS)),
        }
    }

    /// Every commit is read with the overlay.
    pub fn with(self, overlay: Overlay) -> Self {
        Self { overlay: Some(overlay), ..self }
    }

    pub async fn checkout(&self, commit: &CommitId) -> Result<Checkout, Unloadable> {
        if let Some(checkout) = self.parsed.lock().await.get(commit) {
            return Ok(checkout.clone()?);
        }
        // Fetched outside the lock, so that one slow commit holds up no other.
        let files = self.origin.files(commit).await?;
        let load = || {
            let project = Project::load_with(files.as_ref(), &self.directory, self.overlay.as_ref())?;
            Ok(Checkout { project: Arc::new(project), files })
        };
        Ok(self.parsed.lock().await.get_or_insert(commit.clone(), load).clone()?)
    }

    /// The newest commit up to `head` that can be read. If there is none, what is wrong with `head`.
    pub async fn newest_valid(&self, head: &Head) -> Result<Checkout, Unloadable> {
        let error = match self.checkout(&head.commit.id).await {
            Err(error @ Unloadable::Invalid(_)) => error,
            checkout => return checkout,
        };
        for commit in self.origin.log(&head.commit.id, LOOK_BACK).await?.iter().skip(1) {
            if let Ok(checkout) = self.checkout(&commit.id).await {
                return Ok(checkout);
            }
        }
        Err(error)
    }
}

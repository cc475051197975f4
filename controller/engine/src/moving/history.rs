//! The homes that git has given an environment.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use driftless_core::model::Home;
use driftless_core::report::Problem;
use driftless_core::state::State;
use driftless_core::{CommitId, EnvName, spec};
use itertools::Itertools;
use lru::LruCache;

use crate::ports::OriginError;
use crate::{Brief, Catalog};

/// How many commits are looked through for an environment that has no state.
const WITHOUT_STATE: usize = 1_000;
/// For one that has, it takes a commit that returns to a place, and so the other place is not far back.
const WITH_STATE: usize = 30;
const KEPT_WALKS: NonZeroUsize = NonZeroUsize::new(3).unwrap();

/// From a commit back to another, or as far as is looked.
type Walk = (CommitId, Option<CommitId>);

pub(crate) struct Whereabouts {
    /// Where this process last found each environment.
    last: parking_lot::Mutex<BTreeMap<EnvName, Home>>,
    walks: tokio::sync::Mutex<LruCache<Walk, Arc<[Vec<Home>]>>>,
}

impl Default for Whereabouts {
    fn default() -> Self {
        Self { last: Default::default(), walks: LruCache::new(KEPT_WALKS).into() }
    }
}

impl Whereabouts {
    pub(super) fn last(&self, name: &EnvName) -> Option<Home> {
        self.last.lock().get(name).cloned()
    }

    pub(super) fn remember(&self, home: &Home) {
        self.last.lock().insert(home.name.clone(), home.clone());
    }
}

impl Catalog {
    /// Newest first. With a `state`, only those since the commit that it last followed.
    pub async fn earlier_homes(&self, brief: &Brief, state: Option<&State>) -> Result<Vec<Home>, Problem> {
        let followed = state.and_then(|state| state.followed.as_ref()).map(|followed| &followed.commit.id);
        let given = brief.head.as_ref().and_then(|head| head.as_ref().ok()).map(|head| head.commit.id.clone());
        // What has a state must go on healing, whatever git does.
        if followed.is_some() && (given.as_ref() == followed || matches!(brief.head, Some(Err(_)))) {
            return Ok(Vec::new());
        }
        let branch = self.origin.last_head().await.map(|head| head.commit.id);
        let (environment, mut homes) = (&brief.environment, Vec::new());
        for head in branch.into_iter().chain(given).dedup() {
            match self.walk((head, followed.cloned())).await {
                Ok(commits) => homes.extend(spec::homes_of(environment.original(), &commits)),
                Err(error) if followed.is_none() => return Err(error.into()),
                Err(_) => {}
            }
        }
        if environment.copy_of.is_some() {
            homes.iter_mut().for_each(|home| home.name = environment.home.name.clone());
        }
        Ok(homes)
    }

    /// The homes of each commit that may have changed them.
    async fn walk(&self, walk: Walk) -> Result<Arc<[Vec<Home>]>, OriginError> {
        let mut walks = self.whereabouts.walks.lock().await;
        if let Some(known) = walks.get(&walk) {
            return Ok(known.clone());
        }
        let (head, followed) = &walk;
        if followed.is_none() {
            // This deepens a shallow clone, such as CI makes. It fails for a shorter history, which is no fault.
            drop(self.origin.resolve(&format!("{head}~{WITHOUT_STATE}")).await);
        }
        let log = self.origin.log(head, if followed.is_some() { WITH_STATE } else { WITHOUT_STATE }).await?;
        let (mut commits, mut root) = (Vec::new(), None);
        for (age, commit) in log.iter().take_while_inclusive(|it| Some(&it.id) != followed.as_ref()).enumerate() {
            let files = self.origin.files(&commit.id).await?;
            let newer = std::mem::replace(&mut root, spec::root_id(files.as_ref(), &self.directory));
            // Mostly the file is as it was when it was last followed, and need not be parsed.
            let is_known = if age == 0 { followed.is_some() } else { root.is_some() && root == newer };
            if !is_known {
                commits.extend(spec::homes(files.as_ref(), &self.directory));
            }
        }
        commits.dedup();
        Ok(walks.get_or_insert(walk, || commits.into()).clone())
    }
}

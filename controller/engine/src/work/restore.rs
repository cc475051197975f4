//! Undoes the adoptions that the release lacks.

use std::sync::Arc;

use driftless_core::Digest;
use driftless_core::cloud::{Answer, ErrorKind, LiveCode};
use driftless_core::model::{Artifact, Object};
use driftless_core::planner::{self, Context, Decided, Purpose};
use driftless_core::report::{Problem, Reason};
use driftless_core::state::{Address, Happening};
use tokio::sync::Semaphore;

use super::{Halt, Halts, Work};
use crate::ports::Condition;
use crate::retry::{into_bucket, patiently};

/// Each holds a zip in memory.
const COPIES_AT_ONCE: usize = 4;

type Planner = fn(&Context, &Address, Option<&Artifact>) -> Decided<()>;

impl Work {
    /// Gives callers back what they had. What fails here is tried again, and reported, by [`Self::restore`].
    pub async fn restore_service(&self) -> Halts {
        Halts { abort: self.restore_with(planner::restore_service).await.1.abort, ..Halts::default() }
    }

    /// Gives each resource back all that it had, and lets it go.
    pub async fn restore(&self) -> Halts {
        let settled = |cx: &Context| match planner::to_restore(cx).is_empty() {
            true => Ok(()),
            false => planner::await_consistency(cx),
        };
        if let Err(halt) = self.run(None, settled).await {
            return halt.into();
        }
        let afresh = Work { sight: Arc::default(), ..self.clone() };
        let (mut restored, mut halts) = afresh.restore_with(planner::restore).await;
        restored.retain(|address| self.resource_at(address).is_none());
        restored.sort();
        if !restored.is_empty() {
            self.session.log(Happening::Restored(restored.into_iter().collect()));
            if let Err(abort) = self.session.ledger.save().await {
                halts.add(abort.into());
            }
        }
        halts
    }

    async fn restore_with(&self, plan: Planner) -> (Vec<Address>, Halts) {
        let due = match self.run(None, |cx| Ok(planner::to_restore(cx))).await {
            Ok(due) => due,
            Err(halt) => return (Vec::new(), halt.into()),
        };
        let copies = Semaphore::new(COPIES_AT_ONCE);
        let job = async |address: Address| {
            let resource = self.resource_at(&address);
            // Aliases wait for no copy.
            self.run(resource.as_ref(), |cx| planner::restore_traffic(cx, &address)).await?;
            let code = self.copy_code(&address, &copies).await.map_err(|halt| match (halt, &resource) {
                (Halt::Fail(problem), Some(resource)) => problem.about(resource).into(),
                (halt, _) => halt,
            })?;
            match self.run(resource.as_ref(), |cx| plan(cx, &address, code.as_ref())).await {
                // Only the prune can ask for the approval.
                Err(Halt::Fail(refusal))
                    if refusal.reason == Reason::Refused && self.terms.purpose == Purpose::Rollout =>
                {
                    self.run(resource.as_ref(), |cx| planner::abandon(cx, &address, &refusal)).await.map(|()| None)
                }
                restored => restored.map(|()| Some(address.clone())),
            }
        };
        let (restored, halts) = self.each("restoring", due, job).await;
        (restored.into_iter().flatten().collect(), halts)
    }

    /// Copies the code that a function is to have again from its version to the bucket, which is later cleared of it.
    async fn copy_code(&self, address: &Address, copies: &Semaphore) -> Result<Option<Artifact>, Halt> {
        let Some(read) = self.run(None, |cx| planner::code_to_restore(cx, address)).await? else { return Ok(None) };
        let (cloud, layout) = (self.session.cloud(), &self.session.store.layout);
        let copy = async {
            let _turn = copies.acquire().await;
            let zip = match patiently(|| cloud.read(&read, self.priority)).await? {
                Answer::Code(Some(LiveCode::Zip(zip))) => bytes::Bytes::from(zip),
                Answer::Code(Some(LiveCode::Image(uri))) => return Ok(Some(Artifact::Image { uri })),
                _ => return Ok(None),
            };
            let (bucket, sha256) = (layout.bucket_in(&address.place.region), Digest::of_bytes(&zip));
            let key = layout.artifact(&sha256, "zip");
            let put = || cloud.put(&bucket, &key, zip.clone(), &Condition::Absent);
            match into_bucket(put, || patiently(|| cloud.create_bucket(&bucket))).await {
                Err(error) if error.kind != ErrorKind::Stale => Err(error),
                _ => Ok(Some(Artifact::Stored { object: Object { bucket: bucket.name.clone(), key }, sha256 })),
            }
        };
        Ok(self.unless_interrupted(copy).await?.map_err(Problem::from)?)
    }
}

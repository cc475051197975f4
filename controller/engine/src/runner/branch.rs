//! Keeps a controller away from an environment that follows another branch, or another copy of its own.

use driftless_core::pipeline::{Candidate, Standing};
use driftless_core::report::Problem;
use tokio::time::Instant;

use super::Runner;

impl Runner {
    /// When this is false, the status says why, and nothing else may be done: no healing, no pruning, no heartbeat.
    pub async fn may_follow(&mut self) -> bool {
        let Err(problem) = self.claim_branch().await else { return true };
        (self.deploying, self.read_ahead) = (problem.into(), None);
        self.heeded = self.session.controls().latest();
        self.announce();
        false
    }

    async fn claim_branch(&mut self) -> Result<(), Problem> {
        let session = self.session.clone();
        let origin = self.catalog.as_ref().map(|catalog| catalog.origin.clone());
        let Some(origin) = origin.filter(|_| !session.engine.observes) else { return Ok(()) };
        let fetched = self.brief.head.clone().and_then(Result::ok);
        let is_fetched = fetched.is_some();
        let known = if is_fetched { fetched } else { origin.last_head().await };
        let branch = known.as_ref().map_or_else(|| origin.remote()?.branch.clone(), |head| head.branch.clone());
        let head = known.as_ref().map(|head| &head.commit.id);
        let candidate = Candidate {
            controller: &session.engine.name,
            branch: branch.as_deref(),
            head,
            follows_checkout: origin.follows_checkout(),
            is_published: head.is_some_and(|head| origin.is_published(head)),
        };
        let standing = || session.ledger.view(|state| candidate.standing(state, session.now()));
        // Mostly the state as it was last read will do, and otherwise the next pass goes by this read.
        if self.read_ahead.is_none() && (!session.ledger.is_sound() || standing() != Ok(Standing::Follows)) {
            let read = self.refresh().await;
            self.read_ahead = Some((Instant::now(), read));
        }
        match standing()? {
            Standing::Defers if is_fetched && session.ledger.rival().is_none() => {
                self.follow().await.1.map_or(Ok(()), Err)
            }
            Standing::Switches if session.ledger.is_sound() => {
                // Saved with the pass that follows. If someone else writes first, that pass is refused.
                session.ledger.edit(|state| state.followed.iter_mut().for_each(|it| it.branch.clone_from(&branch)));
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

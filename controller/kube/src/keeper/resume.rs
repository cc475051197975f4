//! Healing after a restart, while the repository cannot be read. The claim keeps what the spec and git last came to.

use driftless_core::Digest;
use driftless_core::model::Environment;
use driftless_core::report::Problem;
use driftless_engine::Claim;

use super::Keeper;

impl Keeper {
    /// An edit may be meant to stop healing, so what was stored before it no longer counts.
    fn spec_digest(&self) -> Digest {
        Digest::of(&(&self.resource.spec.source, self.resource.spec.yaml(false)))
    }

    /// A failure is tried again at the next step.
    pub(super) async fn store_environment(&mut self, environment: &Environment) {
        let fields = Some((self.spec_digest(), environment.clone()));
        let digest = Some(Digest::of(&fields));
        if self.resource.spec.source.is_none() || self.stored == digest {
            return;
        }
        let storing = async {
            let store = self.context.engine.open(&environment.home).await?;
            let read = store.claim().await?;
            let claim = Claim { environment: fields, ..Claim::clone(&read.document) };
            let is_needless = claim == *read.document || !claim.has_holder_of(&self.own_claim());
            Ok::<_, Problem>(is_needless || store.stake(&claim, &read).await?)
        };
        if storing.await == Ok(true) {
            self.stored = digest;
        }
    }

    /// Keeps a follower going that has no repository. `problem` is why there is none, and is what the status shows.
    pub(super) async fn resume(&mut self, problem: &Problem) -> Result<(), Problem> {
        let spec = self.spec_digest();
        if self.follower.as_ref().is_some_and(|follower| follower.catalog.is_some() || self.resumed == Some(spec)) {
            return Ok(());
        }
        self.stop().await;
        let Some(home) = self.resource.home().filter(|_| self.resource.spec.source.is_some()) else { return Ok(()) };
        self.context.tenancy.admit(&self.namespace, &home)?;
        let stored = self.context.engine.open(&home).await?.claim().await?.document.environment.clone();
        let Some((_, environment)) = stored.filter(|(its, it)| *its == spec && it.home == home) else { return Ok(()) };
        self.claim(&home).await?;
        let (brief, _) = self.brief(environment, Err(problem.clone())).await;
        self.start(None, brief);
        self.resumed = Some(spec);
        Ok(())
    }
}

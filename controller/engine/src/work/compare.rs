//! What `plan` shows of the resources that it would adopt.

use std::collections::BTreeSet;
use std::sync::Arc;

use driftless_core::ResourceKey;
use driftless_core::planner::{self, Change, Purpose, Terms, Verb};
use driftless_core::report::Reason;

use super::{Halt, Halts, Work};

impl Work {
    /// Has each change that takes a resource over say how git differs from what is live. Returns the functions that
    /// a stack still holds.
    pub async fn compare_adoptions(&self, changes: &mut [Change]) -> (BTreeSet<ResourceKey>, Halts) {
        let is_adoption = |change: &&mut Change| {
            matches!(change.verb, Verb::Create | Verb::Adopt)
                && self.release.definition(&change.resource).is_some_and(|it| it.adopt)
        };
        let adoptions: Vec<&mut Change> = changes.iter_mut().filter(is_adoption).collect();
        let session = Arc::new(self.session.onlooker());
        session.ledger.edit(|state| planner::presume(state, &self.release, &self.terms.commit));
        let work = &Work { session, terms: Terms { purpose: Purpose::Observe, ..self.terms.clone() }, ..self.clone() };

        let job = async |change: &mut Change| {
            let key = change.resource.clone();
            let adoption = match work.run(Some(&key), |cx| planner::adoption(cx, &key)).await {
                Ok(Some(adoption)) => adoption,
                // It needs a value or a build that does not exist yet, so git's fields are all there is to show.
                Err(Halt::Fail(problem)) if matches!(problem.reason, Reason::Reference | Reason::State) => {
                    return Ok(None);
                }
                Ok(None) => return Ok(None),
                Err(halt) => return Err(halt),
            };
            (change.verb, change.fields) = (Verb::Adopt, adoption.fields);
            change.notes.extend(adoption.notes);
            Ok(adoption.is_held.then_some(key))
        };
        let (held, halts) = work.each("comparing", adoptions, job).await;
        (held.into_iter().flatten().collect(), halts)
    }
}

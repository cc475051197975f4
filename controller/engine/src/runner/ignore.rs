//! Keeps the branch's `ignore` in the state.

use driftless_core::Commit;
use driftless_core::pipeline::Caller;
use driftless_core::report::{Problem, Reason};
use driftless_core::state::BranchIgnore;

use super::Runner;

impl Runner {
    /// `head` is the branch's, if it can be followed.
    pub(super) async fn follow_ignore(&mut self, head: Option<&Commit>) -> Result<(), Problem> {
        let is_unknown = self.session.ledger.view(|state| state.ignore.is_none() && state.live().is_some());
        if is_unknown && self.caller == Caller::Rollback && self.brief.head.is_none() {
            let problem = Problem::new(
                Reason::State,
                "the state does not say what is under `ignore`, so a rollback could erase it",
            );
            return Err(problem.hint("the rollback stands: run `driftless apply` in a checkout to carry it out"));
        }
        let Some(head) = head else { return Ok(()) };
        let rules = self.brief.environment.ignore.clone();
        let ignore = match self.ignore.take().filter(|(commit, known)| *commit == head.id && known.rules == rules) {
            Some((_, known)) => known,
            None if rules.iter().all(|rule| rule.key.is_none()) => {
                self.session.ledger.view(|state| BranchIgnore::new(&rules, None, state))
            }
            None => {
                // The rules of a head that cannot be rendered are an earlier commit's, and go by their keys.
                let Ok(outline) = self.know(|facts| facts.outline(&head.id)).await else { return Ok(()) };
                self.session.ledger.view(|state| BranchIgnore::new(&rules, Some(&outline), state))
            }
        };
        if self.session.ledger.view(|state| state.ignore.as_ref() != Some(&ignore)) {
            self.session.ledger.edit(|state| state.follow_ignore(ignore.clone()));
        }
        self.ignore = Some((head.id.clone(), ignore));
        Ok(())
    }
}

//! A resource that names another place than the one that it has claimed stays where it is, until someone says otherwise.

use driftless_core::report::{Problem, Reason};
use driftless_engine::{Brief, Move};
use kube::ResourceExt as _;

use super::{Keeper, Wanted};
use crate::resource::MOVE;

impl Keeper {
    pub(super) async fn define_where_it_runs(&mut self) -> Result<Option<Wanted>, Problem> {
        let Some(wanted) = self.define().await? else { return Ok(None) };
        let Brief { environment, moved, .. } =
            self.locate(Brief::new(&wanted.environment, &[], wanted.head.clone())).await?;
        Ok(Some(Wanted { environment, moved, ..wanted }))
    }

    async fn locate(&mut self, brief: Brief) -> Result<Brief, Problem> {
        let last = self.claimed.as_ref().map(|(home, _)| home.clone()).or_else(|| self.resource.home());
        let Some(mut last) = last.filter(|last| *last != brief.environment.home) else { return Ok(brief) };
        // A tenant may be able to write a status, and a role may have been taken from its namespace since.
        if self.context.tenancy.admit(&self.namespace, &last).is_err() {
            last.account = driftless_engine::stated_account(&last);
            last.role.clone_from(&brief.environment.home.role);
        }
        let engine = self.context.engine.clone();
        let brief = engine.locate_from(&last, brief).await?;
        let Some(moved) = &brief.moved else { return Ok(brief) };
        if self.resource.annotations().get(MOVE) != Some(&moved.relocation.to) {
            return if moved.stays() { Ok(brief) } else { Err(obstacle(moved)) };
        }
        let claim = engine.open(&moved.to).await?.claim().await?;
        if let Some(holder) = claim.document.holder.as_ref().filter(|holder| **holder != self.inbox.owner) {
            let message = format!("the Environment {holder} has claimed {}", moved.relocation.to);
            return Err(Problem::new(Reason::NotOwned, message));
        }
        self.stop().await;
        Ok(engine.carry(brief.clone()).await.unwrap_or_else(|problem| {
            self.inbox.note(true, "MoveRefused", problem.to_string());
            brief
        }))
    }
}

pub(super) fn obstacle(moved: &Move) -> Problem {
    moved
        .refusal()
        .hint(format!("to go on in the new place, annotate this resource with {MOVE}={}", moved.relocation.to))
}

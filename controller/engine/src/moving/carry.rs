//! `apply --move`: takes an environment to the place that its definition names, with its gates and its controls.

use std::collections::BTreeSet;
use std::sync::Arc;

use driftless_core::model::{Artifact, Home, Object};
use driftless_core::report::{Findings, Problem, Reason};
use driftless_core::state::{Arrival, Controls, Document, State};

use crate::layout::Layout;
use crate::ledger::Abort;
use crate::retry::patiently;
use crate::session::Session;
use crate::{Brief, Engine, Store};

impl Engine {
    /// Returns the brief for the new place.
    pub async fn carry(self: &Arc<Self>, mut brief: Brief) -> Result<Brief, Problem> {
        let Some(moved) = brief.moved.take() else { return Ok(brief) };
        let carried = async {
            let new = self.session_at(&moved.to).await?;
            // Where it is known to run, its gates are not given up for want of a right to read them.
            if moved.relocation.unreadable.is_some() && moved.relocation.running.total == 0 {
                return arrive(&new, &State::default()).await;
            }
            let old = self.session_at(&moved.from).await?;
            require_free(&old, &brief)?;
            old.ledger.hold().await?;
            let handed = tokio::select! {
            biased;
                            handed = hand_over(&old, &new) => handed,
                            abort = old.ledger.keep_alive() => Err(abort),
                        };
            match handed {
                Ok(true) => Ok(old.store.erase().await?),
                handed => old.ledger.close().await.and(handed.map(drop)),
            }
        };
        carried.await.map_err(|abort| match abort {
            Abort::Broken(problem) => problem,
            Abort::Interrupted => Problem::new(Reason::Refused, "someone else is working on it").hint("run it again"),
        })?;
        brief.environment.home = moved.to;
        Ok(brief)
    }

    async fn session_at(self: &Arc<Self>, home: &Home) -> Result<Session, Problem> {
        let session = Session::new(self.clone(), home.clone(), self.open(home).await?);
        session.ledger.refresh().await.map(|()| session)
    }
}

fn require_free(old: &Session, brief: &Brief) -> Result<(), Problem> {
    let (state, refuse) = (old.ledger.state(), |why: String, hint| Err(Problem::new(Reason::Refused, why).hint(hint)));
    state.require_unattended(old.now())?;
    let branch = brief.head.as_ref().and_then(|head| head.as_ref().ok()?.branch.as_ref());
    match (branch, state.followed.as_ref().and_then(|followed| followed.branch.as_ref())) {
        (Some(branch), Some(its)) if branch != its => {
            refuse(format!("this is the branch {branch}, and the environment follows {its}"), "merge the move first")
        }
        _ if state.rollout.as_ref().is_some_and(|rollout| !rollout.parked) || state.returning => {
            refuse("a rollout is under way in the old place".to_owned(), "let it end, or run `driftless rollback`")
        }
        _ => Ok(()),
    }
}

/// Whether the new place has taken the resources over, so that the old state must go. It has if their owner's tag
/// and their account stay the same.
async fn hand_over(old: &Session, new: &Session) -> Result<bool, Abort> {
    let owner = |it: &Session| (it.home.project.clone(), it.home.name.clone(), it.cloud().identity().account.clone());
    let (is_same_owner, mut state) = (owner(old) == owner(new), old.ledger.state().as_ref().clone());
    let held = old.store.controls(old.now()).await?.document;
    let keeps_addresses = is_same_owner && old.home.region == new.home.region;
    if !keeps_addresses && !(held.paused_only.is_empty() && held.pinned_only.is_empty()) {
        let problem = Problem::new(Reason::Refused, "a resource is held with `--only`, and would be another one there");
        return Err(problem.hint("lift that hold first; `driftless status` names it").into());
    }
    if is_same_owner {
        copy_releases(&old.store, &new.store, &mut state).await?;
    }
    // Collected first, so that nothing that was given here long ago comes after the old place's commands.
    new.refresh_controls().await?;
    let key = new.store.layout.controls();
    let (controls, replaced) =
        tokio::try_join!(old.store.controls(old.now()), new.store.newer::<Controls>(&key, None))?;
    let (body, etag) = (controls.document.encode().into(), replaced.and_then(|it| it.etag));
    new.store.put(&key, body, etag.as_ref()).await.map_err(Problem::from)?.ok_or(Abort::Interrupted)?;
    if is_same_owner {
        let (lease, heartbeat, findings) = (None, None, Findings::default());
        new.ledger.edit(|it| *it = State { serial: it.serial, lease, heartbeat, findings, ..state.clone() });
    }
    arrive(new, &state).await.map(|()| is_same_owner)
}

async fn arrive(new: &Session, old: &State) -> Result<(), Abort> {
    new.ledger.edit(|state| {
        state.arrival = Some(Arrival { at: new.now(), admission: old.admission().cloned().unwrap_or_default() });
        state.spent.extend(&old.spent);
    });
    new.ledger.close().await
}

/// The old zips stay too, since the templates of stacks that are deployed may name them.
async fn copy_releases(old: &Store, new: &Store, state: &mut State) -> Result<(), Problem> {
    let ids: BTreeSet<_> = state.deployments.iter().map(|it| it.release).chain(state.running()).collect();
    let mut objects = BTreeSet::new();
    for id in ids {
        let mut release = old.release(id).await?.stored();
        objects.extend(release.artifacts.values_mut().filter_map(|it| redirect(it, &old.layout, &new.layout)));
        new.put(&new.layout.release(&id), release.encode().into(), None).await?;
    }
    objects.extend(state.artifacts.values_mut().filter_map(|it| redirect(&mut it.artifact, &old.layout, &new.layout)));

    let file = tempfile::NamedTempFile::new().map_err(|error| Problem::new(Reason::Refused, error))?;
    for object in &objects {
        if patiently(|| old.cloud.download(object, file.path(), u64::MAX)).await? {
            patiently(|| new.cloud.upload(new.layout.home(), &object.key, file.path())).await?;
        }
    }
    Ok(())
}

/// Points an artifact at the new bucket, and returns where it was. Lambda takes code only from its own region.
fn redirect(artifact: &mut Artifact, old: &Layout, new: &Layout) -> Option<Object> {
    let (Artifact::Stored { object, .. }, old, new) = (artifact, old.home(), new.home()) else { return None };
    let moved = Object { bucket: new.name.clone(), key: object.key.clone() };
    (object.bucket == old.name && old.region == new.region).then(|| std::mem::replace(object, moved))
}

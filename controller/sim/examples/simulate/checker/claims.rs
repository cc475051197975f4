//! Follows the engine's claim of which commits it is deploying and has deployed. The rest of the state is not read.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use driftless_core::report::Reason;
use driftless_core::state::{Cause, Deployment, Document, Intent, Sequence, State};
use driftless_core::{CommitId, ReleaseId, StoredRelease};
use driftless_engine::ports::Bucket;

use super::{Checker, Evidence, Property, Verdict, Violation};
use crate::model::{Id, Release, Resource};
use crate::process::Process;

#[derive(Default)]
pub struct Claims {
    serial: u64,
    sequence: Sequence,
    live: Option<Deployment>,
    /// The head of the branch, as far as the engine knows.
    pub followed: Option<CommitId>,
    /// The state has been deleted, and nobody has run `apply --recover` yet.
    pub(super) is_lost: bool,
    /// By key in the bucket, also those that were lost from it.
    releases: BTreeMap<String, Bytes>,
}

/// A time in which one commit was live.
#[derive(Clone)]
pub struct Run {
    id: ReleaseId,
    pub intent: Intent,
    pub release: Arc<Release>,
    /// When its rollout began, and when it went live.
    pub began: Duration,
    pub from: Duration,
    pub until: Option<Duration>,
    /// It changed something, and so is one of the releases that `keep` counts.
    pub is_rollout: bool,
}

pub struct Rollout {
    pub intent: Intent,
    pub release: Arc<Release>,
    pub began: Duration,
    /// The name of the queue in `data` when it began.
    pub(super) queue: Option<String>,
    /// Whether the alarm has fired since before it began.
    pub(super) is_alarm_excused: bool,
    /// What speaks against it, and the process that was told.
    pub(super) evidence: Option<(Evidence, String)>,
    /// When each function first had each percentage of the traffic on its new version.
    pub(super) steps: BTreeMap<(Id, u32), Duration>,
}

impl Rollout {
    pub fn is_rollback(&self) -> bool {
        self.intent.cause == Cause::Rollback
    }
}

impl Checker<'_> {
    /// After a document has been stored in the environment's own place.
    pub fn stored(&mut self, process: &Process, key: &str, body: &Bytes) -> Verdict {
        self.require_no_secret(key, &String::from_utf8_lossy(body))?;
        if key.ends_with("/state.json") {
            self.watch.saves += 1;
            return self.follow(process, State::decode(body).unwrap());
        }
        if key.ends_with("/last-command") {
            self.watch.controls.marked(self.now);
        }
        if let Some((_, name)) = key.split_once("/releases/") {
            self.watch.claims.releases.insert(name.to_owned(), body.clone());
            self.watch.written = self.now;
        }
        Ok(())
    }

    /// An environment with nothing left in it may start elsewhere. The checker cannot follow it, so IAM refuses that.
    pub fn is_free_to_move(&self, bucket: &Bucket, key: &str) -> bool {
        let is_empty = || Id::all().all(|id| id.outlives_git() || id == Id::Taken || !self.site.exists(id));
        !self.site.is_home(bucket, key) && self.live().is_some_and(|live| live.resources.is_empty()) && is_empty()
    }

    /// The state has been deleted, and the engine's next one starts from nothing.
    pub fn lose_state(&mut self) {
        let releases = std::mem::take(&mut self.watch.claims.releases);
        self.watch.claims = Claims { releases, is_lost: true, ..Claims::default() };
    }

    /// Someone is about to rebuild the state, and knows that the holds may have gone with it.
    pub fn start_afresh(&mut self) {
        (self.watch.claims.is_lost, self.watch.controls.paused) = (false, None);
        self.watch.may_be_adopted = self.world.git.tip().model.adopts;
        self.watch.originals.clear();
    }

    fn follow(&mut self, process: &Process, state: State) -> Verdict {
        let claims = &mut self.watch.claims;
        Property::OneWriter.require(state.serial > claims.serial, || {
            format!("the state of {} goes from serial {} back to {}", self.env, claims.serial, state.serial)
        })?;
        claims.serial = state.serial;
        claims.followed = state.followed.as_ref().map(|followed| followed.commit.id.clone());
        let is_new = std::mem::replace(&mut claims.sequence, state.sequence) != state.sequence;
        let was_live = std::mem::replace(&mut claims.live, state.live().cloned());

        let ended = self.watch.rollout.take_if(|_| is_new || state.rollout.is_none());
        let live = state.live().filter(|live| was_live.as_ref() != Some(live));
        match (live, ended) {
            (Some(live), ended) if was_live.is_none_or(|was| was.sequence != live.sequence) => {
                self.go_live(live, ended, true)?;
            }
            (live, ended) => {
                ended.into_iter().try_for_each(|ended| self.give_up(process, &state, &ended))?;
                live.into_iter().try_for_each(|live| self.go_live(live, None, false))?;
            }
        }
        self.watch.is_returning = state.returning;
        match (&state.rollout, &mut self.watch.rollout) {
            (Some(claimed), Some(known)) => known.intent.clone_from(&claimed.target.intent),
            (Some(claimed), None) => self.begin(process, &claimed.target)?,
            (None, _) => {}
        }
        self.check_roles()
    }

    fn begin(&mut self, process: &Process, target: &Deployment) -> Verdict {
        let rollout = Rollout {
            intent: target.intent.clone(),
            release: self.meaning(target)?,
            began: self.now,
            queue: self.site.queue(),
            is_alarm_excused: self.is_alarming(),
            evidence: None,
            steps: BTreeMap::new(),
        };
        Property::MovingIsNotStarting
            .require(!self.watch.claims.is_lost, || format!("{} starts afresh when its state is lost", self.env))?;
        self.check_gates(&rollout)?;
        self.check_holds(process, &rollout)?;
        self.check_rejections(process, &rollout)?;
        self.pass_on_triggers(&rollout.release);
        let watch = &mut *self.watch;
        watch.withdrawn.extend(watch.last_live.keys().filter(|_| rollout.is_rollback()));
        watch.withdrawn.retain(|id| !rollout.release.has(*id));
        self.watch.rollout = Some(rollout);
        Ok(())
    }

    fn go_live(&mut self, live: &Deployment, rollout: Option<Rollout>, is_rollout: bool) -> Verdict {
        let began = rollout.as_ref().map_or(self.now, |rollout| rollout.began);
        let release = self.meaning(live)?;
        let run = Run {
            id: live.release,
            intent: live.intent.clone(),
            release,
            began,
            from: self.now,
            until: None,
            is_rollout,
        };
        if let Some(rollout) = rollout.filter(|_| run.intent.cause != Cause::Rollback) {
            self.check_verification(&rollout)?;
            self.check_bake(&rollout)?;
        }
        self.watch.is_remaking_data &= !self.site.has_role();
        self.note_rollback(&run);
        self.note_departures(&run);
        self.forget_originals(&run);
        self.watch.values.go_live(&run.release);

        let (now, watch) = (self.now, &mut *self.watch);
        watch.last_live.extend(run.release.resources.clone());
        if let Some(before) = watch.runs.last_mut() {
            before.until = Some(now);
        }
        watch.runs.push(run);
        Ok(())
    }

    fn give_up(&mut self, process: &Process, state: &State, rollout: &Rollout) -> Verdict {
        self.note_rejection(process, rollout);
        // The controller's next try would hide it.
        let is_undisturbed = self.world.climate.lock().calm_since.is_some_and(|since| since < rollout.began);
        let failure = state.failure.iter().filter(|it| is_undisturbed && it.commit == rollout.intent.commit);
        failure.flat_map(|failure| &failure.problems).try_for_each(|problem| {
            // Resources from different commits need not fit together.
            let is_groundless = problem.reason == Reason::CannotConverge
                && rollout.intent.held.is_empty()
                && !super::status::needs_a_person(problem);
            Property::Convergence.require(!is_groundless, || format!("a rollout fails for no fault: {problem}"))
        })
    }

    /// Where some resources are held at other commits, or wait to be deleted, the stored release says which they are.
    fn meaning(&self, Deployment { intent, release, defers, .. }: &Deployment) -> Result<Arc<Release>, Violation> {
        let of = |commit| self.world.git.get(commit).model.release(self.env);
        let own = of(&intent.commit.id);
        if intent.held.is_empty() && !defers {
            return Ok(own.into());
        }
        let stored = StoredRelease::decode(&self.watch.claims.releases[&format!("{release}.json")]).unwrap();
        let mut mixed = Release { resources: BTreeMap::new(), ..own.clone() };
        let mut yielding = Vec::new();
        for (key, definition) in &stored.blueprint.resources {
            let Some(id) = Id::of(&definition.place.name) else { continue };
            let mut resource =
                intent.held.get(key).map_or_else(|| own.get(id).cloned(), |it| of(it).resources.remove(&id));
            if resource.is_none() {
                let held = intent.held.get(key);
                let same =
                    self.watch.runs.iter().filter(|run| run.id == *release || Some(&run.intent.commit.id) == held);
                resource = same.chain(self.watch.runs.iter().rev()).find_map(|run| run.release.get(id).cloned());
                mixed.leaving.extend((!intent.held.contains_key(key)).then_some(id));
            }
            Property::OneIdentity.require(resource.is_some(), || {
                format!("{} is said to have {id} as {key}, from a commit that lacks it", self.env)
            })?;
            let resource = Resource { key: key.key.to_string(), ..resource.unwrap() };
            // What an upstream has not deleted yet gives up its triggers like one that leaves here, and what is pinned does not.
            let triggers = serde_json::json!(definition.function().map(|it| &it.wiring))["triggers"]
                .as_array()
                .map_or(0, Vec::len);
            if !own.has(id) && triggers < resource.triggers().count() {
                yielding.push(id);
            }
            mixed.resources.insert(id, resource);
        }
        let mut staying = mixed.without_leaving();
        staying.resources.retain(|id, _| !yielding.contains(id));
        for (_, resource) in mixed.resources.iter_mut().filter(|(id, _)| !staying.has(**id)) {
            resource.fields.retain(|path, _| !path.starts_with("triggers.") || staying.claimants(path).is_empty());
        }
        Ok(mixed.into())
    }
}

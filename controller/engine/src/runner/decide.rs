//! Gathers what the pipeline asks to know, from git, the bucket and the upstream environments.

use std::collections::BTreeMap;
use std::sync::Arc;

use driftless_core::model::Home;
use driftless_core::pipeline::{self, Caller, Choice, Facts, Following, Known, Need, Situation, Unsure};
use driftless_core::report::{Problem, Reason};
use driftless_core::state::{Followed, State};
use driftless_core::{Commit, CommitId, EnvName, Lineage, Outline, Release, ReleaseId};
use futures::future::join_all;
use tokio::time::Instant;

use super::Runner;
use crate::Move;
use crate::catalog::Catalog;
use crate::layout::Layout;
use crate::ports::Head;
use crate::roll::Listed;
use crate::session::Session;
use crate::store::Tracked;

pub(super) type Upstream = Result<Tracked<State>, Problem>;

/// How far back the ancestors go that the state keeps of the branch's head.
const ANCESTRY: usize = 30;

impl Runner {
    /// Reads the state, the controls and the upstreams' states.
    pub(super) async fn refresh(&mut self) -> Result<(), Problem> {
        self.refresh_own().await?;
        if !self.session.engine.observes {
            self.refresh_upstreams().await;
        }
        Ok(())
    }

    /// Leaves the upstreams unread, so that what they have verified is still news to the next deploy.
    pub(super) async fn refresh_own(&mut self) -> Result<(), Problem> {
        let session = self.session.clone();
        if session.engine.observes {
            return Ok(());
        }
        let is_first = !session.ledger.is_sound() && self.checked.is_empty();
        let known = session.ledger.view(|state| state.findings.clone());
        tokio::try_join!(session.ledger.refresh(), session.refresh_controls())?;
        if is_first {
            self.recall_findings();
        } else if session.ledger.view(|state| state.writer != session.engine.name && state.findings != known) {
            self.recall_drift(&known.drift);
            self.recall_problems();
        }
        Ok(())
    }

    /// Reads for the next pass, and meanwhile renders the head, which that pass is likely to want.
    pub async fn look_ahead(&mut self) {
        let Some(Ok(head)) = self.brief.head.clone() else { return };
        let (outline, read) = tokio::join!(biased; self.render(&head.commit.id), self.refresh());
        self.facts.outlines.insert(head.commit.id, outline);
        self.read_ahead = Some((Instant::now(), read));
    }

    pub fn has_upstreams(&self) -> bool {
        !self.upstreams.is_empty()
    }

    /// Whether a command, or a commit from upstream, has come in.
    pub async fn has_news(&mut self, listed: &Listed) -> bool {
        self.session.refresh_controls_after(listed).await == Ok(true)
            || !self.confirms_upstreams(listed) && self.refresh_upstreams().await
    }

    /// Whether the listing has every upstream's state, and each as it was last read.
    fn confirms_upstreams(&self, listed: &Listed) -> bool {
        let Session { home: own, store, .. } = self.session.as_ref();
        self.upstreams.iter().all(|(name, read)| {
            let home = self.brief.peers.iter().find(|peer| peer.name == *name && peer.role == own.role);
            let layout = home.map(|home| Layout::new(home, &store.cloud.identity().account));
            let found = layout.filter(|layout| layout.home() == store.layout.home()).zip(read.as_ref().ok());
            found.is_some_and(|(layout, read)| listed.confirms(&layout, &layout.state(), read.etag.as_ref()))
        })
    }

    async fn refresh_upstreams(&mut self) -> bool {
        let state = self.session.ledger.state();
        let mut read: Vec<(EnvName, Upstream)> = Vec::new();
        // Each state names the environments before its own.
        loop {
            let known =
                |name: &EnvName| read.iter().find(|(it, _)| it == name)?.1.as_ref().ok().map(|it| it.document.as_ref());
            let names = pipeline::all_upstreams(&self.brief.environment, &state, known);
            let is_unread =
                |peer: &&Home| names.contains(&peer.name) && read.iter().all(|(name, _)| *name != peer.name);
            let homes: Vec<&Home> = self.brief.peers.iter().filter(is_unread).collect();
            if homes.is_empty() {
                break;
            }
            read.extend(join_all(homes.into_iter().map(|home| self.read_upstream(home))).await);
        }
        let is_known = |(name, new): &(EnvName, Upstream)| match (self.upstreams.get(name), new) {
            (Some(Ok(old)), Ok(new)) => {
                let (before, after) = (&old.document, &new.document);
                old.etag == new.etag || before.verified == after.verified && before.rejections == after.rejections
            }
            (old, new) => matches!((old, new), (Some(Err(_)), Err(_))),
        };
        let has_changed = !read.iter().all(is_known);
        self.upstreams = read.into_iter().collect();
        has_changed
    }

    async fn read_upstream(&self, home: &Home) -> (EnvName, Upstream) {
        let known = self.upstreams.get(&home.name).and_then(|known| known.as_ref().ok());
        let read = async {
            let store = self.session.engine.open(home).await?;
            let newer = store.newer(&store.layout.state(), known.and_then(|known| known.etag.as_ref())).await?;
            Ok(newer.or(known.cloned()).unwrap_or_default())
        };
        (home.name.clone(), read.await)
    }

    /// Takes the branch's head as the one that is followed. If it cannot be, says why.
    pub(super) async fn follow(&mut self) -> (Option<Commit>, Option<Problem>) {
        let followed = match self.brief.head.clone().filter(|_| self.caller != Caller::Rollback) {
            None => return (None, None),
            Some(Ok(head)) => self.take_head(&head).await.map(|()| head.commit),
            Some(Err(problem)) => Err(problem),
        };
        (followed.clone().ok(), followed.err())
    }

    async fn take_head(&mut self, head: &Head) -> Result<(), Problem> {
        let (state, caller, now) = (self.session.ledger.state(), self.caller.clone(), self.session.now());
        let following = self
            .know(|facts| pipeline::follow(&state, head.branch.as_deref(), &head.commit, &caller, facts, now))
            .await?;
        let origin = self.catalog()?.origin.clone();
        if following == Following::Rewritten && origin.head().await?.commit.id != head.commit.id {
            return Err(Problem::new(Reason::Git, "the branch has moved since it was fetched"));
        }

        let is_exact = caller.apply().is_some_and(|apply| apply.exact);
        let earlier = state.followed.as_ref();
        let branch = head.branch.clone().filter(|_| !is_exact).or_else(|| earlier?.branch.clone());
        if earlier.is_some_and(|earlier| earlier.commit.id == head.commit.id && earlier.branch == branch) {
            return Ok(());
        }
        drop(state);
        let log = origin.log(&head.commit.id, ANCESTRY).await?;
        let ancestors = [log.get(1), log.last()].into_iter().flatten().map(|commit| commit.id.clone()).collect();
        self.session
            .ledger
            .edit(|state| state.followed = Some(Followed { branch, commit: head.commit.clone(), ancestors }));
        // A name such as `main~2` now means another commit.
        self.facts.revisions.clear();
        Ok(())
    }

    pub(super) async fn choose(&mut self, head: Option<&Commit>) -> Choice {
        let (state, controls) = (self.session.ledger.state(), self.session.controls());
        let readable = |read: &Upstream| read.as_ref().map(|it| it.document.clone()).map_err(Problem::to_string);
        let upstreams: BTreeMap<_, _> =
            self.upstreams.iter().map(|(name, read)| (name.clone(), readable(read))).collect();
        let moved = self.brief.moved.as_ref().map(Move::waiting);
        let head = head.filter(|_| moved.is_none());
        // Only what is asked for again is kept, so the facts do not grow with the history.
        let mut earlier = std::mem::take(&mut self.facts);
        for id in state.running() {
            self.facts.take_from(&mut earlier, &Need::Release(id));
        }
        loop {
            let situation = Situation {
                environment: &self.brief.environment,
                state: &state,
                controls: &controls,
                head,
                upstreams: &upstreams,
                caller: &self.caller,
                facts: &self.facts,
                now: self.session.now(),
            };
            match situation.choose() {
                Ok(choice) => return Choice { waiting: moved.into_iter().chain(choice.waiting).collect(), ..choice },
                Err(need) if self.facts.take_from(&mut earlier, &need) => {}
                Err(need) => self.learn(need).await,
            }
        }
    }

    pub(super) async fn know<T>(&mut self, decide: impl Fn(&Facts) -> Known<T>) -> Result<T, Problem> {
        loop {
            let need = match decide(&self.facts) {
                Ok(known) => return Ok(known),
                Err(Unsure::Problem(problem)) => return Err(problem),
                Err(Unsure::Need(need)) => need,
            };
            self.learn(need).await;
        }
    }

    pub(super) async fn release(&mut self, id: ReleaseId) -> Result<Arc<Release>, Problem> {
        let release = self.know(|facts| facts.release(id)).await;
        self.facts.releases.retain(|_, release| release.is_ok());
        release
    }

    pub(super) async fn count_behind(&mut self) -> Option<usize> {
        let head = self.brief.head.as_ref()?.as_ref().ok()?.commit.id.clone();
        let live = self.session.ledger.view(|state| Some(state.live()?.intent.commit.id.clone()))?;
        match self.know(|facts| facts.lineage(&head, &live)).await.ok()? {
            Lineage::Ahead(commits) => Some(commits),
            Lineage::Same | Lineage::Behind => Some(0),
            _ => None,
        }
    }

    async fn learn(&mut self, need: Need) {
        match need {
            Need::Outline(commit) => {
                let outline = self.render(&commit).await;
                self.facts.outlines.insert(commit, outline);
            }
            Need::Release(id) => {
                let release = self.rebuilder().release(id, !self.session.is_onlooker).await;
                self.facts.releases.insert(id, release);
            }
            Need::Lineage(commit, other) => {
                let lineage = async { Ok(self.catalog()?.origin.lineage(&commit, &other).await?) }.await;
                self.facts.lineages.insert((commit, other), lineage);
            }
            Need::Revision(revision) => {
                let commit = async { Ok(self.catalog()?.origin.resolve(&revision).await?) }.await;
                self.facts.revisions.insert(revision, commit);
            }
        }
    }

    /// On a thread of its own, so that a large project holds up no call.
    fn render(&self, commit: &CommitId) -> impl Future<Output = Result<Arc<Outline>, Problem>> + use<> {
        let (catalog, commit) = (self.catalog().cloned(), commit.clone());
        let (environment, account) = (self.brief.environment.clone(), self.session.cloud().identity().account.clone());
        let uses_threads = self.session.engine.packager.uses_threads();
        async move {
            let checkout = catalog?.checkout(&commit).await?;
            if !uses_threads {
                return checkout.outline(&environment, &account, &commit);
            }
            let rendering = tokio::task::spawn_blocking(move || checkout.outline(&environment, &account, &commit));
            rendering.await.map_err(|error| Problem::new(Reason::Git, error))?
        }
    }

    pub(super) fn catalog(&self) -> Result<&Arc<Catalog>, Problem> {
        let missing = || {
            Problem::new(Reason::Git, "this needs the repository").hint("give --repo, or leave it to the controller")
        };
        self.catalog.as_ref().ok_or_else(missing)
    }
}

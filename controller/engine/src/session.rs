//! One environment, signed in: its state, its controls, and whom to tell.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use driftless_core::graph::Node;
use driftless_core::model::Home;
use driftless_core::report::Problem;
use driftless_core::state::{Controls, Event, Happening, Right, State};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::Engine;
use crate::controls::Inbox;
use crate::ledger::Ledger;
use crate::ports::{Cloud, Notice};
use crate::roll::{Listed, Roll};
use crate::store::Store;

/// One approver can put a marker back as it was, which must not hide another's approval for long.
const TRUST_IN_MARKERS: Duration = Duration::from_mins(5);

pub(crate) struct Session {
    pub engine: Arc<Engine>,
    pub home: Home,
    pub store: Store,
    pub ledger: Ledger,
    /// It only looks: it takes no lease, and what it notes is never saved.
    pub is_onlooker: bool,
    controls: Mutex<Inbox>,
    /// When the commands were last listed whatever their markers said.
    doubted: Mutex<Instant>,
    /// A copy that only looks is not counted on it.
    roll: Option<Arc<Roll>>,
    /// The number of the latest listing that it has gone by.
    listed: Mutex<u64>,
    interrupt: Mutex<CancellationToken>,
    /// Who has a use for the time that is spent waiting for a stack.
    pauses: OnceLock<mpsc::Sender<Pause>>,
}

/// The work in hand goes no further until this is dropped.
pub(crate) struct Pause {
    /// The nodes that it has yet to finish, besides those of a rollout.
    pub in_hand: BTreeSet<Node>,
    _resume: oneshot::Sender<()>,
}

impl Session {
    pub fn new(engine: Arc<Engine>, home: Home, store: Store) -> Self {
        Self {
            roll: Some(engine.rolls.join((store.cloud.identity().arn.clone(), store.layout.home().clone()))),
            ..Self::with(engine, home, store, Arc::default(), Inbox::default())
        }
    }

    fn with(engine: Arc<Engine>, home: Home, store: Store, state: Arc<State>, controls: Inbox) -> Self {
        Self {
            ledger: Ledger::new(engine.clone(), store.clone(), state),
            interrupt: Mutex::new(engine.shutdown.child_token()),
            roll: None,
            listed: Mutex::default(),
            pauses: OnceLock::new(),
            controls: Mutex::new(controls),
            doubted: Mutex::new(Instant::now()),
            is_onlooker: engine.observes,
            engine,
            home,
            store,
        }
    }

    /// A copy of this moment, to look through without disturbing the work.
    pub fn onlooker(&self) -> Self {
        let (state, controls) = (self.ledger.state(), self.controls.lock().clone());
        Self {
            is_onlooker: true,
            ..Self::with(self.engine.clone(), self.home.clone(), self.store.clone(), state, controls)
        }
    }

    pub fn cloud(&self) -> &dyn Cloud {
        self.store.cloud.as_ref()
    }

    pub fn now(&self) -> Timestamp {
        self.engine.clock.now()
    }

    pub fn controls(&self) -> Arc<Controls> {
        self.controls.lock().document.clone()
    }

    /// Those of `controls.json`, if it exists.
    pub fn collected_controls(&self) -> Option<Arc<Controls>> {
        self.controls.lock().collected()
    }

    /// Reads the controls, and says whether they have changed.
    pub async fn refresh_controls(&self) -> Result<bool, Problem> {
        if self.engine.observes {
            return Ok(false);
        }
        let mut known = self.controls.lock().clone();
        if self.holds_a_commit_back() && self.doubted.lock().elapsed() >= TRUST_IN_MARKERS {
            (known, *self.doubted.lock()) = (known.doubted(), Instant::now());
        }
        let read = Box::pin(self.store.reread_controls(known, !self.is_onlooker, self.now())).await?;
        let document = read.document.clone();
        Ok(std::mem::replace(&mut *self.controls.lock(), read).document != document)
    }

    /// Only then is an approval urgent. Otherwise the next pass finds it.
    fn holds_a_commit_back(&self) -> bool {
        self.ledger.view(|state| state.findings.waiting.iter().any(|waiting| waiting.commit().is_some()))
    }

    /// The same, for asking again and again. In a large fleet it waits for a listing, and mostly needs no read.
    pub async fn poll_controls(&self) -> Result<bool, Problem> {
        self.refresh_controls_after(&self.next_listing().await).await
    }

    pub async fn next_listing(&self) -> Listed {
        match &self.roll {
            Some(roll) => roll.next(&self.store, &self.listed).await,
            None => Listed::default(),
        }
    }

    /// Reads the controls only if neither the listing nor the markers vouch for them.
    pub async fn refresh_controls_after(&self, listed: &Listed) -> Result<bool, Problem> {
        let known = self.controls.lock().clone();
        let rights = if self.holds_a_commit_back() { &Right::ALL[..] } else { &[Right::Operate] };
        let is_known = match known.is_confirmed_by(listed, &self.store.layout) {
            Some(is_confirmed) => is_confirmed,
            None => self.engine.observes || !self.store.has_news(&known, rights).await,
        };
        if is_known { Ok(false) } else { self.refresh_controls().await }
    }

    /// Cancelled when the work in hand is to stop after the call in flight.
    pub fn interrupt(&self) -> CancellationToken {
        self.interrupt.lock().clone()
    }

    pub fn resume(&self) {
        *self.interrupt.lock() = self.engine.shutdown.child_token();
    }

    /// From now on, work that waits for a stack pauses for the receiver, which must be read whenever work is under way.
    pub fn pauses(&self) -> mpsc::Receiver<Pause> {
        let (sender, receiver) = mpsc::channel(1);
        self.pauses.get_or_init(|| sender);
        receiver
    }

    pub async fn pause(&self, in_hand: impl FnOnce() -> BTreeSet<Node>) {
        let Some(permit) = self.pauses.get().and_then(|pauses| pauses.try_reserve().ok()) else { return };
        let (_resume, resumed) = oneshot::channel();
        permit.send(Pause { in_hand: in_hand(), _resume });
        resumed.await.ok();
    }

    pub fn report(&self, notice: Notice<'_>) {
        self.engine.reporter.report(&self.home, notice);
    }

    pub fn log(&self, what: Happening) {
        let event = Event { at: self.now(), by: self.cloud().identity().arn.clone(), what };
        self.report(Notice::Happened(&event));
        self.ledger.edit(|state| state.log(event));
    }
}

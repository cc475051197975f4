//! The state in memory, its conditional writes, and the lease.

use std::sync::Arc;
use std::time::Duration;

use driftless_core::cloud::{CloudError, ErrorKind};
use driftless_core::notify::Bulletin;
use driftless_core::report::Problem;
use driftless_core::state::{Document, Lease, State};
use jiff::SignedDuration;
use parking_lot::Mutex;
use tokio::sync::broadcast;
use tokio::time::Instant;

use crate::Engine;
use crate::ports::ETag;
use crate::roll::Listed;
use crate::store::Store;

/// Why a pass cannot go on at all.
#[derive(Clone, Debug, PartialEq, derive_more::From)]
pub(crate) enum Abort {
    /// Someone else has written the state, the controls have changed, or the process is ending. Start again, or stop.
    Interrupted,
    Broken(Problem),
}

pub(crate) struct Ledger {
    engine: Arc<Engine>,
    store: Store,
    memory: Mutex<Memory>,
    /// Held across a write, so that edits made meanwhile are saved together by the next.
    stored: tokio::sync::Mutex<Stored>,
    /// Only ever of what is saved, so that nobody is told what a crash would undo.
    bulletin: Mutex<Option<Bulletin>>,
    news: broadcast::Sender<()>,
}

struct Memory {
    state: Arc<State>,
    edits: u64,
    /// Until when this process may write to AWS.
    leased_until: Option<Instant>,
    /// When the state was last seen to change.
    changed: Instant,
    is_sound: bool,
    /// The last save failed, so what a write to AWS relies on being recorded may not be.
    is_behind: bool,
}

#[derive(Default)]
struct Stored {
    etag: Option<ETag>,
    edits: u64,
}

impl Ledger {
    pub fn new(engine: Arc<Engine>, store: Store, state: Arc<State>) -> Self {
        let memory =
            Memory { state, edits: 0, leased_until: None, changed: Instant::now(), is_sound: false, is_behind: false };
        Self {
            engine,
            store,
            memory: Mutex::new(memory),
            stored: Default::default(),
            bulletin: Mutex::default(),
            news: broadcast::Sender::new(1),
        }
    }

    pub fn bulletin(&self) -> Option<Bulletin> {
        self.bulletin.lock().clone()
    }

    /// Tells of each new bulletin.
    pub fn news(&self) -> broadcast::Receiver<()> {
        self.news.subscribe()
    }

    fn publish(&self, bulletin: Bulletin) {
        let mut last = self.bulletin.lock();
        if last.replace(bulletin) != *last {
            self.news.send(()).ok();
        }
    }

    pub fn state(&self) -> Arc<State> {
        self.memory.lock().state.clone()
    }

    pub fn view<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.memory.lock().state)
    }

    pub fn edit<T>(&self, edit: impl FnOnce(&mut State) -> T) -> T {
        let mut memory = self.memory.lock();
        memory.edits += 1;
        edit(Arc::make_mut(&mut memory.state))
    }

    /// Whether the last read of the state succeeded. What could not be read is never written over.
    pub fn is_sound(&self) -> bool {
        self.memory.lock().is_sound
    }

    pub fn is_leased(&self) -> bool {
        self.memory.lock().leased_until.is_some_and(|until| Instant::now() < until)
    }

    /// Reads what others have written. Under the lease nobody does.
    pub async fn refresh(&self) -> Result<(), Problem> {
        if self.is_leased() {
            return Ok(());
        }
        let mut stored = self.stored.lock().await;
        // Edits that were never saved are dropped, as a crash would drop them.
        let is_clean = stored.edits == self.memory.lock().edits;
        let known = stored.etag.as_ref().filter(|_| is_clean);
        let newer = self.store.newer::<State>(&self.store.layout.state(), known).await;
        self.memory.lock().is_sound = newer.is_ok();
        let newer = match newer? {
            None if is_clean => return Ok(()),
            newer => newer.unwrap_or_default(),
        };
        let mut memory = self.memory.lock();
        if newer.etag != stored.etag {
            memory.changed = Instant::now();
        }
        self.publish(newer.document.as_ref().into());
        (memory.state, memory.leased_until) = (newer.document, None);
        *stored = Stored { etag: newer.etag, edits: memory.edits };
        Ok(())
    }

    /// Whether someone else has written the state since it was read. Under the lease nobody does.
    pub async fn is_outdated(&self) -> bool {
        if self.is_leased() {
            return false;
        }
        let known = self.stored.lock().await.etag.clone();
        let newer = self.store.newer::<State>(&self.store.layout.state(), known.as_ref()).await;
        newer.is_ok_and(|newer| newer.is_some_and(|newer| newer.document.writer != self.engine.name))
    }

    /// Whether the listing shows that nobody has written since the last read, and nothing is unsaved.
    pub fn is_confirmed_by(&self, listed: &Listed) -> bool {
        let (layout, edits) = (&self.store.layout, self.memory.lock().edits);
        self.stored
            .try_lock()
            .is_ok_and(|it| it.edits == edits && listed.confirms(layout, &layout.state(), it.etag.as_ref()))
    }

    /// Who else holds the lease.
    pub fn rival(&self) -> Option<String> {
        let memory = self.memory.lock();
        let unchanged_for = SignedDuration::try_from(memory.changed.elapsed()).unwrap_or(SignedDuration::MAX);
        let lease = memory.state.lease.as_ref().filter(|lease| lease.holder != self.engine.name)?;
        (!lease.has_lapsed(self.engine.clock.now(), unchanged_for)).then(|| lease.holder.clone())
    }

    /// Takes the lease, unless it is held already, and makes up for a save that failed.
    pub async fn hold(&self) -> Result<(), Abort> {
        if self.is_leased() && !self.memory.lock().is_behind { Ok(()) } else { self.save().await }
    }

    /// Saves every edit so far, and takes or renews the lease.
    pub async fn save(&self) -> Result<(), Abort> {
        // Counted as an edit, so that only a write that is sealed after this call can stand in for it.
        let wanted = {
            let mut memory = self.memory.lock();
            memory.edits += 1;
            memory.edits
        };
        let mut stored = self.stored.lock().await;
        if stored.edits >= wanted && self.is_leased() {
            return Ok(());
        }
        self.write(&mut stored, true).await
    }

    /// Saves what is unsaved, and keeps the lease from running out.
    pub async fn renew(&self) -> Result<(), Abort> {
        let saved = self.stored.lock().await.edits;
        let is_saved = saved == self.memory.lock().edits;
        if is_saved && self.is_leased() && !self.is_due() { Ok(()) } else { self.save().await }
    }

    fn is_due(&self) -> bool {
        self.memory.lock().leased_until.is_some_and(|until| until <= Instant::now() + self.engine.lease / 2)
    }

    /// Saves what is unsaved, and gives the lease back.
    pub async fn close(&self) -> Result<(), Abort> {
        let mut stored = self.stored.lock().await;
        let is_done = {
            let memory = self.memory.lock();
            stored.edits == memory.edits
                && memory.state.lease.as_ref().is_none_or(|lease| lease.holder != self.engine.name)
        };
        if is_done { Ok(()) } else { self.write(&mut stored, false).await }
    }

    /// Renews the lease for as long as it is held. Returns only when that fails.
    pub async fn keep_alive(&self) -> Abort {
        loop {
            tokio::time::sleep(self.engine.lease / 10).await;
            if self.is_due()
                && let Err(abort) = self.save().await
            {
                return abort;
            }
        }
    }

    /// Asked just before each write to AWS.
    pub fn fence(&self) -> Result<(), CloudError> {
        match self.is_leased() {
            true => Ok(()),
            false => Err(CloudError::new(
                ErrorKind::Stale,
                "s3:PutObject",
                self.store.layout.state(),
                "the lease has run out",
            )),
        }
    }

    async fn write(&self, stored: &mut Stored, keep_lease: bool) -> Result<(), Abort> {
        let written = self.try_write(stored, keep_lease).await;
        self.memory.lock().is_behind = written.is_err();
        written
    }

    async fn try_write(&self, stored: &mut Stored, keep_lease: bool) -> Result<(), Abort> {
        if self.rival().is_some() {
            return Err(Abort::Interrupted);
        }
        let (key, sent) = (self.store.layout.state(), Instant::now());
        let (body, bulletin, serial, edits) = self.seal(keep_lease);
        loop {
            if let Some(etag) = self.store.put(&key, body.clone(), stored.etag.as_ref()).await.map_err(Problem::from)? {
                stored.etag = Some(etag);
                break;
            }
            // It may be a write of our own that is in the way: this one, or an earlier one whose reply never came.
            let found = self.store.state().await?;
            let is_own = found.document.writer == self.engine.name && found.document.serial <= serial;
            if !is_own || found.etag == stored.etag {
                self.memory.lock().leased_until = None;
                return Err(Abort::Interrupted);
            }
            stored.etag = found.etag;
            if found.document.serial == serial {
                break;
            }
        }
        stored.edits = edits;
        self.publish(bulletin);
        self.memory.lock().leased_until = keep_lease.then(|| sent + self.engine.lease - self.margin());
        Ok(())
    }

    fn seal(&self, keep_lease: bool) -> (bytes::Bytes, Bulletin, u64, u64) {
        let duration = SignedDuration::try_from(self.engine.lease).unwrap_or(SignedDuration::MAX);
        let lease = Lease { holder: self.engine.name.clone(), renewed: self.engine.clock.now(), duration };
        let mut memory = self.memory.lock();
        memory.edits += 1;
        memory.leased_until.take_if(|_| !keep_lease);
        let state = Arc::make_mut(&mut memory.state);
        state.serial = state.serial.saturating_add(1);
        state.writer.clone_from(&self.engine.name);
        if state.lease.as_ref().is_some_and(|lapsed| lapsed.holder != lease.holder) {
            state.take_over();
        }
        state.lease = keep_lease.then_some(lease);
        (state.encode().into(), Bulletin::from(&*state), state.serial, memory.edits)
    }

    /// Writes stop this long before the lease ends, so that the last one has arrived before a rival's first.
    fn margin(&self) -> Duration {
        self.engine.lease / 4
    }
}

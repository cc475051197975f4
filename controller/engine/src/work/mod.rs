//! Work on one release: the executor, and the orders in which it is run over the graph.

mod compare;
mod converge;
mod execute;
mod inspect;
mod prune;
mod restore;
mod verify;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use driftless_core::Release;
use driftless_core::cloud::{CloudError, Read};
use driftless_core::graph::Node;
use driftless_core::planner::{Seen, Terms};
use driftless_core::report::{Problem, Waiting};
use futures::stream::{FuturesUnordered, StreamExt};
pub(crate) use inspect::Depth;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::ledger::Abort;
use crate::ports::{Notice, Priority};
use crate::session::Session;

/// Enough to keep every quota busy while slow updates are waited for.
const MOST_AT_ONCE: usize = 128;

#[derive(Clone)]
pub(crate) struct Work {
    pub session: Arc<Session>,
    pub release: Arc<Release>,
    pub terms: Terms,
    pub priority: Priority,
    pub sight: Arc<Sight>,
}

/// What has been read so far. A value that many resources refer to is read once.
#[derive(Default)]
pub(crate) struct Sight {
    seen: Mutex<Seen>,
    reading: Mutex<HashMap<Read, SharedRead>>,
    /// The nodes that healing or going back has yet to finish.
    in_hand: Mutex<BTreeSet<Node>>,
}

type SharedRead = Arc<OnceCell<Result<(), CloudError>>>;

/// Why one piece of work stopped short.
#[derive(Clone, Debug, PartialEq, derive_more::From)]
pub(crate) enum Halt {
    Wait(Waiting),
    Fail(Problem),
    Abort(Abort),
}

/// Why pieces of work that ran side by side stopped short.
#[derive(Clone, Debug, Default)]
pub(crate) struct Halts {
    pub waiting: Vec<Waiting>,
    pub problems: Vec<Problem>,
    pub abort: Option<Abort>,
}

impl Halts {
    pub fn add(&mut self, halt: Halt) {
        match halt {
            Halt::Wait(waiting) => waiting.merge_into(&mut self.waiting),
            Halt::Fail(problem) => self.problems.push(problem),
            Halt::Abort(abort) => self.abort = self.abort.take().or(Some(abort)),
        }
    }

    pub fn absorb(&mut self, other: Halts) {
        let halts = other.waiting.into_iter().map(Halt::Wait).chain(other.problems.into_iter().map(Halt::Fail));
        halts.chain(other.abort.map(Halt::Abort)).for_each(|halt| self.add(halt));
    }

    pub fn into_result(self) -> Result<(), Halts> {
        if self.waiting.is_empty() && self.problems.is_empty() && self.abort.is_none() { Ok(()) } else { Err(self) }
    }

    /// Lets an abort through, and keeps the rest.
    pub fn unless_aborted(mut self) -> Result<Halts, Abort> {
        self.abort.take().map_or(Ok(self), Err)
    }

    /// For work that cannot go on after any halt.
    pub fn into_abort(self) -> Abort {
        self.abort.or(self.problems.into_iter().next().map(Abort::Broken)).unwrap_or(Abort::Interrupted)
    }

    /// Whether there is no use in starting more.
    pub fn is_hopeless(&self) -> bool {
        self.abort.is_some() || self.problems.iter().any(|problem| problem.reason.passes())
    }
}

impl<H: Into<Halt>> From<H> for Halts {
    fn from(halt: H) -> Self {
        let mut halts = Self::default();
        halts.add(halt.into());
        halts
    }
}

impl Work {
    /// Runs `job` for every item, side by side. Returns the results of those that finished, in no order.
    pub async fn each<I, T, F>(&self, activity: &'static str, items: Vec<I>, job: impl Fn(I) -> F) -> (Vec<T>, Halts)
    where
        F: Future<Output = Result<T, Halt>>,
    {
        let mut tally = Tally::new(&self.session, activity, items.len());
        let (mut results, mut halts) = (Vec::new(), Halts::default());
        let (mut items, mut running) = (items.into_iter(), FuturesUnordered::new());
        loop {
            let room = if halts.is_hopeless() { 0 } else { MOST_AT_ONCE - running.len() };
            running.extend(items.by_ref().take(room).map(&job));
            match running.next().await {
                Some(Ok(result)) => results.push(result),
                Some(Err(halt)) => halts.add(halt),
                None => return (results, halts),
            }
            tally.count();
        }
    }
}

/// Reports the progress of an activity, and its end however that comes.
struct Tally<'a> {
    session: &'a Session,
    activity: &'static str,
    done: usize,
    total: usize,
}

impl<'a> Tally<'a> {
    fn new(session: &'a Session, activity: &'static str, total: usize) -> Self {
        let tally = Self { session, activity, done: 0, total };
        tally.report(0);
        tally
    }

    fn count(&mut self) {
        self.done += 1;
        if self.done < self.total {
            self.report(self.done);
        }
    }

    fn report(&self, done: usize) {
        if self.total > 0 {
            self.session.report(Notice::Progress { activity: self.activity, done, total: self.total });
        }
    }
}

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        self.report(self.total);
    }
}

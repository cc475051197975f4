use std::time::Duration;

use driftless_core::cloud::ErrorKind;
use globset::{Glob, GlobMatcher};

/// Something that goes wrong with chosen calls. By default the first that matches fails as `Unavailable`.
///
/// ```
/// # use driftless_core::cloud::ErrorKind;
/// # use driftless_sim::Fault;
/// Fault::on("lambda:Update*").target("shop-*-api").always().fail(ErrorKind::Denied);
/// Fault::on_writes().skip(3).crash_after();
/// ```
#[derive(Clone, Debug)]
pub struct Fault {
    action: GlobMatcher,
    target: GlobMatcher,
    only_writes: bool,
    skip: usize,
    count: usize,
    effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Fail(ErrorKind),
    LoseReply,
    Delay(Duration),
    StaleRead,
    CrashBefore,
    CrashAfter,
}

impl Fault {
    /// Calls whose IAM action matches the glob.
    pub fn on(action: &str) -> Self {
        let effect = Effect::Fail(ErrorKind::Unavailable);
        Self { action: glob(action), target: glob("*"), only_writes: false, skip: 0, count: 1, effect }
    }

    /// Every kind of write, those to S3 included.
    pub fn on_writes() -> Self {
        Self { only_writes: true, ..Self::on("*") }
    }

    /// Only where the physical name, or `s3://bucket/key`, matches the glob.
    pub fn target(self, target: &str) -> Self {
        Self { target: glob(target), ..self }
    }

    /// Lets this many matching calls through first.
    pub fn skip(self, skip: usize) -> Self {
        Self { skip, ..self }
    }

    pub fn count(self, count: usize) -> Self {
        Self { count, ..self }
    }

    pub fn always(self) -> Self {
        self.count(usize::MAX)
    }

    /// Nothing happens, and the caller gets this error.
    pub fn fail(self, kind: ErrorKind) -> Self {
        Self { effect: Effect::Fail(kind), ..self }
    }

    /// The call takes effect, and the caller gets `Unavailable`.
    pub fn lose_reply(self) -> Self {
        Self { effect: Effect::LoseReply, ..self }
    }

    /// The call is held up after its fence, and then takes effect.
    pub fn delay(self, delay: Duration) -> Self {
        Self { effect: Effect::Delay(delay), ..self }
    }

    /// A `Query` gets the answer that it got last time.
    pub fn stale_read(self) -> Self {
        Self { effect: Effect::StaleRead, ..self }
    }

    /// This call, and every later one of the sessions that are open, hangs for ever. See [`crate::Sim::crashed`].
    pub fn crash_before(self) -> Self {
        Self { effect: Effect::CrashBefore, ..self }
    }

    /// Like [`Self::crash_before`], but this call takes effect.
    pub fn crash_after(self) -> Self {
        Self { effect: Effect::CrashAfter, ..self }
    }

    pub(crate) fn strike(&mut self, action: &str, target: &str, write: bool) -> Option<Effect> {
        if !(self.action.is_match(action) && self.target.is_match(target)) || self.only_writes && !write {
            return None;
        }
        if self.skip > 0 {
            self.skip -= 1;
            return None;
        }
        self.count = self.count.checked_sub(1)?;
        Some(self.effect)
    }
}

#[expect(clippy::expect_used, reason = "the pattern is a literal in a test")]
fn glob(pattern: &str) -> GlobMatcher {
    Glob::new(pattern).expect("a valid glob").compile_matcher()
}

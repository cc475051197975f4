//! The executor: asks a planner, does the one thing that it answers, and asks again. It decides nothing.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use driftless_core::cloud::{CloudError, ErrorKind, Query, Read, Write};
use driftless_core::planner::{self, Context, Decided, Next, Poll};
use driftless_core::report::{Problem, Reason};
use driftless_core::{ResourceKey, triggers};
use futures::future::try_join_all;
use tokio::time::Instant;

use super::{Halt, Work};
use crate::ledger::Abort;
use crate::ports::Notice;
use crate::retry::{OUTAGE, patiently};

const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// After this long, a wait for a stack lets other resources be healed.
const LONG_WAIT: Duration = Duration::from_secs(5);
const READ_LAG: Duration = Duration::from_secs(2);
/// The same write that succeeds more often than this is being undone by something else.
const MOST_REPEATS: usize = 3;
/// IAM takes a while to show a new role to Lambda, and the error is the same as for a wrong role.
const NEW_ROLE: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_delay(Duration::from_secs(4))
    .with_max_times(12);

/// What one run of a planner has been through.
struct Run<'a> {
    resource: Option<&'a ResourceKey>,
    retries: ExponentialBackoff,
    role_retries: ExponentialBackoff,
    written: Vec<Write>,
    polling_since: Option<Instant>,
    told: HashSet<String>,
}

impl Work {
    /// Runs a planner to its end. Problems are said to be about `resource`.
    pub async fn run<T>(
        &self,
        resource: Option<&ResourceKey>,
        plan: impl Fn(&Context) -> Decided<T>,
    ) -> Result<T, Halt> {
        let (retries, role_retries) = (OUTAGE.build(), NEW_ROLE.build());
        let mut run =
            Run { resource, retries, role_retries, written: Vec::new(), polling_since: None, told: HashSet::new() };
        loop {
            let step = match self.ask(&plan) {
                Ok(result) => return Ok(result),
                Err(next) => self.carry_out(*next, &mut run).await,
            };
            step.map_err(|halt| match halt {
                Halt::Fail(problem) => Halt::Fail(self.fit_to_print(problem, resource)),
                halt => halt,
            })?;
        }
    }

    fn ask<T>(&self, plan: impl Fn(&Context) -> Decided<T>) -> Decided<T> {
        let (controls, now) = (self.session.controls(), self.session.now());
        self.session.ledger.view(|state| {
            let seen = &self.sight.seen.lock();
            let cx = Context { terms: &self.terms, release: &self.release, state, controls: &controls, seen, now };
            let decided = plan(&cx);
            if let Err(next) = &decided
                && let Next::Write(write) = next.as_ref()
            {
                planner::record_original(&cx, write)?;
            }
            decided
        })
    }

    pub(super) fn fit_to_print(&self, problem: Problem, resource: Option<&ResourceKey>) -> Problem {
        let seen = self.sight.seen.lock();
        Problem {
            message: seen.redact(&problem.message),
            hint: problem.hint.map(|hint| seen.redact(&hint)),
            resource: problem.resource.or_else(|| resource.cloned()),
            ..problem
        }
    }

    async fn carry_out(&self, next: Next, run: &mut Run<'_>) -> Result<(), Halt> {
        let ledger = &self.session.ledger;
        match next {
            Next::Read(reads) => {
                self.unless_interrupted(try_join_all(reads.into_iter().map(|read| self.read(read))))
                    .await?
                    .map_err(Problem::from)?;
            }
            Next::Write(write) => self.write(write, run).await?,
            Next::Poll(poll) => self.poll(poll, run).await?,
            Next::Note(address, Some(record)) => drop(ledger.edit(|state| state.inventory.insert(address, record))),
            Next::Note(address, None) => ledger.edit(|state| state.forget(&address)),
            Next::Claim(address, record) => {
                ledger.edit(|state| state.inventory.insert(address, record));
                if !self.session.is_onlooker {
                    ledger.save().await?;
                }
            }
            Next::Wait(waiting) => return Err(waiting.into()),
            // AWS was read after the state, so what looks wrong may be another process's work in between.
            Next::Fail(_) if !self.session.is_onlooker && ledger.is_outdated().await => {
                return Err(Abort::Interrupted.into());
            }
            Next::Fail(problem) => return Err(problem.into()),
        }
        Ok(())
    }

    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Result<T, Abort> {
        self.session.interrupt().run_until_cancelled(work).await.ok_or(Abort::Interrupted)
    }

    async fn read(&self, read: Read) -> Result<(), CloudError> {
        let shared = self.sight.reading.lock().entry(read.clone()).or_default().clone();
        let fetch = || async {
            let answer = patiently(|| self.session.cloud().read(&read, self.priority)).await;
            self.sight.reading.lock().remove(&read);
            answer.map(|answer| self.sight.seen.lock().learn(read.clone(), answer))
        };
        shared.get_or_init(fetch).await.clone()
    }

    async fn write(&self, write: Write, run: &mut Run<'_>) -> Result<(), Halt> {
        if run.written.iter().filter(|earlier| **earlier == write).count() >= MOST_REPEATS {
            let message = format!("{} has no lasting effect", <&str>::from(&write.action));
            let hint = "if something else manages this field, list it under `ignore`";
            return Err(Problem::new(Reason::CannotConverge, message).hint(hint).into());
        }
        let ledger = &self.session.ledger;
        if !self.session.is_onlooker {
            ledger.hold().await?;
        }

        // A write that is still queueing can be dropped. One that was sent is seen through, so that it cannot land
        // after whatever comes next, but if it was throttled, it is not sent again.
        let (interrupt, is_sent) = (self.session.interrupt(), AtomicBool::new(false));
        let fence = || {
            let passed = if interrupt.is_cancelled() {
                Err(CloudError::new(ErrorKind::Stale, <&str>::from(&write.action), &write.place.name, "interrupted"))
            } else if self.session.is_onlooker {
                Ok(())
            } else {
                ledger.fence()
            };
            is_sent.store(passed.is_ok(), Ordering::Relaxed);
            passed
        };
        let result = {
            let mut call = self.session.cloud().write(&write, self.priority, &fence);
            match interrupt.run_until_cancelled(&mut call).await {
                Some(result) => result,
                None if is_sent.load(Ordering::Relaxed) => call.await,
                None => return Err(Abort::Interrupted.into()),
            }
        };

        self.sight.seen.lock().wrote(write.clone(), result.as_ref().ok().cloned());
        run.polling_since = None;
        let error = match result {
            Ok(reply) => {
                write.describe(&reply).inspect(|text| self.tell(run, text));
                // Having to repeat it may only mean that reads lag, so they are given time to catch up.
                let repeats = run.written.iter().filter(|earlier| **earlier == write).count();
                run.written.push(write);
                if repeats > 0 {
                    self.unless_interrupted(tokio::time::sleep(READ_LAG)).await?;
                }
                return Ok(());
            }
            Err(_) if interrupt.is_cancelled() => return Err(Abort::Interrupted.into()),
            Err(error) => error,
        };
        let pause = match error.kind {
            ErrorKind::Denied | ErrorKind::Credentials | ErrorKind::Invalid => None,
            ErrorKind::RoleUnusable => run.role_retries.next(),
            _ => run.retries.next(),
        };
        if error.kind == ErrorKind::Stale && !self.session.is_onlooker {
            // Whoever moved it may have taken the lease, and then theirs is the last word.
            ledger.save().await?;
        }
        let Some(pause) = pause else { return Err(Problem::from(error).into()) };
        Ok(self.unless_interrupted(tokio::time::sleep(pause)).await?)
    }

    async fn poll(&self, poll: Poll, run: &mut Run<'_>) -> Result<(), Halt> {
        for line in poll.news {
            if run.told.insert(line.clone()) {
                let line = self.sight.seen.lock().redact(&line);
                self.tell(run, &line);
            }
        }
        let waited = run.polling_since.get_or_insert_with(Instant::now).elapsed();
        if waited > poll.patience {
            let message = format!("gave up after {} minutes of waiting for {}", waited.as_secs() / 60, poll.what);
            return Err(Problem::new(Reason::CannotConverge, message).into());
        }
        // A twentieth of the time so far, so that waiting adds little to anything, quick or slow.
        let pause = (waited / 20).min(LONGEST_PAUSE).max(poll.pause);
        if waited > LONG_WAIT && poll.reads.iter().any(|read| matches!(read.query, Query::Stack(_))) {
            self.session.pause(|| self.sight.in_hand.lock().clone()).await;
        }
        self.unless_interrupted(tokio::time::sleep(pause)).await?;
        let mut seen = self.sight.seen.lock();
        poll.reads.iter().for_each(|read| seen.forget(read));
        Ok(())
    }

    fn tell(&self, run: &Run<'_>, text: &str) {
        let Some(resource) = run.resource else { return };
        if !resource.key.holds_triggers() {
            self.session.report(Notice::Step { resource, text });
        } else if let Some((resource, text)) = triggers::as_news(&self.release.blueprint, resource, text) {
            self.session.report(Notice::Step { resource, text: &text });
        }
    }
}

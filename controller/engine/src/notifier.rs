//! Delivers notifications, each receiver in a task of its own, so that none holds up the work or another receiver.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use driftless_core::notify::{Bulletin, Delivery, Destination, Keyring, Message, Outbox, Receiver};
use driftless_core::report::Problem;
use driftless_core::state::Document;
use futures::future::join_all;
use jiff::Timestamp;
use tokio::sync::broadcast;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::catch_panic;
use crate::ports::{ETag, Notice};
use crate::runner::{Brief, TICK};
use crate::session::Session;

/// Longer than a delivery and the write that follows it.
const CLAIM: Duration = Duration::from_secs(30);
/// How long a process that is ending waits for its last messages.
const LAST_CALL: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_mins(5);

#[derive(Default)]
pub(crate) struct Notifier {
    receivers: Vec<Receiver>,
    keyring: Keyring,
    couriers: BTreeMap<Receiver, (Destination, AbortOnDropHandle<()>)>,
    closing: CancellationToken,
}

impl Notifier {
    /// Keeps one courier going for each receiver that the brief names.
    pub fn follow(&mut self, session: &Arc<Session>, brief: &Brief) {
        let (receivers, keyring) =
            (&brief.environment.notify, brief.receivers.as_ref().unwrap_or(&session.engine.receivers));
        let is_sandbox = brief.environment.copy_of.is_some();
        if is_sandbox || (&self.receivers, &self.keyring) == (receivers, keyring) {
            return;
        }
        (self.receivers, self.keyring) = (receivers.clone(), keyring.clone());
        self.couriers.retain(|it, (known, _)| receivers.contains(it) && keyring.destination(it).as_ref() == Ok(known));
        for receiver in receivers {
            match keyring.destination(receiver) {
                Ok(_) if self.couriers.contains_key(receiver) => {}
                Ok(destination) => {
                    let courier = Courier {
                        session: session.clone(),
                        receiver: receiver.clone(),
                        destination: destination.clone(),
                        since: session.now(),
                    };
                    let task = tokio::spawn(courier.run(session.ledger.news(), self.closing.clone()));
                    self.couriers.insert(receiver.clone(), (destination, AbortOnDropHandle::new(task)));
                }
                Err(unset) => complain(session, receiver, Delivery::Failed, unset),
            }
        }
    }

    /// Gives what is unsent one more try. The rest is left to the next process.
    pub async fn close(self) {
        self.closing.cancel();
        drop(timeout(LAST_CALL, join_all(self.couriers.into_values().map(|(_, task)| task))).await);
    }
}

struct Courier {
    session: Arc<Session>,
    receiver: Receiver,
    destination: Destination,
    since: Timestamp,
}

enum Round {
    Done,
    Contended,
    Failed,
}

impl Courier {
    async fn run(self, mut news: broadcast::Receiver<()>, closing: CancellationToken) {
        let backoff = ExponentialBuilder::new().with_max_delay(LONGEST_PAUSE).without_max_times();
        let mut pauses = backoff.build();
        loop {
            let is_last = closing.is_cancelled();
            news = news.resubscribe();
            let round = catch_panic(self.deliver_all()).await.flatten().unwrap_or_else(|problem| {
                complain(&self.session, &self.receiver, Delivery::Failed, problem);
                Round::Failed
            });
            if is_last || (closing.is_cancelled() && matches!(round, Round::Failed)) {
                return;
            }
            let rest = async {
                match round {
                    Round::Done => {
                        pauses = backoff.build();
                        news.recv().await.ok();
                    }
                    Round::Contended => sleep(TICK).await,
                    Round::Failed => sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await,
                }
            };
            closing.run_until_cancelled(rest).await;
        }
    }

    async fn deliver_all(&self) -> Result<Round, Problem> {
        let Session { engine, home, store, ledger, .. } = self.session.as_ref();
        let key = store.layout.outbox(&self.receiver);
        loop {
            if ledger.bulletin().is_none() {
                return Ok(Round::Done);
            }
            let stored = store.newer::<Outbox>(&key, None).await?.unwrap_or_default();
            let known =
                if stored.etag.is_some() { Outbox::clone(&stored.document) } else { Outbox::starting(self.since) };
            let now = self.session.now();
            if known.is_claimed_by_another(&engine.name, now) {
                return Ok(Round::Contended);
            }
            let Some(mut bulletin) = ledger.bulletin() else { return Ok(Round::Done) };
            let pending = |bulletin: &Bulletin| {
                let outbox = known.clone().without_past_drift(bulletin);
                let next = outbox.next(bulletin, &self.receiver, &home.name, now);
                (next.is_some() || outbox != known).then_some((outbox, next))
            };
            // Another process may have told of a state that this one has not read yet.
            if known.writer != engine.name && pending(&bulletin).is_some() {
                bulletin = store.state().await?.document.as_ref().into();
            }
            let Some((mut outbox, next)) = pending(&bulletin) else { return Ok(Round::Done) };

            let claim = next.as_ref().map(|_| now + CLAIM);
            let Some(etag) = self.save(&key, &mut outbox, claim, stored.etag.as_ref()).await? else {
                return Ok(Round::Contended);
            };
            let Some((message, mut told)) = next else { continue };
            let has_failed = self.send(&message).await == Delivery::Failed;
            self.save(&key, if has_failed { &mut outbox } else { &mut told }, None, Some(&etag)).await?;
            if has_failed {
                return Ok(Round::Failed);
            }
        }
    }

    async fn save(
        &self,
        key: &str,
        outbox: &mut Outbox,
        claim: Option<Timestamp>,
        known: Option<&ETag>,
    ) -> Result<Option<ETag>, Problem> {
        (outbox.writer, outbox.claim) = (self.session.engine.name.clone(), claim);
        Ok(self.session.store.put(key, outbox.encode().into(), known).await?)
    }

    async fn send(&self, message: &Message) -> Delivery {
        let Self { session, receiver, destination, .. } = self;
        let answer = session.cloud().post(&message.post(&session.home, receiver.channel, destination)).await;
        let delivery = answer.as_ref().map_or(Delivery::Failed, |status| Delivery::of(*status));
        match answer {
            _ if delivery == Delivery::Delivered => session.report(Notice::Notified { receiver, delivery }),
            Ok(status) => complain(session, receiver, delivery, format!("it answers {status}")),
            Err(why) => complain(session, receiver, delivery, why),
        }
        delivery
    }
}

fn complain(session: &Session, receiver: &Receiver, delivery: Delivery, why: impl std::fmt::Display) {
    let home = &session.home;
    tracing::warn!(project = %home.project, environment = %home.name, "cannot notify {receiver}: {why}");
    session.report(Notice::Notified { receiver, delivery });
}

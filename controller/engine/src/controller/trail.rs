//! Reads CloudTrail's events from SQS, and makes suspects of the resources that they name.

use std::collections::HashMap;
use std::future::pending;
use std::sync::{Arc, Weak};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use driftless_core::cloud::CloudError;
use driftless_core::trail::{Change, Queue};
use parking_lot::Mutex;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{broadcast, mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use super::sweep::Sighting;
use crate::catch_panic;
use crate::ports::{Cloud, Notice};
use crate::runner::{Brief, Survey};
use crate::session::Session;

/// An environment that falls further behind than this many batches leaves the rest to its periodic checks.
const BACKLOG: usize = 1024;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A message goes to only one of a queue's readers, so the environments that share a queue share a reader.
#[derive(Default)]
pub(crate) struct Readers(Mutex<HashMap<Queue, Weak<Reader>>>);

struct Reader {
    batches: broadcast::Sender<Batch>,
    _task: AbortOnDropHandle<()>,
}

/// `None` when the queue cannot be read.
type Batch = Option<Arc<[Change]>>;

impl Readers {
    fn of(&self, queue: Queue, cloud: &Arc<dyn Cloud>) -> (Arc<Reader>, broadcast::Receiver<Batch>) {
        let queue = Queue { account: queue.account.or_else(|| Some(cloud.identity().account.clone())), ..queue };
        let mut all = self.0.lock();
        if let Some(reader) = all.get(&queue).and_then(Weak::upgrade) {
            let batches = reader.batches.subscribe();
            return (reader, batches);
        }
        let (batches, received) = broadcast::channel(BACKLOG);
        let task = tokio::spawn(keep_reading(cloud.clone(), queue.clone(), batches.clone()));
        let reader = Arc::new(Reader { batches, _task: AbortOnDropHandle::new(task) });
        all.insert(queue, Arc::downgrade(&reader));
        (reader, received)
    }
}

async fn keep_reading(cloud: Arc<dyn Cloud>, queue: Queue, batches: broadcast::Sender<Batch>) {
    while let Err(problem) = catch_panic(read(cloud.as_ref(), &queue, &batches)).await {
        tracing::warn!(hint = problem.hint, "cannot read events: {problem}");
        drop(batches.send(None));
        tokio::time::sleep(LONGEST_PAUSE).await;
    }
}

async fn read(cloud: &dyn Cloud, queue: &Queue, batches: &broadcast::Sender<Batch>) {
    let backoff = ExponentialBuilder::new().with_max_delay(LONGEST_PAUSE).without_max_times();
    let (mut pauses, mut last_complaint) = (backoff.build(), None);
    loop {
        let error: CloudError = match cloud.find_queue(queue).await {
            Err(error) => error,
            Ok(url) => loop {
                let letters = match cloud.receive(&url).await {
                    Ok(letters) => letters,
                    Err(error) => break error,
                };
                drop(batches.send(Some(letters.iter().filter_map(|letter| Change::parse(&letter.body)).collect())));
                // Also those that made no sense, or they would come back for days.
                if !letters.is_empty()
                    && let Err(error) = cloud.acknowledge(&url, &letters).await
                {
                    break error;
                }
                (pauses, last_complaint) = (backoff.build(), None);
            },
        };
        if last_complaint.replace(error.kind) != Some(error.kind) {
            tracing::warn!(hint = error.hint(), "cannot read events, so drift waits for the periodic checks: {error}");
        }
        drop(batches.send(None));
        tokio::time::sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
    }
}

/// Listens to whichever queue the brief names, for ever.
pub(super) async fn listen(
    session: Arc<Session>,
    mut brief: watch::Receiver<Brief>,
    surveys: watch::Receiver<Option<Survey>>,
    sightings: mpsc::UnboundedSender<Sighting>,
) {
    loop {
        let queue = brief.borrow().environment.events.clone();
        let listening = async {
            // Reading deletes the messages, and an observer writes nothing.
            match queue.clone().filter(|_| !session.engine.observes) {
                Some(queue) => relay(&session, queue, surveys.clone(), &sightings).await,
                None => session.report(Notice::Listening(None)),
            }
            pending::<()>().await;
        };
        let moved = async {
            if brief.wait_for(|brief| brief.environment.events != queue).await.is_err() {
                pending::<()>().await;
            }
        };
        tokio::select! { () = listening => {}, () = moved => {} }
    }
}

async fn relay(
    session: &Session,
    queue: Queue,
    mut surveys: watch::Receiver<Option<Survey>>,
    sightings: &mpsc::UnboundedSender<Sighting>,
) {
    // A controller that leaves the environment to another must not take that one's messages.
    if surveys.wait_for(Option::is_some).await.is_err() {
        return;
    }
    let (_reader, mut batches) = session.engine.readers.of(queue, &session.store.cloud);
    let me = session.cloud().identity();
    loop {
        let batch = match batches.recv().await {
            Ok(batch) => batch,
            Err(RecvError::Lagged(_)) => continue,
            Err(RecvError::Closed) => return,
        };
        session.report(Notice::Listening(Some(batch.is_some())));
        let Some(changes) = batch else { continue };
        let Ok(Some(survey)) = surveys.wait_for(Option::is_some).await.map(|survey| survey.clone()) else { return };
        let is_news = |it: &&Change| it.account.as_ref().is_none_or(|id| *id == me.account) && !it.is_own(&me.arn);
        let suspects: Vec<_> = changes.iter().filter(is_news).flat_map(|change| survey.named_by(change)).collect();
        if !suspects.is_empty() {
            drop(sightings.send(Sighting::Suspects(suspects)));
        }
    }
}

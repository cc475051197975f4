use driftless_core::ResourceKey;
use driftless_core::model::Home;
use driftless_core::notify::{Delivery, Receiver};
use driftless_core::state::Event;
use driftless_core::status::Status;

/// Hears what the engine does, for progress, logs and metrics. It must not block.
pub trait Reporter: Send + Sync {
    fn report(&self, home: &Home, notice: Notice<'_>);
}

#[derive(Clone, Copy, Debug)]
pub enum Notice<'a> {
    /// It went into the history.
    Happened(&'a Event),
    /// A write succeeded, or AWS has news of one.
    Step {
        resource: &'a ResourceKey,
        text: &'a str,
    },
    /// A count of work, such as "staging" or "checking". It is over when `done` reaches `total`.
    Progress {
        activity: &'static str,
        done: usize,
        total: usize,
    },
    /// A resource that was not known to have drifted has.
    DriftDetected(&'a ResourceKey),
    DriftHealed(&'a ResourceKey),
    Notified {
        receiver: &'a Receiver,
        delivery: Delivery,
    },
    /// Whether the queue of events can be read. `None` without one.
    Listening(Option<bool>),
    /// The environment as it is now. Sent after every pass, and as a rollout moves.
    Status(&'a Status),
    /// The controller no longer follows the environment.
    Dropped,
}

/// Hears nothing.
impl Reporter for () {
    fn report(&self, _: &Home, _: Notice<'_>) {}
}

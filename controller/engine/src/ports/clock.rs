use jiff::Timestamp;

/// The time of day. Waiting is `tokio::time`'s job, which the simulator can stop and skip.
pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }
}

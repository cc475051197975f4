//! The faults in force.

use std::collections::HashMap;
use std::time::Duration;

use driftless_core::AccountId;
use driftless_core::cloud::{Answer, ErrorKind, Read};
use fastrand::Rng;

use crate::model::{Id, one_in};
use crate::world::World;

/// Rates are per thousand calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weather {
    pub throttled: u32,
    pub unavailable: u32,
    pub denied: u32,
    pub lost: u32,
    pub stale: u32,
    /// How old the answer to a stale read can be.
    pub lag: Duration,
    /// Per thousand writes, as is `freezes`.
    pub crashes: u32,
    pub freezes: u32,
    /// Every call to this service fails in this way.
    pub outage: Option<(Service, ErrorKind)>,
    /// No version of this function may be deleted.
    pub undeletable: Option<Id>,
    /// The most milliseconds that a call takes each way, beyond the usual.
    pub jitter: u64,
    /// The most seconds by which a new process's clock is off.
    pub skew: i64,
    /// A crash at the write with this number.
    pub crash_at: Option<(usize, Moment)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Before,
    After,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Lambda, CloudFormation and SSM.
    Resources,
    Storage,
    /// Alarms and invocations.
    Checks,
}

/// The weather, and what the checker must know of its past.
#[derive(Default)]
pub struct Climate {
    pub weather: Weather,
    /// The most by which two clocks have differed.
    pub skew: Duration,
    /// Since when there are no faults.
    pub calm_since: Option<Duration>,
    /// Since when no resource can be read.
    pub blind_since: Option<Duration>,
    /// When the latest outage of the bucket ended.
    storage_since: Duration,
    pub writes: usize,
    /// What each read has been answered with within the lag, and when.
    answers: HashMap<(AccountId, Read), Vec<(Duration, Answer)>>,
}

impl Weather {
    /// Each run has only some kinds of fault, so that none hides another.
    pub fn random(rng: &mut Rng, longest_lag: Duration) -> Self {
        let lag = longest_lag.mul_f64(rng.f64().sqrt());
        let mut rate = |most| if one_in(rng, 3) { rng.u32(1..most) } else { 0 };
        Self {
            throttled: rate(200),
            unavailable: rate(200),
            denied: rate(30),
            lost: rate(200),
            stale: rate(500),
            lag,
            crashes: rate(30),
            freezes: rate(30),
            jitter: rate(300).into(),
            skew: rate(11).into(),
            ..Self::default()
        }
    }

    fn is_down(&self, service: Service) -> bool {
        self.outage.is_some_and(|(down, _)| down == service)
    }
}

impl Climate {
    pub fn had_storage_since(&self, since: Duration) -> bool {
        !self.weather.is_down(Service::Storage) && self.storage_since <= since
    }
}

impl World {
    pub fn weather(&self) -> Weather {
        self.climate.lock().weather
    }

    pub fn set_weather(&self, weather: Weather) {
        self.note(|| format!("{weather:?}"));
        let (now, mut climate) = (self.elapsed(), self.climate.lock());
        if std::mem::replace(&mut climate.weather, weather).is_down(Service::Storage) {
            climate.storage_since = now;
        }
        climate.blind_since = climate.blind_since.or(Some(now)).filter(|_| weather.is_down(Service::Resources));
        climate.skew = climate.skew.max(Duration::from_secs(2 * weather.skew.unsigned_abs()));
    }

    pub fn end_outages(&self, weather: Weather) {
        self.set_weather(weather);
        self.git.set_reachable(true);
        self.mend_resources();
    }

    /// The number of a write that is about to arrive.
    pub fn count_write(&self) -> usize {
        let writes = &mut self.climate.lock().writes;
        std::mem::replace(writes, *writes + 1)
    }

    /// Now and then, another answer that the read has had within the lag.
    pub fn stale_answer(&self, account: &AccountId, read: &Read, fresh: &Answer) -> Option<Answer> {
        let (now, mut rng, mut climate) = (self.elapsed(), self.rng.lock(), self.climate.lock());
        let Weather { stale: rate @ 1.., lag, .. } = climate.weather else { return None };
        let answers = climate.answers.entry((account.clone(), read.clone())).or_default();
        answers.retain(|(at, old)| now - *at < lag && old != fresh);
        let stale = rng.choice(answers.iter()).filter(|_| rng.u32(..1000) < rate).map(|(_, old)| old.clone());
        answers.push((now, fresh.clone()));
        stale
    }
}

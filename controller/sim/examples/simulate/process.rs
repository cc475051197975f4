//! One driftless process. Every fault of a call, a clock or a process happens here.

use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use driftless_core::Region;
use driftless_core::cloud::{CloudError, ErrorKind};
use driftless_core::model::Home;
use driftless_core::notify::Keyring;
use driftless_engine::ports::{Clock, Cloud, Connector, Fence, Notice, Reporter};
use driftless_engine::{Engine, Order};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::link::Link;
use crate::model::ACCOUNTS;
use crate::weather::{Moment, Service, Weather};
use crate::world::World;

/// How long a process that can read the bucket may take to act on what is new there.
const HEARS_WITHIN: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Read,
    Write,
    /// It carries a revision or an ETag, so it must do no harm however late it arrives.
    Conditional,
}

/// What a process may write to.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Nothing,
    Sandbox,
    Environments,
}

pub struct Process {
    pub world: Arc<World>,
    me: Weak<Self>,
    pub name: String,
    pub reach: Reach,
    /// The command that its first write to the bucket stores.
    pub order: Mutex<Option<Order>>,
    /// Whether a person goes by the statuses that it reports.
    is_heeded: bool,
    started: Duration,
    skew: SignedDuration,
    killed: CancellationToken,
    /// Until then it neither sends nor hears anything.
    thaws: Mutex<Instant>,
}

impl Process {
    pub fn start(world: &Arc<World>, command: &'static str, reach: Reach) -> Arc<Self> {
        let (mut processes, most) = (world.processes.lock(), world.weather().skew);
        let process = Arc::new_cyclic(|me| Self {
            world: world.clone(),
            me: me.clone(),
            name: format!("{}-{}", command.replace(" --", "-"), processes.len()),
            reach,
            order: Mutex::default(),
            is_heeded: matches!(command, "run" | "apply"),
            started: world.elapsed(),
            skew: SignedDuration::from_secs(world.rng.lock().i64(-most..=most)),
            killed: CancellationToken::new(),
            thaws: Instant::now().into(),
        });
        processes.push(process.me.clone());
        world.commands.lock().insert(command);
        process.note(|| format!("starts, with its clock off by {:#}", process.skew));
        process
    }

    pub fn engine(self: &Arc<Self>) -> Engine {
        let mut engine = Engine::new(self.clone(), self.clone(), self.clone(), self.name.clone()).without_threads();
        let variables = itertools::iproduct!(["SLACK", "WEBHOOK", "GITHUB", "GITLAB"], ["URL", "TOKEN"]);
        let address = "https://ops.example/shop/shop".to_owned();
        engine.receivers = Keyring::new(
            variables.map(|(kind, part)| (format!("DRIFTLESS_NOTIFY_{kind}_OPS_{part}"), address.clone())),
        );
        engine
    }

    /// `None` if it crashed. The work is boxed, or unoptimised stories would overflow the stack of a test.
    pub fn live<T>(&self, work: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
        self.killed.run_until_cancelled(Box::pin(work))
    }

    pub fn has_been_awake_since(&self, since: Duration) -> bool {
        *self.thaws.lock() <= self.world.started + since
    }

    /// Whether it must know by now of what was stored then.
    pub fn has_heard_of(&self, stored: Duration) -> bool {
        let Some(since) = self.world.elapsed().checked_sub(HEARS_WITHIN) else { return stored < self.started };
        let could_read = self.has_been_awake_since(since) && self.world.climate.lock().had_storage_since(since);
        stored < self.started || stored < since && could_read
    }

    pub fn kill(&self) {
        self.note(|| "CRASHES".to_owned());
        self.killed.cancel();
    }

    pub fn freeze(&self) {
        let span = Duration::from_secs(self.world.rng.lock().u64(10..70));
        self.note(|| format!("FREEZES for {span:?}"));
        *self.thaws.lock() = Instant::now() + span;
    }

    pub fn note(&self, line: impl FnOnce() -> String) {
        self.world.note(|| format!("{} {}", self.name, line()));
    }

    pub fn chance(&self, per_thousand: u32) -> bool {
        per_thousand > 0 && self.world.rng.lock().u32(..1000) < per_thousand
    }

    async fn awake(&self) {
        while let Some(thaws) = { Some(*self.thaws.lock()).filter(|thaws| Instant::now() < *thaws) } {
            sleep_until(thaws).await;
        }
        if self.killed.is_cancelled() {
            std::future::pending().await
        }
    }

    async fn travel(&self, weather: &Weather) {
        let jitter = self.world.rng.lock().u64(..=weather.jitter);
        sleep(Duration::from_millis(20 + jitter)).await;
    }

    async fn crash_if_due(&self, weather: &Weather, number: usize, moment: Moment) {
        if weather.crash_at == Some((number, moment)) || self.chance(weather.crashes) {
            self.kill();
            self.awake().await;
        }
    }

    fn refusal(&self, weather: &Weather, service: Service) -> Option<ErrorKind> {
        let rates = [
            (weather.throttled, ErrorKind::Throttled),
            (weather.unavailable, ErrorKind::Unavailable),
            (weather.denied, ErrorKind::Denied),
        ];
        let outage = weather.outage.filter(|(down, _)| *down == service);
        outage.map(|(_, kind)| kind).or_else(|| rates.into_iter().find(|(rate, _)| self.chance(*rate)).map(|it| it.1))
    }

    pub async fn call<T>(
        &self,
        (service, sort): (Service, Sort),
        what: impl Fn() -> String,
        fence: Fence<'_>,
        act: impl Future<Output = Result<T, CloudError>>,
    ) -> Result<T, CloudError> {
        self.awake().await;
        fence()?;
        let weather = self.world.weather();
        let is_write = sort != Sort::Read;
        if is_write && self.chance(weather.freezes) {
            self.freeze();
            if sort == Sort::Conditional && self.chance(500) {
                self.awake().await;
            }
        }
        self.travel(&weather).await;

        let number = if is_write { self.world.count_write() } else { 0 };
        if is_write {
            self.crash_if_due(&weather, number, Moment::Before).await;
        }
        let injected = |kind| CloudError::new(kind, "a call", format!("{service:?}"), "simulated fault");
        let mut result = match self.refusal(&weather, service) {
            Some(kind) => Err(injected(kind)),
            None => act.await,
        };
        match &result {
            Ok(_) if is_write => self.note(&what),
            Ok(_) => {}
            Err(error) => self.note(|| format!("{} -> {:?}: {}", what(), error.kind, error.message)),
        }
        if is_write {
            self.crash_if_due(&weather, number, Moment::After).await;
            if self.chance(weather.lost) {
                self.note(|| "LOSES the reply".to_owned());
                result = Err(injected(ErrorKind::Unavailable));
            }
        }
        self.travel(&weather).await;
        self.awake().await;
        result
    }

    pub async fn unfenced<T>(
        &self,
        how: (Service, Sort),
        what: impl Fn() -> String,
        act: impl Future<Output = Result<T, CloudError>>,
    ) -> Result<T, CloudError> {
        self.call(how, what, &|| Ok(()), act).await
    }
}

impl Clock for Process {
    fn now(&self) -> Timestamp {
        self.world.sim.now() + self.skew
    }
}

impl Reporter for Process {
    fn report(&self, home: &Home, notice: Notice<'_>) {
        match (notice, home.name.as_str().parse()) {
            _ if self.killed.is_cancelled() => {}
            (Notice::Happened(event), _) => self.note(|| format!("{}: {}", home.name, event.what)),
            (Notice::Status(status), Ok(env)) if self.is_heeded => {
                self.world.judge(self.world.checker(env).check_status(self, status));
            }
            _ => {}
        }
    }
}

#[async_trait]
impl Connector for Process {
    async fn connect(&self, _: &Region, role: Option<&str>) -> Result<Arc<dyn Cloud>, CloudError> {
        let cloud = self.world.sim.observer(ACCOUNTS[usize::from(role.is_some())]);
        Ok(Arc::new(Link { process: self.me.upgrade().unwrap(), cloud }))
    }
}

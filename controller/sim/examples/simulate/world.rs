//! One run: the cloud, the repository, the faults in force, and the doors to the engine.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use driftless_core::cloud::{Answer, Read};
use driftless_core::pipeline::Apply;
use driftless_core::{CommitId, MemoryFiles};
use driftless_engine::ports::{Clock, Cloud, Head};
use driftless_engine::{Brief, Catalog, Order, Schedule};
use driftless_sim::{ACCOUNT, Console, Options, Sim};
use fastrand::Rng;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::checker::{Checker, Property, Violation};
use crate::git::Git;
use crate::model::{Env, Model, Policy, REGION};
use crate::process::{Process, Weather};

pub const SCHEDULE: Schedule = {
    let drift_interval = Duration::from_secs(20);
    Schedule { poll: Duration::from_secs(5), drift_interval, stack_drift_interval: Duration::from_secs(40) }
};

pub struct World {
    pub policy: Policy,
    pub sim: Sim,
    pub aws: Console,
    /// Answers at once and never fails. [`Process`] adds the rest.
    pub cloud: Arc<dyn Cloud>,
    pub git: Arc<Git>,
    pub rng: Mutex<Rng>,
    pub weather: Mutex<Weather>,
    pub checker: Mutex<Checker>,
    /// The latest answer to each read, for stale reads.
    pub answers: Mutex<HashMap<Read, (Instant, Answer)>>,
    pub processes: Mutex<Vec<std::sync::Weak<Process>>>,
    started: Instant,
    transcript: Option<Mutex<Vec<String>>>,
    violation: Mutex<Option<Violation>>,
    violated: CancellationToken,
}

pub struct Outcome<T> {
    pub result: Result<T, Violation>,
    pub transcript: Vec<String>,
}

/// Plays the story on a clock of its own, up to its end or the first violation.
pub fn play<T>(seed: u64, policy: Policy, is_recorded: bool, story: impl AsyncFnOnce(&Arc<World>) -> T) -> Outcome<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let world = World::new(seed, policy, is_recorded);
        world.note(|| format!("{policy:?}"));
        world.add_bystanders();
        let ended = world.violated.run_until_cancelled(story(&world)).await;
        let result = world.violation.lock().take().map_or_else(|| Ok(ended.unwrap()), Err);
        Outcome { result, transcript: world.transcript.as_ref().map(|it| it.lock().clone()).unwrap_or_default() }
    })
}

impl World {
    fn new(seed: u64, policy: Policy, is_recorded: bool) -> Arc<Self> {
        let (update_time, failed_update_reverts) = (Duration::from_millis(300), seed % 2 == 1);
        let sim = Sim::new(Options { seed, update_time, failed_update_reverts, ..Options::default() });
        sim.on_invoke(|version, _| match version.file("app.py") {
            Some(source) if source.contains("Raises") => Err("Boom".to_owned()),
            _ => Ok("null".to_owned()),
        });
        Arc::new(Self {
            policy,
            aws: sim.console(REGION),
            cloud: sim.observer(ACCOUNT),
            sim,
            git: Arc::default(),
            rng: Rng::with_seed(!seed).into(),
            weather: Mutex::default(),
            checker: Mutex::default(),
            answers: Mutex::default(),
            processes: Mutex::default(),
            started: Instant::now(),
            transcript: is_recorded.then(Mutex::default),
            violation: Mutex::default(),
            violated: CancellationToken::new(),
        })
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn is_recorded(&self) -> bool {
        self.transcript.is_some()
    }

    pub fn note(&self, line: impl FnOnce() -> String) {
        if let Some(transcript) = &self.transcript {
            let line = format!("{:8.3}  {}", self.elapsed().as_secs_f64(), line());
            transcript.lock().push(line);
        }
    }

    pub fn require(&self, holds: bool, property: Property, otherwise: impl FnOnce() -> String) {
        if !holds && !self.violated.is_cancelled() {
            let violation = Violation { property, message: otherwise() };
            self.note(|| format!("VIOLATION {violation}"));
            *self.violation.lock() = Some(violation);
            self.violated.cancel();
        }
    }

    pub fn commit(&self, model: Model) -> CommitId {
        let files = model.files(&self.policy);
        self.commit_files(model, files, false)
    }

    pub fn commit_files(&self, model: Model, files: MemoryFiles, is_broken: bool) -> CommitId {
        let revision = self.git.commit(model, files, is_broken, self.sim.now());
        let meaning = || if is_broken { "broken".to_owned() } else { revision.model.to_string() };
        self.note(|| format!("COMMIT {}: {}", revision.commit.id.short(), meaning()));
        revision.commit.id
    }

    fn catalog(&self) -> Arc<Catalog> {
        Arc::new(Catalog::new(self.git.clone(), ""))
    }

    async fn briefs(&self, catalog: &Catalog) -> Vec<Brief> {
        let head: Head = catalog.origin.last_head().await.unwrap();
        let project = catalog.newest_valid(&head).await.unwrap_or_else(|error| panic!("{error}")).project;
        let all = project.environments();
        all.iter().map(|environment| Brief::new(environment, all, Ok(head.clone()))).collect()
    }

    async fn brief(&self, catalog: &Catalog, env: Env) -> Brief {
        self.briefs(catalog).await.into_iter().find(|it| Env::of(it.environment.home.name.as_str()) == env).unwrap()
    }

    /// Keeps a controller running, as Kubernetes would, until `stop`.
    pub async fn keep_controller(self: Arc<Self>, stop: CancellationToken) {
        while !stop.is_cancelled() {
            let process = Process::start(&self, "run");
            process.live(stop.child_token(), async |engine| engine.run(self.catalog(), &[], SCHEDULE).await).await;
            let pause = self.rng.lock().u64(..10_000);
            sleep(Duration::from_millis(pause)).await;
        }
    }

    /// False if it crashed.
    pub async fn apply(self: Arc<Self>) -> bool {
        let (catalog, apply) = (self.catalog(), Apply { is_branch_head: true, ..Apply::default() });
        let briefs = self.briefs(&catalog).await;
        let process = Process::start(&self, "apply");
        let applied =
            process.live(CancellationToken::new(), async |engine| engine.apply(&catalog, briefs, &apply).await);
        applied.await.is_some()
    }

    /// False if it crashed or was refused.
    pub async fn order(self: Arc<Self>, env: Env, order: Order) -> bool {
        self.note(|| format!("ORDER {env} {order:?}"));
        let catalog = self.catalog();
        let (brief, process) = (self.brief(&catalog, env).await, Process::start(&self, "order"));
        let is_rollback = matches!(order, Order::Rollback { .. });
        let given = process.live(CancellationToken::new(), async |engine| {
            let mut desk = engine.desk(Some(catalog), brief).await?;
            let command = desk.give(order, None).await?;
            if is_rollback { desk.see_rollback_through(command.serial).await.map(drop) } else { Ok(()) }
        });
        given.await.is_some_and(|given| given.inspect_err(|why| self.note(|| format!("refused: {why}"))).is_ok())
    }

    /// False if it crashed or was refused.
    pub async fn destroy(self: &Arc<Self>, env: Env) -> bool {
        self.note(|| format!("DESTROY {env}"));
        self.checker.lock().of(env).is_doomed = true;
        let (brief, process) = (self.brief(&self.catalog(), env).await, Process::start(self, "destroy"));
        let ended = process.live(CancellationToken::new(), async |engine| engine.destroy(brief).await).await;
        ended.is_some_and(|ended| ended.inspect_err(|why| self.note(|| format!("refused: {why:?}"))).is_ok())
    }
}

//! One run: the cloud, the repository, the processes, and the first violation.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::Duration;

use driftless_core::{CodeSha, CommitId, MemoryFiles};
use driftless_engine::ports::Clock;
use driftless_sim::{Options, Sim, Snapshot};
use fastrand::Rng;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::checker::{Property, Verdict, Violation};
use crate::git::Git;
use crate::model::{Code, Env, Flaw, Model};
use crate::process::Process;
use crate::site::Site;
use crate::weather::Climate;

type Codes = Arc<Mutex<HashMap<CodeSha, Option<Code>>>>;

pub struct World {
    pub sim: Sim,
    pub git: Arc<Git>,
    pub sites: BTreeMap<Env, Site>,
    pub rng: Mutex<Rng>,
    pub climate: Mutex<Climate>,
    /// How long the alarm goes on firing after its cause has gone.
    pub alarm_lingers: Duration,
    pub processes: Mutex<Vec<Weak<Process>>>,
    /// Those that have been run, as they are typed.
    pub commands: Mutex<BTreeSet<&'static str>>,
    /// What is in each zip and image that has been looked at.
    pub codes: Codes,
    pub started: Instant,
    transcript: Option<Mutex<Vec<String>>>,
    violation: Mutex<Option<Violation>>,
    violated: CancellationToken,
}

pub struct Outcome<T> {
    pub result: Result<T, Violation>,
    pub transcript: Vec<String>,
    #[cfg_attr(not(test), expect(dead_code, reason = "the tests see what the seeds cover"))]
    pub commands: BTreeSet<&'static str>,
}

/// Plays the story on a clock of its own, up to its end or the first violation. The environments of `first` say where
/// each runs.
pub fn play<T>(seed: u64, first: &Model, is_recorded: bool, story: impl AsyncFnOnce(&Arc<World>) -> T) -> Outcome<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let world = runtime.block_on(async { World::new(seed, first, is_recorded) });
    let playing = AssertUnwindSafe(|| runtime.block_on(world.violated.run_until_cancelled(Box::pin(story(&world)))));
    let ended = catch_unwind(playing).unwrap_or_default();
    let panicked = || Violation { property: Property::NoPanic, message: "see above".to_owned() };
    Outcome {
        result: world.violation.lock().take().map_or_else(|| ended.ok_or_else(panicked), Err),
        transcript: world.transcript.as_ref().map(|it| it.lock().clone()).unwrap_or_default(),
        commands: world.commands.lock().clone(),
    }
}

fn code(codes: &Codes, snapshot: &Snapshot) -> Option<Code> {
    *codes.lock().entry(snapshot.code_sha().clone()).or_insert_with(|| Code::parse(&snapshot.file("app.py")?))
}

impl World {
    fn new(seed: u64, first: &Model, is_recorded: bool) -> Arc<Self> {
        let mut rng = Rng::with_seed(!seed);
        let sim = Sim::new(Options {
            seed,
            update_time: Duration::from_millis(300),
            provisioning_time: Duration::from_secs(2),
            failed_update_reverts: seed % 2 == 1,
            ..Options::default()
        });
        let codes = Codes::default();
        let known = codes.clone();
        sim.on_invoke(move |version, _| match code(&known, version).and_then(|code| code.flaw) {
            Some(Flaw::Raises) => Err("Boom".to_owned()),
            _ => Ok("null".to_owned()),
        });
        let sites: BTreeMap<_, _> =
            first.environments.iter().map(|(env, it)| (*env, Site::new(&sim, *env, it))).collect();
        sites.values().for_each(|site| site.populate(&mut rng));
        Arc::new(Self {
            sim,
            git: Arc::default(),
            sites,
            alarm_lingers: Duration::from_secs(if seed % 3 == 2 { 45 } else { 0 }),
            rng: rng.into(),
            climate: Mutex::default(),
            processes: Mutex::default(),
            commands: Mutex::default(),
            codes,
            started: Instant::now(),
            transcript: is_recorded.then(Mutex::default),
            violation: Mutex::default(),
            violated: CancellationToken::new(),
        })
    }

    pub fn environments(&self) -> Vec<Env> {
        self.sites.keys().copied().collect()
    }

    /// `None` for someone else's.
    pub fn code(&self, snapshot: &Snapshot) -> Option<Code> {
        code(&self.codes, snapshot)
    }

    pub fn flaw(&self, snapshot: &Snapshot) -> Option<Flaw> {
        self.code(snapshot)?.flaw
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn is_recorded(&self) -> bool {
        self.transcript.is_some()
    }

    pub fn note(&self, line: impl FnOnce() -> String) {
        if let Some(transcript) = self.transcript.as_ref().filter(|_| !self.violated.is_cancelled()) {
            let line = format!("{:8.3}  {}", self.elapsed().as_secs_f64(), line());
            transcript.lock().push(line);
        }
    }

    /// The first violation ends the run.
    pub fn judge(&self, verdict: Verdict) {
        if let Some(violation) = verdict.err().filter(|_| !self.violated.is_cancelled()) {
            self.note(|| format!("VIOLATION of {violation}"));
            *self.violation.lock() = Some(violation);
            self.violated.cancel();
        }
    }

    /// Runs beside the story, and ends the run if it panics.
    pub fn spawn<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<()> {
        let (world, task) = (self.clone(), tokio::spawn(work));
        tokio::spawn(async move { world.judge(Property::NoPanic.require(task.await.is_ok(), || "see above".into())) })
    }

    pub fn commit(&self, model: Model) -> CommitId {
        let files = model.files();
        self.commit_files(model, files, false)
    }

    pub fn commit_files(&self, model: Model, files: MemoryFiles, is_broken: bool) -> CommitId {
        self.build(&model);
        let revision = self.git.commit(model, files, is_broken, self.sim.now());
        let meaning = || if is_broken { " broken".to_owned() } else { revision.model.to_string() };
        self.note(|| format!("COMMIT {}:{}", revision.commit.id.short(), meaning()));
        revision.commit.id
    }
}

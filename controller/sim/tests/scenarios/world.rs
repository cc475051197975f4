//! A repository, a cloud, and the doors to the engine.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use driftless_core::model::Home;
use driftless_core::notify::Keyring;
use driftless_core::pipeline::Apply;
use driftless_core::planner::Plan;
use driftless_core::report::{Problem, Reason, WaitReason};
use driftless_core::state::{Document, State};
use driftless_core::status::{Phase, Status};
use driftless_core::{Commit, CommitId};
use driftless_engine::git::Scratch;
use driftless_engine::ports::{Clock, Head, Notice, Reporter};
use driftless_engine::{Brief, Catalog, Engine, Order, Schedule};
use driftless_sim::{Console, Sim};
use parking_lot::Mutex;
use tokio::task::JoinHandle;

pub const REGION: &str = "eu-west-1";
pub const BUCKET: &str = "driftless-000000000000-eu-west-1";
pub const ROLE: &str = "arn:aws:iam::000000000000:role/app";
pub const TEST: &str = "test: { region: eu-west-1 }";

pub struct World {
    pub sim: Sim,
    /// The console of [`REGION`].
    pub aws: Console,
    pub git: Scratch,
    pub heard: Arc<Heard>,
    pub receivers: Keyring,
    processes: AtomicUsize,
}

/// All that the engines have reported.
#[derive(Default)]
pub struct Heard {
    pub lines: Mutex<Vec<String>>,
    statuses: Mutex<Vec<Status>>,
}

impl Reporter for Heard {
    fn report(&self, home: &Home, notice: Notice<'_>) {
        let line = match notice {
            Notice::Status(status) => {
                let mut statuses = self.statuses.lock();
                statuses.retain(|known| known.name != status.name);
                return statuses.push(status.clone());
            }
            Notice::Happened(event) => event.what.to_string(),
            Notice::Step { resource, text } => format!("{resource}: {text}"),
            Notice::Progress { .. } => return,
            other => format!("{other:?}"),
        };
        println!("{}: {line}", home.name);
        self.lines.lock().push(line);
    }
}

pub struct Controller {
    pub engine: Arc<Engine>,
    task: JoinHandle<()>,
}

impl Controller {
    pub async fn stop(self) {
        self.engine.shutdown.cancel();
        self.task.await.unwrap();
    }

    /// As `kill -9` does.
    pub async fn kill(self) {
        self.task.abort();
        assert!(self.task.await.unwrap_err().is_cancelled());
    }
}

impl World {
    pub fn new() -> Self {
        let sim = Sim::default();
        Self {
            aws: sim.console(REGION),
            sim,
            git: Scratch::new().unwrap(),
            heard: Arc::default(),
            receivers: Keyring::default(),
            processes: 0.into(),
        }
    }

    /// The environment `test` with these functions, deployed. Each answers "v1", and the call log is empty.
    pub async fn deployed(functions: &[&str]) -> Self {
        let world = Self::new();
        world.declare(TEST, &plain(functions));
        functions.iter().for_each(|key| world.code(key, "v1"));
        world.ship().await;
        world.sim.clear_calls();
        world
    }

    /// The same, with the functions `f000`, `f001` and so on.
    pub async fn fleet(size: usize) -> Self {
        let keys: Vec<String> = (0..size).map(|number| format!("f{number:03}")).collect();
        Self::deployed(&keys.iter().map(String::as_str).collect::<Vec<_>>()).await
    }

    /// With the files of examples/shop, not yet committed.
    pub fn shop() -> Self {
        let world = Self::new();
        let copy = Command::new("cp").arg("-R").arg(in_shop(".")).arg(world.git.path()).status();
        assert!(copy.unwrap().success());
        world
    }

    /// Writes driftless.yaml for the project `shop`. `environments` has one a line, and `rest` is top-level YAML.
    pub fn declare(&self, environments: &str, rest: &str) {
        let environments: String = environments.lines().map(|line| format!("  {line}\n")).collect();
        let defaults = format!("defaults: {{ runtime: python3.13, handler: app.handler, role: '{ROLE}' }}");
        self.write("driftless.yaml", &format!("project: shop\nenvironments:\n{environments}{defaults}\n{rest}\n"));
    }

    pub fn write(&self, path: &str, text: &str) {
        self.git.write(path, text).unwrap();
    }

    /// Sets the code in the directory `key`.
    pub fn code(&self, key: &str, text: &str) {
        self.write(&format!("{key}/app.py"), text);
    }

    pub fn commit(&self) -> CommitId {
        self.git.set_time(self.sim.now());
        self.git.commit("A change").unwrap()
    }

    pub fn commit_code(&self, key: &str, text: &str) -> CommitId {
        self.code(key, text);
        self.commit()
    }

    /// The code behind the alias of a function in an environment.
    pub fn serving(&self, env: &str, key: &str) -> Option<String> {
        self.aws.file(&format!("shop-{env}-{key}"), "live", "app.py")
    }

    pub fn serves(&self, env: &str, key: &str, text: &str) -> bool {
        self.serving(env, key).as_deref() == Some(text)
    }

    /// The percentage of the traffic that a second version has.
    pub fn canary(&self, env: &str, key: &str) -> Option<f64> {
        self.aws.alias(&format!("shop-{env}-{key}"), "live")?.canary.map(|canary| canary.percent())
    }

    pub fn state(&self, env: &str) -> State {
        State::decode(&self.aws.object(BUCKET, &format!("shop/{env}/state.json")).unwrap()).unwrap()
    }

    /// Of the environment `test`.
    pub fn live_commit(&self) -> CommitId {
        self.state("test").live().unwrap().intent.commit.id.clone()
    }

    /// The Lambda writes since the last call, without their targets.
    pub fn lambda_writes(&self) -> Vec<&'static str> {
        let calls = self.sim.calls().into_iter().filter(|call| call.write);
        let writes = calls.filter_map(|call| call.action.strip_prefix("lambda:")).collect();
        self.sim.clear_calls();
        writes
    }

    /// A new process.
    pub fn engine(&self) -> Arc<Engine> {
        let (sim, name) =
            (Arc::new(self.sim.clone()), format!("process-{}", self.processes.fetch_add(1, Ordering::Relaxed)));
        let mut engine = Engine::new(sim.clone(), sim, self.heard.clone(), name);
        engine.receivers = self.receivers.clone();
        Arc::new(engine)
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        Arc::new(Catalog::new(Arc::new(self.git.open().unwrap()), ""))
    }

    async fn briefs(&self, catalog: &Catalog, commit: Option<Commit>) -> Vec<Brief> {
        let head = catalog.origin.head().await.unwrap();
        let head = Head { commit: commit.unwrap_or(head.commit), ..head };
        let project = catalog.newest_valid(&head).await.unwrap_or_else(|error| panic!("{error}")).project;
        let all = project.environments();
        all.iter().map(|environment| Brief::new(environment, all, Ok(head.clone()))).collect()
    }

    pub async fn brief(&self, env: &str) -> Brief {
        let briefs = self.briefs(&self.catalog(), None).await;
        briefs.into_iter().find(|brief| brief.environment.home.name.as_str() == env).unwrap()
    }

    /// Every environment's status after `apply`, of `revision` if there is one.
    pub async fn apply_with(&self, revision: Option<&CommitId>, apply: Apply) -> Vec<Status> {
        let catalog = self.catalog();
        let commit = match revision {
            Some(revision) => Some(catalog.origin.resolve(revision.as_str()).await.unwrap()),
            None => None,
        };
        let apply = Apply { exact: commit.is_some(), is_branch_head: commit.is_none(), ..apply };
        let statuses = self.engine().apply(&catalog, self.briefs(&catalog, commit).await, &apply).await;
        statuses.iter().flat_map(|status| &status.problems).for_each(|problem| println!("problem: {problem}"));
        statuses
    }

    /// The last environment's status after `apply`.
    pub async fn apply(&self) -> Status {
        self.apply_with(None, Apply::default()).await.pop().unwrap()
    }

    /// Commits and applies, and the last environment must end up ready.
    pub async fn ship(&self) -> CommitId {
        let commit = self.commit();
        let status = self.apply().await;
        assert_eq!((status.phase, status.revision.as_ref()), (Phase::Ready, Some(&commit)), "{status:#?}");
        commit
    }

    pub async fn plan(&self, env: &str) -> Plan {
        let (catalog, brief) = (self.catalog(), self.brief(env).await);
        let head = catalog.origin.head().await.unwrap().commit.id;
        let brief = self.engine().locate(&catalog, brief).await.unwrap();
        self.engine().plan(brief, &catalog.checkout(&head).await.unwrap(), &head).await.unwrap()
    }

    pub async fn status(&self, env: &str) -> Status {
        self.engine().status(Some(self.catalog()), self.brief(env).await).await
    }

    pub async fn order(&self, env: &str, order: Order) -> Result<(), Problem> {
        let is_rollback = matches!(order, Order::Rollback { .. });
        let mut desk = self.engine().desk(Some(self.catalog()), self.brief(env).await).await?;
        let command = desk.give(order, None).await?;
        if is_rollback {
            desk.see_rollback_through(command.serial).await?;
        }
        Ok(())
    }

    pub async fn approve(&self, env: &str, commit: &CommitId, destructive: bool) {
        self.order(env, Order::Approve { revision: commit.to_string(), destructive }).await.unwrap();
    }

    pub async fn roll_back(&self, env: &str, only: &[&str]) {
        self.order(env, Order::Rollback { revision: None, only: keys(only) }).await.unwrap();
    }

    pub async fn destroy(&self, env: &str) -> Result<(), Vec<Problem>> {
        let brief = self.engine().locate(&self.catalog(), self.brief(env).await).await.map_err(|it| vec![it])?;
        self.engine().destroy(brief).await
    }

    pub fn run(&self) -> Controller {
        self.run_on(self.catalog())
    }

    pub fn run_on(&self, catalog: Arc<Catalog>) -> Controller {
        let engine = self.engine();
        let running = engine.clone();
        Controller { engine, task: tokio::spawn(async move { running.run(catalog, &[], Schedule::default()).await }) }
    }

    /// As the controller last reported it.
    pub fn reported(&self, env: &str) -> Option<Status> {
        self.heard.statuses.lock().iter().find(|status| status.name.as_str() == env).cloned()
    }

    pub fn is_ready_at(&self, env: &str, commit: &CommitId) -> bool {
        self.reported(env).is_some_and(|it| it.phase == Phase::Ready && it.revision.as_ref() == Some(commit))
    }

    pub fn is_waiting(&self, env: &str, reason: WaitReason) -> bool {
        self.reported(env).is_some_and(|status| waits(&status).contains(&reason))
    }

    /// Lets virtual time pass until `condition` holds, which must be within `limit`.
    #[track_caller]
    pub fn within(&self, limit: Duration, condition: impl Fn() -> bool) -> impl Future<Output = ()> {
        let place = std::panic::Location::caller();
        async move {
            let watching = async {
                while !condition() {
                    tokio::time::sleep(limit / 200).await;
                }
            };
            let outcome = tokio::time::timeout(limit, watching).await;
            assert!(outcome.is_ok(), "{place}: not within {limit:?}: {:#?}", self.heard.statuses.lock());
        }
    }

    /// Lets virtual time pass, and `condition` must hold all along.
    #[track_caller]
    pub fn throughout(&self, span: Duration, condition: impl Fn() -> bool) -> impl Future<Output = ()> {
        let place = std::panic::Location::caller();
        async move {
            for _ in 0..200 {
                assert!(condition(), "{place}: no longer so: {:#?}", self.heard.statuses.lock());
                tokio::time::sleep(span / 200).await;
            }
        }
    }
}

pub fn in_shop(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/shop").join(path)
}

/// A `functions` section in which each has only its code.
pub fn plain(functions: &[&str]) -> String {
    functions.iter().fold("functions:\n".to_owned(), |yaml, key| format!("{yaml}  {key}: {{ code: {key} }}\n"))
}

pub fn keys(keys: &[&str]) -> Vec<String> {
    keys.iter().map(|key| (*key).to_owned()).collect()
}

pub fn waits(status: &Status) -> Vec<WaitReason> {
    status.waiting.iter().map(|waiting| waiting.reason).collect()
}

pub fn reasons(status: &Status) -> Vec<Reason> {
    status.problems.iter().map(|problem| problem.reason).collect()
}

pub fn drifted_fields(status: &Status) -> Vec<&str> {
    status.drift.iter().map(|drift| drift.field.as_str()).collect()
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub const fn mins(minutes: u64) -> Duration {
    Duration::from_mins(minutes)
}

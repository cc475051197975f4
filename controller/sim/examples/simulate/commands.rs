//! The commands, each as the CLI calls the engine.

use std::sync::Arc;
use std::time::Duration;

use driftless_core::import::Selection;
use driftless_core::pipeline::Apply;
use driftless_core::{CommitId, Key};
use driftless_engine::ports::{Clock, Head, Origin};
use driftless_engine::{Brief, Catalog, Checkout, Order, Schedule, WorkingTree};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::git::SideBranch;
use crate::model::{Env, Id, SANDBOX};
use crate::process::{Process, Reach};
use crate::world::World;

const SCHEDULE: Schedule = {
    let drift_interval = Duration::from_secs(20);
    Schedule { poll: Duration::from_secs(5), drift_interval, stack_drift_interval: Duration::from_secs(40) }
};

/// The commands that only read.
pub const LOOKS: [&str; 7] = ["plan", "status", "history", "env", "invoke", "logs", "import"];

/// Where a command finds the environment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Repository,
    /// `--project` and `--region`.
    Flags,
}

/// The repository, as a command finds it.
struct Workspace {
    catalog: Arc<Catalog>,
    head: Head,
    /// The newest commit that is valid.
    checkout: Checkout,
}

impl Workspace {
    fn briefs(&self, head: &Head) -> Vec<Brief> {
        let all = self.checkout.project.environments();
        all.iter().map(|environment| Brief::new(environment, all, Ok(head.clone()))).collect()
    }

    fn brief(&self, env: Env) -> Brief {
        self.briefs(&self.head).into_iter().find(|it| it.environment.home.name.as_str().parse() == Ok(env)).unwrap()
    }
}

impl World {
    fn catalog(&self) -> Arc<Catalog> {
        Arc::new(Catalog::new(self.git.clone(), ""))
    }

    async fn workspace(&self) -> Workspace {
        let (catalog, head) = (self.catalog(), self.git.last_head().await.unwrap());
        let checkout = catalog.newest_valid(&head).await.unwrap_or_else(|error| panic!("{error}"));
        Workspace { catalog, head, checkout }
    }

    async fn locate(&self, env: Env, source: Source) -> (Option<Arc<Catalog>>, Brief) {
        if source == Source::Flags {
            return (None, Brief::bare(self.sites[&env].home()));
        }
        let workspace = self.workspace().await;
        (Some(workspace.catalog.clone()), workspace.brief(env))
    }

    /// Keeps a controller running, as Kubernetes would, until `stop`.
    pub async fn keep_controller(self: Arc<Self>, stop: CancellationToken) {
        while !stop.is_cancelled() {
            let process = Process::start(&self, "run", Reach::Environments);
            let mut engine = process.engine();
            engine.shutdown = stop.child_token();
            process.live(Arc::new(engine).run(self.catalog(), &[], SCHEDULE)).await;
            let pause = self.rng.lock().u64(..10_000);
            sleep(Duration::from_millis(pause)).await;
        }
    }

    /// Someone tries `run` for a while: in a checkout of another branch, or else with `--observe`.
    pub async fn try_controller(self: Arc<Self>, branch: Option<SideBranch>) {
        let (process, catalog) = match branch {
            Some(branch) => {
                (Process::start(&self, "run --branch", Reach::Environments), Catalog::new(Arc::new(branch), "").into())
            }
            None => (Process::start(&self, "run --observe", Reach::Nothing), self.catalog()),
        };
        let mut engine = process.engine();
        engine.observes = process.reach == Reach::Nothing;
        let engine = Arc::new(engine);
        let interrupt = async {
            sleep(Duration::from_secs(15)).await;
            engine.shutdown.cancel();
        };
        tokio::join!(biased; process.live(engine.run(catalog, &[], SCHEDULE)), interrupt);
    }

    /// Of one environment or all, and of `revision` or the head. False if it crashed.
    pub async fn apply(self: Arc<Self>, env: Option<Env>, revision: Option<CommitId>, apply: Apply) -> bool {
        self.note(|| format!("APPLY {env:?} {:?} {apply:?}", revision.as_ref().map(CommitId::short)));
        let workspace = self.workspace().await;
        let commit = revision.as_ref().map_or(workspace.head.commit.clone(), |it| self.git.get(it).commit);
        let apply = Apply { exact: revision.is_some(), is_branch_head: commit == workspace.head.commit, ..apply };
        let mut briefs = workspace.briefs(&Head { commit, ..workspace.head.clone() });
        briefs.retain(|it| env.is_none_or(|env| it.environment.home.name.as_str().parse() == Ok(env)));
        let process = Process::start(&self, "apply", Reach::Environments);
        process.live(Arc::new(process.engine()).apply(&workspace.catalog, briefs, &apply)).await.is_some()
    }

    /// `apply --as`, and then `destroy --as`. Neither may reach beyond the sandbox.
    pub async fn use_sandbox(self: Arc<Self>) {
        let Workspace { checkout: Checkout { files, project }, head, .. } = self.workspace().await;
        let original = project.environments().iter().find(|it| it.sandbox).unwrap();
        let sandbox = project.sandbox(original, SANDBOX).unwrap();
        let process = Process::start(&self, "apply --as", Reach::Sandbox);
        let engine = Arc::new(process.engine());
        let tree = WorkingTree { files, commit: head.commit, directory: String::new() };
        process.live(engine.apply_sandbox(&sandbox, tree, true)).await;
        process.live(engine.destroy(Brief::bare(sandbox.home))).await;
    }

    /// False if it crashed or was refused.
    pub async fn order(self: Arc<Self>, env: Env, order: Order, source: Source) -> bool {
        self.note(|| format!("ORDER {env} {order:?} by {source:?}").replace(&"0".repeat(33), ""));
        let name = match order {
            Order::Approve { .. } => "approve",
            Order::Promote { .. } => "promote",
            Order::Rollback { .. } => "rollback",
            Order::Pin { .. } => "pin",
            Order::Unpin { .. } => "unpin",
            Order::Pause { .. } => "pause",
            Order::Resume { .. } => "resume",
            Order::Retry => "retry",
        };
        let ((catalog, brief), process) =
            (self.locate(env, source).await, Process::start(&self, name, Reach::Environments));
        *process.order.lock() = Some(order.clone());
        let given = process.live(async {
            // Of two commands that are given at once either may count as the later, and the checker needs to know.
            let turn = self.sites[&env].desk.lock().await;
            let mut desk = Arc::new(process.engine()).desk(catalog, brief).await?;
            let command = desk.give(order, None).await?;
            drop(turn);
            if name == "rollback" { desk.see_rollback_through(command.serial).await.map(drop) } else { Ok(()) }
        });
        given.await.is_some_and(|given| given.inspect_err(|why| self.note(|| format!("refused: {why}"))).is_ok())
    }

    /// One of [`LOOKS`]. It may fail, but it writes nothing, and only `env` shows a secret.
    pub async fn look(self: Arc<Self>, command: &'static str, env: Env, source: Source) {
        let (workspace, (catalog, brief)) = (self.workspace().await, self.locate(env, source).await);
        let Workspace { checkout, head: Head { commit, .. }, .. } = &workspace;
        let (process, home) = (Process::start(&self, command, Reach::Nothing), brief.environment.home.clone());
        let (engine, api) = (Arc::new(process.engine()), Key::from(Id::Api.to_string()));
        let output = process.live(async {
            Some(match command {
                "plan" => {
                    let plan = engine.plan(workspace.brief(env), checkout, &commit.id).await;
                    plan.iter().for_each(|plan| self.judge(self.checker(env).check_plan(plan, &commit.id)));
                    serde_json::to_string(&plan).ok()?
                }
                "status" => serde_json::to_string(&engine.status(catalog, brief).await).ok()?,
                "history" => serde_json::to_string(&engine.desk(catalog, brief).await.ok()?.state.history).ok()?,
                "env" => {
                    format!("{:?}", engine.variables(workspace.brief(env), checkout, &commit.id, &api).await.err())
                }
                "invoke" => format!("{:?}", engine.deployed(&home, api.as_str()).await.ok()?.invoke("{}").await),
                "logs" => {
                    let function = engine.deployed(&home, api.as_str()).await.ok()?;
                    format!("{:?}", function.logs(self.sim.now(), false, |_| true).await)
                }
                _ => {
                    let (prefixes, stacks) = (vec![format!("old-{env}-")], [self.sites[&env].name(Id::Billing)].into());
                    let selection = Selection { prefixes, stacks, ..Selection::default() };
                    format!("{:?}", engine.import(&home, &selection).await.map(|import| import.files))
                }
            })
        });
        let output = output.await.flatten().unwrap_or_default();
        self.judge(self.checker(env).require_no_secret(command, &output));
    }

    /// False if it crashed or was refused.
    pub async fn destroy(self: &Arc<Self>, env: Env, source: Source) -> bool {
        self.note(|| format!("DESTROY {env} by {source:?}"));
        self.checker(env).watch.is_doomed = true;
        let ((_, brief), process) =
            (self.locate(env, source).await, Process::start(self, "destroy", Reach::Environments));
        let ended = process.live(Arc::new(process.engine()).destroy(brief)).await;
        ended.is_some_and(|ended| ended.inspect_err(|why| self.note(|| format!("refused: {why:?}"))).is_ok())
    }
}

//! What the scenes play on: a repository, a simulated cloud, and a controller whose reports are printed.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use driftless_core::CommitId;
use driftless_core::model::Home;
use driftless_core::report::{Problem, WaitReason};
use driftless_core::status::{Phase, Status};
use driftless_engine::git::Scratch;
use driftless_engine::ports::{Clock, Notice, Reporter};
use driftless_engine::{Catalog, Engine, Order, Schedule};
use driftless_sim::{Console, Options, Sim};
use itertools::Itertools;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::shop;
use crate::render::status::{Report, View};
use crate::render::{self, notice};
use crate::serve::http::Site;
use crate::serve::{Audience, Board, Metrics};
use crate::ui::{self, Line, Newsroom, Page};
use crate::{Failure, Result, project};

/// In real time.
const LINE_PAUSE: Duration = Duration::from_millis(40);
const SCENE_PAUSE: Duration = Duration::from_millis(400);
/// In simulated time.
const GLANCE: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_mins(30);
/// Longer than the story, which then ends before the present.
const HEAD_START: Duration = Duration::from_mins(30);

pub struct Stage {
    pub git: Scratch,
    pub aws: Console,
    sim: Sim,
    catalog: Arc<Catalog>,
    board: Arc<Board>,
    metrics: Arc<Metrics>,
    is_served: bool,
    narrator: Arc<Narrator>,
    scenes: usize,
    is_paced: bool,
}

/// Keeps what the engine reports until the stage prints it.
struct Narrator {
    sim: Sim,
    newsroom: Newsroom,
    lines: Mutex<Vec<Line>>,
}

impl Narrator {
    fn line(&self, who: Line, what: &Line) -> Line {
        Line::new().dim(self.sim.now().strftime("  %H:%M:%S  ")).then(&who.padded(6)).then(what)
    }
}

impl Reporter for Narrator {
    fn report(&self, home: &Home, notice: Notice<'_>) {
        let lines = match notice {
            Notice::Status(status) => {
                let waits = self.newsroom.sift(status).waits.into_iter();
                let waits = waits.filter(|wait| !matches!(wait.reason, WaitReason::Upstream | WaitReason::Lease));
                waits.map(|wait| Line::new().warn("◌ ").plain(&wait.message)).collect()
            }
            notice => Vec::from_iter(notice::line(notice)),
        };
        self.lines.lock().extend(lines.iter().map(|line| self.line(Line::new().bold(&home.name), line)));
    }
}

impl Stage {
    pub fn new(is_paced: bool, is_served: bool) -> Result<Self> {
        let start = if is_served { Timestamp::now() - HEAD_START } else { Options::default().start };
        let (sim, git) = (Sim::new(Options { start, ..Options::default() }), Scratch::new()?);
        let metrics = Arc::new(Metrics::new(sim.budgets()).map_err(Failure::of("cannot set up the metrics"))?);
        let narrator = Arc::new(Narrator { sim: sim.clone(), newsroom: Newsroom::default(), lines: Mutex::default() });
        let (aws, catalog) = (sim.console(shop::REGION), Arc::new(Catalog::new(Arc::new(git.open()?), "")));
        Ok(Self { git, aws, sim, catalog, board: Arc::default(), metrics, is_served, narrator, scenes: 0, is_paced })
    }

    fn engine(&self, name: &str, reporter: Arc<dyn Reporter>) -> Arc<Engine> {
        let sim = Arc::new(self.sim.clone());
        Arc::new(Engine::new(sim.clone(), sim, reporter, name.to_owned()))
    }

    pub fn start_controller(&self) -> Result<()> {
        let engine = self
            .engine("demo", Arc::new(Audience(vec![self.narrator.clone(), self.board.clone(), self.metrics.clone()])));
        let catalog = self.catalog.clone();
        tokio::spawn(async move { engine.run(catalog, &[], Schedule::default()).await });
        self.type_in("driftless run")
    }

    pub fn site(&self, shutdown: CancellationToken) -> Site {
        Site { may_be_empty: false, board: self.board.clone(), metrics: self.metrics.clone(), hook: None, shutdown }
    }

    /// Keeps the simulated clock at the time of day, for that long.
    pub async fn keep_time(&self, span: Duration) -> Result<()> {
        let end = Timestamp::now() + span;
        loop {
            let lag = Timestamp::now().duration_since(self.sim.now());
            tokio::time::sleep(lag.try_into().unwrap_or_default()).await;
            self.print_reports()?;
            for call in self.sim.calls() {
                let (service, operation) = call.action.split_once(':').unwrap_or_default();
                self.metrics.count_call(service, operation, call.outcome.map_or_else(Into::into, |()| "ok"));
            }
            self.sim.clear_calls();
            if Timestamp::now() >= end {
                return Ok(());
            }
            std::thread::sleep(LINE_PAUSE);
        }
    }

    fn print_reports(&self) -> Result<()> {
        self.print(std::mem::take(&mut *self.narrator.lines.lock()).into_iter().collect::<Page>())
    }

    pub fn print(&self, page: impl Into<Page>) -> Result<()> {
        page.into().into_iter().try_for_each(|line| ui::stream(line).map(|()| self.pause(LINE_PAUSE)))
    }

    /// Blocks the thread, which stops the simulated clock as well.
    fn pause(&self, duration: Duration) {
        if self.is_paced {
            std::thread::sleep(duration);
        }
    }

    pub fn scene(&mut self, title: &str) -> Result<()> {
        self.scenes += 1;
        self.sim.clear_calls();
        self.pause(SCENE_PAUSE);
        self.print([Line::new(), Line::new().accent(self.scenes).plain(" ").bold(title)].into_iter().collect::<Page>())
    }

    /// Something that a person does.
    pub fn act(&self, who: &str, what: Line) -> Result<()> {
        self.print(self.narrator.line(Line::new().warn(who), &what))
    }

    fn type_in(&self, command: impl Display) -> Result<()> {
        self.act("you", Line::new().dim("$ ").accent(command))
    }

    /// What the scene has shown, as read from the simulated cloud.
    pub fn conclude(&self, finding: impl Display) -> Result<()> {
        self.print(Line::new().good(format!("  ⇒ {finding}")))
    }

    pub fn commit(&self, subject: &str) -> Result<CommitId> {
        if self.is_served {
            self.git.set_time(self.sim.now());
        }
        let id = self.git.commit(subject)?;
        self.act("you", Line::new().plain("commit ").then(&render::commit(&id, subject))).map(|()| id)
    }

    pub fn commit_greeting(&self, greeting: &str, subject: &str) -> Result<CommitId> {
        self.git.write("api/app.py", shop::code(greeting))?;
        self.commit(subject)
    }

    /// Gives a command to prod from a process of its own, as `typed` would.
    pub async fn order(&self, typed: impl Display, order: Order) -> Result<()> {
        self.type_in(typed)?;
        let (head, is_rollback) = (self.catalog.origin.head().await?, matches!(order, Order::Rollback { .. }));
        let project = self.catalog.newest_valid(&head).await?.project;
        for brief in project::briefs(&project, &["prod".to_owned()], Some(Ok(head)))? {
            let mut desk = self.engine("you", self.narrator.clone()).desk(Some(self.catalog.clone()), brief).await?;
            let command = desk.give(order.clone(), None).await?;
            if is_rollback {
                desk.see_rollback_through(command.serial).await?;
            }
        }
        Ok(())
    }

    pub fn show_status(&self) -> Result<()> {
        self.type_in("driftless status")?;
        let mut page = Page::from(Line::new());
        page.add(Report::new(self.board.statuses().iter().map(Arc::as_ref)).page(View::brief(self.sim.now())));
        self.print(page.indented(2))
    }

    /// Lets time pass, and prints what the controller reports, until an environment's status meets `condition`.
    pub async fn until(&self, environment: &str, condition: impl Fn(&Status) -> bool) -> Result<()> {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        while tokio::time::Instant::now() < deadline {
            tokio::time::sleep(GLANCE).await;
            self.print_reports()?;
            if self.board.statuses().iter().any(|status| status.name.as_str() == environment && condition(status)) {
                return Ok(());
            }
        }
        let problems =
            self.board.statuses().iter().flat_map(|status| &status.problems).map(Problem::to_string).join("; ");
        Err(Failure::new(
            format!("the demo is stuck in {environment}: {problems}"),
            "report this as a bug in driftless",
        ))
    }

    pub async fn until_live(&self, environment: &str, commit: &CommitId) -> Result<()> {
        self.until(environment, |status| status.phase == Phase::Ready && status.revision.as_ref() == Some(commit)).await
    }

    /// What the api answers through its alias, and from which version.
    pub fn answer(&self, environment: &str) -> String {
        let name = format!("shop-{environment}-api");
        let (code, version) =
            (self.aws.file(&name, "live", "app.py").unwrap_or_default(), self.aws.version(&name, "live"));
        let greeting = shop::greeting(&code).unwrap_or_default();
        format!("api in {environment} answers \"{greeting}\" from version {}", version.unwrap_or_default())
    }

    /// A variable of the version that a function's alias points at.
    pub fn variable(&self, function: &str, name: &str) -> String {
        let serving = self.aws.serves(&format!("shop-test-{function}"), "live");
        serving.as_ref().and_then(|it| it.variable(name)).unwrap_or_default().to_owned()
    }

    /// How many writes this scene has made to a function.
    pub fn writes_to(&self, function: &str) -> usize {
        self.sim.writes("lambda:").iter().filter(|write| write.ends_with(function)).count()
    }
}

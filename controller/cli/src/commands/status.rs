use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use console::Term;
use driftless_core::report::Reason;
use driftless_core::status;
use driftless_engine::Engine;
use futures::future::join_all;

use crate::args::{Environments, Format, HomeArgs, Output, RepositoryArgs};
use crate::project::{Located, Locator};
use crate::render::status::{Report, View};
use crate::render::time;
use crate::ui::{self, Line, Page};
use crate::{Failure, Outcome, Result, process};

const WATCH_INTERVAL: Duration = Duration::from_secs(2);
/// Where no controller runs, each look checks for drift itself, on the quota that deploys need.
const UNATTENDED_INTERVAL: Duration = Duration::from_secs(10);

/// Show what runs where, and what waits and why
///
/// For every wait it gives the reason, when it ends, and the command that ends it now. Exits with 1 only when an
/// environment cannot be read.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless status --watch
  driftless status --project shop --region eu-west-1 --format json")]
pub struct Status {
    /// The same as --env
    #[arg(value_name = "ENV")]
    named: Vec<String>,

    #[command(flatten)]
    environments: Environments,

    /// Keep it current until Ctrl-C
    #[arg(short, long)]
    watch: bool,

    /// List every function, drifted field and problem
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    home: HomeArgs,
}

impl Status {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        let (locator, engine) = (Locator::new(repository, &self.home)?, process::quiet_engine()?);
        let statuses = self.look(&locator, &engine).await?;
        if self.watch {
            return self.watch(&locator, &engine, statuses).await;
        }
        ui::print(self.page(&statuses, &engine)?)?;
        Ok(if statuses.iter().any(is_unreadable) { Outcome::Failed } else { Outcome::Done })
    }

    async fn look(&self, locator: &Locator, engine: &Arc<Engine>) -> Result<Vec<status::Status>> {
        let names = [self.named.as_slice(), &self.environments.names].concat();
        let Located { catalog, briefs } = locator.locate(engine, &names).await?;
        Ok(join_all(briefs.into_iter().map(|brief| engine.status(catalog.clone(), brief))).await)
    }

    fn page(&self, statuses: &[status::Status], engine: &Engine) -> Result<Page> {
        let report = Report::new(statuses);
        match self.output.format {
            Format::Text => Ok(report.page(View { now: engine.clock.now(), all: self.all })),
            Format::Json => Page::json(&report),
        }
    }

    /// Redraws a terminal, and elsewhere prints the status again whenever it has changed.
    async fn watch(&self, locator: &Locator, engine: &Arc<Engine>, first: Vec<status::Status>) -> Result<Outcome> {
        let terminal = Term::stdout();
        let redraws = terminal.is_term() && self.output.format == Format::Text;
        let (mut statuses, mut printed, mut height) = (Ok(first), None, 0);
        loop {
            let mut page = statuses.as_ref().map_or_else(|it: &Failure| Ok(it.page()), |it| self.page(it, engine))?;
            if redraws {
                page.add_apart(Line::new().dim(format!("{} · Ctrl-C ends", time::moment(engine.clock.now()))));
                page = fit(page, terminal.size());
                terminal.clear_last_lines(height).map_err(Failure::of("cannot redraw the terminal"))?;
                height = page.len();
                ui::stream(page)?;
            } else if let Ok(statuses) = &statuses {
                let substance: Vec<_> = statuses
                    .iter()
                    .map(|it| status::Status { checked: None, checks: Default::default(), ..it.clone() })
                    .collect();
                if printed.replace(substance.clone()) != Some(substance) {
                    page.add(Line::new());
                    ui::stream(page)?;
                }
            } else {
                ui::tell(page);
            }

            let is_idle = |it: &status::Status| it.controller.is_none() && it.rolling_out.is_none();
            let is_unattended = statuses.is_ok_and(|statuses| statuses.iter().all(is_idle));
            tokio::time::sleep(if is_unattended { UNATTENDED_INTERVAL } else { WATCH_INTERVAL }).await;
            statuses = self.look(locator, engine).await;
        }
    }
}

/// A line that wraps, or scrolls off the top, could not be cleared again.
fn fit(page: Page, (rows, columns): (u16, u16)) -> Page {
    page.into_iter().take(usize::from(rows).saturating_sub(1)).map(|line| line.clipped(columns.into())).collect()
}

fn is_unreadable(status: &status::Status) -> bool {
    use Reason::{Credentials, Denied, Outage, State, WrongAccount};
    let shuts_out = |reason| matches!(reason, Credentials | Denied | Outage | State | WrongAccount);
    status.resources.is_empty() && status.problems.iter().any(|problem| shuts_out(problem.reason))
}

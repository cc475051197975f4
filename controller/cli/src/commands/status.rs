use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use console::Term;
use driftless_core::report::Reason;
use driftless_core::status;
use driftless_engine::{Engine, Sandbox};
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

struct Sight {
    warning: Page,
    statuses: Vec<status::Status>,
    sandboxes: Vec<Sandbox>,
}

impl Status {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        let (locator, engine) = (Locator::new(repository, &self.home)?, process::quiet_engine()?);
        let sight = self.look(&locator, &engine).await?;
        if self.watch {
            return self.watch(&locator, &engine, sight).await;
        }
        ui::tell(sight.warning.clone());
        ui::print(self.page(&sight, &engine)?)?;
        Ok(if sight.statuses.iter().any(is_unreadable) { Outcome::Failed } else { Outcome::Done })
    }

    async fn look(&self, locator: &Locator, engine: &Arc<Engine>) -> Result<Sight> {
        let names = [self.named.as_slice(), &self.environments.names].concat();
        let located = locator.locate(engine, &names).await?;
        let (warning, Located { catalog, briefs }) = (located.warning(), located);
        let originals = briefs.iter().map(|brief| &brief.environment).filter(|environment| environment.sandbox);
        let (mut statuses, sandboxes) = tokio::join!(
            join_all(briefs.iter().map(|brief| engine.status(catalog.clone(), brief.clone()))),
            join_all(originals.map(|original| engine.sandboxes(&original.home))),
        );
        for problem in
            sandboxes.iter().filter_map(|it| it.as_ref().err()).filter(|_| !statuses.iter().any(is_unreadable))
        {
            tracing::warn!("the sandboxes cannot be listed: {problem}");
        }
        // Without git, only a live release tells what an environment comes after.
        statuses.sort_by_key(|status| catalog.is_none() && status.revision.is_none());
        Ok(Sight { warning, statuses, sandboxes: sandboxes.into_iter().flatten().flatten().collect() })
    }

    fn page(&self, sight: &Sight, engine: &Engine) -> Result<Page> {
        let report = Report::new(&sight.statuses).with_sandboxes(&sight.sandboxes);
        match self.output.format {
            Format::Text => Ok(report.page(View { now: engine.clock.now(), all: self.all })),
            Format::Json => Page::json(&report),
        }
    }

    /// Redraws a terminal, and elsewhere prints the status again whenever it has changed.
    async fn watch(&self, locator: &Locator, engine: &Arc<Engine>, first: Sight) -> Result<Outcome> {
        let terminal = Term::stdout();
        let redraws = terminal.is_term() && self.output.format == Format::Text;
        let (mut sight, mut printed, mut height) = (Ok(first), None, 0);
        loop {
            let mut page = sight.as_ref().map_or_else(|it: &Failure| Ok(it.page()), |it| self.page(it, engine))?;
            if redraws {
                page.add_apart(sight.as_ref().map(|it| it.warning.clone()).unwrap_or_default());
                page.add_apart(Line::new().dim(format!("{} · Ctrl-C ends", time::moment(engine.clock.now()))));
                page = fit(page, terminal.size());
                terminal.clear_last_lines(height).map_err(Failure::of("cannot redraw the terminal"))?;
                height = page.len();
                ui::stream(page)?;
            } else if let Ok(Sight { warning, statuses, sandboxes }) = &sight {
                let substance: Vec<_> = statuses
                    .iter()
                    .map(|it| status::Status { checked: None, checks: Default::default(), ..it.clone() })
                    .collect();
                let substance = (substance, sandboxes.clone());
                if printed.replace(substance.clone()) != Some(substance) {
                    ui::tell(warning.clone());
                    page.add(Line::new());
                    ui::stream(page)?;
                }
            } else {
                ui::tell(page);
            }

            let is_idle = |it: &status::Status| it.controller.is_none() && it.rolling_out.is_none();
            let is_unattended = sight.is_ok_and(|sight| sight.statuses.iter().all(is_idle));
            tokio::time::sleep(if is_unattended { UNATTENDED_INTERVAL } else { WATCH_INTERVAL }).await;
            sight = self.look(locator, engine).await;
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

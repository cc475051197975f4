//! Finds where an environment runs, which after a change of its project, region, account or bucket is not where its
//! definition says.

mod carry;
mod history;

use std::sync::Arc;

use driftless_core::AccountId;
use driftless_core::model::names::Arn;
use driftless_core::model::{Definer, Home};
use driftless_core::report::{Problem, Reason, Relocation, Waiting};
use driftless_core::state::State;

pub(crate) use self::history::Whereabouts;
use crate::layout::Layout;
use crate::{Brief, Catalog, Engine};

/// An environment is defined in one place, and has not left another.
#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    pub from: Home,
    pub to: Home,
    pub relocation: Relocation,
}

impl Move {
    pub fn waiting(&self) -> Waiting {
        Waiting::Moved(Box::new(self.relocation.clone()))
    }

    /// Whether it can be healed and commanded in the old place meanwhile.
    pub fn stays(&self) -> bool {
        self.relocation.unreadable.is_none() && self.from.name == self.to.name
    }

    /// For work that cannot be done until the move is settled.
    pub fn refusal(&self) -> Problem {
        let remedy = self.waiting().remedy(&self.to.name).unwrap_or_default();
        Problem::new(Reason::Refused, &self.relocation).hint(format!("to go on in the new place, run `{remedy}`"))
    }
}

/// The place that the definition names.
struct Destination {
    /// `None` if signing in has failed.
    account: Option<AccountId>,
    state: Result<Arc<State>, Problem>,
}

impl Engine {
    /// The brief for the place where the environment runs, going by the homes that git has given it.
    pub async fn locate(&self, catalog: &Catalog, brief: Brief) -> Result<Brief, Problem> {
        if self.observes || brief.moved.is_some() || brief.environment.definer != Definer::Repository {
            return Ok(brief);
        }
        let Some(destination) = self.destination(&brief.environment.home).await? else { return Ok(brief) };
        // This process may have seen a commit that a force-push has dropped since.
        let last = catalog.whereabouts.last(&brief.environment.home.name);
        let mut moved = self.find_move(&brief, &destination, last.as_slice()).await?;
        if moved.is_none() {
            let earlier = catalog.earlier_homes(&brief, destination.state.as_deref().ok()).await?;
            moved = self.find_move(&brief, &destination, &earlier).await?;
        }
        let brief = settle(brief, destination, moved)?;
        if brief.moved.as_ref().is_none_or(Move::stays) {
            catalog.whereabouts.remember(&brief.environment.home);
        }
        Ok(brief)
    }

    /// The same, for a command that is of no use unless it reaches what runs.
    pub async fn locate_running(&self, catalog: Option<&Catalog>, brief: Brief) -> Result<Brief, Problem> {
        let Some(catalog) = catalog else { return Ok(brief) };
        let brief = self.locate(catalog, brief).await?;
        brief.moved.as_ref().filter(|moved| !moved.stays()).map(Move::refusal).map_or(Ok(brief), Err)
    }

    /// As `locate`, for an environment that is known to have been at `last`.
    pub async fn locate_from(&self, last: &Home, brief: Brief) -> Result<Brief, Problem> {
        if self.observes || *last == brief.environment.home {
            return Ok(brief);
        }
        let Some(destination) = self.destination(&brief.environment.home).await? else { return Ok(brief) };
        let moved = self.find_move(&brief, &destination, std::slice::from_ref(last)).await?;
        settle(brief, destination, moved)
    }

    /// `None` where there is a state that cannot be used, which the runner then reports.
    async fn destination(&self, home: &Home) -> Result<Option<Destination>, Problem> {
        let (account, state) = match self.open(home).await {
            Ok(store) => (Some(store.cloud.identity().account.clone()), store.state().await.map(|it| it.document)),
            Err(problem) => (stated_account(home), Err(problem)),
        };
        match state {
            Err(problem) if problem.reason.passes() => Err(problem),
            Err(problem) if problem.reason == Reason::State => Ok(None),
            state => Ok(Some(Destination { account, state })),
        }
    }

    async fn find_move(
        &self,
        brief: &Brief,
        destination: &Destination,
        earlier: &[Home],
    ) -> Result<Option<Move>, Problem> {
        let (to, none) = (&brief.environment.home, State::default());
        let Some(account) = &destination.account else { return Ok(None) };
        let (new, here) = (Layout::new(to, account), destination.state.as_deref().unwrap_or(&none));
        // A place that cannot be read holds up only what has yet to start, and would otherwise do so.
        let is_starting = destination.state.is_ok() && !here.has_started() && brief.environment.copy_of.is_none();
        let mut unreadable = None;
        for from in earlier.iter().filter(|from| *from != to) {
            let stated = stated_account(from).map(|account| Layout::new(from, &account));
            if stated.as_ref() == Some(&new) {
                continue;
            }
            let moved = |old: &Layout, state: &State, unreadable| {
                let (running, destroy) = (state.inventory.keys().cloned().collect(), destroy_command(from));
                let relocation = Relocation { from: old.url(), to: new.url(), running, unreadable, destroy };
                Move { from: from.clone(), to: to.clone(), relocation }
            };
            let read = async {
                let store = self.open(from).await?;
                if store.layout == new {
                    return Ok(None);
                }
                let state = store.state().await?.document;
                let controls = match state.has_started() {
                    true => store.controls(self.clock.now()).await.map(|controls| controls.document),
                    false => Ok(Arc::default()),
                };
                match controls {
                    Ok(controls) => Ok(state.outranks(&controls, here).then(|| moved(&store.layout, &state, None))),
                    Err(problem) if is_starting && !problem.reason.passes() => {
                        Ok(Some(moved(&store.layout, &state, Some(problem.message))))
                    }
                    Err(problem) => Err(problem),
                }
            };
            match read.await {
                Ok(Some(moved)) => return Ok(Some(moved)),
                Err(problem) if is_starting && problem.reason.passes() => return Err(problem),
                Err(problem) if is_starting && unreadable.is_none() => {
                    let old = stated.unwrap_or_else(|| Layout::new(from, account));
                    unreadable = Some(moved(&old, &none, Some(problem.message)));
                }
                _ => {}
            }
        }
        Ok(unreadable)
    }
}

fn settle(mut brief: Brief, destination: Destination, moved: Option<Move>) -> Result<Brief, Problem> {
    match moved.as_ref().filter(|moved| moved.stays()) {
        Some(moved) => brief.environment.home = moved.from.clone(),
        None => drop(destination.state?),
    }
    Ok(Brief { moved, ..brief })
}

/// The account that the definition itself names.
pub fn stated_account(home: &Home) -> Option<AccountId> {
    home.account.clone().or_else(|| Some(Arn::parse(home.role.as_deref()?)?.account.into()))
}

fn destroy_command(Home { project, name, region, role, bucket, .. }: &Home) -> String {
    let option = |flag, value: &Option<String>| value.as_ref().map(|it| format!(" --{flag} {it}")).unwrap_or_default();
    let (role, bucket) = (option("role", role), option("bucket", bucket));
    format!("driftless destroy {name} --project {project} --region {region}{role}{bucket}")
}

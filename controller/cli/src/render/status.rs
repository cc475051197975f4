//! The pipeline: what runs where, and what waits for what.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use driftless_core::report::{Problem, WaitReason};
use driftless_core::state::Sweep;
use driftless_core::status::{DriftStatus, FunctionStatus, Phase, Status, WaitStatus};
use driftless_core::{EnvName, Key};
use driftless_engine::Sandbox;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::{commit, count, errors, notice, some, time};
use crate::ui::{Line, Page, Tone};

/// Of functions, of drifted fields and of problems.
const MOST_LISTED: usize = 15;
const LABEL_WIDTH: usize = 13;

/// `status --format json` and `/api/v1/status`.
#[derive(Serialize)]
pub struct Report<'a> {
    environments: Vec<&'a Status>,
    /// Only `status` looks for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    sandboxes: Option<&'a [Sandbox]>,
}

#[derive(Clone, Copy)]
pub struct View {
    pub now: Timestamp,
    /// Leave nothing out, however long the lists get.
    pub all: bool,
}

impl<'a> Report<'a> {
    /// Puts each environment after its upstreams, and otherwise keeps their order.
    pub fn new(statuses: impl IntoIterator<Item = &'a Status>) -> Self {
        let (mut left, mut environments) = (statuses.into_iter().collect_vec(), Vec::new());
        while !left.is_empty() {
            let is_next = |status: &&Status| !left.iter().any(|other| status.after.contains(&other.name));
            // The live releases of two environments can each come after the other.
            let next = left.iter().position(is_next).unwrap_or(0);
            environments.push(left.remove(next));
        }
        Self { environments, sandboxes: None }
    }

    pub fn with_sandboxes(self, sandboxes: &'a [Sandbox]) -> Self {
        Self { sandboxes: Some(sandboxes), ..self }
    }

    pub fn page(&self, view: View) -> Page {
        let mut page = self.pipeline(view);
        page.add_apart(self.functions(view));
        if let Some(sandboxes @ [_, ..]) = self.sandboxes {
            let row = |it: &Sandbox| {
                [
                    Line::new().plain(&it.name),
                    Line::new().plain(time::ago(it.deployed, view.now)),
                    Line::new().dim(&it.by),
                ]
            };
            let header = ["sandbox", "deployed", "by"].map(|title| Line::new().bold(title));
            page.add_apart(Page::table([header].into_iter().chain(sandboxes.iter().map(row))));
        }
        page
    }

    pub fn pipeline(&self, view: View) -> Page {
        let names = self.environments.iter().map(|status| status.name.as_str().len());
        let width = names.max().unwrap_or(0).max(4) + 2;
        let mut page = Page::default();
        for (position, status) in self.environments.iter().enumerate() {
            let next = self.environments.get(position + 1);
            let leads_on = next.is_some_and(|next| next.after.contains(&status.name));
            let rail = Line::new().dim(if leads_on { "│ " } else { "  " });
            page.add(headline(status, width, view));
            page.add(details(status, view).indented(width).behind(&rail));
            if next.is_some() {
                page.add(Line::new().dim(if leads_on { "▼" } else { "" }));
            }
        }
        page
    }

    /// A row for each function. In a large fleet, those in a canary and those that the live commits changed.
    fn functions(&self, view: View) -> Page {
        let mut fleet = BTreeMap::<&Key, BTreeMap<&EnvName, &FunctionStatus>>::new();
        let mut interest = BTreeMap::<&Key, usize>::new();
        for status in &self.environments {
            for function in &status.functions {
                fleet.entry(&function.key).or_default().insert(&status.name, function);
                let is_fresh = status.revision.as_ref() == Some(&function.revision);
                let score = if function.canary.is_some() { self.environments.len() + 1 } else { is_fresh.into() };
                *interest.entry(&function.key).or_default() += score;
            }
        }
        if fleet.is_empty() {
            return Page::default();
        }
        let ranked = interest.into_iter().sorted_by_key(|(_, score)| Reverse(*score));
        let shown: BTreeSet<&Key> = ranked.take(view.most()).map(|(key, _)| key).collect();

        let names = || self.environments.iter().map(|status| &status.name);
        let header = [Line::new().bold("function")].into_iter().chain(names().map(|name| Line::new().bold(name)));
        let rows = fleet.iter().filter(|(key, _)| shown.contains(*key)).map(|(key, row)| {
            [Line::new().plain(key)].into_iter().chain(names().map(|name| version(row.get(name).copied()))).collect()
        });
        let mut page = Page::table([header.collect_vec()].into_iter().chain(rows));
        if shown.len() < fleet.len() {
            page.add(Line::new().dim(format!("and {} more; `status --all` lists them", fleet.len() - shown.len())));
        }
        page
    }
}

impl View {
    pub fn brief(now: Timestamp) -> Self {
        Self { now, all: false }
    }

    fn most(self) -> usize {
        if self.all { usize::MAX } else { MOST_LISTED }
    }
}

fn version(function: Option<&FunctionStatus>) -> Line {
    let Some((function, version)) = function.and_then(|it| Some((it, it.version?))) else {
        return Line::new().dim("-");
    };
    let line = Line::new().plain(format!("v{version} "));
    match function.canary {
        Some(canary) => line.accent(format!("→ v{} at {}%", canary.version, canary.percent())),
        None => line.dim(function.revision.short()),
    }
}

fn headline(status: &Status, width: usize, view: View) -> Line {
    let (tone, mark) = match status.phase {
        Phase::Ready => (Tone::Good, '●'),
        Phase::Progressing => (Tone::Accent, '◐'),
        Phase::Waiting => (Tone::Warn, '◌'),
        Phase::Drifted => (Tone::Drift, '≠'),
        Phase::Paused => (Tone::Warn, '‖'),
        Phase::Failed => (Tone::Bad, '✗'),
    };
    let line = Line::new().toned(tone, mark).plain(" ").then(&Line::new().bold(&status.name).padded(width));
    let line = line.then(&label(tone, status.phase));
    match (&status.revision, status.since) {
        (Some(id), Some(since)) => line
            .then(&commit(id, status.subject.as_deref().unwrap_or_default()))
            .dim(format!(" · {}", time::ago(since, view.now))),
        _ if status.problems.is_empty() => line.dim("nothing is live yet"),
        _ => line,
    }
}

fn label(tone: Tone, text: impl std::fmt::Display) -> Line {
    Line::new().toned(tone, text).plain(" ").padded(LABEL_WIDTH)
}

fn details(status: &Status, view: View) -> Page {
    let mut page = Page::from(Line::new().dim(facts(status, view).join(" · ")));
    if let Some(url) = &status.url {
        page.add(label(Tone::Plain, "http").plain(url));
    }
    if let Some(next) = &status.rolling_out {
        page.add(label(Tone::Accent, "rolling out").then(&commit(&next.id, &next.subject)));
    }
    page.add(some(&status.waiting, view.most(), |it| wait(it, view.now)));
    page.add(some(&status.drift, view.most(), drift));
    page.add(some(&status.problems, view.most(), problem));
    page
}

fn facts(status: &Status, view: View) -> Vec<String> {
    let after = (!status.after.is_empty()).then(|| format!("after {}", status.after.iter().join(" and ")));
    let behind = status.behind.map(|commits| match commits {
        0 => "up to date".to_owned(),
        _ => format!("{} behind", count(commits, "commit")),
    });
    let checked = status.revision.as_ref().map(|_| checks(status, view.now));
    let controller = status.controller.as_ref().map(|name| format!("controller {name}"));
    [Some(status.region.to_string()), after, behind, checked, controller].into_iter().flatten().collect()
}

/// The age of the whole check, and of each cheaper or dearer kind that is made on its own.
fn checks(status: &Status, now: Timestamp) -> String {
    let whole = match status.checked {
        Some(at) => format!("checked for drift {}", time::ago(at, now)),
        None => "not fully checked for drift".to_owned(),
    };
    let others = status.checks.iter().filter_map(|(sweep, at)| {
        let what = match sweep {
            Sweep::Listing => "code and settings",
            Sweep::References => "references",
            Sweep::Aliases => "aliases",
            Sweep::StackResources => "stack resources",
            Sweep::Whole => return None,
        };
        Some(format!("{what} {}", time::ago(*at, now)))
    });
    std::iter::once(whole).chain(others).join(", ")
}

fn wait(wait: &WaitStatus, now: Timestamp) -> Page {
    let mut page = Page::from(notice::wait_message(wait, now));
    page.add(remedy(wait.command.as_deref()));
    let reason = if wait.reason == WaitReason::UpstreamUnreadable { WaitReason::Upstream } else { wait.reason };
    page.labelled(label(Tone::Warn, <&str>::from(reason)))
}

/// The command that ends a wait.
pub fn remedy(command: Option<&str>) -> Page {
    command.map(|command| Line::new().dim("$ ").accent(command)).into_iter().collect()
}

fn drift(DriftStatus { kind, name, field, wanted, found, author }: &DriftStatus) -> Page {
    let line = label(Tone::Drift, "drift").plain(format!("{kind}:{name} "));
    let author = author.as_ref().map(|author| format!(", after {author}")).unwrap_or_default();
    line.then(&super::plan::drifted(field, found, wanted)).dim(author).into()
}

fn problem(problem: &Problem) -> Page {
    let mut page = Page::text(Tone::Plain, problem);
    page.add(errors::hint(problem.hint.as_deref()));
    page.labelled(label(Tone::Bad, "problem"))
}

//! What a control command did, and what happens next.

use driftless_core::model::Environment;
use driftless_core::pipeline;
use driftless_core::report::Waiting;
use driftless_core::state::{Command, Controls, State};
use itertools::Itertools;
use jiff::Timestamp;

use super::status::remedy;
use crate::ui::{Line, Page};

/// An environment just after a command.
pub struct Receipt<'a> {
    pub environment: &'a Environment,
    pub state: &'a State,
    pub before: &'a Controls,
    pub after: &'a Controls,
    pub command: &'a Command,
    pub now: Timestamp,
}

impl Receipt<'_> {
    fn headline(&self) -> Line {
        Line::new().good("✓ ").bold(&self.environment.home.name).plain(format!(": {}", self.command))
    }

    pub fn page(&self) -> Page {
        let name = &self.environment.home.name;
        let mut next = Page::default();
        if let Some(why) = self.why_idle() {
            next.add(Line::new().plain(why));
        } else {
            next.add(Line::new().plain(self.consequence()));
            next.add(self.carrier());
        }
        if matches!(self.command, Command::Unpin { .. }) {
            for rejection in self.state.rejections_in_force(self.after) {
                next.add(Line::new().warn("◌ ").plain(rejection));
            }
        }
        for hold in self.holds() {
            next.add(Line::new().warn("◌ ").plain(&hold));
            next.add(remedy(hold.remedy(name).as_deref()).indented(2));
        }
        let mut page = Page::from(self.headline());
        page.add(next.indented(2));
        page
    }

    fn holds(&self) -> Vec<Waiting> {
        let in_git = self.environment.pin.as_deref().filter(|_| self.after.pin.is_none());
        let in_git = in_git.map(|revision| Waiting::Pinned { commit: revision.into(), by: None, only: None });
        pipeline::holds(self.environment, self.state, self.after).into_iter().chain(in_git).collect()
    }

    fn why_idle(&self) -> Option<&'static str> {
        let is_unchanged = Controls { log: self.before.log.clone(), ..self.after.clone() } == *self.before;
        match self.command {
            Command::Unpin { .. } if is_unchanged => Some("No command had pinned it, so nothing changes."),
            Command::Resume { .. } if is_unchanged => Some("No command had paused it, so nothing changes."),
            Command::Retry if self.state.failure.is_none() && self.state.rejections.is_empty() => {
                Some("No rollout has failed, so nothing changes.")
            }
            _ => None,
        }
    }

    fn consequence(&self) -> String {
        match self.command {
            Command::Approve(approval) if approval.destructive => {
                "It rolls out, with what it deletes or replaces, once its other gates are open.".to_owned()
            }
            Command::Approve(_) => "It rolls out once its other gates are open.".to_owned(),
            Command::Promote(promotion) => format!(
                "It skips the upstreams{}, and holds until the pipeline has caught up.",
                if promotion.now { ", the gates, the canary and the bake" } else { " and the gates" }
            ),
            Command::Pin { .. } => "That commit is deployed, and newer ones wait until it is unpinned.".to_owned(),
            Command::Unpin { .. } => "It follows the pipeline again, through its gates.".to_owned(),
            Command::Pause { only } if only.is_empty() => {
                "Nothing is deployed or healed. Drift is still reported, and `rollback` still acts.".to_owned()
            }
            Command::Pause { only } => {
                format!("Everything goes on but for {}, where drift is only reported.", only.iter().join(", "))
            }
            Command::Resume { .. } => "Deploys and healing go on.".to_owned(),
            Command::Retry => "What failed, was rejected or was rolled back gets another try.".to_owned(),
        }
    }

    /// Who carries the command out.
    fn carrier(&self) -> Page {
        let name = &self.environment.home.name;
        match (self.state.controller(self.now), self.command) {
            (Some(beat), _) => Line::new().dim(format!("The controller {} obeys in seconds.", beat.controller)).into(),
            (None, Command::Pause { .. }) => Page::default(),
            (None, _) => {
                let mut page =
                    Page::from(Line::new().plain(format!("No controller follows {name}, so that is left to")));
                page.add(remedy(Some(&format!("driftless apply --env {name}"))).indented(2));
                page
            }
        }
    }
}

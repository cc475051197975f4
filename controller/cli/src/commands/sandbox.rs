//! `apply --as`.

use std::sync::Arc;

use driftless_core::model::Environment;
use driftless_core::{AccountId, Commit, EnvName};
use driftless_engine::git::Saves;
use driftless_engine::{Brief, Engine, WorkingTree};
use tokio::time::Instant;

use super::apply::outcome;
use crate::args::Output;
use crate::project::{Draft, Workspace};
use crate::render::status::{Report, View};
use crate::ui::{self, Line};
use crate::{Failure, Outcome, Result, process};

pub struct Session<'a> {
    pub workspace: &'a Workspace,
    pub engine: &'a Arc<Engine>,
    /// The environment that it is a copy of.
    pub env: &'a str,
    pub name: &'a str,
    pub output: Output,
}

impl Session<'_> {
    pub async fn run(&self, watch: bool) -> Result<Outcome> {
        let Some(root) = self.workspace.repository.root() else {
            return Err(Failure::usage("a sandbox runs the working tree, and there is none", "run it in a checkout"));
        };
        // Started first, so that a save during the first deploy is not missed.
        let saves = watch.then(|| Saves::start(root)).transpose()?;
        let (sandbox, tree) = self.read().await?;
        self.engine.require_sandbox(&sandbox).await?;
        let brief = Brief { environment: sandbox.clone(), ..Brief::bare(sandbox.home.clone()) };
        if let Some(moved) = self.engine.locate(&self.workspace.catalog, brief).await?.moved {
            return Err(Failure::new(moved.relocation, "destroy the old sandbox, or give this one another name"));
        }
        let name = sandbox.home.name.clone();
        let Some(saves) = saves else {
            return process::wind_down(
                self.engine,
                "the next `apply` goes on from here",
                self.deploy(&sandbox, tree, true),
            )
            .await?;
        };
        process::stop_on_signal(&self.engine.shutdown, || {})?;
        self.deploy(&sandbox, tree, true).await?;
        self.watch(saves, &name).await.map(|()| Outcome::Done)
    }

    async fn watch(&self, mut saves: Saves, name: &EnvName) -> Result<()> {
        ui::tell(Line::new().dim(format!("Every save goes to {name}. Ctrl-C ends, and leaves it running.")));
        while let Some(saved) = self.engine.shutdown.run_until_cancelled(saves.next()).await {
            saved?;
            let start = Instant::now();
            let deployed = async {
                let (sandbox, tree) = self.read().await?;
                self.deploy(&sandbox, tree, false).await
            };
            match deployed.await {
                Ok(Outcome::Done) => {
                    ui::tell(Line::new().dim(format!("{:.1} s after the save", start.elapsed().as_secs_f64())))
                }
                Ok(_) => {}
                Err(failure) => ui::tell(failure.page()),
            }
        }
        Ok(())
    }

    /// The sandbox as the working tree has it now, refused at its line where a name is not fit for AWS.
    async fn read(&self) -> Result<(Environment, WorkingTree)> {
        let draft = self.workspace.draft(None).await?;
        let original = draft.brief(Some(self.env))?.environment;
        let Draft { checkout, id, .. } = draft;
        let sandbox = checkout.project.sandbox(&original, self.name)?;
        let account = sandbox.home.account.clone().unwrap_or_else(AccountId::placeholder);
        checkout.project.render(checkout.files.as_ref(), &sandbox, &account, &id)?;
        let commit = Commit { id, subject: "the working tree".to_owned(), time: self.engine.clock.now() };
        Ok((sandbox, WorkingTree { files: checkout.files, commit, directory: self.workspace.directory.clone() }))
    }

    async fn deploy(&self, sandbox: &Environment, tree: WorkingTree, check: bool) -> Result<Outcome> {
        let status = self.engine.apply_sandbox(sandbox, tree, check).await;
        let report = Report::new([&status]);
        self.output.print(&report, || report.pipeline(View::brief(self.engine.clock.now())))?;
        Ok(outcome(&status, true))
    }
}

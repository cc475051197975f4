use std::sync::Arc;

use clap::Args;
use driftless_aws::{Access, Neighbours, Reach, least_policy};
use driftless_core::model::{Environment, names};
use driftless_core::{AccountId, CommitId, Outline};
use driftless_engine::stated_account;

use crate::args::{RepositoryArgs, form};
use crate::project::Workspace;
use crate::ui::{self, Line, Page};
use crate::{Outcome, Result, process};

/// Print the least IAM policy for an environment
///
/// Reads the working tree, and the commits before it, whose resources may still have to be deleted or rolled back to.
/// What the policy cannot grant is listed on stderr.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless iam-policy --env prod > deploy.json
  driftless iam-policy --env prod --read-only --account 222222222222")]
pub struct IamPolicy {
    /// The environment
    #[arg(short, long)]
    env: String,

    /// For plan, status, history and env only
    #[arg(long, group = "access")]
    read_only: bool,

    /// For someone who may only approve
    #[arg(long, group = "access")]
    approver: bool,

    /// For someone who may give every control command, such as pause, pin and rollback, and may not deploy
    #[arg(long, group = "access")]
    operator: bool,

    /// How many earlier commits it covers
    #[arg(long, value_name = "N", default_value_t = 50)]
    commits: usize,

    /// The environment's account [default: its `account`, that of its `role`, or that of your credentials]
    #[arg(long, value_parser = form(names::is_account, "twelve digits"))]
    account: Option<String>,
}

impl IamPolicy {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        let workspace = Workspace::open(repository)?;
        let draft = workspace.draft(None).await?;
        let brief = draft.brief(Some(&self.env))?;
        let (environment, home) = (&brief.environment, &brief.environment.home);
        let account = &match self.account.as_deref().map(AccountId::from).or_else(|| stated_account(home)) {
            Some(account) => account,
            None => process::quiet_engine()?.open(home).await?.cloud.identity().account.clone(),
        };
        let outline = draft.checkout.outline(environment, account, &draft.id)?;
        let earlier_outlines = self.earlier_outlines(&workspace, &draft.id, environment, account).await;

        // The live release's upstreams count too. Each environment is listed after its own.
        let mut after = environment.admission.after.clone();
        after.extend(earlier_outlines.iter().flat_map(|it| it.blueprint.admission.after.iter().cloned()));
        let mut upstreams = Vec::new();
        for other in draft.checkout.project.environments().iter().rev() {
            if after.contains(&other.home.name) {
                after.extend(other.admission.after.iter().cloned());
                upstreams.push(&other.home);
            }
        }

        let reach = Reach {
            home,
            account,
            outline: &outline,
            earlier_outlines: &earlier_outlines,
            earlier_homes: &workspace.catalog.earlier_homes(&brief, None).await?,
            upstreams: &upstreams,
            neighbours: &Neighbours::new(environment, &draft.blueprints),
        };
        let mut policy = least_policy(self.access(), &reach);
        if let (Access::Deploy, Some(queue)) = (self.access(), &environment.events) {
            policy.allow_events(queue, account);
        }
        ui::print(Page::json(&policy)?)?;
        policy.caveats.iter().for_each(|caveat| ui::tell(Line::new().warn("note: ").plain(caveat)));
        Ok(Outcome::Done)
    }

    /// A commit that is not valid has never run, and a working tree may have no commit under it.
    async fn earlier_outlines(
        &self,
        Workspace { catalog, .. }: &Workspace,
        head: &CommitId,
        environment: &Environment,
        account: &AccountId,
    ) -> Vec<Arc<Outline>> {
        let mut outlines = Vec::new();
        for commit in catalog.origin.log(head, self.commits).await.unwrap_or_default() {
            let checkout = catalog.checkout(&commit.id).await;
            outlines.extend(checkout.ok().and_then(|it| it.outline(environment, account, &commit.id).ok()));
            outlines.dedup_by_key(|outline| outline.content);
        }
        outlines
    }

    fn access(&self) -> Access {
        let asked =
            [(self.read_only, Access::Read), (self.approver, Access::Approve), (self.operator, Access::Operate)];
        asked.into_iter().find_map(|(is_asked, access)| is_asked.then_some(access)).unwrap_or(Access::Deploy)
    }
}

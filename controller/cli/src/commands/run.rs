use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use clap::builder::FalseyValueParser;
use driftless_core::EnvName;
use driftless_core::model::names;
use driftless_engine::Schedule;
use driftless_engine::ports::Origin;
use driftless_kube::Operator;

use super::kubernetes::Kubernetes;
use crate::args::{self, Environments, Format, Lease, RepositoryArgs};
use crate::project::{self, Workspace};
use crate::serve::http::Site;
use crate::serve::{Audience, Board, Hook, Metrics};
use crate::ui::logs::Journal;
use crate::{Failure, Outcome, Result, process};

/// Run the controller: follow the branch, deploy, and heal drift
///
/// Serves a status page, /metrics, /healthz, /readyz and /api/v1/status. Logs go to stderr, and RUST_LOG sets their level. On SIGTERM
/// or SIGINT it finishes the calls in flight, gives its leases back and exits with 0.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless run
  driftless run --observe
  driftless run --repo git@example.com:shop.git --branch main --listen 0.0.0.0:9464")]
pub struct Run {
    #[command(flatten)]
    environments: Environments,

    /// Only compare the branch with AWS and report drift; needs read access, and no bucket
    #[arg(long, env = "DRIFTLESS_OBSERVE", hide_env_values = true, value_parser = FalseyValueParser::new())]
    observe: bool,

    /// Where to serve HTTP
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9464")]
    #[arg(env = "DRIFTLESS_LISTEN", hide_env_values = true)]
    listen: String,

    /// Serve POST /hooks/git, for a forge that has the secret in this file
    #[arg(long, value_name = "FILE", env = "DRIFTLESS_WEBHOOK_SECRET_FILE", hide_env_values = true)]
    webhook_secret_file: Option<PathBuf>,

    /// How often to ask a remote for commits; a local repository is watched as well
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = args::duration)]
    #[arg(env = "DRIFTLESS_POLL", hide_env_values = true)]
    poll: Duration,

    /// How often to check for drift
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = args::duration)]
    #[arg(env = "DRIFTLESS_DRIFT_INTERVAL", hide_env_values = true)]
    drift_interval: Duration,

    /// How often to run CloudFormation's own drift detection
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = args::duration)]
    #[arg(env = "DRIFTLESS_STACK_DRIFT_INTERVAL", hide_env_values = true)]
    stack_drift_interval: Duration,

    #[command(flatten)]
    lease: Lease,

    /// How to write logs
    #[arg(long, alias = "format", value_name = "FORMAT", value_enum, default_value_t)]
    #[arg(env = "DRIFTLESS_LOG_FORMAT", hide_env_values = true)]
    pub log_format: Format,

    #[command(flatten)]
    kubernetes: Kubernetes,
}

/// Where the environments come from.
enum Door {
    Repository(Workspace),
    Cluster(Box<Operator>),
}

impl Run {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        let door = match self.kubernetes.connect().await? {
            Some(operator) => Door::Cluster(Box::new(operator)),
            None => Door::Repository(Workspace::open(repository)?),
        };
        let aws = process::aws()?;
        let metrics = Arc::new(Metrics::new(aws.budgets()).map_err(Failure::of("cannot set up the metrics"))?);
        let (board, meter) = (Arc::new(Board::default()), metrics.clone());
        let aws = aws.on_call(move |service, operation, result| meter.count_call(service, operation, result));
        let mut audience = Audience(vec![metrics.clone(), board.clone(), Arc::new(Journal::default())]);
        if let Door::Cluster(operator) = &door {
            audience.0.push(operator.reporter());
        }
        let mut engine = process::engine(aws, Arc::new(audience), self.lease.duration);
        engine.observes = self.observe;
        let mut regions = ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter().filter_map(|name| std::env::var(name).ok());
        engine.region = regions.find(|region| names::is_region(region)).map(Into::into);
        let engine = Arc::new(engine);

        process::stop_on_signal(&engine.shutdown, || tracing::info!("stopping, and giving leases back"))?;
        let hook = self.webhook_secret_file.as_ref().map(|file| Hook::new(file, engine.clone())).transpose()?;
        let may_be_empty = matches!(door, Door::Cluster(_));
        let address =
            Site { may_be_empty, board, metrics, hook, shutdown: engine.shutdown.clone() }.open(&self.listen).await?;
        if let Door::Repository(workspace) = &door {
            let checking = tokio::time::timeout(Schedule::GIT_PATIENCE, self.require_known_environments(workspace));
            if let Some(Ok(checked)) = engine.shutdown.run_until_cancelled(checking).await {
                checked?;
            }
        }
        tracing::info!(name = %engine.name, version = %env!("CARGO_PKG_VERSION"), "listening on http://{address}");

        let Self { poll, drift_interval, stack_drift_interval, environments, .. } = self;
        let only: Vec<EnvName> = environments.names.into_iter().map(EnvName::from).collect();
        let schedule = Schedule { poll, drift_interval, stack_drift_interval };
        match door {
            Door::Repository(workspace) => engine.run(workspace.catalog, &only, schedule).await,
            Door::Cluster(operator) => operator.run(engine, schedule).await?,
        }
        Ok(Outcome::Done)
    }

    /// A branch that cannot be read is no reason not to start: the controller waits for it.
    async fn require_known_environments(&self, workspace: &Workspace) -> Result<()> {
        let names = &self.environments.names;
        if !names.is_empty()
            && let Ok(head) = workspace.repository.head().await
            && let Ok(checkout) = workspace.catalog.newest_valid(&head).await
        {
            project::briefs(&checkout.project, names, None)?;
        }
        Ok(())
    }
}

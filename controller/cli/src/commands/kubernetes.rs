//! The options of `run --kubernetes`.

use clap::Args;
use driftless_kube::{Error, Grant, Operator, Options};

use crate::{Failure, Result};

#[derive(Args, Debug)]
#[command(next_help_heading = "Kubernetes")]
pub struct Kubernetes {
    /// Take the environments from the cluster's Environment resources, in the controller's own namespace
    #[arg(long, conflicts_with_all = ["names", "observe"])]
    kubernetes: bool,

    /// Watch this namespace too; may be repeated
    #[arg(long = "namespace", value_name = "NAMESPACE", requires = "kubernetes")]
    namespaces: Vec<String>,

    /// Let a namespace use a role, in whose ARN `*` is any text; may be repeated
    #[arg(long = "allow-role", value_name = "NAMESPACE=ARN", requires = "kubernetes")]
    grants: Vec<Grant>,

    /// Run only the Environments that match this label selector
    #[arg(long, value_name = "SELECTOR", requires = "kubernetes")]
    shard: Option<String>,
}

impl Kubernetes {
    /// `None` without `--kubernetes`.
    pub async fn connect(&self) -> Result<Option<Operator>> {
        if !self.kubernetes {
            return Ok(None);
        }
        let options =
            Options { namespaces: self.namespaces.clone(), grants: self.grants.clone(), shard: self.shard.clone() };
        Ok(Some(Operator::connect(options).await?))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::NoRoles(_) | Error::NotWatched(_) => Self::usage(&error, error.hint()),
            _ => Self::new(error.to_string(), error.hint()),
        }
    }
}

//! Reads driftless.yaml, and renders it for one environment.

use crate::model::{Blueprint, Environment};
use crate::{AccountId, CommitId, EnvName, Files, ProjectName};

/// Everything that is wrong with a commit. `Display` gives a line for each, as `file:line: message`.
#[derive(Clone, Debug, thiserror::Error, miette::Diagnostic)]
#[error("driftless.yaml is not valid")]
pub struct Invalid {}

/// driftless.yaml and its includes, parsed.
#[derive(Debug)]
pub struct Project {
    name: ProjectName,
    environments: Vec<Environment>,
}

impl Project {
    /// Reads the project in `directory`, which is `""` at the repository's root.
    pub fn load(_files: &dyn Files, _directory: &str) -> Result<Self, Invalid> {
        Err(Invalid {})
    }

    pub fn name(&self) -> &ProjectName {
        &self.name
    }

    /// Each after its upstreams, and otherwise in the file's order.
    pub fn environments(&self) -> &[Environment] {
        &self.environments
    }

    /// Renders every environment, with stand-ins for what only a deploy knows.
    pub fn validate(&self, _files: &dyn Files) -> Result<Vec<(EnvName, Blueprint)>, Invalid> {
        Err(Invalid {})
    }

    /// Workloads, `vars` and `rollout` come from this project, which may be older than `environment`. Its name and
    /// region are taken as given.
    pub fn render(
        &self,
        _files: &dyn Files,
        _environment: &Environment,
        _account: &AccountId,
        _commit: &CommitId,
    ) -> Result<Blueprint, Invalid> {
        Err(Invalid {})
    }
}

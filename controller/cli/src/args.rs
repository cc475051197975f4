//! The options that several commands share.

use std::time::Duration;

use clap::{Args, ValueEnum};
use driftless_core::model::names::{self, Arn};
use driftless_core::spec::parse_duration;
use driftless_core::state::LONGEST_REASON;
use jiff::SignedDuration;
use serde::Serialize;

use crate::Result;
use crate::ui::{self, Page};

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Repository", next_display_order = 100)]
pub struct RepositoryArgs {
    /// A checkout, a bare repository or a URL [default: the one around the current directory]
    // Not parsed here, and its variable is not shown: a URL can hold a token.
    #[arg(long, global = true, value_name = "PATH|URL", env = "DRIFTLESS_REPO", hide_env_values = true)]
    pub repo: Option<String>,

    /// The branch to follow [default: the one that is checked out, or the remote's default]
    #[arg(long, global = true, env = "DRIFTLESS_BRANCH", hide_env_values = true)]
    pub branch: Option<String>,

    /// The directory of driftless.yaml, from the repository's root [default: the nearest that has one]
    #[arg(long, global = true, value_name = "DIR", env = "DRIFTLESS_PATH", hide_env_values = true)]
    pub path: Option<String>,
}

impl RepositoryArgs {
    /// The repository, the branch and the path. CI systems set a variable that has no value to the empty string.
    pub fn given(&self) -> [Option<&str>; 3] {
        [&self.repo, &self.branch, &self.path].map(|it| it.as_deref().map(str::trim).filter(|it| !it.is_empty()))
    }
}

/// Finds environments by their state, with no repository.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Without a repository")]
pub struct HomeArgs {
    /// The `project` of driftless.yaml
    #[arg(long, requires = "region", value_parser = form(names::is_key, "a project's name, such as shop"))]
    pub project: Option<String>,

    /// The environment's region
    #[arg(long, requires = "project", value_parser = form(names::is_region, "a region, such as eu-west-1"))]
    pub region: Option<String>,

    /// A role to assume
    #[arg(long, value_name = "ARN", requires = "project", value_parser = form(Arn::is_role, "the ARN of a role"))]
    pub role: Option<String>,

    /// The environment's `bucket`, if it has its own
    #[arg(long, requires = "project", value_parser = form(names::is_bucket, "a bucket's name"))]
    pub bucket: Option<String>,
}

#[derive(Args, Clone, Debug)]
pub struct Environments {
    /// Only this environment; may be repeated [default: all]
    #[arg(short = 'e', long = "env", value_name = "ENV", value_delimiter = ',')]
    pub names: Vec<String>,
}

#[derive(Args, Clone, Debug)]
pub struct Sandbox {
    /// The environment's sandbox of this name, such as alice or pr-123
    #[arg(long = "as", id = "sandbox", value_name = "NAME")]
    pub name: Option<String>,
}

#[derive(Args, Clone, Debug)]
pub struct Only {
    /// Only this resource, as `api` or `function:api`; may be repeated
    #[arg(long = "only", value_name = "KEY", value_delimiter = ',')]
    pub keys: Vec<String>,
}

#[derive(Args, Clone, Copy, Debug)]
pub struct Lease {
    /// How long others wait for this process if it dies at work
    #[arg(long = "lease", value_name = "DURATION", default_value = "20s", value_parser = duration)]
    #[arg(env = "DRIFTLESS_LEASE", hide_env_values = true)]
    pub duration: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Args, Clone, Copy, Debug)]
pub struct Output {
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

impl Output {
    pub fn print(self, data: &impl Serialize, text: impl FnOnce() -> Page) -> Result<()> {
        match self.format {
            Format::Text => ui::print(text()),
            Format::Json => ui::print(Page::json(data)?),
        }
    }
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = parse_duration(text).ok_or("expected a duration, such as 500ms, 10s or 5m")?;
    let is_sensible = (SignedDuration::from_millis(10)..=SignedDuration::from_hours(24)).contains(&duration);
    if is_sensible { Ok(duration.unsigned_abs()) } else { Err("expected at least 10ms and at most 24h") }
}

pub fn form(
    is_right: fn(&str) -> bool,
    expected: &'static str,
) -> impl Fn(&str) -> Result<String, String> + Clone + Send + Sync + 'static {
    move |text| if is_right(text) { Ok(text.to_owned()) } else { Err(format!("expected {expected}")) }
}

pub fn reason() -> impl Fn(&str) -> Result<String, String> + Clone + Send + Sync + 'static {
    form(|text| (1..=LONGEST_REASON).contains(&text.trim().chars().count()), "from 1 to 500 characters")
}

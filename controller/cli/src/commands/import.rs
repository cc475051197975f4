use std::fs::{self, File};

use clap::{ArgGroup, Args};
use driftless_core::import::{Package, Selection};
use driftless_core::model::Home;
use driftless_core::model::names::{self, Arn};
use driftless_engine::Engine;
use futures::stream::{self, StreamExt, TryStreamExt};
use tempfile::TempDir;

use crate::args::{RepositoryArgs, form};
use crate::project::Scaffold;
use crate::render::onboarding;
use crate::{Failure, Outcome, Result, process, ui};

/// Each is held in memory, and may be 250 MB.
const DOWNLOADS_AT_ONCE: usize = 4;

/// Describe existing functions and stacks as a new project
///
/// Writes driftless.yaml, templates and the zips that are live, with `adopt: true` on each resource. It only reads
/// from AWS, and overwrites no file. Variables keep their values in AWS, under `ignore`.
#[derive(Args, Debug)]
#[command(group(ArgGroup::new("what").required(true).multiple(true)), after_help = "\
Examples:
  driftless import --project shop --env prod --region eu-west-1 --prefix shop-prod-
  driftless import --project shop --env prod --region eu-west-1 --stack shop-api --detach")]
pub struct Import {
    /// What to call the project
    #[arg(long, value_parser = form(names::is_key, "a project's name, such as shop"))]
    project: String,

    /// What to call the environment
    #[arg(short, long, value_parser = form(names::is_key, "an environment's name, such as prod"))]
    env: String,

    /// Where the resources are
    #[arg(long, value_parser = form(names::is_region, "a region, such as eu-west-1"))]
    region: String,

    /// A role to assume
    #[arg(long, value_name = "ARN", value_parser = form(Arn::is_role, "the ARN of a role"))]
    role: Option<String>,

    /// This function; may be repeated
    #[arg(long = "function", value_name = "NAME", group = "what", value_delimiter = ',')]
    #[arg(value_parser = form(|name| names::is_word(name, "-_", 64), "a function's name, not its ARN"))]
    functions: Vec<String>,

    /// This stack, whole; may be repeated
    #[arg(long = "stack", value_name = "NAME", group = "what", value_delimiter = ',')]
    #[arg(value_parser = form(names::is_stack, "a stack's name, not its ARN"))]
    stacks: Vec<String>,

    /// The functions whose names start with this; may be repeated
    #[arg(long = "prefix", value_name = "TEXT", group = "what")]
    prefixes: Vec<String>,

    /// The functions with this tag; narrows --prefix and other tags
    #[arg(long = "tag", value_name = "KEY=VALUE", group = "what", value_parser = tag)]
    tags: Vec<(String, String)>,

    /// Make the stacks' functions entries of their own, in three commits
    #[arg(long, requires = "stacks")]
    detach: bool,

    /// Write the values of variables, which may be secrets
    #[arg(long)]
    with_values: bool,
}

fn tag(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("expected KEY=VALUE")
}

impl Import {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        let (scaffold, engine) = (Scaffold::new(repository)?, process::attended_engine(Engine::DEFAULT_LEASE)?);
        let Self { project, env, region, role, functions, stacks, prefixes, tags, detach, with_values } = self;
        let (project, name, region) = (project.into(), env.into(), region.into());
        let home = Home { project, name, region, account: None, role, bucket: None };
        let (functions, stacks, tags) =
            (functions.into_iter().collect(), stacks.into_iter().collect(), tags.into_iter().collect());
        let selection = Selection { functions, stacks, prefixes, tags, detach, with_values };

        // The zips wait outside the project until all have come, so that an import that fails leaves nothing in it.
        let staging = TempDir::new().map_err(Failure::of("cannot make a temporary directory"))?;
        let staged = |package: &Package| staging.path().join(&package.function.name);
        let gather = async {
            let import = engine.import(&home, &selection).await?;
            let zips = import.packages.iter().map(|package| &package.path);
            scaffold.require_free(import.files.keys().chain(zips).map(String::as_str))?;
            let download = async |package: &Package| {
                let zip = engine.download(&home, package).await?;
                fs::write(staged(package), zip).map_err(Failure::of("cannot write a temporary file"))
            };
            stream::iter(&import.packages)
                .map(download)
                .buffer_unordered(DOWNLOADS_AT_ONCE)
                .try_collect::<()>()
                .await?;
            Ok::<_, Failure>(import)
        };
        let gathering = engine.shutdown.run_until_cancelled(gather);
        let Some(import) = process::wind_down(&engine, "nothing was written", gathering).await?.transpose()? else {
            return Ok(Outcome::Failed);
        };

        for package in &import.packages {
            let zip = File::open(staged(package)).map_err(Failure::of("cannot read a temporary file"))?;
            scaffold.write(&package.path, zip)?;
        }
        scaffold.write_texts(import.files.iter().map(|(path, text)| (path.as_str(), text.as_str())))?;
        ui::print(onboarding::imported(&import, scaffold.first_commands())).map(|()| Outcome::Done)
    }
}

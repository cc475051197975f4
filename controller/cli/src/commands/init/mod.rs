use std::io::{self, IsTerminal};

use clap::Args;
use dialoguer::Input;
use driftless_core::model::names;

use crate::args::{RepositoryArgs, form};
use crate::project::Scaffold;
use crate::render::onboarding;
use crate::{Failure, Outcome, Result, ui};

const A_PROJECT: &str = "up to 32 letters, digits and `-`, starting with a letter";
const A_REGION: &str = "a region, such as eu-west-1";

/// Start a project, with one environment, a role and a function
///
/// What it writes deploys as it is, once it is committed. It calls no AWS, and overwrites no file. On a terminal it
/// asks for what is not given.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless init
  driftless init --project shop --region eu-west-1")]
pub struct Init {
    /// The project's name; names in AWS start with it
    #[arg(long, value_parser = form(is_project, A_PROJECT))]
    project: Option<String>,

    /// The region of the environment `test`
    #[arg(long, value_parser = form(names::is_region, A_REGION))]
    region: Option<String>,
}

/// It starts the name of a stack, and leaves room for an environment and a key in that of a function.
fn is_project(text: &str) -> bool {
    names::is_stack(text) && text.len() <= 32
}

impl Init {
    pub fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        let scaffold = Scaffold::new(repository)?;
        let directory = scaffold.directory.canonicalize().unwrap_or_default();
        let likely = directory.file_name().map(|name| name.to_string_lossy().into_owned());
        let project = self.project.map_or_else(|| ask("project", likely, is_project, A_PROJECT), Ok)?;
        let likely = std::env::var("AWS_REGION").ok();
        let region = self.region.map_or_else(|| ask("region", likely, names::is_region, A_REGION), Ok)?;

        let project_file = include_str!("driftless.yaml").replace("REGION", &region).replace("PROJECT", &project);
        let files = [
            ("driftless.yaml", project_file.as_str()),
            ("stacks/roles.yaml", include_str!("roles.yaml")),
            ("functions/hello/app.py", include_str!("app.py")),
        ];
        let paths = files.map(|(path, _)| path);
        scaffold.require_free(paths)?;
        scaffold.write_texts(files)?;
        ui::print(onboarding::started(&project, &paths, scaffold.first_commands())).map(|()| Outcome::Done)
    }
}

fn ask(what: &str, likely: Option<String>, is_right: fn(&str) -> bool, expected: &'static str) -> Result<String> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        let message = format!("there is no terminal on which to ask for the {what}");
        return Err(Failure::usage(message, "give --project and --region"));
    }
    let check = form(is_right, expected);
    let mut input = Input::new().with_prompt(what).validate_with(|text: &String| check(text.trim()).map(drop));
    if let Some(likely) = likely.filter(|it| is_right(it)) {
        input = input.default(likely);
    }
    Ok(input.interact().map_err(Failure::of("cannot read the answer"))?.trim().to_owned())
}

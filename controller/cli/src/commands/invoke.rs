use std::io::{self, IsTerminal, Read};

use clap::Args;
use serde::de::IgnoredAny;

use super::target::Target;
use crate::args::{HomeArgs, RepositoryArgs};
use crate::ui::{self, Line, Page, Tone};
use crate::{Failure, Outcome, Result, process};

/// The most that Lambda takes when the caller waits for the answer.
const LARGEST_EVENT: u64 = 6 << 20;

/// Run a function once, and print its answer
///
/// It runs the version behind the alias. Exits with 1 when the function fails.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless invoke api --env test --data '{\"order\": 42}'
  driftless invoke api --env dev --as alice --data @event.json")]
pub struct Invoke {
    #[command(flatten)]
    target: Target,

    /// The event, as JSON; `@FILE` reads a file, and `-` stdin
    #[arg(short, long, value_name = "JSON", default_value = "{}")]
    data: String,

    #[command(flatten)]
    home: HomeArgs,
}

impl Invoke {
    pub async fn run(self, repository: &RepositoryArgs) -> Result<Outcome> {
        let (event, engine) = (self.event()?, process::quiet_engine()?);
        let function = self.target.find(repository, &self.home, &engine).await?;
        let invocation = function.invoke(&event).await?;
        let answer = String::from_utf8_lossy(&invocation.payload);
        match io::stdout().is_terminal() {
            true => ui::print(Page::text(Tone::Plain, answer))?,
            false => ui::print_verbatim(&format!("{answer}\n"))?,
        }
        let Some(error) = invocation.error else { return Ok(Outcome::Done) };
        let what = format!("version {} of {} raised {error}", function.version, function.place.name);
        ui::tell(Line::new().bad("✗ ").plain(what));
        Ok(Outcome::Failed)
    }

    fn event(&self) -> Result<String> {
        let read = |from: &mut dyn Read| io::read_to_string(from.take(LARGEST_EVENT + 1));
        let text = match (self.data.as_str(), self.data.strip_prefix('@')) {
            ("-" | "@-", _) => read(&mut io::stdin()).map_err(Failure::of("cannot read stdin"))?,
            (_, Some(path)) => (std::fs::File::open(path).and_then(|mut file| read(&mut file)))
                .map_err(Failure::of(format!("cannot read {path}")))?,
            (text, None) => text.to_owned(),
        };
        if text.len() as u64 > LARGEST_EVENT {
            return Err(Failure::usage("the event is larger than Lambda's 6 MB", "put it in S3, and send its key"));
        }
        let text = text.trim_start_matches('\u{feff}');
        serde_json::from_str::<IgnoredAny>(text).map(|_| text.to_owned()).map_err(|error| {
            Failure::usage(format!("--data is not JSON: {error}"), "quote it, as in --data '{\"a\": 1}', or give @FILE")
        })
    }
}

use clap::Args;

use crate::project::schema_text;
use crate::{Outcome, Result, ui};

/// Print the JSON Schema of driftless.yaml, for editors
///
/// `init` and `import` write it beside driftless.yaml. Write it again after an upgrade.
#[derive(Args, Debug)]
#[command(after_help = "\
Examples:
  driftless schema > driftless.schema.json")]
pub struct Schema;

impl Schema {
    pub fn run(self) -> Result<Outcome> {
        ui::print_verbatim(&schema_text()).map(|()| Outcome::Done)
    }
}

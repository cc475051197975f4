//! `import`: makes the reads that describing an account asks for.

use driftless_core::Digest;
use driftless_core::cloud::{Answer, LiveCode, Query, Read};
use driftless_core::import::{self, Import, Package, Selection};
use driftless_core::model::Home;
use driftless_core::planner::{Next, Seen};
use driftless_core::report::{Problem, Reason};
use futures::stream::{self, StreamExt, TryStreamExt};
use itertools::Itertools;

use crate::Engine;
use crate::ports::{Cloud, Notice, Priority};
use crate::retry::patiently;

const READS_AT_ONCE: usize = 32;

impl Engine {
    pub async fn import(&self, home: &Home, selection: &Selection) -> Result<Import, Problem> {
        let store = self.open(home).await?;
        let mut import = self.describe(home, store.cloud.as_ref(), selection).await?;
        // Importing takes no right to the bucket, and `plan` tells the same.
        if store.state().await.is_ok_and(|state| state.document.live().is_some()) {
            import.notes.push(format!(
                "{} of {} is deployed already. Copy these entries into its driftless.yaml: applied as it is, this \
                 project would remove the rest",
                home.name, home.project
            ));
        }
        Ok(import)
    }

    async fn describe(&self, home: &Home, cloud: &dyn Cloud, selection: &Selection) -> Result<Import, Problem> {
        let listed = match selection.needs_listing() {
            true => patiently(|| cloud.list_functions(&home.region, Priority::Check)).await?.into_keys().collect(),
            false => Vec::new(),
        };
        let mut seen = Seen::default();
        loop {
            let reads = match import::describe(&seen, home, &cloud.identity().account, selection, &listed) {
                Ok(import) => return Ok(import),
                Err(next) => match *next {
                    Next::Read(reads) => reads.into_iter().unique().collect_vec(),
                    Next::Fail(problem) => return Err(problem),
                    _ => return Err(Problem::new(Reason::Refused, "an import may only read")),
                },
            };
            let total = reads.len();
            let read = async |read: Read| patiently(|| cloud.read(&read, Priority::Check)).await.map(|it| (read, it));
            let (mut answers, mut done) = (stream::iter(reads).map(read).buffer_unordered(READS_AT_ONCE), 0);
            while let Some((read, answer)) = answers.try_next().await? {
                seen.learn(read, answer);
                done += 1;
                self.reporter.report(home, Notice::Progress { activity: "reading", done, total });
            }
        }
    }

    /// The very bytes that were described.
    pub async fn download(&self, home: &Home, package: &Package) -> Result<Vec<u8>, Problem> {
        let cloud = self.open(home).await?.cloud;
        let read = Read { place: package.function.clone(), query: Query::Code(package.qualifier.clone()) };
        match patiently(|| cloud.read(&read, Priority::Check)).await? {
            Answer::Code(Some(LiveCode::Zip(zip))) if Digest::of_bytes(&zip).code_sha() == package.sha => Ok(zip),
            _ => {
                let message = format!("the code of {} is not what Lambda said it was", package.function.name);
                Err(Problem::new(Reason::Refused, message).hint("someone may be deploying it: import again"))
            }
        }
    }
}

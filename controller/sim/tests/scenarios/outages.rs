//! A controller that starts while its remote is down.

use std::sync::Arc;

use async_trait::async_trait;
use driftless_core::report::Reason;
use driftless_core::{Commit, CommitId, Files, Lineage};
use driftless_engine::git::Repository;
use driftless_engine::ports::{Head, Origin, OriginError, Remote};
use driftless_engine::{Catalog, Engine, Schedule};
use tokio::sync::watch;

use crate::world::*;

const API: &str = "shop-test-api";

/// The world's repository as a remote, whose branch is not read while it `hangs`.
struct Server {
    repository: Repository,
    remote: Remote,
    hangs: watch::Receiver<bool>,
    has_mirror: bool,
}

#[async_trait]
impl Origin for Server {
    async fn head(&self) -> Result<Head, OriginError> {
        self.hangs.clone().wait_for(|hangs| !hangs).await.unwrap();
        self.repository.head().await
    }

    async fn last_head(&self) -> Option<Head> {
        self.repository.last_head().await.filter(|_| self.has_mirror)
    }

    async fn resolve(&self, revision: &str) -> Result<Commit, OriginError> {
        self.repository.resolve(revision).await
    }

    async fn files(&self, commit: &CommitId) -> Result<Arc<dyn Files>, OriginError> {
        self.repository.files(commit).await
    }

    async fn lineage(&self, commit: &CommitId, other: &CommitId) -> Result<Lineage, OriginError> {
        self.repository.lineage(commit, other).await
    }

    async fn log(&self, commit: &CommitId, limit: usize) -> Result<Vec<Commit>, OriginError> {
        self.repository.log(commit, limit).await
    }

    fn remote(&self) -> Option<&Remote> {
        Some(&self.remote)
    }

    fn changes(&self) -> watch::Receiver<u64> {
        watch::channel(0).1
    }
}

/// Runs a controller for as long as `meanwhile` takes.
async fn run(world: &World, hangs: &watch::Sender<bool>, has_mirror: bool, meanwhile: impl Future<Output = ()>) {
    let remote = Remote { url: "https://git.example.com/shop.git".to_owned(), branch: None };
    let server = Server { repository: world.git.open().unwrap(), remote, hangs: hangs.subscribe(), has_mirror };
    let mut engine: Engine = Arc::into_inner(world.engine()).unwrap();
    engine.region = (!has_mirror).then(|| REGION.into());
    let engine = Arc::new(engine);
    let stopping = async {
        meanwhile.await;
        engine.shutdown.cancel();
    };
    tokio::join!(engine.run(Arc::new(Catalog::new(Arc::new(server), "")), &[], Schedule::default()), stopping);
}

#[tokio::test(start_paused = true)]
async fn it_heals_as_git_last_said_with_or_without_a_mirror_and_deploys_once_git_is_back() {
    for has_mirror in [true, false] {
        let world = World::new();
        world.declare(&format!("{TEST}\nlab: {{ region: us-east-1, drift: report }}"), &plain(&["api"]));
        world.code("api", "v1");
        world.ship().await;
        let (hangs, lab) = (watch::Sender::new(false), world.sim.console("us-east-1"));
        run(&world, &hangs, has_mirror, world.within(secs(15), || world.state("test").heartbeat.is_some())).await;

        hangs.send_replace(true);
        world.aws.edit_settings(API, |it| it.memory = 1024).unwrap();
        lab.edit_settings("shop-lab-api", |it| it.memory = 1024).unwrap();
        let meanwhile = async {
            world.within(secs(45), || world.aws.function(API).unwrap().content.settings.memory == 128).await;
            assert_eq!(reasons(&world.reported("test").unwrap()), [Reason::Git]);
            world.throughout(mins(2), || lab.function("shop-lab-api").unwrap().content.settings.memory == 1024).await;
            assert_eq!(drifted_fields(&world.reported("lab").unwrap()), ["memory"]);

            let commit = world.commit_code("api", "v2");
            hangs.send_replace(false);
            world.within(secs(15), || world.is_ready_at("test", &commit)).await;
        };
        run(&world, &hangs, has_mirror, meanwhile).await;
    }
}

//! What a seed means: a storm of commits, commands and faults, and then a calm in which everything must converge.

use std::sync::Arc;
use std::time::Duration;

use driftless_core::MemoryFiles;
use driftless_core::cloud::ErrorKind;
use driftless_core::pipeline::Apply;
use driftless_engine::Order;
use fastrand::Rng;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::commands::{LOOKS, Source};
use crate::git::Revision;
use crate::model::{Env, Model, one_in};
use crate::weather::{Service, Weather};
use crate::world::{Outcome, World, play};

/// How far reads lag at most, unless a run is told otherwise.
pub const LAG: Duration = Duration::from_secs(2);

pub fn run(seed: u64, longest_lag: Duration, is_recorded: bool) -> Outcome<()> {
    let mut rng = Rng::with_seed(seed);
    let first = Model::random(&mut rng);
    play(seed, &first, is_recorded, async |world| {
        world.commit(first.clone());
        let usual = Weather::random(&mut rng, longest_lag);
        world.set_weather(usual);

        let (stop, count) = (CancellationToken::new(), if one_in(&mut rng, 4) { 2 } else { 1 });
        let controllers: Vec<_> =
            (0..count).map(|_| world.spawn(world.clone().keep_controller(stop.clone()))).collect();
        for _ in 0..rng.u8(4..24) {
            let longest = rng.choice([500, 3_000, 10_000, 25_000, 40_000]).unwrap();
            sleep(Duration::from_millis(rng.u64(..longest))).await;
            world.happen(usual, &mut rng).await;
        }

        world.calm_down().await;
        world.hold_a_trial(&mut rng).await;
        stop.cancel();
        for controller in controllers {
            controller.await.unwrap();
        }
        world.tear_down(Source::random(&mut rng)).await;
    })
}

impl Source {
    fn random(rng: &mut Rng) -> Self {
        if one_in(rng, 3) { Self::Flags } else { Self::Repository }
    }
}

impl World {
    async fn happen(self: &Arc<Self>, usual: Weather, rng: &mut Rng) {
        let (env, source, me) = (rng.choice(self.environments()).unwrap(), Source::random(rng), self.clone());
        let process = rng.choice(self.processes.lock().iter().filter_map(|it| it.upgrade()).collect::<Vec<_>>());
        match rng.u8(..100) {
            0..32 => self.push(env, rng),
            32..36 => {
                self.push(env, rng);
                self.spawn(me.look("plan", env, Source::Repository));
            }
            36..46 => self.meddle(env, rng),
            46..52 => self.set_by_hand(env, rng),
            52 => self.expire_objects(env, rng),
            53..69 => drop(self.spawn(me.order(env, self.random_order(env, rng), source))),
            69..77 => {
                let approvals =
                    self.environments().into_iter().flat_map(|env| self.approvals(env).map(move |it| (env, it)));
                approvals.for_each(|(env, approval)| drop(self.spawn(self.clone().order(env, approval, source))));
            }
            77..80 => {
                let commit = self.random_revision(rng).commit.id;
                let revision = one_in(rng, 4).then_some(commit);
                let only = self.random_key(env, rng).iter().map(|key| key.parse().unwrap()).collect();
                self.spawn(me.apply(rng.bool().then_some(env), revision, Apply { only, ..Apply::default() }));
            }
            80..84 => drop(self.spawn(me.look(rng.choice(LOOKS).unwrap(), env, source))),
            84 => self.experiment(rng),
            85..87 => process.iter().for_each(|process| process.kill()),
            87..89 => process.iter().for_each(|process| process.freeze()),
            89..91 => {
                self.note(|| "GIT is down".to_owned());
                self.git.set_reachable(false);
            }
            91..95 => {
                let service = rng.choice([Service::Resources, Service::Resources, Service::Storage, Service::Checks]);
                let outage = service.zip(rng.choice([ErrorKind::Unavailable, ErrorKind::Throttled, ErrorKind::Denied]));
                self.set_weather(Weather { outage, ..usual });
                if rng.bool() {
                    sleep(Duration::from_secs(rng.u64(20..120))).await;
                    self.set_weather(usual);
                }
            }
            _ => self.end_outages(usual),
        }
    }

    /// Whether each environment has run something, so that there is something to move or to take over.
    fn is_established(&self) -> bool {
        self.environments().into_iter().all(|env| self.checker(env).live().is_some())
    }

    fn push(&self, env: Env, rng: &mut Rng) {
        let (tip, earlier) = (self.git.tip(), self.random_revision(rng));
        let mut model = tip.model.as_ref().clone();
        match rng.u8(..40) {
            0 | 1 => {
                let yaml = model.json().to_string();
                let files = match rng.bool() {
                    true => model.files().with("driftless.yaml", &yaml[..rng.usize(..yaml.len())]),
                    false => MemoryFiles::default().with("README.md", "Everything is gone."),
                };
                self.commit_files(model, files, true);
            }
            2..=4 => drop(model.truncated(rng).map(|rest| self.commit(rest))),
            5..=7 => drop(self.commit(earlier.model.as_ref().clone())),
            8 | 9 => {
                self.note(|| format!("FORCE-PUSH to {}", earlier.commit.id.short()));
                self.git.reset(earlier.number);
            }
            10 if self.is_established() => {
                model.relocate(env, rng);
                self.commit(model);
            }
            11 if rng.bool() => {
                model.environments.get_mut(&env).unwrap().pin = Some(earlier.commit.id);
                self.commit(model);
            }
            12 => {
                model.environments.get_mut(&env).unwrap().names_account ^= true;
                self.commit(model);
            }
            _ => {
                if rng.bool() {
                    self.mend(&mut model);
                }
                (0..rng.u8(1..5)).for_each(|_| model.edit(rng));
                // A hold seldom meets a change of key by chance.
                let held = self.checker(env).watch.controls.held();
                rng.choice(held).filter(|_| rng.bool()).into_iter().for_each(|id| model.rename_key(id, rng));
                self.commit(model);
            }
        }
    }

    /// What a developer does beside the pipeline.
    fn experiment(self: &Arc<Self>, rng: &mut Rng) {
        let mut model = self.git.tip().model.as_ref().clone();
        match rng.u8(..3) {
            0 => drop(self.spawn(self.clone().use_sandbox())),
            1 if self.is_established() => {
                (0..3).for_each(|_| model.edit(rng));
                self.commit(model);
                self.note(|| "That was on ANOTHER BRANCH".to_owned());
                self.spawn(self.clone().try_controller(Some(self.git.branch_off())));
            }
            _ => drop(self.spawn(self.clone().try_controller(None))),
        }
    }

    /// Of those that have been on the branch.
    fn random_revision(&self, rng: &mut Rng) -> Revision {
        rng.choice(self.git.all().into_iter().filter(|it| !it.is_on_a_side_branch).collect::<Vec<_>>()).unwrap()
    }

    /// Now and then, what `--only` takes.
    fn random_key(&self, env: Env, rng: &mut Rng) -> Option<String> {
        let live = self.checker(env).live().filter(|_| one_in(rng, 3))?;
        rng.choice(&live.resources).map(|(id, resource)| format!("{}:{}", id.kind(), resource.key))
    }

    fn random_order(&self, env: Env, rng: &mut Rng) -> Order {
        let revision = self.random_revision(rng).commit.id.to_string();
        let only = self.random_key(env, rng).into_iter().collect();
        match rng.u8(..15) {
            0..=4 => Order::Rollback { revision: None, only },
            5 => Order::Rollback { revision: Some(revision), only },
            6 => Order::Pin { revision, only },
            7..=9 => Order::Unpin { only },
            10 | 11 => Order::Pause { only },
            12 => Order::Resume { only },
            13 => Order::Promote { revision, now: rng.bool() },
            _ => Order::Retry,
        }
    }
}

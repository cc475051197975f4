//! What a seed means: a storm of commits, commands and faults, and then a calm in which everything must converge.

use std::sync::Arc;
use std::time::Duration;

use driftless_core::cloud::ErrorKind;
use driftless_core::state::Approval;
use driftless_engine::Order;
use fastrand::Rng;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::checker::Watch;
use crate::model::{Env, Model, Policy};
use crate::process::{Service, Weather};
use crate::world::{Outcome, World, play};

pub fn run(seed: u64, is_recorded: bool) -> Outcome<()> {
    let mut rng = Rng::with_seed(seed);
    play(seed, Policy::random(&mut rng), is_recorded, async |world| {
        world.commit(Model::random(&mut rng));
        let climate = Weather::random(&mut rng);
        world.checker.lock().skew = Duration::from_secs(2 * climate.skew.unsigned_abs());
        world.set_weather(climate);

        let (stop, count) = (CancellationToken::new(), if rng.u8(..3) == 0 { 2 } else { 1 });
        let controllers: Vec<_> =
            (0..count).map(|_| tokio::spawn(world.clone().keep_controller(stop.clone()))).collect();
        for _ in 0..rng.u8(4..20) {
            let longest = rng.choice([500, 3_000, 10_000, 25_000]).unwrap();
            sleep(Duration::from_millis(rng.u64(..longest))).await;
            world.happen(climate, &mut rng).await;
        }

        world.calm_down().await;
        stop.cancel();
        for controller in controllers {
            controller.await.unwrap();
        }
        world.tear_down().await;
    })
}

impl Weather {
    /// Each run has only some kinds of fault, so that none hides another.
    fn random(rng: &mut Rng) -> Self {
        let mut rate = |most| if rng.u8(..3) == 0 { rng.u32(1..most) } else { 0 };
        Self {
            throttled: rate(200),
            unavailable: rate(200),
            denied: rate(30),
            lost: rate(200),
            stale: rate(500),
            crashes: rate(30),
            freezes: rate(30),
            jitter: rate(300).into(),
            skew: rate(11).into(),
            ..Self::default()
        }
    }
}

impl World {
    pub fn set_weather(&self, weather: Weather) {
        self.note(|| format!("{weather:?}"));
        *self.weather.lock() = weather;
        let is_blind = matches!(weather.outage, Some((Service::Resources, _)));
        let blind_since = &mut self.checker.lock().blind_since;
        *blind_since = blind_since.or(Some(self.elapsed())).filter(|_| is_blind);
    }

    async fn happen(self: &Arc<Self>, climate: Weather, rng: &mut Rng) {
        let env = *rng.choice(self.policy.environments()).unwrap();
        let process = rng.choice(self.processes.lock().iter().filter_map(|it| it.upgrade()).collect::<Vec<_>>());
        match rng.u8(..40) {
            0..=15 => self.push(rng),
            16..=21 => self.meddle(env, rng),
            22..=27 => drop(tokio::spawn(self.clone().order(env, self.random_order(rng)))),
            28..=31 => self.approvals(env).into_iter().for_each(|it| drop(tokio::spawn(self.clone().order(env, it)))),
            32 => drop(tokio::spawn(self.clone().apply())),
            33 => process.iter().for_each(|process| process.kill()),
            34 => process.iter().for_each(|process| process.freeze()),
            35 => {
                self.note(|| "GIT is down".to_owned());
                self.git.set_reachable(false);
            }
            36 | 37 => {
                let service = rng.choice([Service::Resources, Service::Resources, Service::Storage, Service::Checks]);
                let outage = service.zip(rng.choice([ErrorKind::Unavailable, ErrorKind::Throttled, ErrorKind::Denied]));
                self.set_weather(Weather { outage, ..climate });
                if rng.bool() {
                    sleep(Duration::from_secs(rng.u64(20..120))).await;
                    self.set_weather(climate);
                }
            }
            _ => self.end_outages(climate),
        }
    }

    pub fn end_outages(&self, weather: Weather) {
        self.set_weather(weather);
        self.git.set_reachable(true);
        self.mend_resources();
    }

    fn push(&self, rng: &mut Rng) {
        let (tip, earlier) = (self.git.tip(), rng.choice(self.git.all()).unwrap());
        let mut model = tip.model.as_ref().clone();
        match rng.u8(..12) {
            0 => {
                let valid = model.files(&self.policy);
                let files = match rng.bool() {
                    true => valid.with("driftless.yaml", "project: ["),
                    false => driftless_core::MemoryFiles::default().with("README.md", "Everything is gone."),
                };
                self.commit_files(model, files, true);
            }
            1 => drop(self.commit(earlier.model.as_ref().clone())),
            2 => {
                self.note(|| format!("FORCE-PUSH to {}", earlier.commit.id.short()));
                self.git.reset(earlier.number);
            }
            _ => {
                if rng.bool() {
                    model.mend();
                }
                (0..rng.u8(1..4)).for_each(|_| model.edit(rng));
                self.commit(model);
            }
        }
    }

    fn random_order(&self, rng: &mut Rng) -> Order {
        let revision = rng.choice(self.git.all()).unwrap().commit.id.to_string();
        let function = rng.choice(self.git.tip().model.functions.values()).map(|it| format!("function:{}", it.key));
        let only = function.filter(|_| rng.u8(..4) == 0).into_iter().collect();
        match rng.u8(..11) {
            0..=2 => Order::Rollback { revision: None, only },
            3 => Order::Rollback { revision: Some(revision), only },
            4 => Order::Pin { revision, only },
            5 | 6 => Order::Unpin { only },
            7 => Order::Pause { only },
            8 => Order::Resume { only },
            9 => Order::Promote { revision, now: rng.bool() },
            _ => Order::Retry,
        }
    }

    /// The approvals that the environment's status asks for, and that have not been given.
    pub fn approvals(&self, env: Env) -> Vec<Order> {
        let mut checker = self.checker.lock();
        let Watch { status, controls, state, .. } = checker.of(env);
        let waits = status.as_ref().map(|status| status.waiting.clone());
        let approval = |command: String| {
            let short = command.strip_prefix("driftless approve ")?.split(' ').nth(1)?;
            let commit = self.git.all().into_iter().find(|it| it.commit.id.short() == short)?.commit.id;
            let asked = Approval { commit, destructive: command.ends_with("--destructive") };
            let is_given = controls.approvals.iter().any(|it| it.what == asked && !state.spent.contains(&it.serial));
            (!is_given).then(|| Order::Approve { revision: asked.commit.to_string(), destructive: asked.destructive })
        };
        waits.into_iter().flatten().filter_map(|wait| approval(wait.command?)).collect()
    }
}

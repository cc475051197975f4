//! Once all is well again, one thing goes wrong for long enough to show what it holds up.

use std::sync::Arc;
use std::time::Duration;

use driftless_core::Kind;
use driftless_core::cloud::Standing;
use driftless_core::pipeline::Apply;
use driftless_engine::Order;
use fastrand::Rng;
use tokio::time::sleep;

use crate::calm::Help;
use crate::checker::{Checker, Property};
use crate::commands::Source;
use crate::model::{Env, Id, Model, Resource};
use crate::weather::Weather;
use crate::world::World;

const ENV: Env = Env::Test;
/// Room for a few rounds of the controller's checks.
const SOON: Duration = Duration::from_mins(3);

impl World {
    pub async fn hold_a_trial(self: &Arc<Self>, rng: &mut Rng) {
        let model = self.git.tip().model.as_ref().clone();
        if self.sites.len() > 2 || !model.resources.contains_key(&Id::Api) {
            return;
        }
        match rng.u8(..16) {
            0 | 1 => self.collect_past_an_obstacle(model, rng).await,
            2 => self.heal_during_a_long_update(model).await,
            3 => self.lose_the_state(model, rng).await,
            4 => self.rename_what_is_held(model, rng).await,
            _ => return,
        }
        self.reach_the_head().await;
    }

    /// Commits, and waits until each environment has the commit live.
    async fn ship(self: &Arc<Self>, model: &Model, property: Property) {
        let commit = self.commit(model.clone());
        let has_it = |checker: &Checker| {
            let is_live = checker.watch.runs.last().is_some_and(|live| live.intent.commit.id == commit);
            let late = || format!("{} does not go live in {}", commit.short(), checker.env);
            property.require(is_live, late)
        };
        self.wait_for(Help::OpensGates, self.elapsed() + 2 * SOON, has_it).await;
    }

    /// Old versions go, though a deletion waits or another function's versions cannot be deleted.
    async fn collect_past_an_obstacle(self: &Arc<Self>, mut model: Model, rng: &mut Rng) {
        self.note(|| "TRIAL of collection".to_owned());
        let obstacle = rng.choice(model.resources.keys().copied().filter(|id| !id.is_producer()).collect::<Vec<_>>());
        match obstacle {
            Some(id) if id.kind() == Kind::Function => {
                self.set_weather(Weather { undeletable: obstacle, ..Weather::default() })
            }
            Some(Id::Monitor) => drop(model.resources.remove(&Id::Monitor)),
            _ => {}
        }
        for edition in 10..15 {
            let functions = model.resources.iter_mut().filter(|(id, _)| id.kind() == Kind::Function);
            functions.for_each(|(_, function)| function.code.edition = edition);
            self.ship(&model, Property::OneFailureIsOneFailure).await;
        }
        // What a function's old versions refer to may stay with them.
        let excused = obstacle.map(|id| model.release(ENV).with_producers(id)).unwrap_or_default();
        self.wait_for(Help::OpensGates, self.elapsed() + SOON, |checker| checker.check_collected(&excused)).await;
        self.set_weather(Weather::default());
    }

    /// A hold follows its function to another key, and holds up nothing else.
    async fn rename_what_is_held(self: &Arc<Self>, mut model: Model, rng: &mut Rng) {
        self.note(|| "TRIAL of a hold".to_owned());
        let id = Id::Worker;
        model.resources.insert(id, Resource { key: "held".to_owned(), ..Resource::new(id) });
        model.make_valid();
        self.commit(model.clone());
        self.reach_the_head().await;

        let (only, revision) = (vec!["function:held".to_owned()], self.git.tip().commit.id.to_string());
        let hold = if rng.bool() { Order::Pause { only } } else { Order::Pin { revision, only } };
        self.clone().order(ENV, hold, Source::Repository).await;
        sleep(Duration::from_secs(20)).await;
        model.rename_key(id, rng);
        for id in [id, Id::Api] {
            model.resources.get_mut(&id).unwrap().code.edition = 10;
        }
        self.ship(&model, Property::OneIdentity).await;
    }

    /// A function is healed while a stack that it does not need is being updated.
    async fn heal_during_a_long_update(self: &Arc<Self>, mut model: Model) {
        self.note(|| "TRIAL of a long update".to_owned());
        let site = &self.sites[&ENV];
        let vault = model.resources.remove(&Id::Vault).unwrap_or_else(|| Resource::new(Id::Vault));
        model.resources.insert(Id::Vault, vault.with("parameters.Timeout", "8"));
        let (aws, stack, function) = (site.aws(Id::Api), site.name(Id::Vault), site.name(Id::Api));
        site.aws(Id::Vault).slow_stack(&stack, 2 * SOON);
        self.commit(model);
        let is_updating = |_: &Checker| {
            let is_busy = site.aws(Id::Vault).stack(&stack).is_some_and(|it| it.status.standing() == Standing::Busy);
            Property::Convergence.require(is_busy, || format!("{stack} is not updated"))
        };
        self.wait_for(Help::Approves, self.elapsed() + SOON, is_updating).await;

        self.note(|| format!("SOMEONE edits the timeout ({function})"));
        aws.edit_settings(&function, |it| it.timeout = 60).unwrap();
        let is_healed = |_: &Checker| {
            let is_healed = aws.serves(&function, "$LATEST").is_some_and(|it| it.settings.timeout != 60);
            Property::OneFailureIsOneFailure.require(is_healed, || format!("{function} waits for {stack} to be healed"))
        };
        self.wait_for(Help::OpensGates, self.elapsed() + SOON, is_healed).await;
    }

    /// The bucket is emptied under a pause. Nothing is deployed until someone runs `apply --recover`.
    async fn lose_the_state(self: &Arc<Self>, mut model: Model, rng: &mut Rng) {
        self.note(|| "TRIAL of a lost state".to_owned());
        let site = &self.sites[&ENV];
        self.clone().order(ENV, Order::Pause { only: Vec::new() }, Source::Repository).await;
        sleep(Duration::from_secs(10)).await;
        let is_emptied = rng.bool();
        for key in site.objects().iter().filter(|key| is_emptied || key.ends_with("/state.json")) {
            site.aws(Id::Api).delete_object(&site.location.bucket(), key).unwrap();
        }
        self.checker(ENV).lose_state();
        model.resources.get_mut(&Id::Api).unwrap().code.edition = 10;
        let commit = self.commit(model);
        sleep(Duration::from_secs(45)).await;

        self.checker(ENV).start_afresh();
        self.clone().order(ENV, Order::Resume { only: Vec::new() }, Source::Repository).await;
        let approval = Order::Approve { revision: commit.to_string(), destructive: false };
        self.clone().order(ENV, approval, Source::Repository).await;
        self.clone().apply(Some(ENV), Some(commit), Apply { recover: true, ..Apply::default() }).await;
    }
}

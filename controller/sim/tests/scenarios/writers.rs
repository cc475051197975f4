//! One writer at a time, and a crash that stays where it happens.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use driftless_core::model::Home;
use driftless_core::report::Reason;
use driftless_core::status::Phase;
use driftless_engine::ports::{Notice, Reporter};
use driftless_engine::{Engine, Schedule};
use driftless_sim::Fault;

use crate::world::*;

#[tokio::test(start_paused = true)]
async fn naming_the_account_during_a_rollout_never_takes_the_state_back() {
    let world = World::new();
    world.sim.on_probe(|_| Ok(200));
    let declare = |more: &str| {
        let checks = "rollout: { checks: [{ http: 'https://shop.example.com/' }] }";
        world.declare(&format!("test: {{ region: eu-west-1, {checks}, {more} }}"), &plain(&["api"]));
    };
    declare("");
    world.code("api", "v1");
    world.ship().await;
    let controller = world.run();
    world.sim.inject(Fault::on("http:Get").delay(secs(25)));
    world.commit_code("api", "v2");
    world.within(secs(15), || world.serves("test", "api", "v2")).await;

    declare("account: '000000000000'");
    let commit = world.commit_code("api", "v3");
    let newest = Cell::new(0);
    world.throughout(mins(1), || newest.replace(world.state("test").serial) <= newest.get()).await;
    assert!(world.is_ready_at("test", &commit) && world.serves("test", "api", "v3"));
    assert_eq!(world.live_commit(), commit);
    controller.stop().await;
}

#[tokio::test(start_paused = true)]
async fn what_a_controller_makes_while_apply_reads_is_not_taken_for_a_lost_state() {
    let world = World::new();
    world.write("data.yaml", "Resources: { Queue: { Type: AWS::SQS::Queue } }");
    world.declare(TEST, "stacks: { data: { template: data.yaml } }");
    world.commit();
    world.sim.inject(Fault::on("cloudformation:DescribeStacks").delay(secs(25)));
    let start_later = async {
        world.within(secs(5), || world.sim.calls().iter().any(|call| call.target.ends_with("state.json"))).await;
        world.run()
    };
    let (status, controller) = tokio::join!(world.apply(), start_later);
    assert_eq!(status.phase, Phase::Ready, "{status:#?}");
    controller.stop().await;
}

/// Panics at the first write that the environment `test` makes.
struct Faulty {
    heard: Arc<Heard>,
    has_panicked: AtomicBool,
}

impl Reporter for Faulty {
    fn report(&self, home: &Home, notice: Notice<'_>) {
        let is_due = home.name.as_str() == "test" && matches!(notice, Notice::Step { .. });
        assert!(!is_due || self.has_panicked.swap(true, Ordering::Relaxed), "a bug");
        self.heard.report(home, notice);
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_is_reported_holds_up_no_other_environment_and_is_recovered_from() {
    let world = World::new();
    world.declare(&format!("{TEST}\nother: {{ region: eu-west-1 }}"), &plain(&["api"]));
    let commit = world.commit_code("api", "v1");
    let (sim, catalog) = (Arc::new(world.sim.clone()), world.catalog());
    let reporter = Arc::new(Faulty { heard: world.heard.clone(), has_panicked: false.into() });
    let engine = Arc::new(Engine::new(sim.clone(), sim, reporter, "faulty".to_owned()));
    let watching = async {
        let has_crashed = || world.reported("test").is_some_and(|status| reasons(&status) == [Reason::Panic]);
        world.within(secs(15), || has_crashed() && world.is_ready_at("other", &commit)).await;
        world.within(mins(1), || world.is_ready_at("test", &commit)).await;
        engine.shutdown.cancel();
    };
    tokio::join!(engine.run(catalog, &[], Schedule::default()), watching);
    assert_eq!(world.aws.versions("shop-test-api"), [1]);
}

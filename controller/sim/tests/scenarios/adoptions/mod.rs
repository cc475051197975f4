//! An adoption that is rejected or rolled back gives back what was there.

mod functions;
mod parameters;
mod stacks;

use driftless_core::report::Reason;

use crate::world::*;

const CHECKED: &str = "test: { region: eu-west-1, rollout: { checks: [{ invoke: probe }] } }";

impl World {
    /// With the function `probe`, whose check fails for the code "bad". `functions` are further entries.
    fn declare_checked(&self, ignore: &str, functions: &str, rest: &str) {
        self.sim
            .on_invoke(|it, _| if it.file("app.py").unwrap() == "bad" { Err("Boom".into()) } else { Ok("1".into()) });
        let environment = CHECKED.replace("rollout:", &format!("ignore: [{ignore}], rollout:"));
        self.declare(&environment, &format!("functions: {{ probe: {{ code: probe }}, {functions} }}\n{rest}"));
    }

    async fn ship_probe(&self) {
        self.declare_checked("", "", "");
        self.code("probe", "good");
        self.ship().await;
    }

    async fn ship_rejected(&self) {
        self.commit_code("probe", "bad");
        let status = self.apply().await;
        assert_eq!(reasons(&status), [Reason::CheckFailed], "{status:#?}");
    }

    fn assert_bucket_lacks(&self, secret: &str) {
        for key in self.aws.keys(BUCKET, "").unwrap() {
            assert!(!String::from_utf8_lossy(&self.aws.object(BUCKET, &key).unwrap()).contains(secret), "{key}");
        }
    }
}

/// The ways in which an adoption is undone.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Undoing {
    RejectedFirst,
    Rejected,
    RolledBackFirst,
    RolledBack,
    Pinned,
}

impl Undoing {
    const ALL: [Self; 5] = [Self::RejectedFirst, Self::Rejected, Self::RolledBackFirst, Self::RolledBack, Self::Pinned];

    /// Deploys what `declare` writes, and undoes it.
    async fn run(self, world: &World, declare: impl FnOnce()) {
        match self {
            Self::RejectedFirst | Self::RolledBackFirst => world.code("probe", "good"),
            _ => world.ship_probe().await,
        }
        declare();
        if matches!(self, Self::RejectedFirst | Self::Rejected) {
            return world.ship_rejected().await;
        }
        let before = (self == Self::Pinned).then(|| world.live_commit());
        world.ship().await;
        match before {
            Some(before) => {
                let pin = driftless_engine::Order::Pin { revision: before.to_string(), only: vec![] };
                world.order("test", pin).await.unwrap();
                assert_eq!(reasons(&world.apply().await), []);
            }
            None => world.roll_back("test", &[]).await,
        }
    }
}

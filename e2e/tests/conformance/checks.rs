use std::collections::BTreeMap;

use driftless_core::Version;
use driftless_core::cloud::{AlarmState, ErrorKind};

use crate::{REGION, Tested, place};

conformance! {
    async fn an_invocation_runs_the_named_version_and_reports_what_it_threw(cloud: &Tested) {
        // The errorType that the emulator gives every exception.
        let thrown = "Runtime.HandlerError";
        if let Some(sim) = &cloud.sim {
            sim.on_invoke(|version, payload| match version.file("app.py") {
                Some(text) if text.contains("return event") => Ok(payload.to_owned()),
                _ => Err(thrown.to_owned()),
            });
        }
        cloud.create("api", cloud.code("return event").await, cloud.settings()).await;
        cloud.update_code("api", cloud.code("raise KeyError()").await).await;
        let invoke = async |number| cloud.cloud.invoke(&place("api"), Version(number), "[7]").await;
        let echoed = invoke(1).await.unwrap();
        assert_eq!((echoed.payload, echoed.error), (b"[7]".to_vec(), None));
        assert_eq!(invoke(2).await.unwrap().error.as_deref(), Some(thrown));
        assert_eq!(invoke(3).await.unwrap_err().kind, ErrorKind::NotFound);
    }

    async fn only_the_named_alarms_that_exist_have_a_state(cloud: &Tested) {
        let states = [("calm", AlarmState::Ok), ("firing", AlarmState::Firing), ("new", AlarmState::InsufficientData)];
        let states = BTreeMap::from(states.map(|(name, state)| (name.to_owned(), state)));
        for (name, state) in &states {
            cloud.set_alarm(name, *state).await;
        }
        cloud.set_alarm("unasked", AlarmState::Firing).await;
        let names: Vec<_> = (0..99).map(|index| format!("absent-{index}")).chain(states.keys().cloned()).collect();
        assert_eq!(cloud.cloud.alarms(&REGION.into(), &names).await, Ok(states));
        assert_eq!(cloud.cloud.alarms(&REGION.into(), &[]).await, Ok(BTreeMap::new()));
    }

    async fn a_tag_resolves_to_its_digest_once_it_is_pushed(cloud: &Tested) {
        let resolve = async |name| cloud.cloud.resolve_image(&cloud.image_uri(name)).await.unwrap();
        assert_eq!(resolve("shop/api:v1").await, None);
        let pinned = cloud.push_image("shop/api").await;
        assert_eq!(resolve("shop/api:v1").await.as_ref(), Some(&pinned));
        assert_eq!(resolve("shop/api:v2").await, None);
        assert_eq!(cloud.cloud.resolve_image(&pinned).await, Ok(Some(pinned)));
    }
}

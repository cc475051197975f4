use driftless_core::Version;
use driftless_core::cloud::{Action, ErrorKind, LiveLayer, Reply};
use driftless_core::model::{LayerSettings, Settings, Tags};
use serde_json::json;

use crate::{Tested, parse, place};

conformance! {
    async fn each_publish_makes_a_layer_version_with_a_new_number(cloud: &Tested) {
        assert_eq!(read!(cloud, "common", NewestLayer), None);
        let code = cloud.code("pass").await;
        let full: LayerSettings = parse(json!({
            "description": "prices", "runtimes": ["python3.13", "python3.12"], "architectures": ["arm64", "x86_64"],
        }));
        let publish = |settings: &LayerSettings| Action::PublishLayer { code: code.clone(), settings: settings.clone() };
        for (number, settings) in [(1, LayerSettings::default()), (2, full.clone()), (3, full.clone())] {
            assert_eq!(cloud.write("common", publish(&settings)).await, Reply::Published(Version(number)));
            assert_eq!(read!(cloud, "common", Layer(Version(number))), Some(LiveLayer { code: code.code_sha(), settings }));
        }
        for _ in 0..2 {
            cloud.write("common", Action::DeleteLayer(Version(3))).await;
        }
        assert_eq!(read!(cloud, "common", Layer(Version(3))), None);
        assert_eq!(read!(cloud, "common", NewestLayer), Some(Version(2)));
        assert_eq!(cloud.write("common", publish(&full)).await, Reply::Published(Version(4)));
    }

    async fn a_deleted_layer_stays_attached_but_cannot_be_attached_again(cloud: &Tested) {
        let code = cloud.code("pass").await;
        cloud.write("common", Action::PublishLayer { code: code.clone(), settings: LayerSettings::default() }).await;
        let layers = vec![place("common").layer_arn(&cloud.account().into(), Version(1))];
        let settings = Settings { layers, ..cloud.settings() };
        cloud.create("api", code.clone(), settings.clone()).await;
        cloud.write("common", Action::DeleteLayer(Version(1))).await;
        assert_eq!(cloud.settled("api").await.content.settings, settings);
        let create = Action::CreateFunction { code, settings: settings.into(), tags: Tags::new() };
        assert_eq!(cloud.refusal("worker", create).await, ErrorKind::Invalid);
    }
}

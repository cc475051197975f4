use driftless_core::Version;
use driftless_core::cloud::{Action, ErrorKind, LiveParameter, Reply};
use driftless_core::model::{ParameterSettings, Tags};
use serde_json::json;

use crate::{Tested, parse};

const NAME: &str = "/shop/test/url";

conformance! {
    async fn a_parameter_is_created_once_and_each_write_is_a_version(cloud: &Tested) {
        let create = Action::CreateParameter { settings: parse(json!({ "value": "one" })), tags: Tags::new() };
        cloud.write(NAME, create.clone()).await;
        assert_eq!(cloud.refusal(NAME, create).await, ErrorKind::Conflict);
        for (version, settings) in [
            (2, json!({ "value": "a,b", "type": "StringList", "description": "a list" })),
            (3, json!({ "value": "hunter2 ü", "type": "SecureString", "kmsKey": "alias/aws/ssm" })),
            (4, json!({ "value": "x".repeat(8000) })),
            (5, json!({ "value": "one" })),
        ] {
            let settings: ParameterSettings = parse(settings);
            let expected = LiveParameter { value: settings.value.clone(), kind: settings.kind, version };
            assert_eq!(cloud.write(NAME, Action::UpdateParameter(settings)).await, Reply::Published(Version(version)));
            assert_eq!(read!(cloud, NAME, Parameter), Some(expected));
        }
        for _ in 0..2 {
            cloud.write(NAME, Action::DeleteParameter).await;
        }
        assert_eq!((read!(cloud, NAME, Parameter), read!(cloud, NAME, ParameterTags)), (None, None));
    }

    async fn the_history_has_each_versions_value_description_and_key(cloud: &Tested) {
        let versions: [ParameterSettings; 2] = [
            json!({ "value": "one", "type": "SecureString", "description": "first", "kmsKey": "alias/app" }),
            json!({ "value": "two", "type": "SecureString", "description": "second" }),
        ]
        .map(parse);
        assert!(read!(cloud, NAME, ParameterHistory).is_empty());
        for settings in &versions {
            cloud.write(NAME, Action::UpdateParameter(settings.clone())).await;
        }
        assert_eq!(read!(cloud, NAME, ParameterHistory), (1..).zip(versions).collect());
    }

    async fn a_parameters_tags_merge_and_outlive_a_new_value(cloud: &Tested) {
        let tags = parse(json!({ "a": "1", "b": "2" }));
        cloud.write(NAME, Action::CreateParameter { settings: parse(json!({ "value": "one" })), tags }).await;
        cloud.write(NAME, Action::TagParameter(parse(json!({ "c": "3" })))).await;
        cloud.write(NAME, Action::UntagParameter(parse(json!(["b"])))).await;
        cloud.write(NAME, Action::UpdateParameter(parse(json!({ "value": "two" })))).await;
        assert_eq!(read!(cloud, NAME, ParameterTags), Some(parse(json!({ "a": "1", "c": "3" }))));
    }

    async fn a_write_brings_a_deleted_parameter_back_as_version_1_without_tags(cloud: &Tested) {
        let tags = parse(json!({ "a": "1" }));
        cloud.write(NAME, Action::CreateParameter { settings: parse(json!({ "value": "one" })), tags }).await;
        cloud.write(NAME, Action::DeleteParameter).await;
        let reply = cloud.write(NAME, Action::UpdateParameter(parse(json!({ "value": "two" })))).await;
        assert_eq!((reply, read!(cloud, NAME, ParameterTags)), (Reply::Published(Version(1)), Some(Tags::new())));
    }

    async fn a_reserved_name_is_refused(cloud: &Tested) {
        let create = Action::CreateParameter { settings: parse(json!({ "value": "one" })), tags: Tags::new() };
        assert_eq!(cloud.refusal("/ssm/url", create).await, ErrorKind::Invalid);
    }

    async fn a_secret_is_read_or_absent(cloud: &Tested) {
        cloud.set_secret("shop/db", r#"{"password":"hunter2"}"#).await;
        assert_eq!(read!(cloud, "shop/db", Secret), Some(r#"{"password":"hunter2"}"#.into()));
        assert_eq!(read!(cloud, "shop/absent", Secret), None);
    }
}

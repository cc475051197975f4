use driftless_core::Version;
use driftless_core::cloud::{Action, ErrorKind, LiveMapping, Readiness, Statement};
use driftless_core::model::{AsyncSettings, Mapping, Permission, Url};
use serde_json::{Value, json};

use crate::{Tested, eventually, live, parse};

/// The one mapping on the alias, once it takes changes.
async fn mapping_on(cloud: &Tested, alias: &str) -> LiveMapping {
    mapping_at(cloud, Some(alias)).await
}

async fn mapping_at(cloud: &Tested, alias: Option<&str>) -> LiveMapping {
    eventually(async || read!(cloud, "api", Mappings(alias.map(Into::into))).pop().filter(|it| !it.busy)).await
}

/// Creates a mapping with `options`, resets those that can change, sets them again, and deletes it.
async fn round_trip(cloud: &Tested, fixed: Value, mut options: Value) {
    options.as_object_mut().unwrap().extend(fixed.as_object().unwrap().clone());
    let (plain, full): (Mapping, Mapping) = (parse(fixed), parse(options));
    cloud.api().await;
    for (first, second) in [(&full, &plain), (&plain, &full)] {
        cloud.write("api", Action::CreateMapping { alias: live(), mapping: first.clone().into() }).await;
        let LiveMapping { id, mapping, .. } = mapping_on(cloud, "live").await;
        assert_eq!(mapping, *first);
        cloud
            .write("api", Action::UpdateMapping { id: id.clone(), alias: live(), mapping: second.clone().into() })
            .await;
        assert_eq!(mapping_on(cloud, "live").await.mapping, *second);
        cloud.write("api", Action::DeleteMapping(id.clone())).await;
        eventually(async || read!(cloud, "api", Mappings(Some(live()))).is_empty().then_some(())).await;
        cloud.write("api", Action::DeleteMapping(id)).await;
    }
}

conformance! {
    async fn permissions_read_back_by_meaning_and_only_on_their_alias(cloud: &Tested) {
        cloud.api().await;
        let mut expected = Vec::new();
        for (id, permission) in [
            ("account", json!({ "principal": "111111111111" })),
            ("organization", json!({ "principal": "*", "organization": "o-1234567890" })),
            ("root", json!({ "principal": "arn:aws:iam::111111111111:root", "action": "lambda:GetFunction" })),
            ("s3", json!({ "principal": "s3.amazonaws.com", "sourceArn": "arn:aws:s3:::in", "sourceAccount": cloud.account() })),
            ("url", json!({ "principal": "*", "action": "lambda:InvokeFunctionUrl", "urlAuth": "NONE" })),
            ("via-url", json!({ "principal": "*", "viaUrl": true })),
        ] {
            let permission: Permission = parse(permission);
            expected.push(Statement { id: id.into(), permission: Some(permission.clone().normalised()) });
            let add = Action::AddPermission { alias: live(), id: id.into(), permission };
            cloud.write("api", add.clone()).await;
            assert_eq!(cloud.refusal("api", add).await, ErrorKind::Conflict);
        }
        assert_eq!(read!(cloud, "api", Statements(Some(live()))), expected);
        assert_eq!(read!(cloud, "api", Statements(None)), []);
        for _ in 0..2 {
            cloud.write("api", Action::RemovePermission { alias: live(), id: "account".into() }).await;
        }
        assert_eq!(read!(cloud, "api", Statements(Some(live()))), expected[1..]);
    }

    async fn every_option_of_a_queue_can_be_set_and_reset(cloud: &Tested) {
        let options = json!({
            "enabled": false, "batchSize": 50, "batchWindow": 5, "reportFailures": true, "maxConcurrency": 7,
            "filters": [{ "body": { "kind": ["order"] } }, { "body": { "total": [{ "numeric": [">", 10] }] } }],
        });
        round_trip(cloud, json!({ "source": cloud.arn("sqs", "orders") }), options).await;
    }

    async fn every_option_of_a_stream_can_be_set_and_reset(cloud: &Tested) {
        let fixed = json!({ "source": cloud.arn("kinesis", "stream/clicks"), "startingPosition": "TRIM_HORIZON" });
        let options = json!({
            "batchSize": 10, "parallelization": 4, "retries": 0, "maxAge": 600, "bisect": true,
            "onFailure": cloud.arn("sqs", "dropped"),
        });
        round_trip(cloud, fixed, options).await;
    }

    async fn a_retargeted_mapping_keeps_its_id_and_options(cloud: &Tested) {
        cloud.api().await;
        cloud.write("api", Action::CreateAlias { alias: "old".into(), version: Version(1) }).await;
        let mapping = parse(json!({ "source": cloud.arn("dynamodb", "table/orders/stream/2027"), "batchSize": 5 }));
        cloud.write("api", Action::CreateMapping { alias: "old".into(), mapping }).await;
        let before = mapping_on(cloud, "old").await;
        assert_eq!(read!(cloud, "api", Mappings(Some(live()))), []);
        assert_eq!(read!(cloud, "api", Mappings(None)), []);
        cloud.write("api", Action::RetargetMapping { id: before.id.clone(), alias: None }).await;
        assert_eq!(mapping_at(cloud, None).await, before);
        cloud.write("api", Action::RetargetMapping { id: before.id.clone(), alias: Some(live()) }).await;
        assert_eq!(mapping_on(cloud, "live").await, before);
        assert_eq!(read!(cloud, "api", Mappings(Some("old".into()))), []);
        cloud.write("api", Action::DeleteFunction).await;
        assert_eq!(read!(cloud, "api", Mappings(Some(live()))), [before], "it outlives its function");
    }

    async fn a_url_keeps_its_address_until_it_is_deleted(cloud: &Tested) {
        cloud.api().await;
        let plain: Url = parse(json!({ "auth": "AWS_IAM" }));
        let cors = json!({
            "origins": ["https://b.example", "https://a.example"], "methods": ["GET"], "headers": ["x-in"],
            "exposeHeaders": ["x-out"], "credentials": true, "maxAge": 60,
        });
        let full: Url = parse(json!({ "auth": "NONE", "streaming": true, "cors": cors }));
        let mut addresses = Vec::new();
        for (first, second) in [(&full, &plain), (&plain, &full)] {
            let create = Action::CreateUrl { alias: live(), url: first.clone() };
            cloud.write("api", create.clone()).await;
            assert_eq!(cloud.refusal("api", create).await, ErrorKind::Conflict);
            let created = read!(cloud, "api", Url(Some(live()))).unwrap();
            assert_eq!((&created.url, read!(cloud, "api", Url(None))), (first, None));
            let update = Action::UpdateUrl { alias: live(), url: second.clone() };
            cloud.write("api", update.clone()).await;
            let updated = read!(cloud, "api", Url(Some(live()))).unwrap();
            assert_eq!((&updated.url, &updated.address), (second, &created.address));
            cloud.write("api", Action::DeleteUrl(live())).await;
            assert_eq!(cloud.refusal("api", update).await, ErrorKind::NotFound);
            addresses.push(created.address);
        }
        assert_ne!(addresses[0], addresses[1]);
    }

    async fn asynchronous_settings_are_replaced_whole(cloud: &Tested) {
        cloud.api().await;
        let (on_success, on_failure) = (Some(cloud.arn("sqs", "done")), Some(cloud.arn("sns", "failed")));
        let full = AsyncSettings { retries: 0, max_age: 60, on_success, on_failure };
        for settings in [Some(full), Some(AsyncSettings::default()), None, None] {
            cloud.write("api", Action::SetAsyncSettings { alias: live(), settings: settings.clone() }).await;
            assert_eq!(read!(cloud, "api", AsyncSettings(live())), settings);
        }
    }

    async fn provisioned_concurrency_becomes_ready_and_can_be_taken_away(cloud: &Tested) {
        cloud.api().await;
        let provisioned = async || read!(cloud, "api", Provisioned(live()));
        cloud.write("api", Action::SetProvisioned { alias: live(), instances: Some(3) }).await;
        let ready = eventually(async || provisioned().await.filter(|it| it.readiness == Readiness::Ready)).await;
        assert_eq!(ready.instances, 3);
        cloud.write("api", Action::SetProvisioned { alias: live(), instances: None }).await;
        assert_eq!(provisioned().await, None);
    }
}

use driftless_core::cloud::{
    Action, CloudError, Content, ErrorKind, LiveCode, LiveFunction, Qualifier, Readiness, Reply, Write,
};
use driftless_core::model::{Architecture, Artifact, Settings, Tags};
use driftless_core::{Digest, Version};
use driftless_engine::ports::Priority;
use futures::future::join_all;
use serde_json::json;

use crate::{REGION, Tested, live, parse, place};

/// Every setting of a zip but SnapStart, which excludes some of these, away from its default.
async fn every_setting(cloud: &Tested) -> Settings {
    let mut layers = Vec::new();
    for name in ["second", "first"] {
        cloud.write(name, Action::PublishLayer { code: cloud.code("pass").await, settings: Default::default() }).await;
        layers.push(place(name).layer_arn(&cloud.account().into(), Version(1)));
    }
    parse(json!({
        "runtime": "python3.12",
        "handler": "other.main",
        "role": cloud.arn("iam", "role/other"),
        "description": "Größe & \"quotes\"",
        "memory": 512,
        "timeout": 30,
        "ephemeralStorage": 1024,
        "environment": { "EMPTY": "", "TEXT": " 007 ü\n" },
        "layers": layers,
        "vpc": { "subnets": ["subnet-2", "subnet-1"], "securityGroups": ["sg-1"], "ipv6": true },
        "deadLetter": cloud.arn("sqs", "dead"),
        "kmsKey": cloud.arn("kms", "key/1"),
        "tracing": "Active",
        "logging": { "format": "JSON", "group": "/shop", "applicationLevel": "WARN", "systemLevel": "DEBUG" },
        "fileSystems": [{ "arn": cloud.arn("elasticfilesystem", "access-point/fsap-1"), "mountPath": "/mnt/data" }],
    }))
}

/// The writes that carry the revision of `$LATEST`.
async fn changes(cloud: &Tested, LiveFunction { revision, content, .. }: LiveFunction) -> [Action; 3] {
    let (code, architecture) = (cloud.code("return 2").await, content.settings.architecture);
    [
        Action::UpdateCode { code, architecture, publish: true, revision: revision.clone() },
        Action::UpdateSettings { settings: content.settings.into(), revision: revision.clone() },
        Action::PublishVersion { code: content.code, revision },
    ]
}

conformance! {
    async fn a_new_function_has_what_it_was_given(cloud: &Tested) {
        let (code, tags) = (cloud.code("return 1").await, Tags::from([("team".into(), "shop".into())]));
        let settings = Settings { architecture: Architecture::Arm64, ..every_setting(cloud).await };
        let content = Content { code: code.code_sha(), settings: settings.clone() };
        let create = Action::CreateFunction { code, settings: Box::new(settings), tags: tags.clone() };
        assert_eq!(read!(cloud, "api", Function(Qualifier::Latest)), None);
        assert_eq!(cloud.write("api", create.clone()).await, Reply::Published(Version(1)));
        let latest = cloud.settled("api").await;
        assert_eq!((latest.version, latest.is_image, latest.readiness), (None, false, Readiness::Ready));
        assert_eq!((&latest.content, latest.tags), (&content, tags));
        let first = read!(cloud, "api", Function(Qualifier::Version(Version(1)))).unwrap();
        assert_eq!((first.version, first.content), (Some(Version(1)), content));
        assert_eq!(cloud.refusal("api", create).await, ErrorKind::Conflict);
    }

    async fn the_code_reads_back_as_the_zip_that_was_sent(cloud: &Tested) {
        assert_eq!(read!(cloud, "api", Code(Qualifier::Latest)), None);
        let sent = cloud.code("return 1").await;
        cloud.create("api", sent.clone(), cloud.settings()).await;
        let Some(LiveCode::Zip(zip)) = read!(cloud, "api", Code(Qualifier::Version(Version(1)))) else { panic!() };
        assert_eq!(Digest::of_bytes(&zip).code_sha(), sent.code_sha());
    }

    async fn every_setting_can_be_set_and_cleared(cloud: &Tested) {
        let plain = cloud.settings();
        assert_eq!(cloud.create("api", cloud.code("return 1").await, plain.clone()).await.content.settings, plain);
        let mut json_logs = plain.clone();
        json_logs.logging = parse(json!({ "format": "JSON" }));
        let snap_start = Settings { snap_start: true, ..plain.clone() };
        for settings in [every_setting(cloud).await, json_logs, snap_start, plain] {
            let latest = cloud.update_settings("api", &settings).await;
            assert_eq!(latest.content.settings, settings);
            let listed = cloud.cloud.list_functions(&REGION.into(), Priority::Check).await.unwrap();
            assert_eq!(listed["api"], latest.content);
        }
    }

    async fn an_image_has_its_digest_as_its_code_and_settings_of_its_own(cloud: &Tested) {
        let code = Artifact::Image { uri: cloud.push_image("api").await };
        let plain = Settings { runtime: None, handler: None, ..cloud.settings() };
        let image_config = parse(json!({ "entryPoint": ["sh"], "command": ["-c", "run"], "workingDirectory": "/app" }));
        let settings = Settings { image_config, ..plain.clone() };
        let created = cloud.create("api", code.clone(), settings.clone()).await;
        assert_eq!((created.is_image, created.content), (true, Content { code: code.code_sha(), settings }));
        assert_eq!(cloud.update_settings("api", &plain).await.content.settings, plain);
        assert_eq!(cloud.publish("api").await, Reply::Published(Version(2)));

        let next = Artifact::Image { uri: cloud.push_image("next").await };
        assert_eq!(cloud.update_code("api", next.clone()).await, Reply::Published(Version(3)));
        assert_eq!(cloud.settled("api").await.content.code, next.code_sha());
    }

    async fn the_architecture_changes_with_the_code_and_not_with_the_settings(cloud: &Tested) {
        cloud.api().await;
        let arm = Settings { architecture: Architecture::Arm64, ..cloud.settings() };
        let latest = cloud.update_settings("api", &arm).await;
        assert_eq!(latest.content.settings, cloud.settings());
        let (code, revision) = (cloud.code("return 2").await, latest.revision);
        let update = Action::UpdateCode { code: code.clone(), architecture: arm.architecture, publish: false, revision };
        assert_eq!(cloud.write("api", update).await, Reply::Done);
        assert_eq!(cloud.settled("api").await.content, Content { code: code.code_sha(), settings: arm });
        assert_eq!(read!(cloud, "api", Function(Qualifier::Version(Version(2)))), None);
    }

    async fn a_busy_function_refuses_changes(cloud: &Tested) {
        let cloud = &cloud.with_endless_updates().await;
        let (code, settings) = (cloud.code("return 1").await, cloud.settings().into());
        cloud.write("api", Action::CreateFunction { code, settings, tags: Tags::new() }).await;
        let busy = read!(cloud, "api", Function(Qualifier::Latest)).unwrap();
        assert_eq!(busy.readiness, Readiness::Busy);
        for action in changes(cloud, *busy).await {
            assert_eq!(cloud.refusal("api", action).await, ErrorKind::Conflict);
        }
    }

    async fn a_change_needs_the_last_revision(cloud: &Tested) {
        let first = cloud.create("api", cloud.code("return 1").await, cloud.settings()).await;
        cloud.update_settings("api", &Settings { memory: 256, ..cloud.settings() }).await;
        for action in changes(cloud, first).await {
            assert_eq!(cloud.refusal("api", action).await, ErrorKind::Stale);
        }
    }

    async fn publishing_makes_a_version_only_of_a_change_and_only_of_the_expected_code(cloud: &Tested) {
        cloud.api().await;
        assert_eq!(cloud.publish("api").await, Reply::Published(Version(1)));
        let revision = cloud.update_settings("api", &Settings { timeout: 9, ..cloud.settings() }).await.revision;
        let other = cloud.code("return 2").await.code_sha();
        assert_eq!(cloud.refusal("api", Action::PublishVersion { code: other, revision }).await, ErrorKind::Stale);
        assert_eq!(cloud.publish("api").await, Reply::Published(Version(2)));
        let served = read!(cloud, "api", Function(Qualifier::Alias(live()))).unwrap();
        assert_eq!((served.version, served.content.settings), (Some(Version(1)), cloud.settings()));
    }

    async fn a_version_goes_unless_an_alias_has_it_and_its_number_is_not_reused(cloud: &Tested) {
        cloud.api().await;
        cloud.update_code("api", cloud.code("return 2").await).await;
        assert_eq!(cloud.refusal("api", Action::DeleteVersion(Version(1))).await, ErrorKind::Conflict);
        for _ in 0..2 {
            cloud.write("api", Action::DeleteVersion(Version(2))).await;
        }
        assert_eq!(read!(cloud, "api", Function(Qualifier::Version(Version(2)))), None);
        assert_eq!(cloud.update_code("api", cloud.code("return 3").await).await, Reply::Published(Version(3)));
    }

    async fn a_deleted_function_reads_as_nothing_and_deleting_its_parts_succeeds(cloud: &Tested) {
        cloud.api().await;
        for action in [
            Action::DeleteFunction,
            Action::DeleteFunction,
            Action::DeleteVersion(Version(1)),
            Action::DeleteAlias(live()),
            Action::DeleteUrl(live()),
            Action::SetConcurrency(None),
            Action::RemovePermission { alias: live(), id: "sns".into() },
            Action::SetAsyncSettings { alias: live(), settings: None },
            Action::SetProvisioned { alias: live(), instances: None },
        ] {
            assert_eq!(cloud.write("api", action).await, Reply::Done);
        }
        assert_eq!(read!(cloud, "api", Function(Qualifier::Alias(live()))), None);
        assert_eq!(read!(cloud, "api", Alias(live())), None);
        assert_eq!(read!(cloud, "api", Aliases), []);
        assert_eq!(read!(cloud, "api", Statements(Some(live()))), []);
        assert_eq!(read!(cloud, "api", Mappings(Some(live()))), []);
        assert_eq!(read!(cloud, "api", Url(Some(live()))), None);
        assert_eq!(read!(cloud, "api", AsyncSettings(live())), None);
        assert_eq!(read!(cloud, "api", Provisioned(live())), None);
        assert_eq!(cloud.refusal("api", Action::SetConcurrency(Some(1))).await, ErrorKind::NotFound);
    }

    async fn tags_merge_and_a_reservation_of_zero_is_not_none(cloud: &Tested) {
        cloud.api().await;
        cloud.write("api", Action::TagFunction(parse(json!({ "a": "1", "b:c": "2" })))).await;
        cloud.write("api", Action::TagFunction(parse(json!({ "a": "3", "d": "" })))).await;
        cloud.write("api", Action::UntagFunction(parse(json!(["b:c", "absent"])))).await;
        assert_eq!(cloud.settled("api").await.tags, parse(json!({ "a": "3", "d": "" })));
        for reserved in [Some(5), Some(0), None] {
            cloud.write("api", Action::SetConcurrency(reserved)).await;
            assert_eq!(cloud.settled("api").await.reserved_concurrency, reserved);
        }
    }

    async fn too_many_variables_are_refused_without_being_quoted(cloud: &Tested) {
        let settings = Settings { environment: parse(json!({ "KEY": "hunter2".repeat(600) })), ..cloud.settings() };
        let create = Action::CreateFunction { code: cloud.code("pass").await, settings: settings.into(), tags: Tags::new() };
        let error = cloud.attempt("api", create).await.unwrap_err();
        assert_eq!((error.kind, &*error.action, &*error.target), (ErrorKind::Invalid, "lambda:CreateFunction", "api"));
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
    }

    async fn code_that_is_no_zip_is_refused(cloud: &Tested) {
        let code = cloud.store("text".into()).await;
        let create = Action::CreateFunction { code, settings: cloud.settings().into(), tags: Tags::new() };
        assert_eq!(cloud.refusal("api", create).await, ErrorKind::Invalid);
    }

    async fn the_listing_has_every_page_of_its_own_region(cloud: &Tested) {
        let code = cloud.code("return 1").await;
        let names: Vec<_> = (0..53).map(|index| format!("function-{index:02}")).collect();
        let create = Action::CreateFunction { code, settings: cloud.settings().into(), tags: Tags::new() };
        join_all(names.iter().map(|name| cloud.write(name, create.clone()))).await;
        let list = async |region: &str| cloud.cloud.list_functions(&region.into(), Priority::Check).await.unwrap();
        assert_eq!(Vec::from_iter(list(REGION).await.into_keys()), names);
        assert!(list("us-east-1").await.is_empty());
    }

    async fn a_closed_fence_holds_a_write_back(cloud: &Tested) {
        cloud.api().await;
        let closed = CloudError::new(ErrorKind::Stale, "lease", "test", "lost");
        let write = Write { place: place("api"), action: Action::DeleteAlias(live()) };
        assert_eq!(cloud.cloud.write(&write, Priority::Rollout, &|| Err(closed.clone())).await.unwrap_err(), closed);
        assert!(read!(cloud, "api", Alias(live())).is_some());
    }

    async fn a_role_leads_to_its_own_account(cloud: &Tested) {
        cloud.api().await;
        let role = "arn:aws:iam::222222222222:role/deploy";
        let other = cloud.connector.connect(&REGION.into(), Some(role)).await.unwrap();
        assert_eq!(other.identity().account.as_str(), "222222222222");
        assert!(other.identity().arn.contains(":assumed-role/deploy/driftless"), "{:?}", other.identity());
        assert!(other.list_functions(&REGION.into(), Priority::Check).await.unwrap().is_empty());
    }
}

use driftless_core::Version;
use driftless_core::cloud::{Action, Alias, Canary, ErrorKind};
use driftless_core::model::Settings;

use crate::{Tested, alias_in, live};

fn shift(from: &Alias, version: u64, canary: Option<u64>) -> Action {
    let canary = canary.map(|version| Canary { version: Version(version), weight: 0.125 });
    Action::MoveAlias { alias: live(), version: Version(version), canary, revision: from.revision.clone() }
}

conformance! {
    async fn weights_come_and_go_and_each_move_needs_the_last_revision(cloud: &Tested) {
        let first = cloud.api().await;
        cloud.update_code("api", cloud.code("return 2").await).await;
        let split = alias_in(cloud.write("api", shift(&first, 1, Some(2))).await);
        assert_eq!(split.version, Some(Version(1)));
        assert_eq!(split.canary, Some(Canary { version: Version(2), weight: 0.125 }));
        assert_eq!(read!(cloud, "api", Alias(live())).as_ref(), Some(&split));
        assert_eq!(cloud.refusal("api", Action::DeleteVersion(Version(2))).await, ErrorKind::Conflict);
        assert_eq!(cloud.refusal("api", shift(&first, 2, None)).await, ErrorKind::Stale);

        let moved = alias_in(cloud.write("api", shift(&split, 2, None)).await);
        assert_eq!((moved.version, moved.canary), (Some(Version(2)), None));
        assert_ne!(alias_in(cloud.write("api", shift(&moved, 2, None)).await).revision, moved.revision);
    }

    async fn an_alias_can_follow_latest_and_leave_it_again(cloud: &Tested) {
        let revision = cloud.api().await.revision;
        let moved = alias_in(cloud.write("api", Action::MoveAliasToLatest { alias: live(), revision }).await);
        assert_eq!((moved.version, read!(cloud, "api", Alias(live())).as_ref()), (None, Some(&moved)));
        assert_eq!(alias_in(cloud.write("api", shift(&moved, 1, None)).await).version, Some(Version(1)));
    }

    async fn a_split_needs_two_existing_versions_with_one_role(cloud: &Tested) {
        let alias = cloud.api().await;
        cloud.update_settings("api", &Settings { role: cloud.arn("iam", "role/other"), ..cloud.settings() }).await;
        cloud.publish("api").await;
        assert_eq!(cloud.refusal("api", shift(&alias, 1, Some(1))).await, ErrorKind::Invalid);
        assert_eq!(cloud.refusal("api", shift(&alias, 1, Some(2))).await, ErrorKind::Invalid);
        assert_eq!(cloud.refusal("api", shift(&alias, 1, Some(3))).await, ErrorKind::NotFound);
        assert_eq!(cloud.refusal("api", shift(&alias, 3, None)).await, ErrorKind::NotFound);
        assert_eq!(read!(cloud, "api", Alias(live())), Some(alias));
    }

    async fn aliases_are_created_once_listed_by_name_and_deleted(cloud: &Tested) {
        let first = cloud.api().await;
        let create = Action::CreateAlias { alias: "beta".into(), version: Version(1) };
        let beta = alias_in(cloud.write("api", create.clone()).await);
        assert_eq!(cloud.refusal("api", create).await, ErrorKind::Conflict);
        assert_eq!(read!(cloud, "api", Aliases), [beta.clone(), first.clone()]);
        for _ in 0..2 {
            cloud.write("api", Action::DeleteAlias(live())).await;
        }
        assert_eq!(read!(cloud, "api", Aliases), [beta]);
        assert_eq!(cloud.refusal("api", shift(&first, 1, None)).await, ErrorKind::NotFound);
    }
}

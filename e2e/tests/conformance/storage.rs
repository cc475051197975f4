use bytes::Bytes;
use driftless_core::cloud::ErrorKind;
use driftless_core::model::Object;
use driftless_engine::ports::{Bucket, Condition, Fetched};
use futures::{StreamExt, stream};

use crate::{REGION, Tested};

conformance! {
    async fn of_two_conditional_writers_one_wins(tested: &Tested) {
        let (cloud, bucket, key) = (&tested.cloud, &tested.bucket().await, "shop/tëst +1/state.json");
        let put = async |body: &'static str, condition| {
            cloud.put(bucket, key, body.into(), &condition).await.map_err(|error| error.kind)
        };
        assert_eq!(cloud.get(bucket, key, None).await, Ok(Fetched::Missing));
        let first = put("one", Condition::Absent).await.unwrap();
        assert_eq!(put("rival", Condition::Absent).await, Err(ErrorKind::Stale));
        assert_eq!(cloud.get(bucket, key, Some(&first)).await, Ok(Fetched::Unchanged));

        let second = put("two", Condition::Unchanged(first.clone())).await.unwrap();
        assert_eq!(put("rival", Condition::Unchanged(first.clone())).await, Err(ErrorKind::Stale));
        assert_eq!(cloud.get(bucket, key, Some(&first)).await, Ok(Fetched::Found("two".into(), second.clone())));

        cloud.delete(bucket, &[key.into()]).await.unwrap();
        assert_eq!(put("late", Condition::Unchanged(second)).await, Err(ErrorKind::Stale));
    }

    async fn a_missing_bucket_is_empty_and_takes_no_writes_until_it_is_created(tested: &Tested) {
        let cloud = &tested.cloud;
        for region in [REGION, "us-east-1"] {
            let bucket = &Bucket { name: format!("new-{}-{region}", tested.account()), region: region.into() };
            assert_eq!(cloud.get(bucket, "key", None).await, Ok(Fetched::Missing));
            assert_eq!(cloud.list(bucket, "").await, Ok(Vec::new()));
            assert_eq!(cloud.delete(bucket, &["key".into()]).await, Ok(()));
            let put = async || cloud.put(bucket, "key", "one".into(), &Condition::Absent).await;
            assert_eq!(put().await.unwrap_err().kind, ErrorKind::NotFound);
            cloud.create_bucket(bucket).await.unwrap();
            put().await.unwrap();
            cloud.create_bucket(bucket).await.unwrap();
            assert_eq!(cloud.list(bucket, "").await.unwrap(), ["key"]);
        }
    }

    async fn a_file_goes_up_and_comes_down_from_another_region_within_its_limit(tested: &Tested) {
        let (cloud, directory) = (&tested.cloud, tempfile::tempdir().unwrap());
        let bucket = Bucket { name: format!("builds-{}", tested.account()), region: "us-west-2".into() };
        let (up, down) = (directory.path().join("up"), directory.path().join("down"));
        let body = Vec::from_iter((0..1_000_000_u32).map(|index| (index % 251) as u8));
        std::fs::write(&up, &body).unwrap();
        cloud.create_bucket(&bucket).await.unwrap();
        let object = Object { bucket: bucket.name.clone(), key: "api.zip".into() };
        assert_eq!(cloud.download(&object, &down, u64::MAX).await, Ok(false));
        for _ in 0..2 {
            cloud.upload(&bucket, &object.key, &up).await.unwrap();
        }
        assert_eq!(cloud.download(&object, &down, 999_999).await.unwrap_err().kind, ErrorKind::Invalid);
        assert!(!down.exists());
        assert_eq!(cloud.download(&object, &down, 1_000_000).await, Ok(true));
        assert!(std::fs::read(&down).unwrap() == body);
    }

    async fn more_than_a_page_of_keys_is_listed_and_deleted(tested: &Tested) {
        let (cloud, bucket) = (&tested.cloud, &tested.bucket().await);
        let keys: Vec<_> = (0..1003).map(|index| format!("old/{index:04}")).collect();
        let put = async |key: &str| drop(cloud.put(bucket, key, Bytes::new(), &Condition::Absent).await.unwrap());
        stream::iter(&keys).for_each_concurrent(4, |key| put(key)).await;
        put("other").await;
        assert_eq!(cloud.list(bucket, "old/").await.unwrap(), keys);
        cloud.delete(bucket, &keys).await.unwrap();
        assert_eq!(cloud.list(bucket, "").await.unwrap(), ["other"]);
    }
}

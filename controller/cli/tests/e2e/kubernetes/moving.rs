use serde_json::json;

use super::{Namespace, inline, plain};

#[tokio::test]
async fn a_resource_that_names_another_place_is_healed_in_the_old_one_until_it_is_annotated() {
    let own = Namespace::new("moving");
    let release = own.install("");
    let (rig, controller) = (&release.rig, release.start(""));
    own.apply("test", &plain("1"));
    own.ready("test");

    own.apply("test", &inline("2", json!({ "project": "store" })));
    own.becomes("test", "Stalled", "destroy test --project shop");
    assert_eq!(controller.terminate(), Some(0));
    rig.lambda.delete_alias().function_name("shop-test-api").name("live").send().await.unwrap();
    let _controller = release.start("--drift-interval 1s");
    own.event("test", "DriftHealed");
    assert_eq!(rig.answer("test", "api").await, Some(json!(1)));
    assert_eq!(rig.lambda.list_functions().send().await.unwrap().functions().len(), 1);

    own.apply("test", &inline("2", json!({ "bucket": "elsewhere" })));
    let status = own.becomes("test", "Stalled", "driftless.dev/move=s3://elsewhere/shop/test/");
    assert!(status["home"]["bucket"].is_null());
    own.annotate("test", "move", "s3://elsewhere/shop/test/");
    assert_eq!(own.ready("test")["home"]["bucket"], "elsewhere");
    assert_eq!(rig.answer("test", "api").await, Some(json!(2)));
}

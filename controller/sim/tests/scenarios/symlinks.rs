//! Code that is shared by way of a symlink.

use crate::world::*;

#[tokio::test(start_paused = true)]
async fn a_change_behind_a_symlink_is_deployed_to_the_functions_that_have_it() {
    let world = World::deployed(&["api", "worker"]).await;
    world.git.symlink("api/shared", "../shared").unwrap();
    for text in ["v1", "v2"] {
        world.code("shared", text);
        world.ship().await;
        assert_eq!(world.aws.file("shop-test-api", "live", "shared/app.py").as_deref(), Some(text));
    }
    assert_eq!(world.aws.versions("shop-test-worker"), [1]);
}

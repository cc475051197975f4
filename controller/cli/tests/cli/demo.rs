use insta::assert_snapshot;
use itertools::Itertools;

use crate::shop::{Run, Shop};

/// Leaves out the steps, whose order follows the threads that zip code, and what depends on the time that they took.
#[test]
fn the_demo_tells_its_story_and_leaves_nothing_behind() {
    let temporary = tempfile::tempdir().unwrap();
    let run = Run::of(Shop::new().command("demo").env("TMPDIR", temporary.path()));
    assert_eq!((run.code, run.stderr.as_str()), (0, ""));
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);

    let is_step = |line: &&str| ["    function:", "    stack:"].iter().any(|start| line.contains(start));
    let times = [(r"\d\d:\d\d:\d\d  ", ""), (r" · [^·\n]*(just now| ago)", "")];
    insta::with_settings!({ filters => times }, {
        assert_snapshot!(run.stdout.lines().filter(|line| !is_step(line)).join("\n"));
    });
}

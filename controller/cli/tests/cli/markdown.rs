use insta::assert_snapshot;

use crate::shop::{PROJECT, Shop};

const MARKUP: &str = "``` @team </details><img src=x> [link](x) #1 | *bold*";

#[test]
fn a_commit_subject_stays_text() {
    let shop = Shop::new();
    shop.git.commit(MARKUP).unwrap();
    insta::with_settings!({ filters => [("error: .*", "error: [no credentials]")] }, {
        assert_snapshot!(shop.run("plan --rev HEAD --env test --format markdown"));
    });
}

#[test]
fn an_invalid_file_is_quoted_as_text() {
    let shop = Shop::new();
    shop.write("driftless.yaml", &format!("{PROJECT}\"\\n{MARKUP}\\n\": 1\n"));
    let run = shop.run("plan --format markdown");
    assert_eq!(run.code, 1);
    insta::with_settings!({ filters => [("expected one of: .*", "expected one of: [keys]")] }, {
        assert_snapshot!(run.stdout);
    });
}

use insta::assert_snapshot;

use crate::shop::Shop;

#[test]
fn the_tree_leads_from_producers_to_consumers() {
    assert_snapshot!(Shop::new().run("graph -e prod"));
}

#[test]
fn mermaid_has_every_node_and_edge() {
    assert_snapshot!(Shop::new().run("graph --format mermaid"));
}

#[test]
fn dot_has_every_node_and_edge() {
    assert_snapshot!(Shop::new().run("graph --format dot"));
}

#[test]
fn a_long_chain_starts_again_at_the_margin() {
    let shop = Shop::new();
    let chain: String = (1..3000).map(|n| format!("  p{n}: {{ value: x, dependsOn: p{} }}\n", n - 1)).collect();
    shop.write("services/chain/driftless.yaml", &format!("parameters:\n  p0: {{ value: x }}\n{chain}"));
    let run = shop.run("graph");
    assert!(
        run.stdout.contains("parameter:p20 (see below)") && run.stdout.contains("parameter:p2999\n"),
        "{}",
        run.stderr
    );
    assert!(run.stdout.lines().all(|line| line.chars().count() <= 120));
}

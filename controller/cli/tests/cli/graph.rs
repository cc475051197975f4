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

//! The committed copies of the CRD.

use std::path::Path;

#[test]
fn committed_crd_is_current() {
    let yaml = serde_saphyr::to_string(&driftless_kube::crd()).unwrap();
    let yaml = format!("# Generated from the Rust types by `UPDATE_CRD=1 cargo test --workspace --test crd`.\n{yaml}");
    for directory in ["crds", "charts/driftless/crds"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(directory).join("environments.yaml");
        if std::env::var_os("UPDATE_CRD").is_some() {
            std::fs::write(&path, &yaml).unwrap();
        }
        let is_current = std::fs::read_to_string(&path).unwrap() == yaml;
        assert!(is_current, "{directory} is stale: run `UPDATE_CRD=1 cargo test --workspace --test crd`");
    }
}

use std::collections::BTreeMap;
use std::io::{Cursor, Read};

use driftless_core::Digest;
use driftless_engine::git::Scratch;
use driftless_engine::ports::Origin;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zip::{CompressionMethod, ZipArchive};

use crate::packages::{Rig, source, tree};
use crate::support::{git, noise};

/// The zip of `code`. It must be the same from the working tree, from loose objects and from a pack.
#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn zip(scratch: &Scratch) -> Vec<u8> {
    let files = tree(scratch);
    let bytes = Rig::default().bytes(&files, &source(&files, "code")).await;
    let commit = scratch.commit("code").unwrap();
    for command in ["status", "repack -ad"] {
        git(scratch.path(), command);
        let files = scratch.open().unwrap().files(&commit).await.unwrap();
        assert!(Rig::default().bytes(&files, &source(&files, "code")).await == bytes);
    }
    bytes
}

/// If this fails after an upgrade of zip or zlib-rs, every package changes its hash the next time that it is built.
#[test]
fn a_known_tree_has_a_known_hash_and_only_what_shrinks_is_compressed() {
    let scratch = Scratch::new().unwrap();
    let text: String = (0..400_000_u64).map(|line| format!("line {}\n", line * line % 99_991)).collect();
    scratch.write("code/text.txt", text).unwrap();
    let model: Vec<u8> = (0..20_000_u32).flat_map(|block| Digest::of_bytes(&block.to_le_bytes()).0).collect();
    scratch.write("code/model.bin", model).unwrap();
    scratch.write("code/größe/空.py", "").unwrap();
    scratch.write("code/bootstrap", "#!/bin/sh\n").unwrap();
    scratch.make_executable("code/bootstrap").unwrap();
    scratch.symlink("code/größe/link", "../bootstrap").unwrap();
    let bytes = zip(&scratch);
    assert_eq!(
        Digest::of_bytes(&bytes).to_string(),
        "30766bc8b99b84503baf8b714b2f0a5859fb731252cd673013e9e85a828e0617"
    );

    let mut archive = ZipArchive::new(Cursor::new(bytes)).unwrap();
    let methods = ["text.txt", "model.bin"].map(|name| archive.by_name(name).unwrap().compression());
    assert_eq!(methods, [CompressionMethod::Deflated, CompressionMethod::Stored]);
}

fn content() -> impl Strategy<Value = Vec<u8>> {
    let length = prop_oneof![4 => 0..2000_usize, 1 => 262_143..=262_145_usize, 1 => Just(524_288)];
    (any::<u64>(), length, prop_oneof![Just(0xff_u8), Just(3)])
        .prop_map(|(seed, length, mask)| noise(seed, length).into_iter().map(|byte| byte & mask).collect())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_zip_holds_exactly_its_tree_with_world_readable_modes(
        files in prop::collection::btree_map(
            "([ab ü空]{1,2}/){0,2}[a-cß\\\\*-]{1,3}\\.x",
            (prop_oneof![Just(0o100_644), Just(0o100_755), Just(0o120_777)], content()),
            1..8,
        )
    ) {
        let (scratch, mut files) = (Scratch::new().unwrap(), files);
        for (name, (mode, content)) in &mut files {
            let path = format!("code/{name}");
            if *mode == 0o120_777 {
                *content = b"sibling".to_vec();
                scratch.symlink(&path, "sibling").unwrap();
            } else {
                scratch.write(&path, content).unwrap();
            }
            if *mode == 0o100_755 {
                scratch.make_executable(&path).unwrap();
            }
        }
        let mut archive = ZipArchive::new(Cursor::new(zip(&scratch))).unwrap();
        let unzipped: BTreeMap<_, _> = (0..archive.len()).map(|index| {
            let (mut file, mut content) = (archive.by_index(index).unwrap(), Vec::new());
            file.read_to_end(&mut content).unwrap();
            (file.name().unwrap().into_owned(), (file.unix_mode().unwrap(), content))
        }).collect();
        prop_assert!(unzipped == files);
    }
}

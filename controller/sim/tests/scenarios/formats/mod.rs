//! Documents of every released format, which must always open. They are the shop example's prod in the middle of a
//! canary, as the binary wrote them. Never edit them: a new format gets a directory of its own.

use driftless_core::state::{Controls, Document, State};
use driftless_core::{Release, StoredRelease};
use serde_json::Value;

const STATE: &[u8] = include_bytes!("1/state.json");
const CONTROLS: &[u8] = include_bytes!("1/controls.json");
const RELEASE: &[u8] = include_bytes!("1/release.json");

/// A later version may add fields, and may lose nothing.
fn assert_holds(written: &Value, stored: &Value, path: &str) {
    match stored {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| assert_holds(&written[key], it, &format!("{path}.{key}")))
        }
        Value::Array(items) => {
            assert_eq!(written.as_array().map(Vec::len), Some(items.len()), "{path}");
            items.iter().enumerate().for_each(|(at, it)| assert_holds(&written[at], it, &format!("{path}[{at}]")));
        }
        _ => assert_eq!(written, stored, "{path}"),
    }
}

fn open_whole<T: Document>(bytes: &[u8]) -> T {
    let document = T::decode(bytes).unwrap();
    assert_holds(&serde_json::from_slice(&document.encode()).unwrap(), &serde_json::from_slice(bytes).unwrap(), "");
    document
}

#[test]
fn documents_of_format_1_open_whole_and_still_mean_what_they_did() {
    let (state, controls): (State, Controls) = (open_whole(STATE), open_whole(CONTROLS));
    let live = state.live().unwrap();
    let release = Release::open(live.release, open_whole::<StoredRelease>(RELEASE)).unwrap();

    // If digests changed, an upgrade would take every resource for changed, and start each soak again.
    assert_eq!(release.content, live.content);
    assert_eq!(state.unsettled(&release), [].into());
    assert!(release.blueprint.resources.values().all(|it| it.source().is_none() || release.artifact(it).is_some()));
    assert!(controls.approves(&state.rollout.as_ref().unwrap().target.intent.commit.id));
}

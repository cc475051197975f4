//! One function for each kind of input that driftless parses, called by libFuzzer and by the tests.
//!
//! Each says whether driftless accepts the input, and panics if driftless does or if a result contradicts itself.

#![expect(clippy::unwrap_used, reason = "a panic is how a fault is reported")]

use driftless_core::model::{Blueprint, Body, Object, Source};
use driftless_core::spec::Project;
use driftless_core::state::Document as _;
use driftless_core::template::Document;
use driftless_core::trail::Change;
use driftless_core::{MemoryFiles, Outline, StoredRelease};

const HEAD: &str = "project: shop\nenvironments: { test: { region: eu-west-1 } }\nhttp: { auth: iam }\n";
const FUNCTION: &str = "code: src, runtime: python3.13, handler: app.handler, role: 'arn:aws:iam::012345678901:role/a'";
const BASE: &str = "Parameters: { Stage: { Type: String } }\nOutputs: { Role: { Value: a } }";

/// driftless.yaml.
pub fn project(input: &[u8]) -> bool {
    accepts(&repository(input))
}

/// The first line is a function's description. Each line is also a variable, named by its number from 0.
pub fn references(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let vars: String = text.lines().enumerate().map(|(name, line)| format!("  {name}: {}\n", quoted(line))).collect();
    let function = format!("{FUNCTION}, description: '${{var:0}}'");
    accepts(&repository(format!("{HEAD}vars:\n{vars}functions: {{ api: {{ {function} }} }}")))
}

/// A line each for a time zone, hours to allow and days to deny, and then a calendar.
pub fn window(input: &[u8]) -> bool {
    let mut parts = input.splitn(4, |byte| *byte == b'\n');
    let [zone, hours, days] = [(); 3].map(|()| quoted(&String::from_utf8_lossy(parts.next().unwrap_or_default())));
    let window = format!("{{ timezone: {zone}, allow: {hours}, deny: [{days}, shut.ics] }}");
    let yaml = HEAD.replace("eu-west-1", &format!("eu-west-1, gates: {{ window: {window} }}"));
    accepts(&repository(yaml).with("shut.ics", parts.next().unwrap_or_default()))
}

/// Each line is a route if it has a `/` or a `$` before any `(`, and otherwise a schedule.
pub fn triggers(input: &[u8]) -> bool {
    let trigger = |line: &str| {
        let is_route = line.split('(').next().is_some_and(|start| start.contains(['/', '$']));
        format!("{{ {}: {} }}, ", if is_route { "http" } else { "schedule" }, quoted(line))
    };
    let triggers: String = String::from_utf8_lossy(input).lines().map(trigger).collect();
    accepts(&repository(format!("{HEAD}functions: {{ api: {{ {FUNCTION}, triggers: [{triggers}] }} }}")))
}

/// A CloudFormation template.
pub fn template(input: &[u8]) -> bool {
    let stack = "template: stack.yaml, capabilities: [CAPABILITY_NAMED_IAM, CAPABILITY_AUTO_EXPAND]";
    accepts(&repository(format!("{HEAD}stacks: {{ app: {{ {stack} }} }}")).with("stack.yaml", input))
}

/// A message in the queue of CloudTrail's events.
pub fn event(input: &[u8]) -> bool {
    Change::parse(&String::from_utf8_lossy(input)).inspect(|change| assert!(!change.addresses.is_empty())).is_some()
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn repository(yaml: impl Into<Vec<u8>>) -> MemoryFiles {
    let others = [("src/app.py", "pass"), ("base.yaml", BASE), ("team/a.yaml", "functions: { job: { code: ../src } }")];
    MemoryFiles::from_iter(others).with("driftless.yaml", yaml)
}

fn accepts(files: &MemoryFiles) -> bool {
    match Project::load(files, "").and_then(|project| project.validate(files)) {
        Ok(blueprints) => {
            blueprints.into_iter().for_each(|(_, blueprint)| check(blueprint));
            true
        }
        Err(invalid) => {
            assert!(!invalid.problems().is_empty(), "it is refused for no reason");
            false
        }
    }
}

fn check(blueprint: Blueprint) {
    if let Some(window) = &blueprint.admission.window {
        let opens = window.next_open("2027-03-27T12:00:00Z".parse().unwrap());
        assert_eq!(opens.and_then(|at| window.next_open(at)), opens, "the window is shut when it opens");
    }

    for definition in blueprint.resources.values() {
        let Body::Stack(stack) = &definition.body else { continue };
        let Source::Template(template) = &stack.template else { continue };
        let stored = |_: &Source| Some(Object { bucket: "bucket".to_owned(), key: "key".to_owned() });
        let sent = template.assemble_with(&definition.place.region, stored).unwrap();
        assert!(Document::parse(&sent).is_ok(), "the template is broken where its paths are replaced:\n{sent}");
    }

    let stored = StoredRelease { blueprint, artifacts: [].into() };
    let reopened = StoredRelease::decode(&stored.encode()).unwrap().blueprint;
    let [before, after] = [Outline::new(stored.blueprint).unwrap(), Outline::checked(reopened).unwrap()];
    assert_eq!(before.content, after.content, "the release changes when it is stored");
}

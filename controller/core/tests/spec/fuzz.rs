//! Valid files, damaged at random. Whatever becomes of them, it is a blueprint or an error, and never a panic.
//! `PROPTEST_CASES=200000 cargo test --release -p driftless-core fuzz` runs for longer.

use driftless_core::state::Document;
use driftless_core::{MemoryFiles, Outline, StoredRelease};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::{seeded, validate};

const PROJECT: &str = "\
project: shop
vars: { size: 256, nets: [subnet-0a, subnet-0b], table: '${cf(us-east-1):data-${env}.Table}' }
environments:
  test: { region: eu-west-1, account: 012345678901, ignore: [functions.*.environment.TRACE] }
  prod:
    region: eu-west-1
    after: test
    gates:
      soak: 1h30m
      window: { timezone: Europe/Berlin, allow: ['Mon-Thu 22:00-02:00'], deny: [2027-12-24..2027-12-26, holidays.ics] }
    rollout: { canary: [{ weight: 10, for: 5m }], checks: [{ invoke: api }, { http: '${function:api.url}up' }] }
defaults: &defaults { runtime: python3.13, handler: app.handler, role: '${stack:base.Role}' }
stacks:
  base: { template: base.yaml, capabilities: [CAPABILITY_IAM], parameters: { Stage: '${env}' } }
functions:
  api:
    <<: *defaults
    code: { path: src, exclude: ['*.md'] }
    memory: ${var:size}
    vpc: { subnets: '${var:nets}', securityGroups: '${ssm:/groups}' }
    environment: { TABLE: '${var:table}', KEY: '${secret:db#key} $${kept}', BUILD: '${tree:src,base.yaml}' }
    url: { auth: NONE }
    triggers: [{ source: 'arn:aws:sqs:eu-west-1:012345678901:q', filters: [{ body: { n: [1] } }] }]
";
const TEMPLATE: &str = "\
Transform: AWS::Serverless-2016-10-31
Parameters: { Stage: { Type: String }, Net: { Type: 'AWS::SSM::Parameter::Value<String>', Default: /net } }
Resources:
  Role: { Type: 'AWS::IAM::Role', Properties: { Description: '{{resolve:ssm:/text:3}}', Path: !ImportValue path } }
  Job: { Type: 'AWS::Serverless::Function', Properties: { CodeUri: ./src } }
Outputs:
  Role: { Value: !GetAtt Role.Arn, Export: { Name: !Join ['-', [!Sub '${AWS::StackName}-${Stage}', role]] } }
";
const CALENDAR: &str = "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nBEGIN:VEVENT\r\nDTSTART;VALUE=DATE:20261126\r\n\
    RRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=4TH\r\nEXDATE;VALUE=DATE:20271125\r\nEND:VEVENT\r\nBEGIN:VEVENT\r\n\
    DTSTART;TZID=Europe/Berlin:20270328T020000\r\nDURATION:PT2H\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n";
const FILES: [(&str, &str); 4] =
    [("driftless.yaml", PROJECT), ("base.yaml", TEMPLATE), ("holidays.ics", CALENDAR), ("src/app.py", "pass")];

/// What the parsers give meaning to, and what breaks careless slicing and arithmetic.
const SPLINTERS: &[&str] = &[
    "",
    "${",
    "}",
    "$${",
    "(",
    ")",
    ":",
    "#",
    ".",
    "..",
    ",",
    "-",
    "/",
    "../",
    "*",
    "&a ",
    "*a",
    "!Ref ",
    "'",
    "\"",
    "[",
    "{",
    "\n",
    "\r",
    "\t",
    " ",
    "\0",
    "é",
    "𝄞",
    "\u{feff}",
    "0",
    "-1",
    "24:00",
    "9999",
    "99999999999999999999",
    "1e999",
    "null",
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_file_is_read_or_refused(
        damaged in 0..3usize,
        edits in prop::collection::vec((any::<Index>(), 0..6usize, prop::sample::select(SPLINTERS)), 1..4),
    ) {
        let (path, text) = FILES[damaged];
        let mut bytes = text.as_bytes().to_vec();
        for (at, length, splinter) in edits {
            let start = at.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), splinter.bytes());
        }
        match validate(&MemoryFiles::from_iter(FILES).with(path, bytes)) {
            Err(invalid) => prop_assert!(invalid.problems().iter().all(|it| it.line > 0 && !it.message.is_empty())),
            Ok(blueprints) => {
                for blueprint in blueprints {
                    let now = "2027-03-27T12:00:00Z".parse().unwrap();
                    prop_assert!(blueprint.admission.window.iter().all(|it| it.next_open(now).is_none_or(|at| at >= now)));
                    let stored = StoredRelease { blueprint: blueprint.clone(), artifacts: [].into() };
                    let reopened = StoredRelease::decode(&stored.encode()).unwrap().blueprint;
                    prop_assert_eq!(Outline::new(reopened).unwrap().content, Outline::new(blueprint).unwrap().content);
                }
            }
        }
    }
}

#[test]
fn the_files_are_valid_before_they_are_damaged() {
    assert_eq!(validate(&MemoryFiles::from_iter(FILES)).map(|it| it.len()).map_err(|it| it.to_string()), Ok(2));
}

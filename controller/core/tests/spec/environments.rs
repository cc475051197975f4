use driftless_core::model::{Check, DriftPolicy};
use jiff::SignedDuration;

use super::*;

/// The further fields of `prod` start on line 6.
pub fn with_prod(fields: &str) -> MemoryFiles {
    let workloads = &HEAD[HEAD.find("defaults").unwrap()..];
    bare(format!(
        "project: shop\nenvironments:\n  prod:\n    region: eu-west-1\n    after: test\n    {}
  test: {{ region: eu-west-1 }}\n{workloads}functions: {{ api: {{ code: src }} }}",
        fields.replace('\n', "\n    ")
    ))
}

#[test]
fn an_entry_becomes_an_environment_after_its_upstreams() {
    let files = with_prod(
        "account: 000011112222\nrole: arn:aws:iam::${account}:role/${project}-${env}\nkeep: 5\ndrift: report\npin: 0012345
paused: true\ngates: { soak: 2d, approval: true }\nignore: [functions.*.environment.TRACE, functions.api.vpc.subnets]",
    );
    let project = Project::load(&files, "").unwrap();
    let [test, prod] = project.environments() else { panic!() };
    assert_eq!((test.home.name.as_str(), test.keep, test.drift), ("test", 20, DriftPolicy::Heal));
    assert_eq!(prod.home.role.as_deref(), Some("arn:aws:iam::000011112222:role/shop-prod"));
    assert_eq!(
        (prod.keep, prod.drift, prod.pin.as_deref(), prod.paused),
        (5, DriftPolicy::Report, Some("0012345"), true)
    );
    assert_eq!((prod.admission.soak, prod.admission.approval), (Some(SignedDuration::from_hours(48)), true));
    let ignored: Vec<_> = prod.ignore.iter().map(|rule| (rule.key.is_some(), rule.field.as_str())).collect();
    assert_eq!(ignored, [(false, "environment.TRACE"), (true, "vpc.subnets")]);
}

#[test]
fn a_rollout_has_its_steps_checks_and_alarms() {
    let files = with_prod(
        "rollout:
  canary: [{ weight: 0.5, for: 1h30m }, { weight: 50, for: 45s }]
  checks:
    - { invoke: api, payload: { n: 1, text: '1', none: null, env: '${env}' }, timeout: 5s }
    - http: ${cf:web.Url}/health
  alarms: [errors, '${cf:web.Alarm}']
  bake: 10m",
    );
    let rollout = validate(&files).unwrap().remove(1).rollout;
    let steps: Vec<_> = rollout.canary.iter().map(|step| (step.weight, step.duration.as_secs())).collect();
    assert_eq!((steps, rollout.bake.as_mins()), (vec![(0.5, 5400), (50.0, 45)], 10));
    let [Check::Invoke { payload, timeout, .. }, Check::Http { url, .. }] = &rollout.checks[..] else { panic!() };
    assert_eq!((payload.as_deref(), timeout.as_secs()), (Some(r#"{"env":"prod","n":1,"none":null,"text":"1"}"#), 5));
    assert_eq!(url.to_string(), "${cf(eu-west-1):web.Url}/health");
    assert_eq!(rollout.alarms[0].resolve(&Values::new()).unwrap(), "errors");
}

#[test]
fn an_older_commit_renders_in_the_branchs_region_with_its_own_gates() {
    let mut branch = Project::load(&with_prod(""), "").unwrap().environments()[1].clone();
    branch.home.region = "us-east-2".into();
    let older = with_prod("gates: { approval: true }");
    let render =
        |branch: &_| Project::load(&older, "").unwrap().render(&older, branch, &"1".into(), &"abcdef012345".into());
    let blueprint = render(&branch).unwrap();
    assert!(blueprint.admission.approval);
    assert_eq!(definition(&blueprint, "function:api").place.region.as_str(), "us-east-2");

    branch.home.name = "canary".into();
    assert_eq!(
        render(&branch).unwrap_err().to_string(),
        "driftless.yaml:2: commit abcdef0 has no environment `canary`"
    );
}

#[test]
fn a_cycle_in_after_is_refused_with_its_path() {
    let files = bare(
        "project: shop\nenvironments:\n  tail: { region: eu-west-1, after: a }
  a: { region: eu-west-1, after: b }\n  b: { region: eu-west-1, after: [a] }",
    );
    assert_refused(&files, "4: `after` forms a cycle: a → b → a");
}

#[test]
fn bad_entries_are_refused_at_their_line() {
    let cases = [
        ("account: 1234", "6: `account` must be 12 digits"),
        (
            "account: '111111111111'\nrole: arn:aws:iam::222222222222:role/x",
            "7: `role` must be in the environment's `account`",
        ),
        ("role: arn:aws:iam::${account}:role/x", "set the environment's `account`"),
        ("bucket: ${ssm:/bucket}", "must be known from git"),
        ("rollout: canary", "6: `rollout` must be a map"),
        ("keep: 0", "from 1 to 1000"),
        ("drift: ignore", "must be one of heal, report"),
        ("vars: [a]", "`vars` must be a map"),
        ("gate: {}", "did you mean `gates`?"),
        ("gates: { soak: 30 }", "must be a duration"),
        ("gates: { soak: -5m }", "must be a duration"),
        ("ignore: memory", "must be a section, a key and a field"),
        ("ignore: functions.apy.memory", "unknown function `apy`"),
        ("ignore: functions.api.memroy", "did you mean `memory`?"),
        ("ignore: functions.api.url.cors", "only be ignored as a whole"),
        (
            "rollout:\n  canary:\n  - { weight: 50, for: 1m }\n  - { weight: 10, for: 1m }",
            "9: `canary[1].weight` must rise",
        ),
        ("rollout: { canary: [{ weight: 100, for: 1m }] }", "below 100"),
        ("rollout: { canary: [{ weight: 10 }] }", "`canary[0].for` is missing"),
        ("rollout: { checks: [{ invoke: smoke }] }", "unknown function `smoke`"),
        ("rollout: { checks: [{ ping: api }] }", "unknown key `ping`"),
        ("rollout: { checks: [{ invok: api }] }", "did you mean `invoke`?"),
        ("rollout: { checks: [api] }", "must be a map"),
        ("rollout: { checks: [{ http: example.com }] }", "must be an http or https URL"),
        ("rollout: { bake: '${ssm:/bake}' }", "must be known from git"),
    ];
    for (fields, expected) in cases {
        assert_refused(&with_prod(fields), expected);
    }
    let one = |entry: &str| bare(format!("project: shop\nenvironments:\n  test: {entry}"));
    assert_refused(&one(""), "3: `region` is missing");
    assert_refused(&one("{ region: eu-west-1, after: dev }"), "unknown environment `dev`");
    assert_refused(&one("{ region: eu-west-1, gates: { soak: 1h } }"), "needs `after`");
}

//! Triggers, sandboxes and builds.

use driftless_core::spec::Project;
use driftless_core::{MemoryFiles, Outline};

use super::{HEAD, assert_refused, bare, blueprint, repo, with_api};

fn with_trigger(trigger: &str) -> MemoryFiles {
    with_api(&format!("triggers: [{trigger}]"))
}

fn with_two(one: &str, other: &str) -> MemoryFiles {
    repo(&format!(
        "http: {{ auth: iam }}\nfunctions:\n  a: {{ code: src, triggers: [{one}] }}\n  b: {{ code: src, triggers: [{other}] }}"
    ))
}

#[test]
fn a_trigger_that_aws_would_refuse_is_refused_at_its_line() {
    for (trigger, expected) in [
        ("{ http: GET /a }", "10: `triggers[0].auth` is missing (say who may call it"),
        ("{ http: /a, auth: none }", "(put a method first, as in `GET /a`)"),
        ("{ http: GET a, auth: none }", "(write `GET /a`)"),
        ("{ http: GET /a/, auth: none }", "leave out a `/`"),
        ("{ http: 'GET /a/:id', auth: none }", "as {name}"),
        ("{ http: 'GET /{a+}/b', auth: none }", "comes last"),
        ("{ http: FETCH /a, auth: none }", "the methods are GET"),
        ("{ http: GET /a, auth: public }", "must be one of iam, none, jwt"),
        ("{ http: GET /a, auth: '${ssm:/auth}' }", "must be known from git"),
        ("{ http: GET /a, auth: { none: false } }", "takes no value"),
        ("{ http: GET /a, auth: jwt }", "`triggers[0].auth.jwt` must be a map"),
        ("{ http: GET /a, auth: { jwt: { issuer: 'https://id.test' } } }", "auth.jwt.audience` is missing"),
        ("{ http: GET /a, auth: iam, scopes: [read] }", "only for a route whose `auth` is `jwt`"),
        ("{ http: GET /a, auth: iam, api: other }", "an environment has one API"),
        ("{ http: GET /a, schedule: rate(1 day) }", "has both `http` and `schedule`"),
        ("{ shedule: rate(1 day) }", "did you mean `schedule`?"),
        ("{ schedule: '0 9 * * 1-5' }", "write `cron(0 9 ? * MON-FRI *)`"),
        ("{ schedule: cron(0 9 * * ? *), timezone: Berlin }", "IANA time zone"),
        ("{ schedule: rate(1 day), role: 'arn:aws:iam::123456789012:role/x' }", "only for a cron with a `timezone`"),
        ("{ schedule: rate(1 day), input: '{\"a\": }' }", "must be valid JSON"),
        ("{ sns: orders }", "must be the ARN of a topic"),
        ("{ sns: '${ssm:/topic}' }, { sns: '${ssm:/topic}' }", "same source as an earlier trigger"),
        ("{ eventPattern: { source: shop } }", "write `source: […]`"),
        ("{ eventPattern: {} }", "at least one field"),
        ("{ s3: uploads, events: ['ObjectRemoved:*'] }", "did you mean `s3:ObjectRemoved:*`?"),
        ("{ s3: uploads, suffix: '*.jpg' }", "without a wildcard"),
    ] {
        assert_refused(&with_trigger(trigger), expected);
    }
    assert_refused(&with_api("logging: { retention: 10 }"), "`logging.retention` must be one of 1, 3, 5, 7, 14");
    assert_refused(&with_api("environment: { URL: '${http:url}' }"), "there is no HTTP API");
    assert_refused(&repo("http: { cors: { origins: '*', credentials: true } }"), "cannot be `*` with `credentials`");
}

#[test]
fn two_functions_cannot_have_one_route_or_overlapping_filters() {
    let routes = with_two("{ http: 'GET /a/{id}' }", "{ http: 'get /a/{key}' }");
    assert_refused(&routes, "10: functions `a` and `b` both have the route GET /a/{key}");
    let filters = with_two("{ s3: uploads, prefix: in/ }", "{ s3: 'arn:aws:s3:::uploads', suffix: .jpg }");
    assert_refused(&filters, "10: the filters of `a` and `b` overlap in the bucket uploads");

    blueprint(&with_two("{ http: GET /a }", "{ http: ANY /a }"));
    blueprint(&with_two("{ s3: uploads, suffix: .png }", "{ s3: uploads, suffix: .jpg }"));
    blueprint(&with_two("{ s3: uploads }", "{ s3: uploads, events: 's3:ObjectRemoved:*' }"));
}

#[test]
fn stacks_of_triggers_survive_being_stored_and_made_again() {
    let jwt = "auth: { jwt: { issuer: '${ssm:/issuer}', audience: [web] } }, scopes: [read]";
    let made =
        blueprint(&with_trigger(&format!("{{ http: GET /a, {jwt} }}, {{ schedule: rate(1 day), input: {{ n: 1 }} }}")));
    let stored = serde_json::from_str(&serde_json::to_string(&made).unwrap()).unwrap();
    assert_eq!(Outline::checked(stored).unwrap().content, Outline::new(made).unwrap().content);
}

#[test]
fn a_sandbox_cannot_take_a_name_that_is_not_its_own() {
    let environments = "dev: { region: eu-west-1, sandbox: true }, dev-eu: { region: eu-west-1 }, test:";
    let functions = "functions: { api: { code: src }, orders-api: { code: src } }";
    let files = bare(HEAD.replacen("test:", environments, 1) + functions);
    let project = Project::load(&files, "").unwrap();
    let [dev, other, ..] = project.environments() else { panic!() };
    assert!(project.sandbox(other, "alice").unwrap_err().message.contains("dev-eu allows no sandboxes"));
    for (name, expected) in [
        ("eu", "dev-eu is an environment of its own"),
        ("orders", "function:api in dev-orders would have the name of function:orders-api in dev"),
        ("feature/x", "is not a name for a sandbox"),
        ("", "is not a name for a sandbox"),
    ] {
        assert!(project.sandbox(dev, name).unwrap_err().message.contains(expected), "{name}");
    }
    let long = project.sandbox(dev, &"a".repeat(50)).unwrap();
    let invalid = project.render(&files, &long, &"000000000000".into(), &"0".repeat(40).into()).unwrap_err();
    assert!(invalid.to_string().contains("AWS would refuse this function's default name"));
}

#[test]
fn a_shared_library_changes_the_builds_of_exactly_those_that_name_it() {
    let builds = |library: &str| {
        let functions = "functions:\n  a: { code: 's3://builds/a-${tree:src,libs}.zip' }\n  \
                         b: { code: 's3://builds/b-${tree:src}.zip', description: '${tree:libs}' }\n  c: { code: src }";
        let files = repo(functions).with("libs/shared.ts", library);
        let project = Project::load(&files, "").unwrap();
        project.builds(&files, &project.environments()[0], None, &"0".repeat(40).into()).unwrap()
    };
    let (before, after) = (builds("one"), builds("two"));
    let paths: Vec<Vec<&str>> = before.iter().map(|build| build.paths.iter().map(String::as_str).collect()).collect();
    assert_eq!(paths, [vec!["libs", "src"], vec!["src"]]);
    assert_eq!([before[0].url == after[0].url, before[1].url == after[1].url], [false, true]);
}

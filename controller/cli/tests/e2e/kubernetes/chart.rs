use serde_json::json;

use super::{CLUSTER, Namespace, inline, plain};

#[test]
fn chart_meets_restricted_pod_security_with_the_least_rights() {
    let own = Namespace::new("chart");
    own.run("kubectl label namespace chart pod-security.kubernetes.io/warn=restricted");
    own.run("helm lint --strict charts/driftless");
    let manifests = own.run("helm template driftless charts/driftless --kube-version 1.34.0");
    own.attempt("kubectl create --dry-run=server --warnings-as-errors -f -", &manifests).unwrap();

    own.run("helm install driftless charts/driftless");
    own.run("kubectl get deployment,service,poddisruptionbudget,serviceaccount driftless");
    let may = |what: &str, namespace: Namespace| {
        namespace.attempt(&format!("kubectl auth can-i {what} --as system:serviceaccount:chart:driftless"), "").is_ok()
    };
    assert!(may("get secrets", own));
    assert!(!may("list secrets", own) && !may("delete environments", own) && !may("get secrets", Namespace("default")));

    let refusal =
        |values| own.attempt(&format!("helm upgrade driftless charts/driftless --set {values}"), "").unwrap_err();
    assert!(refusal("replica=3").contains("replica"));
    assert!(refusal("namespaces.shop.role=x").contains("roles"));

    own.apply("test", &plain("1"));
    own.run("helm uninstall driftless");
    own.run("kubectl get environment/test");
    // The documented upgrade step.
    own.run("kubectl apply --server-side --force-conflicts -f charts/driftless/crds");
}

#[test]
fn api_server_refuses_what_the_schema_can_catch() {
    let own = Namespace::new("schema");
    let function = |fields| inline("1", json!({ "functions": { "api": fields } }));
    for (spec, words) in [
        (json!({ "region": "eu-west-1" }), "give either `source`"),
        (json!({ "project": "shop" }), "`region` is required"),
        (inline("1", json!({ "source": { "url": "https://example.com/shop.git" } })), "come from the repository"),
        (json!({ "source": { "url": "/srv/shop.git" } }), "must be a remote repository"),
        (json!({ "source": { "url": "file:///srv/shop.git" } }), "must be a remote repository"),
        (json!({ "source": { "url": "git@example.com:shop.git", "path": "../x" } }), "out of the repository"),
        (inline("1", json!({ "region": "Ireland" })), "spec.region"),
        (inline("1", json!({ "deletionPolicy": "Purge" })), "Unsupported value"),
        (inline("1", json!({ "gate": {} })), "unknown field"),
        (inline("1", json!({ "rollout": { "checks": [{}] } })), "one of `invoke` and `http`"),
        (inline("1", json!({ "rollout": { "canary": [{ "weight": 100, "for": "1m" }] } })), "below 100"),
        (function(json!({ "memory": 5 })), "128"),
        (function(json!({ "memory": "much" })), "memory"),
        (function(json!({ "memroy": 256 })), "unknown field"),
    ] {
        let refusal = own.offer("bad", &spec).expect_err(words);
        assert!(refusal.contains(words), "{refusal}");
    }
    assert!(own.offer("a.b", &plain("1")).unwrap_err().contains("the name is the environment's"));

    let mut spec = function(json!({
        "code": { "image": "x" },
        "memory": "${var:memory}",
        "environment": { "PORT": 8080 },
        "layers": "${ssm:/layers}",
        "triggers": [{ "schedule": "rate(5 minutes)", "input": { "a": 1 } }, { "http": "GET /", "auth": "iam" }],
    }));
    (spec["after"], spec["vars"]) = (json!("test"), json!({ "memory": 256, "nested": { "a": [1] } }));
    own.apply("good", &spec);
    assert_eq!(own.get("environment/good")["spec"], spec);
    assert!(CLUSTER.run(["kubectl", "explain", "environment.spec.gates.soak"], "").unwrap().contains("upstream"));
}

//! Which roles each namespace may use. Whatever else an Environment names in AWS is reached with its role.

use std::str::FromStr;

use driftless_core::model::Home;
use driftless_core::report::{Problem, Reason};
use wildmatch::WildMatch;

/// `NAMESPACE=ROLE`, where `*` in the role's ARN stands for any text.
#[derive(Clone, Debug)]
pub struct Grant {
    pub namespace: String,
    role: WildMatch,
}

impl FromStr for Grant {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let grant = text.split_once('=').filter(|(namespace, role)| !namespace.is_empty() && role.starts_with("arn:"));
        let (namespace, role) = grant.ok_or("write a namespace, `=`, and the ARN of a role")?;
        Ok(Self { namespace: namespace.to_owned(), role: WildMatch::new(role) })
    }
}

pub struct Tenancy {
    /// The controller's namespace.
    pub own: String,
    pub grants: Vec<Grant>,
}

impl Tenancy {
    /// The controller's own namespace may use its credentials, and any role until it is given a list.
    pub fn admit(&self, namespace: &str, home: &Home) -> Result<(), Problem> {
        let mut grants = self.grants.iter().filter(|grant| grant.namespace == namespace).peekable();
        let (message, hint) = match &home.role {
            role if namespace == self.own && (role.is_none() || grants.peek().is_none()) => return Ok(()),
            Some(role) if grants.any(|grant| grant.role.matches(role)) => return Ok(()),
            Some(role) => (
                format!("the namespace {namespace} may not use the role {role}"),
                "ask for it to be added with --allow-role",
            ),
            None => (
                format!("the controller's own credentials are not for the namespace {namespace}"),
                "give a `role` that the namespace may use",
            ),
        };
        Err(Problem::new(Reason::Denied, message).hint(hint))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(grants: &[&str], namespace: &str, role: Option<&str>) -> bool {
        let tenancy = Tenancy { own: "own".into(), grants: grants.iter().map(|it| it.parse().unwrap()).collect() };
        let (project, name, region) = ("shop".into(), "test".into(), "eu-west-1".into());
        let home = Home { project, name, region, account: None, role: role.map(Into::into), bucket: None };
        tenancy.admit(namespace, &home).is_ok()
    }

    #[test]
    fn tenant_has_only_the_roles_of_its_own_namespace() {
        let grants = ["a=arn:role/a-*", "b=arn:role/b"];
        assert!(admits(&grants, "a", Some("arn:role/a-prod")));
        assert!(!admits(&grants, "a", Some("arn:role/b")));
        assert!(!admits(&grants, "b", Some("arn:role/b2")));
        assert!(!admits(&grants, "a", None));
        assert!(!admits(&grants, "c", Some("arn:role/b")));
    }

    #[test]
    fn own_namespace_has_any_role_until_it_is_given_a_list() {
        assert!(admits(&[], "own", Some("arn:role/b")));
        assert!(!admits(&["own=arn:role/a"], "own", Some("arn:role/b")));
        assert!(admits(&["own=arn:role/a"], "own", None));
    }
}

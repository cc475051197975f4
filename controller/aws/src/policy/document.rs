//! An IAM policy document, in which grants of the same actions share a statement.

use std::collections::{BTreeMap, BTreeSet};

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

#[derive(Debug, Default)]
pub struct Policy {
    /// By `Sid`.
    statements: BTreeMap<&'static str, Statement>,
    /// What the policy cannot grant, for the person who attaches it.
    pub caveats: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Statement {
    sid: &'static str,
    effect: &'static str,
    action: BTreeSet<String>,
    resource: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    condition: BTreeMap<&'static str, BTreeMap<String, BTreeSet<String>>>,
}

impl Policy {
    /// `actions` is a service and its operations: `lambda: GetAlias UpdateAlias`.
    pub(super) fn allow(
        &mut self,
        sid: &'static str,
        actions: &str,
        resources: impl IntoIterator<Item = String>,
    ) -> &mut Statement {
        let statement =
            self.statements.entry(sid).or_insert_with(|| Statement { sid, effect: "Allow", ..Statement::default() });
        let (service, operations) = actions.split_once(':').unwrap_or_default();
        statement.action.extend(operations.split_whitespace().map(|operation| format!("{service}:{operation}")));
        statement.resource.extend(resources);
        statement
    }

    pub(super) fn deny(&mut self, sid: &'static str, actions: &str, resources: Vec<String>) -> &mut Statement {
        let statement = self.allow(sid, actions, resources);
        statement.effect = "Deny";
        statement
    }

    /// As IAM counts it.
    pub(super) fn size(&self) -> usize {
        serde_json::to_string(self).map_or(0, |text| text.len())
    }

    /// For reads that IAM cannot narrow to a resource.
    pub(super) fn allow_unscoped(&mut self, actions: &str) {
        self.allow("List", actions, ["*".to_owned()]);
    }
}

impl Statement {
    pub(super) fn when(&mut self, operator: &'static str, key: &str, values: impl IntoIterator<Item = String>) {
        self.condition.entry(operator).or_default().entry(key.to_owned()).or_default().extend(values);
    }
}

impl Serialize for Policy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let statements: Vec<_> =
            self.statements.values().filter(|it| !it.action.is_empty() && !it.resource.is_empty()).collect();
        let mut document = serializer.serialize_map(Some(2))?;
        document.serialize_entry("Version", "2012-10-17")?;
        document.serialize_entry("Statement", &statements)?;
        document.end()
    }
}

//! What stacks need.

use driftless_core::model::{Source, Stack};
use driftless_core::{Place, ResourceKey};

use super::Grants;
use super::role::PassedTo;

const READS: &str = "cloudformation: DescribeStacks GetTemplate ListStackResources DescribeStackEvents ListChangeSets \
                     DescribeChangeSet DetectStackDrift DetectStackResourceDrift DescribeStackResourceDrifts";
const WRITES: &str =
    "CreateChangeSet ExecuteChangeSet DeleteChangeSet UpdateStack UpdateTerminationProtection DeleteStack";
const LISTS: &str = "cloudformation: ListImports DescribeStackDriftDetectionStatus BatchDescribeTypeConfigurations";

impl Grants<'_> {
    pub(super) fn stack(&mut self, key: &ResourceKey, place: &Place, stack: &Stack) {
        // A nested stack's name starts with its parent's.
        let name = self.pattern(place);
        let names = if name.ends_with('*') { vec![name] } else { vec![format!("{name}-*"), name] };
        let arn_of = |it: &Self, name: &str| it.arn("cloudformation", &place.region, &format!("stack/{name}/*"));
        let arns: Vec<_> = names.iter().map(|name| arn_of(self, name)).collect();
        let actions = self.operations(READS, WRITES);
        self.allow_own("Stacks", &actions, arns);
        self.deny_squatting("cloudformation: CreateChangeSet", arn_of);
        self.policy.allow_unscoped(LISTS);
        stack.links.reads_outputs.iter().for_each(|(other, _)| self.foreign_stack(other));
        stack.links.reads_parameters.iter().for_each(|parameter| self.foreign_parameter(parameter));
        if key.key.is_generated() && !key.key.holds_triggers() {
            self.http_api(place);
        }
        if !self.writes || key.key.is_generated() {
            return;
        }

        let Source::Template(template) = &stack.template else { return };
        if template.document().is_none_or(|document| !document.transforms().is_empty()) {
            let transforms =
                format!("arn:{}:cloudformation:{}:aws:transform/*", place.region.partition(), place.region);
            self.policy.allow("Transforms", "cloudformation: CreateChangeSet", [transforms]);
        }
        match stack.settings.written().get(&"role".into()) {
            Some(role) => self.pass_role(self.role(role, stack.settings.references()), PassedTo::CloudFormation),
            None => self.policy.caveats.push(format!(
                "{key} has no `role`, so CloudFormation makes its resources with the rights of this identity: give it a role, \
                 or add those rights"
            )),
        }
    }

    pub(super) fn foreign_stack(&mut self, stack: &Place) {
        let arn = self.arn("cloudformation", &stack.region, &format!("stack/{}/*", stack.name));
        self.policy.allow("ReadOutputs", "cloudformation: DescribeStacks", [arn]);
    }
}

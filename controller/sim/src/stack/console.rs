//! A person at CloudFormation's console.

use driftless_core::cloud::*;
use driftless_core::model::{Capability, Tags};

use super::{change_set, operation, settle};
use crate::Console;
use crate::world::Refusal;

impl Console {
    pub fn stacks(&self) -> Vec<String> {
        self.enter(|scope| scope.here.stacks.by_name.keys().cloned().collect())
    }

    pub fn stack(&self, name: &str) -> Option<LiveStack> {
        self.enter(|scope| scope.here.stacks.describe(name))
    }

    pub fn output(&self, name: &str, output: &str) -> Option<String> {
        self.stack(name)?.outputs.remove(output)
    }

    /// The value of a template's parameter, even of one that is `NoEcho`.
    pub fn stack_parameter(&self, name: &str, parameter: &str) -> Option<String> {
        self.enter(|scope| Some(scope.here.stacks.find(name)?.1.parameters.get(parameter)?.0.value.expose().to_owned()))
    }

    /// A property of a resource, as CloudFormation last set it.
    pub fn stack_property(&self, name: &str, logical_id: &str, property: &str) -> Option<String> {
        self.enter(|scope| {
            let resource = scope.here.stacks.find(name)?.1.resources.get(logical_id)?;
            Some(resource.resolved.get(property)?.as_str()?.to_owned())
        })
    }

    /// The stack, the logical id and the properties of every resource of a type.
    pub fn stack_resources(&self, kind: &str) -> Vec<(String, String, serde_json::Value)> {
        self.enter(|scope| {
            let stacks = scope.here.stacks.by_name.iter();
            let all = stacks.flat_map(|(name, stack)| stack.built.resources.iter().map(move |it| (name, it)));
            let found = all.filter(|(_, (_, made))| made.kind == kind);
            found
                .map(|(name, (id, made))| (name.clone(), id.clone(), made.resolved.clone().into_iter().collect()))
                .collect()
        })
    }

    /// The names of the change sets of all stacks.
    pub fn change_sets(&self) -> Vec<String> {
        self.enter(|scope| {
            let all = scope.here.stacks.by_name.values().flat_map(|stack| &stack.change_sets);
            all.map(|change_set| change_set.summary(scope.now).name).collect()
        })
    }

    /// Creates or updates it. `tags` are added to those that it has.
    pub fn deploy_stack(
        &self,
        name: &str,
        template: &str,
        parameters: &[(&str, &str)],
        tags: &[(&str, &str)],
    ) -> Result<(), CloudError> {
        let live = self.stack(name);
        let mut all_tags = live.as_ref().map_or_else(Tags::new, |live| live.tags.clone());
        all_tags.extend(tags.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())));
        let request = StackRequest {
            template: TemplateBody::Inline(template.to_owned()),
            parameters: parameters.iter().map(|(name, value)| ((*name).to_owned(), Some((*value).into()))).collect(),
            capabilities: [Capability::NamedIam, Capability::AutoExpand].into(),
            role: None,
            tags: all_tags,
            concealed: Concealed::default(),
        };
        self.edit(name, |scope| {
            if live.is_some() {
                operation::update_directly(scope, name, &request)?;
            } else {
                change_set::create(scope, name, "console", ChangeSetKind::Create, false, &request)?;
                let made = scope.here.stacks.top(name)?.change_sets.last().map(|it| it.summary(scope.now).id);
                change_set::execute(scope, name, &made.unwrap_or_default(), false)?;
            }
            settle(scope);
            Ok(())
        })
    }

    pub fn delete_stack(&self, name: &str) -> Result<(), CloudError> {
        self.edit(name, |scope| operation::delete(scope, name))
    }

    pub fn protect_stack(&self, name: &str, protected: bool) -> Result<(), CloudError> {
        self.write(name, Action::Stack(StackAction::Protect(protected))).map(drop)
    }

    /// Leaves it in a status that the simulator does not reach by itself.
    pub fn set_stack_status(&self, name: &str, status: StackStatus) -> Result<(), CloudError> {
        self.edit(name, |scope| scope.here.stacks.top(name).map(|stack| stack.status = status))
    }

    /// The stack's next creation, update or deletion takes this long.
    pub fn slow_stack(&self, name: &str, length: std::time::Duration) {
        self.enter(|scope| scope.here.stacks.slow.insert(name.to_owned(), length));
    }

    /// Until [`Self::mend_resource`], creating, changing or deleting a resource with this logical id fails, in any stack.
    pub fn fail_resource(&self, logical_id: &str, reason: &str) {
        self.enter(|scope| scope.here.stacks.doomed.insert(logical_id.to_owned(), reason.to_owned()));
    }

    pub fn mend_resource(&self, logical_id: &str) {
        self.enter(|scope| scope.here.stacks.doomed.remove(logical_id));
    }

    /// Changes these properties behind CloudFormation's back, or with none deletes the resource. Reverting drift does
    /// not repair a property that only a replacement can change.
    pub fn drift_resource(&self, name: &str, logical_id: &str, properties: &[&str]) -> Result<(), CloudError> {
        self.edit(name, |scope| {
            let resource = scope.here.stacks.top(name)?.built.resources.get_mut(logical_id);
            let resource = resource.ok_or_else(|| Refusal::missing("resource"))?;
            resource.drift = Some(properties.iter().map(|name| (*name).to_owned()).collect());
            Ok(())
        })
    }

    /// The logical ids of the resources that differ from the template.
    pub fn drifted_resources(&self, name: &str) -> Vec<String> {
        self.enter(|scope| {
            let resources = scope.here.stacks.find(name).into_iter().flat_map(|(_, built)| &built.resources);
            resources.filter(|(_, resource)| resource.drift.is_some()).map(|(id, _)| id.clone()).collect()
        })
    }
}

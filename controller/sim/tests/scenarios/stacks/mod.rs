//! CloudFormation stacks.

mod destructive;
mod drift;
mod failures;
mod lifecycle;
mod links;
mod long;

use driftless_core::planner::{Effect, Plan};
use driftless_core::status::Status;

use crate::world::*;

const APP: &str = "shop-test-app";

const QUEUE: &str = "
Parameters:
  Name: { Type: String, Default: orders }
  Timeout: { Type: Number, Default: 30 }
Resources:
  Queue: { Type: AWS::SQS::Queue, Properties: { QueueName: !Ref Name, VisibilityTimeout: !Ref Timeout } }
Outputs:
  Name: { Value: !GetAtt Queue.QueueName }
";

const PARENT: &str =
    "Resources: { Child: { Type: AWS::CloudFormation::Stack, Properties: { TemplateURL: child.yaml } } }";

impl World {
    /// Declares these stacks, each with the template `KEY.yaml` and some further fields.
    fn stacks(&self, stacks: &[(&str, &str)]) {
        self.stacks_in(TEST, stacks);
    }

    fn stacks_in(&self, environment: &str, stacks: &[(&str, &str)]) {
        let entries: Vec<_> =
            stacks.iter().map(|(key, fields)| format!("{key}: {{ template: {key}.yaml, {fields} }}")).collect();
        self.declare(environment, &format!("stacks: {{ {} }}", entries.join(", ")));
    }

    /// The stack `app`, deployed. The call log is empty.
    async fn with_stack(template: &str, fields: &str) -> Self {
        let world = Self::new();
        world.write("app.yaml", template);
        world.stacks(&[("app", fields)]);
        world.ship().await;
        world.sim.clear_calls();
        world
    }

    async fn try_to_ship(&self) -> Status {
        self.commit();
        self.apply().await
    }

    /// The CloudFormation writes since the last call, as `ExecuteChangeSet app`.
    fn stack_writes(&self) -> Vec<String> {
        let writes = self.sim.writes("cloudformation:");
        self.sim.clear_calls();
        writes.iter().map(|write| write.replace("cloudformation:", "").replace("shop-test-", "")).collect()
    }

    fn timeout(&self) -> String {
        self.aws.stack_property(APP, "Queue", "VisibilityTimeout").unwrap()
    }

    #[track_caller]
    fn assert_no_change_sets(&self) {
        assert_eq!(self.aws.change_sets(), [""; 0]);
    }
}

/// The only problem, with its hint.
#[track_caller]
fn problem(status: &Status) -> String {
    let [problem] = &status.problems[..] else { panic!("{status:#?}") };
    format!("{problem}; {}", problem.hint.as_deref().unwrap_or_default())
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text} lacks one of {parts:?}");
}

/// Each resource's logical id, what happens to it, and whether that needs an approval.
fn previewed(plan: &Plan) -> Vec<(&str, Effect, bool)> {
    let changes = plan.changes.iter().flat_map(|change| &change.stack).flat_map(|preview| &preview.changes);
    changes.map(|change| (change.logical_id.as_str(), change.effect, change.destructive)).collect()
}

use std::collections::BTreeSet;

use driftless_core::cloud::*;
use driftless_core::model::{Artifact, Capability, Tags};
use driftless_core::template::template_url;

use crate::{REGION, Tested, eventually};

/// Reads a query about a stack, and unwraps the answer of the same name.
macro_rules! ask {
    ($cloud:expr, $name:expr, $kind:ident $($arguments:tt)?) => {
        match read!($cloud, $name, Stack(StackQuery::$kind $($arguments)?)) {
            StackAnswer::$kind(answer) => answer,
            other => panic!("{other:?} does not answer {}", stringify!($kind)),
        }
    };
}

const QUEUE: &str = "
Parameters:
  Name: { Type: String, Default: orders }
  Token: { Type: String, NoEcho: true, Default: none }
Resources:
  Queue: { Type: AWS::SQS::Queue, Properties: { QueueName: !Ref Name, VisibilityTimeout: 30 } }
Outputs:
  Name: { Value: !GetAtt Queue.QueueName, Export: { Name: queue-name } }
";

const IMPORTER: &str =
    "Resources: { Topic: { Type: AWS::SNS::Topic, Properties: { DisplayName: !ImportValue queue-name } } }";

fn request(template: &str, parameters: &[(&str, &str)]) -> Box<StackRequest> {
    Box::new(StackRequest {
        template: TemplateBody::Inline(template.to_owned()),
        parameters: parameters.iter().map(|(name, value)| (name.to_string(), Some((*value).into()))).collect(),
        capabilities: BTreeSet::new(),
        role: None,
        tags: Tags::from([("team".to_owned(), "shop".to_owned())]),
        concealed: Concealed::default(),
    })
}

fn creation(kind: ChangeSetKind, request: Box<StackRequest>) -> Action {
    Action::Stack(StackAction::CreateChangeSet { name: "change".to_owned(), kind, nested: false, request })
}

impl Tested {
    /// strict_aws keeps a stack busy by its name, in every account.
    fn stack_name(&self) -> String {
        format!("app-{}", self.account())
    }

    async fn change_set(&self, name: &str, kind: ChangeSetKind, request: Box<StackRequest>) -> ChangeSet {
        self.write(name, creation(kind, request)).await;
        let described = async || ask!(self, name, ChangeSet("change".to_owned()));
        eventually(async || described().await.filter(|it| it.state != ChangeSetState::Busy)).await
    }

    async fn at_rest(&self, name: &str) -> Option<Box<LiveStack>> {
        let is_at_rest =
            |live: &Option<Box<LiveStack>>| live.as_ref().is_none_or(|it| it.status.standing() != Standing::Busy);
        eventually(async || Some(ask!(self, name, Describe)).filter(is_at_rest)).await
    }

    async fn execute(&self, name: &str, id: String) -> Box<LiveStack> {
        let execute =
            StackAction::ExecuteChangeSet { name: "change".to_owned(), id: id.clone(), without_rollback: false };
        self.write(name, Action::Stack(execute)).await;
        let live = self.at_rest(name).await.unwrap();
        self.write(name, Action::Stack(StackAction::DeleteChangeSet { id })).await;
        live
    }

    async fn create_stack(&self, name: &str, request: Box<StackRequest>) -> Box<LiveStack> {
        self.execute(name, self.change_set(name, ChangeSetKind::Create, request).await.id).await
    }

    async fn url_of(&self, template: &str) -> String {
        let Artifact::Stored { object, .. } = self.store(template.to_owned().into()).await else {
            panic!("not stored")
        };
        template_url(&REGION.into(), &object)
    }
}

conformance! {
    async fn a_missing_stack_has_nothing(cloud: &Tested) {
        assert_eq!(ask!(cloud, "gone", Describe), None);
        assert_eq!(ask!(cloud, "gone", Template { stack: "gone".to_owned() }), None);
        assert_eq!(ask!(cloud, "gone", Events { stack: "gone".to_owned(), since: None }), []);
        assert_eq!(ask!(cloud, "gone", ChangeSets), []);
        assert_eq!(ask!(cloud, "gone", ChangeSet("change".to_owned())), None);
        assert_eq!(ask!(cloud, "gone", StartDetection), None);
        assert_eq!(cloud.refusal("gone", creation(ChangeSetKind::Update, request(QUEUE, &[]))).await, ErrorKind::Conflict);
        cloud.write("gone", Action::Stack(StackAction::Delete { id: "gone".to_owned() })).await;
    }

    async fn a_stack_is_a_shell_until_its_change_set_is_executed(cloud: &Tested) {
        let app = &cloud.stack_name();
        let change_set = cloud.change_set(app, ChangeSetKind::Create, request(QUEUE, &[("Token", "hunter2")])).await;
        assert_eq!(change_set.state, ChangeSetState::Ready);
        assert_eq!(ask!(cloud, app, Describe).unwrap().revision(), None);
        assert_eq!(ask!(cloud, app, ChangeSets)[0].id, change_set.id);

        let live = cloud.execute(app, change_set.id).await;
        assert_eq!(live.status, StackStatus::CreateComplete);
        assert_eq!((&*live.outputs["Name"], &*live.exports["queue-name"], &*live.tags["team"]), ("orders", "orders", "shop"));
        assert_eq!((live.parameters["Name"].value.expose(), live.parameters["Token"].value.expose()), ("orders", "****"));
        assert_eq!(ask!(cloud, app, Template { stack: live.id.clone() }).unwrap(), QUEUE);
        assert_eq!(ask!(cloud, app, ChangeSets), []);
    }

    async fn nothing_to_change_is_an_empty_change_set_and_an_unchanged_update(cloud: &Tested) {
        let app = &cloud.stack_name();
        let before = cloud.create_stack(app, request(QUEUE, &[])).await;
        let change_set = cloud.change_set(app, ChangeSetKind::Update, request(QUEUE, &[])).await;
        assert_eq!(change_set.state, ChangeSetState::Empty);
        assert_eq!(cloud.refusal(app, creation(ChangeSetKind::Update, request(QUEUE, &[]))).await, ErrorKind::Conflict);
        let update = StackAction::Update { name: "change".to_owned(), request: request(QUEUE, &[]) };
        assert_eq!(cloud.write(app, Action::Stack(update)).await, Reply::Stack(StackReply::Unchanged));
        assert_eq!(ask!(cloud, app, Describe).unwrap().revision(), before.revision());
    }

    async fn a_replacement_is_announced_and_gives_new_outputs(cloud: &Tested) {
        let app = &cloud.stack_name();
        let before = cloud.create_stack(app, request(QUEUE, &[])).await;
        let change_set = cloud.change_set(app, ChangeSetKind::Update, request(QUEUE, &[("Name", "sales")])).await;
        let [change] = &change_set.changes[..] else { panic!("{change_set:?}") };
        assert_eq!((&*change.logical_id, change.effect, change.retains), ("Queue", Effect::Replace, false));
        assert_eq!(Vec::from_iter(&change.properties), ["QueueName"]);

        let after = cloud.execute(app, change_set.id).await;
        assert_eq!(after.outputs["Name"], "sales");
        assert_ne!(after.revision(), before.revision());
        let events = ask!(cloud, app, Events { stack: after.id.clone(), since: None });
        assert_eq!((events[0].is_own, &*events[0].status), (true, "UPDATE_IN_PROGRESS"));
        assert!(events.iter().any(|it| !it.is_own && it.logical_id == "Queue" && it.status == "UPDATE_COMPLETE"));
    }

    async fn importers_are_listed_by_name(cloud: &Tested) {
        cloud.create_stack("base", request(QUEUE, &[])).await;
        assert_eq!(ask!(cloud, "base", Importers("queue-name".to_owned())), BTreeSet::new());
        cloud.create_stack("user", request(IMPORTER, &[])).await;
        assert_eq!(Vec::from_iter(ask!(cloud, "base", Importers("queue-name".to_owned()))), ["user"]);
    }

    async fn a_template_and_a_nested_one_are_read_from_s3(cloud: &Tested) {
        let app = &cloud.stack_name();
        let parent = format!(
            "Resources: {{ Child: {{ Type: AWS::CloudFormation::Stack, Properties: {{ TemplateURL: '{}' }} }} }}",
            cloud.url_of(QUEUE).await
        );
        let template = TemplateBody::Url(cloud.url_of(&parent).await);
        let live = cloud.create_stack(app, Box::new(StackRequest { template, ..*request("", &[]) })).await;
        let nested = ask!(cloud, app, Resources { stack: live.id.clone() });
        assert_eq!(ask!(cloud, app, Template { stack: nested["Child"].clone() }).unwrap(), QUEUE);
    }

    async fn a_protected_stack_is_not_deleted(cloud: &Tested) {
        let app = &cloud.stack_name();
        let delete = Action::Stack(StackAction::Delete { id: cloud.create_stack(app, request(QUEUE, &[])).await.id });
        cloud.write(app, Action::Stack(StackAction::Protect(true))).await;
        assert!(ask!(cloud, app, Describe).unwrap().protected);
        assert_eq!(cloud.refusal(app, delete.clone()).await, ErrorKind::Invalid);
        cloud.write(app, Action::Stack(StackAction::Protect(false))).await;
        cloud.write(app, delete).await;
        assert_eq!(cloud.at_rest(app).await, None);
    }

    async fn detection_finds_a_resource_that_was_deleted_by_hand(cloud: &Tested) {
        let app = &cloud.stack_name();
        let template = "Resources: { Flag: { Type: AWS::SSM::Parameter, Properties: { Name: /flag, Type: String, Value: 'on' } } }";
        cloud.create_stack(app, request(template, &[])).await;
        let detect = async || {
            let id = ask!(cloud, app, StartDetection).unwrap();
            eventually(async || ask!(cloud, app, DetectionEnded(id.clone())).then_some(())).await;
            ask!(cloud, app, Drifts)
        };
        assert_eq!(detect().await, []);
        match &cloud.sim {
            Some(sim) => sim.console(REGION).drift_resource(app, "Flag", &[]).unwrap(),
            None => drop(cloud.write("/flag", Action::DeleteParameter).await),
        }
        assert_eq!(detect().await, [ResourceDrift { logical_id: "Flag".to_owned(), properties: BTreeSet::new() }]);
    }
}

/// Rules of AWS that strict_aws does not keep.
mod simulator_only {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_role_needs_its_capability() {
        let cloud = Tested::simulator().await;
        let mut request = request("Resources: { Role: { Type: AWS::IAM::Role } }", &[]);
        assert_eq!(cloud.refusal("app", creation(ChangeSetKind::Create, request.clone())).await, ErrorKind::Invalid);
        request.capabilities.insert(Capability::Iam);
        assert_eq!(cloud.change_set("app", ChangeSetKind::Create, request).await.state, ChangeSetState::Ready);
    }

    #[tokio::test(start_paused = true)]
    async fn an_update_that_changes_an_imported_export_rolls_back() {
        let cloud = Tested::simulator().await;
        cloud.create_stack("base", request(QUEUE, &[])).await;
        cloud.create_stack("user", request(IMPORTER, &[])).await;
        let change_set = cloud.change_set("base", ChangeSetKind::Update, request(QUEUE, &[("Name", "sales")])).await;
        let live = cloud.execute("base", change_set.id).await;
        assert_eq!((live.status, &*live.outputs["Name"]), (StackStatus::UpdateRollbackComplete, "orders"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_stack_whose_creation_failed_takes_no_change_set() {
        let cloud = Tested::simulator().await;
        cloud.sim.as_ref().unwrap().console(REGION).fail_resource("Queue", "no room");
        let live = cloud.create_stack("app", request(QUEUE, &[])).await;
        assert_eq!((live.status, live.outputs.len()), (StackStatus::RollbackComplete, 0));
        assert_eq!(
            cloud.refusal("app", creation(ChangeSetKind::Update, request(QUEUE, &[]))).await,
            ErrorKind::Invalid
        );
    }
}

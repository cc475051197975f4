use driftless_core::graph::{Graph, Node};
use driftless_core::model::Body;

use super::*;

const BASE: &str = "\
Parameters:
  Stage: { Type: String }
  Zones: { Type: CommaDelimitedList, Default: a }
Resources:
  Role: { Type: AWS::IAM::Role }
Outputs:
  RoleArn: { Value: !GetAtt Role.Arn, Export: { Name: !Sub '${Stage}-role' } }
";

fn with_base(fields: &str, rest: &str) -> MemoryFiles {
    repo(&format!("stacks:\n  base: {{ template: base.yaml, {fields} }}\n{rest}")).with("base.yaml", BASE)
}

const COMPLETE: &str = "capabilities: CAPABILITY_IAM, parameters: { Stage: '${env}', Zones: [007, '${region}b'] }";

#[test]
fn parameters_are_text_and_lists_are_joined() {
    let blueprint = blueprint(&with_base(COMPLETE, ""));
    let Body::Stack(stack) = &definition(&blueprint, "stack:base").body else { panic!() };
    let parameters = stack.settings.resolve(&Values::new()).unwrap().parameters;
    assert_eq!((parameters["Stage"].expose(), parameters["Zones"].expose()), ("test", "007,eu-west-1b"));
}

#[test]
fn an_import_orders_stacks() {
    let importer = "Resources:\n  Queue: { Type: AWS::SQS::Queue, Properties: { QueueName: !ImportValue test-role } }";
    let files = with_base(COMPLETE, "  app: { template: app.yaml }").with("app.yaml", importer);
    let graph = Graph::of(&blueprint(&files)).unwrap();
    let app = Node::Resource("stack:app".parse().unwrap());
    assert_eq!(graph.producers_of(&app).map(Node::to_string).collect::<Vec<_>>(), ["stack:base"]);
}

#[test]
fn a_stack_is_held_to_its_template() {
    let files = with_base("parameters: { Size: 1 }", "functions:\n  api: { code: src, role: '${stack:base.Role}' }");
    insta::assert_snapshot!(problems(&files), @"
    8: `capabilities` lacks CAPABILITY_IAM (the template needs it for Role; write `capabilities: [CAPABILITY_IAM]`)
    8: `parameters.Stage` is missing (the template has no default for it)
    8: unknown template parameter `Size` (expected one of: Stage, Zones)
    10: the template of stack `base` has no output `Role` (did you mean `RoleArn`?)
    ");
}

#[test]
fn two_stacks_cannot_export_one_name() {
    let files = with_base(COMPLETE, &format!("  copy: {{ template: base.yaml, {COMPLETE} }}"));
    assert_refused(&files, "9: stacks `base` and `copy` both export `test-role`");
}

#[test]
fn a_template_that_cannot_be_analysed_is_the_only_error() {
    let files = with_base("parameters: { Any: 1 }", "functions:\n  api: { code: src, role: '${stack:base.Any}' }");
    assert_refused(&files.with("base.yaml", "Resources: ["), "base.yaml:1: this cannot be read as a template");
}

#[test]
fn a_mistake_inside_a_template_names_the_template() {
    let template = "Transform: AWS::Serverless-2016-10-31\nResources:\n  Fn:\n    Type: AWS::Serverless::Function\n    Properties:\n      CodeUri: gone";
    assert_refused(&with_base("", "").with("base.yaml", template), "base.yaml:6: ");
}

#[test]
fn a_default_name_has_hyphens_in_place_of_underscores() {
    let yaml =
        "project: shop\nenvironments: { load_test: { region: eu-west-1 } }\nstacks: { my_data: { template: t.yaml } }";
    let blueprint = blueprint(&bare(yaml).with("t.yaml", "Resources: { Queue: { Type: AWS::SQS::Queue } }"));
    assert_eq!(definition(&blueprint, "stack:my_data").place.name, "shop-load-test-my-data");
}

//! What is known of CloudFormation's resource types.

use super::{NESTED_STACK, SAM_APPLICATION};

/// Types that their template describes in full, so that one made again is as good as the old. A name that ends in `::`
/// stands for a whole service.
const STATELESS: &[&str] = &[
    "AWS::ApiGateway::Account",
    "AWS::ApiGateway::Authorizer",
    "AWS::ApiGateway::BasePathMapping",
    "AWS::ApiGateway::Deployment",
    "AWS::ApiGateway::GatewayResponse",
    "AWS::ApiGateway::Method",
    "AWS::ApiGateway::Model",
    "AWS::ApiGateway::RequestValidator",
    "AWS::ApiGateway::Resource",
    "AWS::ApiGateway::Stage",
    "AWS::ApiGatewayV2::ApiMapping",
    "AWS::ApiGatewayV2::Authorizer",
    "AWS::ApiGatewayV2::Deployment",
    "AWS::ApiGatewayV2::Integration",
    "AWS::ApiGatewayV2::Route",
    "AWS::ApiGatewayV2::Stage",
    "AWS::AppSync::DataSource",
    "AWS::AppSync::FunctionConfiguration",
    "AWS::AppSync::GraphQLSchema",
    "AWS::AppSync::Resolver",
    "AWS::ApplicationAutoScaling::",
    "AWS::CDK::Metadata",
    "AWS::CloudFormation::WaitCondition",
    "AWS::CloudFormation::WaitConditionHandle",
    "AWS::CloudFront::CachePolicy",
    "AWS::CloudFront::Function",
    "AWS::CloudFront::OriginRequestPolicy",
    "AWS::CloudFront::ResponseHeadersPolicy",
    "AWS::CloudWatch::Alarm",
    "AWS::CloudWatch::CompositeAlarm",
    "AWS::CloudWatch::Dashboard",
    "AWS::EC2::Route",
    "AWS::EC2::SecurityGroup",
    "AWS::EC2::SecurityGroupEgress",
    "AWS::EC2::SecurityGroupIngress",
    "AWS::EC2::SubnetRouteTableAssociation",
    "AWS::ECS::TaskDefinition",
    "AWS::ElasticLoadBalancingV2::Listener",
    "AWS::ElasticLoadBalancingV2::ListenerRule",
    "AWS::ElasticLoadBalancingV2::TargetGroup",
    "AWS::Events::Rule",
    "AWS::IAM::InstanceProfile",
    "AWS::IAM::ManagedPolicy",
    "AWS::IAM::Policy",
    "AWS::IAM::Role",
    "AWS::IAM::RolePolicy",
    "AWS::KMS::Alias",
    "AWS::Lambda::Alias",
    "AWS::Lambda::EventInvokeConfig",
    "AWS::Lambda::Function",
    "AWS::Lambda::LayerVersion",
    "AWS::Lambda::LayerVersionPermission",
    "AWS::Lambda::Permission",
    "AWS::Lambda::Version",
    "AWS::Logs::MetricFilter",
    "AWS::Logs::SubscriptionFilter",
    "AWS::Route53::RecordSet",
    "AWS::Route53::RecordSetGroup",
    "AWS::S3::BucketPolicy",
    "AWS::SNS::Subscription",
    "AWS::SNS::Topic",
    "AWS::SNS::TopicPolicy",
    "AWS::SQS::QueuePolicy",
    "AWS::SSM::Parameter",
    "AWS::Scheduler::Schedule",
    "AWS::Serverless::Function",
    "AWS::Serverless::LayerVersion",
];

pub(crate) fn may_hold_data(kind: &str) -> bool {
    !STATELESS.iter().any(|known| *known == kind || known.ends_with("::") && kind.starts_with(known))
}

pub fn is_stack(kind: &str) -> bool {
    kind == NESTED_STACK || kind == SAM_APPLICATION
}

/// Whether a change to the property makes a new resource. `None` where only a change set can tell.
pub fn replaces(kind: &str, property: &str) -> Option<bool> {
    let (always, sometimes): (&[&str], &[&str]) = match kind {
        "AWS::ApiGatewayV2::Api" => (&["ProtocolType"], &[]),
        "AWS::CloudWatch::Alarm" => (&["AlarmName"], &[]),
        "AWS::DynamoDB::Table" => (
            &["TableName", "KeySchema", "ImportSourceSpecification"],
            &["AttributeDefinitions", "LocalSecondaryIndexes"],
        ),
        "AWS::IAM::Role" => (&["RoleName", "Path"], &[]),
        "AWS::Kinesis::Stream" | "AWS::SecretsManager::Secret" | "AWS::SSM::Parameter" => (&["Name"], &[]),
        "AWS::Lambda::Function" | "AWS::Serverless::Function" => (&["FunctionName", "PackageType"], &["TenancyConfig"]),
        "AWS::Logs::LogGroup" => (&["LogGroupName"], &["LogGroupClass"]),
        "AWS::S3::Bucket" => (&["BucketName"], &["BucketNamePrefix", "BucketNamespace", "ObjectLockEnabled"]),
        "AWS::SNS::Topic" => (&["TopicName", "FifoTopic"], &[]),
        "AWS::SQS::Queue" => (&["QueueName", "FifoQueue"], &[]),
        _ if is_stack(kind) => (&[], &[]),
        _ => return None,
    };
    (!sometimes.contains(&property)).then(|| always.contains(&property))
}

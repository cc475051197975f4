//! The demo's repository.

pub const REGION: &str = "eu-west-1";
pub const PAYMENTS_URL: &str = "/payments/url";
pub const EVENTS: &str = "shop-events";
pub const ALARM: &str = "shop-errors";

const PROJECT: &str = "\
project: shop

defaults:
  runtime: python3.13
  handler: app.handler
  role: arn:aws:iam::000000000000:role/shop

stacks:
  data: { template: data.yaml }

functions:
  api:
    code: api
    memory: 256
    environment:
      PAYMENTS: ${ssm:/payments/url}
  worker:
    code: worker
    environment:
      BATCH: ${stack:data.Batch}

environments:
  test:
    region: eu-west-1
";

pub const PROD: &str = "  prod:
    region: eu-west-1
    after: test
    gates: { approval: true }
    rollout:
      canary: [{ weight: 10, for: 5m }, { weight: 50, for: 5m }]
      alarms: [shop-errors]
";

pub fn project(more_environments: &str) -> String {
    format!("{PROJECT}{more_environments}")
}

pub fn template(batch: u32) -> String {
    format!(
        "\
Resources:
  Orders: {{ Type: AWS::SQS::Queue, Properties: {{ DelaySeconds: {batch} }} }}
Outputs:
  Batch: {{ Value: '{batch}' }}
"
    )
}

/// A handler that answers with `greeting`.
pub fn code(greeting: &str) -> String {
    format!("def handler(event, context):\n    return \"{greeting}\"\n")
}

/// What a handler from [`code`] answers.
pub fn greeting(code: &str) -> Option<&str> {
    code.split('"').nth(1)
}

# Resources are named <project>-<environment>-<key> in AWS.
project: PROJECT

environments:
  # It follows the branch.
  test:
    region: REGION
  # This one would take what test has verified, once someone approves it.
  # prod:
  #   region: REGION
  #   after: test
  #   gates: { approval: true }

# For every function.
defaults:
  runtime: python3.13
  handler: app.handler
  # An output of the stack below, which is therefore deployed first.
  role: ${stack:roles.FunctionRole}

stacks:
  roles:
    template: stacks/roles.yaml
    capabilities: [CAPABILITY_IAM]

functions:
  hello:
    # A directory, zipped as git has it.
    code: functions/hello
    environment:
      STAGE: ${env}

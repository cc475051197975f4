project: quotes

environments:
  dev: { region: eu-west-1, sandbox: true }

http:
  auth: iam

defaults:
  runtime: nodejs26.x
  handler: index.handler
  role: ${stack:roles.FunctionRole}
  logging: { retention: 14 }
  # The key changes when one of these paths does, and `driftless artifacts --missing` then lists it.
  code: s3://quotes-builds-${account}/${key}-${tree:services/${key},libs,package-lock.json,build.mjs}.zip

stacks:
  roles:
    template: stacks/roles.yaml
    capabilities: [CAPABILITY_IAM]

functions:
  quote:
    triggers:
      - http: GET /quotes/{count}
  receipt:
    triggers:
      - eventPattern: { source: [quotes], detail-type: [paid] }

# Builds the zips that are missing, and deploys main as far as the gates allow. Goes in .github/workflows.
name: Apply
on:
  push:
    branches: [main]
  # Without a controller, only a later run heals drift, and passes a gate that has opened.
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:
permissions:
  contents: read
  id-token: write
concurrency: apply

jobs:
  apply:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - name: Install driftless
        env:
          ARCHIVE: ${{ vars.DRIFTLESS_ARCHIVE }}
        run: curl -fsSL "$ARCHIVE" | sudo tar -xz -C /usr/local/bin --strip-components 1 --wildcards '*/driftless'
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.AWS_DEPLOY_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Build what has changed
        run: |
          driftless artifacts --missing --format json > "$RUNNER_TEMP/missing.json"
          jq -r '.[] | "\(.key) \(.url)"' "$RUNNER_TEMP/missing.json" | while read -r key url; do
            [ -d node_modules ] || npm ci --ignore-scripts < /dev/null
            node build.mjs "$key"
            aws s3 cp "dist/$key.zip" "$url"
          done
      - run: driftless apply

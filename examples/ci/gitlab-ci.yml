# Keeps one comment on each merge request, with its plan. On the default branch, builds the zips that are missing and
# deploys as far as the gates allow. Goes in .gitlab-ci.yml.
default:
  image: node:26
  id_tokens:
    AWS_ID_TOKEN: { aud: sts.amazonaws.com }
  before_script:
    - apt-get update -qq && apt-get install -qq --no-install-recommends awscli jq
    - curl -fsSL "$DRIFTLESS_ARCHIVE" | tar -xz -C /usr/local/bin --strip-components 1 --wildcards '*/driftless'
    - echo "$AWS_ID_TOKEN" > "$AWS_WEB_IDENTITY_TOKEN_FILE"

variables:
  AWS_WEB_IDENTITY_TOKEN_FILE: /tmp/aws-id-token

plan:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    AWS_ROLE_ARN: $AWS_PLAN_ROLE
  script:
    - driftless plan --rev HEAD --format markdown > /tmp/plan.md
  # This runs after a plan that failed too.
  after_script:
    - |
      test -s /tmp/plan.md
      api() { curl -fsS --header "PRIVATE-TOKEN: $COMMENT_TOKEN" "$@"; }
      notes=$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes
      ours='map(select(.body | startswith("<!-- driftless plan -->")))[0].id // empty'
      earlier=$(api "$notes?sort=asc&per_page=100" | jq "$ours")
      if [ -n "$earlier" ]; then
        api --request PUT "$notes/$earlier" --data-urlencode body@/tmp/plan.md > /dev/null
      else
        api "$notes" --data-urlencode body@/tmp/plan.md > /dev/null
      fi

# Without a controller, schedule this as well: only a later run heals drift, and passes a gate that has opened.
apply:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: apply
  variables:
    AWS_ROLE_ARN: $AWS_DEPLOY_ROLE
  script:
    - driftless artifacts --missing --format json > /tmp/missing.json
    - |
      jq -r '.[] | "\(.key) \(.url)"' /tmp/missing.json | while read -r key url; do
        [ -d node_modules ] || npm ci --ignore-scripts < /dev/null
        node build.mjs "$key"
        aws s3 cp "dist/$key.zip" "$url"
      done
    - driftless apply --branch "$CI_DEFAULT_BRANCH"

//! The values that each field may take. They are few, so that a resource often returns to an earlier definition.

use driftless_core::Kind;

use super::Id;

/// JSON text, which may have references in it.
pub type Json = &'static str;

/// A parameter that belongs to someone else, and is rotated.
pub const TOKEN: &str = "/outside/token";
/// Where a password is kept once git manages it.
pub const STORED_PASSWORD: &str = "/outside/password";
pub const FROM_SSM: Json = r#""${ssm:/outside/password}""#;
pub const SECRET: &str = "outside";
pub const STACK_ROLE: Json = r#""${stack:data.Role}""#;
/// The account that a function's `permissions` may let in.
pub const PARTNER: &str = "222222222222";

pub const HTTP_BLOCKS: [Json; 3] = [
    r#"{"auth":"iam"}"#,
    r#"{"auth":{"jwt":{"issuer":"https://id.example","audience":["shop"]}}}"#,
    r#"{"cors":{"origins":["https://shop.example"],"methods":["GET"],"headers":["x-a"],"exposeHeaders":["x-b"],
        "credentials":true,"maxAge":60}}"#,
];

pub struct Field {
    pub path: &'static str,
    /// How often it is edited, against the resource's other fields.
    pub weight: usize,
    pub values: &'static [Json],
}

const fn field(path: &'static str, weight: usize, values: &'static [Json]) -> Field {
    Field { path, weight, values }
}

const TAG: Field = field("tags.team", 2, &[r#""t1""#, r#""t2""#]);
const ONLY: Field = field("only", 1, &[r#"["test"]"#]);
const TIMEOUT: Field = field("parameters.Timeout", 8, &["1", "2", "3"]);
const CODE: Field = field("code", 2, &[r#""filtered""#, r#""zip""#, r#""built""#]);
const AFTER_DATA: Field = field("dependsOn", 1, &[r#"["stack:data"]"#]);

const SETTINGS: &[Field] = &[
    field("role", 5, &[r#""arn:aws:iam::${account}:role/other""#, STACK_ROLE, STACK_ROLE]),
    field("description", 1, &[r#""d1""#]),
    field("architecture", 1, &[r#""arm64""#]),
    field("memory", 4, &["256", r#""${var:memory}""#]),
    field("overrides.test.memory", 1, &["512"]),
    field("timeout", 1, &["10"]),
    field("ephemeralStorage", 1, &["1024"]),
    field("environment.PEER", 2, &[r#""${function:api.versionArn}""#]),
    field("environment.QUEUE", 3, &[r#""${stack:data.Name}""#]),
    field("environment.TOKEN", 2, &[r#""${ssm:/outside/token}""#, r#""${secret:outside#key}""#]),
    field("vpc", 1, &[r#"{"subnets":["subnet-1"],"securityGroups":["sg-1"],"ipv6":true}"#]),
    field(
        "fileSystems",
        1,
        &[r#"[{"arn":"arn:aws:elasticfilesystem:${region}:${account}:access-point/a",
        "mountPath":"/mnt/a"}]"#],
    ),
    field("deadLetter", 1, &[r#""arn:aws:sqs:${region}:${account}:dead""#]),
    field("kmsKey", 1, &[r#""arn:aws:kms:${region}:${account}:key/k""#]),
    field("tracing", 1, &[r#""Active""#]),
    field(
        "logging",
        1,
        &[
            r#"{"retention":7}"#,
            r#"{"format":"JSON","group":"/shop/${env}","applicationLevel":"WARN","systemLevel":"DEBUG"}"#,
        ],
    ),
    field("reservedConcurrency", 1, &["5", "6"]),
    TAG,
    ONLY,
    AFTER_DATA,
];

const ZIP: &[Field] = &[
    field("runtime", 1, &[r#""python3.14""#]),
    field("handler", 1, &[r#""app.main""#]),
    field("layers", 4, &[r#"["${layer:lib}"]"#]),
    field("snapStart", 1, &["true"]),
    CODE,
];

const IMAGE: &[Field] =
    &[field("imageConfig", 8, &[r#"{"entryPoint":["a"],"command":["b"],"workingDirectory":"/c"}"#])];

const WIRING: &[Field] = &[
    field("alias", 2, &[r#""current""#]),
    field("provisionedConcurrency", 1, &["1", "2"]),
    field(
        "url",
        5,
        &[
            r#"{"auth":"NONE"}"#,
            r#"{"auth":"AWS_IAM"}"#,
            r#"{"auth":"AWS_IAM","streaming":true,"cors":{"origins":["*"],"methods":["GET"],"headers":["x-a"],
            "exposeHeaders":["x-b"],"credentials":true,"maxAge":60}}"#,
        ],
    ),
    field(
        "async",
        1,
        &[r#"{"retries":1,"maxAge":60,"onSuccess":"arn:aws:sqs:${region}:${account}:done",
        "onFailure":"arn:aws:sqs:${region}:${account}:dead"}"#],
    ),
    field(
        "permissions",
        3,
        &[
            r#"[{"principal":"222222222222"}]"#,
            r#"[{"principal":"sns.amazonaws.com","sourceArn":"arn:aws:sns:${region}:${account}:other",
            "sourceAccount":"${account}"},{"principal":"*","organization":"o-1","viaUrl":true},
            {"principal":"*","organization":"o-1","action":"lambda:InvokeFunctionUrl","urlAuth":"AWS_IAM"}]"#,
        ],
    ),
];

/// One function of a commit has each. These are resources of driftless's own stacks.
pub const STACKED_TRIGGERS: &[Field] = &[
    field(
        "triggers.orders",
        6,
        &[
            r#"{"auth":"none","http":"GET /orders"}"#,
            r#"{"auth":"iam","http":"GET /orders"}"#,
            r#"{"auth":{"jwt":{"issuer":"https://id.example","audience":["shop"]}},"http":"GET /orders","scopes":["a"]}"#,
        ],
    ),
    field("triggers.health", 2, &[r#"{"auth":"none","http":"GET /health"}"#]),
    field(
        "triggers.rate",
        3,
        &[r#"{"schedule":"rate(5 minutes)"}"#, r#"{"enabled":false,"schedule":"rate(5 minutes)","input":{"a":1}}"#],
    ),
    field(
        "triggers.cron",
        1,
        &[r#"{"schedule":"cron(0 9 * * ? *)","timezone":"Europe/Berlin",
        "role":"arn:aws:iam::${account}:role/scheduler"}"#],
    ),
    field(
        "triggers.topic",
        1,
        &[
            r#"{"sns":"arn:aws:sns:${region}:${account}:news"}"#,
            r#"{"sns":"arn:aws:sns:${region}:${account}:news","filter":{"a":["b"]},"filterScope":"body"}"#,
        ],
    ),
    field("triggers.pattern", 1, &[r#"{"eventPattern":{"source":["a"]},"bus":"shop","enabled":true}"#]),
];

/// These are event source mappings.
pub const MAPPINGS: &[Field] = &[
    field(
        "triggers.queue",
        5,
        &[
            r#"{"batchSize":2,"source":"arn:aws:sqs:${region}:${account}:${env}-queue"}"#,
            r#"{"batchSize":20,"source":"arn:aws:sqs:${region}:${account}:${env}-queue","batchWindow":1,"enabled":true,
            "filters":[{"body":{"a":["b"]}}],"reportFailures":true,"maxConcurrency":2}"#,
        ],
    ),
    field(
        "triggers.stream",
        3,
        &[
            r#"{"source":"arn:aws:kinesis:${region}:${account}:stream/${env}-stream"}"#,
            r#"{"retries":3,"source":"arn:aws:kinesis:${region}:${account}:stream/${env}-stream","bisect":true,"maxAge":60,
            "startingPosition":"TRIM_HORIZON","parallelization":2,"onFailure":"arn:aws:sqs:${region}:${account}:dead"}"#,
        ],
    ),
    field(
        "triggers.kafka",
        1,
        &[r#"{"source":"kafka://${env}-kafka:9092","topic":"t","consumerGroup":"g",
        "access":{"VPC_SUBNET":["subnet:subnet-1"]}}"#],
    ),
];

const BUCKET: &[Field] = &[field(
    "triggers.bucket",
    2,
    &[
        r#"{"s3":"uploads-${env}"}"#,
        r#"{"s3":"uploads-${env}","events":["s3:ObjectRemoved:*"],"prefix":"a/","suffix":".jpg"}"#,
    ],
)];

const LAYER: &[Field] = &[
    field("description", 1, &[r#""d1""#]),
    field("overrides.test.description", 1, &[r#""d2""#]),
    field("runtimes", 1, &[r#"["python3.13"]"#]),
    field("architectures", 1, &[r#"["x86_64","arm64"]"#]),
    CODE,
    ONLY,
    AFTER_DATA,
];

const STACK: &[Field] = &[
    field("role", 1, &[r#""arn:aws:iam::${account}:role/stacks""#]),
    field("terminationProtection", 1, &["true"]),
    field("overrides.test.tags.team", 1, &[r#""t3""#]),
    TAG,
];
const DATA: &[Field] = &[field("parameters.Name", 4, &[r#""${env}-q0""#, r#""${env}-q1""#]), TIMEOUT];
const MONITOR: &[Field] = &[
    field("template.threshold", 8, &["1", "2", "3"]),
    field("template.imports", 4, &[r#""stack:data""#]),
    ONLY,
    AFTER_DATA,
];

const PARAMETER: &[Field] = &[
    field("description", 1, &[r#""d1""#]),
    field("overrides.test.description", 1, &[r#""d2""#]),
    field("type", 2, &[r#""StringList""#, r#""SecureString""#]),
    field("kmsKey", 1, &[r#""alias/k""#]),
    TAG,
    ONLY,
    AFTER_DATA,
];
const VALUE: &[Field] = &[field("value", 8, &[r#""n0""#, r#""n1""#, r#""n2""#])];

impl Id {
    pub fn fields(self) -> impl Iterator<Item = &'static Field> {
        let tables: &[&[Field]] = match (self, self.kind()) {
            (Self::Taken, _) => &[SETTINGS],
            (Self::Image, _) => &[SETTINGS, IMAGE, WIRING, STACKED_TRIGGERS, MAPPINGS, BUCKET],
            // A function that is let go keeps its mappings and notifications, and no other could then have them.
            (Self::Abroad | Self::Archive | Self::Aliased | Self::Bare, _) => {
                &[SETTINGS, ZIP, WIRING, STACKED_TRIGGERS]
            }
            (_, Kind::Function) => &[SETTINGS, ZIP, WIRING, STACKED_TRIGGERS, MAPPINGS, BUCKET],
            (_, Kind::Layer) => &[LAYER],
            (Self::Data, _) => &[STACK, DATA],
            (Self::Monitor, _) => &[STACK, MONITOR],
            (_, Kind::Stack) => &[STACK, &[TIMEOUT]],
            (Self::Pointer, _) => &[PARAMETER],
            (_, Kind::Parameter) => &[PARAMETER, VALUE],
        };
        tables.iter().copied().flatten().filter(move |field| match field.path {
            "only" => !self.is_producer(),
            "environment.PEER" => self != Self::Api,
            "layers" => self != Self::Abroad,
            _ => true,
        })
    }
}

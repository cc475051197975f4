//! A small repository, and the binary run in it.

use std::fmt;
use std::process::Command;

use driftless_engine::git::Scratch;

pub const PROJECT: &str = "\
project: shop
include: [services/*/driftless.yaml]
environments:
  test: { region: eu-west-1 }
  prod: { region: eu-west-1, after: test }
defaults:
  runtime: python3.13
  handler: app.handler
  role: ${stack:base.Role}
stacks:
  base: { template: base.yaml }
layers:
  common: { code: common, only: [prod] }
parameters:
  version:
    name: /shop/${env}/version
    value: ${function:api.versionArn}
";

pub const API: &str = "\
functions:
  api:
    code: { path: src, exclude: ['*.md'] }
    url: { auth: AWS_IAM }
    environment:
      QUEUE: ${stack:base.Queue}
";

const TEMPLATE: &str = "\
Resources:
  Queue: { Type: AWS::SQS::Queue }
Outputs:
  Queue: { Value: !Ref Queue }
  Role: { Value: 'arn:aws:iam::000000000000:role/app' }
";

pub struct Shop {
    pub git: Scratch,
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Shop {
    /// Valid, and committed.
    pub fn new() -> Self {
        let shop = Self { git: Scratch::new().unwrap() };
        shop.write("driftless.yaml", PROJECT);
        shop.write("base.yaml", TEMPLATE);
        shop.write("common/prices.py", "");
        shop.write("services/api/driftless.yaml", API);
        shop.write("services/api/src/app.py", "");
        shop.git.commit("Open the shop").unwrap();
        shop
    }

    pub fn write(&self, path: &str, text: &str) {
        self.git.write(path, text).unwrap();
    }

    /// `arguments` are separated by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_driftless"));
        command.args(arguments.split_whitespace()).current_dir(self.git.path()).env_clear();
        command.env("HOME", self.git.path().join(".git")).env("TZ", "UTC").env("AWS_EC2_METADATA_DISABLED", "true");
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), stdout, stderr }
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                write!(f, "--- {name}\n{text}")?;
            }
        }
        write!(f, "--- exit {}", self.code)
    }
}

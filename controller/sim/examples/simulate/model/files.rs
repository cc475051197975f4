//! Writes a [`Model`] as a repository.

use driftless_core::{Kind, MemoryFiles};
use itertools::Itertools;
use serde_json::{Value, json};

use super::{ABROAD, Code, Id, Model, Resource};

/// Where CI puts zips.
pub const BUILDS: &str = "builds";

impl Resource {
    /// The fields that every function has, unless it says otherwise.
    pub fn defaults() -> Value {
        json!({ "runtime": "python3.13", "handler": "app.handler", "role": "arn:aws:iam::${account}:role/app" })
    }

    /// The key of what CI has built for it.
    pub fn build(&self) -> Option<String> {
        (self.text("code") == Some("built")).then(|| format!("{}.zip", self.code))
    }

    pub fn template(&self, id: Id) -> Value {
        let text = json!({ "Type": "String" });
        let queue = |properties| json!({ "Type": "AWS::SQS::Queue", "Properties": properties });
        match id {
            Id::Data => {
                let properties = json!({ "QueueName": { "Ref": "Name" }, "VisibilityTimeout": { "Ref": "Timeout" } });
                let mut template = json!({
                    "Parameters": { "Name": text, "Timeout": text },
                    "Resources": { "Queue": queue(properties) },
                    "Outputs": { "Name": { "Value": { "Fn::GetAtt": ["Queue", "QueueName"] } } },
                });
                if self.field("template.role").is_some() {
                    let properties = json!({ "RoleName": { "Ref": "AWS::StackName" } });
                    template["Resources"]["Role"] = json!({ "Type": "AWS::IAM::Role", "Properties": properties });
                    template["Outputs"]["Role"] = json!({ "Value": { "Fn::GetAtt": ["Role", "Arn"] } });
                }
                if self.field("template.exports").is_some() {
                    let name = json!({ "Ref": "AWS::StackName" });
                    template["Outputs"]["Space"] = json!({ "Value": "shop", "Export": { "Name": name } });
                }
                template
            }
            Id::Monitor => {
                let mut properties =
                    json!({ "AlarmDescription": { "Ref": "Queue" }, "Threshold": self.text("template.threshold") });
                if self.field("template.imports").is_some() {
                    properties["Namespace"] = json!({ "Fn::ImportValue": { "Ref": "Data" } });
                }
                json!({
                    "Parameters": { "Queue": text, "Data": text },
                    "Resources": { "Depth": { "Type": "AWS::CloudWatch::Alarm", "Properties": properties } },
                })
            }
            _ => json!({
                "Parameters": {
                    "Timeout": text,
                    "Password": { "Type": "String", "NoEcho": true, "Default": "changeme" },
                },
                "Resources": { "Store": queue(json!({
                    "VisibilityTimeout": { "Ref": "Timeout" },
                    "Tags": [{ "Key": "password", "Value": { "Ref": "Password" } }],
                })) },
            }),
        }
    }
}

impl Code {
    pub fn image(&self, region: &str) -> String {
        format!("{}.dkr.ecr.{region}.amazonaws.com/shop:{self}", driftless_sim::ACCOUNT)
    }

    pub fn zip(&self) -> Vec<u8> {
        driftless_sim::zip(&[("app.py", &self.to_string())]).into()
    }
}

impl Model {
    /// driftless.yaml as one map, with what it includes.
    pub fn json(&self) -> Value {
        let ignored = self.resources.iter().filter(|(_, resource)| resource.ignores);
        let rule = |(id, it): (&Id, &Resource)| Some(format!("{}s.{}.{}", id.kind(), it.key, id.hand_set_field()?));
        let ignore = ignored.filter_map(rule).collect_vec();

        let mut root = json!({ "vars": { "memory": 320 }, "defaults": Resource::defaults() });
        for (env, environment) in &self.environments {
            root["project"] = environment.location.project.into();
            let entry = &mut root["environments"][env.to_string()];
            *entry = environment.json();
            entry["ignore"] = json!(ignore);
        }
        for (id, resource) in &self.resources {
            root[format!("{}s", id.kind())][&resource.key] = self.entry(*id, resource);
        }
        if let Some(http) = self.http {
            root["http"] = http.parse().unwrap();
        }
        if self.includes && root.get("functions").is_some() {
            root["include"] = json!(["functions.yaml"]);
        }
        root
    }

    fn entry(&self, id: Id, resource: &Resource) -> Value {
        let mut entry = resource.json(|value| value.parse().unwrap());
        if resource.key != id.to_string() || id.is_legacy() {
            entry["name"] = id.name("${project}", "${env}").into();
        }
        if id.is_legacy() || self.adopts && id != Id::Taken {
            entry["adopt"] = true.into();
        }
        if id.is_retained() {
            entry["retain"] = true.into();
        }
        if id.is_abroad() {
            entry["region"] = ABROAD.into();
        }
        match id {
            Id::Data => entry["capabilities"] = json!(["CAPABILITY_NAMED_IAM"]),
            Id::Monitor => entry["parameters"]["Data"] = Id::Data.name("${project}", "${env}").into(),
            _ => {}
        }
        match id.kind() {
            Kind::Stack => entry["template"] = format!("{id}.json").into(),
            Kind::Parameter => {}
            Kind::Function | Kind::Layer => {
                entry["code"] = match (resource.text("code"), resource.build()) {
                    _ if id == Id::Image => json!({ "image": resource.code.image("${region}") }),
                    (_, Some(key)) => format!("s3://{BUILDS}/{key}").into(),
                    (Some("zip"), _) => format!("{id}.zip").into(),
                    (Some(_), _) => json!({ "path": id.to_string(), "include": ["*.py"], "exclude": ["test_*"] }),
                    (None, _) => id.to_string().into(),
                };
            }
        }
        entry
    }

    pub fn files(&self) -> MemoryFiles {
        let (mut files, mut root) = (MemoryFiles::default(), self.json());
        for (id, resource) in &self.resources {
            files = match (id.kind(), resource.text("code")) {
                (Kind::Stack, _) => files.with(&format!("{id}.json"), resource.template(*id).to_string()),
                (Kind::Parameter, _) => files,
                (_, Some("zip")) => files.with(&format!("{id}.zip"), resource.code.zip()),
                _ => files.with(&format!("{id}/app.py"), resource.code.to_string()),
            };
        }
        if root.get("include").is_some() {
            let functions = root.as_object_mut().unwrap().remove("functions");
            files = files.with("functions.yaml", json!({ "functions": functions }).to_string());
        }
        files.with("driftless.yaml", root.to_string())
    }
}

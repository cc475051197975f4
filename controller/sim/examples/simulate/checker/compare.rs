//! Holds the cloud against a release: all that the release asks for is there.

use std::fmt::Debug;

use driftless_core::Kind;
use driftless_core::cloud::{Answer, Query};
use driftless_core::model::{Concurrency, LayerSettings, Mapping, ParameterKind, Settings, Trigger, Wiring};
use driftless_sim::Snapshot;
use serde_json::{Value, json};

use super::{Checker, Property, Verdict};
use crate::model::{Id, Release, Resource, SECRET, STORED_PASSWORD, TOKEN};

fn same<T: PartialEq + Debug>(name: &str, what: &str, found: T, wanted: T) -> Verdict {
    Property::Convergence.require(found == wanted, || format!("{what} of {name} is {found:?}, not {wanted:?}"))
}

/// The fields of `whole` that `T` has.
fn part<T: serde::Serialize + serde::de::DeserializeOwned + Default>(whole: &Value) -> T {
    let mut part = json!(T::default());
    part.as_object_mut().unwrap().iter_mut().for_each(|(name, it)| *it = whole.get(name).unwrap_or(it).clone());
    serde_json::from_value(part).unwrap()
}

impl Checker<'_> {
    /// With the references that are known from git filled in.
    fn fields(&self, resource: &Resource) -> Value {
        resource.json(|value| self.site.expand(value).parse().unwrap())
    }

    /// Whether the snapshot is what git asked for, whatever values its references had.
    pub(super) fn describes(&self, id: Id, function: &Resource, snapshot: &Snapshot) -> bool {
        if self.world.code(snapshot) != Some(function.code) {
            return false;
        }
        let (found, mut wanted) = (&snapshot.settings, part::<Settings>(&self.fields(function)));
        let defaults = Resource::defaults();
        let default = |name: &str| self.site.expand(defaults[name].as_str().unwrap());
        if id != Id::Image {
            wanted.runtime.get_or_insert_with(|| default("runtime"));
            wanted.handler.get_or_insert_with(|| default("handler"));
        }
        if wanted.role.is_empty() {
            wanted.role = default("role");
        }
        wanted.logging.retention = None;
        wanted.environment.remove("PASSWORD");
        wanted.environment.keys().eq(found.environment.keys().filter(|name| *name != "PASSWORD"))
            && wanted.layers.len() == found.layers.len()
            && *found == Settings { environment: found.environment.clone(), layers: found.layers.clone(), ..wanted }
    }

    /// The value that a field should have now.
    fn resolve(&self, release: &Release, written: &str) -> Option<String> {
        let (site, aws) = (self.site, self.site.aws(Id::Api));
        match written {
            "${stack:data.Name}" => site.queue(),
            "${ssm:/outside/token}" => aws.parameter(TOKEN),
            "${ssm:/outside/password}" => aws.parameter(STORED_PASSWORD),
            "${secret:outside#key}" => match aws.read(SECRET, Query::Secret) {
                Ok(Answer::Secret(Some(secret))) => {
                    Some(secret.expose().parse::<Value>().ok()?["key"].as_str()?.into())
                }
                _ => None,
            },
            "${function:api.versionArn}" => {
                let version = site.alias(Id::Api, release.get(Id::Api)?.alias())?.version?;
                Some(format!("{}:{version}", site.function_arn(Id::Api)))
            }
            _ => Some(site.expand(written)),
        }
    }

    /// Whether the resource's hand-set field may be left alone.
    fn is_left_alone(&self, id: Id, resource: &Resource) -> bool {
        resource.ignores || self.branch_ignores(id).contains(&true)
    }

    /// The first difference, in all but the resources that are `excused` and those that refer to them.
    pub fn compare(&self, release: &Release, excused: &[Id]) -> Verdict {
        let is_compared = |id: Id| !release.with_producers(id).iter().any(|it| excused.contains(it));
        for (id, resource) in release.resources.iter().filter(|(id, _)| is_compared(**id)) {
            let name = self.site.name(*id);
            same(&name, "the existence", self.site.exists(*id), true)?;
            match id.kind() {
                Kind::Function => self.compare_function(release, *id, resource)?,
                Kind::Stack => self.compare_stack(release, *id, resource)?,
                Kind::Parameter => self.compare_parameter(release, *id, resource)?,
                Kind::Layer => {
                    let mut versions = self.site.aws(*id).layer_versions(&name).into_iter();
                    same(&name, "the existence", versions.any(|it| self.is_layer(*id, resource, it)), true)?;
                }
            }
            // What was let go keeps the tags that it had, and they are then someone else's.
            let (found, wanted) = (self.site.tags(*id).remove("team"), resource.text("tags.team"));
            same(&name, "the tag", found.as_deref().filter(|_| wanted.is_some() || !id.outlives_git()), wanted)?;
        }
        Ok(())
    }

    fn is_layer(&self, id: Id, layer: &Resource, version: u64) -> bool {
        let Some((found, code)) = self.site.layer(id, version) else { return false };
        let wanted: LayerSettings = part(&self.fields(layer));
        code == layer.code
            && found.description.starts_with(&wanted.description)
            && (found.runtimes, found.architectures) == (wanted.runtimes, wanted.architectures)
    }

    fn compare_stack(&self, release: &Release, id: Id, stack: &Resource) -> Verdict {
        let (aws, name) = (self.site.aws(id), &self.site.name(id));
        let setting = stack.text("template.threshold").or(stack.text("parameters.Timeout"));
        same(name, "the setting", self.site.stack_setting(id).as_deref(), setting)?;
        for parameter in ["Name", "Queue", "Password"] {
            let written = stack.text(&format!("parameters.{parameter}"));
            if let Some(written) = written.filter(|_| !self.is_left_alone(id, stack)) {
                same(name, parameter, aws.stack_parameter(name, parameter), self.resolve(release, written))?;
            }
        }
        let live = aws.stack(name).unwrap();
        // A role alone is no change to CloudFormation. It comes with the stack's next update.
        if let Some((found, wanted)) = live.role.zip(stack.text("role")) {
            same(name, "the role", found, self.site.expand(wanted))?;
        }
        same(name, "the protection", live.protected || stack.field("terminationProtection").is_none(), true)?;
        same(name, "the output Role", self.site.has_role() || stack.field("template.role").is_none(), true)?;
        let imports = aws.stack_property(name, "Depth", "Namespace").is_some();
        same(name, "the import", imports, stack.field("template.imports").is_some())
    }

    fn compare_parameter(&self, release: &Release, id: Id, parameter: &Resource) -> Verdict {
        let (name, found) = (&self.site.name(id), self.site.parameter(id).unwrap());
        if self.is_left_alone(id, parameter) {
            return Ok(());
        }
        let wanted = self.resolve(release, parameter.text("value").unwrap());
        same(name, "the value", Some(found.value.expose()), wanted.as_deref())?;
        // One that was adopted, or had an ignored value, keeps a type that git does not name.
        let kind = parameter.field("type").map(|kind| serde_json::from_str::<ParameterKind>(kind).unwrap());
        kind.map_or(Ok(()), |kind| same(name, "the type", found.kind, kind))
    }

    fn compare_function(&self, release: &Release, id: Id, function: &Resource) -> Verdict {
        let (aws, name, alias) = (self.site.aws(id), &self.site.name(id), function.alias());
        for qualifier in ["$LATEST", alias] {
            let (at, snapshot) = (&format!("{name}:{qualifier}"), aws.serves(name, qualifier));
            same(at, "the existence", snapshot.is_some(), true)?;
            let snapshot = snapshot.unwrap();
            Property::Convergence.require(self.describes(id, function, &snapshot), || {
                format!("{at} is not as in git: it has the code {:?}", self.world.code(&snapshot))
            })?;
            for (path, written) in &function.fields {
                let variable = path.strip_prefix("environment.");
                if let Some(variable) = variable.filter(|it| *it != "PASSWORD" || !self.is_left_alone(id, function)) {
                    let wanted = self.resolve(release, written.trim_matches('"'));
                    same(at, variable, snapshot.variable(variable), wanted.as_deref())?;
                }
            }
            for arn in &snapshot.settings.layers {
                let version = arn.rsplit(':').next().unwrap().parse().unwrap();
                same(
                    at,
                    "the layer's being current",
                    self.is_layer(Id::Lib, &release.resources[&Id::Lib], version),
                    true,
                )?;
            }
        }
        same(name, "the canary", self.site.alias(id, alias).unwrap().canary, None)?;

        let fields = self.fields(function);
        let (found, Concurrency { reserved_concurrency: wanted }) = (aws.function(name).unwrap(), part(&fields));
        let found = found.reserved_concurrency.filter(|_| wanted.is_some() || !id.outlives_git());
        same(name, "the concurrency", found, wanted)?;
        if let Some(days) = fields["logging"]["retention"].as_u64() {
            let found = aws.log_group(&format!("/aws/lambda/{name}")).and_then(|group| group.retention);
            same(name, "the retention", found, Some(days as u32))?;
        }
        self.compare_wiring(id, function, fields)
    }

    fn compare_wiring(&self, id: Id, function: &Resource, mut fields: Value) -> Verdict {
        let (site, name, alias) = (self.site, &self.site.name(id), function.alias());
        fields.as_object_mut().unwrap().remove("triggers");
        let Wiring { permissions, url, asynchronous, provisioned_concurrency, .. } = part(&fields);
        let found = site.permissions(id, alias);
        same(name, "a missing permission", permissions.iter().find(|it| !found.contains(it)), None)?;
        url.map_or(Ok(()), |url| same(name, "the URL", site.url(id, alias), Some(url)))?;
        asynchronous.map_or(Ok(()), |it| same(name, "async", site.async_settings(id, alias), Some(it)))?;
        provisioned_concurrency
            .map_or(Ok(()), |it| same(name, "provisioning", site.provisioned(id, alias), Some(it)))?;

        for (path, written) in function.triggers() {
            let written: Value = site.expand(written).parse().unwrap();
            let is_granted = |service: &str| found.iter().any(|it| it.principal.contains(service));
            if written.get("source").is_some() {
                // Lambda fixes the starting position when it makes the mapping.
                let settings = |it: Mapping| Mapping { starting_position: None, ..it.normalised() };
                let wanted = settings(serde_json::from_value(written).unwrap());
                let mut mappings = site.mappings(id).into_iter();
                let found = mappings.find(|(on, it)| *on == alias && it.mapping.source == wanted.source);
                same(name, path, found.map(|(_, it)| settings(it.mapping)), Some(wanted))?;
            } else if written.get("s3").is_some() {
                let Trigger::S3(wanted) = serde_json::from_value(json!({ "s3": written })).unwrap() else { continue };
                same(name, path, (site.selections(id, alias), is_granted("s3")), (vec![wanted.selection()], true))?;
            } else {
                let (setting, service) = match (&written["auth"], &written["enabled"]) {
                    (Value::String(auth), _) if auth == "none" => ("NONE", "apigateway"),
                    (Value::String(_), _) => ("AWS_IAM", "apigateway"),
                    (Value::Object(_), _) => ("JWT", "apigateway"),
                    _ if written.get("filter").is_some() => ("MessageBody", "sns"),
                    _ if written.get("sns").is_some() => ("", "sns"),
                    _ if written.get("timezone").is_some() => ("ENABLED", "role/scheduler"),
                    (_, Value::Bool(false)) => ("DISABLED", "events"),
                    _ => ("ENABLED", "events"),
                };
                let mut triggers = site.stacked_triggers().into_iter();
                let found = triggers.find(|it| (it.path, it.id, it.alias.as_str()) == (path, id, alias));
                same(name, path, (found.map(|it| it.setting).as_deref(), is_granted(service)), (Some(setting), true))?;
            }
        }
        Ok(())
    }
}

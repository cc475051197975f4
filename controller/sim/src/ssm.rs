use std::collections::BTreeMap;

use driftless_core::cloud::{ErrorKind, LiveParameter};
use driftless_core::model::{ParameterKind, ParameterSettings, Tags};

use crate::world::{Outcome, Refusal, check_tags, require, valid};

const ADVANCED_TIER_BYTES: usize = 8192;
const KEPT_VERSIONS: u64 = 100;

#[derive(Default)]
pub(crate) struct Parameters(BTreeMap<String, Parameter>);

#[derive(Default)]
struct Parameter {
    history: BTreeMap<u64, ParameterSettings>,
    tags: Tags,
}

impl Parameters {
    pub fn get(&self, name: &str) -> Option<LiveParameter> {
        let (version, newest) = self.0.get(name)?.history.last_key_value()?;
        Some(LiveParameter { value: newest.value.clone(), kind: newest.kind, version: *version })
    }

    pub fn history(&self, name: &str) -> BTreeMap<u64, ParameterSettings> {
        self.0.get(name).map(|parameter| parameter.history.clone()).unwrap_or_default()
    }

    pub fn tags(&mut self, name: &str) -> Outcome<&mut Tags> {
        Ok(&mut self.0.get_mut(name).ok_or_else(|| Refusal::missing("parameter"))?.tags)
    }

    pub fn create(&mut self, name: &str, settings: &ParameterSettings, tags: &Tags) -> Outcome {
        require(!self.0.contains_key(name), ErrorKind::Conflict, "the parameter exists already")?;
        check_tags(tags)?;
        self.put(name, settings)?;
        self.tags(name)?.clone_from(tags);
        Ok(())
    }

    /// Creates it without tags if it is gone. An equal value makes a new version too.
    pub fn put(&mut self, name: &str, settings: &ParameterSettings) -> Outcome {
        check_name(name)?;
        check_settings(settings)?;
        let version = self.get(name).map_or(1, |old| old.version + 1);
        let history = &mut self.0.entry(name.to_owned()).or_default().history;
        history.insert(version, settings.clone());
        history.remove(&version.saturating_sub(KEPT_VERSIONS));
        Ok(())
    }

    pub fn delete(&mut self, name: &str) {
        self.0.remove(name);
    }
}

fn check_name(name: &str) -> Outcome {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.-/".contains(c);
    valid(!name.is_empty() && name.chars().all(is_allowed), "a name has letters, digits and _.-/ only")?;
    valid(name.starts_with('/') || !name.contains('/'), "a name with a path starts with /")?;
    valid(name.matches('/').count() <= 15, "a name has at most 15 levels")?;
    let start = name.trim_start_matches('/').to_lowercase();
    valid(!start.starts_with("aws") && !start.starts_with("ssm"), "names that start with aws or ssm are reserved")
}

fn check_settings(settings: &ParameterSettings) -> Outcome {
    let value = settings.value.expose();
    valid((1..=ADVANCED_TIER_BYTES).contains(&value.len()), "a value has from 1 to 8192 bytes")?;
    valid(!value.split_once("{{").is_some_and(|(_, rest)| rest.contains("}}")), "a value cannot hold {{…}}")?;
    valid(settings.kms_key.is_none() || settings.kind == ParameterKind::SecureString, "only a SecureString has a key")
}

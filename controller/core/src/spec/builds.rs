//! What CI must build.

use std::collections::BTreeSet;

use serde::Serialize;

use super::code::Contents;
use super::problem::Flaws;
use super::{Invalid, Project};
use crate::model::{Environment, Source};
use crate::{AccountId, CommitId, Files, Key, Kind};

/// The code of one function or layer that is not in git.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Build {
    pub kind: Kind,
    pub key: Key,
    /// Those that `${tree:…}` names, from the repository's root.
    pub paths: BTreeSet<String>,
    /// Where it must be put: `s3://bucket/key`, or an image's URI.
    pub url: String,
    #[serde(skip)]
    pub source: Source,
}

impl Project {
    /// Without an `account`, code whose place depends on it is an error.
    pub fn builds(
        &self,
        files: &dyn Files,
        environment: &Environment,
        account: Option<&AccountId>,
        commit: &CommitId,
    ) -> Result<Vec<Build>, Invalid> {
        let scope = self.scope(files, environment, account, commit);
        let (mut builds, mut flaws, mut contents) = (Vec::new(), Flaws::default(), Contents::default());
        for (resource, declared) in self.document.resources.iter().filter(|(_, it)| it.is_in(scope.environment)) {
            let levels = declared.levels(scope.environment).filter_map(|level| level.get("code").cloned());
            let Some(code) = levels.reduce(|inherited, own| own.over(&inherited)) else { continue };
            let code = scope.expand(&code, Some(resource.key.as_str())).without_nulls();
            let paths = scope.trees.take();
            let Some(source) = flaws.inspect(&code, |at| contents.source(&scope, at)) else { continue };
            let url = match &source {
                Source::S3(object) => object.to_string(),
                Source::Image { uri } => uri.clone(),
                Source::Directory { .. } | Source::Zip { .. } | Source::Template(_) => continue,
            };
            builds.push(Build { kind: resource.kind, key: resource.key.clone(), paths, url, source });
        }
        flaws.or(&self.document.sources, builds)
    }
}

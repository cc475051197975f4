//! The forms of `code`.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::paths::{Found, Lookup};
use super::scope::Scope;
use crate::model::{Filter, Object, Source, names};
use crate::path::join;
use crate::templated::Flaw;
use crate::templated::tree::Node;
use crate::{Cursor, Digest, EntryKind, ObjectId};

/// git's id for a tree with nothing in it.
const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

/// The long form. Text alone is short for `path`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CodeEntry {
    /// A directory, a committed zip, or `s3://bucket/key`.
    path: Option<String>,
    /// Globs for the files of the directory to take. By default all.
    include: Vec<String>,
    /// Globs for the files to leave out.
    exclude: Vec<String>,
    /// The URI of a container image in ECR.
    image: Option<String>,
}

/// The content of directories, by path and filter, since many functions and environments share one.
#[derive(Debug, Default)]
pub(super) struct Contents(HashMap<(String, Digest), ObjectId>);

impl Contents {
    pub fn function_source(&mut self, scope: &Scope<'_>, function: &Cursor<'_>) -> Option<Source> {
        self.source(scope, &function.field("code")).inspect(|code| check_bootstrap(code, scope, function))
    }

    pub fn source(&mut self, scope: &Scope<'_>, at: &Cursor<'_>) -> Option<Source> {
        at.fixed();
        let Some(node) = at.node() else {
            at.refuse("is missing", Some("give a directory, a zip, s3://bucket/key or `{ image: … }`"));
            return None;
        };
        if !node.is_map() {
            let path = at.read::<String>().filter(|_| at.is_known())?;
            return self.at_path(&path, Filter::default(), scope, at);
        }
        let CodeEntry { path, include, exclude, image } = at.read()?;
        for (name, patterns) in [("include", &include), ("exclude", &exclude)] {
            patterns.iter().enumerate().for_each(|(index, glob)| check_glob(glob, &at.field(name).item(index)));
        }
        let filter = Filter { include, exclude };
        match (path, image) {
            _ if !at.is_known() => None,
            (Some(path), None) => self.at_path(&path, filter, scope, &at.field("path")),
            (None, Some(uri)) => {
                let fine = uri.contains(".dkr.ecr") && uri.contains('/') && !uri.contains("://") && !uri.contains(' ');
                at.field("image").require(
                    fine,
                    "must be an image in ECR, such as 123456789012.dkr.ecr.eu-west-1.amazonaws.com/api:v1",
                );
                Some(Source::Image { uri })
            }
            _ => {
                at.refuse("must have one of `path` and `image`", None);
                None
            }
        }
    }

    fn at_path(&mut self, path: &str, filter: Filter, scope: &Scope<'_>, at: &Cursor<'_>) -> Option<Source> {
        if let Some(location) = path.strip_prefix("s3://") {
            let object = location.split_once('/').filter(|(bucket, key)| {
                names::is_bucket(bucket) && (1..=1024).contains(&key.len()) && !key.ends_with('/')
            });
            at.require(object.is_some(), "must name a bucket and an object, as in s3://builds/api.zip");
            return object.map(|(bucket, key)| Source::S3(Object { bucket: bucket.to_owned(), key: key.to_owned() }));
        }
        let lookup = scope.lookup(path, at.span());
        lookup.find().and_then(|found| self.committed(found, filter, &lookup)).map_err(|flaw| at.report(flaw)).ok()
    }

    fn committed(&mut self, found: Found, filter: Filter, lookup: &Lookup<'_>) -> Result<Source, Flaw> {
        let (is_zip, Found { path, entry }) = (found.is_zip(), found);
        match entry.kind {
            EntryKind::Directory if entry.id.as_str() == EMPTY_TREE => Err(lookup.flaw("has no files")),
            EntryKind::Directory => {
                let key = (path.clone(), Digest::of(&filter));
                let content =
                    self.0.get(&key).cloned().map_or_else(|| content(&path, entry.id, &filter, lookup), Ok)?;
                self.0.insert(key, content.clone());
                Ok(Source::Directory { path, filter, content })
            }
            EntryKind::Submodule => {
                Err(lookup.flaw("is a submodule").hint("have CI build it, and give its place in S3"))
            }
            _ if !is_zip => Err(lookup
                .flaw("is neither a directory nor a zip")
                .hint("for a single file, give its directory and `include`")),
            _ => Ok(Source::Zip { path, content: entry.id }),
        }
    }
}

fn check_glob(glob: &str, at: &Cursor<'_>) {
    if glob.starts_with('!') {
        at.refuse("starts with `!`", Some("list what to leave out under `exclude`"));
    } else if glob.split('/').any(|step| step == "..") {
        at.refuse("leads out of the directory", Some("give a `path` that holds all the files"));
    } else if let Err(error) = Filter::glob(glob) {
        at.mismatch("must be a glob", Some(error.kind().to_string()));
    }
}

fn content(path: &str, tree: ObjectId, filter: &Filter, lookup: &Lookup<'_>) -> Result<ObjectId, Flaw> {
    let nothing =
        || lookup.flaw("has no file that passes `include` and `exclude`").hint("globs are relative to the directory");
    filter.content(lookup.files, path, tree).map_err(|error| lookup.unreadable(error))?.ok_or_else(nothing)
}

/// An OS-only runtime starts the file `bootstrap`, and fails every call if it may not.
fn check_bootstrap(code: &Source, scope: &Scope<'_>, function: &Cursor<'_>) {
    let runtime = function.field("runtime").node().and_then(Node::text);
    let Source::Directory { path, filter, .. } = code else { return };
    if !runtime.is_some_and(|runtime| runtime.starts_with("provided")) {
        return;
    }
    let at = function.field("code");
    let lookup = scope.lookup("bootstrap", at.span());
    let Ok(Some(found)) = lookup.follow(&join(path, "bootstrap")) else { return };
    let is_packaged = || filter.select(lookup.files, path).is_ok_and(|all| all.iter().any(|it| it.name == "bootstrap"));
    if found.entry.kind == EntryKind::File && is_packaged() {
        let hint = format!("run `chmod +x {0}`, or on Windows `git update-index --chmod=+x {0}`", found.path);
        at.report(Flaw::new(at.span(), format!("{} is not executable", found.path)).hint(hint));
    }
}

//! Reads a template from the repository, with the local files that it names.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::survey::{Mention, Survey};
use super::{Asset, Content, Document, Interface, KEEP, LARGEST_TEMPLATE, Template};
use crate::model::{Filter, Source};
use crate::path::parent;
use crate::spec::paths::{Found, Lookup};
use crate::templated::Flaw;
use crate::templated::tree::Span;
use crate::{EntryKind, Files};

// A file is stored with the template that names it, and so counts each time that it is named.
const MOST_NESTED_TEMPLATES: usize = 500;
const MOST_BYTES: usize = 32 << 20;
/// A release that is nested much deeper could be stored, and not be read again.
const DEEPEST_NESTING: usize = 16;
const MOST_ERRORS: usize = 200;

#[derive(Clone, Debug)]
pub struct Loaded {
    pub template: Arc<Template>,
    pub interface: Interface,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct TemplateError {
    pub message: String,
    pub hint: Option<String>,
    /// `None` where the path that was asked for is itself at fault.
    pub at: Option<Location>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    /// The text that `span` refers to.
    pub text: Arc<str>,
    pub span: Range<usize>,
}

impl TemplateError {
    fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), hint: None, at: None }
    }

    fn hint(self, hint: &str) -> Self {
        Self { hint: Some(hint.to_owned()), ..self }
    }

    /// Gives it a place, unless it has one in a nested template.
    fn at(self, place: Location) -> Self {
        Self { at: self.at.or(Some(place)), ..self }
    }
}

impl From<Flaw> for TemplateError {
    fn from(flaw: Flaw) -> Self {
        Self { hint: flaw.hint, ..Self::new(flaw.message) }
    }
}

/// `path` starts at the repository's root.
pub fn load(files: &dyn Files, path: &str) -> Result<Loaded, Vec<TemplateError>> {
    load_as(files, path, false)
}

/// For a stack that another tool has deployed, and whose CDK assets are therefore uploaded.
pub(crate) fn load_adopted(files: &dyn Files, path: &str) -> Result<Loaded, Vec<TemplateError>> {
    load_as(files, path, true)
}

fn load_as(files: &dyn Files, path: &str, is_adopted: bool) -> Result<Loaded, Vec<TemplateError>> {
    let mut loader = Loader { files, is_adopted, parents: Vec::new(), nested: 0, bytes: 0, errors: Vec::new() };
    let found = loader.lookup("", path).find().map_err(|flaw| vec![flaw.into()])?;
    let template = loader.template(&found).map_err(|error| vec![error])?;
    if !loader.errors.is_empty() {
        return Err(loader.errors);
    }
    Ok(Loaded { interface: Interface::of(&template).unwrap_or_default(), template: template.into() })
}

struct Loader<'a> {
    files: &'a dyn Files,
    is_adopted: bool,
    /// The templates that are being read, outermost first.
    parents: Vec<String>,
    nested: usize,
    bytes: usize,
    errors: Vec<TemplateError>,
}

impl Loader<'_> {
    fn template(&mut self, found: &Found) -> Result<Template, TemplateError> {
        let path = found.path.as_str();
        if self.parents.iter().any(|parent| parent == path) {
            return Err(TemplateError::new(format!("templates nest in a loop: {} → {path}", self.parents.join(" → "))));
        }
        let text = self.text(found)?;
        let shared = Arc::<str>::from(text.as_str());
        let place = |span| Location { file: path.to_owned(), text: shared.clone(), span };
        let document = Document::parse(&text).map_err(|why| {
            TemplateError::new(format!("this cannot be read as a template: {why}")).at(place(why.at..why.at))
        })?;
        let Survey { mentions, cdk_asset, stray_placeholder } = Survey::of(&document, &text, !self.parents.is_empty());
        self.errors.extend(cdk_asset.filter(|_| !self.is_adopted).map(|span| cdk_error(path).at(place(span))));
        self.errors.extend(stray_placeholder.map(|span| {
            let message = format!("{KEEP} must be a whole value, and cannot stand in a nested template");
            TemplateError::new(message).at(place(span))
        }));

        self.parents.push(path.to_owned());
        let mut assets = Vec::new();
        for mention in mentions {
            if self.errors.len() >= MOST_ERRORS || self.nested > MOST_NESTED_TEMPLATES || self.bytes > MOST_BYTES {
                break;
            }
            let (source, Mention { resource, span, form, .. }) = (self.source(parent(path), &mention), mention);
            match source {
                Ok(source) => assets.push(Asset { resource, span, form, source }),
                Err(error) => self.errors.push(error.at(place(span))),
            }
        }
        self.parents.pop();
        Ok(Template { path: path.to_owned(), text, assets, document: OnceLock::from(Some(Arc::new(document))) })
    }

    fn source(&mut self, directory: &str, mention: &Mention) -> Result<Source, TemplateError> {
        if mention.is_block {
            return Err(TemplateError::new("a path cannot be a block of text").hint("write it without `|` or `>`"));
        }
        let found = self.lookup(directory, &mention.typed).find()?;
        match mention.content {
            Content::Text => Ok(Source::Template(Template::new(&found.path, self.text(&found)?).into())),
            Content::Template => Ok(Source::Template(self.nested_template(&found)?.into())),
            Content::Code if found.is_zip() => Ok(Source::Zip { path: found.path, content: found.entry.id }),
            Content::Code if found.entry.kind == EntryKind::Directory => {
                let (filter, files) = (Filter::default(), self.lookup(directory, &mention.typed).files);
                let content = filter.content(files, &found.path, found.entry.id.clone());
                let content = content.map_err(|error| TemplateError::new(error.to_string()))?;
                Ok(Source::Directory { path: found.path, filter, content: content.unwrap_or(found.entry.id) })
            }
            Content::Code => Err(TemplateError::new(format!("{} is neither a directory nor a zip", found.path))
                .hint("name the directory that holds the code")),
        }
    }

    fn nested_template(&mut self, found: &Found) -> Result<Template, TemplateError> {
        self.nested += 1;
        if self.nested > MOST_NESTED_TEMPLATES {
            Err(TemplateError::new(format!("a stack may have at most {MOST_NESTED_TEMPLATES} nested templates")))
        } else if self.parents.len() > DEEPEST_NESTING {
            Err(TemplateError::new(format!("templates are nested more than {DEEPEST_NESTING} deep")))
        } else {
            self.template(found)
        }
    }

    fn lookup<'a>(&'a self, directory: &'a str, typed: &'a str) -> Lookup<'a> {
        Lookup { files: self.files, directory, typed, at: Span::default() }
    }

    fn text(&mut self, found: &Found) -> Result<String, TemplateError> {
        let path = &found.path;
        if let Some(size) = self.files.size(path).ok().filter(|size| *size > LARGEST_TEMPLATE as u64) {
            return Err(TemplateError::new(format!("{path} has {size} bytes, and the limit is 1 MB"))
                .hint("split it into several stacks"));
        }
        let text = self.lookup("", path).read(found)?.replace("\r\n", "\n");
        self.bytes += text.len();
        if self.bytes > MOST_BYTES {
            Err(TemplateError::new(format!("a stack's files are larger than {} MiB together", MOST_BYTES >> 20)))
        } else if text.trim().is_empty() {
            Err(TemplateError::new(format!("{path} is empty")))
        } else {
            Ok(text)
        }
    }
}

fn cdk_error(path: &str) -> TemplateError {
    TemplateError::new(format!("{path} uses CDK assets, which only `cdk deploy` uploads")).hint(
        "move the function to `functions`, inline its code, or deploy this stack with the CDK and read its outputs \
         with `${cf:Name.Output}`",
    )
}

//! CloudFormation templates: what they declare, what they link to, and the local files that they name.

mod assets;
mod document;
mod interface;
mod kept;
mod kinds;
mod links;
mod load;
mod scope;
mod survey;
#[cfg(test)]
mod tests;
mod union;
mod variables;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub use assets::*;
pub use document::*;
pub use interface::*;
pub use kept::*;
pub use kinds::*;
pub use links::*;
pub use load::*;
pub use scope::*;
use serde::{Deserialize, Serialize};
pub(crate) use variables::*;

use crate::Region;
use crate::model::{Artifact, Object, Source, SourceId};

/// The most that CloudFormation reads from S3.
pub const LARGEST_TEMPLATE: usize = 1_000_000;
/// The most that CloudFormation takes in a request.
pub const LARGEST_INLINE_TEMPLATE: usize = 51_200;

/// A template, or another text file that a template names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Template {
    pub path: String,
    pub text: String,
    /// In the order of the text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    assets: Vec<Asset>,
    #[serde(skip)]
    document: OnceLock<Option<Arc<Document>>>,
}

impl PartialEq for Template {
    fn eq(&self, other: &Self) -> bool {
        (&self.path, &self.text, &self.assets) == (&other.path, &other.text, &other.assets)
    }
}

impl Eq for Template {}

impl Template {
    /// One that names no local files.
    pub fn new(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { path: path.into(), text: text.into(), assets: Vec::new(), document: OnceLock::new() }
    }

    /// `None` for a text that is no template.
    pub fn document(&self) -> Option<&Document> {
        self.document.get_or_init(|| Document::parse(&self.text).ok().map(Arc::new)).as_deref()
    }

    /// The local code and nested templates that it names.
    pub(crate) fn assets(&self) -> impl Iterator<Item = &Source> {
        self.assets.iter().map(|asset| &asset.source)
    }

    /// The local template of a nested stack.
    pub fn nested(&self, id: &str) -> Option<&Template> {
        self.assets.iter().find_map(|asset| match &asset.source {
            Source::Template(nested) if asset.form == Form::Url && asset.resource.as_deref() == Some(id) => {
                Some(nested.as_ref())
            }
            _ => None,
        })
    }

    /// The text to send, with each asset's place in S3 where its path was. `None` while an asset is not packaged.
    pub fn assemble(&self, region: &Region, artifacts: &BTreeMap<SourceId, Artifact>) -> Option<String> {
        self.assemble_with(region, |source| match artifacts.get(&source.id(region))? {
            Artifact::Stored { object, .. } => Some(object.clone()),
            Artifact::Image { .. } => None,
        })
    }

    pub fn assemble_with(&self, region: &Region, locate: impl Fn(&Source) -> Option<Object>) -> Option<String> {
        self.replace_assets(|_, asset| Some(asset.form.spell(region, &locate(&asset.source)?).to_string()))
    }

    fn replace_assets(&self, replace: impl Fn(usize, &Asset) -> Option<String>) -> Option<String> {
        let (mut text, mut copied) = (String::new(), 0);
        for (index, asset) in self.assets.iter().enumerate() {
            text += self.text.get(copied..asset.span.start)?;
            text += &replace(index, asset)?;
            copied = asset.span.end;
        }
        Some(text + self.text.get(copied..)?)
    }
}

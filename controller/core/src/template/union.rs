//! A template together with what it has dropped from an earlier one, for as long as something still uses that.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde_json::{Value, json};

use super::{Asset, Document, Template, entries};
use crate::planner::mentions;

impl Template {
    /// Adds `outputs`, and the resources, conditions and mappings that only `earlier` has. Also returns the parameters
    /// that these bring along. Without `exports`, the outputs export nothing, so that others can take those names.
    pub(crate) fn with_dropped(
        &self,
        earlier: &Template,
        outputs: &BTreeSet<String>,
        exports: bool,
    ) -> Option<(Self, BTreeSet<String>)> {
        let (mut union, old) = (self.marked(0)?, earlier.marked(self.assets.len())?);
        let mut added = Vec::new();
        for section in ["Resources", "Conditions", "Mappings", "Outputs"] {
            for (name, body) in
                entries(&old[section]).filter(|(name, _)| section != "Outputs" || outputs.contains(*name))
            {
                if union[section].get(name).is_none() {
                    let mut body = body.clone();
                    body.as_object_mut().filter(|_| section == "Outputs" && !exports).map(|it| it.remove("Export"));
                    added.push(body.clone());
                    insert(&mut union, section, name, body)?;
                }
            }
        }
        if added.is_empty() {
            return None;
        }
        let mut parameters = BTreeSet::new();
        for (name, body) in entries(&old["Parameters"]) {
            if union["Parameters"].get(name).is_none() && added.iter().any(|it| mentions(it, false, &|it| it == name)) {
                insert(&mut union, "Parameters", name, body.clone())?;
                parameters.insert(name.to_owned());
            }
        }
        if let Some(transform) = old.get("Transform") {
            union.as_object_mut()?.entry("Transform").or_insert_with(|| transform.clone());
        }

        let text = union.to_string();
        let place = |(index, asset): (usize, &Asset)| {
            let start = text.find(&marker(index))?;
            Some(Asset { span: start..start + marker(index).len(), ..asset.clone() })
        };
        let mut assets: Vec<Asset> = self.assets.iter().chain(&earlier.assets).enumerate().filter_map(place).collect();
        assets.sort_by_key(|asset| asset.span.start);
        Some((Self { path: self.path.clone(), text, assets, document: OnceLock::new() }, parameters))
    }

    /// As data, with a numbered marker for each asset, so that it can be found again in another text.
    fn marked(&self, first: usize) -> Option<Value> {
        let text = self.replace_assets(|index, _| Some(marker(first + index)))?;
        Document::parse_typed(&text).ok().map(|document| Value::clone(&document))
    }
}

fn marker(index: usize) -> String {
    json!(format!("driftless:asset:{index}")).to_string()
}

fn insert(template: &mut Value, section: &str, name: &str, body: Value) -> Option<()> {
    let section = template.as_object_mut()?.entry(section).or_insert(Value::Null);
    if section.is_null() {
        *section = json!({});
    }
    section.as_object_mut()?.insert(name.to_owned(), body);
    Some(())
}

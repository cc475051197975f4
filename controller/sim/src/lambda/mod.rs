pub(crate) mod alias;
pub(crate) mod function;
pub(crate) mod layer;
mod limits;
pub(crate) mod mapping;
pub(crate) mod wiring;

use std::collections::BTreeMap;

use driftless_core::{MappingId, Version};

/// One account's Lambda in one region.
#[derive(Default)]
pub(crate) struct Lambda {
    pub functions: BTreeMap<String, function::Function>,
    function_numbers: Numbers,
    layers: BTreeMap<String, BTreeMap<Version, layer::Layer>>,
    layer_numbers: Numbers,
    /// They outlive their function.
    mappings: BTreeMap<MappingId, mapping::Stored>,
    /// By function, why its next update is to fail.
    pub doomed: BTreeMap<String, String>,
}

/// The last version number of each name. None is used twice, even after the name was deleted.
#[derive(Default)]
struct Numbers(BTreeMap<String, u64>);

impl Numbers {
    fn next(&mut self, name: &str) -> Version {
        let last = self.0.entry(name.to_owned()).or_default();
        *last += 1;
        Version(*last)
    }
}

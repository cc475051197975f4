//! Routes, schedules, subscriptions and event rules become stacks, which are deployed like any other.
//!
//! They follow from the functions' definitions alone, so they can be made again when two commits are mixed. What lets
//! them invoke an alias is not in them: it is the function's wiring, and comes back with the function.

mod bucket;
mod check;
mod claims;
mod describe;
mod events;
mod grants;
mod http;
mod route;
mod schedule;
mod sheet;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::bucket::Selection;
pub(crate) use self::claims::yield_triggers;
pub use self::describe::{as_news, as_triggers, as_written, labels, sketches};
pub(crate) use self::describe::{logical_ids, trigger_changes};
pub(crate) use self::grants::grants;
pub(crate) use self::route::Route;
use self::sheet::Sheet;
use crate::model::{Blueprint, Definition, Function, HttpSettings, Trigger};
use crate::templated::tree::Node;
use crate::{Digest, Key, Kind, Place, Reference, Region, ResourceKey, Templated};

/// No key in driftless.yaml has a dot.
pub(crate) const PREFIX: &str = "triggers.";
pub(crate) const API: &str = "triggers.api";
const ROUTES: &str = "triggers.routes-";
const EVENTS: &str = "triggers.events-";

// A trigger's stack follows from a hash of its route or its function, so adding others never moves it. Changing these
// numbers would, and the stack that gains a route would fail while another still has it.
const ROUTE_STACKS: u8 = 4;
const EVENT_STACKS: u8 = 8;

/// What the stacks of triggers take from their environment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// `<project>-<env>`.
    pub name: String,
    pub region: Region,
    /// The top-level `http` block.
    pub http: Option<Templated<HttpSettings>>,
}

/// Why the triggers cannot all be deployed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Clash {
    pub function: Key,
    /// Which of its triggers.
    pub index: usize,
    pub message: String,
    pub hint: &'static str,
}

impl Key {
    /// Whether it names a stack that driftless made up for triggers.
    pub fn is_generated(&self) -> bool {
        self.as_str().starts_with(PREFIX)
    }

    /// Whether it names a generated stack that loses nothing when it is deleted, which is all but the API's.
    pub fn holds_triggers(&self) -> bool {
        self.is_generated() && self.as_str() != API
    }

    pub(crate) fn holds_routes(&self) -> bool {
        self.as_str().starts_with(ROUTES)
    }
}

impl Reference {
    /// `${http:url}` or `${http:id}`.
    pub(crate) fn is_to_api(&self) -> bool {
        matches!(self, Self::Stack { key, .. } if key.as_str() == API)
    }
}

/// One trigger of one function.
struct Entry<'a> {
    key: &'a ResourceKey,
    place: &'a Place,
    function: &'a Function,
    index: usize,
    /// With blanks in place of live values.
    trigger: Trigger,
    written: &'a Node,
}

impl Entry<'_> {
    fn clash(&self, message: String, hint: &'static str) -> Clash {
        Clash { function: self.key.key.clone(), index: self.index, message, hint }
    }
}

impl Function {
    pub(crate) fn written_triggers(&self) -> &[Node] {
        self.wiring.tree().get("triggers").map_or(&[], Node::items)
    }
}

fn entries(resources: &BTreeMap<ResourceKey, Arc<Definition>>) -> impl Iterator<Item = Entry<'_>> {
    let functions = resources.iter().filter_map(|(key, it)| Some((key, &it.place, it.function()?)));
    functions.flat_map(|(key, place, function)| {
        function.written_triggers().iter().enumerate().filter_map(move |(index, written)| {
            Some(Entry { key, place, function, index, trigger: written.sketch()?, written })
        })
    })
}

impl Blueprint {
    /// Replaces the stacks of triggers by those that the functions now call for. The API stays as it is.
    pub(crate) fn compile_triggers(&mut self) -> Vec<Clash> {
        self.resources.retain(|key, _| !key.key.holds_triggers());
        let Some(site) = &self.site else { return Vec::new() };
        let entries: Vec<Entry> = entries(&self.resources).collect();
        let mut clashes = [http::clashes(&entries), bucket::clashes(&entries)].concat();

        let mut sheets: BTreeMap<String, Sheet> = BTreeMap::new();
        let mut full = BTreeSet::new();
        for entry in &entries {
            let Some((key, region)) = site.stack_of(entry) else { continue };
            let sheet = sheets.entry(key.clone()).or_insert_with(|| Sheet::new(site.place(&key, region)));
            sheet.serve(entry.key);
            http::add(sheet, entry);
            events::add(sheet, entry);
            if sheet.is_overfull() && full.insert(key) {
                let message = "there are more triggers than their CloudFormation stacks can hold".to_owned();
                clashes.push(entry.clash(message, "split the project, or put some triggers in a stack of your own"));
            }
        }

        let api = ResourceKey::new(Kind::Stack, API);
        let is_needed = site.http.is_some() || sheets.keys().any(|key| key.starts_with(ROUTES));
        if is_needed && !self.resources.contains_key(&api) {
            sheets.insert(API.to_owned(), http::api(site));
        }
        let stacks = sheets.into_iter().map(|(key, sheet)| (ResourceKey::new(Kind::Stack, key), sheet.finish().into()));
        self.resources.extend(stacks);
        clashes
    }
}

impl Site {
    /// The key and the region of the stack that holds the trigger, if one does.
    fn stack_of<'a>(&'a self, entry: &Entry<'a>) -> Option<(String, &'a Region)> {
        let among = |stacks: u8, name: &str| 1 + Digest::of_bytes(name.as_bytes()).0[0] % stacks;
        match &entry.trigger {
            Trigger::Source(_) | Trigger::S3(_) => None,
            Trigger::Http(trigger) => {
                let shape = Route::parse(&trigger.http).ok()?.shape();
                Some((format!("{ROUTES}{}", among(ROUTE_STACKS, &shape)), &self.region))
            }
            Trigger::Schedule(_) | Trigger::Sns(_) | Trigger::EventPattern(_) => {
                // By name, which outlasts a change of key, but alike in every environment, as soaking needs.
                let Place { region, name } = entry.place;
                let number = among(EVENT_STACKS, &name.replace(&self.name, ""));
                let abroad = if *region == self.region { String::new() } else { format!("-{region}") };
                Some((format!("{EVENTS}{number}{abroad}"), region))
            }
        }
    }

    /// No key starts with `-`, so no default name has two in this place.
    fn place(&self, key: &str, region: &Region) -> Place {
        let start = if self.name.starts_with(char::is_alphabetic) { "" } else { "driftless-" };
        let part = key.trim_start_matches(PREFIX);
        Place::new(region, format!("{start}{:.80}--{part}", self.name.replace('_', "-")))
    }
}

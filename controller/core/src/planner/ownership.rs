//! driftless owns a resource when both its tag and the inventory say so.

use std::collections::BTreeSet;

use super::{Context, Decided, Ignored, Owned, Subject, drift, fail, write};
use crate::cloud::Action;
use crate::field::{Difference, Field};
use crate::model::{Definition, Tags};
use crate::report::{Drift, Problem, Reason};
use crate::state::{Address, Original};

/// Its value is `<project>/<environment>`.
pub const OWNER_TAG: &str = "driftless:owner";

/// Whose mark a resource bears.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mark {
    /// There is no such resource.
    Absent,
    Unmarked,
    Ours,
    Theirs(String),
}

/// How a resource comes to be in the inventory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Title {
    Made,
    Adopted,
    /// It bears our mark, and the state that listed it was lost.
    Recovered,
}

impl Context<'_> {
    pub fn owner(&self) -> String {
        let home = &self.terms.environment.home;
        format!("{}/{}", home.project, home.name)
    }

    pub fn mark(&self, owner: Option<&str>) -> Mark {
        match owner {
            None => Mark::Unmarked,
            Some(owner) if owner == self.owner() => Mark::Ours,
            Some(owner) => Mark::Theirs(owner.to_owned()),
        }
    }

    /// `tags` is `None` for a resource that does not exist.
    pub fn mark_in(&self, tags: Option<&Tags>) -> Mark {
        tags.map_or(Mark::Absent, |tags| self.mark(tags.get(OWNER_TAG).map(String::as_str)))
    }

    /// By what right driftless may change the resource, given the mark that it bears.
    pub fn title(&self, address: &Address, definition: &Definition, mark: Mark) -> Decided<Title> {
        let refuse =
            |why: &str, hint: &str| fail(Problem::new(Reason::NotOwned, format!("{address} {why}")).hint(hint));
        match (mark.clone(), self.state.inventory.get(address)) {
            _ if self.is_observing() => Ok(Title::Adopted),
            (Mark::Theirs(owner), _) => {
                refuse(&format!("belongs to {owner}"), "give it another `name`, or remove it there with `retain: true`")
            }
            (Mark::Absent | Mark::Ours, Some(record)) if record.adopted => Ok(Title::Adopted),
            (Mark::Absent, _) | (Mark::Ours, Some(_)) => Ok(Title::Made),
            _ if self.takes_back(address, &mark) => Ok(Title::Adopted),
            (Mark::Ours, None) if self.terms.recover => Ok(Title::Recovered),
            (Mark::Unmarked, _) if definition.adopt => Ok(Title::Adopted),
            (Mark::Ours, None) if definition.adopt && self.may_have_left_its_mark(address) => Ok(Title::Adopted),
            (Mark::Ours, None) => refuse(
                "bears this environment's tag, but the state does not list it",
                "if the state was lost, put back a copy, or rebuild it with `driftless apply --recover`; only then can \
                 `driftless destroy` delete what runs",
            ),
            (Mark::Unmarked, Some(record)) if record.deployed.is_some() => refuse(
                &format!("has lost its {OWNER_TAG} tag, or was replaced by someone else's"),
                "set `adopt: true` to take it over",
            ),
            (Mark::Unmarked, _) => refuse(
                "exists, and driftless did not make it",
                "set `adopt: true` to take it over, or give it another `name`",
            ),
        }
    }

    /// What was retained needs no `adopt`. If it should have kept its mark and has none, it is another of that name.
    fn takes_back(&self, address: &Address, mark: &Mark) -> bool {
        (*mark == Mark::Ours || !address.keeps_its_mark()) && self.state.was_retained(address)
    }

    /// Whether the mark can be one that this state has given: a stack or a layer keeps it when it is let go, and a stack
    /// passes it on to what it holds. Otherwise the state that listed the resource is lost, and its gates with it.
    fn may_have_left_its_mark(&self, address: &Address) -> bool {
        self.state.was_let_go(address) || !self.state.deployments.is_empty()
    }

    /// Passes when the resource may be changed. One that someone else has made since it was admitted is adopted, or not
    /// touched.
    pub fn require_title(&self, subject: &Subject, mark: Mark) -> Decided<()> {
        let title = self.title(subject.address, subject.definition, mark)?;
        if title != Title::Adopted || subject.record.adopted {
            return Ok(());
        }
        let original = Original::new(self.terms.sequence);
        subject.claim(|record| (record.adopted, record.original) = (true, Some(original.into())))
    }

    /// The tags that git asks for, and the mark of ownership.
    pub fn wanted_tags(&self, definition: &Definition) -> Decided<Tags> {
        let mut tags = self.resolve(&definition.tags)?;
        tags.insert(OWNER_TAG.to_owned(), self.owner());
        Ok(tags)
    }
}

/// What it takes to bring a resource's tags to git. Tags that neither git nor the inventory names stay.
#[derive(Debug, Default)]
pub struct Retagging {
    pub set: Tags,
    pub remove: BTreeSet<String>,
}

impl Retagging {
    pub fn new(owned: &Owned, wanted: &Tags, found: &Tags, ignored: &Ignored) -> Self {
        let is_managed = |key: &String| key == OWNER_TAG || !ignored.covers(&Field::from("tags").child(key));
        let set = wanted.iter().filter(|(key, value)| found.get(*key) != Some(value) && is_managed(key));
        let stale = owned.record.tags.iter().filter(|key| !wanted.contains_key(*key) && found.contains_key(*key));
        Self {
            set: set.map(|(key, value)| (key.clone(), value.clone())).collect(),
            remove: stale.filter(|key| is_managed(key)).cloned().collect(),
        }
    }

    pub fn drift(&self, subject: &Subject, found: &Tags) -> Vec<Drift> {
        let field = |key: &str| Field::from("tags").child(key);
        let written = subject.definition.tags.written();
        let written = written.into_iter().map(|(key, text)| (field(key.as_str()), text)).collect();
        let difference = |key: &String| Difference {
            field: field(key),
            wanted: self.set.get(key).cloned(),
            found: found.get(key).cloned(),
        };
        self.set.keys().chain(&self.remove).map(|key| drift(subject.key, &written, difference(key))).collect()
    }
}

impl Owned<'_> {
    /// Passes once the owner's tag is off. `untag` is the write for this kind of resource.
    pub fn let_go(&self, cx: &Context, untag: fn(BTreeSet<String>) -> Action) -> Decided<()> {
        self.claim(|record| record.untagged = record.retain)?;
        cx.once(self.place(), untag([OWNER_TAG.into()].into()))
    }
}

impl Subject<'_> {
    /// Passes once the tags are as git has them. `tag` and `untag` are the writes for this kind of resource.
    pub fn retag(
        &self,
        cx: &Context,
        found: &Tags,
        tag: fn(Tags) -> Action,
        untag: fn(BTreeSet<String>) -> Action,
    ) -> Decided<()> {
        let wanted = cx.wanted_tags(self.definition)?;
        // A read can lag behind the write that set a tag, and once that is forgotten it counts as someone else's.
        let mut possible: Tags = self.record.tags.iter().map(|key| (key.clone(), String::new())).collect();
        possible.retain(|key, _| !wanted.contains_key(key));
        possible.extend(found.clone());
        let Retagging { set, remove } = Retagging::new(self, &wanted, &possible, &cx.ignored(self.key));
        self.claim_tags(&wanted)?;
        if !set.is_empty() {
            return write(self.place(), tag(set));
        }
        if !remove.is_empty() {
            cx.once(self.place(), untag(remove))?;
        }
        self.drop_stale_tags(&wanted)
    }

    /// Records the tags that are about to be set.
    pub fn claim_tags(&self, wanted: &Tags) -> Decided<()> {
        self.claim(|record| record.tags.extend(wanted.keys().filter(|key| *key != OWNER_TAG).cloned()))
    }

    /// Forgets the tags that have left git and AWS.
    pub fn drop_stale_tags(&self, wanted: &Tags) -> Decided<()> {
        self.note(|record| record.tags.retain(|key| wanted.contains_key(key)))
    }
}

//! What people have told an environment to do.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Address, Document, State, is_default};
use crate::{Commit, CommitId, Key, ReleaseId, ResourceKey};

const KEPT_APPROVALS: usize = 100;
const KEPT_COMMANDS: usize = 200;

/// Identifies a command. It is the time of the command, made to rise, so that none repeats if the document is lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Serial(pub i64);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signed<T> {
    pub serial: Serial,
    pub at: Timestamp,
    /// The caller's IAM ARN.
    pub by: String,
    /// The caller's `aws:userid`, which IAM has checked.
    #[serde(default, rename = "userId", skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    pub reason: Option<String>,
    /// What the keys of `--only` meant when it was given.
    #[serde(default, skip_serializing_if = "is_default")]
    pub addresses: BTreeMap<Address, Key>,
    pub what: T,
}

impl<T> Signed<T> {
    fn with<U>(&self, what: U) -> Signed<U> {
        let (by, user_id, reason) = (self.by.clone(), self.user_id.clone(), self.reason.clone());
        Signed { serial: self.serial, at: self.at, by, user_id, reason, addresses: BTreeMap::new(), what }
    }

    /// One hold for each resource that it names.
    fn holds<U: Clone>(&self, only: &BTreeSet<ResourceKey>, what: U) -> Vec<(Selector, Signed<U>)> {
        if self.addresses.is_empty() {
            return only.iter().map(|key| (Selector::Key(key.clone()), self.with(what.clone()))).collect();
        }
        let hold = |(address, key): (&Address, &Key)| {
            let addresses = [(address.clone(), key.clone())].into();
            (Selector::Address(address.clone()), Signed { addresses, ..self.with(what.clone()) })
        };
        self.addresses.iter().map(hold).collect()
    }

    /// Takes the holds off the resources that it names.
    fn lift<U>(&self, only: &BTreeSet<ResourceKey>, holds: &mut BTreeMap<Selector, U>) {
        holds.retain(|selector, _| match selector {
            Selector::Address(address) => !self.addresses.contains_key(address),
            Selector::Key(key) => !only.contains(key),
        });
    }
}

/// The resource that a pause or a pin holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Selector {
    Address(Address),
    /// As format 1 stores it.
    Key(ResourceKey),
}

/// A resource that is held, as the inventory has it now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selected {
    pub key: ResourceKey,
    pub address: Option<Address>,
}

impl Selector {
    pub fn resolve<T>(&self, hold: &Signed<T>, state: &State) -> Selected {
        match self {
            Self::Address(address) => {
                let key = state.inventory.get(address).map(|record| &record.key).or(hold.addresses.get(address));
                let key = key.cloned().unwrap_or_else(|| address.place.name.as_str().into());
                Selected { key: ResourceKey::new(address.kind, key), address: Some(address.clone()) }
            }
            Self::Key(key) => Selected { key: key.clone(), address: state.address_of(key).cloned() },
        }
    }
}

/// An empty `only` means the whole environment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Command {
    Approve(Approval),
    Promote(Promotion),
    Pin { pin: Pin, only: BTreeSet<ResourceKey> },
    Unpin { only: BTreeSet<ResourceKey> },
    Pause { only: BTreeSet<ResourceKey> },
    Resume { only: BTreeSet<ResourceKey> },
    Retry,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub commit: CommitId,
    pub destructive: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Promotion {
    pub commit: Commit,
    /// Without canary and bake.
    pub now: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub commit: Commit,
    /// Set for a release that the environment still keeps, which then needs no git.
    pub release: Option<ReleaseId>,
    /// In one step, unchecked, and even while paused.
    pub rollback: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Controls {
    pub paused: Option<Signed<()>>,
    pub paused_only: BTreeMap<Selector, Signed<()>>,
    pub pin: Option<Signed<Pin>>,
    pub pinned_only: BTreeMap<Selector, Signed<Pin>>,
    pub promotion: Option<Signed<Promotion>>,
    pub approvals: VecDeque<Signed<Approval>>,
    pub retry: Option<Serial>,
    /// The latest commands, oldest first.
    pub log: VecDeque<Signed<Command>>,
    /// The keys of the objects that commands came in, so that one which was not deleted is not obeyed again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taken: Vec<String>,
}

impl Document for Controls {
    const FORMAT: u32 = 1;
}

impl Controls {
    pub fn next_serial(&self, now: Timestamp) -> Serial {
        Serial(now.as_millisecond().max(self.latest().0.saturating_add(1)))
    }

    pub fn latest(&self) -> Serial {
        self.log.back().map(|last| last.serial).unwrap_or_default()
    }

    pub fn obey(&mut self, command: Signed<Command>) {
        match &command.what {
            Command::Approve(approval) => {
                push_fairly(&mut self.approvals, command.with(approval.clone()), KEPT_APPROVALS)
            }
            Command::Promote(promotion) => self.promotion = Some(command.with(promotion.clone())),
            Command::Pin { pin, only } if only.is_empty() => {
                self.pin = Some(command.with(pin.clone()));
                self.promotion = None;
            }
            Command::Pin { pin, only } => {
                command.lift(only, &mut self.pinned_only);
                self.pinned_only.extend(command.holds(only, pin.clone()));
            }
            // One team's `unpin` or `resume` of the whole must not lift another team's hold on a part, so those go
            // only when no hold on the whole is left to lift.
            Command::Unpin { only } if only.is_empty() => {
                if self.pin.take().is_none() {
                    self.pinned_only.clear();
                    self.promotion = None;
                }
            }
            Command::Unpin { only } => command.lift(only, &mut self.pinned_only),
            Command::Pause { only } if only.is_empty() => self.paused = Some(command.with(())),
            Command::Pause { only } => self.paused_only.extend(command.holds(only, ())),
            Command::Resume { only } if only.is_empty() => {
                if self.paused.take().is_none() {
                    self.paused_only.clear();
                }
            }
            Command::Resume { only } => command.lift(only, &mut self.paused_only),
            Command::Retry => self.retry = Some(command.serial),
        }
        push_fairly(&mut self.log, command, KEPT_COMMANDS);
    }

    /// Whether `pause --only` holds the resource.
    pub fn pauses(&self, state: &State, address: &Address) -> bool {
        self.paused(state).any(|(selected, _)| selected.address.as_ref() == Some(address))
    }

    pub fn paused<'a>(&'a self, state: &'a State) -> impl Iterator<Item = (Selected, &'a Signed<()>)> {
        self.paused_only.iter().map(|(selector, hold)| (selector.resolve(hold, state), hold))
    }

    pub fn pinned<'a>(&'a self, state: &'a State) -> impl Iterator<Item = (Selected, &'a Signed<Pin>)> {
        self.pinned_only.iter().map(|(selector, hold)| (selector.resolve(hold, state), hold))
    }

    /// Only the pauses and pins, and enough of the commands for serials to go on rising and none to be obeyed twice.
    /// `None` if there are no holds.
    pub fn holds(&self) -> Option<Box<Self>> {
        let (approvals, log, taken) = Default::default();
        let holds = Self { approvals, log, taken, retry: None, promotion: None, ..self.clone() };
        (holds != Self::default()).then(|| {
            Box::new(Self { log: self.log.back().cloned().into_iter().collect(), taken: self.taken.clone(), ..holds })
        })
    }

    /// A destructive approval is the stronger word on the same commit, and takes the same right to give.
    pub fn approves(&self, commit: &CommitId) -> bool {
        self.approvals.iter().any(|approval| approval.what.commit == *commit)
    }

    /// A destructive approval is spent once it has been used, so it cannot cover a later return to the same commit.
    pub fn destructive_approvals<'a>(&'a self, state: &'a State) -> impl Iterator<Item = &'a Signed<Approval>> {
        self.approvals.iter().filter(|approval| approval.what.destructive && !state.spent.contains(&approval.serial))
    }

    /// Whether the destructive changes of one of these commits are approved.
    pub fn approves_destruction(&self, state: &State, commits: [&CommitId; 2]) -> bool {
        self.destructive_approvals(state).any(|approval| commits.contains(&&approval.what.commit))
    }

    /// The serials that can still matter.
    pub fn serials(&self) -> BTreeSet<Serial> {
        let pins = self.pin.iter().chain(self.pinned_only.values()).map(|pin| pin.serial);
        let approvals = self.approvals.iter().map(|approval| approval.serial);
        pins.chain(approvals).chain(self.promotion.as_ref().map(|it| it.serial)).chain(self.retry).collect()
    }
}

impl Command {
    /// The resources that it is for. Empty for the whole environment.
    pub fn only(&self) -> impl Iterator<Item = &ResourceKey> {
        let only = match self {
            Self::Pin { only, .. } | Self::Unpin { only } | Self::Pause { only } | Self::Resume { only } => Some(only),
            Self::Approve(_) | Self::Promote(_) | Self::Retry => None,
        };
        only.into_iter().flatten()
    }
}

/// Over the limit, drops the oldest entry of whoever has far more than a share, so that nobody can push the others' out.
/// All sessions of a role count as one first, since their names can be chosen.
fn push_fairly<T>(queue: &mut VecDeque<Signed<T>>, entry: Signed<T>, limit: usize) {
    queue.push_back(entry);
    if queue.len() <= limit {
        return;
    }
    let authors = queue.iter().map(|entry| entry.user_id.as_deref().unwrap_or(&entry.by)).collect_vec();
    let principals =
        authors.iter().map(|author| author.rsplit_once(':').map_or(*author, |(role, _)| role)).collect_vec();
    let (by_principal, by_author) = (principals.iter().counts(), authors.iter().counts());
    let excess = |count: Option<&usize>| count.copied().filter(|count| *count > limit / 10);
    let share = |(principal, author)| Reverse((excess(by_principal.get(principal)), excess(by_author.get(author))));
    if let Some(oldest) = principals.iter().zip(&authors).map(share).position_min() {
        queue.remove(oldest);
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, only) = match self {
            Self::Approve(Approval { commit, destructive: false }) => return write!(f, "approved {}", commit.short()),
            Self::Approve(Approval { commit, .. }) => {
                return write!(f, "approved {}, with its destructive changes", commit.short());
            }
            Self::Promote(promotion) => return write!(f, "promoted {}", promotion.commit.id.short()),
            Self::Retry => return f.write_str("asked for a retry"),
            Self::Pin { pin, only } if pin.rollback => (format!("rolled back to {}", pin.commit.id.short()), only),
            Self::Pin { pin, only } => (format!("pinned {}", pin.commit.id.short()), only),
            Self::Unpin { only } => ("unpinned".to_owned(), only),
            Self::Pause { only } => ("paused".to_owned(), only),
            Self::Resume { only } => ("resumed".to_owned(), only),
        };
        if only.is_empty() { f.write_str(&verb) } else { write!(f, "{verb} (only {})", only.iter().join(", ")) }
    }
}

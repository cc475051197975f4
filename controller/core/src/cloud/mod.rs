//! What can be asked of AWS and done to it, as data. The planner writes these, and the engine's ports carry them out.

mod bucket;
mod describe;
mod error;
mod function;
mod logs;
mod stack;
mod wiring;

use std::collections::{BTreeMap, BTreeSet};

pub use bucket::*;
pub use error::*;
pub use function::*;
pub use logs::*;
pub use stack::*;
pub use wiring::*;

use crate::model::{
    Architecture, Artifact, AsyncSettings, LayerSettings, Mapping, ParameterKind, ParameterSettings, Permission,
    Settings, Tags, Url,
};
use crate::{AliasName, CodeSha, MappingId, Place, RevisionId, Secret, Version};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Read {
    pub place: Place,
    pub query: Query,
}

/// Each has the [`Answer`] of the same name. What does not exist is `None` or empty there, never an error.
/// An alias of `None` means the unqualified function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    Function(Qualifier),
    Code(Qualifier),
    Alias(AliasName),
    Aliases,
    Statements(Option<AliasName>),
    /// Only the mappings that target exactly this alias, or the unqualified function.
    Mappings(Option<AliasName>),
    Url(Option<AliasName>),
    AsyncSettings(AliasName),
    Provisioned(AliasName),
    /// Everyone's, in this bucket of the function's region.
    Notifications(String),
    /// By its name, in the function's region.
    LogGroup(String),
    /// The layer's highest version number.
    NewestLayer,
    Layer(Version),
    /// Decrypted.
    Parameter,
    /// The versions that SSM keeps, decrypted. Only this has their descriptions and keys.
    ParameterHistory,
    ParameterTags,
    Secret,
    Stack(StackQuery),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Function(Option<Box<LiveFunction>>),
    Code(Option<LiveCode>),
    Alias(Option<Alias>),
    Aliases(Vec<Alias>),
    Statements(Vec<Statement>),
    Mappings(Vec<LiveMapping>),
    Url(Option<LiveUrl>),
    AsyncSettings(Option<AsyncSettings>),
    Provisioned(Option<Provisioned>),
    Notifications(Option<Vec<Notification>>),
    LogGroup(Option<LogGroup>),
    NewestLayer(Option<Version>),
    Layer(Option<LiveLayer>),
    Parameter(Option<LiveParameter>),
    ParameterHistory(BTreeMap<u64, ParameterSettings>),
    ParameterTags(Option<Tags>),
    Secret(Option<Secret>),
    Stack(StackAnswer),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub place: Place,
    pub action: Action,
}

/// One call to AWS each. The reply is [`Reply::Done`] unless another is named. Deleting what is gone succeeds.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
pub enum Action {
    /// Also publishes: [`Reply::Published`].
    CreateFunction {
        code: Artifact,
        settings: Box<Settings>,
        tags: Tags,
    },
    /// With `publish`: [`Reply::Published`].
    UpdateCode {
        code: Artifact,
        architecture: Architecture,
        publish: bool,
        revision: RevisionId,
    },
    /// Sets every setting but the architecture, and clears those that are not given.
    UpdateSettings {
        settings: Box<Settings>,
        revision: RevisionId,
    },
    /// [`Reply::Published`].
    PublishVersion {
        code: CodeSha,
        revision: RevisionId,
    },
    DeleteVersion(Version),
    DeleteFunction,
    TagFunction(Tags),
    UntagFunction(BTreeSet<String>),
    SetConcurrency(Option<u32>),
    /// [`Reply::Alias`].
    CreateAlias {
        alias: AliasName,
        version: Version,
    },
    /// [`Reply::Alias`].
    MoveAlias {
        alias: AliasName,
        version: Version,
        canary: Option<Canary>,
        revision: RevisionId,
    },
    /// Also clears its weights. [`Reply::Alias`].
    MoveAliasToLatest {
        alias: AliasName,
        revision: RevisionId,
    },
    DeleteAlias(AliasName),

    AddPermission {
        alias: AliasName,
        id: String,
        permission: Permission,
    },
    RemovePermission {
        alias: AliasName,
        id: String,
    },
    CreateMapping {
        alias: AliasName,
        mapping: Box<Mapping>,
    },
    /// Points it at the alias, sets every option that can change, and resets those that are not given.
    UpdateMapping {
        id: MappingId,
        alias: AliasName,
        mapping: Box<Mapping>,
    },
    /// Points it at the alias, or the unqualified function, and changes nothing else.
    RetargetMapping {
        id: MappingId,
        alias: Option<AliasName>,
    },
    DeleteMapping(MappingId),
    CreateUrl {
        alias: AliasName,
        url: Url,
    },
    UpdateUrl {
        alias: AliasName,
        url: Url,
    },
    DeleteUrl(AliasName),
    SetAsyncSettings {
        alias: AliasName,
        settings: Option<AsyncSettings>,
    },
    SetProvisioned {
        alias: AliasName,
        instances: Option<u32>,
    },
    /// Removes notifications to functions by their ids, adds or replaces others, and keeps the rest as they are then.
    EditNotifications {
        bucket: String,
        remove: BTreeSet<String>,
        add: Vec<Notification>,
    },
    /// Succeeds if it exists already.
    CreateLogGroup(String),
    SetRetention {
        group: String,
        days: Option<u32>,
    },

    /// [`Reply::Published`].
    PublishLayer {
        code: Artifact,
        settings: LayerSettings,
    },
    DeleteLayer(Version),

    /// [`ErrorKind::Conflict`] if the name is taken.
    CreateParameter {
        settings: ParameterSettings,
        tags: Tags,
    },
    /// [`Reply::Published`]. Version 1 means that it had been deleted, and is back without tags.
    UpdateParameter(ParameterSettings),
    DeleteParameter,
    TagParameter(Tags),
    UntagParameter(BTreeSet<String>),

    Stack(StackAction),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Done,
    Published(Version),
    Alias(Alias),
    Stack(StackReply),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveLayer {
    pub code: CodeSha,
    pub settings: LayerSettings,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveParameter {
    pub value: Secret,
    pub kind: ParameterKind,
    pub version: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AlarmState {
    Ok,
    Firing,
    InsufficientData,
}

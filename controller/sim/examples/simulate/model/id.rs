//! The resources that a project may have. Each is one kind, region and name in AWS, whatever its key.

use driftless_core::Kind;
use strum::VariantArray;

/// In the order of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Id {
    /// A stack with a queue, and perhaps a role and an export.
    Data,
    /// A stack that reads `data`.
    Monitor,
    /// A stack in another region that is retained.
    Vault,
    /// A stack that exists already, with a `NoEcho` parameter.
    Billing,
    Lib,
    /// A layer in another region that is retained.
    Tools,
    /// The function that checks invoke, and that others refer to.
    Api,
    Worker,
    Mailer,
    /// A function in another region.
    Abroad,
    Image,
    /// A function that is retained.
    Archive,
    /// A function that exists already, with an alias.
    Aliased,
    /// A function that exists already, with a mapping and no alias.
    Bare,
    /// A function of someone else's.
    Taken,
    Note,
    /// A parameter with the version of `api`.
    Pointer,
    /// A parameter in another region that is retained.
    Receipt,
    /// A `SecureString` that exists already.
    Password,
}

impl Id {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    pub fn functions() -> impl Iterator<Item = Self> {
        Self::all().filter(|id| id.kind() == Kind::Function)
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Data | Self::Monitor | Self::Vault | Self::Billing => Kind::Stack,
            Self::Lib | Self::Tools => Kind::Layer,
            Self::Note | Self::Pointer | Self::Receipt | Self::Password => Kind::Parameter,
            _ => Kind::Function,
        }
    }

    /// It is there before the first commit, and is adopted.
    pub fn is_legacy(self) -> bool {
        matches!(self, Self::Billing | Self::Aliased | Self::Bare | Self::Password)
    }

    pub fn is_retained(self) -> bool {
        matches!(self, Self::Vault | Self::Tools | Self::Archive | Self::Receipt)
    }

    pub fn is_abroad(self) -> bool {
        matches!(self, Self::Vault | Self::Tools | Self::Abroad | Self::Receipt)
    }

    pub fn outlives_git(self) -> bool {
        self.is_legacy() || self.is_retained()
    }

    /// Others refer to it, by a key that stays.
    pub fn is_producer(self) -> bool {
        matches!(self, Self::Data | Self::Lib | Self::Api)
    }

    /// The field that it may have under `ignore`, and that people then set by hand.
    pub fn hand_set_field(self) -> Option<&'static str> {
        match self {
            Self::Note | Self::Password => Some("value"),
            Self::Billing => Some("parameters.Password"),
            _ => (self.kind() == Kind::Function && self != Self::Taken).then_some("environment.PASSWORD"),
        }
    }

    pub fn name(self, project: &str, env: impl std::fmt::Display) -> String {
        format!("{}-{env}-{self}", if self.is_legacy() { "old" } else { project })
    }

    /// `None` for a stack of triggers.
    pub fn of(name: &str) -> Option<Self> {
        name.splitn(3, '-').nth(2)?.parse().ok()
    }
}

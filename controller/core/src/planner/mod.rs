//! Decides what to do next to each resource. Every function here returns data, and the engine carries it out.

mod compare;
mod context;
mod function;
mod ignore;
mod layer;
mod next;
mod node;
mod ownership;
mod parameter;
mod preview;
mod prune;
mod redact;
mod restore;
mod seen;
mod stack;
mod values;
mod verify;
mod wiring;

pub use compare::{Adoption, adoption, presume};
pub use context::*;
pub(crate) use function::holder;
pub use function::{
    Share, Traffic, alias_differs, coming_version, listing_differs, retreat, retreat_by_record, shift, traffic,
};
pub use ignore::Ignored;
pub use next::*;
pub use node::*;
pub use ownership::*;
pub use preview::*;
pub use prune::*;
pub use redact::Redactor;
pub use restore::*;
pub use seen::*;
pub(crate) use stack::{DETACHED, FUNCTION, Parting, Remote, mentions};
pub use stack::{
    Effect, ResourceChange, StackPreview, detect_stack_drift, early_stacks, estimate_stack, preview_stack,
};
pub use values::variables;
pub use verify::*;
pub(crate) use wiring::public_url_grants;
pub use wiring::{disconnect, revoke_permissions, withdrawn};

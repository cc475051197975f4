//! The engine's view of the outside. `driftless-aws` and `driftless-sim` each implement the AWS side.

mod clock;
mod cloud;
mod origin;
mod reporter;
mod storage;

pub use clock::*;
pub use cloud::*;
pub use origin::*;
pub use reporter::*;
pub use storage::*;

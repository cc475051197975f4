//! Git repositories, local and remote, as an [`Origin`](crate::ports::Origin).

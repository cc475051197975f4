//! Environments as Kubernetes resources.

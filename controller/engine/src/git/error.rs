use crate::ports::OriginError;

pub(super) type Result<T, E = OriginError> = std::result::Result<T, E>;

impl OriginError {
    pub(super) fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), hint: None }
    }

    /// For a caller that stops waiting, and goes by what it last knew.
    pub fn slow() -> Self {
        Self::new("the repository is slow to answer")
    }

    pub(super) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Says what was being done.
    pub(super) fn context(self, doing: impl std::fmt::Display) -> Self {
        Self { message: format!("{doing}: {}", self.message), ..self }
    }

    pub(super) fn sha256(repository: impl std::fmt::Display) -> Self {
        Self::new(format!("{repository} is a SHA-256 repository, which driftless does not read"))
            .with_hint("use a repository in git's default object format, SHA-1")
    }
}

impl From<git2::Error> for OriginError {
    fn from(error: git2::Error) -> Self {
        Self::new(error.message())
    }
}

impl From<std::io::Error> for OriginError {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}

/// Turns "not found" into `None`, and keeps every other failure.
pub(super) fn found<T>(result: Result<T, git2::Error>) -> Result<Option<T>, git2::Error> {
    use git2::ErrorCode::{NotFound, UnbornBranch};
    match result {
        Err(error) if matches!(error.code(), NotFound | UnbornBranch) => Ok(None),
        result => result.map(Some),
    }
}

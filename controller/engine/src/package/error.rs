use driftless_core::FileError;
use driftless_core::cloud::CloudError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PackageError {
    /// Every S3 URL and image that does not exist yet. A wait, not a failure.
    #[error("not built yet: {}", .0.join(", "))]
    NotBuilt(Vec<String>),
    /// The same source will be refused again.
    #[error("{path} {reason}")]
    Refused { path: String, reason: String, hint: String },
    #[error(transparent)]
    Cloud(#[from] CloudError),
    /// The repository or a temporary file could not be read or written.
    #[error("{0}")]
    Io(String),
}

impl PackageError {
    pub(super) fn refused(path: &str, reason: impl Into<String>, hint: &str) -> Self {
        Self::Refused { path: path.to_owned(), reason: reason.into(), hint: hint.to_owned() }
    }

    pub fn hint(&self) -> Option<String> {
        match self {
            Self::NotBuilt(_) => Some("`driftless artifacts --missing` lists what CI has to build".to_owned()),
            Self::Refused { hint, .. } => Some(hint.clone()),
            Self::Cloud(error) => error.hint(),
            Self::Io(_) => None,
        }
    }
}

impl From<FileError> for PackageError {
    fn from(error: FileError) -> Self {
        Self::Io(error.to_string())
    }
}

impl From<std::io::Error> for PackageError {
    fn from(error: std::io::Error) -> Self {
        Self::Io(format!("cannot build a package in {}: {error}", std::env::temp_dir().display()))
    }
}

impl From<zip::result::ZipError> for PackageError {
    fn from(error: zip::result::ZipError) -> Self {
        std::io::Error::from(error).into()
    }
}

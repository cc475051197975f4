/// A call that failed, sorted by what can be done about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{action} on {target}: {message}")]
pub struct CloudError {
    pub kind: ErrorKind,
    /// The IAM action, such as `lambda:UpdateAlias`.
    pub action: String,
    pub target: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ErrorKind {
    /// Refused for its rate. Nothing happened.
    Throttled,
    /// A 5xx, a time-out or a broken connection. A write may have happened.
    Unavailable,
    /// The resource is busy, or exists already.
    Conflict,
    /// A `RevisionId`, an ETag or a `CodeSha256` no longer matches.
    Stale,
    NotFound,
    /// Lambda cannot use the role: it is too new, or wrong.
    RoleUnusable,
    Denied,
    /// There are no credentials, or they are wrong or have expired.
    Credentials,
    /// AWS will refuse the same request again.
    Invalid,
}

impl CloudError {
    pub fn new(kind: ErrorKind, action: impl Into<String>, target: impl ToString, message: impl ToString) -> Self {
        Self { kind, action: action.into(), target: target.to_string(), message: message.to_string() }
    }

    /// Whether time alone may cure it.
    pub fn is_passing(&self) -> bool {
        matches!(self.kind, ErrorKind::Throttled | ErrorKind::Unavailable)
    }

    pub fn hint(&self) -> Option<String> {
        match self.kind {
            ErrorKind::Denied => {
                Some(format!("allow {} on {} for the role that driftless uses", self.action, self.target))
            }
            ErrorKind::Credentials => Some(
                "sign in again (`aws sso login`), or set AWS_PROFILE or AWS_ACCESS_KEY_ID and its secret".to_owned(),
            ),
            ErrorKind::RoleUnusable => Some("check that the role exists and trusts lambda.amazonaws.com".to_owned()),
            ErrorKind::Unavailable => Some("check the network and AWS_ENDPOINT_URL, then try again".to_owned()),
            _ => None,
        }
    }
}

//! CloudFormation.

mod convert;
mod read;
mod write;

use driftless_core::cloud::ErrorKind;
pub(crate) use read::read;
pub(crate) use write::write;

use crate::failure::Failure;

/// CloudFormation has one code for most faults, so the words must tell them apart.
async fn sorted<T, E: Into<Failure>>(sent: impl Future<Output = Result<T, E>>) -> Result<T, Failure> {
    sent.await.map_err(|error| {
        let failure = error.into();
        Failure { kind: kind_of(&failure.code, &failure.message).unwrap_or(failure.kind), ..failure }
    })
}

fn kind_of(code: &str, message: &str) -> Option<ErrorKind> {
    let is_about_stack = message.starts_with("Stack");
    match code {
        "ChangeSetNotFound" => Some(ErrorKind::NotFound),
        "InvalidChangeSetStatus" => Some(ErrorKind::Conflict),
        "ValidationError" if is_about_stack && message.contains("does not exist") => Some(ErrorKind::NotFound),
        "ValidationError" if message.contains("is not imported by any stack") => Some(ErrorKind::NotFound),
        "ValidationError" if is_about_stack && message.contains("_IN_PROGRESS") => Some(ErrorKind::Conflict),
        "ValidationError" if is_about_stack && message.contains("already exists") => Some(ErrorKind::Conflict),
        _ => None,
    }
}

/// Whether this is how CloudFormation says that there is nothing to do.
fn says_unchanged(message: &str) -> bool {
    message.contains("didn't contain changes") || message.contains("No updates are to be performed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_missing_stack_counts_as_missing() {
        let kind = |message| kind_of("ValidationError", message);
        assert_eq!(kind("Stack with id shop does not exist"), Some(ErrorKind::NotFound));
        assert_eq!(
            kind("Stack:shop is in UPDATE_IN_PROGRESS state and can not be updated."),
            Some(ErrorKind::Conflict)
        );
        assert_eq!(kind("Parameter value ami-1 for parameter name Image does not exist"), None);
        assert_eq!(kind("Stack:shop is in ROLLBACK_COMPLETE state and can not be updated."), None);
    }
}

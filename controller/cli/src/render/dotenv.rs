//! Variables as a file that a shell can source and dotenv libraries can read.

use std::collections::BTreeMap;

use driftless_core::Secret;

pub fn text(variables: &BTreeMap<String, Secret>) -> String {
    variables.iter().map(|(name, value)| format!("{name}={}\n", quote(value.expose()))).collect()
}

/// One pair of quotes at most: dotenv readers do not join quoted pieces, as a shell does.
fn quote(value: &str) -> String {
    if value.chars().all(|it| it.is_ascii_alphanumeric() || "_-.,:/@+=%".contains(it)) {
        value.to_owned()
    } else if !value.contains('\'') {
        format!("'{value}'")
    } else {
        let escaped =
            ['\\', '"', '$', '`'].iter().fold(value.to_owned(), |text, it| text.replace(*it, &format!("\\{it}")));
        format!("\"{escaped}\"")
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_reads_each_value_as_it_was() {
        for value in ["", "arn:aws:sqs/x", "two words", "$HOME `id` #", "it's \"$(id)\" \\ `id`", "a\nb", "~"] {
            let script = text(&[("VALUE".to_owned(), value.into())].into()) + "printf %s \"$VALUE\"";
            assert_eq!(Command::new("sh").args(["-c", &script]).output().unwrap().stdout, value.as_bytes());
        }
    }
}

//! Keeps the values of parameters and secrets out of what is shown: AWS's errors quote their input, and drift quotes AWS.

use std::collections::BTreeSet;

use itertools::Itertools as _;
use regex::Regex;

use super::values::{json_fields, json_text};
use crate::Secret;
use crate::field::Field;
use crate::model::{Body, Definition};
use crate::report::Drift;
use crate::state::Record;

/// Shorter values cannot be told from ordinary words and numbers in a message.
const SHORTEST: usize = 4;
const BLANK: &str = "(hidden)";
/// One character as JSON, Rust, Python, a URL or XML escapes it, also twice over.
const ESCAPE: &str = r"\\+(?:u\{[[:xdigit:]]+\}|u[[:xdigit:]]{4}|x[[:xdigit:]]{2}|[bfnrt\x22'/\\])|%(?:25)?[[:xdigit:]]{2}|&#?[[:alnum:]]+;";

/// Every value that has been read. None is ever taken out: an error may quote one that is no longer current.
#[derive(Debug, Default)]
pub struct Redactor(BTreeSet<Secret>);

impl Redactor {
    /// Also the parts that a field may get: the items of a list, the lines, and the fields of a JSON object.
    pub fn add(&mut self, value: &str) {
        let parts = [value].into_iter().chain(value.split(',')).chain(value.lines()).map(str::trim);
        self.0.extend(parts.filter(|part| part.len() >= SHORTEST).map(Secret::from));
        json_fields(value).into_values().map(json_text).for_each(|field| self.add(&field));
    }

    pub fn redact(&self, text: &str) -> String {
        let longest_first = self.0.iter().map(Secret::expose).sorted_by_key(|value| std::cmp::Reverse(value.len()));
        longest_first.fold(text.to_owned(), |text, value| {
            let text = text.replace(value, BLANK);
            match escaped(value, &text) {
                Some(pattern) => pattern.replace_all(&text, BLANK).into_owned(),
                None => text,
            }
        })
    }
}

/// Matches the value however it is escaped, if `text` may have it. No way of escaping changes letters and digits.
fn escaped(value: &str, text: &str) -> Option<Regex> {
    let is_special = |character: char| !character.is_ascii_alphanumeric();
    let words = value.split(is_special).filter(|word| !word.is_empty()).collect_vec();
    if !value.contains(is_special) || words.concat().len() < SHORTEST || !words.iter().all(|it| text.contains(it)) {
        return None;
    }
    // At either end, only as many characters as the value has there, so that the message keeps its own.
    let spelt = |character: char| {
        let plain = if character == ' ' { "[ +]".to_owned() } else { regex::escape(&character.to_string()) };
        format!("(?:(?:{ESCAPE}){{1,{}}}|{plain})?", character.len_utf8())
    };
    let is_plain = |character| !is_special(character);
    let [start, end] =
        [value.split(is_plain).next()?, value.rsplit(is_plain).next()?].map(|it| it.chars().map(spelt).join(""));
    Regex::new(&format!("{start}{}{end}", words.join(&format!("(?:{ESCAPE}|[^[:alnum:]])+")))).ok()
}

/// The fields that refer to a parameter or a secret. Variables are left out, since their values are never shown.
pub(super) fn secret_fields(definition: &Definition) -> impl Iterator<Item = Field> {
    let mut written = match &definition.body {
        Body::Function(it) => {
            [it.settings.written(), it.concurrency.written(), it.wiring.written()].into_iter().concat()
        }
        Body::Layer(layer) => layer.settings.written(),
        Body::Stack(stack) => stack.settings.written(),
        Body::Parameter(parameter) => parameter.settings.written(),
    };
    written.extend(
        definition.tags.written().into_iter().map(|(tag, text)| (Field::from("tags").child(tag.as_str()), text)),
    );
    written.retain(|field, text| {
        !Field::from("environment").covers(field) && ["${ssm", "${secret"].iter().any(|start| text.contains(start))
    });
    written.into_keys()
}

/// Hides what was found in a field that once had such a reference and has none now, as AWS may still hold the value.
pub(super) fn conceal(drift: &mut Drift, record: &Record, definition: &Definition) {
    let is_related = |field: &Field| field.covers(&drift.field) || drift.field.covers(field);
    if record.secret_fields.iter().any(is_related) && !secret_fields(definition).any(|field| is_related(&field)) {
        drift.found = drift.found.clone().hidden();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redact(value: &str, text: &str) -> String {
        let mut redactor = Redactor::default();
        redactor.add(value);
        redactor.redact(text)
    }

    #[test]
    fn a_value_is_blanked_however_it_is_escaped() {
        for form in [
            "hunter\"2\\ é/&",
            r#"hunter\"2\\ \u00e9\/\u0026"#,
            r#"hunter\\\"2\\\\ \\u00e9/\\u0026"#,
            "hunter%222%5C+%C3%A9%2F%26",
            "hunter&quot;2\\ &#233;&#x2F;&amp;",
        ] {
            assert_eq!(redact("hunter\"2\\ é/&", &format!("no alarm {form} here")), "no alarm (hidden) here", "{form}");
        }
    }

    #[test]
    fn the_parts_of_a_value_are_blanked_and_words_that_only_occur_in_it_are_not() {
        assert_eq!(redact("first, second", "no subnet second"), "no subnet (hidden)");
        assert_eq!(redact(r#"{"db": {"password": "hunter2"}, "api": 2.100}"#, "hunter2 2.100"), "(hidden) (hidden)");
        assert_eq!(redact("arn:aws:iam::1:role/app", "the role is not an arn"), "the role is not an arn");
    }
}

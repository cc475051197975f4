//! Values that stay in the live stack and out of git. Git's template has a placeholder for each.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;

use super::{Document, LARGEST_INLINE_TEMPLATE, Leaf, Unreadable};
use crate::Digest;

/// Stands for the value that the live template has in the same place.
pub const KEEP: &str = "{{driftless:keep}}";

/// A template with its placeholders filled.
#[derive(Debug, PartialEq, Eq)]
pub struct Filled {
    pub text: String,
    pub values: Vec<String>,
}

/// The template with a placeholder for each value that `is_private` picks, by its path and its text.
pub fn withhold(text: &str, is_private: impl Fn(&[&str], &str) -> bool) -> Result<String, Unreadable> {
    let mut edits = Vec::new();
    Document::parse_visiting(text, &mut |leaf| {
        if is_private(&Vec::from_iter(leaf.path.iter().map(String::as_str)), leaf.text) {
            edits.push((whole_span(text, &leaf), Value::from(KEEP).to_string()));
        }
    })?;
    Ok(splice(text, edits))
}

/// Takes each kept value from `live`. The error is the place of one that `live` lacks.
pub fn fill(text: &str, live: &str) -> Result<Filled, String> {
    fill_with(text, live, &[])
}

/// The same, with these values, each by its path, where `live` has none.
pub fn fill_with(text: &str, live: &str, others: &[(Vec<String>, String)]) -> Result<Filled, String> {
    let mut found = scalars(live).unwrap_or_default();
    for (path, value) in others {
        found.entry(Digest::of(path)).or_insert_with(|| (value.clone(), 0..0));
    }
    let json = |text: &str| text.parse::<Value>().ok();
    let is_json = json(text).is_some();
    let (mut edits, mut values) = (Vec::new(), Vec::new());
    for (placeholder, (value, span)) in placeholders(text, &found)? {
        // CloudFormation reads a bare `yes` or `1.10` otherwise than a quoted one.
        let spelt = live.get(span.clone()).unwrap_or_default();
        let is_bare = !span.is_empty()
            && spelt == value
            && value.chars().all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c));
        let stays_bare = is_bare && (!is_json || json(value).is_some());
        edits.push((placeholder, if stays_bare { value.clone() } else { Value::from(value.as_str()).to_string() }));
        values.push(value.clone());
    }
    // With the values in it, it must not go through the bucket.
    let text = splice(text, edits);
    let compact = json(&text).filter(|_| text.len() > LARGEST_INLINE_TEMPLATE).map(|it| it.to_string());
    Ok(Filled { text: compact.unwrap_or(text), values })
}

/// The paths of the values that `is_picked` picks, by their path and their text.
pub fn paths_of(text: &str, is_picked: impl Fn(&[&str], &str) -> bool) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    let parsed = Document::parse_visiting(text, &mut |leaf| {
        if is_picked(&Vec::from_iter(leaf.path.iter().map(String::as_str)), leaf.text) {
            paths.push(leaf.path.to_vec());
        }
    });
    if parsed.is_ok() { paths } else { Vec::new() }
}

/// A value, and all that spells it, quotes included.
type Scalar = (String, Range<usize>);

/// By a digest of the path, since a copy of each path can be far larger than the template.
fn scalars(text: &str) -> Result<HashMap<Digest, Scalar>, Unreadable> {
    let mut scalars = HashMap::new();
    Document::parse_visiting(text, &mut |leaf| {
        scalars.insert(Digest::of(&leaf.path), (leaf.text.to_owned(), whole_span(text, &leaf)));
    })?;
    Ok(scalars)
}

/// Each with its value, in the order of the text.
fn placeholders<'a>(text: &str, found: &'a HashMap<Digest, Scalar>) -> Result<Vec<(Range<usize>, &'a Scalar)>, String> {
    let (mut placeholders, mut missing) = (Vec::new(), None);
    Document::parse_visiting(text, &mut |leaf| {
        if leaf.text == KEEP && missing.is_none() {
            match found.get(&Digest::of(&leaf.path)) {
                Some(scalar) => placeholders.push((whole_span(text, &leaf), scalar)),
                None => missing = Some(leaf.path.join(".")),
            }
        }
    })
    .map_err(|why| why.to_string())?;
    missing.map_or(Ok(placeholders), Err)
}

/// The parser's span of a block leaves out its `|` or `>`, and takes in the blanks that follow it.
fn whole_span(text: &str, Leaf { span, is_block, .. }: &Leaf) -> Range<usize> {
    let header = text.get(..span.start).filter(|_| *is_block).and_then(|before| before.rfind(['|', '>']));
    let end = text.get(..span.end).map(|it| it.trim_end().len());
    header.zip(end).map_or(span.clone(), |(start, end)| start..end)
}

fn splice(text: &str, edits: impl IntoIterator<Item = (Range<usize>, String)>) -> String {
    let (mut spliced, mut copied) = (String::new(), 0);
    for (span, replacement) in edits {
        spliced.extend([text.get(copied..span.start).unwrap_or_default(), &replacement]);
        copied = span.end;
    }
    spliced + text.get(copied..).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const YAML: &str = "
# Größe
Private:
  Bare: yes
  Plain: a secret, é # Why.
  Quoted: 'secret: \"1\"'
  Empty: ''
  Flow: { Number: 1.10, List: [secret, secret] }
  Tagged: !Sub secret-${Name}
  Block: |
    secret >
      secret

  Folded: !Sub >-
    secret
    ${Name}
  Long: secret
    secret
Public: open
";

    fn withheld(text: &str) -> String {
        withhold(text, |path, _| path[0] == "Private").unwrap()
    }

    #[test]
    fn values_leave_a_template_and_come_back_however_they_are_spelt() {
        let json = format!("{:#}", *Document::parse_typed(YAML).unwrap());
        for live in [YAML, &json, &YAML.replace('\n', "\r\n")] {
            let text = withheld(live);
            assert!(!text.contains("secret") && text.contains("open"), "{text}");
            for live in [live, YAML] {
                let filled = fill(&text, live).unwrap();
                assert_eq!((Document::parse(&filled.text), filled.values.len()), (Document::parse(live), 11));
            }
        }
    }

    #[test]
    fn comments_and_bare_words_stay_as_they_are() {
        let text = fill(&withheld(YAML), YAML).unwrap().text;
        assert!(["# Größe", "# Why.", "Bare: yes", "Number: 1.10"].iter().all(|it| text.contains(it)), "{text}");
    }

    #[test]
    fn a_placeholder_that_would_be_sent_as_text_is_refused() {
        let nesting = "Resources: { A: { Type: AWS::CloudFormation::Stack, Properties: { TemplateURL: inner } } }";
        let files: crate::MemoryFiles =
            [("part", format!("A: a{KEEP}")), ("outer", nesting.to_owned()), ("inner", format!("A: '{KEEP}'"))]
                .into_iter()
                .collect();
        for path in ["part", "outer"] {
            assert!(crate::template::load(&files, path).unwrap_err()[0].message.starts_with(KEEP), "{path}");
        }
    }

    #[test]
    fn a_value_that_the_live_template_lacks_is_named_by_its_place() {
        assert_eq!(fill(&withheld("Private: { New: a }"), YAML), Err("Private.New".to_owned()));
    }
}

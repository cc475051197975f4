//! The `${…}` syntax, as driftless.yaml and releases have it.

use strum::VariantNames as _;

use super::tree::Value;
use crate::model::names;
use crate::{Attribute, Place, Reference, Region};

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Text(String),
    Live(Reference),
}

#[derive(Clone, Copy, Debug)]
pub enum Token<'a> {
    Text(&'a str),
    /// What stands between `${` and its `}`, which may hold further references.
    Reference(&'a str),
    Unclosed,
}

/// `$${` is a literal `${`, and `${$}` a literal `$`, for when one must come just before a reference.
pub fn tokens(mut rest: &str) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        let (token, length) = if rest.is_empty() {
            return None;
        } else if rest.starts_with("$${") {
            (Token::Text("${"), 3)
        } else if rest.starts_with("${$}") {
            (Token::Text("$"), 4)
        } else if rest.starts_with("${") {
            closing_brace(rest).map_or((Token::Unclosed, rest.len()), |end| (Token::Reference(&rest[2..end]), end + 1))
        } else {
            let end = rest.find("${").map_or(rest.len(), |next| next - usize::from(rest[..next].ends_with('$')));
            (Token::Text(&rest[..end]), end)
        };
        rest = &rest[length..];
        Some(token)
    })
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 0;
    text.bytes().position(|byte| {
        depth += i64::from(byte == b'{') - i64::from(byte == b'}');
        byte == b'}' && depth == 0
    })
}

/// Gathers parts, so that equal texts have equal parts however they were put together.
#[derive(Debug, Default)]
pub struct Parts(Vec<Part>);

impl Parts {
    pub fn text(&mut self, text: &str) {
        match self.0.last_mut() {
            Some(Part::Text(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.0.push(Part::Text(text.to_owned())),
        }
    }

    pub fn push(&mut self, part: &Part) {
        match part {
            Part::Text(text) => self.text(text),
            Part::Live(_) => self.0.push(part.clone()),
        }
    }

    pub fn finish(self) -> Value {
        match &self.0[..] {
            [] => Value::Text("".into()),
            [Part::Text(text)] => Value::Text(text.as_str().into()),
            _ => Value::Live(self.0.into()),
        }
    }
}

/// `source(region):argument`, where only the source is always there.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub source: &'a str,
    pub region: Option<&'a str>,
    pub argument: Option<&'a str>,
}

impl<'a> Call<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (head, argument) = text.split_once(':').map_or((text, None), |(head, rest)| (head, Some(rest.trim())));
        let head = head.trim();
        match head.strip_suffix(')').and_then(|head| head.split_once('(')) {
            Some((source, region)) => Self { source, region: Some(region.trim()), argument },
            None => Self { source: head, region: None, argument },
        }
    }

    /// `None` if the source is not a live one. An error says how such a reference is written.
    pub fn live(&self, home: Option<&Region>) -> Option<Result<Reference, String>> {
        let argument = self.argument.filter(|argument| !argument.contains(['{', '}'])).unwrap_or_default();
        let dotted = argument.split_once('.').filter(|(key, field)| !key.is_empty() && names::is_logical_id(field));
        let own = |reference: Option<Reference>| reference.filter(|_| self.region.is_none());
        let (reference, form) = match self.source {
            "stack" => (
                own(dotted.map(|(key, output)| Reference::Stack { key: key.into(), output: output.to_owned() })),
                "${stack:key.Output}".to_owned(),
            ),
            "http" => (
                own(matches!(argument, "url" | "id")
                    .then(|| Reference::Stack { key: crate::triggers::API.into(), output: argument.to_owned() })),
                "${http:url} or ${http:id}".to_owned(),
            ),
            "layer" => {
                (own((!argument.is_empty()).then(|| Reference::Layer(argument.into()))), "${layer:key}".to_owned())
            }
            "function" => (
                own(dotted.and_then(|(key, attribute)| {
                    Some(Reference::Function { key: key.into(), attribute: attribute.parse().ok()? })
                })),
                format!("${{function:key.X}}, where X is one of name, {}", Attribute::VARIANTS.join(", ")),
            ),
            "cf" => (
                dotted.filter(|(name, _)| names::is_stack(name)).and_then(|(name, output)| {
                    Some(Reference::ForeignStack { stack: self.place(name, home)?, output: output.to_owned() })
                }),
                "${cf:StackName.Output} or ${cf(us-east-1):StackName.Output}".to_owned(),
            ),
            "ssm" => (
                self.place(argument, home)
                    .filter(|_| argument.starts_with("arn:") || names::is_parameter_path(argument))
                    .map(Reference::Parameter),
                "${ssm:/path} or ${ssm(us-east-1):/path}".to_owned(),
            ),
            "secret" => {
                let (id, field) = argument.split_once('#').map_or((argument, None), |(id, field)| (id, Some(field)));
                let id = self.place(id, home).filter(|_| !id.contains(char::is_whitespace) && field != Some(""));
                (
                    id.map(|id| Reference::Secret { id, field: field.map(str::to_owned) }),
                    "${secret:id}, ${secret:id#field} or ${secret(us-east-1):id}".to_owned(),
                )
            }
            _ => return None,
        };
        Some(reference.ok_or(form))
    }

    fn place(&self, name: &str, home: Option<&Region>) -> Option<Place> {
        let region = match self.region.or_else(|| Some(names::Arn::parse(name)?.region)) {
            Some(region) => names::is_region(region).then(|| region.into())?,
            None => home?.clone(),
        };
        (!name.is_empty()).then(|| Place { region, name: name.to_owned() })
    }
}

pub fn escape(text: &str) -> String {
    text.replace("${", "$${")
}

pub fn write(parts: &[Part]) -> String {
    let mut written = String::new();
    for part in parts {
        match part {
            Part::Text(text) => written.push_str(&escape(text)),
            Part::Live(reference) => {
                let dollars = written.split_off(written.trim_end_matches('$').len());
                written.push_str(&"${$}".repeat(dollars.len()));
                written.push_str(&with_region(reference));
            }
        }
    }
    written
}

fn with_region(reference: &Reference) -> String {
    match reference {
        Reference::ForeignStack { stack: place, .. }
        | Reference::Parameter(place)
        | Reference::Secret { id: place, .. } => {
            reference.to_string().replacen(':', &format!("({}):", place.region), 1)
        }
        Reference::Stack { .. } | Reference::Layer(_) | Reference::Function { .. } => reference.to_string(),
    }
}

/// The inverse of [`write`] and [`escape`].
pub fn read(text: &str) -> Result<Value, String> {
    let mut parts = Parts::default();
    for token in tokens(text) {
        match token {
            Token::Text(text) => parts.text(text),
            Token::Reference(call) => match Call::parse(call).live(None) {
                Some(Ok(reference)) => parts.push(&Part::Live(reference)),
                _ => return Err(format!("${{{call}}} is not a reference to a live value")),
            },
            Token::Unclosed => return Err("a reference is not closed".to_owned()),
        }
    }
    Ok(parts.finish())
}

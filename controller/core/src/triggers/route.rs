//! A method and a path, as API Gateway's HTTP APIs take them.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;

use crate::model::names::is_word;

const METHODS: [&str; 8] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "ANY"];
const FALLBACK: &str = "$default";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Route<'a> {
    /// Takes what no other route does.
    Fallback,
    Path {
        method: &'static str,
        segments: Vec<&'a str>,
    },
}

impl<'a> Route<'a> {
    /// An error says how to write it.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let (method, path) = match text.split_whitespace().collect_vec()[..] {
            [FALLBACK] => return Ok(Self::Fallback),
            [method, path] => (method, path),
            [path] if path.starts_with('/') => return Err(format!("put a method first, as in `GET {path}`")),
            _ => return Err("write a method and a path, as in `GET /orders/{id}`".to_owned()),
        };
        let known = METHODS.into_iter().find(|known| known.eq_ignore_ascii_case(method));
        let method = known.ok_or_else(|| format!("the methods are {}", METHODS.join(", ")))?;
        let segments = match path.strip_prefix('/').ok_or_else(|| format!("write `{method} /{path}`"))? {
            "" => Vec::new(),
            path => path.split('/').collect(),
        };
        let mut names = BTreeSet::new();
        for (index, segment) in segments.iter().enumerate() {
            let fault = match parameter(segment) {
                None if segment.is_empty() => "leave out a `/` that ends the path or follows another",
                None if segment.starts_with(':') => "write a path parameter as {name}",
                None if segment.contains('*') => "write {proxy+} for the rest of the path",
                None if is_word(segment, "._~:-", 512) => continue,
                None => "a part of the path is letters, digits and `._~:-`, or a whole {name}",
                Some((_, true)) if index + 1 < segments.len() => "{name+} takes the rest of the path, so it comes last",
                Some((name, _)) if !is_word(name, "._-", 128) => "a parameter's name is letters, digits and `._-`",
                Some((name, _)) if !names.insert(name) => "give each parameter its own name",
                Some(_) => continue,
            };
            return Err(fault.to_owned());
        }
        Ok(Self::Path { method, segments })
    }

    /// Without the names of parameters. API Gateway refuses two routes of one shape.
    pub fn shape(&self) -> String {
        self.spelled(|method, path| format!("{method} /{path}"), |is_greedy| if is_greedy { "{+}" } else { "{}" })
    }

    /// What follows the stage in the ARNs of its requests.
    pub fn arn_pattern(&self) -> String {
        self.spelled(|method, path| format!("{}/{path}", if method == "ANY" { "*" } else { method }), |_| "*")
    }

    fn spelled(&self, join: impl Fn(&str, String) -> String, blank: impl Fn(bool) -> &'static str) -> String {
        let Self::Path { method, segments } = self else { return FALLBACK.to_owned() };
        let segment = |segment: &&'a str| parameter(segment).map_or(*segment, |(_, is_greedy)| blank(is_greedy));
        join(method, segments.iter().map(segment).join("/"))
    }
}

/// The name in `{name}` or `{name+}`, and whether it has the `+`.
fn parameter(segment: &str) -> Option<(&str, bool)> {
    let name = segment.strip_prefix('{')?.strip_suffix('}')?;
    Some(name.strip_suffix('+').map_or((name, false), |name| (name, true)))
}

impl fmt::Display for Route<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fallback => f.write_str(FALLBACK),
            Self::Path { method, segments } => write!(f, "{method} /{}", segments.join("/")),
        }
    }
}

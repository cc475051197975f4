//! Where a repository is, as a user writes it.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use driftless_core::Secret;
use percent_encoding::percent_decode_str;
use url::Url;

use super::error::Result;
use crate::ports::OriginError;

/// Neither `Display` nor `Debug` shows a password or a token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Path(PathBuf),
    Remote(Address),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// As it was written, which is what `insteadOf` matches.
    pub(super) text: Secret,
    pub(super) scheme: Scheme,
    /// Over HTTP, often a token.
    pub(super) user: Option<Secret>,
    pub(super) password: Option<Secret>,
    pub(super) host: String,
    pub(super) port: Option<u16>,
    pub(super) path: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Scheme {
    Https,
    Http,
    Git,
    #[strum(to_string = "ssh", serialize = "git+ssh", serialize = "ssh+git")]
    Ssh,
    /// SSH, written `host:path`. The path may be relative to the user's home.
    #[strum(serialize = "scp-style")]
    Scp,
}

impl Location {
    /// As git reads it: a URL, `[user@]host:path` when no slash comes before the colon, or else a path.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.is_empty() {
            return Err(OriginError::new("the repository's location is empty").with_hint("give a path or a URL"));
        }
        if text.contains("://") {
            return Self::parse_url(text);
        }
        // The colons of an IPv6 address stand in brackets.
        let colon = text.find("]:").map(|bracket| bracket + 1).or_else(|| text.find(':'));
        match colon.map(|at| (&text[..at], &text[at + 1..])) {
            Some((login, path)) if !login.is_empty() && !login.contains('/') => Self::parse_scp(text, login, path),
            _ => Ok(Self::Path(text.into())),
        }
    }

    fn parse_url(text: &str) -> Result<Self> {
        let url = Url::parse(text).map_err(malformed)?;
        if url.scheme() == "file" {
            return url.to_file_path().map(Self::Path).map_err(|()| malformed("a file URL takes no host"));
        }
        let scheme = url.scheme().parse().map_err(|_| {
            OriginError::new(format!("cannot fetch a repository over {}://", url.scheme()))
                .with_hint("use https://, ssh://, git:// or a path")
        })?;
        if url.query().is_some() || url.fragment().is_some() {
            return Err(malformed("it has a `?` or a `#`"));
        }
        if has_stray_at(url.path()) {
            return Err(malformed("it has an `@` after a `/`"));
        }
        let decode = |part: &str| Secret::from(&*percent_decode_str(part).decode_utf8_lossy());
        Ok(Self::Remote(Address {
            text: text.into(),
            scheme,
            user: Some(url.username()).filter(|user| !user.is_empty()).map(decode),
            password: url.password().map(decode),
            host: url.host_str().ok_or_else(|| malformed("it has no host"))?.to_owned(),
            port: url.port(),
            path: url.path().to_owned(),
        }))
    }

    fn parse_scp(text: &str, login: &str, path: &str) -> Result<Self> {
        if has_stray_at(path) {
            return Err(malformed("a password needs a URL that starts with https:// or ssh://"));
        }
        let (user, host) = login.rsplit_once('@').map_or((None, login), |(user, host)| (Some(user.into()), host));
        Ok(Self::Remote(Address {
            text: text.into(),
            scheme: Scheme::Scp,
            user,
            password: None,
            host: host.to_owned(),
            port: None,
            path: path.to_owned(),
        }))
    }
}

/// The sign of a password that has spilled into the path, from where it would be printed.
fn has_stray_at(path: &str) -> bool {
    path.split('/').any(|segment| segment.rfind('@').is_some_and(|at| at > 0))
}

/// Does not quote the text: there is no telling which part of it is the password.
fn malformed(reason: impl fmt::Display) -> OriginError {
    OriginError::new(format!("the repository's URL is not valid: {reason}"))
        .with_hint("percent-encode `/`, `?`, `#` and `@` in a user name, a password or a path")
}

impl Address {
    /// A name or an address, without brackets.
    pub fn host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub fn is_http(&self) -> bool {
        matches!(self.scheme, Scheme::Https | Scheme::Http)
    }

    pub(super) fn is_ssh(&self) -> bool {
        matches!(self.scheme, Scheme::Ssh | Scheme::Scp)
    }
}

impl FromStr for Location {
    type Err = OriginError;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Remote(address) => address.fmt(f),
        }
    }
}

/// The address without its credentials, in a form that libgit2 connects to.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scheme, host, path, .. } = self;
        let user = self.user.as_ref().filter(|_| self.is_ssh());
        let user = user.map(|user| format!("{}@", user.expose())).unwrap_or_default();
        match (scheme, self.port) {
            (Scheme::Scp, None) => write!(f, "{user}{host}:{path}"),
            (Scheme::Scp, Some(port)) => write!(f, "[{user}{host}:{port}]:{path}"),
            (_, None) => write!(f, "{scheme}://{user}{host}{path}"),
            (_, Some(port)) => write!(f, "{scheme}://{user}{host}:{port}{path}"),
        }
    }
}

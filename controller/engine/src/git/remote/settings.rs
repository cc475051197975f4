//! Git's configuration, as it applies to one address.

use std::path::PathBuf;

use git2::Config;
use url::Url;

use crate::git::error::Result;
use crate::git::location::{Address, Location};
use crate::ports::OriginError;

/// Applies the longest matching `url.<base>.insteadOf`.
pub(in crate::git) fn rewrite(config: &Config, url: &str) -> Result<Location> {
    let rules = entries(config, r"^url\..*\.insteadof$")?;
    let rule = rules.iter().filter(|rule| url.starts_with(&rule.value)).max_by_key(|rule| rule.value.len());
    Location::parse(&rule.map_or_else(|| url.to_owned(), |rule| url.replacen(&rule.value, &rule.scope, 1)))
}

/// `section.scope.name = value`, where the scope may be empty.
struct Entry {
    section: String,
    scope: String,
    name: String,
    value: String,
}

/// In the order in which git reads them.
fn entries(config: &Config, pattern: &str) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    config.entries(Some(pattern))?.for_each(|entry| {
        let key = String::from_utf8_lossy(entry.name_bytes());
        let Some((section, rest)) = key.split_once('.') else { return };
        let (scope, name) = rest.rsplit_once('.').unwrap_or(("", rest));
        let value = String::from_utf8_lossy(if entry.has_value() { entry.value_bytes() } else { b"true" }).into_owned();
        entries.push(Entry { section: section.into(), scope: scope.into(), name: name.into(), value });
    })?;
    Ok(entries)
}

/// The `http` and `credential` settings. Their names are in lower case.
pub(super) struct Settings(Vec<Entry>);

impl Settings {
    pub fn new(config: &Config, address: &Address) -> Result<Self> {
        let mut entries = entries(config, r"^(http|credential)\.")?;
        let url = Url::parse(&address.to_string()).ok().filter(|_| !address.is_ssh());
        entries.retain(|entry| url.as_ref().is_some_and(|url| entry.scope.is_empty() || covers(&entry.scope, url)));
        Ok(Self(entries))
    }

    fn named(&self, section: &str, name: &str) -> impl Iterator<Item = &Entry> {
        self.0.iter().filter(move |entry| entry.section == section && entry.name == name)
    }

    /// The narrowest scope wins, and of equal ones the last.
    pub fn value(&self, section: &str, name: &str) -> Option<String> {
        self.named(section, name).max_by_key(|entry| entry.scope.len()).map(|entry| entry.value.clone())
    }

    /// A setting that adds up. An empty value clears those before it.
    pub fn list(&self, section: &str, name: &str) -> Vec<String> {
        let values: Vec<_> = self.named(section, name).map(|entry| entry.value.clone()).collect();
        values.rsplit(String::is_empty).next().unwrap_or_default().to_vec()
    }

    /// Files and directories. libgit2 has one list for the whole process, so where that `is_shared` by several
    /// repositories, an authority cannot be for one alone.
    pub fn certificate_authorities(&self, is_shared: bool) -> Result<impl Iterator<Item = PathBuf>> {
        let names = [("GIT_SSL_CAINFO", "sslcainfo"), ("GIT_SSL_CAPATH", "sslcapath")];
        let in_force = names.iter().filter(|(variable, _)| is_shared && std::env::var(variable).is_err());
        let mut entries = in_force.flat_map(|(_, name)| self.named("http", name));
        if let Some(Entry { name, .. }) = entries.find(|entry| !entry.scope.is_empty()) {
            return Err(OriginError::new(format!(
                "`http.<url>.{name}` would apply to every repository of this process"
            ))
            .with_hint(format!("if that is intended, set `http.{name}` in its place")));
        }
        let paths = names.map(|(variable, name)| std::env::var(variable).ok().or_else(|| self.value("http", name)));
        Ok(paths.into_iter().flatten().filter(|path| !path.is_empty()).map(|path| expand_home(&path)))
    }
}

pub(super) fn expand_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// The same scheme, host and port, where `*` stands for one label of the host, and a path at or above the URL's.
fn covers(scope: &str, url: &Url) -> bool {
    let scope = if scope.contains("://") { scope.to_owned() } else { format!("{}://{scope}", url.scheme()) };
    let Ok(scope) = Url::parse(&scope) else { return false };
    let [wanted, actual] = [&scope, url].map(|url| url.host_str().unwrap_or_default().split('.').collect::<Vec<_>>());
    let below = url.path().strip_prefix(scope.path().trim_end_matches('/'));
    (scope.scheme(), scope.port(), wanted.len()) == (url.scheme(), url.port(), actual.len())
        && wanted.iter().zip(&actual).all(|(wanted, actual)| wanted == actual || *wanted == "*")
        && below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scoped_setting_reaches_its_own_host_and_path_only() {
        let url = Url::parse("https://git.example.com/team/shop.git").unwrap();
        for scope in ["https://git.example.com", "https://*.example.com:443/team/", "git.example.com/team/shop.git"] {
            assert!(covers(scope, &url), "{scope}");
        }
        let others = ["http://git.example.com", "https://git.example.com:8443", "https://git.example", "https://*.com"];
        for scope in others.into_iter().chain(["https://git.example.com/te"]) {
            assert!(!covers(scope, &url), "{scope}");
        }
    }
}

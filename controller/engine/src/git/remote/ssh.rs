//! The user's SSH settings.

use std::collections::VecDeque;
use std::{env, fs, io};

use itertools::Itertools;
use ssh2_config::{HostParams, ParseRule, SshConfig};

use super::known_hosts::KnownHosts;
use super::login::Offer;
use super::settings::expand_home;
use crate::git::error::Result;
use crate::git::location::Address;
use crate::ports::OriginError;

const DEFAULT_KEYS: [&str; 3] = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"];

/// Fills in the address from ~/.ssh/config, and finds the keys to offer and the hosts to trust.
pub(super) fn configure(address: &mut Address) -> Result<(VecDeque<Offer>, KnownHosts)> {
    let params = read_config(&address.host)?;
    let other = |name: &str| params.unsupported_fields.get(name);
    let is_set = |values: &Vec<String>| values != &["none"];
    if params.proxy_jump.as_ref().is_some_and(is_set) || other("proxycommand").is_some_and(is_set) {
        return Err(OriginError::new(
            "~/.ssh/config gives this host a ProxyJump or ProxyCommand, which is not supported",
        )
        .with_hint("use HTTPS, or clone with git and give the path"));
    }
    if let Some(name) = &params.host_name {
        address.host = name.replace("%h", &address.host);
    }
    address.port = address.port.or(params.port);
    let user = params.user.clone().or_else(|| env::var("USER").ok()).unwrap_or_else(|| "git".to_owned());
    let user = address.user.get_or_insert(user.into()).expose();
    let expand = |path: &str| {
        expand_home(&path.trim_matches('"').replace("%d", "~").replace("%h", &address.host).replace("%r", user))
    };

    let named = params.identity_file.iter().flatten().map(|file| expand(&file.to_string_lossy())).collect_vec();
    let defaults = if named.is_empty() { DEFAULT_KEYS.map(expand_home).to_vec() } else { Vec::new() };
    let keys = |files: Vec<std::path::PathBuf>| files.into_iter().filter(|file| file.is_file()).map(Offer::KeyFile);
    // Named keys go first: a forge accepts any key that it knows, and only then finds that it has no access.
    let mut offers: VecDeque<_> = keys(named).collect();
    offers.extend(env::var_os("SSH_AUTH_SOCK").filter(|socket| !socket.is_empty()).map(|_| Offer::Agent));
    offers.extend(keys(defaults));

    let own = other("userknownhostsfile").cloned().unwrap_or_else(|| vec!["~/.ssh/known_hosts".to_owned()]);
    let files = own.iter().map(|file| expand(file)).chain(["/etc/ssh/ssh_known_hosts".into()]);
    Ok((offers, KnownHosts::read(&files.collect_vec())))
}

fn read_config(host: &str) -> Result<HostParams> {
    let path = expand_home("~/.ssh/config");
    let unreadable = |error: &dyn std::fmt::Display| OriginError::new(format!("{}: {error}", path.display()));
    let text = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        text => text.map_err(|error| unreadable(&error))?,
    };
    // The parser does not know `Match`, and would give such a block's settings to the `Host` above it.
    let is_match = |line: &str| line.split_whitespace().next().is_some_and(|word| word.eq_ignore_ascii_case("match"));
    let text =
        String::from_utf8_lossy(&text).lines().map(|line| if is_match(line) { "Host !*" } else { line }).join("\n");
    let rules = ParseRule::ALLOW_UNKNOWN_FIELDS | ParseRule::ALLOW_UNSUPPORTED_FIELDS;
    Ok(SshConfig::default().parse(&mut text.as_bytes(), rules).map_err(|error| unreadable(&error))?.query(host))
}

//! Checks a server's key against OpenSSH's known_hosts.
//!
//! libgit2's own check reads one fixed file, passes over wildcards and revocations, and cannot tell a new host from one
//! whose key has changed.

use std::path::PathBuf;

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use driftless_core::Digest;
use hmac::{Hmac, KeyInit, Mac};
use itertools::Itertools;
use wildmatch::WildMatch;

use crate::git::error::Result;
use crate::ports::OriginError;

#[derive(Default)]
pub(super) struct KnownHosts {
    text: String,
    /// Where to add a host.
    place: String,
}

impl KnownHosts {
    pub fn given(text: &str) -> Self {
        Self { text: text.to_owned(), place: "the given known_hosts".to_owned() }
    }

    /// A file that cannot be read vouches for nobody.
    pub fn read(files: &[PathBuf]) -> Self {
        let contents = files.iter().filter_map(|file| std::fs::read(file).ok());
        Self {
            text: contents.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).join("\n"),
            place: files.first().map(|file| file.display().to_string()).unwrap_or_default(),
        }
    }

    pub fn check(&self, host: &str, port: Option<u16>, key: &[u8]) -> Result<()> {
        let (host, port) = (host.trim_matches(['[', ']']).to_lowercase(), port.unwrap_or(22));
        let name = if port == 22 { host.clone() } else { format!("[{host}]:{port}") };
        let (mut known, mut revoked) = (Vec::new(), Vec::new());
        for line in self.text.lines() {
            let (list, hosts, key) = match line.split_whitespace().collect_vec()[..] {
                ["@revoked", hosts, _, key, ..] => (&mut revoked, hosts, key),
                [hosts, _, key, ..] if !hosts.starts_with(['#', '@']) => (&mut known, hosts, key),
                _ => continue,
            };
            list.extend(STANDARD.decode(key).ok().filter(|_| names(hosts, &name)));
        }
        let is_offered = |other: &Vec<u8>| other == key;
        let (kind, place) = (kind_of(key), &self.place);
        let offered = format!("{kind} SHA256:{}", STANDARD_NO_PAD.encode(Digest::of_bytes(key).0));
        let add = format!("check that fingerprint, then add the output of `ssh-keyscan -p {port} {host}` to {place}");
        let (message, hint) = if revoked.iter().any(is_offered) {
            (format!("the host key of {name} is revoked ({offered})"), "ask who runs the server".to_owned())
        } else if known.iter().any(is_offered) {
            return Ok(());
        } else if known.iter().any(|other| kind_of(other) == kind) {
            let hint = format!("someone may be in between; if the change is genuine, replace its line in {place}");
            (format!("the host key of {name} has changed, to {offered}"), hint)
        } else if known.is_empty() {
            (format!("{name} is not a known host ({offered})"), add)
        } else {
            (format!("{name} is known, but not by the type of key that it offered ({offered})"), add)
        };
        Err(OriginError::new(message).with_hint(hint))
    }
}

/// Whether a line's first field names the host: hashed, or by a list of patterns.
fn names(hosts: &str, name: &str) -> bool {
    if let Some((salt, hash)) = hosts.strip_prefix("|1|").and_then(|hashed| hashed.split_once('|')) {
        let (Ok(salt), Ok(hash)) = (STANDARD.decode(salt), STANDARD.decode(hash)) else { return false };
        return Hmac::<sha1::Sha1>::new_from_slice(&salt)
            .is_ok_and(|mac| mac.chain_update(name).verify_slice(&hash).is_ok());
    }
    let matches = |pattern: &str| WildMatch::new_case_insensitive(pattern).matches(name);
    hosts.split(',').any(matches) && !hosts.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(matches)
}

/// A key starts with the name of its type, after that name's length.
fn kind_of(key: &[u8]) -> String {
    let name = key.split_first_chunk().and_then(|(length, rest)| rest.get(..u32::from_be_bytes(*length) as usize));
    name.unwrap_or_default().escape_ascii().to_string()
}

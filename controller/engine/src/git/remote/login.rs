//! Who the server is, and who we are, for one connection.

use std::collections::VecDeque;
use std::path::PathBuf;

use driftless_core::Secret;
use git2::{Cred, CredentialType, ErrorClass};

use super::known_hosts::KnownHosts;
use super::settings::Settings;
use super::{Credentials, helper, netrc, ssh};
use crate::git::error::Result;
use crate::git::location::Address;
use crate::ports::OriginError;

pub(super) enum Offer {
    Password { user: Secret, password: Secret },
    Netrc,
    Helpers,
    Agent,
    KeyFile(PathBuf),
    Key { private_key: Secret, passphrase: Option<Secret> },
}

pub(super) struct Login<'a> {
    /// After ~/.ssh/config.
    address: Address,
    settings: &'a Settings,
    known_hosts: KnownHosts,
    /// Each is made once, so that a server that refuses them all is not asked for ever.
    offers: VecDeque<Offer>,
    /// What has been offered, in words.
    tried: Vec<String>,
    offered_on_this_connection: bool,
    refusal: Option<OriginError>,
}

impl<'a> Login<'a> {
    pub fn new(address: &Address, credentials: Option<&Credentials>, settings: &'a Settings) -> Result<Self> {
        let mut address = address.clone();
        let mut known_hosts = KnownHosts::default();
        let mut offers = VecDeque::new();
        let password =
            |user: &Secret, password: &Secret| Offer::Password { user: user.clone(), password: password.clone() };
        match (credentials, address.is_ssh()) {
            (Some(Credentials::Password { user, password: secret }), false) => {
                offers.push_back(password(&user.as_str().into(), secret));
            }
            (Some(Credentials::Key { private_key, passphrase, known_hosts: text }), true) => {
                address.user.get_or_insert_with(|| "git".into());
                known_hosts = KnownHosts::given(text);
                offers.push_back(Offer::Key { private_key: private_key.clone(), passphrase: passphrase.clone() });
            }
            (Some(Credentials::Anonymous), false) => {
                let secret = address.password.clone().unwrap_or_default();
                offers.extend(address.user.iter().map(|user| password(user, &secret)));
            }
            (Some(_), true) => return Err(OriginError::new("SSH needs a key and known hosts, not a password")),
            (Some(_), false) => return Err(OriginError::new("an SSH key needs an SSH address")),
            (None, true) => {
                (offers, known_hosts) = ssh::configure(&mut address)?;
                offers.extend(address.user.iter().zip(&address.password).map(|(user, secret)| password(user, secret)));
            }
            (None, false) => match (&address.user, &address.password) {
                (user, Some(secret)) => offers.push_back(password(&user.clone().unwrap_or_default(), secret)),
                // A user with no password may be a token.
                (Some(user), None) => offers.extend([Offer::Netrc, Offer::Helpers, password(user, &Secret::default())]),
                (None, None) => offers.extend([Offer::Netrc, Offer::Helpers]),
            },
        }
        Ok(Self {
            address,
            settings,
            known_hosts,
            offers,
            tried: Vec::new(),
            offered_on_this_connection: false,
            refusal: None,
        })
    }

    /// Holds no credentials, so libgit2 can neither store nor print them.
    pub fn url(&self) -> String {
        self.address.to_string()
    }

    pub fn check_host(&mut self, key: Option<&[u8]>) -> Result<(), git2::Error> {
        let checked = self.known_hosts.check(&self.address.host, self.address.port, key.unwrap_or_default());
        checked.map_err(|refusal| self.refuse(refusal))
    }

    pub fn next_credential(&mut self, allowed: CredentialType) -> Result<Cred, git2::Error> {
        let user = self.address.user.clone().unwrap_or_default();
        let user = user.expose();
        let (takes_password, takes_key) = (allowed.is_user_pass_plaintext(), allowed.is_ssh_key());
        while let Some(offer) = self.offers.pop_front() {
            let (name, credential) = match offer {
                Offer::Password { user, password } if takes_password => (
                    "the given password or token".to_owned(),
                    Cred::userpass_plaintext(user.expose(), password.expose()),
                ),
                Offer::Netrc if takes_password => {
                    let Some((user, password)) = netrc::find(&self.address) else { continue };
                    ("the password in ~/.netrc".to_owned(), Cred::userpass_plaintext(user.expose(), password.expose()))
                }
                Offer::Helpers if takes_password => {
                    let Some((user, password)) = helper::ask(self.settings, &self.address) else { continue };
                    ("the credential helper's password".to_owned(), Cred::userpass_plaintext(&user, &password))
                }
                Offer::Agent if takes_key => ("ssh-agent".to_owned(), Cred::ssh_key_from_agent(user)),
                Offer::KeyFile(file) if takes_key => {
                    (file.display().to_string(), Cred::ssh_key(user, None, &file, None))
                }
                Offer::Key { private_key, passphrase } if takes_key => {
                    let passphrase = passphrase.as_ref().map(Secret::expose);
                    // A key that is pasted into YAML often loses its last line break, which libssh2 needs.
                    let key = format!("{}\n", private_key.expose().trim());
                    ("the given key".to_owned(), Cred::ssh_key_from_memory(user, None, &key, passphrase))
                }
                _ => continue,
            };
            self.tried.push(name);
            self.offered_on_this_connection = true;
            return credential;
        }
        Err(self.refuse(self.denied()))
    }

    /// libgit2 hangs up on a key that it cannot read and on an agent that is gone, although the next offer may do.
    pub fn may_try_again(&mut self, error: &git2::Error) -> bool {
        let failed_on_offer = std::mem::take(&mut self.offered_on_this_connection)
            && self.refusal.is_none()
            && error.class() == ErrorClass::Ssh
            && error.message().contains("authenticat");
        if failed_on_offer && self.offers.is_empty() {
            self.refusal = Some(self.denied());
        }
        failed_on_offer && self.refusal.is_none()
    }

    /// Why this side ended the connection, if it did.
    pub fn refusal(&mut self) -> Option<OriginError> {
        self.refusal.take()
    }

    fn refuse(&mut self, refusal: OriginError) -> git2::Error {
        git2::Error::from_str(&self.refusal.insert(refusal).message)
    }

    fn denied(&self) -> OriginError {
        let error = OriginError::new(match self.tried.as_slice() {
            [] => "the server asks for credentials, and there are none".to_owned(),
            tried => format!("the server did not accept {}", tried.join(", nor ")),
        });
        error.with_hint(if self.address.is_ssh() {
            "give the server your public key; a private key with a passphrase has to be in ssh-agent (`ssh-add`)"
        } else {
            "give a token that may read the repository, through a git credential helper, in ~/.netrc or in the URL"
        })
    }
}

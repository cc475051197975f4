//! Talks to a git server.

mod helper;
mod known_hosts;
mod login;
mod netrc;
mod settings;
mod ssh;
mod watchdog;

use std::cell::RefCell;

use driftless_core::Secret;
use git2::{
    AutotagOption, CertificateCheckStatus, Config, ErrorClass, ErrorCode, FetchOptions, ObjectFormat, Oid,
    ProxyOptions, RemoteCallbacks, RemoteRedirect, Repository,
};

use self::login::Login;
use self::settings::Settings;
pub(super) use self::settings::rewrite;
use self::watchdog::Progress;
pub(super) use self::watchdog::Watchdog;
use super::error::Result;
use super::location::Address;
use super::store::{Want, full_name};
use super::{Options, tuning};
use crate::ports::OriginError;

/// Given in place of the user's own, which are then not looked at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Credentials {
    /// None but those in the URL.
    Anonymous,
    Password {
        user: String,
        password: Secret,
    },
    /// `private_key` and `known_hosts` are the contents of such files.
    Key {
        private_key: Secret,
        passphrase: Option<Secret>,
        known_hosts: String,
    },
}

pub(super) struct Server<'a> {
    pub address: &'a Address,
    pub options: &'a Options,
    pub watchdog: &'a Watchdog,
    /// Git's configuration.
    pub config: &'a Config,
}

/// An open connection, which is good for one download.
pub(super) struct Connection<'a> {
    remote: git2::Remote<'a>,
    options: FetchOptions<'a>,
    refs: Vec<(String, Oid)>,
}

impl Server<'_> {
    /// Connects, and lets `work` download objects into `repository`. No ref is written.
    pub fn connect<T: Send + 'static>(
        &self,
        repository: Repository,
        work: impl FnOnce(Connection<'_>) -> Result<T, git2::Error> + Send + 'static,
    ) -> Result<T> {
        let connected = || {
            let settings = Settings::new(self.config, self.address)?;
            if !self.address.is_ssh() {
                settings
                    .certificate_authorities(self.options.tenant.is_some())?
                    .try_for_each(|it| tuning::trust(&it))?;
            }
            let (address, credentials) = (self.address.clone(), self.options.credentials.clone());
            self.watchdog
                .run(move |progress| log_in(&address, credentials.as_ref(), &settings, &progress, &repository, work))
        };
        connected().map_err(|error| error.context(format_args!("cannot fetch from {}", self.address)))
    }
}

fn log_in<T>(
    address: &Address,
    credentials: Option<&Credentials>,
    settings: &Settings,
    progress: &Progress,
    repository: &Repository,
    work: impl FnOnce(Connection<'_>) -> Result<T, git2::Error>,
) -> Result<T> {
    let login = RefCell::new(Login::new(address, credentials, settings)?);
    let headers = if credentials.is_none() { settings.list("http", "extraheader") } else { Vec::new() };
    // The address has been rewritten already, and must not be again.
    repository.set_config(&Config::new()?)?;

    let url = login.borrow().url();
    let result = loop {
        let mut remote = repository.remote_anonymous(&url)?;
        let mut options = fetch_options(&login, settings, &headers, progress)?;
        // Wanting nothing is the only way to connect that sends extra headers.
        let connected = remote.download(&["refs/driftless/nothing"], Some(&mut options));
        if remote.connected() && remote.object_format() == Ok(ObjectFormat::Sha256) {
            return Err(OriginError::sha256("it"));
        }
        match connected {
            _ if !progress.report() => return Err(OriginError::new("it was given up")),
            Err(error) if login.borrow_mut().may_try_again(&error) => {}
            connected => break connected.and_then(|()| Connection::new(remote, options)).and_then(work),
        }
    };
    result.map_err(|error| {
        let mut error = login.borrow_mut().refusal().unwrap_or_else(|| explain(error));
        for header in &headers {
            error.message = error.message.replace(header, "(hidden)");
        }
        error
    })
}

fn fetch_options<'a>(
    login: &'a RefCell<Login<'_>>,
    settings: &Settings,
    headers: &[String],
    progress: &'a Progress,
) -> Result<FetchOptions<'a>> {
    let mut callbacks = RemoteCallbacks::new();
    callbacks.transfer_progress(|_| progress.report()).sideband_progress(|_| progress.report());
    callbacks.credentials(|_, _, allowed| progress.pausing(|| login.borrow_mut().next_credential(allowed)));
    callbacks.certificate_check(|certificate, _| match certificate.as_hostkey() {
        Some(key) => login.borrow_mut().check_host(key.hostkey()).map(|()| CertificateCheckStatus::CertificateOk),
        None => Ok(CertificateCheckStatus::CertificatePassthrough),
    });
    let mut proxy = ProxyOptions::new();
    match settings.value("http", "proxy").as_deref() {
        None => drop(proxy.auto()),
        Some("") => {}
        Some(url) if url.contains("://") => drop(proxy.url(url)?),
        Some(host) => drop(proxy.url(&format!("http://{host}"))?),
    }
    let mut options = FetchOptions::new();
    options.remote_callbacks(callbacks).proxy_options(proxy).download_tags(AutotagOption::None);
    // A redirect must not take credentials to another host.
    options.follow_redirects(RemoteRedirect::None);
    options.custom_headers(&headers.iter().map(String::as_str).collect::<Vec<_>>())?;
    Ok(options)
}

fn explain(error: git2::Error) -> OriginError {
    let hint = match error.class() {
        ErrorClass::Ssl => "if a private authority signed it, name that in http.sslCAInfo or GIT_SSL_CAINFO",
        _ if error.message().contains("redirect") => "use the address that the server redirects to",
        _ => "check the address, the network, and that these credentials may read the repository",
    };
    OriginError::from(error).with_hint(hint)
}

impl<'a> Connection<'a> {
    fn new(remote: git2::Remote<'a>, options: FetchOptions<'a>) -> Result<Self, git2::Error> {
        let refs = remote.list()?.iter().filter(|head| !head.name().ends_with("^{}"));
        let refs = refs.map(|head| (head.name().to_owned(), head.oid())).collect();
        Ok(Self { remote, options, refs })
    }

    pub fn default_branch(&self) -> Option<String> {
        let name = self.remote.default_branch().ok()?;
        Some(String::from_utf8_lossy(name.strip_prefix(b"refs/heads/")?).into_owned())
    }

    pub fn branches(&self) -> impl Iterator<Item = (&str, Oid)> {
        self.refs.iter().filter_map(|(name, id)| Some((name.strip_prefix("refs/heads/")?, *id)))
    }

    /// Returns what [`Want::Named`] points at. History is deepened from `branch`, or else from what points at `tip`.
    /// The outer error is the connection's.
    pub fn fetch(self, want: Want, branch: Option<&str>, tip: Option<Oid>) -> Result<Result<Option<Oid>>, git2::Error> {
        const BRANCHES: &str = "refs/heads/*";
        let branch = branch.and_then(|branch| self.find(&format!("refs/heads/{branch}")));
        let followed = branch.or_else(|| self.refs.iter().find(|(_, id)| Some(*id) == tip).cloned());
        let followed = followed.as_ref().map_or(BRANCHES, |(name, _)| name);
        match want {
            Want::Named(name) => {
                return match full_name(&name, |name| self.find(name)) {
                    Ok(Some((name, id))) => self.download(&[&name], 0).map(|()| Ok(Some(id))),
                    unfound => Ok(unfound.map(|_| None)),
                };
            }
            Want::Depth(depth) => self.download(&[followed], depth.into())?,
            Want::Tips => self.download(&[BRANCHES, "refs/tags/*"], 0)?,
            Want::Everything => self.download(&[BRANCHES, followed], i32::MAX)?,
            Want::Commit(id) => match self.download(&[&id.to_string()], 0) {
                // Each server has its own words for a commit that it lacks or will not give.
                Err(error) if error.class() == ErrorClass::Net && error.code() != ErrorCode::Timeout => {}
                downloaded => downloaded?,
            },
        }
        Ok(Ok(None))
    }

    fn find(&self, full_name: &str) -> Option<(String, Oid)> {
        self.refs.iter().find(|(name, _)| name == full_name).cloned()
    }

    /// With a `depth` of 0, asks only for what is not on disk, and for nothing at all if everything is.
    pub fn download(mut self, refs: &[&str], depth: i32) -> Result<(), git2::Error> {
        // A pattern needs somewhere to go, although nothing is written there.
        let spec = |name: &&str| if name.ends_with('*') { format!("{name}:{name}") } else { (*name).to_owned() };
        self.remote.download(&refs.iter().map(spec).collect::<Vec<_>>(), Some(self.options.depth(depth)))
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        // A goodbye keeps "the remote end hung up" out of the server's log. The work is done either way.
        let _ = self.remote.disconnect();
    }
}

//! Asks git's credential helpers. git2's own client knows one helper to a scope, and no host that is an IP address.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use super::settings::Settings;
use crate::git::location::Address;

/// Long enough to sign in through a browser.
const PATIENCE: Duration = Duration::from_secs(120);

/// A user and a password, from the first helpers that have them.
pub(super) fn ask(settings: &Settings, address: &Address) -> Option<(String, String)> {
    let port = address.port.map(|port| format!(":{port}")).unwrap_or_default();
    let mut question = format!("protocol={}\nhost={}{port}\n", address.scheme, address.host);
    if settings.value("credential", "usehttppath").is_some_and(|value| git2::Config::parse_bool(value) == Ok(true)) {
        question += &format!("path={}\n", address.path.trim_matches('/'));
    }
    let mut user = address.user.as_ref().map(|user| user.expose().to_owned());
    user = user.or_else(|| settings.value("credential", "username"));
    for helper in settings.list("credential", "helper") {
        let known = match &user {
            // A line break would let a URL ask for another host's password.
            Some(user) if user.contains(char::is_control) => return None,
            Some(user) => format!("username={user}\n"),
            None => String::new(),
        };
        let answer = run(&helper, &format!("{question}{known}\n")).unwrap_or_default();
        let field = |name: &str| answer.lines().find_map(|line| line.strip_prefix(name)).map(str::to_owned);
        user = field("username=").or(user);
        if let (Some(user), Some(password)) = (&user, field("password=")) {
            return Some((user.clone(), password));
        }
    }
    None
}

fn run(helper: &str, question: &str) -> Option<String> {
    let script = match helper.strip_prefix('!') {
        Some(script) => format!("{script} get"),
        None if helper.starts_with('/') => format!("{helper} get"),
        None => format!("git credential-{helper} get"),
    };
    let mut child =
        Command::new("sh").args(["-c", &script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()?;
    let (mut input, mut output) = (child.stdin.take()?, child.stdout.take()?);
    // A helper may answer without reading.
    let _ = input.write_all(question.as_bytes());
    drop(input);
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut answer = String::new();
        sender.send(output.read_to_string(&mut answer).map(|_| answer).ok())
    });
    let answer = receiver.recv_timeout(PATIENCE);
    if answer.is_err() {
        tracing::warn!("a git credential helper did not answer in time");
        child.kill().ok()?;
    }
    child.wait().ok()?;
    answer.ok()?
}
